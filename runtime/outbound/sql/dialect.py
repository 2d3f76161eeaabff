from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sqlalchemy import URL

from runtime.outbound.sql.queries import Query, Rows

CONNECT_SECONDS = 10
OWN_TABLE = "store_keyring"  # a database that has it is a Toolrail installation's own


class Dialect(ABC):
    """`connection` is always the driver's own."""

    version_query: ClassVar[str]
    own_table_query: ClassVar[str | None] = None  # None where Toolrail cannot keep its data

    @abstractmethod
    def engine_arguments(self, url: URL, read_only: bool) -> dict[str, Any]: ...

    @abstractmethod
    async def execute(self, connection: Any, query: Query, rows: Rows) -> bool:
        """Returns whether the connection can be used again."""

    @abstractmethod
    async def interrupt(self, connection: Any, url: URL) -> None:
        """Stops the statement in the server, which would otherwise run on after the connection has closed."""
