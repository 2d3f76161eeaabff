"""From an MCP server, and Check for changes. Each request asks the server again, so any replica can answer it."""

from collections import Counter
from dataclasses import dataclass

from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from builder.connections.stored import checked_name
from builder.importers import mcp_drafts
from builder.importers.common.documents import ImportRefused
from builder.importers.mcp.comparing import Entry
from builder.importers.mcp.server import Listed, Server, whole_url
from builder.importers.mcp.wording import change_of, visible
from builder.importers.mcp_drafts import Remote, Remotes
from builder.importers.views import destination
from builder.pipelines.permissions import Permission, pipelines_in, require
from builder.web.access import in_project, rights_of, user_of
from runtime.document.jsontext import JsonObject, compact_json
from runtime.outbound.mcp.addresses import slug_in_path
from runtime.store.models import Pipeline, Project

_FOR_ADMINS = "Choose its authentication. For OAuth, choose Connection and add one."
_FOR_EDITORS = "Ask an admin to add a connection with them, then choose it under Connection."
_CHANGED_MEANWHILE = "A ticked tool has changed since it was listed, so nothing was imported. List the tools again."


@dataclass(frozen=True)
class _Source:
    remote: Remote
    new_connection: JsonObject | None = None  # which the import is to make


@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters()
@in_project(Permission.EDIT)
def page(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "POST":
        return destination.with_refusals(request, lambda: _answer(request, project))
    into = request.GET.get("into", "").replace("\0", "")
    pipeline = pipelines_in(project).filter(slug=into).first() if "check" in request.GET else None
    servers = mcp_drafts.servers_of(pipeline) if pipeline else []
    asked = (each for number, each in enumerate(servers) if str(number) == request.GET["check"])
    context = {"into": into, "checks": pipeline, "servers": servers, "server": next(asked, None)}
    return render(request, "mcp_import/page.html", context)


def _answer(request: HttpRequest, project: Project) -> HttpResponse:
    sent, remotes = request.POST, Remotes(project)
    pipeline = pipelines_in(project).get(slug=into) if (into := sent.get("into", "").replace("\0", "")) else None
    source = _source(request, remotes, pipeline)
    advice = _FOR_ADMINS if rights_of(request).can_administer else _FOR_EDITORS
    listed = remotes.listed(source.remote, user_of(request), advice)
    answer = _import if sent.get("action") == "import" else _list
    return answer(request, project, pipeline, source, listed)


def _source(request: HttpRequest, remotes: Remotes, pipeline: Pipeline | None) -> _Source:
    sent = request.POST
    if sent.get("way") == "connection":
        if not (name := sent.get("connection", "")):
            raise ImportRefused("Choose a connection.")
        typed = Server(name, sent.get("path", "").strip())
        is_used = pipeline and typed in mcp_drafts.servers_of(pipeline)
        return _Source(remotes.of(typed) if is_used else remotes.named(name, typed.url))
    url, auth = whole_url(sent.get("url", "")), _auth(sent)
    if not auth and (used := remotes.used_by(pipeline, url)):
        return _Source(used)
    if auth and slug_in_path(url):
        raise ImportRefused("To send credentials to a pipeline of this installation, give its whole URL.")
    if not auth and (slug_in_path(url) or not rights_of(request).can_administer):
        return _Source(remotes.named("", url))
    require(user_of(request), rights_of(request).project, Permission.ADMINISTER)
    settings = {"type": "http", "baseUrl": url} | ({"auth": auth} if auth else {})
    return _Source(remotes.unsaved(settings), settings)


def _auth(sent: QueryDict) -> JsonObject | None:
    if (kind := sent.get("auth")) not in ("bearer", "apiKey"):
        return None
    if not (credential := sent.get("credential", "").strip()):
        raise ImportRefused("Paste the token or the key.")
    if kind == "bearer":
        return {"type": kind, "token": credential.removeprefix("Bearer ")}
    return {"type": kind, "name": sent.get("header", ""), "value": credential}


def _list(
    request: HttpRequest, project: Project, pipeline: Pipeline | None, source: _Source, listed: Listed
) -> HttpResponse:
    context = destination.form_context(project, pipeline, destination.usual_slug(listed.name, "remote"))
    comparison = mcp_drafts.compared(source.remote.server, listed, pipeline, str(context["slug"]))
    context |= {
        "comparison": comparison,
        "title": visible(comparison.title),
        "skipped": list(map(visible, comparison.skipped)),
        "rows": list(map(_row, comparison.entries)),
        "counts": dict(Counter(each.state for each in comparison.entries)),
        "makes_connection": source.new_connection is not None,
        "signs_in": source.remote.switch == "signIn",
    }
    return render(request, "mcp_import/choices.html", context)


def _row(entry: Entry) -> dict[str, object]:
    definition = entry.remote.definition if entry.remote else {}
    rest = {key: value for key, value in definition.items() if key != "description"}
    return {
        "entry": entry,
        "remote_name": visible(entry.remote_name),
        "description": visible(definition.get("description", "")),
        "definition": visible(compact_json(rest)),
        "sizes": entry.remote.sizes if entry.remote else (0, 0),
        "changes": list(map(change_of, entry.changes)),
        "conflicts": list(map(change_of, entry.conflicts)),
    }


def _import(
    request: HttpRequest, project: Project, pipeline: Pipeline | None, source: _Source, listed: Listed
) -> HttpResponse:
    sent, author, server = request.POST, str(request.user), source.remote.server
    slug = destination.chosen_slug(sent, project, pipeline)
    if source.new_connection:
        server = Server(checked_name(destination.new_connection_name(sent, project, slug)))
    comparison, ticked = mcp_drafts.compared(server, listed, pipeline, slug), set(sent.getlist("tool"))
    chosen = [each for each in comparison.entries if each.id in ticked]
    if not ticked or len(chosen) < len(ticked):
        raise ImportRefused(_CHANGED_MEANWHILE if ticked else "Tick the tools to import.")
    if not all(each.is_imported for each in chosen):
        destination.require_access_answered(sent, pipeline)
    decisions = destination.decisions_in(sent, source.remote.switch)
    with transaction.atomic():
        if source.new_connection:
            destination.make_connection(project, server.connection, source.new_connection, author)
        _, outcome = mcp_drafts.store(
            comparison, chosen, decisions, "output_schemas" in sent, pipeline or project, author
        )
    removed = sum(each.state == "gone" for each in chosen)
    done = destination.summary(outcome, removed, server.connection if source.new_connection else None)
    return destination.to_the_editor(request, slug, f"{done} Save deploys the draft.")
