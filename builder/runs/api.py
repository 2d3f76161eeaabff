from uuid import UUID

from django.core.exceptions import ValidationError
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from builder.pipelines.permissions import Permission, run_for
from builder.runs import waits
from builder.runs.filters import RunFilters
from builder.runs.search import detail_of
from builder.runs.serializers import RunDetailSerializer, RunPageSerializer, RunSerializer, RunWaitSerializer
from builder.web.access import user_of
from builder.web.api import RefusalSerializer
from builder.web.pipeline_view import ProjectView
from runtime.store.durable import control
from runtime.store.models import Run

_FILTERS = [
    OpenApiParameter(name, str, description=str(each.help_text)) for name, each in RunFilters.base_fields.items()
]


class RunList(ProjectView):
    @extend_schema(operation_id="list_runs", parameters=_FILTERS, responses=RunPageSerializer)
    def get(self, request: Request) -> Response:
        """Newest first. Follow `next` until it is null: a search's page can be short, or empty, before the end."""
        filters = RunFilters(request.query_params)
        if not filters.is_valid():
            raise ValidationError(filters.problems)
        found = filters.as_search().find(self.project, api_settings.PAGE_SIZE or 100)
        next_url = found.before and replace_query_param(request.build_absolute_uri(), "before", str(found.before))
        return Response(RunPageSerializer({"next": next_url, "results": found.runs}).data)


class RunRecord(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(operation_id="get_run", responses=RunDetailSerializer)
    def get(self, request: Request, run_id: str) -> Response:
        """All that history has of one run."""
        return _record_of(_run(request, run_id, Permission.VIEW))


class CancelRun(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(
        operation_id="cancel_run", request=None, responses={200: RunDetailSerializer, 409: RefusalSerializer}
    )
    def post(self, request: Request, run_id: str) -> Response:
        """Cancels a durable run that has not ended. Its status is `cancelled` once its OnException has run."""
        run = _run(request, run_id, Permission.EDIT)
        if not waits.cancel_run(run, str(request.user)):
            return Response({"detail": waits.NOT_CANCELLED}, 409)
        run.refresh_from_db()
        return _record_of(run)


def _run(request: Request, run_id: str, permission: Permission) -> Run:
    try:
        return run_for(user_of(request), UUID(run_id), permission)
    except ValueError:
        raise Run.DoesNotExist from None


def _record_of(run: Run) -> Response:
    detail, state = detail_of(run), control.state_of(run.id)
    waits.bring_up_to_now(run, detail)
    if found := waits.waits_of(run, detail, state):
        detail["waits"] = RunWaitSerializer(found[: waits.MOST_SHOWN], many=True).data
    if problem := waits.problem_of(state):
        detail["problem"] = problem
    return Response(RunSerializer(run).data | {"steps": [], "logs": [], "notes": []} | detail)
