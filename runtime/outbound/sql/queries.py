"""A query with its values, and the rows that come back."""

import base64
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.outbound.sql.statements import Parameter, read_statement

ROWS_AT_A_TIME = 500
_EXACT_IN_JSON = 2**53


class SqlFailed(Exception):
    """A client may see the message, so it never names the server. `cause` may."""

    def __init__(self, message: str, state: str | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.state = state
        self.cause = " ".join(cause.split())


class StatementRefused(SqlFailed):
    """The database said no, and the connection is as good as before."""


@dataclass(frozen=True)
class Query:
    text: str
    parameters: JsonObject
    read_only: bool = True
    max_rows: int = 1
    timeout_ms: int | None = None

    def written_for(
        self, dialect: str, mark: Callable[[Parameter, Json], str], plain: Callable[[str], str] = str
    ) -> str:
        """`mark` takes a value and returns the driver's placeholder for it."""
        text = ""
        for piece in read_statement(self.text, dialect).pieces:
            if isinstance(piece, str):
                text += plain(piece)
            elif not piece.opener:
                text += mark(piece, self.parameters.get(piece.name))
            elif (value := self.parameters.get(piece.name)) == []:
                # `IN ()` is not valid everywhere, and `NOT IN (NULL)` would match nothing.
                text += _EMPTY[dialect].format(piece.opener, "<> ALL" if "not" in piece.opener.lower() else "= ANY")
            else:
                members = enumerate(value if isinstance(value, list) else [value])
                marks = (mark(Parameter(f"{piece.name}[{position}]"), member) for position, member in members)
                text += f"{piece.opener}({', '.join(marks)})"
        return text


_EMPTY = {"postgresql": "{1}('{{}}')", "mysql": "{0}(SELECT NULL FROM DUAL WHERE FALSE)", "sqlite": "{0}()"}


class Rows:
    def __init__(self, max_rows: int) -> None:
        self._max_rows = max_rows
        self._rows: list[JsonObject] = []
        self.size = 0
        self.truncated = False
        self.affected: int | None = None

    def add(self, columns: Sequence[str], batch: Iterable[Sequence[object]]) -> None:
        if len(set(columns)) < len(columns):
            repeated = next(name for name in columns if columns.count(name) > 1)
            raise SqlFailed(f"Two columns are named {repeated}. Give one of them another name with AS.")
        for values in batch:
            if len(self._rows) == self._max_rows:
                self.truncated = True
                return
            self._rows.append(dict(zip(columns, map(self._exact, values), strict=True)))
            if self.size > limits.VALUE_BYTES:
                raise SqlFailed("The rows are larger than 64 MB, which is the limit.")

    def as_json(self) -> JsonObject:
        count = len(self._rows) if self.affected is None else self.affected
        return {"rows": self._rows, "rowCount": count, "truncated": self.truncated}

    def _exact(self, value: object) -> Json:
        self.size += 8
        match value:
            case str():
                self.size += len(value)
                return value
            case None | bool():
                return value
            case int():
                return value if abs(value) <= _EXACT_IN_JSON else str(value)
            case float():
                return value if math.isfinite(value) else str(Decimal(value))
            case Decimal():
                return self._exact(format(value, "f"))
            case date() | time():
                return value.isoformat()
            case bytes() | memoryview():
                return self._exact(base64.b64encode(value).decode())
            case Mapping():
                return {key: self._exact(member) for key, member in value.items()}
            case list() | tuple():
                return [self._exact(member) for member in value]
        return self._exact(str(value))
