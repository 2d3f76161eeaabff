"""One database session: the statements that follow each other on one connection, and their transaction."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runtime.document.jsontext import JsonObject
from runtime.outbound import fetched_bytes, writes
from runtime.outbound.sql.carried_settings import Settings, read_back, with_setting
from runtime.outbound.sql.connection import Connection, Isolation, NotRolledBack
from runtime.outbound.sql.effects import Effects, effects_of
from runtime.outbound.sql.pools import Pool
from runtime.outbound.sql.queries import ConnectionLost, Query, Rows, SqlFailed, StatementRefused
from runtime.outbound.sql.slots import Slot, Spare
from runtime.outbound.writes import State, Write

USE_TRANSACTION = (
    "A SQL step cannot begin or end a transaction. Put the steps that belong together inside a Transaction step."
)
_LOST = (
    "What earlier steps had set up in the database session was lost, because the run waited, a step was stopped or a "
    "connection broke. This statement was not run without it. After a wait, run those statements again first."
)


class _Lease(NamedTuple):
    pool: Pool
    slot: Slot
    connection: Connection


@dataclass(eq=False)
class Transaction:
    """The state of one Transaction step. The database transaction begins only with the step's first statement."""

    isolation: Isolation
    writes: list[Write] = field(default_factory=list)
    settings_before: Settings | None = None  # the session's settings, to restore on rollback
    failure: SqlFailed | None = None  # why the database aborted it


