"""PostgreSQL.

From a session's first statement until its reset, a transaction is always open: each one ends in the same packet that
begins the next. This makes a pooler such as PgBouncer keep the session on one server connection, so no other client can
get that connection while it has the session's settings.
"""

import time
from contextlib import suppress
from typing import Any, Self

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, TransactionStatus

from runtime.document import limits
from runtime.document.jsontext import Json
from runtime.outbound.sql.connection import (
    CONNECT_SECONDS,
    OWN_TABLE,
    Connection,
    Isolation,
    NotRolledBack,
    own_database,
)
from runtime.outbound.sql.effects import Effects
from runtime.outbound.sql.libpq import command, command_and_then, results
from runtime.outbound.sql.postgresql_login import connect
from runtime.outbound.sql.postgresql_values import WITHOUT_ZONE, Bindings, encoded, register_loaders
from runtime.outbound.sql.queries import ConnectionLost, Query, Rows, StatementRefused, is_zoned_time
from runtime.outbound.sql.urls import DatabaseUrl

_FORMATS = (
    "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL standard_conforming_strings = on; "
    "SET LOCAL client_encoding = utf8"
)
# The transaction that stays open between statements holds no locks, so the server need not time it out.
_KEEP_OPEN = "SET LOCAL idle_in_transaction_session_timeout = 0"
# The equivalent of DISCARD ALL, which cannot run inside a transaction. Outside one, a pooler could send it to another
# connection.
_RESET = (
    "ROLLBACK; BEGIN; RESET ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; CLOSE ALL; DEALLOCATE ALL; UNLISTEN *; "
    "SELECT pg_catalog.pg_advisory_unlock_all(); DISCARD TEMP; DISCARD SEQUENCES; COMMIT"
)
# Before version 16, a statement can write large objects in a read-only transaction, or reset it to read-write.
_READ_ONLY_HOLDS_FROM = 160_000
_HAS_WRITTEN = "SELECT pg_catalog.txid_current_if_assigned() IS NOT NULL"
_HAS_WRITTEN_SINCE_SAVEPOINT = (
    "SELECT count(*) > {} FROM pg_catalog.pg_locks WHERE locktype = 'transactionid' AND pid = pg_backend_pid()"
)
_CANCELLED = "57014"
# Up to here, reading and dropping the rows past `maxRows` is quicker than a second connection that cancels them.
_ROWS_TO_DROP = 2_000
_QUICK_SECONDS = 0.05  # and only from a statement that has taken no longer than this


