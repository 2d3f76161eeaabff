"""MySQL and MariaDB."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import aiomysql
from pymysql.constants import FIELD_TYPE

from runtime.outbound.sql.connection import Connection, Isolation, NotRolledBack
from runtime.outbound.sql.effects import Effects
from runtime.outbound.sql.mysql_login import connect
from runtime.outbound.sql.mysql_values import WRONG_VALUE, Bindings
from runtime.outbound.sql.queries import ConnectionLost, Query, Rows, SqlFailed, StatementRefused
from runtime.outbound.sql.urls import DatabaseUrl

_CLIENT_ERRORS = range(2000, 3000)
_CONNECTION_ENDING = (1053, 1927, 4031)  # the server shut down, killed the connection or timed it out
_RECORD_CHANGED = 1020  # MariaDB's serialization failure, which has no SQLSTATE of its own
_COM_RESET_CONNECTION = 0x1F
_ROWS_PER_YIELD = 500
_READING = ("SELECT", "WITH", "VALUES", "TABLE", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "ANALYZE", "DO", "CALL")
_ESCAPES_READ_ONLY = re.compile(r"\bINTO (OUT|DUMP)FILE\b|^ANALYZE (?!SELECT|FORMAT)|\b(SET|NEXT)VAL\b|\bNEXT VALUE\b")
_BEYOND_SESSION = re.compile(r"(^SET|,) ?(@@)?(GLOBAL|PERSIST\w*)\b|(^SET|,) ?PASSWORD ?(FOR\b|=)|^RESET\b")
_INCOMPLETE_ROLLBACK = 1196
_NOT_TRANSACTIONAL = "A table's storage engine, such as MyISAM, could not roll the statement back."
_ROWS_WRITTEN = "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_write', 'Handler_update', 'Handler_delete')"
_TEMPORARY = re.compile(r"(CREATE( OR REPLACE)?|DROP) TEMPORARY TABLE\b")


class _Cursor(aiomysql.SSCursor):  # type: ignore[misc]
    async def _show_warnings(self, connection: Any) -> None:
        """The driver would turn them into Python warnings, which hold the values and go to the server's log."""


