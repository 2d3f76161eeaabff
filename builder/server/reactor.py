"""Import this before daphne, which otherwise puts Twisted on asyncio's own loop. That costs a tenth more a call."""

import socket
from typing import Any

import uvloop
from twisted.internet.asyncioreactor import AsyncioSelectorReactor
from twisted.internet.error import ConnectionLost
from twisted.internet.main import installReactor


class _Reactor(AsyncioSelectorReactor):
    def _readOrWrite(self, selectable: Any, read: bool) -> None:  # noqa: N802
        """uvloop reports a broken socket once and stops watching it. If that read gave data, Twisted never knows."""
        super()._readOrWrite(selectable, read)  # type: ignore[no-untyped-call]
        if (open_socket := getattr(selectable, "socket", None)) and open_socket.getsockopt(
            socket.SOL_SOCKET, socket.SO_ERROR
        ):
            self._disconnectSelectable(selectable, ConnectionLost(), read)  # type: ignore[no-untyped-call]


installReactor(_Reactor(uvloop.new_event_loop()))  # type: ignore[no-untyped-call]
