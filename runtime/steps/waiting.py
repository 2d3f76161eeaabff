"""How a step waits: for a person's answer, or for a time."""

import asyncio
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, Protocol

from runtime.document.jsontext import Json, JsonObject
from runtime.outbound.mcp.tasks import RemoteTask


@dataclass(frozen=True)
class Question:
    kind: Literal["ask", "approval"]  # for the caller, or for someone else
    text: str  # Ask's message, or Approval's title
    seconds: float  # until it expires
    schema: JsonObject | None = None  # Ask's form
    details: Json = None
    approvers: tuple[str, ...] = ()  # usernames, or group:<name>


@dataclass(frozen=True)
class Answer:
    outcome: Literal["accepted", "declined", "expired", "undecidable"]  # the last if nobody can: see `comment`
    fields: JsonObject = field(default_factory=dict)  # of Ask's form
    by: str = ""  # the approver's username
    at: float = 0
    comment: str = ""


class Attendant(Protocol):
    """A person who is watching the run, and so can answer what remote tools ask."""

    async def answer(self, question: Question, asker: str) -> Answer:
        """`asker` is `server.tool`. The remote call is open meanwhile, so the run stays in memory."""

    async def wait_for_task(self, task: RemoteTask, seconds: float) -> bool:
        """Passes the time between two polls. True if the task was waiting for this person, whose time is free."""


class Suspended(BaseException):
    """Ends a branch that must wait, so that its run can leave memory.

    It is no Exception, so that neither OnException nor a container's own code takes it for a failure.
    """

    def __init__(self, questions: Iterable[str] = (), wake_at: float | None = None) -> None:
        self.questions = frozenset(questions)  # by id
        self.wake_at = wake_at  # of the first timer

    @classmethod
    def joined(cls, branches: "list[Suspended]") -> "Suspended":
        timers = [branch.wake_at for branch in branches if branch.wake_at is not None]
        return cls((each for branch in branches for each in branch.questions), min(timers, default=None))


# True inside a container that had finished before the run was resumed. Nothing new may start there.
only_replays = ContextVar("only_replays", default=False)
# In a resumed run, this is set once every branch has come back to where it was.
caught_up = ContextVar[asyncio.Event | None]("caught_up", default=None)
