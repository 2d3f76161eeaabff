"""Binds values for MySQL and MariaDB.

These servers never refuse a value of the wrong type in a comparison. They convert it and only issue a warning:
`token = 0` matches every non-numeric string, and a time loses its offset. So these warnings are treated as errors.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal

from runtime.document.jsontext import Json, as_text
from runtime.document.numbers import DecimalText, as_decimal, length_in_full
from runtime.outbound.sql.queries import Occurrence, Query, StatementRefused, is_zoned_time
from runtime.outbound.sql.statements import Parameter

WRONG_VALUE = (1292, 1525)  # the codes of the errors and warnings that quote such a value
_WRONG_VALUE_MESSAGE = re.compile(r"ncorrect (\w+) value: '(.*?)'(?: for (?:column|function) .*)?$", re.DOTALL)
_COUNTS_ROWS = re.compile(r"(?i)\b(LIMIT|OFFSET)\s*(\d+\s*,\s*)?$")
_BEFORE_EQUAL_VALUE = re.compile(r"(?<![<>!:])=\s*$")
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.IGNORECASE)
_EQUALS_COLUMN = re.compile(
    r"(?i)(\b(WHERE|AND|OR|ON|NOT|SET|WHEN)\s|[,(])\s*[a-z_][\w.]*\s*(?P<equals>=|<>|!=|<=>)?\s*$"
)
_MOST_DIGITS, _MOST_PLACES = 65, 30  # of a DECIMAL
_QUOTED_LENGTH = 32  # a warning cuts a long value, but not shorter than this
_IN_SESSION_ZONE = "CONVERT_TZ(%s, '+00:00', @@session.time_zone)"


class Bindings:
    """Binds each value as its own type, and changes that when a warning shows that the query needs another.

    A warning quotes the value but does not say which parameter it was. If that is ambiguous, the next run is a probe:
    it binds marker values to see which ones the server warns about, and is then rolled back.
    """

    def __init__(self, query: Query) -> None:
        self._query = query
        self._occurrences: list[tuple[Parameter, list[Json]]] = []
        # The integers below are indexes into that list.
        self._numbers: dict[int, str] = {}  # the occurrences whose number may be compared with text, and their names
        self._as_times: set[int] = set()  # the occurrences that are bound as times
        self._probes: dict[str, int] = {}  # during a probe: the occurrence that each marker stands for
        self._equalities: set[int] = set()  # the occurrences after = or inside IN
        self._as_null: set[int] = set()  # equalities that need a number, which non-numeric text never equals
        self._number_probe: list[str] | None = None  # during a probe with numbers as text: the earlier messages
        self._are_numbers_at_fault: bool | None = None
        self._has_given_up = False
        for index, occurrence in enumerate(query.occurrences("mysql")):
            members = [_with_digits(member, occurrence) for member in occurrence.members]
            self._occurrences.append((occurrence.parameter, members))
            before = _text_before(occurrence)
            if occurrence.parameter.opener.strip().upper() == "IN" or _BEFORE_EQUAL_VALUE.search(before):
                self._equalities.add(index)
            has_number = any(isinstance(member, int | float | Decimal) for member in members)
            if has_number and not _COUNTS_ROWS.search(before):
                self._numbers[index] = occurrence.parameter.name

    def written(self) -> tuple[str, tuple[Json, ...]]:
        values: list[Json] = []
        flattened = ((index, member) for index, (_, members) in enumerate(self._occurrences) for member in members)

        def mark(parameter: Parameter, _: Json) -> str:
            index, value = next(flattened)
            if index in self._as_times and (moment := _in_utc(value)):
                values.append(moment)
                return _IN_SESSION_ZONE
            is_other_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
            if is_other_text and _marker_for(index) in self._probes:
                value = _marker_for(index)
            elif is_other_text and index in self._as_null:
                value = None
            elif self._number_probe is not None and index in self._numbers and isinstance(value, int | float | Decimal):
                value = format(Decimal(value), "f") if isinstance(value, int | Decimal) else as_text(value)
            values.append(as_text(value) if isinstance(value, dict | list) else value)
            return "%s"

        return self._query.written_for("mysql", mark, lambda plain: plain.replace("%", "%%")), tuple(values)

    def adjust(self, messages: list[str]) -> bool:
        """Whether the statement must be undone and run again, because a value is now bound differently."""
        found = [each for each in map(_WRONG_VALUE_MESSAGE.search, messages) if each]
        if self._number_probe is not None:
            # With `ORDER BY code + 0`, say, the query converts text by itself, and the messages stay the same.
            self._are_numbers_at_fault, self._number_probe = sorted(messages) != self._number_probe, None
            return True
        if probes := self._probes:
            self._probes = {}
            changed = [self._rebind(probes[each[2]], each) for each in found if each[2] in probes]
            self._has_given_up = not any(changed)  # The next run's warning is then reported.
            return True
        for each in () if self._has_given_up else found:
            indexes = [index for index in self._indexes_of(each[2]) if index not in self._as_times | self._as_null]
            if len(indexes) > 1:
                self._probes = {_marker_for(index): index for index in indexes}
                return True
            if indexes and self._rebind(indexes[0], each):
                return True
        if self._are_numbers_at_fault is None and self._numbers and any(map(_is_of_text_as_number, found)):
            self._number_probe = sorted(messages)
            return True
        return False

    def _rebind(self, index: int, warning: re.Match[str]) -> bool:
        if _is_time(warning[1]) and any(map(_in_utc, self._occurrences[index][1])):
            self._as_times.add(index)
        elif _is_of_text_as_number(warning) and index in self._equalities and " for column " not in warning[0]:
            self._as_null.add(index)
        else:
            return False
        return True

    def refusal(self, messages: Iterable[str]) -> StatementRefused | None:
        """Turns the server's warnings into an error.

        It is reworded, because a warning may quote another row's value.
        """
        for found in filter(None, map(_WRONG_VALUE_MESSAGE.search, messages)):
            if indexes := self._indexes_of(found[2]):
                name, kind = self._occurrences[indexes[0]][0].name, "date or time" if _is_time(found[1]) else "number"
                return StatementRefused(
                    f"The value of :{name} is not a {kind}, and the query needs one there.", "22007"
                )
            if self._numbers and self._are_numbers_at_fault is not False and _is_of_text_as_number(found):
                names = " or ".join(f":{name}" for name in dict.fromkeys(self._numbers.values()))
                message = f"The query compares text with a number or a boolean. Give {names} as text."
                return StatementRefused(message, "22018")
        return None

    def _indexes_of(self, quoted: str) -> list[int]:
        start = quoted.removesuffix("...")

        def is_quoted(value: Json) -> bool:
            value = format(value, "f") if isinstance(value, Decimal) else value
            return isinstance(value, str) and (
                value == quoted or (len(start) >= _QUOTED_LENGTH and value.startswith(start))
            )

        return [
            index
            for index, (parameter, members) in enumerate(self._occurrences)
            if not parameter.is_null_test and any(map(is_quoted, members))
        ]


def _with_digits(value: Json, occurrence: Occurrence) -> Json:
    """Converts a number so that it keeps its digits. The server treats a float, or text in a sum, as a DOUBLE."""
    if not isinstance(value, float | DecimalText):
        return value
    # Leave it as text, for the server to convert to the column's type. Compared with a number, a text column would
    # match 007 with 7, and could not use its index.
    if isinstance(value, DecimalText) and _is_matched_with_a_column(occurrence):
        return value
    exact = as_decimal(value)
    if length_in_full(exact) > _MOST_DIGITS or -int(exact.as_tuple().exponent) > _MOST_PLACES:
        return value if type(value) is float else as_text(value)
    return int(exact) if isinstance(value, float) and value.is_integer() else exact


def _is_matched_with_a_column(occurrence: Occurrence) -> bool:
    found = _EQUALS_COLUMN.search(occurrence.before)
    return bool(found and (occurrence.parameter.opener or (found["equals"] and occurrence.ends_a_term)))


def _text_before(occurrence: Occurrence) -> str:
    texts = (piece for piece in reversed(occurrence.pieces[: occurrence.position]) if isinstance(piece, str))
    return next(texts, "")[-40:]


def _marker_for(index: int) -> str:
    return f"2000-01-01T00:00:00.{index:06}Z"


def _is_of_text_as_number(warning: re.Match[str]) -> bool:
    return warning[1].upper() in ("DOUBLE", "DECIMAL")


def _is_time(kind: str) -> bool:
    return kind.lower() in ("date", "datetime", "time", "timestamp")


def _in_utc(value: Json) -> str | None:
    if not is_zoned_time(value):
        return None
    try:
        return str(datetime.fromisoformat(value.upper()).astimezone(UTC).replace(tzinfo=None))
    except (ValueError, OverflowError):
        return None
