from typing import Any

from django.core.exceptions import ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework.parsers import BaseParser, JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from builder.connections.import_scopes import missing_scopes
from builder.importers import openapi_drafts, storing
from builder.importers.api import openapi_serializers as serializers
from builder.importers.api.importing import IF_MATCH, unmet_precondition
from builder.importers.common.documents import Decisions, ImportRefused
from builder.importers.common.review import review_of
from builder.importers.openapi import worker
from builder.importers.openapi.outcomes import MOST_BYTES, TOO_LARGE, Choices, Imported, Remark, RootNeeded, Source
from builder.pipelines import drafts
from builder.web.api import RefusalSerializer, etag_sent
from builder.web.pipeline_view import PROJECT, PipelineView, ProjectView


class _LargeJsonParser(BaseParser):
    """Not a JSONParser, whose body would be held to the limit of the builder's other routes."""

    media_type = JSONParser.media_type

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        return JSONParser().parse(stream, media_type, parser_context)


class _Importing(APIView):
    parser_classes = [_LargeJsonParser, MultiPartParser]

    def handle_exception(self, exc: Exception) -> Response:
        if isinstance(exc, RootNeeded):
            return Response({"detail": f"{exc} Name one in root.", "roots": exc.roots}, 422)
        if isinstance(exc, ImportRefused):
            return Response({"detail": str(exc)}, 413 if str(exc) == TOO_LARGE else 422)
        return super().handle_exception(exc)


def _read(request: Request, serializer: type[Serializer[Any]]) -> tuple[Source, dict[str, Any]]:
    sent = serializer(data=request.data)
    sent.is_valid(raise_exception=True)
    # A misspelled `operations` would import them all.
    if unknown := sorted(set(request.data) - sent.fields.keys() - request.FILES.keys()):
        raise ValidationError(f"There is no key {unknown[0][:80]}. The keys are {', '.join(sent.fields)}.")
    file, given = request.FILES.get("file"), sent.validated_data
    files = {path: text.encode(errors="replace") for path, text in given.get("files", {}).items()} or None
    content = file.read(MOST_BYTES + 1) if file else None
    return openapi_drafts.source_of(content, given["text"], given["url"], files, given["root"]), given


def _decisions(sent: dict[str, Any], imported: Imported) -> Decisions:
    names = frozenset(tool["name"] for tool in imported.tools)
    return Decisions(
        protects=sent["apiKey"],
        takes_new=names if sent.get("conflicts") == "replace" else frozenset(),
        keeps_own=names if sent.get("conflicts") == "keep" else frozenset(),
        removes=frozenset(imported.gone if sent["removeGone"] else ()),
    )


class Operations(ProjectView, _Importing):
    @extend_schema(
        operation_id="list_openapi_operations",
        request=serializers.DescriptionSerializer,
        responses={200: serializers.OperationListSerializer, 422: RefusalSerializer},
    )
    def post(self, request: Request) -> Response:
        """Lists an OpenAPI description's operations. A multipart body may hold it as `file`. Nothing is stored."""
        source, _ = _read(request, serializers.DescriptionSerializer)
        return Response(serializers.OperationListSerializer(worker.list_operations(source)).data)


class Import(PipelineView, _Importing):
    @extend_schema(
        operation_id="import_openapi",
        request=serializers.OpenApiImportSerializer,
        parameters=[IF_MATCH, PROJECT],
        responses=dict.fromkeys((200, 201), serializers.ImportedSerializer)
        | dict.fromkeys((412, 422, 428), RefusalSerializer),
    )
    def post(self, request: Request, slug: str) -> Response:
        """Makes a draft from an OpenAPI description, or with If-Match adds or updates tools. Nothing is deployed."""
        pipeline, project = self.existing, self.project
        if refusal := unmet_precondition(request, pipeline):
            return refusal
        source, sent = _read(request, serializers.OpenApiImportSerializer)
        operations, tags = tuple(sent.get("operations", ())), tuple(sent.get("tags", ()))
        if sent["dryRun"] and not pipeline:
            raise ValidationError("dryRun is for a pipeline that exists. For a new one, list the operations.")
        if pipeline and etag_sent(request) not in (None, pipeline.etag):
            raise drafts.StaleDraft(pipeline)
        choices = Choices(
            slug,
            sent["baseUrl"],
            operations,
            tags,
            sent.get("secretNames", {}),
            sent["bearer"],
            sent["outputSchemas"],
            update=sent["update"],
        )
        imported, author = openapi_drafts.prepare(source, choices, pipeline), str(request.user)
        decisions = _decisions(sent, imported)
        record = openapi_drafts.record_of(imported)
        if not pipeline:
            stored, done = storing.create(project, imported, record, slug, decisions, author)
        else:
            done = storing.preview(imported, pipeline, decisions)
            stored = pipeline if sent["dryRun"] else storing.store(done, record, pipeline, etag_sent(request), author)
        notes = imported.notes
        if done.added and (audience := storing.open_to(pipeline)):
            notes = [*notes, Remark("The pipeline", f"It has no access switch on, so {audience} can call these tools.")]
        if missing := missing_scopes(project, imported):
            notes = [*notes, Remark("The connection", f"{missing} An admin adds them under Connections.")]
        are_set = set(project.secret_names())
        outcome = {
            "tools": [tool["name"] for tool in imported.tools],
            "secrets": [
                {"name": name, "purpose": credential.purpose, "isSet": name in are_set}
                for name, credential in imported.secrets.items()
            ],
            "skipped": imported.skipped,
            "notes": notes,
        } | vars(review_of(done, imported.gone))
        data = serializers.ImportedSerializer(outcome).data
        return Response(data, 200 if pipeline else 201, headers={"ETag": f'"{stored.etag}"'})
