"""An event loop whose time passes only when everything on it waits, and then at once.

Work for another thread blocks this loop until it is done, so steps always run in the same order.
"""

import asyncio
import contextvars
import selectors
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from runtime.engine.workers import Worker, Workers

Outcome = TypeVar("Outcome")


class _SkippingSelector(selectors.DefaultSelector):
    elapsed = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.elapsed += timeout or 0
        return super().select(None if timeout is None else 0)


class Timeline(asyncio.SelectorEventLoop):
    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self._skipping, self._thread = _SkippingSelector(), thread
        super().__init__(self._skipping)
        # After months of waiting, a nanosecond is lost in the rounding of the time, and no timer would come due.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self._skipping.elapsed

    def aside(self, work: Callable[..., Outcome], *arguments: Any) -> "Future[Outcome]":
        """Returns once the other thread has done the work."""
        job = self._thread.submit(contextvars.copy_context().run, work, *arguments)
        job.exception()
        return job

    def run_in_executor(self, executor: Any, func: Callable[..., Outcome], *args: Any) -> asyncio.Future[Outcome]:  # type: ignore[override]
        return asyncio.wrap_future(self.aside(func, *args), loop=self)


class BlockingWorkers(Workers, Worker):
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    def choose(self, last: Worker | None, run_id: str) -> Worker:
        return self

    async def do(self, work: Callable[[], Outcome], run_id: str) -> Outcome:
        return self._timeline.aside(work).result()


class FixedClock:
    def __init__(self, timeline: Timeline, start: float, seed: int) -> None:
        self._timeline, self._start, self._seed = timeline, start, seed
        self._count = 0

    def now(self) -> float:
        return round(self._start + self._timeline.time(), 3)

    def new_uuid(self) -> uuid.UUID:
        """They count up from 00000000-0000-4000-8000-000000000001."""
        self._count += 1
        if self._seed:
            return uuid.uuid5(uuid.UUID(int=self._seed), str(self._count))
        return uuid.UUID(int=self._count, version=4)


class FrozenClock:
    """What it gives does not depend on what the flow did before."""

    def __init__(self, start: float) -> None:
        self._start = start

    def now(self) -> float:
        return round(self._start, 3)

    def new_uuid(self) -> uuid.UUID:
        return uuid.UUID(int=0, version=4)
