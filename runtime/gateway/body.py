"""Reads a request's JSON-RPC message, within the limits."""

import asyncio

from mcp_types import INVALID_REQUEST, PARSE_ERROR
from starlette.requests import Request

from runtime.document.jsontext import BadJson, JsonObject, parse_json
from runtime.gateway.refusals import Refusal, too_large

_BULKY_BYTES = 16 * 1024


async def read_message(request: Request, max_bytes: int) -> tuple[JsonObject, bool]:
    """Also says whether the message is large enough for work on it to hold up the event loop."""
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large(max_bytes)
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > max_bytes:
            raise too_large(max_bytes)
    body, bulky = bytes(received), len(received) > _BULKY_BYTES
    try:
        message = await asyncio.to_thread(parse_json, body) if bulky else parse_json(body)
    except BadJson as error:
        raise Refusal(400, str(error), code=PARSE_ERROR) from None
    if not isinstance(message, dict):
        raise Refusal(400, "Send one JSON-RPC object in each request. Batches are not served.", code=INVALID_REQUEST)
    return message, bulky


def called_tool(message: JsonObject) -> str | None:
    params = message.get("params")
    name = params.get("name") if message.get("method") == "tools/call" and isinstance(params, dict) else None
    return name if isinstance(name, str) else None


async def until_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
