"""Hands one POST to the MCP SDK, keeping nothing between requests."""

import asyncio

from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message, Send

from runtime.document.jsontext import JsonObject, compact_json
from runtime.gateway.body import called_tool, until_disconnect
from runtime.gateway.clients import new_session_id
from runtime.gateway.managers import Managers
from runtime.gateway.mcp_server import VISIT, McpServer, Visit
from runtime.gateway.negotiation import EVENT_STREAM, JSON, KEEP_ALIVE_SECONDS, Accepted, NegotiatedSend
from runtime.gateway.refusals import Refusal

_ACCEPT_BOTH = (b"accept", f"{JSON}, {EVENT_STREAM}".encode())
_managers = Managers()


def is_modern(headers: Headers) -> bool:
    """The SDK tells the eras apart in the same way."""
    version = headers.get("mcp-protocol-version")
    return version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS


async def answer(server: McpServer, visit: Visit, request: Request, message: JsonObject, send: Send) -> None:
    accepted = Accepted.by(request.headers)
    if not accepted.json and not accepted.stream:
        raise Refusal(406, f"Accept must allow {JSON} or {EVENT_STREAM}.")
    # A stream is what keeps a long call alive. Anything else is cheaper as JSON.
    tool_name = called_tool(message)
    may_wait = tool_name is not None and server.may_wait(tool_name)
    may_stream = may_wait and (accepted.stream_by_name or not accepted.json)
    # For older revisions the SDK's stream takes many more tasks a call, so it is kept for a client that wants progress.
    streaming = visit.listen is not None or (may_stream and (visit.modern or _wants_progress(message)))

    # The SDK gets the message as it was read here, so that the two can never disagree about it.
    body = compact_json(message).encode()
    headers = [header for header in request.scope["headers"] if header[0] not in (b"accept", b"content-length")]
    headers += [_ACCEPT_BOTH, (b"content-length", b"%d" % len(body))]
    scope = {**request.scope, "headers": headers, VISIT: visit}
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    # Older clients open their notification stream only once they have a session id. It is never looked up.
    session = {"mcp-session-id": new_session_id(message)} if message.get("method") == "initialize" else {}
    negotiated = NegotiatedSend(send, accepted, {} if visit.modern else session)
    watcher = None
    if may_wait and not streaming and not visit.modern:
        watcher = asyncio.create_task(_watch(request, visit, negotiated if may_stream else None))
    try:
        await _managers.handle(server, streaming, may_wait or visit.surroundings.bulky, scope, receive, negotiated)
    finally:
        if watcher:
            watcher.cancel()


def _wants_progress(message: JsonObject) -> bool:
    return isinstance(meta := message["params"].get("_meta"), dict) and "progressToken" in meta


async def _watch(request: Request, visit: Visit, kept_alive: NegotiatedSend | None) -> None:
    """While it prepares JSON for an older client, the SDK neither sends keep-alives nor notices a disconnect."""
    while True:
        try:
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await until_disconnect(request)
            break
        except TimeoutError:
            if kept_alive:
                await kept_alive.keep_alive()
    if visit.call:
        visit.call.client_left(cancels=False)
