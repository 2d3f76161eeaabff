"""Tells every process that something has changed: what it caches, what its open pages show, or a call's fate."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Collection

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction
from django.dispatch import Signal

from runtime.document.jsontext import Json, JsonObject
from runtime.store.models import ChangeMarker

logger = logging.getLogger(__name__)

changed_here = Signal()  # sent in the process that made the change, once it is committed

ANY_CHANGE, ENDED_CONSENT = 1, 2  # the rows of ChangeMarker
CHANGES = "toolrail.changes"
PAGES = "toolrail.pages"
CANCELS = "toolrail.cancels"
_SEND_SECONDS = 0.5
_RETRY_SECONDS = 5


def announce_change() -> None:
    """Call inside the transaction that makes the change."""
    _announce(ANY_CHANGE)


def announce_ended_consent() -> None:
    """The same, but each process then reads only the ended consents, and not every release and person."""
    _announce(ENDED_CONSENT)


def _announce(marker: int) -> None:
    ChangeMarker.objects.update_or_create(pk=marker, defaults={"value": uuid.uuid4()})
    transaction.on_commit(_notify, robust=True)


def _notify() -> None:
    changed_here.send(None)
    if failure := async_to_sync(_send)(CHANGES, {"type": "changed"}):
        cause = str(failure) or repr(failure)  # Redis leaves the cause out of an error's repr.
        logger.warning("Other processes were not notified (%s). They find the change when they next poll.", cause)


async def tell_pages(topic: str, slugs: Collection[str]) -> None:
    """A lost notice is not logged: there are many, and the pages also poll."""
    await _send(PAGES, {"type": topic, "slugs": list(slugs)})


async def tell_person(user_id: int, slug: str, message: JsonObject) -> None:
    """Only that person's open pages get it."""
    await _send(PAGES, {"type": "personal", "slugs": [slug], "user": user_id, "message": message})


async def tell_of_cancel(cancel: Json) -> None:
    """A lost notice is not logged: a cancel also goes through the database."""
    await _send(CANCELS, {"type": "cancel", "cancel": cancel})


async def _send(group: str, notice: JsonObject) -> Exception | None:
    try:
        await asyncio.wait_for(get_channel_layer().group_send(group, notice), _SEND_SECONDS)
    except Exception as error:
        return error
    return None


async def listen(group: str, on_notice: Callable[[JsonObject], None]) -> None:
    """Runs for the life of the process."""
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            await layer.group_add(group, channel)
            while True:
                on_notice(await layer.receive(channel))
        except Exception as error:
            logger.warning(
                "Not listening for notices (%s). Changes still arrive by polling.", str(error) or repr(error)
            )
            await asyncio.sleep(_RETRY_SECONDS)
