"""Converts values to and from PostgreSQL."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, combinations, islice

from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader

from runtime.document.jsontext import Json, as_text
from runtime.document.numbers import DecimalText, as_decimal
from runtime.outbound.sql.queries import JsonCell, Query, StatementRefused
from runtime.outbound.sql.statements import Parameter

_INFERRED, _BOOL, _INT8, _INT4, _TEXT, _JSON, _NUMERIC, _JSONB = 0, 16, 20, 23, 25, 114, 1700, 3802
WITHOUT_ZONE = (1114, 1115)  # timestamp, and an array of them
_TYPE_UNKNOWN = ("42P18", "42P08")
_TYPE_MISMATCH = ("42883", "42804", "42846", "42P08")
_MOST_TRIES = 64
_TIMES = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
_RANGES = ("int4", "int8", "num", "date", "ts", "tstz")


class _AsText(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).decode()


class _AsIsoText(Loader):
    """Loads times as ISO text, because Python's types cannot represent `infinity`, `24:00` or months."""

    def load(self, data: Buffer) -> str:
        return re.sub(r"(:\d\d(?:\.\d+)?[+-]\d\d)$", r"\1:00", re.sub(r" (?=\d)", "T", bytes(data).decode(), count=1))


class _AsJson(Loader):
    def load(self, data: Buffer) -> JsonCell:
        return JsonCell(bytes(data).decode())


def register_loaders(adapters: AdaptersMap) -> None:
    for name in ("json", "jsonb"):
        adapters.register_loader(name, _AsJson)
    for name in _TIMES:
        adapters.register_loader(name, _AsIsoText)
    for name in _RANGES:
        adapters.register_loader(f"{name}range", _AsText)
        adapters.register_loader(f"{name}multirange", _AsText)


class Bindings:
    """A query's parameters and their types.

    Text is sent without a type, so that the server reads it as the column's type, such as a date or a UUID. A decimal
    from an earlier SQL step is sent as a number, unless the server needs another type there.
    """

    def __init__(self, query: Query) -> None:
        self._numbers: dict[Parameter, int] = {}
        self.values: list[Json] = []
        self.types: list[int] = []
        self.text = query.written_for("postgresql", self._mark).encode()
        self._decimals: dict[str, list[int]] = {}  # by name: the positions of a value or of a list's members
        for position, parameter in enumerate(self._numbers):
            if isinstance(self.values[position], DecimalText) and not parameter.is_null_test:
                self._decimals.setdefault(parameter.name.partition("[")[0], []).append(position)
        self._untyped_choices = _fewest_first(list(self._decimals))

    def adjust(self, refused: StatementRefused) -> bool:
        """Whether the statement is worth sending again, because a value now has another type."""
        if refused.state in _TYPE_UNKNOWN and self._take_as_text(str(refused)):
            return True
        # The server does not say which parameter it could not take as a number.
        if refused.state not in _TYPE_MISMATCH or (untyped := next(self._untyped_choices, None)) is None:
            return False
        for name, positions in self._decimals.items():
            for position in positions:
                self.types[position] = _INFERRED if name in untyped else _type_of(self.values[position])
        return True

    def _take_as_text(self, message: str) -> bool:
        named = re.search(r"\$(\d+)", message)
        position = int(named[1]) - 1 if named else -1
        if not 0 <= position < len(self.types) or self.types[position] != _INFERRED:
            return False
        self.types[position] = _TEXT
        return True

    def _mark(self, parameter: Parameter, value: Json) -> str:
        # Reuse one $n for each name, or GROUP BY would not see that two expressions are the same.
        if parameter not in self._numbers:
            value = int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
            self.values.append(value)
            self.types.append(_TEXT if parameter.is_null_test else _type_of(value))
            self._numbers[parameter] = len(self.values)
        return f"${self._numbers[parameter]}"


def _fewest_first(names: list[str]) -> Iterator[Collection[str]]:
    some = (chosen for count in range(1, len(names)) for chosen in combinations(names, count))
    return chain(islice(some, _MOST_TRIES), [names] if names else [])


def _type_of(value: Json) -> int:
    if isinstance(value, DecimalText):
        # Compared with a numeric, a bigint column would lose its index.
        return _INT8 if "." not in value and 2**53 < abs(as_decimal(value)) < 2**63 else _NUMERIC
    if isinstance(value, bool):
        return _BOOL
    if isinstance(value, int):
        return _INT4 if abs(value) < 2**31 else _INT8 if abs(value) < 2**63 else _NUMERIC
    return _NUMERIC if isinstance(value, float) else _INFERRED


def encoded(value: Json, wanted_type: int) -> bytes | None:
    if value is None:
        return None
    text = _array(value) if isinstance(value, list) and wanted_type not in (_TEXT, _JSON, _JSONB) else as_text(value)
    if "\0" in text:
        raise StatementRefused("PostgreSQL cannot take text that holds a NUL character.", "22021")
    return text.encode()


def _array(value: Json) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    return "NULL" if value is None else '"' + re.sub(r'["\\]', r"\\\g<0>", as_text(value)) + '"'
