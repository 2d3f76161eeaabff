"""The threads that carry history from the recorder to the database, behind the replies."""

import asyncio
import atexit
import itertools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import replace
from uuid import uuid4

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection

from runtime.history.backlog import Backlog, Batch
from runtime.history.recorder import Recorder
from runtime.history.tallies import DAY
from runtime.store import notices, runs, values
from runtime.store.durable import control
from runtime.store.retention import Retention, mark_interrupted
from runtime.store.unwritten import UnwrittenHistory

logger = logging.getLogger(__name__)

_COLLECT_SECONDS = 0.2
_RETRY_SECONDS = 1
_UPKEEP_SECONDS = 5
_PRUNE_SECONDS = 600
_PRUNE_AFTER_SHARE = 0.02  # of the size limit, written by this process
_SECONDS_BEFORE_DISK = 1
_STOP_SECONDS = 4  # without progress


class History(Recorder):
    def __init__(self, retention: Retention) -> None:
        super().__init__()
        self._retention = retention
        self._backlog = Backlog()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._collecting = threading.Lock()
        self._has_entries = threading.Event()
        self._stopping = False
        self._writer = _thread("writer", self._keep_writing)
        self._written_bytes = 0
        self._taken = deque[Batch]()  # out of the backlog, and not yet known to be in the database
        self._taking = threading.Lock()
        self._numbers = itertools.count(1)
        self._unwritten = UnwrittenHistory(settings.UNWRITTEN_HISTORY_DIR, retention.days * DAY)
        self._has_lost_runs = False
        self.reaches_database = True  # as of the last upkeep

    def start(self) -> None:
        """Call on the event loop."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._id = uuid4().hex  # Not before now, since a server may fork its workers after importing this.
            self._writer.start()
            _thread("collector", self._keep_collecting).start()
            _thread("upkeep", self._keep_up).start()
            atexit.register(self.exit_if_runs_were_lost)
            atexit.register(self.stop)

    def stop(self) -> None:
        """Records the open calls as interrupted, and writes all that waits: to the database, or else to disk."""
        with self._collecting:
            if self._stopping or self._loop is None:
                return
            for entry in self.collect(stopping=True):
                self._backlog.add(entry)
            self._stopping = True
        self._has_entries.set()
        self._writer.join(_SECONDS_BEFORE_DISK)
        with self._taking:
            while self._take():
                pass
            batches = list(self._taken)
        if batches:
            self._finish_writing(batches)

    def exit_if_runs_were_lost(self) -> None:
        """Call last. No exception would do: at exit Python ignores one, and uvicorn ends in its own way."""
        if self._has_lost_runs:
            os._exit(1)

    def _finish_writing(self, batches: list[Batch]) -> None:
        """To disk first, since a supervisor may kill the process while it waits for the database."""
        file, failure = None, ""
        try:
            file = self._unwritten.keep(batches)
        except OSError as error:
            failure = error.strerror or str(error)
        # The database is still the better place: a container's disk may not outlast it.
        while self._writer.is_alive():
            unwritten = len(self._taken)
            self._writer.join(_STOP_SECONDS)
            if len(self._taken) >= unwritten:
                break
        with self._taking:
            is_written, count = not self._taken, len({entry.id for batch in self._taken for entry in batch.entries})
        if is_written:
            if file:
                file.unlink(missing_ok=True)
        elif file:
            logger.warning("The database does not take %d runs. They are kept in %s until it does.", count, file)
        else:
            self._has_lost_runs = True
            logger.error(
                "%d runs are lost: the database does not take them, and they cannot be kept in %s (%s). "
                "Set TOOLRAIL_DATA_DIR to a folder that can be written.",
                *(count, self._unwritten.folder, failure),
            )

    @property
    def backlog_bytes(self) -> int:
        return self._backlog.bytes

    def _keep_collecting(self) -> None:
        while not self._stopping:
            time.sleep(_COLLECT_SECONDS)
            with self._collecting:
                collected = False
                try:
                    for entry in () if self._stopping else self.collect():
                        self._backlog.add(entry)
                        collected = True
                except Exception:
                    logger.exception("A run could not be recorded.")
                    self.note_dropped(1)
                if collected:
                    self._has_entries.set()

    def _keep_writing(self) -> None:
        is_last = False
        while not is_last:
            self._has_entries.wait()
            self._has_entries.clear()
            is_last = self._stopping
            while batch := self._next_batch():
                self._write(batch)
                with self._taking:
                    self._taken.popleft()

    def _next_batch(self) -> Batch | None:
        with self._taking:
            return self._taken[0] if self._taken or self._take() else None

    def _take(self) -> bool:
        """Moves a batch out of the backlog, if anything waits there."""
        if batch := self._backlog.take():
            self._taken.append(replace(batch, writer=self._id, number=next(self._numbers)))
        return bool(batch)

    def _write(self, batch: Batch) -> None:
        is_first_try = True
        while True:
            try:
                self._written_bytes += runs.write(batch)
                self._announce({entry.slug for entry in batch.entries})
                return
            # The last is how PostgreSQL ends the transaction of a process that was frozen.
            except (OperationalError, InterfaceError, InternalError) as error:
                if is_first_try:
                    logger.error("History waits in memory, because the database cannot be written: %s", error)
            except Exception:
                logger.exception("A batch of runs could not be stored.")
                self.note_dropped(len(batch.entries))
                return
            connection.close()
            is_first_try = False
            time.sleep(_RETRY_SECONDS)

    def _keep_up(self) -> None:
        prune_at, pruned_after_bytes, reported = 0.0, 0, 0
        while not self._stopping:
            if (dropped := self.dropped + self._backlog.dropped) > reported:
                logger.error("History has lost %d runs since this process started.", reported := dropped)
            try:
                if slugs := self._unwritten.write_to_database():
                    prune_at = 0
                self._announce(slugs | mark_interrupted())
                written = self._written_bytes - pruned_after_bytes
                if time.monotonic() >= prune_at or written > self._retention.bytes * _PRUNE_AFTER_SHARE:
                    pruned_after_bytes = self._written_bytes
                    self._retention.prune()
                    values.sweep()
                    control.forget_old_runs()
                    prune_at = time.monotonic() + _PRUNE_SECONDS
                self.reaches_database = True
            except (OperationalError, InterfaceError):
                self.reaches_database = False
            except Exception:
                logger.exception("The upkeep of history failed.")
            connection.close()
            time.sleep(_UPKEEP_SECONDS)

    def _announce(self, slugs: Collection[str]) -> None:
        if slugs and self._loop and not self._stopping:
            asyncio.run_coroutine_threadsafe(notices.tell_pages("runs", slugs), self._loop)


def _thread(name: str, work: Callable[[], None]) -> threading.Thread:
    return threading.Thread(target=work, name=f"toolrail-history-{name}", daemon=True)
