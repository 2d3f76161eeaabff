"""Keeps this process's catalog in step with the database."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from datetime import UTC, datetime
from queue import SimpleQueue

from asgiref.sync import async_to_sync
from django.db import Error, OperationalError, connection

from runtime.access.keys import KnownKey
from runtime.engine.run_environment import RunEnvironment
from runtime.gateway.catalog import Catalog, Snapshot
from runtime.gateway.refusals import Refusal
from runtime.outbound.outside import Outside
from runtime.store import notices
from runtime.store.models import AllowedAddress, ApiKey, ChangeMarker
from runtime.store.sign_ins import Directory, with_ended_consents, with_sign_ins
from runtime.store.snapshots import load_snapshot
from runtime.telemetry import metrics

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.25
_LOAD_SECONDS = 10
_WRITE_SECONDS = 2
# It runs four times a second for ever, and having the ORM compile it would cost more than running it.
_MARKERS = f"SELECT id, value FROM {ChangeMarker._meta.db_table}"


class LiveCatalog(Catalog):
    def __init__(self, issuer: str, outside: Outside, directory: Directory) -> None:
        super().__init__()
        self._outside = outside
        self._issuer = issuer
        self._directory = directory
        self._key_uses: dict[int, float] = {}
        self._markers: dict[int, object] = {}
        self._loaded = threading.Event()
        self._wake = threading.Event()
        self._awaiting_poll: SimpleQueue[Future[None]] = SimpleQueue()
        self._refreshing = threading.Lock()
        self._listener: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Call on the event loop. A process that serves no gateway leaves this until a test or Chat needs it."""
        if self._listener is None:
            self._listener = asyncio.create_task(notices.listen(notices.CHANGES, lambda _: self._wake.set()))
            # With this, a Save in this process is live by the time it returns.
            notices.changed_here.connect(lambda **_: self.refresh(), weak=False)
            threading.Thread(target=self._poll, name="toolrail-catalog", daemon=True).start()
            threading.Thread(target=self._keep_writing_key_uses, name="toolrail-key-uses", daemon=True).start()

    async def ready(self) -> Snapshot:
        if self.snapshot is None:
            self.start()
            await asyncio.to_thread(self._loaded.wait, _LOAD_SECONDS)
        if self.snapshot is None:
            raise Refusal(503, "Toolrail has not loaded its releases yet.", {"Retry-After": "5"})
        return self.snapshot

    def environment_of(self, project_id: int) -> RunEnvironment:
        """For the builder's own calls, which must see what any process has stored up to this moment. If the database
        fails it raises, or a test would use a connection that its author has just pointed elsewhere."""
        # Or ten testers would hold all of PostgreSQL's pool, and wait for a poll that waits for the pool.
        # Not through sync_to_async: after a nested one, asgiref no longer cancels this request's later calls.
        if not connection.in_atomic_block:
            connection.close()
        return async_to_sync(self.after_next_poll)().environment_of(project_id)

    async def after_next_poll(self) -> Snapshot:
        self.start()
        # The poll's thread reads, because the caller's may be inside a transaction that is not yet committed.
        self._awaiting_poll.put(polled := Future[None]())
        self._wake.set()
        # Not on a thread: live calls share those, and need no database.
        try:
            await asyncio.wait_for(asyncio.wrap_future(polled), _LOAD_SECONDS)
        except TimeoutError:
            raise OperationalError(f"The database did not answer within {_LOAD_SECONDS} seconds.") from None
        return await self.ready()

    def note_use(self, key: KnownKey) -> None:
        self._key_uses[key.id] = time.time()

    def refresh(self) -> None:
        with self._refreshing:
            # Read first: a change that lands during the load then shows as a new marker on the next poll.
            with connection.cursor() as cursor:
                cursor.execute(_MARKERS)
                markers = dict(cursor.fetchall())
            if self.snapshot is None or markers.get(notices.ANY_CHANGE) != self._markers.get(notices.ANY_CHANGE):
                self.replace(with_sign_ins(load_snapshot(self.snapshot, self._issuer, self._outside), self._directory))
            elif markers != self._markers:
                self.replace(with_ended_consents(self.snapshot, self._directory))
            self._markers = markers
            self._loaded.set()

    def refresh_allowed_addresses(self) -> None:
        """Without loading any release. The lock keeps an older list from overwriting a newer one."""
        with self._refreshing:
            self._outside.http.policy.allowed = AllowedAddress.pairs()

    def _poll(self) -> None:
        failure: Exception | None = None
        while True:
            self._wake.clear()
            waiting = [self._awaiting_poll.get() for _ in range(self._awaiting_poll.qsize())]
            try:
                self.refresh()
                if failure:
                    logger.warning("The database answers again.")
                failure = None
            except Exception as error:
                if not failure:
                    logger.error("Cannot read the database, so serving what is already loaded: %s", error)
                failure = error
                connection.close()
            for polled in filter(Future.set_running_or_notify_cancel, waiting):
                if failure:
                    polled.set_exception(failure)
                else:
                    polled.set_result(None)
            metrics.reachable.labels("database").set(not failure)
            self._wake.wait(POLL_SECONDS)

    def _keep_writing_key_uses(self) -> None:
        """Apart from the poll, so that waiting for a write lock never delays a revocation."""
        while True:
            time.sleep(_WRITE_SECONDS)
            try:
                for key_id in list(self._key_uses):
                    used_at = datetime.fromtimestamp(self._key_uses.pop(key_id), UTC)
                    ApiKey.objects.filter(pk=key_id).update(last_used_at=used_at)
            except Error as error:
                logger.warning("A key's last use could not be recorded: %s", error)
            finally:
                connection.close()
