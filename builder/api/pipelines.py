from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.exceptions import APIException, NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from builder.api import serializers
from builder.api.verdict_serializers import DeployRefusalSerializer
from builder.edits.tools import delete_tool
from builder.models import DraftChange
from builder.pipelines import copies, drafts, pausing, releases
from builder.pipelines.checks import check
from builder.pipelines.comparison import compare
from builder.pipelines.leaks import require_no_secret_in_tests
from builder.pipelines.replicas import replicas_of
from builder.pipelines.status import Status
from builder.runs.pipeline_list import with_traffic, without_documents
from runtime.document.blocks import find_block, tool_key
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import read_document
from runtime.store.models import Pipeline, Release

_DOCUMENT = OpenApiTypes.OBJECT
_REFUSAL = serializers.RefusalSerializer
IF_MATCH = OpenApiParameter("If-Match", str, OpenApiParameter.HEADER, description="The ETag of the draft you read.")
_STRICT = serializers.StrictSerializer
_DEPLOYS = {
    200: serializers.DeploymentSerializer,
    409: serializers.BreakingRefusalSerializer,
    412: _REFUSAL,
    422: _REFUSAL,
}
_REVERTS = {200: _DOCUMENT, 409: _REFUSAL, 412: _REFUSAL, 428: _REFUSAL}


class _NeedsEtag(APIException):
    status_code = 428
    default_detail = "GET the draft, and send its ETag in If-Match."


def etag_sent(request: Request) -> str | None:
    # A proxy that compresses replies marks their ETags as weak.
    etag = request.headers.get("If-Match", "*").strip()
    return None if etag == "*" else etag.removeprefix("W/").strip('"')


def _breaks_agreed(request: Request) -> str | None:
    # In the query as well as the body: a wish to be strict that went unheard would deploy.
    asked = [_STRICT(data=sent) for sent in (request.query_params, request.data)]
    is_strict = [each.is_valid(raise_exception=True) and each.validated_data["strict"] for each in asked]
    return releases.NO_BREAK if any(is_strict) else releases.ANY_BREAK


def _draft_response(pipeline: Pipeline, status: int = 200) -> HttpResponse:
    return HttpResponse(pipeline.draft, "application/json", status, headers={"ETag": f'"{pipeline.etag}"'})


@extend_schema_view(get=extend_schema(operation_id="list_pipelines"))
class PipelineList(ListAPIView[Pipeline]):
    serializer_class = serializers.ListedPipelineSerializer
    queryset = without_documents()

    def paginate_queryset(self, queryset: Any) -> Any:
        return with_traffic(super().paginate_queryset(queryset) or [])


class Draft(APIView):
    @extend_schema(operation_id="get_draft", responses=_DOCUMENT)
    def get(self, request: Request, slug: str) -> HttpResponse:
        """The draft document, with its ETag."""
        return _draft_response(Pipeline.objects.get(slug=slug))

    @extend_schema(
        operation_id="put_draft",
        request=_DOCUMENT,
        parameters=[IF_MATCH],
        responses={200: _DOCUMENT, 201: _DOCUMENT, 412: _REFUSAL, 422: _REFUSAL, 428: _REFUSAL},
    )
    def put(self, request: Request, slug: str) -> HttpResponse:
        """Creates a pipeline, or with If-Match replaces its draft. Nothing is deployed."""
        document, author = read_document(request.body), str(request.user)
        if document["slug"] != slug:
            raise InvalidDocument([Problem(("slug",), f"Must be {slug}, as in the URL. A slug never changes.")])
        require_no_secret_in_tests(document)
        exists = Pipeline.objects.filter(slug=slug).exists()
        if "If-Match" in request.headers:
            if not exists:
                return Response({"detail": "There is no such pipeline. Leave out If-Match to create it."}, 412)
            return _draft_response(drafts.edit(slug, etag_sent(request), lambda _: document, author))
        if exists:
            raise _NeedsEtag("This pipeline exists. GET it, and send its ETag in If-Match.")
        return _draft_response(drafts.create(document, author), 201)

    @extend_schema(operation_id="delete_pipeline", parameters=[IF_MATCH], responses={204: None, 412: _REFUSAL})
    def delete(self, request: Request, slug: str) -> Response:
        """Deletes the pipeline and its releases."""
        drafts.delete(slug, etag_sent(request), str(request.user))
        return Response(status=204)


