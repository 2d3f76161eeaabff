"""Shows the other processes that this one is alive, and takes back the runs of those that are not."""

import asyncio
import fcntl
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO
from uuid import UUID

from runtime.store.durable import stretches, sweeps
from runtime.store.durable.database import Database
from runtime.store.durable.sweeps import Running
from runtime.store.durable.worker import Worker

logger = logging.getLogger(__name__)

_BEATS_PER_TAKEOVER = 10
_BEATS_PER_FREEZE = 8  # Fewer, since the last beat may be older than the freeze.


class Heartbeat:
    """A process is dead once its count of beats has stood still for `takeover_seconds`, by this process's clock.

    Each also holds a lock on a file in `folder`, which the system frees when the process ends. So one that restarts
    on the same machine need not wait.
    """

    def __init__(self, database: Database, worker: Worker, folder: Path, takeover_seconds: float) -> None:
        self.seconds = takeover_seconds / _BEATS_PER_TAKEOVER
        self._database, self._worker, self._folder = database, worker, folder
        self._takeover_seconds = takeover_seconds
        self._seen: dict[UUID, tuple[int | None, float]] = {}  # each one's beats, and since when
        self._last_beat_at = 0.0
        self._lock: IO[bytes] | None = None

    def lock_file(self) -> None:
        with suppress(OSError):  # With a folder that cannot be written, the beats alone decide.
            self._folder.mkdir(parents=True, exist_ok=True)
            # Locked before it has its name, or another process could find it free.
            unnamed = self._folder / f"{self._worker.id}.new"
            self._lock = unnamed.open("wb")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            unnamed.rename(self._file_of(self._worker.id))

    def watch_for_freeze(self, last_looked_at: float | None = None) -> None:
        """After a pause so long that the runs may have been taken over, drops those that are in the middle of a write.

        Such a write has been allowed but may not have been sent, and another process may already have reported it as
        unknown. Asking the database would take longer than sending it. A plain timer runs ahead of every task.
        """
        now = time.monotonic()
        if last_looked_at is not None and now - last_looked_at >= _BEATS_PER_FREEZE * self.seconds:
            writing = [each for each in self._worker.held.values() if each and each.journal.writes_under_way]
            for stretch in writing:
                stretch.call.abandon()
            stood_still = "This process stood still for %.0f s, so it has dropped the %d writes that it had under way."
            logger.warning(stood_still, now - last_looked_at, len(writing))
        asyncio.get_running_loop().call_later(self.seconds, self.watch_for_freeze, now)

    async def beat(self) -> set[UUID]:
        """Returns the processes that it found dead. It runs on the event loop, so a stuck loop falls silent too."""
        database, worker = self._database, self._worker
        before = {run_id: stretch for run_id, stretch in worker.held.items() if stretch}
        beats, running = await database.once(database.upkeep, partial(sweeps.beat, worker.id))
        own = {(run.id, run.epoch) for run in running if run.worker == worker.id}
        for run_id, stretch in before.items():
            if (run_id, stretch.hold.epoch) not in own:
                stretch.call.abandon()
        dead = self._dead({run.worker: None for run in running} | beats)
        dropped = [run for run in running if run.worker == worker.id and run.id not in worker.held]
        if orphans := [run for run in running if run.worker in dead]:
            logger.warning("Taking over %d runs from a process that has stopped answering.", len(orphans))
        await self._take_back([*dropped, *orphans], self._takeover_seconds)
        if dead:
            await database.once(database.upkeep, partial(sweeps.forget_workers, dead))
        return dead

    async def leave(self) -> None:
        """Once nothing runs here any more. What did not stop in time goes back at once."""
        database, own = self._database, self._worker.id
        running = await database.once(database.upkeep, sweeps.running)
        await self._take_back([run for run in running if run.worker == own])
        await database.once(database.upkeep, partial(sweeps.forget_workers, [own]))
        with suppress(OSError):
            self._file_of(own).unlink()
        if self._lock:
            self._lock.close()

    async def _take_back(self, runs: list[Running], spread_seconds: float | None = None) -> None:
        database, beat_at = self._database, time.monotonic()
        for run in runs:
            await database.once(database.upkeep, partial(stretches.take_back, run.id, run.epoch, spread_seconds))
            if time.monotonic() - beat_at > self.seconds:
                beat_at = time.monotonic()
                await database.once(database.upkeep, partial(sweeps.beat, self._worker.id))

    def _dead(self, beats: Mapping[UUID, int | None]) -> set[UUID]:
        now = time.monotonic()
        # If this process could not beat, as in an outage, the others may not have been able to either.
        earlier = self._seen if now - self._last_beat_at < self._takeover_seconds / 2 else {}
        self._seen, self._last_beat_at = {}, now
        for other, count in beats.items():
            if other != self._worker.id:
                self._seen[other] = earlier[other] if other in earlier and earlier[other][0] == count else (count, now)
        silent = {other for other, (_, since) in self._seen.items() if now - since >= self._takeover_seconds}
        return silent | set(filter(self._has_ended_here, self._seen))

    def _has_ended_here(self, other: UUID) -> bool:
        try:
            with self._file_of(other).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            self._file_of(other).unlink(missing_ok=True)
        except OSError:
            return False
        return True

    def _file_of(self, worker: UUID) -> Path:
        return self._folder / str(worker)
