"""Run history, read through the API."""

import sqlite3
from contextlib import closing

from tests.support.processes import wait_until


def runs_of(installation, document, **filters):
    return installation.api.get("runs", params={"pipeline": document["slug"], **filters}).json()["results"]


def wait_for_runs(installation, document, count=1, **filters):
    """Oldest first, each in full, once that many have ended or have the status asked for."""

    def enough():
        runs = runs_of(installation, document, **filters)
        ended = [run for run in runs if "status" in filters or run["status"] != "running"]
        return ended if len(ended) >= count else None

    return [installation.api.get(f"runs/{run['id']}").json() for run in reversed(wait_until(enough, 60))]


def only_run(installation, document, **filters):
    [run] = wait_for_runs(installation, document, **filters)
    return run


def stored_statuses(installation):
    """Oldest first, from the SQLite file, so also when no builder is running."""
    with closing(sqlite3.connect(installation.folder / "data" / "toolrail.sqlite3", timeout=30)) as database:
        return [status for (status,) in database.execute("SELECT status FROM store_run ORDER BY id")]
