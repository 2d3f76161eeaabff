"""Hands a step's request to one of this installation's own gateways, with no socket in between."""

import asyncio
from copy import copy
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Scope

from runtime.access.caller import Caller
from runtime.gateway.app import Gateway
from runtime.gateway.peers import BY_LITERAL_URL
from runtime.gateway.request import FROM_INSIDE, FROM_OTHER_PROJECT, OUTER_IDENTITIES, OUTER_PERSON
from runtime.outbound.client import Answer
from runtime.outbound.mcp.own import OwnPipeline
from runtime.outbound.outside import Outside
from runtime.outbound.transport import OutboundError

ADDRESS = "this installation"

# A request goes on after its caller has left, and the event loop holds its tasks only weakly.
_serving: set[asyncio.Task[None]] = set()


@dataclass(frozen=True)
class LoopbackGateway:
    external: Gateway
    internal: Gateway
    project_id: int | None = None  # of the flows whose requests it carries

    async def __call__(
        self, pipeline: OwnPipeline, method: str, headers: list[tuple[bytes, bytes]], body: bytes
    ) -> Answer:
        release = (await self.external.policy.catalog.ready()).releases.get(pipeline.slug)
        # A pipeline with no switch on trusts its own project. Another project's flow is a stranger to it.
        is_stranger = release is None or release.project_id != self.project_id
        is_internal = pipeline.may_be_internal and release and release.trigger.internal_api
        if release and is_stranger and release.trigger.is_open:
            is_internal = False
        gateway = replace(self.internal, peers=None) if is_internal else self.external
        assert pipeline.stand_in is None or isinstance(pipeline.stand_in, Caller)
        scope: Scope = {
            "type": "http",
            "asgi": {"version": "3.0"},
            "http_version": "1.1",
            "scheme": "http",
            "method": method,
            "path": f"/mcp/{pipeline.slug}",
            "query_string": b"",
            "headers": [(name.lower(), value) for name, value in headers],
            "client": (ADDRESS, 0),
            FROM_INSIDE: None if is_stranger else pipeline.stand_in,
            FROM_OTHER_PROJECT: is_stranger,
            # Within a project this grants nothing new: the calling flow could use the same connections itself.
            OUTER_PERSON: None if is_stranger else pipeline.person,
            OUTER_IDENTITIES: pipeline.identities,
            BY_LITERAL_URL: pipeline.is_literal and not is_stranger,
        }
        host = urlsplit(gateway.policy.public_url).netloc
        MutableHeaders(scope=scope).update({"host": host, "accept": "application/json"})
        return await _exchange(gateway, scope, body)


def outside_for(project_id: int, shared: Outside) -> Outside:
    """The process's connections and workers, for the flows of one project."""
    outside = copy(shared)
    if isinstance(shared.own_gateways, LoopbackGateway):
        outside.own_gateways = replace(shared.own_gateways, project_id=project_id)
    return outside


async def _exchange(gateway: Gateway, scope: Scope, body: bytes) -> Answer:
    unread: list[Message] = [{"type": "http.request", "body": body}]
    sent: list[Message] = []
    has_left = asyncio.Event()

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await has_left.wait()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        sent.append(message)

    task = asyncio.create_task(gateway(scope, receive, send))
    _serving.add(task)
    task.add_done_callback(_serving.discard)
    try:
        await asyncio.shield(task)
    finally:
        # The gateway decides what a disconnect means, as it does for any client.
        has_left.set()
    if not sent:
        raise OutboundError("The connection ended before the server had answered.")
    content = b"".join(message.get("body", b"") for message in sent)
    return Answer(sent[0]["status"], dict(Headers(raw=list(sent[0]["headers"]))), content, "utf-8")
