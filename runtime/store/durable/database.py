"""Runs the queries of durable runs off the event loop, and tells an outage from any other failure."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django import db

from runtime.durable.runs import Unavailable
from runtime.store.durable.threads import Threads

logger = logging.getLogger(__name__)

Outcome = TypeVar("Outcome")

_REQUEST_SECONDS = 4
_RETRY_SECONDS = 0.25
_FAILURES_OF_AN_OUTAGE = 2  # One may be only a connection that was dropped.
_OUTAGE_SECONDS = 6  # that one is believed for, unless a query succeeds. A poll can take 5 s to fail.


class Database:
    """Its threads start on first use, and leave some of the process's connections to the rest."""

    def __init__(self) -> None:
        self.readers = Threads(2, "toolrail-runs-read")
        # SQLite has one writer at a time, and more threads would only take turns at sleeping.
        self.writers = Threads(1 if db.connection.vendor == "sqlite" else 3, "toolrail-runs-write")
        # So that a backlog of runs never delays the heartbeat.
        self.upkeep = Threads(2, "toolrail-runs-upkeep")
        self._failed_at = 0.0
        self._failures_in_a_row = 0

    async def once(self, threads: Threads, query: Callable[[], Outcome]) -> Outcome:
        """Raises Unavailable, after which a write may or may not have been committed."""
        return await threads.run(lambda: self._run(query))

    async def for_request(self, threads: Threads, query: Callable[[], Outcome]) -> Outcome:
        """The same, for a client that is waiting. During an outage it fails at once."""
        if self._failures_in_a_row >= _FAILURES_OF_AN_OUTAGE and time.monotonic() < self._failed_at + _OUTAGE_SECONDS:
            raise Unavailable
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                return await self.once(threads, query)
        except TimeoutError:
            raise Unavailable from None

    async def until_done(self, threads: Threads, query: Callable[[], Outcome]) -> Outcome:
        """The query must be harmless to repeat, since a commit can go unanswered."""
        while True:
            try:
                return await self.once(threads, query)
            except Unavailable:
                await asyncio.sleep(_RETRY_SECONDS)

    def _run(self, query: Callable[[], Outcome]) -> Outcome:
        has_failed = False
        try:
            return query()
        except (db.OperationalError, db.InterfaceError, db.InternalError) as error:
            has_failed, self._failed_at = True, time.monotonic()
            if not self._failures_in_a_row:
                logger.warning("Durable runs wait for the database: %s", error)
            raise Unavailable from None
        finally:
            self._failures_in_a_row = self._failures_in_a_row + 1 if has_failed else 0
            # PostgreSQL's connection goes back to the pool. Opening SQLite's file again would cost more than the query.
            if has_failed or db.connection.vendor != "sqlite":
                db.connection.close()
