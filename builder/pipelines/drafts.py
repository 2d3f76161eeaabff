"""Every change to a draft goes through here: creating, editing, replacing, undoing and deleting."""

from collections.abc import Callable

from asgiref.sync import async_to_sync
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from builder.edits import EditRefused
from builder.edits.splices import Splice
from builder.ids.documents import DocumentWithIds
from builder.ids.matching import match_document
from builder.models import AuditEvent, DraftChange
from builder.pipelines import audit, changes, known_drafts, parsed, pins
from builder.pipelines.samples import provide_sample_database
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import require_shape, rewrite_document, write_document
from runtime.store.durable import control
from runtime.store.models import Pipeline, Project, Release, Tally
from runtime.store.notices import announce_change, tell_pages

ANY_CHANGE = "a change to the draft"
_DELETED = "deleted pipeline"


class StaleDraft(Exception):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(f"The draft has changed since it was read; {pipeline.edited_by} edited it last.")
        self.pipeline = pipeline


class OtherPersonsChange(Exception):
    """The next change to undo was made by someone else, or the next to redo was undone by someone else."""

    def __init__(self, change: DraftChange) -> None:
        super().__init__(change.label)
        self.change = change


def _calls(count: int) -> str:
    return "1 call" if count == 1 else f"{count:,} calls"


class HasUnfinishedRuns(ValidationError):
    def __init__(self, slug: str, count: int) -> None:
        super().__init__(f"{slug} has {_calls(count)} still running or waiting, which deleting it would cancel.")
        self.count = count


class SlugTaken(Exception):
    def __init__(self, slug: str, is_in_project: bool) -> None:
        super().__init__(f"There is already a pipeline at /mcp/{slug}.")
        self.is_in_project = is_in_project


def create(project: Project, document: JsonObject, author: str) -> Pipeline:
    require_shape(document)
    text, ids = write_document(document), parsed.ids_text(match_document(document).ids)
    try:
        with transaction.atomic():
            pipeline = Pipeline.objects.create(
                project=project, slug=document["slug"], draft=text, draft_ids=ids, edited_by=author
            )
            _forget_traffic_of_other_project(pipeline)
            audit.record(author, "created pipeline", pipeline.slug, project=project)
            known_drafts.remember(pipeline, author)
            provide_sample_database(project, pipeline.draft)
            announce_change()  # Generate JWT needs the id of each pipeline in its audience.
            return pipeline
    except IntegrityError:
        raise SlugTaken(document["slug"], project.pipelines.filter(slug=document["slug"]).exists()) from None


def _forget_traffic_of_other_project(pipeline: Pipeline) -> None:
    """The charts' counts are kept by slug, and outlive a deleted pipeline."""
    deletion = AuditEvent.objects.filter(subject=pipeline.slug, action=_DELETED).first()
    if deletion and deletion.project_id != pipeline.project_id:
        Tally.objects.filter(slug=pipeline.slug).delete()


def lock(pipeline: Pipeline, etag: str | None = None) -> Pipeline:
    """Reads the pipeline again, and locks it until the transaction ends. Raises StaleDraft if `etag` is outdated."""
    pipeline = Pipeline.objects.select_for_update().get(pk=pipeline.pk)
    if etag is not None and etag != pipeline.etag:
        raise StaleDraft(pipeline)
    return pipeline


@transaction.atomic
def edit(
    pipeline: Pipeline,
    etag: str | None,
    operation: Callable[[JsonObject], JsonObject],
    author: str,
    label: str = ANY_CHANGE,
) -> Pipeline:
    """`operation` is one of builder.edits, or works like one, so ids are kept exactly. `label` reads after "Undo"."""
    pipeline = lock(pipeline, etag)
    # With no ETag, the author has not seen what others did before this edit, which matters only if it is not live yet.
    knows_draft = etag is not None or not (
        known_drafts.overtaken_at(pipeline, author) and pipeline.has_undeployed_changes
    )
    _change(pipeline, etag, parsed.draft_of(pipeline).edit(operation), author, label)
    if knows_draft:
        known_drafts.remember(pipeline, author)
    return pipeline


@transaction.atomic
def replace(pipeline: Pipeline, etag: str | None, document: JsonObject, author: str) -> Pipeline:
    """For a whole document from outside, which has no ids and is matched with the draft by name."""
    pipeline = lock(pipeline, etag)
    matched = match_document(document, parsed.draft_of(pipeline), pins.removed_steps(pipeline))
    known_drafts.remember(_change(pipeline, etag, matched, author, ANY_CHANGE), author)
    return pipeline


