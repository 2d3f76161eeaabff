from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from builder.pipelines.api import REVERTS, draft_response
from builder.pipelines.serializers import PausingSerializer
from builder.pipelines.status import Status
from builder.releases import deploying, pausing, serializers
from builder.releases.comparison import compare
from builder.releases.replicas import replicas_of
from builder.web.api import IF_MATCH, NeedsEtag, RefusalSerializer, etag_sent
from builder.web.pipeline_view import PipelineView
from runtime.store.models import Release

_OPTIONS = serializers.DeployOptionsSerializer
_DEPLOYS = {
    200: serializers.DeploymentSerializer,
    409: serializers.DeployConflictSerializer,
    412: RefusalSerializer,
    422: RefusalSerializer,
}


def _is_set(request: Request, option: str) -> bool:
    # In the query as well as the body: a wish to be strict that went unheard would deploy.
    asked = [_OPTIONS(data=sent) for sent in (request.query_params, request.data)]
    values = [each.is_valid(raise_exception=True) and each.validated_data[option] for each in asked]
    return any(values)


def _breaks_agreed(request: Request) -> str | None:
    return deploying.NO_BREAK if _is_set(request, "strict") else deploying.ANY_BREAK


class Deploy(PipelineView):
    @extend_schema(
        operation_id="deploy",
        request=_OPTIONS,
        parameters=[IF_MATCH],
        responses=_DEPLOYS | {422: serializers.DeployRefusalSerializer},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Checks the draft and, if it has no errors and its saved tests pass, makes it the live release.

        With no If-Match, it answers 409 if someone else has changed the draft since your own undeployed edit.
        """
        deployment = deploying.deploy_for_program(
            self.pipeline,
            etag_sent(request),
            str(request.user),
            _breaks_agreed(request),
            only_as_left="If-Match" not in request.headers,
            may_weaken=_is_set(request, "allowWeakerSafeguards"),
        )
        return Response(serializers.DeploymentSerializer(deployment).data)


class Restore(PipelineView):
    @extend_schema(operation_id="restore_release", request=_OPTIONS, responses=_DEPLOYS)
    def post(self, request: Request, slug: str, number: int) -> Response:
        """Deploys an earlier release as a new one. A draft with undeployed changes is kept."""
        agreed, may_weaken = _breaks_agreed(request), _is_set(request, "allowWeakerSafeguards")
        deployment = deploying.restore(self.pipeline, number, str(request.user), agreed, may_weaken=may_weaken)
        return Response(serializers.DeploymentSerializer(deployment).data)


class Discard(PipelineView):
    @extend_schema(
        operation_id="discard_draft",
        request=None,
        parameters=[IF_MATCH],
        responses=REVERTS,
    )
    def post(self, request: Request, slug: str) -> HttpResponse:
        """Makes the draft the live release again. It needs If-Match."""
        if "If-Match" not in request.headers:
            raise NeedsEtag
        return draft_response(deploying.discard_draft(self.pipeline, etag_sent(request), str(request.user)))


class Pause(PipelineView):
    @extend_schema(operation_id="pause", request=None, responses={200: PausingSerializer, 409: RefusalSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """The pipeline's URL answers 503 until it is resumed. Calls under way finish."""
        return Response(PausingSerializer(Status(pausing.set_paused(self.pipeline, True, str(request.user)))).data)


class Resume(PipelineView):
    @extend_schema(operation_id="resume", request=None, responses=PausingSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Serves the newest release again."""
        return Response(PausingSerializer(Status(pausing.set_paused(self.pipeline, False, str(request.user)))).data)


class Difference(PipelineView):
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
        comparison = compare(self.pipeline, asked.get("from"), asked.get("to"))
        return Response(serializers.ComparisonSerializer(comparison).data)


@extend_schema_view(get=extend_schema(operation_id="list_releases"))
class ReleaseList(PipelineView, ListAPIView[Release]):
    """Newest first. The newest is the live one."""

    serializer_class = serializers.ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        return self.pipeline.releases.defer("text", "ids")


class ReleaseDocument(PipelineView):
    @extend_schema(operation_id="get_release", responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, slug: str, number: int) -> HttpResponse:
        """The document of one release."""
        return HttpResponse(self.pipeline.releases.get(number=number).text, "application/json")


@extend_schema_view(get=extend_schema(operation_id="list_replicas"))
class ReplicaList(PipelineView, ListAPIView[Any]):
    """Which release of the pipeline each process is serving."""

    serializer_class = serializers.ReplicaSerializer
    load_draft = False

    def get_queryset(self) -> Any:
        return replicas_of(self.pipeline)
