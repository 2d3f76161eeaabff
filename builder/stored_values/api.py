from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request
from rest_framework.response import Response

from builder.pipelines.permissions import Permission
from builder.stored_values.serializers import (
    ClearedSerializer,
    FiltersSerializer,
    StoredValueSerializer,
    selection_from,
)
from builder.web.access import user_of
from builder.web.pipeline_view import PipelineView


class StoredValueList(PipelineView):
    permission_to_read = Permission.EDIT
    load_draft = False
    pagination_class = PageNumberPagination

    @extend_schema(
        operation_id="list_stored_values", parameters=[FiltersSerializer], responses=StoredValueSerializer(many=True)
    )
    def get(self, request: Request, slug: str) -> Response:
        """What the pipeline's Store steps keep, newest first, with secrets masked."""
        selection, pages = selection_from(self.pipeline, request.query_params), self.pagination_class()
        shown = selection.shown(pages.paginate_queryset(selection.rows, request) or [])
        return pages.get_paginated_response(StoredValueSerializer(shown, many=True).data)

    @extend_schema(operation_id="clear_stored_values", parameters=[FiltersSerializer], responses=ClearedSerializer)
    def delete(self, request: Request, slug: str) -> Response:
        """Deletes all the values that the same filters list, on every page."""
        selection = selection_from(self.pipeline, request.query_params)
        # A script whose variable is not set would otherwise clear everything.
        if "q" in request.query_params and not selection.search:
            raise ValidationError({"q": "This is empty. To clear every value, leave it out."})
        return Response({"deleted": selection.clear(str(user_of(request)))})
