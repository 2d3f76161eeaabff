from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from builder.edits.tools import delete_operation
from builder.models import DraftChange
from builder.pipelines import copies, drafts, serializers
from builder.pipelines.checks import check
from builder.pipelines.leaks import require_no_secret_in_tests
from builder.pipelines.permissions import (
    pipelines_in,
    without_documents,
)
from builder.pipelines.status import Status
from builder.runs.pipeline_list import with_traffic
from builder.web.api import IF_MATCH, NeedsEtag, ProblemSerializer, RefusalSerializer, etag_sent
from builder.web.pipeline_view import PROJECT, PipelineView, ProjectView
from runtime.document.blocks import find_block
from runtime.document.compatibility.findings import findings_in
from runtime.document.kinds import KINDS, split_name
from runtime.document.problems import InvalidDocument, Problem, format_path
from runtime.document.shape import read_document
from runtime.store.models import Pipeline

_DOCUMENT = OpenApiTypes.OBJECT


REVERTS = {200: _DOCUMENT, 409: RefusalSerializer, 412: RefusalSerializer, 428: RefusalSerializer}


def draft_response(pipeline: Pipeline, status: int = 200) -> HttpResponse:
    return HttpResponse(pipeline.draft, "application/json", status, headers={"ETag": f'"{pipeline.etag}"'})


@extend_schema_view(get=extend_schema(operation_id="list_pipelines"))
class PipelineList(ProjectView, ListAPIView[Pipeline]):
    serializer_class = serializers.ListedPipelineSerializer

    def get_queryset(self) -> QuerySet[Pipeline]:
        return without_documents(pipelines_in(self.project))

    def paginate_queryset(self, queryset: Any) -> Any:
        return with_traffic(super().paginate_queryset(queryset) or [])


class Draft(PipelineView):
    @extend_schema(operation_id="get_draft", responses=_DOCUMENT)
    def get(self, request: Request, slug: str) -> HttpResponse:
        """The draft document, with its ETag."""
        return draft_response(self.pipeline)

    @extend_schema(
        operation_id="put_draft",
        request=_DOCUMENT,
        parameters=[IF_MATCH, PROJECT],
        responses={
            200: _DOCUMENT,
            201: _DOCUMENT,
            412: RefusalSerializer,
            422: RefusalSerializer,
            428: RefusalSerializer,
        },
    )
    def put(self, request: Request, slug: str) -> HttpResponse:
        """Creates a pipeline, or with If-Match replaces its draft. Nothing is deployed."""
        project, document, author = self.project, read_document(request.body), str(request.user)
        if document["slug"] != slug:
            raise InvalidDocument([Problem(("slug",), f"Must be {slug}, as in the URL. A slug never changes.")])
        require_no_secret_in_tests(project, document, self.existing)
        if "If-Match" in request.headers:
            if not self.existing:
                return Response({"detail": "There is no such pipeline. Leave out If-Match to create it."}, 412)
            return draft_response(drafts.replace(self.pipeline, etag_sent(request), document, author))
        if self.existing:
            raise NeedsEtag("This pipeline exists. GET it, and send its ETag in If-Match.")
        return draft_response(drafts.create(project, document, author), 201)

    @extend_schema(
        operation_id="delete_pipeline",
        parameters=[IF_MATCH, serializers.DeletionSerializer],
        responses={204: None, 409: RefusalSerializer, 412: RefusalSerializer},
    )
    def delete(self, request: Request, slug: str) -> Response:
        """Deletes the pipeline and its releases."""
        asked = serializers.DeletionSerializer(data=request.query_params)
        asked.is_valid(raise_exception=True)
        try:
            drafts.delete(
                self.pipeline, etag_sent(request), str(request.user), cancels_runs=asked.validated_data["cancelRuns"]
            )
        except drafts.HasUnfinishedRuns as refusal:
            runs = "A run has" if refusal.count == 1 else f"{refusal.count:,} runs have"
            return Response({"detail": f"{runs} not ended. To cancel and delete, send cancelRuns=true."}, 409)
        return Response(status=204)


