"""What any process can do to a durable run without running it: read its state, cancel it, or end it."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce
from django.dispatch import Signal
from django.utils import timezone

from runtime.document import limits
from runtime.engine.operation import Operation
from runtime.engine.results import Result, error_result
from runtime.steps.base import StepError
from runtime.store import notices
from runtime.store.durable import history
from runtime.store.durable.encryption import RunCipher
from runtime.store.durable.models import UNFINISHED, DurableRun, JournalPage, StoredQuestion
from runtime.store.models import Pipeline
from runtime.store.transactions import short_transaction
from runtime.store.vault import WrongSecretKey

woken_here = Signal()  # sent in the process that answered or cancelled a run, once that is committed

NO_KEY = (
    "The run is encrypted with another secret key than Toolrail has, as after a rotation. "
    "Restart every process with the new TOOLRAIL_SECRET_KEY, and nothing is lost."
)
_HAD_WRITTEN = "Its earlier steps may have made changes, so check those before you try again."
_CHUNK = 500


def parsed_id(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None


def portal_gateway(operation: Operation) -> str:
    """The one whose pages show a run's questions. An approver may be anywhere, so the external one comes first."""
    return "external" if operation.pipeline.trigger.external_api else "internal"


def state_of(run_id: UUID | str) -> DurableRun | None:
    """None for a call that was not durable, and for one that ended long ago."""
    return DurableRun.objects.defer("result").filter(pk=run_id).first()


def unfinished(pipeline: Pipeline) -> QuerySet[DurableRun]:
    """The oldest first."""
    return DurableRun.objects.filter(pipeline=pipeline, status__in=UNFINISHED).order_by("pk")


@short_transaction()
def cancel(run_id: UUID | str, cause: str) -> bool:
    """Joins the caller's transaction. False if the run has ended, or has been cancelled already.

    Its questions close at once, and a replica then runs its OnException. A run that no replica can load just ends.
    """
    if (run := locked(run_id)) is None or not run.is_unfinished:
        return False
    if run.problem and run.status == "waiting":
        end_without_running(run, StepError("cancelled", cause))
    elif run.interruption:
        return False
    else:
        run.interruption = RunCipher.of(run).encrypt(["cancelled", cause])
        run.save(update_fields=["interruption"])
        withdraw_questions(run)
        wake(run)
    return True


def cancel_for_deletion(pipeline: Pipeline, cause: str) -> list[UUID]:
    """Call it with the pipeline locked, just before deleting that. History then shows its runs as cancelled."""
    ids = list(unfinished(pipeline).select_for_update().values_list("pk", flat=True))
    for start in range(0, len(ids), _CHUNK):
        history.end(ids[start : start + _CHUNK], "cancelled", StepError("cancelled", cause))
    _delete(list(DurableRun.objects.filter(pipeline=pipeline).values_list("pk", flat=True)))
    if ids:
        tell_pages(pipeline.slug)
    return ids


def forget_old_runs() -> None:
    """Deletes the results and the questions that have been kept for long enough."""
    old = DurableRun.objects.filter(forget_at__lte=timezone.now())
    while ids := list(old.values_list("pk", flat=True)[:_CHUNK]):
        _delete(ids)


def _delete(ids: list[UUID]) -> None:
    for start in range(0, len(ids), _CHUNK):
        some = ids[start : start + _CHUNK]
        with transaction.atomic():
            # Django loads the rows that others refer to, and these hold large texts.
            StoredQuestion.objects.filter(run__in=some).only("pk").delete()
            DurableRun.objects.filter(pk__in=some).only("pk").delete()


def locked(run_id: UUID | str) -> DurableRun | None:
    return DurableRun.objects.select_for_update().defer("result").filter(pk=run_id).first()


def wake(run: DurableRun) -> None:
    """A run that is under way looks for what it has missed when it next stops."""
    change(run, wake_at=timezone.now() if run.status == "waiting" else None, queued_until=None)
    transaction.on_commit(partial(woken_here.send, None), robust=True)


def change(run: DurableRun, **fields: object) -> None:
    """For a change that those who follow the run should hear of."""
    fields |= {"version": run.version + 1, "updated_at": timezone.now()}
    DurableRun.objects.filter(pk=run.pk).update(**fields)
    vars(run).update(fields)


def close_questions(rows: QuerySet[StoredQuestion], **fields: object) -> None:
    rows.update(ciphertext=Coalesce("without_payloads", "ciphertext"), **fields)


def expire_questions(run: DurableRun) -> None:
    overdue = run.questions.filter(status="open", expires_at__lte=timezone.now())
    close_questions(overdue, status="expired", closed_at=F("expires_at"))


def withdraw_questions(run: DurableRun, but: Collection[str] = ()) -> None:
    expire_questions(run)
    unwanted = run.questions.filter(status="open").exclude(pk__in=but)
    close_questions(unwanted, status="withdrawn", closed_at=timezone.now())


def end(run: DurableRun, cipher: RunCipher | None, result: Result, code: str, is_cancelled: bool) -> None:
    """`run` is locked, and its `has_written` is up to date."""
    has_asked = run.questions.exists()
    if has_asked:
        withdraw_questions(run)
        # The run needed its answers until now. That of an undecidable approval is only Toolrail's own words.
        run.questions.exclude(without_payloads=None).exclude(status="undecidable").update(answer="")
    JournalPage.objects.filter(run=run).delete()
    # Only Toolrail's own words are ever stored without the run's key.
    stored = cipher.encrypt(vars(result)) if cipher else json.dumps(vars(result))
    change(
        run,
        status="cancelled" if is_cancelled else "finished",
        code=code,
        result=stored,
        size=len(stored),
        key_digest=None if result.is_error and not run.has_written else run.key_digest,
        forget_at=_forget_at(run, has_asked),
        worker=None,
        wake_at=None,
        queued_until=None,
        problem="",
    )


def _forget_at(run: DurableRun, has_asked: bool) -> datetime:
    """The caller of a quick call has its result already, and only a retry would want it again."""
    now = timezone.now()
    was_quick = run.key_digest and not has_asked and run.epoch == 1 and now - run.created_at < timedelta(seconds=10)
    return now + timedelta(seconds=limits.IDEMPOTENCY_SECONDS if was_quick else limits.RESULT_SECONDS)


def end_without_running(run: DurableRun, error: StepError) -> None:
    """For a run that cannot be replayed, so not even its OnException runs. `run` is locked."""
    if run.has_written:
        error = StepError(error.code, f"{error.message} {_HAD_WRITTEN}")
    try:
        cipher = RunCipher.of(run)
    except WrongSecretKey:
        cipher = None
    is_cancelled = error.code == "cancelled"
    end(run, cipher, error_result(error), error.code, is_cancelled)
    tell_pages(*history.end([run.pk], "cancelled" if is_cancelled else "error", error))


def tell_pages(*slugs: str) -> None:
    transaction.on_commit(partial(async_to_sync(notices.tell_pages), "runs", slugs), robust=True)
