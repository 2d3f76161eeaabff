"""The builder (`application`) and the two gateways, as plain ASGI applications."""

import os

from django.core.asgi import get_asgi_application
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

os.environ["DJANGO_SETTINGS_MODULE"] = "builder.settings"
_django = get_asgi_application()

from builder.environment import environment  # noqa: E402
from runtime.gateway.app import Gateway  # noqa: E402
from runtime.store.live import LiveCatalog  # noqa: E402

catalog = LiveCatalog()
external = Gateway("external", catalog, environment().external.url)
internal = Gateway("internal", catalog, environment().internal.url, environment().internal_networks)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    elif scope["type"] == "http":
        path = scope["path"].rstrip("/") or "/"
        if path == "/healthz":
            # Ahead of Django, whose host check would refuse a probe that comes by address.
            await JSONResponse({"status": "ok"})(scope, receive, send)
        else:
            await _django({**scope, "path": path}, receive, send)  # type: ignore[arg-type]
