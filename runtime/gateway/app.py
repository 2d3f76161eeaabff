"""A gateway: the ASGI application behind one listening socket."""

import re
from dataclasses import dataclass, replace

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from runtime.document import limits
from runtime.gateway import cors
from runtime.gateway.admission import Entrance
from runtime.gateway.body import read_message
from runtime.gateway.catalog import Snapshot
from runtime.gateway.mcp_server import Visit
from runtime.gateway.notifications import Listener
from runtime.gateway.oauth import METADATA_PATH
from runtime.gateway.peers import client_address, is_own_host
from runtime.gateway.rate_limits import RateLimits
from runtime.gateway.refusals import Refusal, not_found
from runtime.gateway.transport import answer, called_tool, is_modern
from runtime.outbound.addresses import Networks, is_within

_MCP_PATH = re.compile(r"/mcp/([^/]+)/?")


@dataclass(frozen=True)
class Gateway:
    entrance: Entrance
    rate_limits: RateLimits
    trusted_proxies: Networks = ()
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
            return self.entrance.release(_slug_in(path), self.entrance.catalog.snapshot).max_request_bytes
        except Refusal:
            return limits.REQUEST_MB * limits.MEGABYTE

    async def _serve(self, request: Request, send: Send) -> None:
        address = client_address(request.scope, self.trusted_proxies)
        if self.peers is not None and not is_within(address, self.peers):
            raise Refusal(403, "The internal gateway serves only the internal networks.")
        snapshot = await self.entrance.catalog.ready()
        path = request.scope["path"]
        if path.rstrip("/") == "/healthz":
            await JSONResponse({"status": "ok"})(request.scope, request.receive, send)
        elif not is_own_host(request.headers.get("host", ""), self.entrance.public_url):
            setting = f"TOOLRAIL_{self.entrance.name.upper()}_URL"
            raise Refusal(403, f"This gateway does not answer to that host name. Its name is set by {setting}.")
        elif path.startswith("/.well-known/"):
            response = self._well_known(path.rstrip("/"), request, snapshot)
            await response(request.scope, request.receive, cors.readable_by("*", send))
        else:
            slug = _slug_in(path)
            trigger = self.entrance.release(slug, snapshot).trigger
            if origin := cors.allowed_origin(request.headers, trigger, self.entrance.public_url):
                send = cors.readable_by(origin, send)
            try:
                if origin and request.method == "OPTIONS":
                    await cors.preflight(request.headers)(request.scope, request.receive, send)
                else:
                    await self._serve_mcp(slug, address, request, send)
            except Refusal as refusal:
                # Sent from here, so that a page on an allowed origin can read the refusal too.
                await refusal.response()(request.scope, request.receive, send)

    def _well_known(self, path: str, request: Request, snapshot: Snapshot) -> Response:
        if request.method == "OPTIONS":
            return cors.preflight(request.headers)
        if path == "/.well-known/jwks.json":
            return JSONResponse({"keys": [snapshot.surroundings.signer.public_jwk]})
        if path.startswith(f"{METADATA_PATH}/"):
            slug = _slug_in(path[max(path.rfind("/mcp/"), 0) :])
            release = self.entrance.release(slug, snapshot)
            if release.server and (resource := self.entrance.resource(slug, release)).has_metadata:
                return JSONResponse(resource.metadata(release.server.plan.scopes))
        raise not_found()

    async def _serve_mcp(self, slug: str, address: str, request: Request, send: Send) -> None:
        admission = await self.entrance.admit(slug, request.headers)
        server, visit = admission.server, Visit(admission.surroundings, is_modern(request.headers))

        if request.method == "POST":
            message, bulky = await read_message(request, admission.release.max_request_bytes)
            if bulky:
                visit.surroundings = replace(visit.surroundings, bulky=True)
            try:
                self.rate_limits.count(admission.release, visit.surroundings.caller, address, message.get("method"))
                # From the body: older revisions do not check that Mcp-Name agrees with it.
                admission.require_scopes_of(called_tool(message) or "")
            except Refusal as refusal:
                refusal.request_id = message.get("id")
                raise
            if visit.modern and message.get("method") == "subscriptions/listen":
                await Listener(self.entrance, slug, request, admission).serve_listen(
                    lambda handler: answer(server, replace(visit, listen=handler), request, message, send)
                )
            else:
                await answer(server, visit, request, message, send)
        elif request.method == "GET" and not visit.modern and "text/html" not in request.headers.get("accept", ""):
            await Listener(self.entrance, slug, request, admission).serve_get(send)
        else:
            # DELETE too: no session is kept, and this is how the protocol says that a client cannot end one.
            raise Refusal(405, "This is an MCP server. Give its URL to an MCP client.", {"Allow": "POST"})


def _slug_in(path: str) -> str:
    if match := _MCP_PATH.fullmatch(path):
        return match[1].lower()
    raise not_found()
