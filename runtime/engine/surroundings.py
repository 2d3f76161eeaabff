"""What a call is given besides its arguments."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from runtime.access.caller import Caller
from runtime.access.tokens import Signer
from runtime.engine.masking import Masker

ProgressSink = Callable[[float, float | None, str | None], Awaitable[None]]


@dataclass(frozen=True)
class Surroundings:
    signer: Signer
    variables: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    masker: Masker = field(default_factory=Masker)  # of those secrets
    caller: Caller = field(default_factory=Caller)
    bulky: bool = False  # the request is large, so work on its data stays off the event loop
