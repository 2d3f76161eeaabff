"""How much other systems send to a call, so that the gateway can make room for the next one like it."""

from contextvars import ContextVar
from dataclasses import dataclass

from runtime.document import limits

_CALLS_REMEMBERED = 8


@dataclass(slots=True)
class Intake:
    """Of one call."""

    bytes: int = 0


@dataclass(slots=True)
class UsualIntake:
    """A moving average over one tool's calls."""

    bytes: int = 0

    def add(self, intake: Intake) -> None:
        # A flow that fetches more than the largest reply is a loop, which holds only a part at a time.
        size = min(intake.bytes, limits.UPSTREAM_BYTES)
        # A call that fetched nothing, because its arguments were wrong or its upstream down, says nothing of the next.
        if size:
            self.bytes += (size - self.bytes) // (_CALLS_REMEMBERED if self.bytes else 1)


current = ContextVar[Intake | None]("intake", default=None)


def count(size: int) -> None:
    if intake := current.get():
        intake.bytes += size
