"""What the gateways and the pages can do with durable runs. `runtime/store/` keeps the runs, and implements this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from opentelemetry.context import Context

from runtime.document.jsontext import JsonObject
from runtime.engine.operation import Operation
from runtime.engine.questions import OpenQuestion
from runtime.engine.results import Result
from runtime.engine.run_environment import ProgressSink, RunEnvironment
from runtime.history.entry import Origin
from runtime.steps.waiting import Answer


class Unavailable(Exception):
    """The runs cannot be read or stored for now. A run that was refused so has had no effect, and will have none."""

    def __init__(self, cause: str = "Toolrail's database cannot be reached") -> None:
        """`cause` begins the sentence that the caller is told."""
        super().__init__(cause)


class Refused(Exception):
    """The request is not allowed. Its text is for the caller."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Owner:
    """Who may follow a run. To anyone else it does not exist."""

    pipeline_id: int
    caller_id: str


@dataclass(frozen=True)
class NewRun:
    operation: Operation
    name: str  # as the caller asked for it
    arguments: JsonObject  # as sent
    environment: RunEnvironment  # with its caller
    owner: Owner
    release_id: int
    origin: Origin
    can_ask: bool
    idempotency_key: str | None = None
    # Only for the run's first stretch, which this process runs.
    progress_sink: ProgressSink | None = None
    parent_span: Context | None = None


@dataclass(frozen=True)
class RunView:
    id: str
    kind: str  # of its operation
    name: str
    status: Literal["running", "waiting", "finished", "cancelled"]
    version: int  # grows whenever its status or its questions change
    created_at: float
    updated_at: float
    questions: tuple[OpenQuestion, ...] = ()  # those that are open; more may come while it is running
    result: Result | None = None  # once it has finished or been cancelled; not yet fitted to a client
    code: str = ""  # of its failure
    scopes: tuple[str, ...] = ()  # that its operation asked for, in the release that it runs on
    answered: frozenset[str] = frozenset()  # the ids of the Asks that were accepted or declined
    is_joined: bool = False  # a second call has come with its idempotency key


class DurableRuns(ABC):
    """Each method may raise Unavailable."""

    @abstractmethod
    async def start(self, run: NewRun) -> RunView:
        """Stores the run and starts it here, or gives the one that has its idempotency key. May raise Refused."""

    @abstractmethod
    async def view(self, run_id: str, owner: Owner) -> RunView | None:
        """`run_id` is the caller's text."""

    @abstractmethod
    async def changed(self, run: RunView, seconds: float) -> RunView:
        """The run once its version has grown, on any replica, or as it is after that time."""

    @abstractmethod
    async def answer(self, run_id: str, owner: Owner, question_id: str, answer: Answer) -> None:
        """The caller's answer to an Ask, whose fields have been checked. Raises Refused unless that is open."""

    @abstractmethod
    async def cancel(self, run_id: str, owner: Owner, cause: str) -> None:
        """Does nothing to a run that has ended. `cause` becomes the message of its error."""