class Duplicate(PipelineView):
    @extend_schema(
        operation_id="duplicate_pipeline",
        request=serializers.DuplicateSerializer,
        responses={201: serializers.CopySerializer, 409: RefusalSerializer, 422: RefusalSerializer},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Makes a new pipeline from this one's draft. Nothing is deployed."""
        sent = serializers.DuplicateSerializer(data=request.data)
        sent.is_valid(raise_exception=True)
        try:
            copy = copies.duplicate(self.pipeline, str(request.user), sent.validated_data.get("slug"))
        except drafts.SlugTaken as taken:
            return Response({"detail": f"{taken} Send another slug, or none."}, 409)
        return Response(serializers.CopySerializer(Status(copy), context={"original": slug}).data, 201)


class Undo(PipelineView):
    @extend_schema(operation_id="undo", request=serializers.UndoSerializer, parameters=[IF_MATCH], responses=REVERTS)
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Takes back the draft's last change, if it is yours. It needs If-Match. Nothing is deployed."""
        try:
            return _undo_or_redo(request, self, drafts.undo)
        except drafts.OtherPersonsChange as theirs:
            reason = f"The last change is not yours: {theirs.change.label}, by {theirs.change.author}."
            return Response({"detail": f"{reason} Send ofAnyone: true to undo it anyway."}, 409)


class Redo(PipelineView):
    @extend_schema(operation_id="redo", request=serializers.UndoSerializer, parameters=[IF_MATCH], responses=REVERTS)
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Brings back the change that was last undone, if you undid it. It needs If-Match. Nothing is deployed."""
        try:
            return _undo_or_redo(request, self, drafts.redo)
        except drafts.OtherPersonsChange as theirs:
            reason = f"It was {theirs.change.undone_by} who undid {theirs.change.label}."
            return Response({"detail": f"{reason} Send ofAnyone: true to redo it anyway."}, 409)


def _undo_or_redo(
    request: Request, view: PipelineView, go: Callable[[Pipeline, str, str, bool], tuple[Pipeline, DraftChange]]
) -> HttpResponse:
    if (etag := etag_sent(request)) is None:
        raise NeedsEtag
    sent = serializers.UndoSerializer(data=request.data)
    sent.is_valid(raise_exception=True)
    pipeline, _ = go(view.pipeline, etag, str(request.user), sent.validated_data["ofAnyone"])
    return draft_response(pipeline)


class Problems(PipelineView, ListAPIView[Any]):
    """The errors and warnings of the draft."""

    serializer_class = ProblemSerializer

    def get_queryset(self) -> Any:
        return check(self.pipeline.project, self.pipeline.document).problems


class Tool(PipelineView):
    @extend_schema(
        operation_id="delete_tool", parameters=[IF_MATCH], responses={200: _DOCUMENT, 412: RefusalSerializer}
    )
    def delete(self, request: Request, slug: str, name: str) -> HttpResponse:
        """Deletes a tool, `resource:<name>` or `prompt:<name>` from the draft, disconnecting its block."""
        kind, name = split_name(name)
        if find_block(self.pipeline.document, key := KINDS[kind].key(name)) is None:
            raise NotFound(f"There is no such {kind}.")
        pipeline = drafts.edit(
            self.pipeline, etag_sent(request), lambda draft: delete_operation(draft, key), str(request.user)
        )
        return draft_response(pipeline)


@extend_schema_view(get=extend_schema(operation_id="list_compatibility_findings"))
class FindingList(PipelineView, ListAPIView[Any]):
    """Every place in the draft's tools, as they are advertised, that a client is reported to refuse."""

    serializer_class = serializers.FindingSerializer

    def get_queryset(self) -> Any:
        document = self.pipeline.document
        return [
            {
                "tool": document["tools"][index]["name"],
                "path": format_path(finding.path),
                "clients": finding.trait.clients,
                "message": finding.message,
                "mendable": finding.trait.is_mendable,
            }
            for index, finding in findings_in(document)
        ]
