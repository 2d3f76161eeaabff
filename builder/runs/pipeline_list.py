"""The summary of each pipeline in a list. A document can be 5 MB, so its summary is cached until it changes."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.db.models import QuerySet

from builder.differences.summary import operations_in_words
from builder.pipelines.permissions import all_pipelines
from builder.pipelines.status import Status
from builder.runs.sparklines import PERIOD
from builder.runs.traffic import Traffic, by_pipeline
from runtime.document.kinds import operations_of
from runtime.document.problems import shorten
from runtime.store.models import Pipeline

_MAX_CACHED = 5000
_READ_AT_ONCE = 10


@dataclass(frozen=True)
class Listed:
    pipeline: Pipeline  # without its documents
    name: str
    description: str
    operations: str  # how many of each kind
    undeployed_changes: int
    open_to: str  # of the live release
    urls: dict[str, str]
    words: str  # the text that a search looks through
    traffic: Traffic = field(default_factory=Traffic)  # empty unless with_traffic has filled it in


_known: dict[int, Listed] = {}


def matching(pipelines: QuerySet[Pipeline], search: str) -> list[Pipeline]:
    """Those with every word of the search in their slug, name, description or operations' names."""
    words = _folded(search).split()
    return [each.pipeline for each in listed(list(pipelines)) if all(word in each.words for word in words)]


def listed(pipelines: Sequence[Pipeline]) -> list[Listed]:
    """Summarises the pipelines in at most one query. One that has just been deleted is left out."""
    rows = {each.pk: each for each in pipelines}
    found = {
        key: known for key, row in rows.items() if (known := _known.get(key)) and _stamp(known.pipeline) == _stamp(row)
    }
    if missing := rows.keys() - found.keys():
        if len(_known) > _MAX_CACHED:
            _known.clear()
        unread = all_pipelines().select_related("live", "typed_name").filter(pk__in=missing)
        for whole in unread.iterator(_READ_AT_ONCE):
            found[whole.pk] = _known[whole.pk] = _read(Status(whole), rows[whole.pk])
    return [replace(found[key], pipeline=row) for key, row in rows.items() if key in found]


def with_traffic(pipelines: Sequence[Pipeline]) -> list[Listed]:
    recent = by_pipeline([each.slug for each in pipelines], PERIOD)
    return [replace(each, traffic=recent.get(each.pipeline.slug, each.traffic)) for each in listed(pipelines)]


def _stamp(pipeline: Pipeline) -> tuple[datetime, int | None]:
    return pipeline.edited_at, pipeline.live_id


def _read(status: Status, row: Pipeline) -> Listed:
    names = [source["name"] for _, source in operations_of(status.document)]
    name = shorten(status.name)
    description = shorten((status.document.get("trigger") or {}).get("description", ""), 1000)
    return Listed(
        pipeline=row,
        name=name,
        description=description,
        operations=operations_in_words(status.document),
        undeployed_changes=status.undeployed_changes,
        open_to=status.live_trigger.open_to if status.live_trigger else "nobody",
        urls=status.urls,
        words=_folded(" ".join([row.slug, name, description, *names])),
    )


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return letters if letters.isascii() else "".join(letter for letter in letters if not unicodedata.combining(letter))
