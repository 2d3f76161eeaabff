"""The database sessions of one run, or of one of its concurrent branches."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

from runtime.document.jsontext import JsonObject
from runtime.outbound.sql.connection import Isolation
from runtime.outbound.sql.pools import Pool
from runtime.outbound.sql.queries import Query, SqlFailed
from runtime.outbound.sql.session import Session
from runtime.outbound.sql.slots import Spare


class Sessions:
    """Holds one session for each connection secret, by the secret's name.

    A branch gets its own sessions, which inherit the settings of the enclosing flow's. Inside a transaction it must
    borrow that transaction's session instead, and has exclusive use of it from its first statement to its last.
    """

    def __init__(self, pipeline: str, parent: "Sessions | None" = None) -> None:
        self.task = asyncio.current_task()
        self._pipeline = pipeline
        self._parent = parent
        # Whoever is waiting for this work: the branch's container, or the flow in this process that called this run.
        self._waiter = parent or current.get()
        self._sessions: dict[str, Session] = {}
        self._lenders: dict[str, Sessions] = {}  # who lent each borrowed session
        self._in_transaction: list[str] = []  # the names of its own open Transaction steps
        self._lending_lock = asyncio.Lock()  # held by the branch that has borrowed from it
        self._spares = defaultdict[tuple[Pool, int], Spare](Spare)
        self._resets: list[asyncio.Task[None]] = []

    async def execute(self, name: str, pool: Pool, query: Query, is_last: bool) -> JsonObject:
        return await (await self._session(name)).execute(pool, query, is_last)

    @asynccontextmanager
    async def transaction(self, name: str, isolation: Isolation) -> AsyncIterator[Session]:
        """Rolls back unless the block calls `commit` on the session."""
        session = await self._session(name)
        session.begin(isolation)
        self._in_transaction.append(name)
        try:
            yield session
        except Exception:
            with suppress(SqlFailed):
                await session.rollback()
            raise
        finally:
            session.end_transaction()
            self._in_transaction.pop()

    def is_in_transaction(self, name: str) -> bool:
        return name in self._in_transaction or (self._parent is not None and self._parent.is_in_transaction(name))

    def saved(self) -> JsonObject:
        """What a durable run needs to go on after a wait with the same role and settings."""
        return {name: session.saved() for name, session in self._sessions.items()}

    def restore(self, saved: JsonObject) -> None:
        for name, state in saved.items():
            self._sessions.setdefault(name, Session(self._pipeline, {}, self._spare_in)).restore(state)

    def keep_only(self, is_needed: Callable[[str], bool]) -> None:
        """Gives back the sessions that no later step can need."""
        for name in list(self._sessions):
            if name not in self._in_transaction and not is_needed(name):
                self._give_back(name)

    def close(self) -> None:
        for name in list(self._sessions):
            self._give_back(name)
        if self._parent:
            self._parent._resets = [reset for reset in self._parent._resets + self._resets if not reset.done()]

    async def aclose(self) -> None:
        self.close()
        for reset in self._resets:
            if not reset.done():
                await asyncio.shield(reset)

    async def _session(self, name: str) -> Session:
        if name not in self._sessions:
            owner = self._parent
            while owner and name not in owner._sessions:
                owner = owner._parent
            if owner and owner._sessions[name].transactions:
                if (lender := self._lender_for(owner)) not in self._lenders.values():
                    await lender._lending_lock.acquire()
                self._lenders[name], self._sessions[name] = lender, owner._sessions[name]
            else:
                settings = owner._sessions[name].settings if owner else {}
                self._sessions[name] = Session(self._pipeline, settings, self._spare_in)
        return self._sessions[name]

    def _lender_for(self, owner: "Sessions") -> "Sessions":
        """Whom to borrow from: the owner, or an enclosing branch that has already borrowed from it.

        Waiting for the owner in that second case would deadlock.
        """
        if self._parent is None or self._parent is owner:
            return owner
        lender = self._parent._lender_for(owner)
        return self._parent if lender in self._parent._lenders.values() else lender

    def _give_back(self, name: str) -> None:
        session = self._sessions.pop(name)
        if (lender := self._lenders.pop(name, None)) is None:
            session.release()
            self._resets += [session.reset] if session.reset else []
        elif lender not in self._lenders.values():
            lender._lending_lock.release()

    def _spare_in(self, pool: Pool) -> Spare | None:
        """Finds a spare connection, for when every connection is held by a run that needs another.

        It belongs to the nearest run or branch that holds a connection: this one, or one that is waiting for it.
        """
        holder: Sessions | None = self
        while holder and not any(session.is_connected for session in holder._sessions.values()):
            holder = holder._waiter
        # A flow may use two secrets with the same URL, and must not wait for a spare that it already holds.
        held_here = sum(session.is_connected for session in self._sessions.values())
        return holder._spares[pool, held_here] if holder else None


current = ContextVar[Sessions | None]("sessions", default=None)
