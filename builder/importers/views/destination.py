"""What the import pages share: where the tools go, the connection that is made for them, and the answers."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse

from builder.connections import values
from builder.connections.stored import set_connection
from builder.egress.allow_list import not_allowed
from builder.importers import storing
from builder.importers.common.documents import AddressRefused, Decisions, ImportRefused, Outcome
from builder.pipelines import copies, drafts
from builder.pipelines.permissions import is_slug_taken, pipelines_in
from runtime.document import limits
from runtime.document.jsontext import Json
from runtime.document.problems import InvalidDocument
from runtime.outbound.connections.credentials import InvalidConnection
from runtime.store.models import Pipeline, Project


def with_refusals(request: HttpRequest, answer: Callable[[], HttpResponse]) -> HttpResponse:
    """As static/js/importing/requests.js reads them: 409 asks a question, and 422 is a message."""
    try:
        return answer()
    except AddressRefused as refusal:
        if addresses := not_allowed([f"http://{refusal.address}"]):
            return render(request, "egress/allow.html", {"addresses": addresses}, status=409)
        cause = str(refusal)
    except (ImportRefused, InvalidDocument, InvalidConnection, drafts.SlugTaken) as refusal:
        cause = str(refusal)
    except ValidationError as refusal:
        cause = " ".join(refusal.messages)
    except drafts.StaleDraft as stale:
        cause = f"{stale.pipeline.edited_by} has changed the draft meanwhile, so nothing was imported. Try again."
    except Pipeline.DoesNotExist:
        cause = "That pipeline has been deleted. Choose another."
    return HttpResponse(cause, "text/plain; charset=utf-8", 422)


def usual_slug(title: str, otherwise: str) -> str:
    return copies.slug_from(" ".join(title.split()[:3])) or otherwise


def form_context(project: Project, pipeline: Pipeline | None, slug: str) -> dict[str, object]:
    """For templates/importing/."""
    return {
        "slug": copies.free_slug(slug),
        "slugs": list(pipelines_in(project).values_list("slug", flat=True)),
        "into": pipeline.slug if pipeline else "",
        "open_to": storing.open_to(pipeline),
        "most_tools": limits.TOOLS,
    }


def chosen_slug(sent: QueryDict, project: Project, pipeline: Pipeline | None) -> str:
    if not (slug := pipeline.slug if pipeline else copies.slug_from(sent.get("slug", ""))):
        raise ImportRefused("The slug needs a letter from A to Z or a digit.")
    if not pipeline and is_slug_taken(slug):
        other_way = ", or import into that one" if project.pipelines.filter(slug=slug).exists() else ""
        raise ImportRefused(f"There is already a pipeline at /mcp/{slug}. Type another slug{other_way}.")
    return slug


def require_access_answered(sent: QueryDict, pipeline: Pipeline | None) -> None:
    """Call it when tools are added."""
    if pipeline and storing.open_to(pipeline) and not sent.get("access"):
        raise ImportRefused(f"Choose who may call {pipeline.slug}.")


def decisions_in(sent: QueryDict, switch: str = "apiKey") -> Decisions:
    def answered(word: str) -> frozenset[str]:
        return frozenset(
            key.removeprefix("conflict-") for key in sent if key.startswith("conflict-") and sent[key] == word
        )

    closes, removes = sent.get("access") == "key", frozenset(sent.getlist("remove"))
    return Decisions("api_key" in sent, closes, answered("replace"), answered("keep"), removes, switch)


def new_connection_name(sent: QueryDict, project: Project, slug: str) -> str:
    name = sent.get("connection_name", "").strip() or slug
    if project.connections.filter(name=name).exists():
        raise ImportRefused(f"There is already a connection {name}. Choose it, or type another name.")
    return name


def make_connection(project: Project, name: str, source: Json, author: str) -> None:
    try:
        set_connection(project, name, source, author, replaces="")
    except values.AlreadySet:
        raise ImportRefused(f"There is already a connection {name}. Type another name.") from None
    except ValidationError as refusal:
        raise ImportRefused(f"The connection was not made. {' '.join(refusal.messages)}") from None


def summary(outcome: Outcome, removed: int, connection: str | None) -> str:
    added, made = len(outcome.added), f", with the connection {connection}" if connection else ""
    if not outcome.merged and not removed:
        return f"Imported {added} tool{pluralize(added)} into the draft{made}."
    counts = {
        "new": added,
        "changed": sum(bool(each.changes) and not each.is_held for each in outcome.merged.values()),
        "deleted": removed,
        "left in conflict": sum(each.is_held for each in outcome.merged.values()),
    }
    told = ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "none needed a change"
    return f"Updated the draft's tools{made}: {told}."


def to_the_editor(request: HttpRequest, slug: str, message: str) -> HttpResponse:
    messages.success(request, message)
    return HttpResponse(status=201, headers={"Location": reverse("editor", args=[slug])})
