"""Reads a request's JSON-RPC message, within the limits."""

import asyncio
from collections.abc import Awaitable

from mcp_types import INVALID_REQUEST, PARSE_ERROR
from starlette.requests import ClientDisconnect, Request

from runtime.document.jsontext import BadJson, JsonObject, parse_json
from runtime.gateway.refusals import Refusal, too_large

SENDING_SECONDS = 30  # that a client has for one request
SMALL_BYTES = 16 * 1024  # work on a larger message could hold up the event loop


def expected_bytes(request: Request, max_bytes: int) -> int:
    """What a body that is sent in chunks will come to is not known, so it counts as the most that it may."""
    declared = request.headers.get("content-length", "")
    if not declared.isdecimal():
        return max_bytes if request.headers.get("transfer-encoding") else 0
    if int(declared) > max_bytes:
        raise too_large(max_bytes)
    return int(declared)


async def read_message(request: Request, max_bytes: int) -> tuple[JsonObject, int]:
    """Also gives its size in bytes."""
    if expected_bytes(request, max_bytes) <= SMALL_BYTES:
        body = await _body_of(request, max_bytes)
    else:
        body = await _in_time(_body_of(request, max_bytes))
    bulky = len(body) > SMALL_BYTES
    try:
        message = await asyncio.to_thread(parse_json, body) if bulky else parse_json(body)
    except BadJson as error:
        raise Refusal(400, str(error), code=PARSE_ERROR) from None
    if not isinstance(message, dict):
        raise Refusal(400, "Send one JSON-RPC object in each request. Batches are not served.", code=INVALID_REQUEST)
    return message, len(body)


async def _body_of(request: Request, max_bytes: int) -> bytes:
    received = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        received += message.get("body", b"")
        if len(received) > max_bytes:
            raise too_large(max_bytes)
        if not message.get("more_body"):
            return bytes(received)
    raise ClientDisconnect


async def _in_time(reading: Awaitable[bytes]) -> bytes:
    """A large body holds places while it arrives."""
    try:
        return await asyncio.wait_for(reading, SENDING_SECONDS)
    except TimeoutError:
        raise Refusal(408, f"The request did not arrive within {SENDING_SECONDS} s.", {"Connection": "close"}) from None


def called_tool(message: JsonObject) -> str | None:
    params = message.get("params")
    name = params.get("name") if message.get("method") == "tools/call" and isinstance(params, dict) else None
    return name if isinstance(name, str) else None


async def until_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
