"""The writes of the process that is advancing a run. Each one checks that the run is still that process's."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import F
from django.utils import timezone

from runtime.access.caller import Caller
from runtime.durable.call import Finished, Waiting
from runtime.durable.journal import RunLost
from runtime.engine.questions import OpenQuestion
from runtime.history.entry import Entry
from runtime.steps.base import StepError
from runtime.steps.waiting import Answer
from runtime.store.durable import control, history, questions
from runtime.store.durable.encryption import RunCipher, StoredCall, moment
from runtime.store.durable.models import DurableRun, JournalPage
from runtime.store.models import Pipeline
from runtime.store.transactions import short_transaction

MOST_CRASHES = 5
_NEVER_BEGAN = "Toolrail could not store this call, so nothing was run. Try again."
_CRASHED = f"The process that ran this call stopped {MOST_CRASHES} times at the same step, so it was given up."


@dataclass(frozen=True)
class Hold:
    """One process's right to advance a run, until the run waits, ends or is taken over."""

    run_id: UUID
    worker: UUID
    epoch: int
    cipher: RunCipher


@dataclass(frozen=True)
class Claim:
    hold: Hold
    answers: dict[str, Answer]
    interruption: StepError | None


@dataclass(frozen=True)
class Page:
    number: int
    lines: bytes
    questions: Sequence[OpenQuestion]
    has_written: bool  # the run, so far
    is_progress: bool  # a step has ended that no later stretch will run again


def claim(run_id: UUID, worker: UUID, cipher: RunCipher) -> Claim | None:
    """None unless the run is due."""
    with short_transaction():
        run = control.locked(run_id)
        if run is None or run.wake_at is None or run.wake_at > timezone.now():
            return None
        if Pipeline.objects.filter(pk=run.pipeline_id, paused_at__isnull=False).exists():
            DurableRun.objects.filter(pk=run_id).update(queued_until=None)
            return None
        control.change(
            run, status="running", worker=worker, epoch=run.epoch + 1, wake_at=None, queued_until=None, problem=""
        )
        history.set_status(run_id, "running")
        hold = Hold(run_id, worker, run.epoch, cipher)
        return Claim(hold, questions.answers_for(run, cipher), interruption_in(run.interruption, cipher))


def interruption_in(ciphertext: str, cipher: RunCipher) -> StepError | None:
    return StepError(*cipher.decrypt(ciphertext)) if ciphertext else None


def read_journal(hold: Hold) -> tuple[StoredCall, list[bytes]]:
    stored = JournalPage.objects.filter(run=hold.run_id).order_by("number").values_list("ciphertext", flat=True)
    if not (pages := list(stored)):
        raise RunLost
    return StoredCall.from_json(hold.cipher.decrypt(pages[0])), [hold.cipher.decrypt_bytes(each) for each in pages[1:]]


def confirm(hold: Hold) -> None:
    DurableRun.objects.filter(pk=hold.run_id, worker=hold.worker, epoch=hold.epoch).update(is_confirmed=True)


def leave_to_replicas(hold: Hold) -> None:
    """For a new run that a builder has stored."""
    with suppress(RunLost), _held(hold) as run:
        control.change(run, status="waiting", worker=None, wake_at=timezone.now(), is_confirmed=True)


def append(hold: Hold, page: Page, caller: Caller, records_payloads: bool) -> StepError | None:
    """Returns what the run has been told to end with, if anything."""
    ciphertext = hold.cipher.encrypt_bytes(page.lines)
    with _held(hold) as run:
        # It is there already if its commit went unanswered.
        if not run.pages.filter(number=page.number).exists():
            JournalPage.objects.create(run=run, number=page.number, ciphertext=ciphertext)
            keeping = {"is_wanted": not run.interruption, "records_payloads": records_payloads}
            sizes = [questions.store(run.pk, each, caller, hold.cipher, **keeping) for each in page.questions]
            DurableRun.objects.filter(pk=run.pk).update(
                size=F("size") + len(ciphertext) + sum(sizes),
                version=F("version") + len(page.questions),
                has_written=page.has_written,
                is_confirmed=True,
                crashes=0 if page.is_progress else run.crashes,
            )
    return interruption_in(run.interruption, hold.cipher)


def record_progress(hold: Hold, entry: Entry) -> None:
    with _held(hold):
        history.record(entry)


def suspend(hold: Hold, waiting: Waiting, entry: Entry) -> None:
    with _held(hold) as run:
        control.withdraw_questions(run, but=waiting.questions)
        times = list(run.questions.filter(status="open").values_list("expires_at", flat=True))
        # An answer or a cancel may have come while the run was under way.
        if run.interruption or len(times) < len(waiting.questions):
            times.append(timezone.now())
        if waiting.wake_at is not None:
            times.append(moment(waiting.wake_at))
        wake_at = min(times, default=timezone.now())
        control.change(run, status="waiting", worker=None, wake_at=wake_at, crashes=0, is_confirmed=True)
        history.record(entry)


def finish(hold: Hold, finished: Finished, entry: Entry) -> None:
    with _held(hold) as run:
        run.has_written = finished.has_written
        control.end(run, hold.cipher, finished.result, entry.code, finished.was_cancelled)
        history.record(entry)


def take_back(run_id: UUID, epoch: int, spread_seconds: float | None) -> None:
    """From a process that has died or has dropped the run. With no `spread_seconds`, that was no crash."""
    with short_transaction():
        rows = DurableRun.objects.select_for_update(skip_locked=True).defer("result")
        if (run := rows.filter(pk=run_id, epoch=epoch, status="running").first()) is None:
            return
        crashes = run.crashes + (spread_seconds is not None)
        if not run.is_confirmed:
            # Its caller may have been told that it was refused.
            control.end_without_running(run, StepError("unavailable", _NEVER_BEGAN))
        elif crashes >= MOST_CRASHES:
            control.end_without_running(run, StepError("crashed", _CRASHED))
        else:
            # The runs that shared a process with the one that kills it must not all meet it again.
            seconds = random.uniform(0, (spread_seconds or 0) * max(0, crashes - 1))
            wake_at = timezone.now() + timedelta(seconds=seconds)
            control.change(run, status="waiting", worker=None, wake_at=wake_at, crashes=crashes)
            history.set_status(run_id, "waiting")


@contextmanager
def _held(hold: Hold) -> Iterator[DurableRun]:
    with short_transaction():
        run = control.locked(hold.run_id)
        if run is None or (run.worker, run.epoch) != (hold.worker, hold.epoch):
            raise RunLost
        yield run
