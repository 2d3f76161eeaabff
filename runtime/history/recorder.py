"""Follows calls until they end. The event loop only notes a call here; another thread makes the entries."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from runtime.access.caller import Caller
from runtime.engine.call import Call
from runtime.history.calls import entry_of
from runtime.history.entry import Entry, Origin
from runtime.history.fair_queue import FairQueue
from runtime.history.refusals import Refusals, RefusedRequest
from runtime.history.reporting import report
from runtime.telemetry import metrics

# With the time to collect and write it, a call that a crash cuts short is on record if it began a second before.
RUNNING_AFTER_SECONDS = 0.6
_LONGEST_SILENCE_SECONDS = 8
STALE_AFTER_SECONDS = 30
TEST_WAITING_SECONDS = 86_400  # how long a test of a draft can wait. No other durable call is followed here.
_MOST_FOLLOWED = 20_000


@dataclass(slots=True)
class _Followed:
    call: Call
    origin: Origin
    caller: Caller
    due_at: float  # of its next provisional entry


class Recorder:
    def __init__(self) -> None:
        self._followed = FairQueue[_Followed](_MOST_FOLLOWED)
        self._refusals = Refusals()
        self._lock = threading.Lock()
        self.dropped = 0

    def note_dropped(self, runs: int) -> None:
        self.dropped += runs
        metrics.runs_dropped.inc(runs)

    def follow(self, call: Call, origin: Origin, caller: Caller) -> None:
        followed = _Followed(call, origin, caller, call.trace.started_at + RUNNING_AFTER_SECONDS)
        with self._lock:
            dropped = self._followed.put(origin.slug, call.trace.id, followed)
        if dropped:
            self.note_dropped(len(dropped))

    def record_refusal(self, request: RefusedRequest) -> None:
        metrics.refusals.labels(request.origin.slug, request.code).inc()
        with self._lock:
            self._refusals.add(request)

    def collect(self, stopping: bool = False) -> Iterator[Entry]:
        """What is new since the last time. When the process is stopping, the calls still open end here."""
        now = time.time()
        with self._lock:
            requests, summaries = self._refusals.take(now)
            calls = self._followed.items.copy()
        yield from (request.entry() for request in requests)
        yield from summaries
        for run_id, followed in calls.items():
            if stopping or followed.call.task.done():
                with self._lock:
                    if self._followed.items.get(run_id) is not followed:
                        continue  # It was pushed out and counted as dropped, or a test that waited has gone on.
                    self._followed.pop(followed.origin.slug, run_id)
                if followed.call.suspension:
                    yield replace(
                        entry_of(followed.call, followed.origin, followed.caller, now + TEST_WAITING_SECONDS),
                        status="waiting",
                    )
                    continue
                report(entry := entry_of(followed.call, followed.origin, followed.caller, None))
                yield entry
            elif now >= followed.due_at:
                followed.due_at = now + min(max(1, now - followed.call.trace.started_at), _LONGEST_SILENCE_SECONDS)
                yield entry_of(followed.call, followed.origin, followed.caller, now + STALE_AFTER_SECONDS)
