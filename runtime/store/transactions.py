from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_IDLE_IN_TRANSACTION_MS = 10_000


@contextmanager
def short_transaction() -> Iterator[None]:
    """PostgreSQL ends it if this process freezes, so that its locks do not hold up the other replicas for good."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = {_IDLE_IN_TRANSACTION_MS}")
        yield
