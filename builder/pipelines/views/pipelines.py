"""The list of pipelines, and making, duplicating, exporting and deleting one."""

import re
from urllib.parse import urlencode

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from builder.edits.tools import new_document
from builder.models import TypedName
from builder.pipelines import copies, drafts, first_visit
from builder.pipelines.dependents import steps_depending_on
from builder.pipelines.permissions import (
    Permission,
    may,
    pipeline_for,
    pipelines_in,
    without_documents,
)
from builder.pipelines.samples import examples
from builder.pipelines.status import Status
from builder.pipelines.views.impact import impact_of
from builder.runs.pipeline_list import matching, with_traffic
from builder.runs.sparklines import sparklines
from builder.web.access import in_project, redirect_in_project, rights_of, user_of
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, shorten
from runtime.store.models import Project


@require_safe
@in_project(Permission.VIEW)
def index(request: HttpRequest, project: Project) -> HttpResponse:
    return _index(request, project)


@require_POST
@in_project(Permission.EDIT)
def create(request: HttpRequest, project: Project) -> HttpResponse:
    name = " ".join(request.POST.get("name", "").replace("\0", "").split())
    if example := examples().get(request.POST.get("example", "")):
        return _create_from(request, project, example, name)
    if not (slug := copies.slug_from(name)):
        return _index(
            request, project, name, "The URL is made from the name, so it needs a letter from A to Z or a digit."
        )
    try:
        with transaction.atomic():
            TypedName.objects.create(pipeline=drafts.create(project, new_document(slug), str(request.user)), text=name)
    except drafts.SlugTaken as error:
        return _index(request, project, name, f"{error} Choose another name.")
    first_visit.expect(request, slug)
    return redirect("editor", slug)


@require_POST
def duplicate(request: HttpRequest, slug: str) -> HttpResponse:
    original = pipeline_for(user_of(request), slug, Permission.EDIT)
    try:
        copy = copies.duplicate(original, str(request.user))
    except (drafts.SlugTaken, InvalidDocument) as refusal:
        messages.error(request, f"{slug} was not duplicated. {refusal}")
        return redirect_in_project(request, "pipelines")
    outcome = f"This is {copy.slug}, a copy of the draft of {slug}, without its keys. Save deploys it."
    if steps := steps_depending_on(slug, copy):
        named = shorten(", ".join(map(str, steps)), 300)
        messages.warning(request, f"{outcome} It still calls {slug}, not the copy: {named}.")
    else:
        messages.success(request, outcome)
    return redirect("editor", copy.slug)


@require_safe
def export(request: HttpRequest, slug: str) -> HttpResponse:
    """The draft, or with `release` that release. With `choose`, a page that offers both."""
    pipeline = pipeline_for(user_of(request), slug, Permission.VIEW)
    if "choose" in request.GET:
        return render(request, "questions/export.html", {"status": Status(pipeline), "slug": slug})
    if (number := request.GET.get("release")) is None:
        text, name = pipeline.draft, slug
    elif re.fullmatch(r"[0-9]{1,9}", number):
        text, name = get_object_or_404(pipeline.releases, number=number).text, f"{slug}-release-{number}"
    else:
        raise Http404
    return HttpResponse(
        text, "application/json", headers={"Content-Disposition": f'attachment; filename="{name}.json"'}
    )


@require_http_methods(["GET", "POST"])
def delete(request: HttpRequest, slug: str) -> HttpResponse:
    pipeline = pipeline_for(user_of(request), slug, Permission.EDIT, load_draft=False)
    rights_of(request).enter(pipeline.project)  # while the slug still leads to it
    if request.method == "GET":
        keys = [key for key in pipeline.keys.all() if key.status == "active"]
        context = {"keys": keys, "may_see_keys": may(user_of(request), pipeline, Permission.ADMINISTER)}
        return render(request, "questions/delete_pipeline.html", impact_of(request, pipeline) | context)
    if request.POST.get("id", str(pipeline.pk)) == str(pipeline.pk):
        try:
            drafts.delete(pipeline, None, str(request.user), cancels_runs="cancels_runs" in request.POST)
        except drafts.HasUnfinishedRuns:
            messages.error(request, "Not deleted, because a run has begun to wait since you were asked.")
            return redirect("delete_pipeline", slug)
        messages.success(request, f"Deleted {slug}.")
    else:
        messages.error(request, f"Already deleted. The pipeline that is now at /mcp/{slug} is a newer one, and stays.")
    return redirect_in_project(request, "pipelines")


def _create_from(request: HttpRequest, project: Project, example: JsonObject, name: str) -> HttpResponse:
    slug = copies.free_slug(copies.slug_from(name) or example["slug"])
    trigger = example["trigger"] | ({"serverName": name} if name else {})
    try:
        drafts.create(project, example | {"slug": slug, "trigger": trigger}, str(request.user))
    except (drafts.SlugTaken, InvalidDocument) as refusal:
        return _index(request, project, name, str(refusal))
    return redirect("editor", slug)


def _index(request: HttpRequest, project: Project, name: str = "", error: str = "") -> HttpResponse:
    search = request.GET.get("q", "").strip()
    pipelines = without_documents(pipelines_in(project))
    page = Paginator(matching(pipelines, search) if search else pipelines, 50).get_page(request.GET.get("page"))
    slugs = [pipeline.slug for pipeline in page]
    context = {
        "page": page,
        "statuses": with_traffic(list(page)),
        "sparklines": sparklines(slugs),
        "search": search,
        "here": f"{reverse('pipelines')}?{urlencode(rights_of(request).parameters | request.GET.dict())}".removesuffix(
            "?"
        ),
        "name": name,
        "error": error,
        "examples": examples(),
    }
    return render(request, "pipelines.html", context, status=422 if error else 200)
