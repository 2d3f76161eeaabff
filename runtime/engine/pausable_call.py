"""A call that stays in memory while a person answers, and whose timeout does not count that time."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from runtime.engine.call import Call

Whom = Literal["person", "system"]


class PausableCall(Call):
    """Its timeout stands still while it waits for a person and for no system."""

    _people = _systems = 0
    _seconds_left: float | None = None  # while it is paused

    @contextmanager
    def waiting_for(self, whom: Whom) -> Iterator[None]:
        self._count(whom, 1)
        try:
            yield
        finally:
            self._count(whom, -1)

    def _count(self, whom: Whom, change: int) -> None:
        self._people += change * (whom == "person")
        self._systems += change * (whom == "system")
        if self.reply or self._context.interruption:
            return
        loop = asyncio.get_running_loop()
        if self._seconds_left is not None:
            self._context.ends_at, self._seconds_left = loop.time() + self._seconds_left, None
            self._timer = loop.call_at(self._context.ends_at, self._time_out)
        if self._people and not self._systems:
            self._seconds_left = self._timer.when() - loop.time()
            self._timer.cancel()
