"""The SDK's session managers, which all releases share. Entering one for each request cost a tenth of a call."""

import asyncio
import sys
from contextvars import Context, ContextVar
from typing import Any

from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette.sse import AppStatus
from starlette.types import Receive, Scope, Send

# Under uvicorn it would cut every streamed reply at SIGTERM, and the calls in flight are to finish.
AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]

_addressed = ContextVar[Server[Any]]("addressed")


class _Manager(StreamableHTTPSessionManager):
    """A stateless manager keeps nothing of its server between requests, so each request can name another."""

    def __init__(self, streaming: bool, cancels: bool) -> None:
        super().__init__(
            Server("none"),
            stateless=True,
            json_response=not streaming,
            json_cancel_on_disconnect=cancels,
            max_request_body_size=sys.maxsize,  # the gateway has held the body to the trigger's limit
        )
        self.is_open = asyncio.Event()
        # In a context of its own, or it would keep that of the first request for ever.
        self.host = asyncio.create_task(self._stay_open(), context=Context())

    @property
    def app(self) -> Server[Any]:
        return _addressed.get(self._placeholder)

    @app.setter
    def app(self, placeholder: Server[Any]) -> None:
        self._placeholder = placeholder

    async def _stay_open(self) -> None:
        async with self.run():
            self.is_open.set()
            await asyncio.Future()


class Managers:
    def __init__(self) -> None:
        self._managers: dict[tuple[bool, bool], _Manager] = {}

    async def handle(
        self, server: Server[Any], streaming: bool, cancels: bool, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """`cancels` says whether to watch for a 2026-07-28 client's disconnect while a JSON reply is prepared."""
        manager = self._managers.get((streaming, cancels))
        if manager is None or manager.host.done():
            manager = self._managers[streaming, cancels] = _Manager(streaming, cancels)
        await manager.is_open.wait()
        before = _addressed.set(server)
        try:
            await manager.handle_request(scope, receive, send)
        finally:
            _addressed.reset(before)
