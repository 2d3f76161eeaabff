"""Threads that Python does not wait for at exit, as it does a pool's: a query to a frozen database may never return."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._unstarted = [threading.Thread(target=self._keep_working, name=name, daemon=True) for _ in range(count)]
        self._jobs = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]()

    def run(self, job: Callable[[], Outcome]) -> asyncio.Future[Outcome]:
        """A job that is cancelled before it has begun never runs."""
        if self._unstarted:
            self._unstarted.pop().start()
        self._jobs.put((job, outcome := Future[Outcome]()))
        return asyncio.wrap_future(outcome)

    def _keep_working(self) -> None:
        while True:
            _do(*self._jobs.get())


def _do(job: Callable[[], Outcome], outcome: Future[Outcome]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)