class MySql(Connection):
    dialect = "mysql"
    version_query = "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', '', 'MySQL '), VERSION()) AS version"

    def __init__(self, driver: Any, url: DatabaseUrl) -> None:
        super().__init__()
        self._driver = driver
        self._url = url
        self._is_mariadb = "MariaDB" in driver.server_version
        self._read_only = "tx_read_only" if self._is_mariadb else "transaction_read_only"
        self._can_be_reset = True
        self._is_busy = False

    @classmethod
    async def open(cls, url: DatabaseUrl, may_write: bool) -> Self:
        return cls(*await connect(url))

    @classmethod
    def require_allowed(cls, query: Query, effects: Effects, in_transaction: bool) -> None:
        is_setting = effects.is_setting and not _BEYOND_SESSION.search(effects.code)
        is_reading = (effects.verb in _READING or is_setting) and not _ESCAPES_READ_ONLY.search(effects.code)
        is_reading &= not effects.has_hidden_code
        # A compound statement, SET STATEMENT and EXECUTE can each turn the session's read-only mode off.
        # So can a procedure, where the transaction around it is not read-only.
        if query.read_only and (not is_reading or (in_transaction and effects.verb == "CALL")):
            raise StatementRefused("This statement may write.", "25006")
        if effects.verb not in ("CREATE", "BEGIN") and re.search(r"\bROW_COUNT ?\(", effects.code):
            raise StatementRefused("ROW_COUNT() does not outlast its step. Read that step's rowCount.", "0A000")
        if effects.verb == "LOCK":
            raise StatementRefused("A table lock does not outlast its step. Use a Transaction step.", "0A000")
        stays_inside = is_reading or effects.is_about_rows or _TEMPORARY.match(effects.code)
        if in_transaction and (not stays_inside or "AUTOCOMMIT" in effects.code):
            message = "This statement would commit the transaction early. Move it out of the Transaction step."
            raise StatementRefused(message, "25001")

    @classmethod
    def commits_by_itself(cls, effects: Effects) -> bool:
        return not effects.is_about_rows

    async def start(self, query: Query, effects: Effects) -> None:
        await self._set(query.read_only, _select_limit(query))

    async def execute(self, query: Query, effects: Effects) -> Rows:
        # A reset keeps the current database and role, which these can change.
        self._can_be_reset &= effects.is_about_rows or (effects.verb == "SET" and "ROLE" not in effects.code)
        bindings = Bindings(query)
        while True:
            await self._before(query, effects)
            refusal, written_before = None, await self._rows_written(query, effects)
            try:
                rows, messages = await self._rows(query, bindings)
            except StatementRefused as refused:
                if refused.is_conflict:
                    await self.rollback()
                    raise
                refusal, messages = refused, [str(refused)]
            # A procedure may have committed a part of its work, so it is never run twice.
            is_worth_repeating = effects.is_about_rows and bindings.adjust(messages)
            refusal = bindings.refusal(messages) or refusal
            if written_before != await self._rows_written(query, effects):
                refusal = StatementRefused("The statement tried to write.", "25006")
            await self._after(query, effects, undo=is_worth_repeating or refusal is not None)
            if not is_worth_repeating:
                if refusal:
                    raise refusal
                return rows

    async def begin(self, isolation: Isolation) -> None:
        await self._set(read_only=False, select_limit="DEFAULT")
        await self.command(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
        # This makes InnoDB join the transaction now. If it joined after a savepoint, rolling back to that savepoint
        # would drop its locks.
        await self.command("START TRANSACTION WITH CONSISTENT SNAPSHOT")

    async def command(self, text: str) -> None:
        with _translated():
            await self._driver.query(text)

    async def commit(self) -> None:
        await self.command("COMMIT AND NO CHAIN NO RELEASE")

    async def rollback(self) -> None:
        await self._undo("ROLLBACK AND NO CHAIN NO RELEASE")

    async def reset(self) -> bool:
        if self._can_be_reset:
            with _translated():
                await self._driver._execute_command(_COM_RESET_CONNECTION, b"")
                await self._driver._read_ok_packet()
        return self._can_be_reset

    async def close(self) -> None:
        thread = self._driver.thread_id()
        if not self._is_busy:
            with suppress(OSError):
                await self._driver.ensure_closed()
        self._driver.close()
        if self._is_busy:
            other, _ = await connect(self._url)
            try:
                await other.query(f"KILL {int(thread)}")
            finally:
                await other.ensure_closed()

    async def _set(self, read_only: bool, select_limit: str) -> None:
        """Resets the modes that an earlier statement may have changed. Escaping depends on NAMES."""
        # Read-only is set for the session, because CREATE and DROP end a transaction before they run.
        await self.command(
            f"SET NAMES utf8mb4, SESSION autocommit = {read_only:d}, SESSION {self._read_only} = {read_only:d}, "
            f"SESSION sql_select_limit = {select_limit}"
        )

    async def _before(self, query: Query, effects: Effects) -> None:
        if self.depth:
            await self.command(f"SET NAMES utf8mb4, SESSION sql_select_limit = {_select_limit(query)}")
            await self.command("SAVEPOINT statement")
        elif query.read_only and effects.verb == "CALL":
            # Inside an XA transaction, a procedure can neither commit nor begin a transaction that may write.
            await self.command(f"XA START {self._xid}")

    async def _after(self, query: Query, effects: Effects, undo: bool) -> None:
        if self.depth:
            try:
                # An open transaction cannot be made read-only, so whatever a stored function wrote is undone.
                is_undone = undo or (query.read_only and not effects.is_plain_read)
                ending = self.command if query.read_only or not is_undone else self._undo
                await ending("ROLLBACK TO statement" if is_undone else "RELEASE SAVEPOINT statement")
            except StatementRefused:
                raise NotRolledBack from None
        elif query.read_only and effects.verb == "CALL":
            await self.command(f"XA END {self._xid}")
            await self.command(f"XA ROLLBACK {self._xid}")
        elif undo and not query.read_only:
            await self.rollback()

    async def _undo(self, command: str) -> None:
        await self.command(command)
        if any(code == _INCOMPLETE_ROLLBACK for _, code, _ in await self._warnings()):
            raise NotRolledBack(_NOT_TRANSACTIONAL)

    async def _warnings(self) -> Sequence[tuple[str, int, str]]:
        with _translated():
            return (self._driver._result.warning_count and await self._driver.show_warnings()) or ()

    async def _rows_written(self, query: Query, effects: Effects) -> object:
        """Reads MariaDB's write counters, to detect a write by a read-only statement inside a transaction.

        The server does not refuse such a write itself. MySQL's counters are no use, because they include its own
        temporary tables.
        """
        if not (self.depth and query.read_only and self._is_mariadb) or effects.is_plain_read:
            return None
        await self.command(f"SET STATEMENT sql_select_limit = 3 FOR {_ROWS_WRITTEN}")
        return self._driver._result.rows

    @property
    def _xid(self) -> str:
        return f"'toolrail-{int(self._driver.thread_id())}'"

    async def _rows(self, query: Query, bindings: Bindings) -> tuple[Rows, list[str]]:
        """Returns the rows, and the server's warnings about values that it converted."""
        rows, (text, values) = Rows(query.max_rows), bindings.written()
        cursor = await self._driver.cursor(_Cursor)
        self._is_busy = True
        try:
            with _translated():
                await cursor.execute(text, values)
                if cursor.description is None:
                    rows.affected = cursor.rowcount
                else:
                    rows.name_columns([column[0] for column in cursor.description])
                    bits = {at for at, column in enumerate(cursor.description) if _is_one_bit(column)}
                    while (row := await cursor.fetchone()) is not None:
                        rows.add(_with_bits_as_numbers(row, bits) if bits else row)
                        if cursor.rownumber % _ROWS_PER_YIELD == 0:
                            await asyncio.sleep(0)  # The driver never yields while its buffer has data.
                if rows.truncated and re.search(r"(?i)\bRETURNING\b", text):
                    rows.affected = cursor.rownumber
                await cursor.close()
                warnings = await self._warnings() if values else ()
        except StatementRefused:
            self._is_busy = False
            raise
        self._is_busy = False
        return rows, [message for _, code, message in warnings if code in WRONG_VALUE]


def _is_one_bit(column: Sequence[object]) -> bool:
    """BIT(1) is the boolean of Hibernate and of others. As base64, its false would be a text that is not empty."""
    return column[1] == FIELD_TYPE.BIT and column[3] == 1


def _with_bits_as_numbers(row: Sequence[Any], bits: set[int]) -> list[object]:
    # A column sends the byte 0 or 1, and a function of it such as MAX sends the digit.
    return [cell[-1] & 1 if at in bits and cell else cell for at, cell in enumerate(row)]


def _select_limit(query: Query) -> str:
    """Makes the server stop a read one row past `max_rows`. A statement that may write must run to its end."""
    return str(query.max_rows + 1) if query.read_only and query.max_rows else "DEFAULT"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (aiomysql.Error, OSError) as error:
        raise _failure(error) from None


def _failure(error: Exception) -> SqlFailed:
    code, message = (*error.args, "", "")[:2]
    if isinstance(error, OSError) or not isinstance(code, int) or code in _CLIENT_ERRORS or code in _CONNECTION_ENDING:
        return ConnectionLost(str(error))
    return StatementRefused(message, "40001" if code == _RECORD_CHANGED else getattr(error, "sqlstate", None))
