from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from builder.models import Role
from builder.pipelines import releases
from builder.pipelines.status import Status
from builder.views.access import needs
from runtime.document.problems import InvalidDocument
from runtime.store.models import Pipeline, Release


@require_safe
def index(request: HttpRequest, slug: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, slug=slug)
    page = Paginator(pipeline.releases.defer("text"), 50).get_page(request.GET.get("page"))
    return render(request, "releases.html", {"status": Status(pipeline), "page": page})


@require_POST
@needs(Role.EDITOR)
def restore(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    get_object_or_404(Release.objects.defer("text"), pipeline__slug=slug, number=number)
    try:
        release = releases.restore(slug, number, str(request.user)).release
    except InvalidDocument as error:
        messages.error(request, f"Release {number} cannot be deployed now. {error}")
    else:
        kept = " The draft keeps its undeployed changes." if release.pipeline.has_undeployed_changes else ""
        messages.success(request, f"Release {number} is live again, as release {release.number}.{kept}")
    return redirect("releases", slug)
