"""Writes history's entries to the database.

In SQL of its own: building models and having the ORM compile them cost a seventh of a call.
"""

from datetime import UTC, datetime
from typing import Any

from django.db import connection, transaction

from runtime.history.backlog import Batch, stored_size
from runtime.history.entry import Entry
from runtime.store.models import Run, RunDetail, Tally

_FIXED = ("id", "slug", "release", "tool", "started_at", "gateway", "address", "client", "protocol", "caller")
_CHANGING = ("status", "code", "duration_ms", "count", "stale_at", "words", "size")
_PUT_RUN = f"""
    INSERT INTO {Run._meta.db_table} ({", ".join(f'"{column}"' for column in _FIXED + _CHANGING)})
    VALUES ({", ".join("%s" for _ in _FIXED + _CHANGING)})
    ON CONFLICT (id) DO UPDATE SET {", ".join(f'"{column}" = excluded."{column}"' for column in _CHANGING)}
"""
_PUT_DETAIL = f"""
    INSERT INTO {RunDetail._meta.db_table} (id, text) VALUES (%s, %s)
    ON CONFLICT (id) DO UPDATE SET text = excluded.text
"""
_ADD_TO_TALLY = f"""
    INSERT INTO {Tally._meta.db_table} AS tally (slug, span, start, tool, status, bin, calls)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (slug, span, start, tool, status, bin) DO UPDATE SET calls = tally.calls + excluded.calls
"""


def write(batch: Batch) -> int:
    """Returns about how many bytes it stored."""
    rows = [_row(entry) for entry in batch.entries]
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.executemany(_PUT_RUN, rows)
        cursor.executemany(_PUT_DETAIL, [(_key(entry), entry.detail) for entry in batch.entries])
        # In one order everywhere, so that two replicas cannot deadlock.
        cursor.executemany(_ADD_TO_TALLY, [(*key, calls) for key, calls in sorted(batch.tallies.items())])
    return sum(row[-1] for row in rows)


def _row(entry: Entry) -> tuple[Any, ...]:
    return (
        *(_key(entry), entry.slug, entry.release, entry.tool, _moment(entry.started_at)),
        *(entry.gateway, entry.address, entry.client, entry.protocol, entry.caller),
        *(entry.status, entry.code, entry.duration_ms, entry.count, _moment(entry.stale_at)),
        *(entry.words, stored_size(entry)),
    )


def _key(entry: Entry) -> str:
    """As Django stores a UUID in SQLite. PostgreSQL reads that form too."""
    return entry.id.replace("-", "")


def _moment(seconds: float | None) -> str | None:
    """As Django stores a time in SQLite. Its sessions with PostgreSQL are in UTC."""
    return None if seconds is None else str(datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None))
