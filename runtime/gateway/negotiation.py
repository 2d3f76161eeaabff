"""Answers in a form that the client accepts. The SDK by itself insists that it accept both."""

import re
from dataclasses import dataclass
from functools import lru_cache

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Send

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
# Without these a proxy may buffer or compress a stream, and hold its events back.
STREAM_HEADERS = {"content-type": EVENT_STREAM, "cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}
KEEP_ALIVE_SECONDS = 15
KEEP_ALIVE = b": keep-alive\n\n"
_IS_JSON = (b"content-type", JSON.encode())
_RESULT_EVENT = re.compile(rb'event: message\r?\ndata: (\{"jsonrpc":"2.0","id":[^\r\n]*)\s*')


@dataclass(frozen=True)
class Accepted:
    json: bool
    stream: bool
    stream_by_name: bool  # a wildcard usually comes from a plain HTTP client, which cannot read events

    @classmethod
    def by(cls, headers: Headers) -> "Accepted":
        return cls._read(",".join(headers.getlist("accept")))

    @classmethod
    @lru_cache(64)
    def _read(cls, accept: str) -> "Accepted":
        wanted = {}
        for entry in (accept.lower().replace(" ", "") or "*/*").split(","):
            media_type, *parameters = entry.split(";")
            wanted[media_type] = not any(parameter.rstrip(".0") == "q=" for parameter in parameters)
        anything = wanted.get("*/*", False)
        return cls(
            json=wanted.get(JSON, wanted.get("application/*", anything)),
            stream=wanted.get(EVENT_STREAM, wanted.get("text/*", anything)),
            stream_by_name=wanted.get(EVENT_STREAM, False),
        )


def event(data: bytes) -> bytes:
    return b"event: message\ndata: " + data + b"\n\n"


def stream_start() -> Message:
    headers = [(name.encode(), value.encode()) for name, value in STREAM_HEADERS.items()]
    return {"type": "http.response.start", "status": 200, "headers": headers}


class NegotiatedSend:
    """Passes the SDK's answer on in the best form that the client takes."""

    def __init__(self, send: Send, accepted: Accepted, extra_headers: dict[str, str]) -> None:
        self._send = send
        self._accepted = accepted
        self._extra_headers = extra_headers
        self._start: Message | None = None  # held until the first piece of the body shows what to send
        self._finished = False
        self._has_answer = False
        self._is_kept_alive = False

    async def keep_alive(self) -> None:
        """While the SDK prepares a JSON answer. That then goes out as the last event of a stream."""
        if self._has_answer:
            return
        if not self._is_kept_alive:
            self._is_kept_alive = True
            await self._send(stream_start())
        if not self._has_answer:
            await self._send({"type": "http.response.body", "body": KEEP_ALIVE, "more_body": True})

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start, self._has_answer = message, True
        elif self._is_kept_alive:
            await self._send({"type": "http.response.body", "body": event(message["body"])})
        elif self._start is not None:
            start, self._start = self._start, None
            if self._accepted.json and not self._extra_headers and _IS_JSON in start["headers"]:
                await self._send(start)
                await self._send(message)
            else:
                await self._begin(start, message)
        elif not self._finished:
            await self._send(message)

    async def _begin(self, start: Message, first: Message) -> None:
        headers = MutableHeaders(scope=start)
        content_type, body = headers.get("content-type", ""), first.get("body", b"")
        if content_type.startswith(JSON) and start["status"] == 200 and not self._accepted.json:
            del headers["content-length"]
            headers.update(STREAM_HEADERS)
            first = {**first, "body": event(body)}
        elif content_type.startswith(EVENT_STREAM):
            if self._accepted.json and (result := _RESULT_EVENT.fullmatch(body)):
                # The result came before any progress or keep-alive. Clients cap an event at 1 MiB, but not JSON.
                headers.update({"content-type": JSON, "content-length": str(len(result[1]))})
                first, self._finished = {"type": "http.response.body", "body": result[1]}, True
            else:
                headers.update(STREAM_HEADERS)
        headers.update(self._extra_headers)
        await self._send(start)
        await self._send(first)
