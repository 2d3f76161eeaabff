"""The builder (`application`) and the two gateways, as plain ASGI applications."""

import os

from django.core.asgi import get_asgi_application
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

os.environ["DJANGO_SETTINGS_MODULE"] = "builder.settings"
_django = get_asgi_application()

from builder.environment import environment  # noqa: E402
from builder.live import live_pages  # noqa: E402
from builder.process import external, internal  # noqa: E402
from runtime.gateway.peers import client_address  # noqa: E402

__all__ = ["application", "external", "internal"]

_settings = environment()


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await live_pages(scope, receive, send)
    elif scope["type"] == "http":
        path = scope["path"].rstrip("/") or "/"
        if path == "/healthz":
            # Ahead of Django, whose host check would refuse a probe that comes by address.
            await JSONResponse({"status": "ok"})(scope, receive, send)
        else:
            client = (client_address(scope, _settings.trusted_proxies), 0)
            await _django({**scope, "path": path, "client": client}, receive, send)  # type: ignore[arg-type]
