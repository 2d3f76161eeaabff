"""Tracks a run's writes to other systems, so that Retry never repeats one and a timeout never denies one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

OUTCOME_UNKNOWN = "The outcome is unknown"

State = Literal[
    "none",  # it has not been sent, or is known to have had no effect
    "uncommitted",  # it ran inside a database transaction that is still open
    "unknown",  # it was sent, and no answer has said what became of it
    "done",  # the other system answered, and may have acted on it
]


@dataclass(frozen=True, slots=True)
class Request:
    """What decides whether an HTTP request repeats another."""

    method: str
    url: str
    key: str  # its Idempotency-Key
    body: str  # a digest, if it has a key


@dataclass(slots=True, eq=False)
class Write:
    """Whoever sends it keeps `state` up to date, and sets it before the first byte leaves."""

    is_idempotent: bool = False
    state: State = "none"
    was_rejected: bool = False  # the answer was an error, which may still have come after part of the work
    request: Request | None = None


@dataclass(slots=True)
class WriteLog:
    """The writes of a run, or of one part of it."""

    outer: "WriteLog | None" = None
    writes: list[Write] = field(default_factory=list)
    # Only in a run's own log. By method, URL and Idempotency-Key: each body's digest, with the attempts it was sent in.
    keyed_bodies: dict[tuple[str, str, str], list[tuple[str, dict[object, int]]]] = field(default_factory=dict)

    @property
    def is_safe_to_repeat(self) -> bool:
        return all(write.state == "none" or write.is_idempotent for write in self.writes)

    def has(self, *states: State) -> bool:
        return any(write.state in states for write in self.writes)


current = ContextVar[WriteLog | None]("writes", default=None)


def begin(is_idempotent: bool = False) -> Write:
    write, log = Write(is_idempotent), current.get()
    while log:
        log.writes.append(write)
        log = log.outer
    return write


@contextmanager
def watch() -> Iterator[WriteLog]:
    """Collects the writes that begin inside the block, in the tasks that it starts too."""
    log = WriteLog(current.get())
    token = current.set(log)
    try:
        yield log
    finally:
        current.reset(token)
