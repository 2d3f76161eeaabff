"""Tells every process that something it caches has changed."""

import asyncio
import logging
import uuid
from collections.abc import Callable

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction
from django.dispatch import Signal

from runtime.store.models import ChangeMarker

logger = logging.getLogger(__name__)

changed_here = Signal()  # sent in the process that made the change, once it is committed

_GROUP = "toolrail.changes"
_SEND_SECONDS = 0.5
_RETRY_SECONDS = 5


def announce_change() -> None:
    """Call inside the transaction that makes the change."""
    ChangeMarker.objects.update_or_create(pk=1, defaults={"value": uuid.uuid4()})
    transaction.on_commit(_notify, robust=True)


def _notify() -> None:
    changed_here.send(None)
    async_to_sync(_send)()


async def _send() -> None:
    try:
        await asyncio.wait_for(get_channel_layer().group_send(_GROUP, {"type": "changed"}), _SEND_SECONDS)
    except Exception as error:
        logger.warning("Other processes were not notified (%r). They find the change when they next poll.", error)


async def listen(on_change: Callable[[], None]) -> None:
    """Runs for the life of the process."""
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            await layer.group_add(_GROUP, channel)
            while True:
                await layer.receive(channel)
                on_change()
        except Exception as error:
            logger.warning("Not listening for notices (%r). Changes still arrive by polling.", error)
            await asyncio.sleep(_RETRY_SECONDS)
