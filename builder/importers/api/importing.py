"""What the routes that import tools share."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from runtime.store.models import Pipeline

IF_MATCH = OpenApiParameter("If-Match", str, OpenApiParameter.HEADER, description="To add to a draft: its ETag.")


def unmet_precondition(request: Request, pipeline: Pipeline | None) -> Response | None:
    """If-Match says whether the caller means to make a pipeline or to change one."""
    if pipeline and "If-Match" not in request.headers:
        return Response({"detail": "This pipeline exists. To add to it, GET it and send its ETag in If-Match."}, 428)
    if not pipeline and "If-Match" in request.headers:
        return Response({"detail": "There is no such pipeline. Leave out If-Match to create it."}, 412)
    return None
