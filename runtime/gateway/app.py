"""A gateway: the ASGI application behind one listening socket."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from runtime.document import limits
from runtime.gateway.body import read_message
from runtime.gateway.catalog import Catalog, LiveRelease
from runtime.gateway.mcp_server import McpServer, Visit
from runtime.gateway.network import Networks, is_within, origin_of
from runtime.gateway.notifications import Listener
from runtime.gateway.refusals import Refusal, not_found
from runtime.gateway.transport import answer, is_modern

_MCP_PATH = re.compile(r"/mcp/([^/]+)/?")


@dataclass(frozen=True)
class Gateway:
    name: Literal["external", "internal"]
    catalog: Catalog
    public_url: str
    peers: Networks | None = None  # None lets in any address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http":
            try:
                await self._serve(Request(scope, receive), send)
            except Refusal as refusal:
                await refusal.response()(scope, receive, send)
            except ClientDisconnect:
                pass

    def max_body_bytes(self, path: str) -> int:
        """For a server that can refuse a body before it stores it."""
        try:
            return self._release(_slug_in(path)).max_request_bytes
        except Refusal:
            return limits.REQUEST_MB * limits.MEGABYTE

    async def _serve(self, request: Request, send: Send) -> None:
        if self.peers is not None and not is_within(request.client.host if request.client else "", self.peers):
            raise Refusal(403, "The internal gateway serves only the internal networks.")
        await self.catalog.ready()
        path = request.scope["path"]
        if path.rstrip("/") == "/healthz":
            await JSONResponse({"status": "ok"})(request.scope, request.receive, send)
        else:
            await self._serve_mcp(_slug_in(path), request, send)

    async def _serve_mcp(self, slug: str, request: Request, send: Send) -> None:
        release, server = self._admit(slug, request)
        visit = Visit(self.catalog.snapshot.variables, is_modern(request.headers))

        def listener() -> Listener:
            return Listener(self.catalog, slug, request, lambda: self._admit(slug, request)[1].listing)

        if request.method == "POST":
            message = await read_message(request, release.max_request_bytes)
            if visit.modern and message.get("method") == "subscriptions/listen":
                await listener().serve_listen(
                    lambda handler: answer(server, replace(visit, listen=handler), request, message, send)
                )
            else:
                await answer(server, visit, request, message, send)
        elif request.method == "GET" and not visit.modern and "text/html" not in request.headers.get("accept", ""):
            await listener().serve_get(send)
        elif request.method == "DELETE" and not visit.modern:
            # An older client ends its session. None was kept, so there is nothing to do.
            await Response()(request.scope, request.receive, send)
        else:
            raise Refusal(405, "This is an MCP server. Give its URL to an MCP client.", {"Allow": "POST"})

    def _admit(self, slug: str, request: Request) -> tuple[LiveRelease, McpServer]:
        release = self._release(slug)
        origin = request.headers.get("origin")
        if origin is not None and origin_of(origin) != origin_of(self.public_url):
            raise Refusal(403, "This origin may not call this server.")
        if release.server is None:
            raise Refusal(503, "This server's release could not be loaded. The cause is in Toolrail's log.")
        return release, release.server

    def _release(self, slug: str) -> LiveRelease:
        release = self.catalog.snapshot.releases.get(slug)
        if release and (release.trigger.external_api if self.name == "external" else release.trigger.internal_api):
            return release
        raise not_found()


def _slug_in(path: str) -> str:
    if match := _MCP_PATH.fullmatch(path):
        return match[1].lower()
    raise not_found()
