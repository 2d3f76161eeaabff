from dataclasses import dataclass

from django.db import transaction

from builder import audit
from builder.pipelines import drafts
from builder.pipelines.checks import check
from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger
from runtime.document.problems import Problem
from runtime.document.shape import read_document, write_document
from runtime.store.models import Pipeline, Release
from runtime.store.notices import announce_change


@dataclass(frozen=True)
class Deployment:
    release: Release
    created: bool  # False if the same document was already live
    warnings: list[Problem]


class UndeployedDraft(Exception):
    pass


@transaction.atomic
def deploy(slug: str, etag: str | None, author: str) -> Deployment:
    """Raises InvalidDocument if the draft has errors, and then the live release stays."""
    pipeline = drafts.lock(slug, etag)
    warnings = _warnings_or_refusal(pipeline.document)
    if pipeline.live and not pipeline.has_undeployed_changes:
        return Deployment(pipeline.live, False, warnings)
    return Deployment(_release(pipeline, pipeline.draft, author), True, warnings)


@transaction.atomic
def restore(slug: str, number: int, author: str) -> Deployment:
    pipeline = drafts.lock(slug)
    text = pipeline.releases.get(number=number).text
    document = read_document(text)
    warnings = _warnings_or_refusal(document)
    if not pipeline.has_undeployed_changes:
        pipeline = drafts.edit(slug, None, lambda _: document, author)
    return Deployment(_release(pipeline, text, author, restored_from=number), True, warnings)


@transaction.atomic
def apply(document: JsonObject, author: str, force: bool = False) -> Deployment:
    """Makes the document both the draft and the live release."""
    slug, text = document["slug"], write_document(document)
    pipeline = Pipeline.objects.select_for_update().filter(slug=slug).first() or drafts.create(document, author)
    if pipeline.has_undeployed_changes and pipeline.draft != text and not force:
        if pipeline.live and pipeline.live.text == text:
            return Deployment(pipeline.live, False, _warnings_or_refusal(document))
        raise UndeployedDraft(f"The draft of {slug} has changes by {pipeline.edited_by} that are not deployed.")
    drafts.edit(slug, None, lambda _: document, author)
    return deploy(slug, None, author)


def _warnings_or_refusal(document: JsonObject) -> list[Problem]:
    compiled = check(document)
    compiled.require_plan()
    return compiled.problems


def _release(pipeline: Pipeline, text: str, author: str, restored_from: int | None = None) -> Release:
    number = (pipeline.releases.values_list("number", flat=True).first() or 0) + 1
    release = pipeline.releases.create(number=number, text=text, created_by=author, restored_from=restored_from)
    pipeline.live = release
    pipeline.save(update_fields=["live"])
    origin = f", restoring release {restored_from}" if restored_from else ""
    switches = Trigger.model_validate(release.document["trigger"]).switches_on
    audit.record(author, "deployed", pipeline.slug, f"{release}{origin}; access: {', '.join(switches) or 'open'}")
    announce_change()
    return release
