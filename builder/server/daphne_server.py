"""Daphne with one application for each listening port."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from daphne.server import Server
from django.core.management import CommandError
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from twisted.internet.defer import Deferred
from twisted.internet.endpoints import quoteStringArgument

from builder.environment import Listener
from builder.server.limited_request import LimitedRequest
from runtime.gateway.refusals import too_large

_STOP_SECONDS = 5


@dataclass(frozen=True)
class Site:
    listener: Listener
    application: ASGIApp
    max_body_bytes: Callable[[str], int]  # by path
    refuse_body: Callable[[Scope, int], Response] = lambda _, max_bytes: too_large(max_bytes).response()


class ToolrailServer(Server):  # type: ignore[misc]
    def __init__(self, sites: list[Site], on_start: Callable[[], Awaitable[None]], on_stop: Callable[[], None]) -> None:
        self.sites = {site.listener.port: site for site in sites}
        if len(self.sites) < len(sites):
            raise CommandError("The builder and the two gateways each need a port of their own.")
        self._on_start = on_start
        self._on_stop = on_stop
        endpoints = [
            f"tcp:port={port}:interface={quoteStringArgument(site.listener.host)}:backlog=1024"  # type: ignore[no-untyped-call]
            for port, site in self.sites.items()
        ]
        super().__init__(self._dispatch, endpoints, ready_callable=self._prepare, server_name="toolrail")
        self._listen_failure = ""

    def run(self) -> None:
        super().run()
        # Python waits for every worker thread at exit, and one that waits for the stopped loop would never end.
        last_resort = threading.Timer(_STOP_SECONDS, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()
        if self._listen_failure:
            raise CommandError(f"{self._listen_failure} Choose other ports with TOOLRAIL_BUILDER_BIND and its like.")

    def listen_error(self, failure: Any) -> None:
        self._listen_failure = self._listen_failure or failure.getErrorMessage()
        self.stop()

    def kill_all_applications(self) -> Any:
        self._on_stop()
        return Deferred.fromFuture(asyncio.ensure_future(self._end_applications()))

    async def _end_applications(self) -> None:
        """Daphne's own version waits only for the first to end, but a page's thread needs the loop to the last."""
        running = [each["application_instance"] for each in self.connections.values() if "application_instance" in each]
        for application in running:
            application.cancel()
        if running:
            await asyncio.wait(running, timeout=_STOP_SECONDS)

    def protocol_disconnected(self, protocol: Any) -> None:
        if protocol in self.connections:
            super().protocol_disconnected(protocol)

    def _prepare(self) -> None:
        build_channel = self.http_factory.buildProtocol

        def build_limited_channel(address: Any) -> Any:
            channel = build_channel(address)
            channel.requestFactory = LimitedRequest
            return channel

        self.http_factory.buildProtocol = build_limited_channel
        self._starting = asyncio.ensure_future(self._on_start())

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Daphne lets any client set root_path through a header.
        await self.sites[scope["server"][1]].application({**scope, "root_path": ""}, receive, send)
