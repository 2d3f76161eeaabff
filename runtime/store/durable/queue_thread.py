"""Uses the queue without ever waiting long for it: DBOS blocks through an outage, and for a while after one."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import connection

from runtime.store.durable.threads import Threads

if TYPE_CHECKING:
    from runtime.durable.queue import RunQueue

logger = logging.getLogger(__name__)

_RELAUNCH_SECONDS = 30
_FORGET_SECONDS = 300
_JOB_SECONDS = 1


class QueueThread:
    def __init__(self, worker_id: UUID, take_up: Callable[[UUID], asyncio.Task[None]]) -> None:
        """Make it on the event loop."""
        self._worker_id, self._take_up, self._loop = worker_id, take_up, asyncio.get_running_loop()
        self._queue: RunQueue | None = None
        self._thread = Threads(1, "toolrail-runs-queue")
        self._last_job: asyncio.Future[None] | None = None
        self._launch_at = self._forget_at = 0.0

    def launch(self) -> None:
        """Does nothing if the queue is up, is coming up, or has just failed to."""
        if not (self._queue or self._is_busy) and time.monotonic() >= self._launch_at:
            self._launch_at = time.monotonic() + _RELAUNCH_SECONDS
            self._submit(self._launch)

    async def put(self, run_ids: Collection[UUID]) -> bool:
        """False if the queue cannot be used just now."""
        if is_taken := self._use(lambda runs: runs.put(map(str, run_ids))):
            await self._wait()
        return is_taken

    def recover(self, worker_ids: Collection[UUID]) -> None:
        self._use(lambda runs: runs.recover(map(str, worker_ids)))

    def forget_old(self) -> None:
        if time.monotonic() >= self._forget_at and self._use(lambda runs: runs.forget_old()):
            self._forget_at = time.monotonic() + _FORGET_SECONDS

    async def close(self) -> None:
        self._launch_at = float("inf")
        if self._last_job:
            self._submit(self._close)
            await self._wait()

    def _launch(self) -> None:
        # DBOS and SQLAlchemy are large, so only an installation whose runs can wait imports them.
        from runtime.durable.queue import RunQueue

        self._queue = RunQueue(_database(), str(self._worker_id), self._on_dequeued)

    def _close(self) -> None:
        runs, self._queue = self._queue, None
        if runs:
            runs.close()

    async def _on_dequeued(self, run_id: str) -> None:
        """Runs on the queue's own event loop."""

        async def take_up() -> None:
            await asyncio.wait([self._take_up(UUID(run_id))])

        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(take_up(), self._loop))

    @property
    def _is_busy(self) -> bool:
        return self._last_job is not None and not self._last_job.done()

    def _use(self, job: "Callable[[RunQueue], None]") -> bool:
        if self._queue is None or self._is_busy:
            return False
        self._submit(partial(job, self._queue))
        return True

    def _submit(self, job: Callable[[], None]) -> None:
        self._last_job = self._thread.run(partial(_attempt, job))

    async def _wait(self) -> None:
        assert self._last_job
        await asyncio.wait([self._last_job], timeout=_JOB_SECONDS)


def _attempt(job: Callable[[], None]) -> None:
    try:
        job()
    except Exception as error:
        logger.error("The queue of durable runs failed, so each replica takes up those that it finds: %s", error)


def _database() -> Path | dict[str, Any]:
    if connection.vendor == "sqlite":
        return Path(f"{connection.settings_dict['NAME']}-queue")
    for_django_only = ("context", "cursor_factory")
    return {name: value for name, value in connection.get_connection_params().items() if name not in for_django_only}
