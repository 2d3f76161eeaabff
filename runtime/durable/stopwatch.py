"""How much of its timeout a durable run has used."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from runtime.document.jsontext import JsonObject


class Stopwatch:
    """It stands still while the run waits for a person, for a replica, or for Toolrail's own database."""

    def __init__(self, seconds: float, saved: JsonObject) -> None:
        self._seconds = seconds
        self._used: float = saved.get("used", 0)
        if "sleepsUntil" in saved:
            self._used += max(0, min(time.time(), saved["sleepsUntil"]) - saved["sleepsFrom"])
        self._since: float | None = None
        self._pauses = 1  # A replay does not count.

    @property
    def used(self) -> float:
        return self._used + (0 if self._since is None else time.monotonic() - self._since)

    @property
    def seconds_left(self) -> float:
        return max(0, self._seconds - self.used)

    @property
    def is_running(self) -> bool:
        return self._since is not None

    def resume(self) -> None:
        self._pauses -= 1
        if not self._pauses:
            self._since = time.monotonic()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._used, self._since = self.used, None
        self._pauses += 1
        try:
            yield
        finally:
            self.resume()

    def saved(self, sleeps_until: float | None = None) -> JsonObject:
        """`sleeps_until` is for a run that is suspended for a time that counts, as a Wait's does."""
        sleep = {} if sleeps_until is None else {"sleepsFrom": time.time(), "sleepsUntil": sleeps_until}
        return {"used": self.used, **sleep}
