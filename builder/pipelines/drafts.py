from collections.abc import Callable

from django.db import IntegrityError, transaction

from builder import audit
from builder.pipelines import pins
from builder.samples import provide_sample_database
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import require_shape, write_document
from runtime.store.models import Pipeline
from runtime.store.notices import announce_change


class StaleDraft(Exception):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(f"The draft has changed since it was read; {pipeline.edited_by} edited it last.")
        self.pipeline = pipeline


class SlugTaken(Exception):
    pass


def create(document: JsonObject, author: str) -> Pipeline:
    require_shape(document)
    try:
        with transaction.atomic():
            pipeline = Pipeline.objects.create(slug=document["slug"], draft=write_document(document), edited_by=author)
            audit.record(author, "created pipeline", pipeline.slug)
            provide_sample_database(pipeline.draft)
            announce_change()  # Generate JWT needs the id of each pipeline in its audience.
            return pipeline
    except IntegrityError:
        raise SlugTaken(f"There is already a pipeline at /mcp/{document['slug']}.") from None


def lock(slug: str, etag: str | None = None) -> Pipeline:
    """Holds the pipeline until the transaction ends. With an `etag`, only if the draft is still that one."""
    pipeline = Pipeline.objects.select_for_update().get(slug=slug)
    if etag is not None and etag != pipeline.etag:
        raise StaleDraft(pipeline)
    return pipeline


@transaction.atomic
def edit(slug: str, etag: str | None, operation: Callable[[JsonObject], JsonObject], author: str) -> Pipeline:
    pipeline = lock(slug, etag)
    document = operation(pipeline.document)
    require_shape(document)
    if document["slug"] != slug:
        raise InvalidDocument([Problem(("slug",), f"A slug never changes, and this pipeline's is {slug}.")])
    if (text := write_document(document)) != pipeline.draft:
        former_draft, pipeline.draft, pipeline.edited_by = pipeline.draft, text, author
        pipeline.save()
        pins.follow_edit(pipeline, former_draft)
        provide_sample_database(text)
        audit.record_edit(author, slug)
    return pipeline


@transaction.atomic
def delete(slug: str, etag: str | None, author: str) -> None:
    lock(slug, etag).delete()
    audit.record(author, "deleted pipeline", slug)
    announce_change()
