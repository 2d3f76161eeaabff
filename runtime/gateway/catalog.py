"""Everything that a call needs, held in memory. The store fills it; the gateways read it."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from runtime.document import limits
from runtime.document.model import Trigger
from runtime.gateway.mcp_server import McpServer


@dataclass(frozen=True)
class LiveRelease:
    id: int
    pipeline_id: int
    trigger: Trigger
    server: McpServer | None  # None if the release does not compile here, as when a step's package is missing

    @property
    def max_request_bytes(self) -> int:
        return int(self.trigger.max_request_mb * limits.MEGABYTE)


@dataclass(frozen=True)
class Snapshot:
    releases: Mapping[str, LiveRelease] = field(default_factory=dict)  # by slug
    variables: Mapping[str, str] = field(default_factory=dict)


class Catalog:
    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self._watchers: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    async def ready(self) -> None:
        """Returns once there is a snapshot to serve. A catalog that loads its own overrides this."""

    def replace(self, snapshot: Snapshot) -> None:
        """Safe from any thread. Requests under way keep the snapshot that they began with."""
        self.snapshot = snapshot
        for changed, loop in self._watchers.copy().items():
            loop.call_soon_threadsafe(changed.set)

    @contextmanager
    def watch(self) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[changed] = asyncio.get_running_loop()
        try:
            yield changed
        finally:
            del self._watchers[changed]
