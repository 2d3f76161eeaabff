"""Carries the MCP SDK's requests, and says in words what the SDK would report only as an internal error."""

from contextlib import suppress
from dataclasses import dataclass

import httpx2

from runtime.document.jsontext import BadJson, parse_json
from runtime.document.problems import shorten
from runtime.outbound.lending import Send, bounded, status_text
from runtime.outbound.mcp.own import OwnGateways, OwnPipeline
from runtime.outbound.transport import OutboundError

NOT_MCP = "The answer was not valid MCP. Check that the URL is that of a Streamable HTTP server."

_ADVICE = {401: "Check the credentials in the headers.", 404: "Check the URL.", 405: "Check the URL."}


@dataclass(frozen=True)
class InProcess:
    gateways: OwnGateways
    pipeline: OwnPipeline

    async def __call__(self, request: httpx2.Request) -> httpx2.Response:
        answer = await self.gateways(self.pipeline, request.method, request.headers.raw, await request.aread())
        return httpx2.Response(answer.status, headers=answer.headers, content=answer.content)


@dataclass(frozen=True)
class Wire:
    send: Send

    async def __call__(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            # A run has no use for the notification stream, which would hold a second connection.
            return httpx2.Response(405)
        response = bounded(await self.send(request))
        # An older server may refuse the newer era's first request in any way, and the SDK then tries the older one.
        is_first_try = request.headers.get("mcp-method") == "server/discover" and response.status_code != 401
        if request.method == "POST" and not is_first_try:
            try:
                await _require_mcp(request, response)
            except BaseException:
                await response.aclose()
                raise
        return response


async def _require_mcp(request: httpx2.Request, response: httpx2.Response) -> None:
    status, media_type = response.status_code, response.headers.get("content-type", "").lower()
    if status >= 400:
        said = _message_in(await response.aread())
        # The SDK acts on these: they are how a server asks for another revision, more headers or a new session.
        if not (said and status in (400, 404)) and not (status == 404 and "mcp-session-id" in request.headers):
            advice = _ADVICE[401] if status == 401 else said or _ADVICE.get(status, "")
            raise OutboundError(f"The server answered {status_text(status)}. {advice}".strip())
    elif status >= 300:
        target = request.url.join(response.headers.get("location", ""))
        if status not in (307, 308) or target.netloc != request.url.netloc or target.scheme < request.url.scheme:
            raise OutboundError("The server redirects to another address. Give that one as the URL.")
    elif status == 200 and not media_type.startswith(("application/json", "text/event-stream")):
        raise OutboundError(NOT_MCP)


def _message_in(body: bytes) -> str:
    with suppress(BadJson, LookupError, TypeError):
        if (message := parse_json(body, repeated_keys=True))["jsonrpc"]:
            return shorten(str(message["error"]["message"]), 500)
    return ""
