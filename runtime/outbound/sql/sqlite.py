"""SQLite."""

import asyncio
import sqlite3
from pathlib import Path
from typing import Any

import aiosqlite
from sqlalchemy import URL, AsyncAdaptedQueuePool

from runtime.document import limits
from runtime.document.jsontext import Json, as_text
from runtime.outbound.sql.dialect import OWN_TABLE, Dialect
from runtime.outbound.sql.queries import ROWS_AT_A_TIME, Query, Rows, StatementRefused
from runtime.outbound.sql.statements import Parameter

# SQLite has no SQLSTATE. These are the standard's for the same faults.
_STATES = {sqlite3.SQLITE_CONSTRAINT: "23000", sqlite3.SQLITE_READONLY: "25006", sqlite3.SQLITE_AUTH: "42501"}
# These act on every connection of the process, Toolrail's own among them.
_SHARED_PRAGMAS = {"hard_heap_limit", "soft_heap_limit", "temp_store_directory", "data_store_directory"}


class _Confined(sqlite3.Connection):
    """Reaches its own file and no other."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.set_authorizer(_authorise)
        self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.VALUE_BYTES)
        self.text_factory = lambda data: data.decode(errors="replace")


def _authorise(action: int, subject: str | None, *rest: str | None) -> int:
    # VACUUM INTO attaches its file too.
    is_shared = action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in _SHARED_PRAGMAS
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH or is_shared else sqlite3.SQLITE_OK


class Sqlite(Dialect):
    version_query = "SELECT 'SQLite ' || sqlite_version() AS version"
    own_table_query = f"SELECT 1 FROM sqlite_master WHERE name = '{OWN_TABLE}'"

    def engine_arguments(self, url: URL, read_only: bool) -> dict[str, Any]:
        path = (url.database or ":memory:").removeprefix("file:")
        mode = "ro" if read_only or url.query.get("mode") == "ro" else "rwc"
        file = "file::memory:" if path == ":memory:" else Path(path).expanduser().absolute().as_uri()
        return {
            "url": URL.create("sqlite+aiosqlite", database=file, query={"mode": mode, "uri": "true"}),
            "poolclass": AsyncAdaptedQueuePool,
            "connect_args": {"factory": _Confined, "timeout": 10},
        }

    async def execute(self, connection: aiosqlite.Connection, query: Query, rows: Rows) -> bool:
        values: list[Json] = []

        def mark(parameter: Parameter, value: Json) -> str:
            is_too_large = isinstance(value, int) and abs(value) >= 2**63
            values.append(as_text(value) if is_too_large or isinstance(value, dict | list) else value)
            return "?"

        try:
            if query.read_only:
                # The file is open for reading only, but temporary tables would pass from one call to the next.
                await connection.execute_fetchall("PRAGMA query_only = ON")
            changes_before = connection.total_changes
            cursor = await connection.execute(query.written_for("sqlite", mark), values)
            while cursor.description and (batch := await cursor.fetchmany(ROWS_AT_A_TIME)):
                rows.add([column[0] for column in cursor.description], batch)
                if rows.truncated and query.read_only:
                    break
            # Python counts nothing for a statement that starts with WITH.
            rows.affected = (
                cursor.rowcount if cursor.rowcount >= 0 else connection.total_changes - changes_before or None
            )
            await cursor.close()
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            hint = ". A SQL step cannot reach other files, as ATTACH and VACUUM do." * (code == sqlite3.SQLITE_AUTH)
            raise StatementRefused(f"{error}{hint}", _STATES.get(code, "HY000")) from None
        return not connection.in_transaction

    async def interrupt(self, connection: aiosqlite.Connection, url: URL) -> None:
        # Repeated, because it does nothing to a statement that the connection's thread has not begun yet.
        idle = asyncio.ensure_future(connection.cursor())
        while not idle.done():
            await connection.interrupt()
            await asyncio.wait([idle], timeout=0.05)
