"""The builder (`application`) and the two gateways, as plain ASGI applications."""

import os

from django.core.asgi import get_asgi_application
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

os.environ["DJANGO_SETTINGS_MODULE"] = "builder.settings"
_django = get_asgi_application()

from builder.environment import environment  # noqa: E402
from builder.live import live_pages  # noqa: E402
from builder.process import catalog, history, outside  # noqa: E402
from runtime.access.key_sets import KeySets  # noqa: E402
from runtime.gateway.admission import Entrance  # noqa: E402
from runtime.gateway.app import Gateway  # noqa: E402
from runtime.gateway.peers import client_address  # noqa: E402
from runtime.gateway.rate_limits import RateLimits  # noqa: E402

_settings = environment()
_key_sets, _rate_limits = KeySets(outside.http), RateLimits()
external = Gateway(
    Entrance("external", _settings.external.url, catalog, _key_sets), _rate_limits, history, _settings.trusted_proxies
)
internal = Gateway(
    Entrance("internal", _settings.internal.url, catalog, _key_sets),
    _rate_limits,
    history,
    _settings.trusted_proxies,
    peers=_settings.internal_networks,
)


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
