"""Writes history's entries to the database.

In SQL of its own: building models and having the ORM compile them cost a seventh of a call.
"""

import time
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from django.db import connection

from runtime.history.backlog import Batch, stored_size
from runtime.history.entry import Entry
from runtime.store.models import HistoryWriter, Pipeline, Run, RunDetail, Tally
from runtime.store.transactions import short_transaction

_FIXED = (
    *("id", "project_id", "slug", "release", "tool", "started_at"),
    *("gateway", "address", "client", "protocol", "caller"),
)
_CHANGING = ("status", "code", "duration_ms", "count", "stale_at", "words", "size")
_PUT_RUNS = f"""
    INSERT INTO {Run._meta.db_table} ({", ".join(f'"{column}"' for column in _FIXED + _CHANGING)}) VALUES {{rows}}
    ON CONFLICT (id) DO UPDATE SET {", ".join(f'"{column}" = excluded."{column}"' for column in _CHANGING)}
"""
_PUT_DETAILS = f"""
    INSERT INTO {RunDetail._meta.db_table} (id, text) VALUES {{rows}}
    ON CONFLICT (id) DO UPDATE SET text = excluded.text
"""
_ADD_TO_TALLIES = f"""
    INSERT INTO {Tally._meta.db_table} AS tally (slug, span, start, tool, status, bin, calls) VALUES {{rows}}
    ON CONFLICT (slug, span, start, tool, status, bin) DO UPDATE SET calls = tally.calls + excluded.calls
"""
_CLAIM_BATCH = f"""
    INSERT INTO {HistoryWriter._meta.db_table} AS writer (id, last_batch, written_at) VALUES (%s, %s, %s)
    ON CONFLICT (id) DO UPDATE SET last_batch = excluded.last_batch, written_at = excluded.written_at
    WHERE writer.last_batch < excluded.last_batch
"""
_OWNERS = f"SELECT slug, project_id FROM {Pipeline._meta.db_table} WHERE slug IN ({{slugs}})"
# One statement for each row would hand the GIL to the event loop and back for each.
_ROWS_PER_STATEMENT = 50

Row = tuple[Any, ...]


def write(batch: Batch) -> int:
    """Returns about how many bytes it stored.

    A batch that is there already, as after a commit that went unanswered, is skipped.
    """
    with short_transaction(), connection.cursor() as cursor:
        cursor.execute(_CLAIM_BATCH, [batch.writer, batch.number, _moment(time.time())])
        return put(batch) if cursor.rowcount else 0


def put(batch: Batch) -> int:
    """Call it in a transaction that is sure not to count the batch twice."""
    _insert(_PUT_RUNS, rows := [_row(entry) for entry in batch.entries])
    _insert(_PUT_DETAILS, [(_key(entry), entry.detail) for entry in batch.entries])
    _insert(_ADD_TO_TALLIES, _tally_rows(batch))
    return sum(row[-1] for row in rows)


def _tally_rows(batch: Batch) -> list[Row]:
    """Counts are stored by slug. A call can outlast its pipeline, and another project may have the slug by then."""
    if not (slugs := list({key.slug for key in batch.tallies})):
        return []
    with connection.cursor() as cursor:
        cursor.execute(_OWNERS.format(slugs=", ".join(["%s"] * len(slugs))), slugs)
        owners = dict(cursor.fetchall())
    # In one order everywhere, so that two replicas cannot deadlock.
    counts = sorted(batch.tallies.items())
    return [(*key[:-1], calls) for key, calls in counts if owners.get(key.slug) == key.project_id]


def _insert(statement: str, rows: list[Row]) -> None:
    with connection.cursor() as cursor:
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            some = rows[start : start + _ROWS_PER_STATEMENT]
            places = ", ".join([f"({', '.join(['%s'] * len(some[0]))})"] * len(some))
            cursor.execute(statement.format(rows=places), list(chain.from_iterable(some)))


def _row(entry: Entry) -> Row:
    return (
        *(_key(entry), entry.project_id, entry.slug, entry.release, entry.tool, _moment(entry.started_at)),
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
