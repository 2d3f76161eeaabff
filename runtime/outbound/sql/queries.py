"""A query with its values, and the rows that come back."""

import base64
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import cached_property

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, load_json
from runtime.document.numbers import DecimalText
from runtime.outbound.sql.statements import Parameter, read_statement

_EXACT_IN_JSON = 2**53
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_ENDS_A_TERM = re.compile(r"(?i)\s*($|[,);]|(?!DIV\b|MOD\b)[a-z])")
_NARROW = "Filter or sum them in the query, or set Most rows."


class SqlFailed(Exception):
    """A SQL failure. The client may see the message, so only `cause` may name the server."""

    def __init__(self, message: str, state: str | None = None, cause: str = "") -> None:
        super().__init__(message)
        self.state = state
        self.cause = " ".join(cause.split())
        self.is_outcome_unknown = False

    @property
    def is_conflict(self) -> bool:
        """The database gave up this transaction in favour of another, and the same work may succeed if repeated."""
        return self.state in ("40001", "40P01")


class StatementRefused(SqlFailed):
    """The database refused the statement, and the connection is still usable."""


class ConnectionLost(SqlFailed):
    def __init__(self, cause: str) -> None:
        super().__init__("The connection to the database broke.", "08006", cause)


@dataclass(frozen=True)
class Occurrence:
    """One occurrence of a parameter in a statement."""

    parameter: Parameter
    members: list[Json]  # its value, or the values of an `IN` list
    pieces: Sequence[str | Parameter]  # of the whole statement
    position: int

    @cached_property
    def before(self) -> str:
        """The statement up to here, with an x for each quoted text, other parameter and closed pair of brackets."""
        levels = [""]
        for part in re.split(r"([()])", _code_of(self.pieces[: self.position])):
            if part == "(":
                levels.append("")
            elif part == ")" and len(levels) > 1:
                levels[-2:] = [levels[-2] + " x"]
            else:
                levels[-1] += part
        return "(".join(levels)

    @cached_property
    def after(self) -> str:
        return _code_of(self.pieces[self.position + 1 : self.position + 3])

    @property
    def ends_a_term(self) -> bool:
        """Whether the parameter ends an expression, with no operator after it."""
        return bool(_ENDS_A_TERM.match(self.after))


def _code_of(pieces: Sequence[str | Parameter]) -> str:
    text = "".join(piece if isinstance(piece, str) else f"{piece.opener} x" for piece in pieces)
    return _QUOTED_OR_COMMENT.sub(lambda found: "x" if found[1] else " ", text)


@dataclass(frozen=True)
class JsonCell:
    """A JSON column's text. Its numbers stay numbers however large, so that it can be stored again unchanged."""

    text: str


@dataclass(frozen=True)
class Query:
    text: str
    parameters: JsonObject
    read_only: bool = True
    max_rows: int | None = None  # None reads them all, and fails past the limit
    timeout_ms: int | None = None

    def occurrences(self, dialect: str) -> Iterator[Occurrence]:
        pieces = read_statement(self.text, dialect).pieces
        for position, piece in enumerate(pieces):
            if isinstance(piece, Parameter):
                value = self.parameters.get(piece.name)
                yield Occurrence(
                    piece, value if piece.opener and isinstance(value, list) else [value], pieces, position
                )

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
_ZONED_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)", re.IGNORECASE)


def is_zoned_time(value: Json) -> bool:
    return isinstance(value, str) and bool(_ZONED_TIME.fullmatch(value))


class Rows:
    """Collects rows one at a time, so that reading stops soon after a limit is passed."""

    def __init__(self, max_rows: int | None = None) -> None:
        self._max_rows = max_rows
        self._rows: list[JsonObject] = []
        self._columns: Sequence[str] = ()
        self.size = 0
        self.truncated = False
        self.affected: int | None = None

    def name_columns(self, columns: Sequence[str]) -> None:
        if len(set(columns)) < len(columns):
            repeated = next(name for name in columns if columns.count(name) > 1)
            raise SqlFailed(f"Two columns are named {repeated}. Give one of them another name with AS.")
        self._columns = columns

    def add(self, values: Sequence[object]) -> None:
        if len(self._rows) == self._max_rows:
            self.truncated = True
            return
        if len(self._rows) == limits.SQL_ROWS:
            raise SqlFailed(f"There are more than {limits.SQL_ROWS:,} rows, which is the limit. {_NARROW}")
        self._rows.append(dict(zip(self._columns, map(self._exact, values), strict=True)))
        if self.size > limits.VALUE_BYTES:
            raise SqlFailed(f"The rows are larger than 64 MB, which is the limit. {_NARROW}")

    def as_json(self) -> JsonObject:
        count = len(self._rows) if self.affected is None else self.affected
        return {"rows": self._rows, "rowCount": count, "truncated": self.truncated}

    def _exact(self, value: object) -> Json:
        self.size += 8
        if isinstance(value, str):
            self.size += len(value)
            return value
        if value is None or isinstance(value, int):
            return value if value is None or abs(value) <= _EXACT_IN_JSON else DecimalText(value)
        match value:
            case float():
                return value if math.isfinite(value) else str(Decimal(value))
            case Decimal():
                return self._exact(DecimalText(format(value, "f")) if value.is_finite() else str(value))
            case JsonCell(text):
                self.size += len(text)
                try:
                    return load_json(text)
                except (ValueError, RecursionError):
                    raise SqlFailed("A JSON value is too deep, or has too long a number. Cast it to text.") from None
            case date() | time():
                return value.isoformat()
            case bytes() | memoryview():
                return self._exact(base64.b64encode(value).decode())
            case list() | tuple():
                return [self._exact(member) for member in value]
        return self._exact(str(value))
