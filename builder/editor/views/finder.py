"""Finds a block or a step anywhere in the draft, in open blocks or closed."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from builder.editor.views.canvas import Card
from builder.ids.documents import DocumentWithIds
from builder.pipelines.parsed import draft_of
from builder.pipelines.permissions import Permission, pipeline_for
from builder.web.access import user_of
from runtime.document.blocks import Block, blocks_of
from runtime.document.jsontext import compact_json
from runtime.steps.registry import step_types

_SHOWN = 30


@dataclass(frozen=True)
class Found:
    id: str
    block: Block
    card: Card | None = None

    @property
    def name(self) -> str:
        return self.card.step.name if self.card else self.block.label


@require_safe
def find(request: HttpRequest, slug: str) -> HttpResponse:
    query = _plain(request.GET.get("q", "")).strip()
    found = list(_matches(draft_of(pipeline_for(user_of(request), slug, Permission.VIEW)), query.split()))
    found.sort(key=lambda each: (_plain(each.name) != query, query not in _plain(each.name), each.card is not None))
    return render(request, "editor/found.html", {"found": found[:_SHOWN], "more": len(found[_SHOWN:])})


def _matches(draft: DocumentWithIds, words: list[str]) -> Iterator[Found]:
    """A step matches if it has some of the words, and its block's name has the others."""
    known = step_types()
    for block in blocks_of(draft.document):
        label = _plain(block.label)
        about = _plain(" ".join([label, *(block.source.get(key, "") for key in ("title", "description", "uri"))]))
        if all(word in about for word in words):
            yield Found(draft.block_id(block.key), block)
        for step in block.steps if words else ():
            source, step_type = step.source, known.get(step.source["type"])
            settings = compact_json(source.get("with", {}))
            text = _plain(f"{step.name} {step_type.label if step_type else ''} {source.get('note', '')} {settings}")
            if any(word in text for word in words) and all(word in text or word in label for word in words):
                step_id = draft.step_id(block.key, step.name)
                yield Found(step_id, block, Card([], step_id, step, step_type, []))


def _plain(text: str) -> str:
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return text.casefold().replace("_", " ")
