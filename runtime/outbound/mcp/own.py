"""What the client knows of Toolrail's own gateways."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from runtime.document import limits
from runtime.outbound.client import Answer
from runtime.outbound.connections.accounts import Owner

# Sent with each request, so that a loop ends even if it passes through a proxy or another installation.
DEPTH_HEADER = "toolrail-depth"
RUN_ID = "toolrail/runId"  # in a result's _meta, for a call that came from inside
# Errors quote it on their way up, which is how each agent in the loop knows not to try again.
TOO_DEEP = f"Toolrail is calling itself more than {limits.SELF_CALL_DEPTH} deep, which is the limit."


def depth_in(headers: Mapping[str, str]) -> int:
    """How many calls of Toolrail's led to this request."""
    text = headers.get(DEPTH_HEADER, "")
    if not text.isascii() or not text.isdecimal():
        return 0
    return int(text) if len(text) < 4 else limits.SELF_CALL_DEPTH + 1


@dataclass(frozen=True)
class OwnPipeline:
    slug: str
    may_be_internal: bool
    is_literal: bool  # its URL holds no placeholder, so the request counts as this machine's
    stand_in: object = None  # a made-up Caller, who is let in without credentials
    person: Owner | None = None  # whose linked accounts the calling run may use
    identities: tuple[str, ...] = ()  # of the calling run's caller


# Takes a request's method, headers and body.
OwnGateways = Callable[[OwnPipeline, str, list[tuple[bytes, bytes]], bytes], Awaitable[Answer]]
