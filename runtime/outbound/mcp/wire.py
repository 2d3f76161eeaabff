"""Carries the MCP SDK's requests, and says in words what the SDK would report only as an internal error."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass

import httpx2

from runtime.document.jsontext import BadJson, Json, parse_json
from runtime.document.problems import shorten
from runtime.document.quoted_numbers import QuotedNumbers
from runtime.outbound.client import cause_of
from runtime.outbound.idempotency import state_after
from runtime.outbound.mcp.exact_results import with_numbers_quoted
from runtime.outbound.mcp.failures import NOT_MCP, McpFailure, Refused, comes_before_any_tool, refused
from runtime.outbound.mcp.own import OwnGateways, OwnPipeline
from runtime.outbound.sdk_transport import Send, bounded, retry_after_of, status_text
from runtime.outbound.transport import OutboundError
from runtime.outbound.writes import State

_ADVICE = {401: "Check the credentials in the headers.", 404: "Check the URL.", 405: "Check the URL."}
_ONLY_SSE = (
    "The server speaks only the old HTTP+SSE transport at this URL. "
    "Give its Streamable HTTP URL, which often ends in /mcp, or upgrade the server."
)
_SSE_CHECK_SECONDS = 2
_CANCELLED = "notifications/cancelled"
_TOO_DEEP = 508  # Toolrail's limit on calling itself


@dataclass(frozen=True)
class InProcess:
    gateways: OwnGateways
    pipeline: OwnPipeline
    # Adds a named connection's credentials.
    authorize: Callable[[Send, httpx2.Request], Awaitable[httpx2.Response]] | None = None

    async def __call__(self, request: httpx2.Request) -> httpx2.Response:
        return await (self.authorize(self._send, request) if self.authorize else self._send(request))

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        answer = await self.gateways(self.pipeline, request.method, request.headers.raw, await request.aread())
        return httpx2.Response(answer.status, headers=answer.headers, content=answer.content)


@dataclass(frozen=True)
class Wire:
    send: Send
    numbers: QuotedNumbers  # those that the SDK holds as text
    cancels_sent: asyncio.Semaphore  # released after each `notifications/cancelled`, whether or not it arrived

    async def __call__(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "POST":
            is_cancel = _is_cancel(await request.aread())
            try:
                return with_numbers_quoted(await self._post(self._unquoted(request)), self.numbers)
            finally:
                if is_cancel:
                    self.cancels_sent.release()
        if request.method == "GET" and "last-event-id" not in request.headers:
            # A run has no use for the notification stream, which would hold a second connection.
            return httpx2.Response(405)
        return with_numbers_quoted(bounded(await self.send(request)), self.numbers)

    def _unquoted(self, request: httpx2.Request) -> httpx2.Request:
        if not self.numbers.is_used:
            return request
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
        content = self.numbers.unquoted_bytes(request.content)
        return httpx2.Request("POST", request.url, headers=headers, content=content, extensions=request.extensions)

    async def _post(self, request: httpx2.Request) -> httpx2.Response:
        try:
            response = bounded(await self.send(request))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise McpFailure(cause_of(error), "none") from None
        except OutboundError as error:
            # The guarded client raises these before it connects.
            raise McpFailure(str(error), "unknown" if isinstance(self.send, InProcess) else "none") from None
        # An older server may refuse the newer era's first request in any way, and the SDK then tries the older one.
        if request.headers.get("mcp-method") != "server/discover" or response.status_code in (401, 429, 503):
            try:
                await self._require_mcp(request, response)
            except BaseException:
                await response.aclose()
                raise
        return response

    async def _require_mcp(self, request: httpx2.Request, response: httpx2.Response) -> None:
        status, media_type = response.status_code, response.headers.get("content-type", "").lower()
        if status >= 400:
            await self._require_negotiation(request, response)
        elif status >= 300:
            target = request.url.join(response.headers.get("location", ""))
            if status not in (307, 308) or target.netloc != request.url.netloc or target.scheme < request.url.scheme:
                raise McpFailure("The server redirects to another address. Give that one as the URL.")
        elif status == 200 and not media_type.startswith(("application/json", "text/event-stream")):
            raise McpFailure(NOT_MCP)

    async def _require_negotiation(self, request: httpx2.Request, response: httpx2.Response) -> None:
        """Lets through the refusals that the SDK acts on, and the one that names a missing capability."""
        from mcp_types import HEADER_MISMATCH, MISSING_REQUIRED_CLIENT_CAPABILITY, UNSUPPORTED_PROTOCOL_VERSION

        status, (code, said) = response.status_code, _error_in(await response.aread())
        if status == 404 and "mcp-session-id" in request.headers:
            return
        if said and status in (400, 404):
            if code in (HEADER_MISMATCH, MISSING_REQUIRED_CLIENT_CAPABILITY, UNSUPPORTED_PROTOCOL_VERSION):
                return
            raise refused(said, "none" if comes_before_any_tool(code) else "done", code)
        is_handshake = "mcp-protocol-version" not in request.headers
        if is_handshake and status in (400, 404, 405) and await self._speaks_old_sse(request):
            raise McpFailure(_ONLY_SSE, "none")
        message = f"The server answered {status_text(status)}. {said or _ADVICE.get(status, '')}".strip()
        kind = Refused if state_after(status) == "done" and (said or status in (400, 422)) else McpFailure
        raise kind(message, _effect_of(status), {"status": status} | retry_after_of(response))

    async def _speaks_old_sse(self, post: httpx2.Request) -> bool:
        """Such a server answers a GET with a stream whose first event is `endpoint`."""
        if isinstance(self.send, InProcess):
            return False
        headers = [pair for pair in post.headers.raw if not pair[0].lower().startswith((b"content-", b"accept"))]
        request = httpx2.Request("GET", post.url, headers=[*headers, (b"accept", b"text/event-stream")])
        with suppress(TimeoutError, OutboundError, httpx2.HTTPError):
            async with asyncio.timeout(_SSE_CHECK_SECONDS), aclosing(bounded(await self.send(request))) as response:
                response.request = request
                async for event in httpx2.EventSource(response):
                    return event.event == "endpoint"
        return False


def _is_cancel(body: bytes) -> bool:
    # The first test spares parsing a large call.
    return _CANCELLED.encode() in body and json.loads(body).get("method") == _CANCELLED


def _effect_of(status: int) -> State:
    effect = state_after(status)
    # These may come from a proxy that has passed the request on, or from a server that crashed in the tool.
    may_have_broken_off = status in (408, 499) or (status >= 500 and status != _TOO_DEEP)
    return "unknown" if effect == "done" and may_have_broken_off else effect


def _error_in(body: bytes) -> tuple[Json, str]:
    """The code and message of a JSON-RPC error."""
    with suppress(BadJson, LookupError, TypeError):
        if (message := parse_json(body, repeated_keys=True))["jsonrpc"]:
            said = shorten(str(message["error"]["message"]), 500)
            return message["error"].get("code"), said
    return None, ""
