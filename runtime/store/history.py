"""The threads that carry history from the recorder to the database, behind the replies."""

import asyncio
import atexit
import logging
import threading
import time
from collections.abc import Callable, Collection

from django.db import InterfaceError, OperationalError, connection

from runtime.history.backlog import Backlog, Batch
from runtime.history.recorder import Recorder
from runtime.store import notices, runs
from runtime.store.retention import Retention, mark_interrupted

logger = logging.getLogger(__name__)

_COLLECT_SECONDS = 0.2
_RETRY_SECONDS = 1
_UPKEEP_SECONDS = 5
_PRUNE_SECONDS = 600
_PRUNE_AFTER_SHARE = 0.02  # of the size limit, written by this process
_STOP_SECONDS = 5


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
        self._being_written = 0  # runs
        self.reaches_database = True  # as of the last upkeep

    def start(self) -> None:
        """Call on the event loop."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._writer.start()
            _thread("collector", self._keep_collecting).start()
            _thread("upkeep", self._keep_up).start()
            atexit.register(self.stop)

    def stop(self) -> None:
        """Records the open calls as interrupted, and writes all that waits, for as long as that makes progress."""
        with self._collecting:
            if self._stopping or self._loop is None:
                return
            for entry in self.collect(stopping=True):
                self._backlog.add(entry)
            self._stopping = True
        self._has_entries.set()
        written = -1
        while self._writer.is_alive() and written < (written := self._written_bytes):
            self._writer.join(_STOP_SECONDS)
        if self._writer.is_alive():
            lost = len(self._backlog) + self._being_written
            logger.error("Stopping with %d runs unwritten, because the database does not take them.", lost)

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
            while batch := self._backlog.take():
                self._being_written = len(batch.entries)
                self._write(batch)

    def _write(self, batch: Batch) -> None:
        is_first_try = True
        while True:
            try:
                self._written_bytes += runs.write(batch)
                self._announce({entry.slug for entry in batch.entries})
                return
            except (OperationalError, InterfaceError) as error:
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
                self._announce(mark_interrupted())
                written = self._written_bytes - pruned_after_bytes
                if time.monotonic() >= prune_at or written > self._retention.bytes * _PRUNE_AFTER_SHARE:
                    pruned_after_bytes = self._written_bytes
                    self._retention.prune()
                    prune_at = time.monotonic() + _PRUNE_SECONDS
                self.reaches_database = True
            except (OperationalError, InterfaceError):
                self.reaches_database = False
            except Exception:
                logger.exception("History could not be pruned.")
            connection.close()
            time.sleep(_UPKEEP_SECONDS)

    def _announce(self, slugs: Collection[str]) -> None:
        if slugs and self._loop and not self._stopping:
            asyncio.run_coroutine_threadsafe(notices.tell_pages("runs", slugs), self._loop)


def _thread(name: str, work: Callable[[], None]) -> threading.Thread:
    return threading.Thread(target=work, name=f"toolrail-history-{name}", daemon=True)