class PostgreSql(Connection):
    dialect = "postgresql"
    version_query = "SELECT 'PostgreSQL ' || current_setting('server_version') AS version"

    def __init__(self, driver: psycopg.AsyncConnection[Any], opening: str) -> None:
        super().__init__()
        self._driver = driver
        self._server = driver.pgconn
        self._opening = opening  # the statement that each session begins with, if any
        self._needs_reset = False
        self._has_own_timeout = False  # the flow has set statement_timeout
        register_loaders(driver.adapters)

    @classmethod
    async def open(cls, url: DatabaseUrl, may_write: bool) -> Self:
        connection = cls(*await connect(url))
        try:
            if await command(connection._server, f"SELECT 1 FROM pg_catalog.pg_class WHERE relname = '{OWN_TABLE}'"):
                raise own_database()
        except BaseException:
            connection._server.finish()
            raise
        return connection

    @classmethod
    def require_allowed(cls, query: Query, effects: Effects, in_transaction: bool) -> None:
        """Does nothing, because PostgreSQL enforces these rules itself."""

    @classmethod
    def commits_by_itself(cls, effects: Effects) -> bool:
        return False

    async def start(self, query: Query, effects: Effects) -> None:
        await self._begin(f"BEGIN{' READ ONLY' * query.read_only}; {self._settings_for(query)}")

    async def execute(self, query: Query, effects: Effects) -> Rows:
        self._needs_reset |= not effects.is_plain_read
        self._has_own_timeout |= effects.is_setting and "statement_timeout" in query.text.lower()
        bindings = Bindings(query)
        while True:
            if self.depth:
                read_only = "; SET LOCAL transaction_read_only = on" * query.read_only
                await self.command(f"SAVEPOINT statement; {self._settings_for(query)}{read_only}")
            try:
                rows = await self._rows(query, bindings)
                if self.depth:
                    await self._leave_savepoint(query, effects)
                return rows
            except StatementRefused as refused:
                if self.depth:
                    await self._undo_statement()
                # A wrong or unknown type is found while parsing, so nothing has run and it is safe to try again.
                if not bindings.adjust(refused):
                    if not self.depth:
                        await self.rollback()
                    raise
                if not self.depth:
                    await self.start(query, effects)

    async def keep_settings(self) -> None:
        # A rollback would undo them, so the transaction is committed, once it is known to have written nothing.
        if self._server.transaction_status == TransactionStatus.INTRANS:
            try:
                await self._require_no_write(_HAS_WRITTEN)
            except StatementRefused:
                await self.rollback()
                raise
            await self.commit()
        else:
            await self.rollback()

    async def begin(self, isolation: Isolation) -> None:
        await self._begin(f"BEGIN ISOLATION LEVEL {isolation}")

    async def command(self, text: str) -> None:
        await command(self._server, text)

    async def commit(self) -> None:
        try:
            await command_and_then(self._server, b"COMMIT", [b"BEGIN", _KEEP_OPEN.encode()])
        except psycopg.Error as error:
            raise ConnectionLost(str(error)) from None

    async def rollback(self) -> None:
        await self._begin(f"BEGIN; {_KEEP_OPEN}")

    async def reset(self) -> bool:
        await self.command(_RESET if self._needs_reset else "ROLLBACK")
        self._needs_reset = self._has_own_timeout = False
        return True

    async def close(self) -> None:
        try:
            if self._server.transaction_status == TransactionStatus.ACTIVE:
                with suppress(psycopg.Error):
                    await self._driver.cancel_safe(timeout=CONNECT_SECONDS)
        finally:
            await self._driver.close()

    async def _begin(self, text: str) -> None:
        if self._server.transaction_status != TransactionStatus.IDLE:
            text = f"ROLLBACK; {text}"
        elif self._opening:
            text, self._needs_reset = f"BEGIN; {self._opening}; COMMIT; {text}", True
        await self.command(text)

    async def _rows(self, query: Query, bindings: Bindings) -> Rows:
        server, rows, loader, dropped = self._server, Rows(query.max_rows), None, 0
        slow_at, is_cancelled = time.monotonic() + _QUICK_SECONDS, False
        try:
            values = [
                encoded(await self._in_session_zone(value) if wanted in WITHOUT_ZONE else value, wanted)
                for value, wanted in zip(bindings.values, await self._wanted_types(bindings), strict=True)
            ]
            # The extended query protocol makes the server refuse a second statement.
            server.send_query_params(bindings.text, values, bindings.types)
            server.set_single_row_mode()
            async for result in results(server):
                if result.status != ExecStatus.SINGLE_TUPLE:
                    if result.command_status and not result.command_status.startswith(b"SELECT"):
                        rows.affected = result.command_tuples
                elif not rows.truncated:
                    if is_first := loader is None:
                        loader = Transformer(self._driver)
                        rows.name_columns([(result.fname(at) or b"").decode() for at in range(result.nfields)])
                    assert loader
                    loader.set_pgresult(result, set_loaders=is_first)
                    rows.add(loader.load_row(0, tuple))
                dropped += rows.truncated
                if (
                    dropped
                    and query.read_only
                    and not is_cancelled
                    and (dropped > _ROWS_TO_DROP or time.monotonic() > slow_at)
                ):
                    is_cancelled = True
                    await self._driver.cancel_safe(timeout=CONNECT_SECONDS)
        except StatementRefused as refused:
            if refused.state != _CANCELLED or not is_cancelled:
                raise
        except psycopg.Error as error:
            raise ConnectionLost(str(error)) from None
        if server.transaction_status == TransactionStatus.IDLE:
            raise NotRolledBack
        return rows

    async def _wanted_types(self, bindings: Bindings) -> list[int]:
        """Only the server knows whether a list is meant as an array or as JSON, and whether a time keeps its zone."""
        if not any(isinstance(value, list) or is_zoned_time(value) for value in bindings.values):
            return bindings.types
        self._server.send_prepare(b"", bindings.text, bindings.types)
        [_] = [result async for result in results(self._server)]
        self._server.send_describe_prepared(b"")
        [description] = [result async for result in results(self._server)]
        return [description.param_type(position) for position in range(len(bindings.values))]

    async def _in_session_zone(self, value: Json) -> Json:
        """Reading a timestamp without a zone, the server would drop the offset and say nothing."""
        if isinstance(value, list):
            return [await self._in_session_zone(member) for member in value]
        if not is_zoned_time(value):  # which has no quote, so it can be written into a statement
            return value
        return (await command(self._server, f"SELECT '{value}'::timestamptz::timestamp") or b"").decode()

    async def _leave_savepoint(self, query: Query, effects: Effects) -> None:
        if self._server.transaction_status == TransactionStatus.INERROR:  # its surplus rows were cancelled
            await self._undo_statement()
            return
        if query.read_only and not effects.is_plain_read:
            # The transaction and each open savepoint hold one such lock once anything inside them has written.
            await self._require_no_write(_HAS_WRITTEN_SINCE_SAVEPOINT.format(self.depth))
        await self.command("RELEASE statement")

    async def _undo_statement(self) -> None:
        await self.command("ROLLBACK TO statement; RELEASE statement")

    async def _require_no_write(self, has_written: str) -> None:
        if self._server.server_version < _READ_ONLY_HOLDS_FROM and await command(self._server, has_written) == b"t":
            raise StatementRefused("cannot write in a read-only transaction", "25006")

    def _settings_for(self, query: Query) -> str:
        if self._has_own_timeout:
            return _FORMATS
        # The server's timeout is a second longer than ours, so it applies only if this process has died.
        return f"SET LOCAL statement_timeout = {(query.timeout_ms or limits.TIMEOUT_MS) + 1000}; {_FORMATS}"
