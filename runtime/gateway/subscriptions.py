"""`resources/subscribe`, which clients before 2026-07-28 send apart from their notification stream.

The two requests may reach different replicas, and a stream moves when its replica stops. So subscriptions are stored,
and a stream reads its own whenever a resource has changed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import mcp_types as types
from mcp.shared.exceptions import MCPError

from runtime.gateway.cancellations import client_key
from runtime.gateway.rate_limits import who_is
from runtime.gateway.request_recorder import RequestRecorder

KEPT_SECONDS = 24 * 3600  # Clients seldom unsubscribe. An open stream renews its subscriptions.
RENEWAL_SECONDS = 3600


class SubscriptionFailed(MCPError):
    def __init__(self, message: str) -> None:
        super().__init__(types.INTERNAL_ERROR, message)


@dataclass(frozen=True)
class Subscriber:
    pipeline_id: int
    client: str  # a digest of its caller and its session
    caller: str  # at one address, so that a key which a whole company shares is not held to one caller's limit


class Subscriptions(Protocol):
    """Each method may raise SubscriptionFailed."""

    async def add(self, subscriber: Subscriber, uri: str) -> None: ...

    async def remove(self, subscriber: Subscriber, uri: str) -> None: ...

    async def uris_of(self, subscriber: Subscriber) -> list[str]: ...

    async def renew(self, subscriber: Subscriber) -> None: ...


@dataclass
class OwnSubscriptions:
    """Those of the client that sent a request."""

    store: Subscriptions
    recorder: RequestRecorder

    async def add(self, uri: str) -> None:
        await self.store.add(self._subscriber, uri)

    async def remove(self, uri: str) -> None:
        await self.store.remove(self._subscriber, uri)

    async def uris(self) -> list[str]:
        return await self.store.uris_of(self._subscriber)

    async def renew(self) -> None:
        await self.store.renew(self._subscriber)

    @cached_property
    def _subscriber(self) -> Subscriber:
        recorder = self.recorder
        assert recorder.caller
        caller = f"{who_is(recorder.caller, recorder.address)} {recorder.address}"
        return Subscriber(recorder.release.pipeline_id, client_key(recorder, "subscriptions"), caller)