@transaction.atomic
def revert(pipeline: Pipeline, release: Release, author: str, label: str) -> Pipeline:
    """Makes the draft that release again, with the release's ids."""
    known_drafts.forget(pipeline, author)
    return _change(lock(pipeline), None, parsed.release_of(release), author, label)


@transaction.atomic
def undo(pipeline: Pipeline, etag: str, author: str, of_anyone: bool = False) -> tuple[Pipeline, DraftChange]:
    pipeline = lock(pipeline, etag)
    if (change := changes.to_undo(pipeline, etag)) is None:
        raise EditRefused("There is nothing to undo.")
    if change.author != author and not of_anyone:
        raise OtherPersonsChange(change)
    _undo_or_redo(pipeline, change, author, is_undo=True)
    return pipeline, change


@transaction.atomic
def redo(pipeline: Pipeline, etag: str, author: str, of_anyone: bool = False) -> tuple[Pipeline, DraftChange]:
    pipeline = lock(pipeline, etag)
    if (change := changes.to_redo(pipeline, etag)) is None:
        raise EditRefused("There is nothing to redo.")
    if change.undone_by != author and not of_anyone:
        raise OtherPersonsChange(change)
    _undo_or_redo(pipeline, change, author, is_undo=False)
    return pipeline, change


def _change(pipeline: Pipeline, etag: str | None, draft: DocumentWithIds, author: str, label: str) -> Pipeline:
    former, former_text = parsed.draft_of(pipeline), pipeline.draft
    text = rewrite_document(draft.document, former.document, former_text)
    if draft.document["slug"] != pipeline.slug:
        raise InvalidDocument([Problem(("slug",), f"A slug never changes, and this pipeline's is {pipeline.slug}.")])
    if text != former_text:
        former_etag = etag or pipeline.etag
        _store(pipeline, text, draft, author)
        changes.record(pipeline, former_text, former_etag, changes.changed_ids(former.ids, draft.ids), label)
    return pipeline


def _undo_or_redo(pipeline: Pipeline, change: DraftChange, author: str, is_undo: bool) -> None:
    change.refresh_from_db(fields=["splice", "ids"])
    former, splice = parsed.draft_of(pipeline), Splice.unpack(bytes(change.splice))
    text = splice.revert(pipeline.draft) if is_undo else splice.apply(pipeline.draft)
    if change.ids:
        draft = parsed.with_ids(text, parsed.ids_text(changes.ids_after(change, former.ids, is_undo)))
    else:
        # The change is older than ids. It is matched like a file, once, and is exact from then on.
        draft = match_document(parsed.document_in(text), former, pins.removed_steps(pipeline))
        change.ids = changes.changed_ids(*((draft.ids, former.ids) if is_undo else (former.ids, draft.ids)))
    _store(pipeline, text, draft, author)
    known_drafts.remember(pipeline, author)
    change.undone_by = author if is_undo else ""
    change.save(update_fields=["undone_by", "ids"])


def _store(pipeline: Pipeline, text: str, draft: DocumentWithIds, author: str) -> None:
    former = parsed.draft_of(pipeline)
    pipeline.draft, pipeline.edited_by = text, author
    if draft.ids != former.ids:
        pipeline.draft_ids = parsed.ids_text(draft.ids)
        pins.note_removed_steps(pipeline, former, draft)
    pipeline.save()
    parsed.keep_draft(pipeline, draft)
    provide_sample_database(pipeline.project, text)
    audit.record_edit(author, pipeline)


# On the model, so that open editors hear of a deploy, a pause or a deletion as well as of an edit.
@receiver([post_save, post_delete], sender=Pipeline)
def _tell_editors(instance: Pipeline, **_: object) -> None:
    transaction.on_commit(lambda: async_to_sync(tell_pages)("draft", [instance.slug]), robust=True)


@transaction.atomic
def delete(pipeline: Pipeline, etag: str | None, author: str, cancels_runs: bool = False) -> None:
    """Raises HasUnfinishedRuns, unless those are to be cancelled. Their OnException does not run."""
    locked = lock(pipeline, etag)
    if not cancels_runs and (count := control.unfinished(locked).count()):
        raise HasUnfinishedRuns(pipeline.slug, count)
    cancelled = control.cancel_for_deletion(locked, f"{author} deleted the server while the call waited.")
    locked.delete()
    detail = f"and cancelled {_calls(len(cancelled))} that had not finished" if cancelled else ""
    audit.record(author, _DELETED, pipeline.slug, detail, project=pipeline.project)
    announce_change()
