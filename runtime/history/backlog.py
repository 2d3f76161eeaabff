"""Entries that wait for the database. It is bounded, so an outage costs history and never the process."""

import threading
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from runtime.history.entry import Entry
from runtime.history.tallies import TallyKey, in_every_span, minute_of
from runtime.telemetry import metrics

_MOST_BYTES = 128 * 1024 * 1024
_BATCH_ENTRIES = 500
_BATCH_BYTES = 4 * 1024 * 1024
# A row's columns and its index entries.
_OVERHEAD_BYTES = 700


def stored_size(entry: Entry) -> int:
    return len(entry.detail.encode()) + len(entry.words.encode()) + _OVERHEAD_BYTES


@dataclass
class Batch:
    entries: list[Entry] = field(default_factory=list)
    tallies: Counter[TallyKey] = field(default_factory=Counter)

    def __bool__(self) -> bool:
        return bool(self.entries or self.tallies)


class Backlog:
    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._lock = threading.Lock()
        self._entries: dict[str, tuple[Entry, int]] = {}
        self._tallies = Counter[TallyKey]()
        self._room = self._most_bytes = most_bytes
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def bytes(self) -> int:
        return self._most_bytes - self._room

    def add(self, entry: Entry) -> None:
        """A later version of an entry replaces the one that still waits."""
        size = stored_size(entry)
        with self._lock:
            if entry.tally:
                self._tallies[minute_of(entry)] += entry.tally
            _, replaced = self._entries.get(entry.id, (None, 0))
            if size - replaced <= self._room:
                self._room -= size - replaced
                self._entries[entry.id] = entry, size
            else:
                self.dropped += entry.tally
                metrics.runs_dropped.inc(entry.tally)

    def take(self) -> Batch:
        """The oldest entries, and all the counts."""
        with self._lock:
            batch, taken = Batch(tallies=in_every_span(self._tallies)), 0
            self._tallies = Counter()
            for run_id in list(islice(self._entries, _BATCH_ENTRIES)):
                entry, size = self._entries.pop(run_id)
                batch.entries.append(entry)
                if (taken := taken + size) >= _BATCH_BYTES:
                    break
            self._room += taken
            return batch
