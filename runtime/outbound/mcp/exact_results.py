"""Keeps the digits of a tool's structured result, which the SDK would read as floats."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2

from runtime.document.jsontext import compact_json, load_json
from runtime.document.quoted_numbers import QuotedNumbers

_MAYBE_TOO_PRECISE = re.compile(rb"[0-9](?:[0-9.]{15}|[eE]-[0-9]{3})")
_END_OF_EVENT = re.compile(rb"\n\r?\n|\r\r")


def with_numbers_quoted(response: httpx2.Response, numbers: QuotedNumbers) -> httpx2.Response:
    """`response` is not compressed, and declares no length."""
    if response.status_code != 200:
        return response
    return httpx2.Response(200, headers=response.headers, stream=_Body(response, numbers))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, numbers: QuotedNumbers) -> None:
        self._response = response
        self._numbers = numbers
        self._chunks = response.aiter_bytes()
        self._is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        self._unsent = bytearray()
        self._searched = 0

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        while not (end := self._is_stream and _END_OF_EVENT.search(self._unsent, self._searched)):
            self._searched = max(0, len(self._unsent) - 2)
            if (chunk := await anext(self._chunks, None)) is None:
                if not self._unsent:
                    raise StopAsyncIteration
                break
            self._unsent += chunk
        piece = bytes(self._unsent[: end.end()] if end else self._unsent)
        del self._unsent[: len(piece)]
        self._searched = 0
        if not _MAYBE_TOO_PRECISE.search(piece):
            return piece
        return self._event(piece) if self._is_stream else self._message(piece) or piece

    async def aclose(self) -> None:
        await self._response.aclose()

    def _event(self, event: bytes) -> bytes:
        lines = event.splitlines(keepends=True)
        data = self._message(b"".join(line[5:] for line in lines if line.startswith(b"data:")))
        others = (line for line in lines if not line.startswith(b"data:") and line.strip())
        return b"".join([*others, b"data: ", data, b"\n\n"]) if data else event

    def _message(self, text: bytes) -> bytes | None:
        """None if there is nothing to quote. The SDK judges whatever is not a tool's result."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            message = load_json(text)
            result = message["result"]
            result = result["result"] if "taskId" in result else result
            structured = result["structuredContent"]
            if (quoted := self._numbers.quoted(structured)) is not structured:
                result["structuredContent"] = quoted
                return compact_json(message).encode()
        return None
