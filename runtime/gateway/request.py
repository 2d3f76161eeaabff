"""Starlette's request, with headers that are quick to ask for."""

from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Receive, Scope


class IndexedHeaders(Headers):
    """Starlette scans the list for each name, and raises an exception inside for one that is absent."""

    def __init__(self, raw: list[tuple[bytes, bytes]]) -> None:
        super().__init__(raw=raw)
        self._items = super().items()
        self._first = dict(reversed(self._items))

    def get(self, key: str, default: Any = None) -> Any:
        return self._first.get(key.lower(), default)

    def items(self) -> list[tuple[str, str]]:  # type: ignore[override]
        return self._items


class GatewayRequest(Request):
    headers: Headers = Headers()

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.headers = IndexedHeaders(list(scope["headers"]))
