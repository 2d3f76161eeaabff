"""Answers in a form that the client accepts. The SDK by itself insists that it accept both."""

from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Send

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
# Without these a proxy may buffer or compress a stream, and hold its events back.
STREAM_HEADERS = {"content-type": EVENT_STREAM, "cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


@dataclass(frozen=True)
class Accepted:
    json: bool
    stream: bool
    stream_by_name: bool  # a wildcard usually comes from a plain HTTP client, which cannot read events

    @classmethod
    def by(cls, headers: Headers) -> "Accepted":
        wanted = {}
        for entry in (",".join(headers.getlist("accept")).lower().replace(" ", "") or "*/*").split(","):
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


class NegotiatedSend:
    """Passes the SDK's answer on, as a single event if the client takes nothing but a stream."""

    def __init__(self, send: Send, accepted: Accepted, extra_headers: dict[str, str]) -> None:
        self._send = send
        self._accepted = accepted
        self._extra_headers = extra_headers
        self._held_json: bytes | None = None

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            content_type = headers.get("content-type", "")
            if message["status"] == 200 and content_type.startswith(JSON) and not self._accepted.json:
                self._held_json = b""
                del headers["content-length"]
            if self._held_json is not None or content_type.startswith(EVENT_STREAM):
                headers.update(STREAM_HEADERS)
            headers.update(self._extra_headers)
        elif self._held_json is not None:
            self._held_json += message.get("body", b"")
            if message.get("more_body"):
                return
            message = {**message, "body": event(self._held_json)}
        await self._send(message)
