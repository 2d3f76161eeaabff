"""The connections to one database."""

import asyncio
import logging
from contextlib import suppress

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from runtime.document.jsontext import JsonObject
from runtime.outbound import intake
from runtime.outbound.sql.dialect import CONNECT_SECONDS, Dialect
from runtime.outbound.sql.mysql import MySql
from runtime.outbound.sql.postgresql import PostgreSql
from runtime.outbound.sql.queries import Query, Rows, SqlFailed, StatementRefused
from runtime.outbound.sql.sqlite import Sqlite

_CONNECTIONS = 10
_DIALECTS: dict[str, Dialect] = {
    **dict.fromkeys(("postgresql", "postgres"), PostgreSql()),
    **dict.fromkeys(("mysql", "mariadb"), MySql()),
    "sqlite": Sqlite(),
}
_NOT_A_URL = (
    "The connection's secret is not a database URL. It looks like postgresql://user:password@host/name, "
    "mysql://user:password@host/name or sqlite:////path/to/file."
)

# It logs a traceback for each connection that a timeout closes.
logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)


class Pool:
    def __init__(self, url: str, read_only: bool) -> None:
        try:
            self._url = make_url(url.strip())
            self.dialect = _DIALECTS[self._url.get_backend_name().lower()]
        except (ArgumentError, ValueError, KeyError):
            raise SqlFailed(_NOT_A_URL) from None
        self._engine = create_async_engine(
            **self.dialect.engine_arguments(self._url, read_only),
            isolation_level="AUTOCOMMIT",
            pool_size=_CONNECTIONS,
            max_overflow=-1,
            pool_pre_ping=True,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            skip_autocommit_rollback=True,
        )
        # Not the pool's own limit, which never wakes a waiter when a connection fails, or is cancelled, as it opens.
        self._turns = asyncio.Semaphore(_CONNECTIONS)

    async def execute(self, query: Query) -> JsonObject:
        async with self._turns:
            return await self._execute(query)

    async def _execute(self, query: Query) -> JsonObject:
        connection = await self._connect()
        rows, is_reusable, driver = Rows(query.max_rows), False, None
        try:
            driver = (await connection.get_raw_connection()).driver_connection
            if self.dialect.own_table_query and not connection.info.get("is_checked"):
                await self.dialect.execute(
                    driver, Query(self.dialect.own_table_query, {}, query.read_only), found := Rows(1)
                )
                if found.as_json()["rows"]:
                    raise SqlFailed("This is Toolrail's own database, which a SQL step cannot use.")
                connection.info["is_checked"] = True
            is_reusable = await self.dialect.execute(driver, query, rows)
            intake.count(rows.size)
            return rows.as_json()
        except StatementRefused:
            is_reusable = True
            raise
        finally:
            if not is_reusable:
                with suppress(Exception):
                    async with asyncio.timeout(CONNECT_SECONDS):
                        await self.dialect.interrupt(driver, self._url)
                await connection.invalidate()
            await connection.close()

    async def aclose(self) -> None:
        await self._engine.dispose()

    async def _connect(self) -> AsyncConnection:
        try:
            return await self._engine.connect()
        except SqlFailed:
            raise
        except Exception as error:
            cause = getattr(error, "orig", error)
            message = "The database could not be reached, or refused the connection."
            raise SqlFailed(message, "08001", str(cause) or type(cause).__name__) from None
