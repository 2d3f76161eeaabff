from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from builder.importers import mcp_drafts, storing
from builder.importers.api import mcp_serializers as serializers
from builder.importers.api.importing import IF_MATCH, unmet_precondition
from builder.importers.common.documents import Decisions, ImportRefused
from builder.importers.mcp.comparing import Entry
from builder.importers.mcp_drafts import Remote, Remotes
from builder.pipelines import drafts
from builder.web.access import user_of
from builder.web.api import RefusalSerializer, etag_sent, validated
from builder.web.pipeline_view import PROJECT, PipelineView, ProjectView
from runtime.document.shape import require_shape
from runtime.store.models import Pipeline

_ADVICE = "Make a connection that has them, and name it in connection."


class _Importing(APIView):
    def handle_exception(self, exc: Exception) -> Response:
        return Response({"detail": str(exc)}, 422) if isinstance(exc, ImportRefused) else super().handle_exception(exc)


class Tools(ProjectView, _Importing):
    @extend_schema(
        operation_id="list_mcp_tools",
        request=serializers.McpServerSerializer,
        responses={200: serializers.McpToolListSerializer, 422: RefusalSerializer},
    )
    def post(self, request: Request) -> Response:
        """Lists the tools of an MCP server. Nothing is stored."""
        sent, remotes = validated(request, serializers.McpServerSerializer), Remotes(self.project)
        remote = remotes.named(sent["connection"], sent["url"])
        comparison = mcp_drafts.compared(remote.server, remotes.listed(remote, user_of(request), _ADVICE), None, "")
        return Response(serializers.McpToolListSerializer(serializers.listing_of(comparison)).data)


class Import(PipelineView, _Importing):
    @extend_schema(
        operation_id="import_mcp",
        request=serializers.McpImportSerializer,
        parameters=[IF_MATCH, PROJECT],
        responses=dict.fromkeys((200, 201), serializers.McpImportedSerializer)
        | dict.fromkeys((412, 422, 428), RefusalSerializer),
    )
    def post(self, request: Request, slug: str) -> Response:
        """Makes a draft from an MCP server, checks one for changes, or with If-Match updates it. It never deploys."""
        pipeline, remotes = self.existing, Remotes(self.project)
        sent = validated(request, serializers.McpImportSerializer)
        require_shape({"slug": slug})
        if not sent["dryRun"] and (refusal := unmet_precondition(request, pipeline)):
            return refusal
        if pipeline and etag_sent(request) not in (None, pipeline.etag):
            raise drafts.StaleDraft(pipeline)
        remote = _remote(sent, remotes, pipeline)
        listed = remotes.listed(remote, user_of(request), _ADVICE)
        comparison = mcp_drafts.compared(remote.server, listed, pipeline, slug)
        answer, status = serializers.listing_of(comparison) | {"added": [], "updated": [], "deleted": []}, 200
        if not sent["dryRun"]:
            if pipeline and "tools" not in sent:
                raise ImportRefused("Name the tools to add or update in tools. dryRun lists them.")
            chosen = comparison.named(sent.get("tools", ()))
            decisions, status = _decisions(sent, remote, chosen, pipeline), 200 if pipeline else 201
            pipeline, outcome = mcp_drafts.store(
                comparison, chosen, decisions, sent["outputSchemas"], pipeline or self.project, str(request.user)
            )
            answer |= {
                "added": outcome.added,
                "updated": [name for name, each in outcome.merged.items() if each.changes and not each.is_held],
                "deleted": [each.name for each in chosen if each.state == "gone"],
            }
        headers = {"ETag": f'"{pipeline.etag}"'} if pipeline else {}
        return Response(serializers.McpImportedSerializer(answer).data, status, headers=headers)


def _remote(sent: dict[str, Any], remotes: Remotes, pipeline: Pipeline | None) -> Remote:
    if sent["connection"] or not pipeline:
        return remotes.named(sent["connection"], sent["url"])
    if sent["url"]:
        return remotes.used_by(pipeline, sent["url"]) or remotes.named("", sent["url"])
    if len(servers := mcp_drafts.servers_of(pipeline)) != 1:
        raise ImportRefused(f"Name the server in url or connection. The pipeline has tools of {len(servers)} servers.")
    return remotes.of(servers[0])


def _decisions(sent: dict[str, Any], remote: Remote, chosen: list[Entry], pipeline: Pipeline | None) -> Decisions:
    exposes = remote.has_credentials and not all(each.is_imported for each in chosen)
    if exposes and sent["apiKey"] is None and (audience := storing.open_to(pipeline)):
        raise ImportRefused(
            f"The pipeline asks for no credential, so {audience} could act through the connection. "
            "Send apiKey: true to require one, or false to leave it open."
        )
    names = frozenset(each.name for each in chosen)
    return Decisions(
        protects=remote.has_credentials if sent["apiKey"] is None else sent["apiKey"],
        closes=bool(sent["apiKey"] and storing.open_to(pipeline)),
        takes_new=names if sent.get("conflicts") == "replace" else frozenset(),
        keeps_own=names if sent.get("conflicts") == "keep" else frozenset(),
        switch=remote.switch,
    )
