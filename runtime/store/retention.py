"""Keeps history within its limits. Any process may do this at any time."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from runtime.engine.trace import run_id_at
from runtime.history.tallies import DAY, HOUR, MINUTE
from runtime.store.durable.models import UNFINISHED, DurableRun
from runtime.store.models import HistoryWriter, Run, RunDetail, Tally

# Refused requests have a share of their own, so that a flood of them cannot push real calls out.
_REFUSED_SHARE = 0.1
# Each chunk is a short transaction, so that on SQLite a Save never waits long for the write lock.
_CHUNK = 500
_PAUSE_SECONDS = 0.01
_TALLIES_KEPT_SECONDS = {MINUTE: 3 * HOUR, HOUR: 8 * DAY, DAY: 400 * DAY}


@dataclass(frozen=True)
class Retention:
    days: float
    bytes: int

    def prune(self) -> None:
        now = time.time()
        oldest_id, since = run_id_at(now - self.days * DAY), timezone.now() - timedelta(days=self.days)
        # A durable run's days count from its end.
        kept = DurableRun.objects.filter(Q(status__in=UNFINISHED) | Q(updated_at__gt=since), id__lt=oldest_id)
        too_old = Run.objects.filter(id__lt=oldest_id).exclude(id__in=kept.values("pk")).order_by("id")
        while ids := list(too_old.values_list("id", flat=True)[:_CHUNK]):
            _delete(ids)
        _shrink(Run.objects.filter(status="refused"), int(self.bytes * _REFUSED_SHARE))
        _shrink(Run.objects.all(), self.bytes)
        for span, seconds in _TALLIES_KEPT_SECONDS.items():
            Tally.objects.filter(span=span, start__lt=now - span - min(seconds, self.days * DAY)).delete()
        # A writer's row keeps a batch that is offered twice from being counted twice.
        # It is needed for as long as the tallies that the batch added to are kept.
        long_ago = timezone.now() - timedelta(seconds=_TALLIES_KEPT_SECONDS[DAY] + DAY)
        HistoryWriter.objects.filter(written_at__lt=long_ago).delete()


def mark_interrupted() -> set[str]:
    """Ends the runs whose process has stopped renewing them, and abandoned tests. Returns their pipelines' slugs."""
    stale = Run.objects.filter(status__in=UNFINISHED, stale_at__lt=timezone.now())
    if slugs := set(stale.values_list("slug", flat=True)):
        stale.update(status="interrupted", stale_at=None)
    return slugs


def _shrink(runs: QuerySet[Run], most_bytes: int) -> None:
    """The pipelines that hold the most give way, each with its oldest runs."""
    held: dict[str, int] = dict(runs.values_list("slug").annotate(Sum("size")).order_by())
    share = _largest_share(held.values(), most_bytes)
    for slug in sorted(held):
        # Only a durable run is unfinished with no time at which it goes stale.
        ended = runs.filter(slug=slug).exclude(status__in=UNFINISHED, stale_at=None)
        if not _delete_oldest(ended, held[slug] - share):
            return  # Another process is at it too, and together they would delete twice as much.


def _largest_share(sizes: Collection[int], room: int) -> int:
    """The most that one pipeline may keep, if all that hold less keep everything and the total is to fit."""
    for position, size in enumerate(sorted(sizes)):
        if size > (even_share := room // (len(sizes) - position)):
            return even_share
        room -= size
    return max(sizes, default=0)


def _delete_oldest(runs: QuerySet[Run], excess: int) -> bool:
    """False if some of them had gone already."""
    last = UUID(int=0)
    while excess > 0 and (oldest := list(runs.filter(id__gt=last).order_by("id").values_list("id", "size")[:_CHUNK])):
        ids = []
        for last, size in oldest:
            ids.append(last)
            if (excess := excess - size) <= 0:
                break
        if _delete(ids) < len(ids):
            return False
    return True


def _delete(ids: list[UUID]) -> int:
    with transaction.atomic():
        deleted, _ = Run.objects.filter(id__in=ids).delete()
        RunDetail.objects.filter(id__in=ids).delete()
    time.sleep(_PAUSE_SECONDS)
    return deleted
