"""The loops of a process that advances durable runs. Until there is such a run or tool, it only looks out for one."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from runtime.durable.runs import Unavailable
from runtime.engine.operation import Operation
from runtime.gateway.catalog import Catalog, Snapshot
from runtime.gateway.shutdown import Shutdown
from runtime.store.durable import stretches, sweeps
from runtime.store.durable.database import Database
from runtime.store.durable.heartbeat import Heartbeat
from runtime.store.durable.queue_thread import QueueThread
from runtime.store.durable.worker import Worker
from runtime.telemetry import metrics

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
_BUSY_POLL_SECONDS = 0.02
_BEATS_PER_LOOK = 5
_COUNT_SECONDS = 5
# A stretch that is nearly done is better finished here, where its caller is waiting.
_HAND_OVER_AFTER_SECONDS = 2
_STOP_SECONDS = 3


class Scheduler:
    def __init__(
        self, database: Database, worker: Worker, heartbeat: Heartbeat, catalog: Catalog, shutdown: Shutdown
    ) -> None:
        """Make it on the event loop."""
        self._database, self._worker, self._heartbeat = database, worker, heartbeat
        self._catalog, self._shutdown = catalog, shutdown
        self._queue = QueueThread(worker.id, self.take_up)
        self._is_active = False
        self._is_woken = asyncio.Event()
        self._closed_at: float | None = None
        self._gauged: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self._loops = [worker.spawn(self._look_out())]

    def activate(self) -> None:
        if self._is_active:
            return
        self._is_active = True
        self._heartbeat.lock_file()
        self._heartbeat.watch_for_freeze()
        loops = (
            self._keep_sweeping(),
            _repeat(self._beat, self._heartbeat.seconds),
            _repeat(self._worker.look_for_restore, self._heartbeat.seconds),
            _repeat(self._steer, POLL_SECONDS),
            _repeat(self._count, _COUNT_SECONDS),
        )
        self._loops += map(self._worker.spawn, loops)

    def wake(self) -> None:
        """Safe from any thread."""
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._is_woken.set)

    def take_up(self, run_id: UUID) -> asyncio.Task[None]:
        if self._shutdown.is_stopping:
            return self._worker.spawn(self._database.once(self._database.writers, partial(sweeps.put_off, run_id, 0)))
        self.activate()
        return self._worker.spawn(self._worker.take_up(run_id))

    async def stop(self) -> None:
        """After the calls' grace. Waits for their last writes, and gives back the runs that are still under way."""
        for task in self._loops:
            task.cancel()
        if not self._is_active:
            return
        for stretch in filter(None, self._worker.held.values()):
            stretch.call.abandon()
        with suppress(TimeoutError, Unavailable):  # The heartbeats of the others see to what is left.
            async with asyncio.timeout(_STOP_SECONDS):
                while self._worker.tasks:
                    await asyncio.wait(self._worker.tasks)
                await self._heartbeat.leave()
                await _attempt(self._worker.look_for_restore)
        await self._queue.close()

    async def _look_out(self) -> None:
        database, looked_at = self._database, None
        with self._catalog.watch() as changed:
            while not self._is_active:
                changed.clear()
                if (snapshot := self._catalog.snapshot) is not None:
                    with suppress(Unavailable):
                        durable = [] if snapshot is looked_at else await asyncio.to_thread(_durable_in, snapshot)
                        if bool(durable) or await database.once(database.upkeep, sweeps.has_unfinished_runs):
                            self.activate()
                            if any(each.is_background or each.waiting_steps for each in durable):
                                self._queue.launch()
                            await database.until_done(database.upkeep, sweeps.retry_problems)
                        looked_at = snapshot
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _BEATS_PER_LOOK * self._heartbeat.seconds)

    async def _keep_sweeping(self) -> None:
        while not self._shutdown.is_stopping:
            self._is_woken.clear()
            has_found = await _attempt(self._sweep)
            await asyncio.sleep(_BUSY_POLL_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if has_found else POLL_SECONDS):
                    await self._is_woken.wait()
        await self._queue.close()

    async def _sweep(self) -> bool:
        due = await self._database.once(self._database.upkeep, sweeps.take_due)
        if due and not await self._queue.put(due):
            # The queue is still starting, or is slow to notice that an outage is over.
            await asyncio.wait([self.take_up(run_id) for run_id in due])
        return bool(due)

    async def _steer(self) -> None:
        """Tells the stretches under way of a pause, a shutdown or a cancel."""
        if not self._catalog.may_be_watched:
            self._closed_at = self._closed_at or time.monotonic()
        is_leaving = self._closed_at is not None and time.monotonic() - self._closed_at >= _HAND_OVER_AFTER_SECONDS
        held, paused = self._worker.held, self._catalog.snapshot.paused if self._catalog.snapshot else ()
        for each in filter(None, held.values()):
            if is_leaving or each.stored.origin.slug in paused:
                each.call.hand_over()
        if held:
            query = partial(sweeps.interruptions_for, self._worker.id)
            for run_id, text in await self._database.once(self._database.upkeep, query):
                if (stretch := held.get(run_id)) and (error := stretches.interruption_in(text, stretch.hold.cipher)):
                    stretch.interrupt(error)

    async def _beat(self) -> None:
        if dead := await self._heartbeat.beat():
            self._queue.recover(dead)
            self._is_woken.set()

    async def _count(self) -> None:
        counts = await self._database.once(self._database.readers, sweeps.counts)
        self._gauged.update(*counts)
        for slug in self._gauged:
            metrics.waiting_runs.labels(slug).set(counts.waiting.get(slug, 0))
            metrics.stuck_runs.labels(slug).set(counts.stuck.get(slug, 0))
            metrics.open_approvals.labels(slug).set(counts.approvals.get(slug, 0))
        if counts.waiting:
            self._queue.launch()
        self._queue.forget_old()


async def _repeat(work: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await _attempt(work)
        await asyncio.sleep(seconds)


async def _attempt(work: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await work()
    except Unavailable:
        return None
    except Exception:
        logger.exception("The upkeep of durable runs failed.")
        await asyncio.sleep(1)


def _durable_in(snapshot: Snapshot) -> list[Operation]:
    servers = (release.server for release in snapshot.releases.values() if release.server)
    kinds = (kind for server in servers for kind in server.operations.by_method.values())
    return [operation for kind in kinds for operation in kind.listed if operation.is_durable]
