"""Older clients' subscriptions to resources, in the database, where every replica finds them."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import TypeVar

from django import db
from django.db.models import QuerySet
from django.utils import timezone

from runtime.document import limits
from runtime.gateway.subscriptions import KEPT_SECONDS, Subscriber, SubscriptionFailed
from runtime.store.models import Subscription
from runtime.store.values import digest_of

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")
_SECONDS = 5
_AWAY = "Toolrail's database, which holds the subscriptions, does not answer. Try again later."


class StoredSubscriptions:
    """Implements Subscriptions. Its threads start on first use."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(2, "toolrail-subscriptions")

    async def add(self, subscriber: Subscriber, uri: str) -> None:
        await self._query(lambda: _add(subscriber, uri))

    async def remove(self, subscriber: Subscriber, uri: str) -> None:
        await self._query(Subscription.objects.filter(pk=_id_of(subscriber, uri)).delete)

    async def uris_of(self, subscriber: Subscriber) -> list[str]:
        return await self._query(lambda: list(_rows_of(subscriber).values_list("uri", flat=True)))

    async def renew(self, subscriber: Subscriber) -> None:
        rows = _rows_of(subscriber)
        # Most clients subscribe to nothing, and on SQLite even an update of no rows takes the write lock.
        await self._query(lambda: rows.exists() and rows.update(expires_at=_expiry()))

    async def _query(self, query: Callable[[], Answer]) -> Answer:
        def run() -> Answer:
            try:
                return query()
            finally:
                db.connection.close()

        try:
            async with asyncio.timeout(_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, run)
        except (db.Error, TimeoutError) as error:
            logger.debug("Subscriptions could not use the database: %r", error)  # The catalog says when it is down.
            raise SubscriptionFailed(_AWAY) from None


def _add(subscriber: Subscriber, uri: str) -> None:
    key, caller = _id_of(subscriber, uri), digest_of(subscriber.caller)
    Subscription.objects.filter(expires_at__lte=timezone.now()).delete()
    if Subscription.objects.filter(pk=key).update(expires_at=_expiry()):
        return
    if _rows_of(subscriber).count() >= limits.SUBSCRIPTIONS:
        raise SubscriptionFailed(f"This client has {limits.SUBSCRIPTIONS} subscriptions, which is the limit.")
    # A caller's oldest give way, because they are those of clients that left without unsubscribing.
    of_pipeline = Subscription.objects.filter(pipeline_id=subscriber.pipeline_id)
    newest_first = of_pipeline.filter(caller=caller).order_by("-expires_at").values_list("pk", flat=True)
    Subscription.objects.filter(pk__in=list(newest_first[limits.CALLER_SUBSCRIPTIONS - 1 :])).delete()
    if of_pipeline.count() >= limits.PIPELINE_SUBSCRIPTIONS:
        raise SubscriptionFailed(
            f"This server has {limits.PIPELINE_SUBSCRIPTIONS:,} subscriptions, which is the limit."
        )
    row = Subscription(
        id=key,
        pipeline_id=subscriber.pipeline_id,
        caller=caller,
        client=subscriber.client,
        uri=uri,
        expires_at=_expiry(),
    )
    Subscription.objects.bulk_create([row], ignore_conflicts=True)


def _rows_of(subscriber: Subscriber) -> QuerySet[Subscription]:
    return Subscription.objects.filter(client=subscriber.client, expires_at__gt=timezone.now())


def _id_of(subscriber: Subscriber, uri: str) -> str:
    return digest_of(f"{subscriber.client} {uri}")


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=KEPT_SECONDS)
