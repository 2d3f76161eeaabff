"""What a call is given besides its arguments."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from runtime.access.caller import Caller
from runtime.access.tokens import Signer
from runtime.engine.masking.masker import Masker
from runtime.outbound.connections.named import Connections
from runtime.outbound.outside import Outside
from runtime.steps.waiting import Attendant

ProgressSink = Callable[[float, float | None, str | None], Awaitable[None]]


@dataclass(frozen=True)
class RunEnvironment:
    signer: Signer
    outside: Outside
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    masker: Masker = field(default_factory=Masker)  # of those secrets
    caller: Caller = field(default_factory=Caller)
    has_large_input: bool = False  # the request is large, so checking its arguments stays off the event loop
    # For Chat, by slug: the caller that a step is taken for when it connects to /mcp/<slug> with no credentials.
    stand_ins: Mapping[str, Caller] = field(default_factory=dict)
    connections: Connections = field(default_factory=dict)
    project_mark: str = ""  # for relaying.PROJECT_HEADER; empty while the installation has one project
    attendant: Attendant | None = None  # in Chat. The Test tab has none, so it fails where a live call would.

    def for_caller(self, caller: Caller) -> "RunEnvironment":
        """What `dataclasses.replace` gives, at a fifth of the cost."""
        copy = object.__new__(RunEnvironment)
        vars(copy).update(vars(self), caller=caller)
        return copy
