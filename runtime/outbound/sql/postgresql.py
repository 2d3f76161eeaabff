"""PostgreSQL, through libpq: psycopg's cursors stream only from statements that return rows."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGconn, PGresult
from sqlalchemy import URL

from runtime.document import limits
from runtime.document.jsontext import Json, as_text
from runtime.outbound.sql.dialect import CONNECT_SECONDS, OWN_TABLE, Dialect
from runtime.outbound.sql.queries import ROWS_AT_A_TIME, Query, Rows, SqlFailed, StatementRefused
from runtime.outbound.sql.statements import Parameter

Connection = psycopg.AsyncConnection[Any]

_INFERRED, _BOOL, _INT8, _INT4, _TEXT, _JSON, _NUMERIC, _JSONB = 0, 16, 20, 23, 25, 114, 1700, 3802
_FORMATS = "SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL standard_conforming_strings = on"
_TYPE_UNKNOWN = ("42P18", "42P08")
_ROWS = (ExecStatus.SINGLE_TUPLE, ExecStatus.TUPLES_CHUNK)
_DONE = (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK, ExecStatus.EMPTY_QUERY)
_TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_RANGES = ("int4", "int8", "num", "date", "ts", "tstz")


class _AsText(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).decode()


class _AsIsoText(Loader):
    """Python's own types have no room for `infinity`, `24:00` or months."""

    def load(self, data: Buffer) -> str:
        return re.sub(r"(:\d\d(?:\.\d+)?[+-]\d\d)$", r"\1:00", re.sub(r" (?=\d)", "T", bytes(data).decode(), count=1))


class PostgreSql(Dialect):
    version_query = "SELECT 'PostgreSQL ' || current_setting('server_version') AS version"
    own_table_query = f"SELECT 1 FROM pg_catalog.pg_class WHERE relname = '{OWN_TABLE}'"

    def engine_arguments(self, url: URL, read_only: bool) -> dict[str, Any]:
        defaults = {"connect_timeout": str(CONNECT_SECONDS), "application_name": "toolrail"}
        return {
            "url": url.set(drivername="postgresql+psycopg", query={**defaults, **url.query, "client_encoding": "utf8"})
        }

    async def execute(self, connection: Connection, query: Query, rows: Rows) -> bool:
        bound = _Bound(query)
        try:
            while True:
                try:
                    return await _in_transaction(connection, query, bound, rows)
                except StatementRefused as refused:
                    await _command(connection.pgconn, "ROLLBACK")
                    # Found while parsing, so nothing has run.
                    if refused.state not in _TYPE_UNKNOWN or not bound.take_as_text(str(refused)):
                        raise
        except psycopg.Error as error:
            raise SqlFailed("The connection to the database broke.", error.sqlstate or "08006", str(error)) from None

    async def interrupt(self, connection: Connection, url: URL) -> None:
        await connection.cancel_safe(timeout=CONNECT_SECONDS)


class _Bound:
    """Text goes without a type, so that the server reads it as whatever the column is: a date, a UUID, a decimal."""

    def __init__(self, query: Query) -> None:
        self._numbers: dict[Parameter, int] = {}
        self.values: list[Json] = []
        self.types: list[int] = []
        self.text = query.written_for("postgresql", self._mark).encode()

    def take_as_text(self, message: str) -> bool:
        named = re.search(r"\$(\d+)", message)
        position = int(named[1]) - 1 if named else -1
        if not 0 <= position < len(self.types) or self.types[position] != _INFERRED:
            return False
        self.types[position] = _TEXT
        return True

    def _mark(self, parameter: Parameter, value: Json) -> str:
        # One number for each name, or GROUP BY would not see that two expressions are the same.
        if parameter not in self._numbers:
            value = int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
            self.values.append(value)
            self.types.append(_TEXT if parameter.is_null_test else _type_of(value))
            self._numbers[parameter] = len(self.values)
        return f"${self._numbers[parameter]}"


def _type_of(value: Json) -> int:
    if isinstance(value, bool):
        return _BOOL
    if isinstance(value, int):
        return _INT4 if abs(value) < 2**31 else _INT8 if abs(value) < 2**63 else _NUMERIC
    return _NUMERIC if isinstance(value, float) else _INFERRED


