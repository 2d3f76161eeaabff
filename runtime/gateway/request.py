"""Starlette's request, with headers that are quick to ask for."""

from typing import Any

from mcp_types import DEFAULT_NEGOTIATED_VERSION
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.requests import Request, empty_receive
from starlette.types import Receive, Scope

# Keys in the ASGI scope of a request that a step made.
FROM_INSIDE = "toolrail.inside"  # a made-up Caller, or None
FROM_OTHER_PROJECT = "toolrail.other_project"  # whether that step's pipeline is in another project
OUTER_PERSON = "toolrail.outer_person"  # whose linked accounts that step's run may use, or None
OUTER_IDENTITIES = "toolrail.outer_identities"  # of that run's caller


class IndexedHeaders(Headers):
    """Starlette scans the list for each name, and raises an exception inside for one that is absent."""

    def __init__(self, raw: list[tuple[bytes, bytes]]) -> None:
        super().__init__(raw=raw)
        self._items = super().items()
        self.first = dict(self._items)  # each header's first value
        self.has_repeats = len(self.first) < len(raw)
        if self.has_repeats:
            self.first.update(reversed(self._items))

    def get(self, key: str, default: Any = None) -> Any:
        return self.first.get(key.lower(), default)

    def items(self) -> list[tuple[str, str]]:  # type: ignore[override]
        return self._items

    def joined(self) -> dict[str, str]:
        """A credential that is sent twice becomes one invalid value, so no two readers can pick different ones."""
        if not self.has_repeats:
            return self.first
        joined: dict[str, str] = {}
        for name, value in self._items:
            joined[name] = f"{joined[name]}, {value}" if name in joined else value
        return joined


class GatewayRequest(Request):
    headers: IndexedHeaders = IndexedHeaders([])

    def __init__(self, scope: Scope, receive: Receive = empty_receive) -> None:
        super().__init__(scope, receive)
        self.headers = IndexedHeaders(list(scope["headers"]))
        self.revision: str = self.headers.first.get("mcp-protocol-version", DEFAULT_NEGOTIATED_VERSION)
        # 2026-07-28 or later. The SDK tells the eras apart in the same way.
        self.is_modern = self.revision not in HANDSHAKE_PROTOCOL_VERSIONS
        self.is_from_inside = FROM_INSIDE in scope
