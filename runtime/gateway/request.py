"""Starlette's request, with headers that are quick to ask for."""

from functools import cached_property
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request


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
    @cached_property
    def headers(self) -> Headers:
        return IndexedHeaders(list(self.scope["headers"]))
