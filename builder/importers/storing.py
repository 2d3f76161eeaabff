"""Stores imported tools in a draft, with a record of what the import made."""

import hashlib
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from builder.edits.tools import new_document
from builder.importers.common.documents import (
    Decisions,
    Generated,
    Outcome,
    origin_of,
    with_origins,
    with_tools,
    with_trigger,
)
from builder.models import ToolImport
from builder.pipelines import drafts, parsed
from runtime.document.jsontext import JsonObject, compact_json, load_json
from runtime.document.model import Trigger
from runtime.store.models import Pipeline, Project

_SPARE_RECORDS = 10  # that no tool of the draft names, kept for Undo and for restored releases


@dataclass(frozen=True)
class Record:
    source: ToolImport.Source
    title: str
    choices: JsonObject
    label: str  # reads after "Undo"


def open_to(pipeline: Pipeline | None) -> str:
    """In words, who can call the draft's tools with no credential. Empty if nobody can, or it has no trigger yet."""
    trigger = parsed.draft_of(pipeline).document.get("trigger") if pipeline else None
    audiences = {
        "anyone": "anyone who can reach it",
        "internal": "anything that can reach the internal gateway",
        "machine": "any program on this machine",
    }
    return "" if trigger is None else audiences.get(Trigger.model_validate(trigger).open_to, "")


@transaction.atomic
def create(
    project: Project, imported: Generated, record: Record, slug: str, decisions: Decisions, author: str
) -> tuple[Pipeline, Outcome]:
    pipeline = drafts.create(project, with_trigger(new_document(slug), imported, decisions), author)
    outcome = preview(imported, pipeline, decisions)
    return store(outcome, record, pipeline, pipeline.etag, author), outcome


def preview(imported: Generated, pipeline: Pipeline, decisions: Decisions) -> Outcome:
    """Stores nothing. The outcome's document has its ids written in."""
    return with_tools(parsed.draft_of(pipeline).marked, imported, bases_of(pipeline), decisions)


@transaction.atomic
def store(outcome: Outcome, record: Record, pipeline: Pipeline, etag: str | None, author: str) -> Pipeline:
    """`outcome` is for the draft that `pipeline` holds. Raises StaleDraft if it is outdated, or not at `etag`."""
    before = drafts.lock(pipeline, pipeline.etag)
    document = with_origins(outcome, _keep(before, record, outcome.bases))
    pipeline = drafts.edit(before, etag, lambda _: document, author, record.label)
    if pipeline.etag == before.etag:
        # No tool has changed, so the edit stored nothing, but each now has a newer import to be compared with.
        pipeline.draft_ids = parsed.ids_text(parsed.draft_of(pipeline).edit(lambda _: document).ids)
        pipeline.save(update_fields=["draft_ids"])
    unused = [each for each in _records(pipeline).values_list("digest", flat=True) if each not in pipeline.draft_ids]
    _records(pipeline).filter(digest__in=unused[_SPARE_RECORDS:]).delete()
    return pipeline


def choices_of(pipeline: Pipeline, source: ToolImport.Source) -> dict[str, JsonObject]:
    """Those of each import on record, by its digest, the latest first."""
    stored = _records(pipeline).filter(source=source).values_list("digest", "choices")
    return {digest: load_json(text) for digest, text in stored}


def bases_of(pipeline: Pipeline) -> dict[str, JsonObject]:
    """Each imported tool as its import made it, by its name in the draft."""
    draft = parsed.draft_of(pipeline)
    origins = {tool["name"]: origin_of(draft, tool["name"]) for tool in draft.document.get("tools", [])}
    stored = _records(pipeline).filter(digest__in={digest for digest, _ in origins.values()})
    made = {digest: load_json(tools) for digest, tools in stored.values_list("digest", "tools")}
    return {name: made[digest][key] for name, (digest, key) in origins.items() if digest in made}


def _records(pipeline: Pipeline) -> QuerySet[ToolImport]:
    return ToolImport.objects.filter(pipeline=pipeline).order_by("-pk")


def _keep(pipeline: Pipeline, record: Record, bases: dict[str, JsonObject]) -> str:
    choices, tools = compact_json(record.choices), compact_json(bases)
    digest = hashlib.sha256(f"{choices}{tools}".encode()).hexdigest()[:16]
    _records(pipeline).filter(digest=digest).delete()  # so that it counts as the latest
    ToolImport.objects.create(
        pipeline=pipeline, digest=digest, source=record.source, title=record.title, choices=choices, tools=tools
    )
    return digest
