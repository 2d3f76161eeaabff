"""Creates or upgrades the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from builder.host.environment import data_folder, environment
from builder.pipelines.backups import pause_if_restored

_ADVISORY_LOCK = int.from_bytes(b"toolrail") >> 1


def prepare_database() -> None:
    with _one_process_at_a_time():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        pause_if_restored()


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if connection.vendor == "postgresql":
        # Only an installation on PostgreSQL pays for the import.
        import psycopg

        # Outside the pool, which would hide why a connection fails behind its own timeout.
        parameters = connection.get_connection_params()
        with connection.wrap_database_errors, psycopg.connect(**parameters, autocommit=True) as holder:
            holder.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            yield
    else:
        file = Path(connection.settings_dict["NAME"])
        if file.parent == environment().data_dir:
            data_folder()
        with FileLock(f"{file}.lock"):
            # WAL, which stays set in the file, lets the runtime read while the builder writes.
            connection.cursor().execute("PRAGMA journal_mode=WAL")
            yield
