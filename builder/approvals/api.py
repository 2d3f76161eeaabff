from drf_spectacular.utils import extend_schema
from rest_framework.pagination import PageNumberPagination
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from builder.approvals import inbox
from builder.approvals.serializers import ApprovalFiltersSerializer, ApprovalSerializer, DecisionSerializer
from builder.pipelines.permissions import Permission, project_for
from builder.web.access import user_of
from builder.web.api import RefusalSerializer, validated

_DECIDED = {200: ApprovalSerializer, 403: RefusalSerializer, 409: RefusalSerializer}


class _ApprovalView(APIView):
    permission_classes = [IsAuthenticated]

    @property
    def seen(self) -> inbox.Rows:
        return inbox.seen_in_builder(user_of(self.request))

    def decide(self, approval_id: str, approves: bool) -> Response:
        comment = validated(self.request, DecisionSerializer)["comment"]
        try:
            decided = inbox.decide(user_of(self.request), approval_id, self.seen, approves, comment)
        except inbox.AlreadyClosed as refusal:
            return Response({"detail": str(refusal)}, 409)
        return Response(ApprovalSerializer(decided).data)


class ApprovalList(_ApprovalView):
    pagination_class = PageNumberPagination

    @extend_schema(
        operation_id="list_approvals", parameters=[ApprovalFiltersSerializer], responses=ApprovalSerializer(many=True)
    )
    def get(self, request: Request) -> Response:
        """Those that name you, and those of the projects that you edit, newest first."""
        filters = ApprovalFiltersSerializer(data=request.query_params.dict())
        filters.is_valid(raise_exception=True)
        asked, pages = filters.validated_data, self.pagination_class()
        rows = inbox.with_status(self.seen, asked["status"])
        if "pipeline" in asked:
            rows = rows.filter(run__pipeline__slug=asked["pipeline"].lower())
        if "project" in asked:
            rows = rows.filter(run__pipeline__project=project_for(user_of(request), asked["project"], Permission.VIEW))
        shown = inbox.shown(user_of(request), pages.paginate_queryset(rows, request) or [])
        return pages.get_paginated_response(ApprovalSerializer(shown, many=True).data)


class OneApproval(_ApprovalView):
    @extend_schema(operation_id="get_approval", responses=ApprovalSerializer)
    def get(self, request: Request, approval_id: str) -> Response:
        return Response(ApprovalSerializer(inbox.find(user_of(request), approval_id, self.seen)).data)


class Approve(_ApprovalView):
    @extend_schema(operation_id="approve", request=DecisionSerializer, responses=_DECIDED)
    def post(self, request: Request, approval_id: str) -> Response:
        """Only for an approver whom it names, and never for their own call. The first decision stands."""
        return self.decide(approval_id, approves=True)


class Reject(_ApprovalView):
    @extend_schema(operation_id="reject", request=DecisionSerializer, responses=_DECIDED)
    def post(self, request: Request, approval_id: str) -> Response:
        """Fails the step with `rejected`. The caller is told the comment."""
        return self.decide(approval_id, approves=False)
