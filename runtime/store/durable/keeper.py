"""Implements DurableRuns over the database."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar
from uuid import UUID

from runtime.durable.runs import DurableRuns, NewRun, Owner, Refused, RunView, Unavailable
from runtime.engine.results import error_result
from runtime.gateway.capacity import Capacity
from runtime.gateway.shutdown import Shutdown
from runtime.steps.base import StepError
from runtime.steps.waiting import Answer
from runtime.store import notices
from runtime.store.durable import control, questions, sweeps
from runtime.store.durable.database import Database
from runtime.store.durable.heartbeat import Heartbeat
from runtime.store.durable.run_views import runs_of, view_of
from runtime.store.durable.scheduler import POLL_SECONDS, Scheduler
from runtime.store.durable.threads import Threads
from runtime.store.durable.worker import Worker
from runtime.store.live import LiveCatalog
from runtime.store.sign_ins import Directory
from runtime.store.vault import WrongSecretKey

Outcome = TypeVar("Outcome")

_ROTATED = "Toolrail's secret key has been rotated, and it has yet to be restarted with the new one"
_DELETED = StepError("cancelled", "The server was deleted while the call waited.")


class RunKeeper(DurableRuns):
    """Only a process that calls `advance_runs` runs any. A builder leaves those that it starts to the replicas."""

    def __init__(
        self,
        catalog: LiveCatalog,
        directory: Directory,
        capacity: Capacity,
        shutdown: Shutdown,
        gateway_urls: Mapping[str, str],
        folder: Path,
        takeover_seconds: float,
        pause_if_restored: Callable[[bool], None],
    ) -> None:
        self._database = database = Database()
        self._new_worker = partial(
            Worker, database, catalog, directory, capacity, gateway_urls, self._on_change, pause_if_restored
        )
        self._catalog, self._shutdown = catalog, shutdown
        self._folder, self._takeover_seconds = folder, takeover_seconds
        self._scheduler: Scheduler | None = None
        self._followers: dict[UUID, dict[asyncio.Event, int]] = {}  # each with the version that it has
        self._polling: asyncio.Task[None] | None = None
        self._changed_slugs: set[str] = set()

    @cached_property
    def _worker(self) -> Worker:
        """Not made at once, since a server may fork after importing, and each process needs an id of its own."""
        return self._new_worker()

    def advance_runs(self) -> None:
        """Call once, on the event loop."""
        heartbeat = Heartbeat(self._database, self._worker, self._folder, self._takeover_seconds)
        self._scheduler = Scheduler(self._database, self._worker, heartbeat, self._catalog, self._shutdown)
        control.woken_here.connect(self._on_woken)

    async def stop(self) -> None:
        if self._scheduler:
            await self._scheduler.stop()

    async def start(self, run: NewRun) -> RunView:
        if self._scheduler:
            self._scheduler.activate()
        beginning = self._worker.spawn(self._worker.begin(run, runs_here=self._scheduler is not None))
        try:
            run_id, started_at = await asyncio.shield(beginning)  # The run goes on if its caller leaves.
        except WrongSecretKey:
            raise Unavailable(_ROTATED) from None
        if started_at is None:
            if joined := await self._query(self._database.readers, partial(view_of, run_id)):
                return joined
            raise Refused("not_found", _DELETED.message)
        view = RunView(str(run_id), run.operation.kind, run.name, "running", 1, started_at, started_at)
        return replace(view, scopes=tuple(run.operation.scopes))

    async def view(self, run_id: str, owner: Owner) -> RunView | None:
        pk = control.parsed_id(run_id)
        return await self._query(self._database.readers, partial(view_of, pk, owner)) if pk else None

    async def changed(self, run: RunView, seconds: float) -> RunView:
        run_id, is_changed, ends_at = UUID(run.id), asyncio.Event(), time.monotonic() + seconds
        self._followers.setdefault(run_id, {})[is_changed] = run.version
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._keep_polling())
        try:
            while True:
                is_changed.clear()
                # The run itself outlasts an outage, so its follower does too.
                with suppress(Unavailable):
                    now = await self._query(self._database.readers, partial(view_of, run_id))
                    if now is None:
                        result = error_result(_DELETED)
                        now = replace(run, status="cancelled", version=run.version + 1, questions=(), result=result)
                    if now.version > run.version:
                        return now
                await asyncio.wait_for(is_changed.wait(), ends_at - time.monotonic())
        except TimeoutError:
            return run
        finally:
            del self._followers[run_id][is_changed]
            if not self._followers[run_id]:
                del self._followers[run_id]

    async def answer(self, run_id: str, owner: Owner, question_id: str, answer: Answer) -> None:
        def decide() -> UUID:
            question = questions.find(question_id, questions.all_questions("ask").filter(run__in=runs_of(owner)))
            if question is None or question.run_id != control.parsed_id(run_id):
                raise Refused("not_found", "This call has no such question.")
            questions.decide(question.pk, answer)
            return question.run_id

        self._go_on(await self._query(self._database.writers, decide))

    async def cancel(self, run_id: str, owner: Owner, cause: str) -> None:
        def cancel(pk: UUID) -> bool:
            return runs_of(owner).filter(pk=pk).exists() and control.cancel(pk, cause)

        if pk := control.parsed_id(run_id):
            has_cancelled = await self._query(self._database.writers, partial(cancel, pk))
            if has_cancelled:
                self._go_on(pk)

    def _go_on(self, run_id: UUID) -> None:
        """Here, where its caller is waiting, and without a turn through the queue."""
        if self._scheduler:
            self._scheduler.take_up(run_id)

    async def _query(self, threads: Threads, query: Callable[[], Outcome]) -> Outcome:
        try:
            return await self._database.for_request(threads, query)
        except WrongSecretKey:
            raise Unavailable(_ROTATED) from None

    async def _keep_polling(self) -> None:
        """For what other processes change. One query serves all who follow a run here."""
        while self._followers:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(Unavailable):
                followed = list(self._followers)
                versions = await self._database.once(self._database.readers, partial(sweeps.versions_of, followed))
                for run_id in followed:
                    for is_changed, version in self._followers.get(run_id, {}).items():
                        if versions.get(run_id) != version:
                            is_changed.set()

    def _on_woken(self, **_: object) -> None:
        if self._scheduler:
            self._scheduler.wake()

    def _on_change(self, run_id: UUID, slug: str) -> None:
        for is_changed in self._followers.get(run_id, ()):
            is_changed.set()
        if not self._changed_slugs:
            self._telling = asyncio.create_task(self._tell_pages())
        self._changed_slugs.add(slug)

    async def _tell_pages(self) -> None:
        await asyncio.sleep(POLL_SECONDS)
        slugs, self._changed_slugs = self._changed_slugs, set()
        await notices.tell_pages("runs", slugs)
