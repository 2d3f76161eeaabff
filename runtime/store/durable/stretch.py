"""Runs one stretch of a durable run in this process, and stores how it ends."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial

from runtime.durable.call import DurableCall, Finished
from runtime.durable.journal import Journal, RunLost
from runtime.engine.questions import OpenQuestion
from runtime.history.calls import entry_of, unfinished_entry_of
from runtime.steps.base import StepError
from runtime.steps.waiting import Answer
from runtime.store.durable import stretches
from runtime.store.durable.database import Database
from runtime.store.durable.encryption import StoredCall
from runtime.store.durable.models import StoredQuestion
from runtime.store.durable.stretches import Hold, Page

_FIRST_PROGRESS_SECONDS = 1
_LONGEST_SILENCE_SECONDS = 8


class Stretch:
    call: DurableCall  # set by whoever begins it, since the call needs this one's journal

    def __init__(
        self, database: Database, hold: Hold, stored: StoredCall, pages: list[bytes], on_change: Callable[[], None]
    ) -> None:
        """This reads the pages, so call it on a thread if there are any."""
        self.hold, self.stored = hold, stored
        self.journal = Journal(hold.cipher.digest(b"journal"), pages, self._append)
        self.answers: dict[str, Answer] = {}  # by the question's id
        self.is_interrupted = False
        self._database, self._on_change = database, on_change
        self._last_page = len(pages)

    def interrupt(self, error: StepError) -> None:
        if not self.is_interrupted:
            self.is_interrupted = True
            self.call.stop(error)

    async def run(self) -> None:
        """Raises RunLost."""
        reporting = asyncio.create_task(self._keep_recording())
        try:
            ending = await self.call.ended()
        finally:
            reporting.cancel()
        about = self.call, self.stored.origin, self.stored.caller
        if isinstance(ending, Finished):
            await self._write(lambda: stretches.finish(self.hold, ending, entry_of(*about)))
        else:
            await self._write(lambda: stretches.suspend(self.hold, ending, unfinished_entry_of(*about, "waiting")))

    async def _append(self, lines: bytes, opened: Sequence[OpenQuestion]) -> None:
        self._last_page += 1
        page = Page(self._last_page, lines, opened, self.journal.has_written, self.journal.has_advanced)
        records_payloads = self.call.pipeline.trigger.record_payloads
        append = partial(stretches.append, self.hold, page, self.stored.caller, records_payloads)
        if interruption := await self._database.until_done(self._database.writers, append):
            self.interrupt(interruption)
        if approvals := [each.id for each in opened if each.question.kind == "approval"]:
            self.answers |= await self._database.until_done(
                self._database.writers, partial(self._undecidable, approvals)
            )
        if opened:
            self._on_change()

    def _undecidable(self, question_ids: list[str]) -> dict[str, Answer]:
        """An approval that nobody could decide is closed as it is stored."""
        closed = StoredQuestion.objects.filter(pk__in=question_ids, status="undecidable").values_list("pk", "answer")
        return {str(pk): Answer(**self.hold.cipher.decrypt(answer)) for pk, answer in closed}

    async def _keep_recording(self) -> None:
        """So that the page of a long run shows its steps so far."""
        began_at, about = time.monotonic(), (self.call, self.stored.origin, self.stored.caller)
        await self.journal.caught_up.wait()
        try:
            while True:
                age = time.monotonic() - began_at
                await asyncio.sleep(min(max(_FIRST_PROGRESS_SECONDS, age), _LONGEST_SILENCE_SECONDS))
                await self._write(lambda: stretches.record_progress(self.hold, unfinished_entry_of(*about, "running")))
                self._on_change()
        except RunLost:
            self.call.abandon()

    async def _write(self, query: Callable[[], None]) -> None:
        await self._database.until_done(self._database.writers, query)