class Session:
    def __init__(self, pipeline: str, settings: Settings, spare_in: Callable[[Pool], Spare | None]) -> None:
        self.settings = settings  # statements such as SET ROLE, which any new connection of this session runs first
        self.transactions: list[Transaction] = []  # the outermost first; the others are savepoints
        self.reset: asyncio.Task[None] | None = None  # the background reset of the last connection that it released
        self._pipeline = pipeline
        self._spare_in = spare_in
        self._lease: _Lease | None = None
        self._has_state = False
        self._setup: set[str] = set()  # the statements that may have set up state that `settings` cannot replay
        # What was lost when a connection had to be closed.
        self._lost_setup: set[str] = set()
        self._has_lost_last_insert = False

    @property
    def is_connected(self) -> bool:
        return self._lease is not None

    async def execute(self, pool: Pool, query: Query, is_last: bool) -> JsonObject:
        """`is_last` says that no later statement can need what this one leaves in the session."""
        effects = effects_of(query.text, pool.kind.dialect)
        if effects.controls_transaction:
            raise SqlFailed(USE_TRANSACTION, "25001")
        if self.transactions and effects.code.startswith("SET TRANSACTION"):
            raise SqlFailed("Choose the Isolation in the Transaction step, and Read-only in each SQL step.", "25001")
        lacks_setup = self._lost_setup and query.text not in self._lost_setup
        if lacks_setup or (self._has_lost_last_insert and effects.reads_last_insert):
            raise SqlFailed(_LOST, "08003")
        pool.kind.require_allowed(query, effects, bool(self.transactions))
        is_write = not (query.read_only or effects.is_plain_read)
        own_writes = [writes.begin()] if is_write else []
        try:
            async with asyncio.timeout(query.timeout_ms and query.timeout_ms / 1000):
                with self._closing_on_failure():
                    rows = await self._run(pool, query, effects, own_writes, is_last)
                    if effects.is_setting and not is_last:
                        await self._remember_setting(pool, query, effects)
        except (TimeoutError, SqlFailed) as error:
            failure = error if isinstance(error, SqlFailed) else _too_slow(query)
            _mark(own_writes, "uncommitted", "unknown" if isinstance(error, NotRolledBack) else "none")
            failure.is_outcome_unknown |= any(write.state == "unknown" for write in own_writes)
            raise failure from None
        finally:
            if not self.transactions and (is_last or not self._has_state):
                self.release()
        if effects.may_prepare_session:
            self._setup.add(query.text)
            self._lost_setup.discard(query.text)
        self._has_lost_last_insert &= effects.verb not in ("INSERT", "REPLACE")
        fetched_bytes.count(rows.size)
        return rows.as_json()

    def saved(self) -> JsonObject:
        """For a durable run, which may go on in another process."""
        settings = [[key, query.text, query.parameters] for key, query in self.settings.items()]
        return {"settings": settings, "setup": sorted(self._setup)}

    def restore(self, saved: JsonObject) -> None:
        self.settings = {key: Query(text, parameters) for key, text, parameters in saved["settings"]}
        self._setup, self._lost_setup, self._has_lost_last_insert = set(saved["setup"]), set(saved["setup"]), True

    async def commit(self) -> None:
        """Commits the innermost transaction."""
        transaction = self.transactions[-1]
        if failure := self.transactions[0].failure:
            raise failure
        if not self._lease or (connection := self._lease.connection).depth < len(self.transactions):
            return
        with self._closing_on_failure():
            connection.depth -= 1
            if connection.depth:
                await connection.command(f"RELEASE SAVEPOINT level_{connection.depth}")
                self.transactions[-2].writes += transaction.writes
                transaction.writes = []
            else:
                await _commit(connection, transaction.writes)
        transaction.settings_before = None

    def begin(self, isolation: Isolation) -> None:
        self.transactions.append(Transaction(isolation, settings_before=self.settings))

    async def rollback(self) -> None:
        if self._lease and (connection := self._lease.connection).depth == len(self.transactions):
            with self._closing_on_failure():
                connection.depth -= 1
                if not connection.depth:
                    await connection.rollback()
                elif not self.transactions[0].failure:
                    await connection.command(f"ROLLBACK TO SAVEPOINT level_{connection.depth}")
                    await connection.command(f"RELEASE SAVEPOINT level_{connection.depth}")

    def end_transaction(self) -> None:
        """Ends the innermost transaction. If it is still open, this closes the connection, which rolls it back."""
        if self._lease and self._lease.connection.depth == len(self.transactions):
            self._drop(SqlFailed("The transaction was stopped.", "40000"))
        transaction = self.transactions.pop()
        _mark(transaction.writes, "uncommitted", "none")
        if transaction.settings_before is not None:
            self.settings = transaction.settings_before

    def release(self) -> None:
        if self._lease:
            (pool, slot, connection), self._lease, self._has_state = self._lease, None, False
            self.reset = pool.give_back(connection, slot)

    async def _run(self, pool: Pool, query: Query, effects: Effects, own_writes: list[Write], is_last: bool) -> Rows:
        if self.transactions:
            return await self._in_transaction(pool, query, effects, own_writes)
        return await self._outside_transaction(pool, query, effects, own_writes, is_last)

    async def _remember_setting(self, pool: Pool, query: Query, effects: Effects) -> None:
        dialect = pool.kind.dialect
        is_local = bool(self.transactions) and re.search(r"^SET LOCAL\b|\bTRUE ?\)", effects.code)
        if (is_local and dialect == "postgresql") or (effects.verb == "PRAGMA" and not query.read_only):
            return
        if reader := read_back(query, effects, dialect):
            rows = await self._run(pool, reader.query, effects_of(reader.query.text, dialect), [], is_last=False)
            query = reader.setting_for(rows.as_json()["rows"][0])
        self.settings = with_setting(self.settings, query, effects_of(query.text, dialect))

    async def _outside_transaction(
        self, pool: Pool, query: Query, effects: Effects, own_writes: list[Write], is_last: bool
    ) -> Rows:
        connection = await self._connection(pool, query, lambda each: each.start(query, effects))
        self._has_state |= not effects.is_plain_read
        _mark(own_writes, "none", "unknown" if pool.kind.commits_by_itself(effects) else "uncommitted")
        try:
            rows = await connection.execute(query, effects)
        except StatementRefused:
            _mark(own_writes, "unknown", "done")  # A procedure may have committed a part of its work.
            raise
        if not query.read_only:
            await _commit(connection, own_writes)
        elif self._has_state and not is_last:
            await connection.keep_settings()
        return rows

    async def _in_transaction(self, pool: Pool, query: Query, effects: Effects, own_writes: list[Write]) -> Rows:
        outermost = self.transactions[0]
        if outermost.failure:
            raise StatementRefused("An earlier step's failure has rolled the transaction back.", "25P02")
        if not self._lease or not (connection := self._lease.connection).depth:
            connection = await self._connection(pool, query, lambda each: each.begin(outermost.isolation))
            connection.depth = 1
        self._has_state = True
        while connection.depth < len(self.transactions):
            await connection.command(f"SAVEPOINT level_{connection.depth}")
            connection.depth += 1
        _mark(own_writes, "none", "uncommitted")
        self.transactions[-1].writes += own_writes
        try:
            return await connection.execute(query, effects)
        except StatementRefused as refused:
            if refused.is_conflict:
                outermost.failure = refused
            raise

    async def _connection(self, pool: Pool, query: Query, start: Callable[[Connection], Awaitable[None]]) -> Connection:
        """Connects if need be, and calls `start`, which also shows whether an idle connection is still alive."""
        if self._lease:
            await start(self._lease.connection)
            return self._lease.connection
        slot = await pool.slots.take(self._pipeline, self._spare_in(pool))
        connection = None
        try:
            while True:
                was_idle = connection = pool.take_idle()
                connection = connection or await pool.open(may_write=not query.read_only)
                try:
                    for setting in self.settings.values():
                        await _run_again(connection, setting)
                    await start(connection)
                    break
                except ConnectionLost:
                    if not was_idle:
                        raise
                    pool.discard(connection, None)
                    connection = None
        except BaseException:
            if connection:
                pool.discard(connection, slot)
            else:
                pool.slots.give_back(slot)
            raise
        self._lease, self._has_state = _Lease(pool, slot, connection), bool(self.settings)
        return connection

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except StatementRefused:
            raise
        except BaseException as error:
            if isinstance(error, NotRolledBack):
                error.is_outcome_unknown = True
                for transaction in self.transactions:
                    _mark(transaction.writes, "uncommitted", "unknown")
            stopped = SqlFailed("A statement was stopped, which rolled the transaction back.", "40000")
            self._drop(error if isinstance(error, SqlFailed) else stopped)
            raise

    def _drop(self, failure: SqlFailed) -> None:
        if self._lease:
            (pool, slot, connection), self._lease, self._has_state = self._lease, None, False
            pool.discard(connection, slot)
            self._lost_setup, self._has_lost_last_insert = set(self._setup), True
            if self.transactions and connection.depth:
                self.transactions[0].failure = self.transactions[0].failure or failure


async def _run_again(connection: Connection, setting: Query) -> None:
    query, effects = replace(setting, read_only=True), effects_of(setting.text, connection.dialect)
    await connection.start(query, effects)
    await connection.execute(query, effects)
    await connection.keep_settings()


async def _commit(connection: Connection, own_writes: list[Write]) -> None:
    _mark(own_writes, "uncommitted", "unknown")
    try:
        await connection.commit()
    except StatementRefused:
        _mark(own_writes, "unknown", "none")
        raise
    except SqlFailed as failure:
        failure.is_outcome_unknown = any(write.state == "unknown" for write in own_writes)
        raise
    _mark(own_writes, "unknown", "done")


def _mark(own_writes: list[Write], before: State, after: State) -> None:
    for write in own_writes:
        if write.state == before:
            write.state = after


def _too_slow(query: Query) -> SqlFailed:
    return SqlFailed(f"The query did not finish within {query.timeout_ms} ms.", "57014")
