"""Writes history's entries to the database."""

from datetime import UTC, datetime

from django.db import connection, transaction

from runtime.history.backlog import Batch, stored_size
from runtime.history.entry import Entry
from runtime.store.models import Run, RunDetail, Tally

_CHANGING = ["status", "code", "duration_ms", "count", "stale_at", "size", "words"]
# The ORM's upsert can only replace a value, and replicas must add to one.
_ADD_TO_TALLY = f"""
    INSERT INTO {Tally._meta.db_table} AS tally (slug, span, start, tool, status, bin, calls)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (slug, span, start, tool, status, bin) DO UPDATE SET calls = tally.calls + excluded.calls
"""


def write(batch: Batch) -> int:
    """Returns about how many bytes it stored."""
    runs = [_run(entry) for entry in batch.entries]
    details = [RunDetail(id=entry.id, text=entry.detail) for entry in batch.entries]
    with transaction.atomic(), connection.cursor() as cursor:
        Run.objects.bulk_create(runs, update_conflicts=True, unique_fields=["id"], update_fields=_CHANGING)
        RunDetail.objects.bulk_create(details, update_conflicts=True, unique_fields=["id"], update_fields=["text"])
        # In one order everywhere, so that two replicas cannot deadlock.
        cursor.executemany(_ADD_TO_TALLY, [(*key, calls) for key, calls in sorted(batch.tallies.items())])
    return sum(run.size for run in runs)


def _run(entry: Entry) -> Run:
    return Run(
        id=entry.id,
        slug=entry.slug,
        release=entry.release,
        tool=entry.tool,
        status=entry.status,
        code=entry.code,
        started_at=datetime.fromtimestamp(entry.started_at, UTC),
        duration_ms=entry.duration_ms,
        gateway=entry.gateway,
        address=entry.address,
        client=entry.client,
        protocol=entry.protocol,
        caller=entry.caller,
        count=entry.count,
        stale_at=datetime.fromtimestamp(entry.stale_at, UTC) if entry.stale_at else None,
        size=stored_size(entry),
        words=entry.words,
    )
