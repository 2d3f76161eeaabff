"""Tools from an OpenAPI description.

The browser keeps the description and sends it with each request, so any replica can answer any of them.
"""

import json

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from builder.connections.stored import describe
from builder.egress.allow_list import not_allowed
from builder.importers import openapi_drafts
from builder.importers.common.documents import ImportRefused
from builder.importers.openapi import worker
from builder.importers.openapi.outcomes import BEARER, MOST_BYTES, TOO_LARGE, Listing, PastImport, RootNeeded, Source
from builder.importers.views import destination
from builder.importers.views.openapi_import import NEW_CONNECTION, import_chosen
from builder.models import ToolImport
from builder.pipelines.permissions import Permission, pipelines_in
from builder.web.access import in_project, rights_of
from runtime.store.models import Pipeline, Project


@require_http_methods(["GET", "HEAD", "POST"])
@in_project(Permission.EDIT)
def page(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method != "POST":
        return render(request, "openapi/page.html", {"most_bytes": MOST_BYTES, "into": request.GET.get("into", "")})
    return destination.with_refusals(request, lambda: _answer(request, project))


def handed_over(request: HttpRequest, text: str) -> HttpResponse:
    """For a description that was given to the page for a pipeline's document. `text` is empty for a zip."""
    return render(request, "openapi/page.html", {"most_bytes": MOST_BYTES, "is_handed_over": True, "text": text})


def _answer(request: HttpRequest, project: Project) -> HttpResponse:
    try:
        return _act(request, project)
    except RootNeeded as question:
        return render(request, "openapi/roots.html", {"roots": question.roots}, status=409)


def _act(request: HttpRequest, project: Project) -> HttpResponse:
    action, into = request.POST.get("action"), request.POST.get("into")
    if action == "addresses":
        addresses = not_allowed([request.POST.get("base_url", "").strip()])
        return render(request, "egress/allow.html", {"addresses": addresses}) if addresses else HttpResponse()
    if action == "measure":
        return JsonResponse(worker.measure_tools(_source(request)))
    if action == "import":
        pipeline = pipelines_in(project).get(slug=into) if into else None
        return import_chosen(request, project, pipeline, _source(request), _connection_urls(project))
    return _list(request, project, pipelines_in(project).filter(slug=into).first() if into else None)


def _source(request: HttpRequest) -> Source:
    file, sent = request.FILES.get("file"), request.POST
    content, root = file.read(MOST_BYTES + 1) if file else None, sent.get("root", "")
    if content is not None and "index" in sent:
        return openapi_drafts.source_of(None, "", "", _folder(content, sent["index"]), root)
    return openapi_drafts.source_of(content, "", sent.get("url", ""), None, root)


def _folder(content: bytes, index: str) -> dict[str, bytes]:
    """A folder arrives as its files joined, with a list of their paths and sizes. Uploads would lose their paths."""
    if len(content) > MOST_BYTES:
        raise ImportRefused(TOO_LARGE)
    files, start = {}, 0
    try:
        for path, size in json.loads(index):
            if size < 0:
                raise ValueError
            files[str(path)], start = content[start : start + size], start + size
    except (ValueError, TypeError, RecursionError):
        raise ImportRefused("The folder did not arrive whole. Choose it again.") from None
    return files


def _list(request: HttpRequest, project: Project, pipeline: Pipeline | None) -> HttpResponse:
    listing = openapi_drafts.list_for(_source(request), pipeline)
    usual_slug = destination.usual_slug(listing.title, "api")
    namesake = usual_slug if pipelines_in(project).filter(slug=usual_slug).exists() else ""
    past, connections = listing.past or PastImport(), _connection_urls(project)
    base_url = past.base_url or listing.base_url
    if past.connection in connections:
        base_url = connections[past.connection].rstrip("/") + past.connection_path
    credentials = listing.credentials or [BEARER]
    context = destination.form_context(project, pipeline, usual_slug) | {
        "listing": listing,
        "past": past,
        "base_url": base_url,
        "tags": sorted({tag for operation in listing.operations for tag in operation.tags}, key=str.casefold),
        "credentials": [(each, past.secret_names.get(each.key, "")) for each in credentials],
        "set_secrets": project.secret_names(),
        "connections": connections.items(),
        "connection": _first_connection(request, listing, connections),
        "made_before": "" if pipeline else _made_before(project, listing, namesake),
    }
    return render(request, "openapi/choices.html", context)


def _made_before(project: Project, listing: Listing, namesake: str) -> str:
    """The pipeline that this description was probably imported into."""
    records = ToolImport.objects.filter(pipeline__project=project, source=ToolImport.Source.OPENAPI)
    records = records.filter(title=listing.title).exclude(title="")
    return records.order_by("-pk").values_list("pipeline__slug", flat=True).first() or namesake


def _connection_urls(project: Project) -> dict[str, str]:
    stored = project.connections.filter(type="http").order_by("name")
    return {each.name: describe(each)["baseUrl"].partition("?")[0] for each in stored}


def _first_connection(request: HttpRequest, listing: Listing, connections: dict[str, str]) -> str:
    if listing.past:
        return listing.past.connection if listing.past.connection in connections else ""
    # An admin is offered a new connection, because an existing one may be for another account at the same API.
    if rights_of(request).can_administer:
        return NEW_CONNECTION
    fitting = [name for name, url in connections.items() if f"{listing.base_url}/".startswith(f"{url.rstrip('/')}/")]
    return fitting[0] if len(fitting) == 1 else ""
