"""The long-lived streams on which clients of either era hear that a list or a resource changed."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress

import mcp_types as types
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ServerEvent, event_to_notification
from starlette.types import Send

from runtime.document import limits
from runtime.document.jsontext import compact_json
from runtime.gateway.admission import Admission, AdmissionPolicy
from runtime.gateway.body import until_disconnect
from runtime.gateway.changes import View
from runtime.gateway.mcp_server import Context, Listen
from runtime.gateway.negotiation import EVENT_STREAM, KEEP_ALIVE, KEEP_ALIVE_SECONDS, Accepted, event, stream_start
from runtime.gateway.rate_limits import who_is
from runtime.gateway.refusals import Refusal
from runtime.gateway.request import GatewayRequest
from runtime.gateway.subscriptions import RENEWAL_SECONDS, OwnSubscriptions, SubscriptionFailed

STREAMS_PER_PIPELINE = 1024
STREAMS_PER_CALLER = 256  # at one address, so that a key which a whole company shares is not held to it

_open_streams = Counter[tuple[str, ...]]()


class Listener:
    """One client's stream. It ends as soon as that client would no longer be let in, or the process stops."""

    def __init__(
        self, policy: AdmissionPolicy, slug: str, request: GatewayRequest, admission: Admission, address: str
    ) -> None:
        if not Accepted.by(request.headers).stream:
            raise Refusal(406, f"A notification stream needs Accept to allow {EVENT_STREAM}.")
        self._policy = policy
        self._slug = slug
        self._request = request
        self._view = View.of(admission)
        self._caller = (slug, who_is(admission.environment.caller, address), address)

    async def serve_get(self, subscriptions: OwnSubscriptions, send: Send) -> None:
        """Before 2026-07-28. The SDK serves this stream only for sessions that it keeps in memory."""

        async def write() -> None:
            await send(stream_start())
            await send({"type": "http.response.body", "body": KEEP_ALIVE, "more_body": True})
            renew_at = 0.0
            async with aclosing(self._changes(subscriptions.uris)) as changes:
                async for events in changes:
                    chunk = b"".join(map(_encoded, events)) or KEEP_ALIVE
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    if self._view.operations.resources.listed and time.monotonic() > renew_at:
                        with suppress(SubscriptionFailed):
                            await subscriptions.renew()
                            renew_at = time.monotonic() + RENEWAL_SECONDS
            await send({"type": "http.response.body"})

        with self._counted():
            async with asyncio.TaskGroup() as tasks:
                writer = tasks.create_task(write())
                reader = tasks.create_task(until_disconnect(self._request))
                writer.add_done_callback(lambda _: reader.cancel())
                reader.add_done_callback(lambda _: writer.cancel())

    async def serve_listen(self, answer: Callable[[Listen], Awaitable[None]]) -> None:
        """From 2026-07-28."""
        bus = InMemorySubscriptionBus()
        handler = ListenHandler(bus)
        uris: list[str] = []

        async def subscribed() -> list[str]:
            return uris

        async def listen(
            context: Context, params: types.SubscriptionsListenRequestParams
        ) -> types.SubscriptionsListenResult:
            if asked := params.notifications.resource_subscriptions:
                uris.extend(await asyncio.to_thread(_readable, asked, self._view))
            honoured = params.notifications.model_copy(update={"resource_subscriptions": uris})
            return await handler(context, params.model_copy(update={"notifications": honoured}))

        async def publish() -> None:
            async with aclosing(self._changes(subscribed)) as changes:
                async for events in changes:
                    for each in events:
                        await bus.publish(each)
            # Closing does nothing until the SDK has opened the stream, so it is repeated until that ends.
            while True:
                handler.close()
                await asyncio.sleep(0.1)

        with self._counted():
            publisher = asyncio.create_task(publish())
            try:
                await answer(listen)
            finally:
                publisher.cancel()

    async def _changes(self, subscribed: Callable[[], Awaitable[list[str]]]) -> AsyncGenerator[list[ServerEvent], None]:
        """Yields no events when a keep-alive is due. Ends when the client is no longer let in."""
        told = self._view  # as of the last check of its subscriptions
        with self._policy.catalog.watch() as catalog_changed, suppress(Refusal):
            while self._policy.catalog.may_be_watched:
                catalog_changed.clear()
                admission = await self._policy.admit(self._slug, self._request)
                before, self._view = self._view, View.of(admission)
                if not self._view.is_same_as(before) and (events := self._view.lists_changed_since(before)):
                    yield events
                # If the subscriptions cannot be read now, the next round tries again.
                with suppress(SubscriptionFailed):
                    if self._view.has_other_content_than(told) and (uris := await subscribed()):
                        yield await asyncio.to_thread(self._view.updated_since, told, uris)
                    told = self._view
                now = time.time()
                look_again_at = min(now + KEEP_ALIVE_SECONDS, admission.environment.caller.expires_at or math.inf)
                with suppress(TimeoutError):
                    async with asyncio.timeout(look_again_at - now):
                        await catalog_changed.wait()
                yield []

    @contextmanager
    def _counted(self) -> Iterator[None]:
        if _open_streams[self._caller] >= STREAMS_PER_CALLER:
            message = f"This caller has {STREAMS_PER_CALLER} notification streams open, which is the limit."
            raise Refusal(429, message, {"Retry-After": "30"})
        if _open_streams[self._slug,] >= STREAMS_PER_PIPELINE:
            message = f"This server has {STREAMS_PER_PIPELINE} notification streams open, which is the limit."
            raise Refusal(503, message, {"Retry-After": "30"})
        counted = [(self._slug,), self._caller]
        _open_streams.update(counted)
        try:
            yield
        finally:
            _open_streams.subtract(counted)
            for key in counted:
                if not _open_streams[key]:
                    del _open_streams[key]


def _readable(uris: list[str], view: View) -> list[str]:
    """The acknowledgement leaves out what does not exist too, so that it does not tell what scopes hide."""
    if len(uris) > limits.SUBSCRIPTIONS:
        raise MCPError(types.INVALID_PARAMS, f"One stream can subscribe to {limits.SUBSCRIPTIONS} resources at most.")
    return [uri for uri in dict.fromkeys(uris) if view.operations.resources.visible(uri, view.caller)]


def _encoded(change: ServerEvent) -> bytes:
    """For older clients, whose notifications have no subscription's id in `_meta`."""
    message = event_to_notification(change, {}).model_dump(
        by_alias=True, exclude_none=True, exclude={"params": {"meta"}}
    )
    return event(compact_json({"jsonrpc": "2.0"} | {key: value for key, value in message.items() if value}).encode())
