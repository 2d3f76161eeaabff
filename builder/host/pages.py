"""The builder's listener: Django, the static files, the pages' socket and the probes."""

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from builder.host.environment import environment
from builder.host.live_socket import live_pages
from builder.host.middleware import POLICY
from builder.host.services import Services
from runtime.gateway.peers import client_address


class _Django(ASGIHandler):
    """Runs the middleware and the view in one go on the request's thread.

    All of them are synchronous. Django would go back to the event loop between each two, which costs more than most
    views do.
    """

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)


class Pages:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._django = _Django()
        self._static = StaticFiles(directory=settings.STATICFILES_DIRS[0])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await live_pages(scope, receive, send)
            return
        # The probes are ahead of Django, whose host check would refuse one that comes by address.
        path = scope["path"].rstrip("/") or "/"
        if path == "/healthz":
            await JSONResponse({"status": "ok"})(scope, receive, send)
        elif path == "/readyz":
            problem = "" if self._services.history.reaches_database else "no database"
            await self._services.shutdown.readiness(problem)(scope, receive, send)
        elif path.startswith(settings.STATIC_URL):
            response = await self._static_file(path.removeprefix(settings.STATIC_URL), scope)
            await response(scope, receive, send)
        else:
            client = (client_address(scope, environment().trusted_proxies), 0)
            await self._django({**scope, "path": path, "client": client}, receive, send)  # type: ignore[arg-type]

    async def _static_file(self, name: str, scope: Scope) -> Response:
        try:
            response = await self._static.get_response(name, scope)
            # Only a minute, because a file keeps its address when an upgrade changes it.
            response.headers["Cache-Control"] = "max-age=60, public"
        except HTTPException as error:
            response = PlainTextResponse(error.detail, error.status_code, error.headers)
        response.headers.update({"Content-Security-Policy": POLICY, "X-Content-Type-Options": "nosniff"})
        return response
