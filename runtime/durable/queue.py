"""Shares out the runs that are due among the replicas. This is the only module that knows DBOS.

A workflow holds a run's id, and lasts until a process has taken that run up. The run's own row says whether it is
due, so a workflow that comes twice or late does nothing, and one that is lost is made again.
"""

import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy
from dbos import DBOS, DBOSConfig, Serializer

_QUEUE = "due_runs"
# DBOS gives a workflow only to a process of the same version, and any release of Toolrail can advance any run.
_VERSION = "1"
_LOADING_AT_ONCE = 32
_POLL_SECONDS = 1  # only for what another process has put in, since `put` wakes this one's queue
_CONNECTIONS = 3
_KEPT_FOR = timedelta(minutes=10)
_CHUNK = 500


class _Json(Serializer):
    """In place of pickle, which would run whatever someone had written to the database."""

    def serialize(self, data: Any) -> str:
        return json.dumps(data, default=lambda other: type(other).__name__)

    def deserialize(self, serialized_data: str) -> Any:
        return json.loads(serialized_data)

    def name(self) -> str:
        return "toolrail_json"


class RunQueue:
    """One at a time in a process. Every method blocks, and must be called on a thread with no event loop.

    DBOS then runs workflows on a loop of its own. Launched on ours, it would replace that loop's default executor.
    """

    def __init__(
        self, database: Path | Mapping[str, Any], worker_id: str, take_up: Callable[[str], Awaitable[None]]
    ) -> None:
        """`database` is a SQLite file of the queue's own, or psycopg's parameters for PostgreSQL."""

        async def advance(run_id: str) -> None:
            await take_up(run_id)

        # With no handler DBOS adds one of its own, and its lines would not have the format of Toolrail's log.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        config: DBOSConfig = {
            "name": "toolrail",
            "application_version": _VERSION,
            "executor_id": worker_id,
            "serializer": _Json(),
            "log_level": "ERROR",  # It warns at every poll of an outage, which Toolrail reports once.
            "use_listen_notify": False,
            "sys_db_pool_size": _CONNECTIONS,
        }
        try:
            DBOS(config=config | _storage(database))
            self._advance = DBOS.workflow(name="advance_run")(advance)
            DBOS.launch()
            self._queue = DBOS.register_queue(
                _QUEUE, worker_concurrency=_LOADING_AT_ONCE, polling_interval_sec=_POLL_SECONDS
            )
        except BaseException:
            self.close()  # Without this, the next launch would do nothing.
            raise

    def put(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self._queue.enqueue(self._advance, run_id)
        DBOS.wake_queue(_QUEUE)

    def recover(self, worker_ids: Iterable[str]) -> None:
        """Puts back what those dead processes had taken out."""
        DBOS.recover_workflows(list(worker_ids))

    def forget_old(self) -> None:
        before = (datetime.now(UTC) - _KEPT_FOR).isoformat()
        while old := DBOS.list_workflows(end_time=before, limit=_CHUNK, load_input=False, load_output=False):
            DBOS.delete_workflows([workflow.workflow_id for workflow in old])

    def close(self) -> None:
        DBOS.destroy(destroy_registry=True)


def _storage(database: Path | Mapping[str, Any]) -> DBOSConfig:
    if isinstance(database, Path):
        with closing(sqlite3.connect(database, timeout=30)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        return {"system_database_url": sqlalchemy.URL.create("sqlite", database=str(database)).render_as_string()}
    # Given only a URL, DBOS would also connect to the database `postgres`, to see whether ours exists.
    url = "postgresql+psycopg:///toolrail"
    engine = sqlalchemy.create_engine(
        url, connect_args=dict(database), pool_size=_CONNECTIONS, max_overflow=0, pool_pre_ping=True
    )
    return {"system_database_url": url, "system_database_engine": engine}