class Duplicate(APIView):
    @extend_schema(
        operation_id="duplicate_pipeline",
        request=serializers.DuplicateSerializer,
        responses={201: serializers.PipelineSerializer, 409: _REFUSAL, 422: _REFUSAL},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Makes a new pipeline from this one's draft. Nothing is deployed."""
        sent = serializers.DuplicateSerializer(data=request.data)
        sent.is_valid(raise_exception=True)
        try:
            copy = copies.duplicate(slug, str(request.user), sent.validated_data.get("slug"))
        except drafts.SlugTaken as taken:
            return Response({"detail": f"{taken} Send another slug, or none."}, 409)
        return Response(serializers.PipelineSerializer(Status(copy)).data, 201)


class Discard(APIView):
    @extend_schema(
        operation_id="discard_draft",
        request=None,
        parameters=[IF_MATCH],
        responses=_REVERTS,
    )
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Makes the draft the live release again. It needs If-Match."""
        if "If-Match" not in request.headers:
            raise _NeedsEtag
        return _draft_response(releases.discard_draft(slug, etag_sent(request), str(request.user)))


class Undo(APIView):
    @extend_schema(operation_id="undo", request=serializers.UndoSerializer, parameters=[IF_MATCH], responses=_REVERTS)
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Takes back the draft's last change, if it is yours. It needs If-Match. Nothing is deployed."""
        try:
            return _travel(request, slug, drafts.undo)
        except drafts.SomeoneElses as theirs:
            reason = f"The last change is not yours: {theirs.change.label}, by {theirs.change.author}."
            return Response({"detail": f"{reason} Send ofAnyone: true to undo it anyway."}, 409)


class Redo(APIView):
    @extend_schema(operation_id="redo", request=serializers.UndoSerializer, parameters=[IF_MATCH], responses=_REVERTS)
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Brings back the change that was last undone, if you undid it. It needs If-Match. Nothing is deployed."""
        try:
            return _travel(request, slug, drafts.redo)
        except drafts.SomeoneElses as theirs:
            reason = f"It was {theirs.change.undone_by} who undid {theirs.change.label}."
            return Response({"detail": f"{reason} Send ofAnyone: true to redo it anyway."}, 409)


def _travel(
    request: Request, slug: str, go: Callable[[str, str, str, bool], tuple[Pipeline, DraftChange]]
) -> HttpResponse:
    if (etag := etag_sent(request)) is None:
        raise _NeedsEtag
    sent = serializers.UndoSerializer(data=request.data)
    sent.is_valid(raise_exception=True)
    pipeline, _ = go(slug, etag, str(request.user), sent.validated_data["ofAnyone"])
    return _draft_response(pipeline)


class Pause(APIView):
    @extend_schema(operation_id="pause", request=None, responses={200: serializers.PipelineSerializer, 409: _REFUSAL})
    def post(self, request: Request, slug: str) -> Response:
        """The pipeline's URL answers 503 until it is resumed. Calls under way finish."""
        return Response(serializers.PipelineSerializer(Status(pausing.set_paused(slug, True, str(request.user)))).data)


class Resume(APIView):
    @extend_schema(operation_id="resume", request=None, responses=serializers.PipelineSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Serves the newest release again."""
        return Response(serializers.PipelineSerializer(Status(pausing.set_paused(slug, False, str(request.user)))).data)


class Difference(APIView):
    @extend_schema(
        operation_id="get_difference",
        parameters=[
            OpenApiParameter(name, str, description="A release's number, live or draft.", default=default)
            for name, default in (("from", "live"), ("to", "draft"))
        ],
        responses=serializers.ComparisonSerializer,
    )
    def get(self, request: Request, slug: str) -> Response:
        """What differs between two versions, and how going from one to the other loosens access or breaks clients."""
        asked = request.query_params
        comparison = compare(Pipeline.objects.get(slug=slug), asked.get("from"), asked.get("to"))
        return Response(serializers.ComparisonSerializer(comparison).data)


class Problems(ListAPIView[Any]):
    """The errors and warnings of the draft."""

    serializer_class = serializers.ProblemSerializer

    def get_queryset(self) -> Any:
        return check(Pipeline.objects.get(slug=self.kwargs["slug"]).document).problems


class Deploy(APIView):
    @extend_schema(
        operation_id="deploy",
        request=_STRICT,
        parameters=[IF_MATCH],
        responses=_DEPLOYS | {422: DeployRefusalSerializer},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Checks the draft and, if it has no errors and its saved tests pass, makes it the live release."""
        deployment = releases.deploy(slug, etag_sent(request), str(request.user), _breaks_agreed(request))
        return Response(serializers.DeploymentSerializer(deployment).data)


class Tool(APIView):
    @extend_schema(operation_id="delete_tool", parameters=[IF_MATCH], responses={200: _DOCUMENT, 412: _REFUSAL})
    def delete(self, request: Request, slug: str, name: str) -> HttpResponse:
        """Deletes a tool from the draft, disconnecting its block. Nothing is deployed."""
        if find_block(Pipeline.objects.get(slug=slug).document, tool_key(name)) is None:
            raise NotFound("There is no such tool.")
        pipeline = drafts.edit(slug, etag_sent(request), lambda draft: delete_tool(draft, name), str(request.user))
        return _draft_response(pipeline)


@extend_schema_view(get=extend_schema(operation_id="list_releases"))
class ReleaseList(ListAPIView[Release]):
    """Newest first. The newest is the live one."""

    serializer_class = serializers.ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        return Pipeline.objects.get(slug=self.kwargs["slug"]).releases.defer("text")


@extend_schema_view(get=extend_schema(operation_id="list_replicas"))
class ReplicaList(ListAPIView[Any]):
    """Which release of the pipeline each process is serving."""

    serializer_class = serializers.ReplicaSerializer

    def get_queryset(self) -> Any:
        return replicas_of(Pipeline.objects.defer("draft").get(slug=self.kwargs["slug"]))


class ReleaseDocument(APIView):
    @extend_schema(operation_id="get_release", responses=_DOCUMENT)
    def get(self, request: Request, slug: str, number: int) -> HttpResponse:
        """The document of one release."""
        return HttpResponse(Release.objects.get(pipeline__slug=slug, number=number).text, "application/json")


class Restore(APIView):
    @extend_schema(operation_id="restore_release", request=_STRICT, responses=_DEPLOYS)
    def post(self, request: Request, slug: str, number: int) -> Response:
        """Deploys an earlier release as a new one. A draft with undeployed changes is kept."""
        deployment = releases.restore(slug, number, str(request.user), _breaks_agreed(request))
        return Response(serializers.DeploymentSerializer(deployment).data)