def _encoded(value: Json, wanted_type: int) -> bytes | None:
    if value is None:
        return None
    text = _array(value) if isinstance(value, list) and wanted_type not in (_TEXT, _JSON, _JSONB) else as_text(value)
    if "\0" in text:
        raise StatementRefused("PostgreSQL cannot take text that holds a NUL character.", "22021")
    return text.encode()


def _array(value: Json) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    return "NULL" if value is None else '"' + re.sub(r'["\\]', r"\\\g<0>", as_text(value)) + '"'


async def _in_transaction(connection: Connection, query: Query, bound: _Bound, rows: Rows) -> bool:
    server = connection.pgconn
    # The server's own timeout is for when this process is gone. Ours comes first.
    timeout = f"SET LOCAL statement_timeout = {(query.timeout_ms or limits.TIMEOUT_MS) + 1000}"
    await _command(server, f"BEGIN{' READ ONLY' * query.read_only}; {timeout}; {_FORMATS}")
    wanted_types = await _wanted_types(server, bound)
    # With parameters, even none, the server refuses a second statement.
    server.send_query_params(bound.text, list(map(_encoded, bound.values, wanted_types)), bound.types)
    server.set_chunked_rows_mode(ROWS_AT_A_TIME)
    loader = _loader_for(connection)
    async for result in _results(server):
        if result.status in _ROWS and not rows.truncated:
            loader.set_pgresult(result)
            columns = [(result.fname(position) or b"").decode() for position in range(result.nfields)]
            rows.add(columns, loader.load_rows(0, result.ntuples, tuple))
            if rows.truncated and query.read_only:
                return False
        if result.command_status and not result.command_status.startswith(b"SELECT"):
            rows.affected = result.command_tuples
    await _command(server, "ROLLBACK" if query.read_only else "COMMIT")
    return True


async def _wanted_types(server: PGconn, bound: _Bound) -> list[int]:
    """Only the server knows whether a list is meant as an array or as JSON."""
    if not any(isinstance(value, list) for value in bound.values):
        return bound.types
    server.send_prepare(b"", bound.text, bound.types)
    [_] = [result async for result in _results(server)]
    server.send_describe_prepared(b"")
    [description] = [result async for result in _results(server)]
    return [description.param_type(position) for position in range(len(bound.values))]


def _loader_for(connection: Connection) -> psycopg.abc.Transformer:
    adapters = connection.adapters
    if adapters.get_loader(adapters.types["date"].oid, psycopg.pq.Format.TEXT) is not _AsIsoText:
        for name in _TIMES:
            adapters.register_loader(name, _AsIsoText)
        for name in _RANGES:
            adapters.register_loader(f"{name}range", _AsText)
            adapters.register_loader(f"{name}multirange", _AsText)
    return Transformer(connection)


async def _command(server: PGconn, text: str) -> None:
    server.send_query(text.encode())
    async for _ in _results(server):
        pass


async def _results(server: PGconn) -> AsyncIterator[PGresult]:
    """Raises the server's error only after its last result, which leaves the connection usable."""
    while server.flush():
        await _until_ready(server.socket, writing=True)
    refusal = None
    while True:
        while server.is_busy():
            await _until_ready(server.socket)
            server.consume_input()
        if (result := server.get_result()) is None:
            break
        if result.status in _ROWS + _DONE:
            yield result
        elif result.status == ExecStatus.FATAL_ERROR:
            refusal = refusal or _refusal(result)
        else:
            raise SqlFailed("The SQL step cannot run COPY to or from the client.", "0A000")
    if refusal:
        raise refusal


def _refusal(result: PGresult) -> SqlFailed:
    state, message, detail, hint = (
        (result.error_field(field) or b"").decode(errors="replace")
        for field in (
            DiagnosticField.SQLSTATE,
            DiagnosticField.MESSAGE_PRIMARY,
            DiagnosticField.MESSAGE_DETAIL,
            DiagnosticField.MESSAGE_HINT,
        )
    )
    if not state:
        return SqlFailed("The connection to the database broke.", "08006", result.get_error_message())
    return StatementRefused(message, state, f"{detail} {hint}")


async def _until_ready(socket: int, writing: bool = False) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    (loop.add_writer if writing else loop.add_reader)(socket, ready.set)
    try:
        await ready.wait()
    finally:
        (loop.remove_writer if writing else loop.remove_reader)(socket)
