"""Lets the browser origins that a trigger allows read its answers."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import Message, Send

from runtime.document.model import Trigger
from runtime.document.origins import origin_of
from runtime.gateway.refusals import Refusal


def allowed_origin(headers: Headers, trigger: Trigger, public_url: str) -> str | None:
    """The request's origin, if it has one. Refuses a foreign one."""
    origin = headers.get("origin")
    if origin is not None:
        own = (public_url, f"http://{headers.get('host', '')}")
        if origin_of(origin) not in {origin_of(allowed) for allowed in (*own, *trigger.allowed_origins)} - {None}:
            message = "This origin may not call this server. Add it to the trigger's Allowed origins."
            raise Refusal(403, message, reason="foreign_origin")
    return origin


def make_readable(headers: MutableHeaders, origin: str) -> None:
    headers["access-control-allow-origin"] = origin
    headers["access-control-expose-headers"] = "Mcp-Session-Id, WWW-Authenticate, Retry-After"
    headers.add_vary_header("Origin")


def readable_by(origin: str, send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            make_readable(MutableHeaders(scope=message), origin)
        await send(message)

    return send_with_headers


def preflight(headers: Headers) -> Response:
    allowed = {
        "access-control-allow-methods": "GET, POST, DELETE",
        # Echoed, because a tool's schema can name headers of its own.
        "access-control-allow-headers": headers.get("access-control-request-headers", ""),
        "access-control-max-age": "600",
    }
    return Response(status_code=204, headers=allowed)
