"""A call that its server goes on with after answering, and that the client must follow to its result."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mcp_types import ElicitResult

EXTENSION = "io.modelcontextprotocol/tasks"
GET_RUN_RESULT = "get_run_result"
# How a Toolrail begins what it says about a run, as opposed to what the run itself says. Other
# installations go by these words too, so the gateway's tests hold it to them.
MUST_OPEN_LINK = "The user must answer at "
NO_SUCH_RUN = "not_found: You have no run with that runId."
ASK_AGAIN = ("unavailable: Toolrail's database cannot be reached. The run is kept", "unavailable: The run goes on")

_DEFAULT_POLL_SECONDS = 1.0
_SHORTEST_POLL_SECONDS = 0.05


@dataclass(eq=False)
class RemoteTask:
    id: str
    is_run: bool = False  # a Toolrail said that its run is waiting, so `get_run_result` follows it
    run_id: str | None = None  # if the server is one of this installation's pipelines
    message: str = ""  # what the server last said of it
    poll_seconds: float = _DEFAULT_POLL_SECONDS
    answered: set[str] = field(default_factory=set)  # the keys of its questions, which a later poll may list again
    unsent: "dict[str, ElicitResult]" = field(default_factory=dict)  # answers, by those keys
    has_ended: bool = False
    cancelling: "asyncio.Task[bool] | None" = None

    def update(self, message: str | None, poll_interval_ms: float | None) -> None:
        self.message = message or ""
        if poll_interval_ms is not None:
            self.poll_seconds = max(_SHORTEST_POLL_SECONDS, poll_interval_ms / 1000)
