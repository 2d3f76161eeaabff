"""MySQL and MariaDB."""

import asyncio
import json
import re
import ssl
from functools import partial
from typing import Any

import aiomysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import decoders
from sqlalchemy import URL

from runtime.document.jsontext import Json, as_text
from runtime.outbound.sql.dialect import CONNECT_SECONDS, Dialect
from runtime.outbound.sql.queries import ROWS_AT_A_TIME, Query, Rows, SqlFailed, StatementRefused
from runtime.outbound.sql.statements import Parameter

# A TIME stays text: Python would make a duration of it.
_DECODERS = {kind: decode for kind, decode in decoders.items() if kind != FIELD_TYPE.TIME} | {
    FIELD_TYPE.JSON: json.loads
}
_CLIENT_ERRORS = range(2000, 3000)
_OPTIONS = ("unix_socket", "ssl", "ssl_ca", "ssl_cert", "ssl_key", "charset")


class _Cursor(aiomysql.SSCursor):  # type: ignore[misc]
    async def _show_warnings(self, connection: Any) -> None:
        """The driver would turn them into Python warnings, which hold the values and go to the server's log."""


class MySql(Dialect):
    version_query = "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', '', 'MySQL '), VERSION()) AS version"

    def engine_arguments(self, url: URL, read_only: bool) -> dict[str, Any]:
        # One that was quietly ignored might have been the one that asks for TLS.
        if unknown := [name for name in url.query if name not in _OPTIONS]:
            raise SqlFailed(f"A MySQL URL takes the options {', '.join(_OPTIONS)}, and not {unknown[0]}.")
        return {"url": "mysql+aiomysql://", "async_creator": partial(_connect, url)}

    async def execute(self, connection: Any, query: Query, rows: Rows) -> bool:
        values: list[Json] = []

        def mark(parameter: Parameter, value: Json) -> str:
            values.append(as_text(value) if isinstance(value, dict | list) else value)
            return "%s"

        text = query.written_for("mysql", mark, lambda plain: plain.replace("%", "%%"))
        cursor = await connection.cursor(_Cursor)
        try:
            if query.read_only:
                # For the session, because CREATE and DROP end a transaction before they run.
                await cursor.execute("SET SESSION TRANSACTION READ ONLY")
            await cursor.execute(text, tuple(values))
            if cursor.description is None:
                rows.affected = cursor.rowcount
            while cursor.description and (batch := await cursor.fetchmany(ROWS_AT_A_TIME)):
                rows.add([column[0] for column in cursor.description], batch)
                if rows.truncated and query.read_only:
                    return False
                # The driver does not give way while it has data in its buffer.
                await asyncio.sleep(0)
            if rows.truncated and re.search(r"(?i)\bRETURNING\b", text):
                rows.affected = cursor.rownumber
            await cursor.close()
        except aiomysql.Error as error:
            code, message = (*error.args, "", "")[:2]
            if not isinstance(code, int) or code in _CLIENT_ERRORS:
                raise SqlFailed("The connection to the database broke.", "08006", str(error)) from None
            raise StatementRefused(message, getattr(error, "sqlstate", None)) from None
        return not connection.get_transaction_status()

    async def interrupt(self, connection: Any, url: URL) -> None:
        thread = connection.thread_id()
        connection.close()
        other = await _connect(url)
        try:
            await other.query(f"KILL {int(thread)}")
        finally:
            await other.ensure_closed()


async def _connect(url: URL) -> Any:
    options = {name: values[-1] for name, values in url.normalized_query.items()}
    connection = aiomysql.Connection(
        host=url.host or "localhost",
        port=url.port or 3306,
        user=url.username,
        password=url.password or "",
        db=url.database,
        unix_socket=options.get("unix_socket"),
        ssl=_tls(options),
        charset="utf8mb4",
        conv=_DECODERS,
        autocommit=True,
        client_flag=CLIENT.FOUND_ROWS,  # so that an UPDATE counts the rows that it matched, as elsewhere
    )
    # The driver always asks for this, and it has no public way to connect but `ping`.
    connection.client_flag &= ~CLIENT.MULTI_STATEMENTS
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await connection.ping(reconnect=True)
    except BaseException:
        connection.close()
        raise
    if _wants_tls(options) and not connection.server_capabilities & CLIENT.SSL:
        connection.close()
        raise SqlFailed("The URL asks for TLS, and the server does not offer it.", "08001")
    return connection


def _wants_tls(options: dict[str, str]) -> bool:
    return "ssl_ca" in options or "ssl_cert" in options or options.get("ssl", "0").lower() not in ("0", "false")


def _tls(options: dict[str, str]) -> ssl.SSLContext | None:
    if not _wants_tls(options):
        return None
    context = ssl.create_default_context(cafile=options.get("ssl_ca"))
    if "ssl_cert" in options:
        context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
    return context
