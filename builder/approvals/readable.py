"""Draws JSON as labelled rows and small tables, for someone who must judge it and does not read JSON."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import takewhile

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from runtime.document.jsontext import Json, JsonObject, as_text

_MOST_VALUES = 2000
_MOST_CHARACTERS = 200_000
_LONGEST_TEXT = 10_000
_MOST_COLUMNS = 6
_MOST_DEPTH = 6
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*")
_WORD_START = re.compile(r"_|(?<=[a-z0-9])(?=[A-Z])")
_NOT_PLAIN = re.compile(r"[^\t\n\r -~]")
_JOINERS = "\u200c\u200d"  # Persian and emoji need these


def label_for(name: str) -> str:
    """`orderId` and `order_id` read "Order id". Any other key may be data, and stays as it is."""
    if not _PLAIN_NAME.fullmatch(name) or not (words := _WORD_START.split(name))[0].islower():
        return name
    return " ".join([words[0].capitalize(), *(word if word.isupper() else word.lower() for word in words[1:])])


def visible(text: str) -> str:
    """Spells out the characters that could hide text or turn it around, as one can make 100 read 001."""

    def shown(match: re.Match[str]) -> str:
        is_hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs") and match[0] not in _JOINERS
        return f"[U+{ord(match[0]):04X}]" if is_hidden else match[0]

    return _NOT_PLAIN.sub(shown, text)


class Readable:
    """`html` holds the value. If that was too large for a page, it says where, and `is_cut` is set."""

    def __init__(self, value: Json) -> None:
        self.is_cut = False
        self._values_left, self._characters_left = _MOST_VALUES, _MOST_CHARACTERS
        self.html = self._any(value, 0)

    def _any(self, value: Json, depth: int) -> SafeString:
        self._values_left -= 1
        if value is None or isinstance(value, bool):
            return _own_words({None: "None", True: "Yes", False: "No"}[value])
        if value in ("", [], {}):
            return _own_words("Empty")
        if depth >= _MOST_DEPTH or not isinstance(value, dict | list):
            return self._text(as_text(value), "text" if isinstance(value, str | dict | list) else "number")
        if isinstance(value, dict):
            return self._rows(value, depth + 1)
        if columns := _columns_of(value):
            return self._table(value, columns)
        items = [(self._any(each, depth + 1),) for each in self._while_room(value)]
        listed = format_html("<ol>{}</ol>", format_html_join("", "<li>{}</li>", items))
        return listed + self._rest(len(value) - len(items), "items")

    def _rows(self, value: JsonObject, depth: int) -> SafeString:
        labels = _labels_for(value)
        rows = [(self._text(labels[name]), self._any(value[name], depth)) for name in self._while_room(value)]
        listed = format_html("<dl>{}</dl>", format_html_join("", "<div><dt>{}</dt><dd>{}</dd></div>", rows))
        return listed + self._rest(len(value) - len(rows), "fields")

    def _table(self, value: list[JsonObject], columns: list[str]) -> SafeString:
        head = format_html_join("", "<th>{}</th>", ((self._text(label),) for label in _labels_for(columns).values()))
        rows = [
            (format_html_join("", "<td>{}</td>", ((self._any(row[n], 0) if n in row else "",) for n in columns)),)
            for row in self._while_room(value)
        ]
        table = format_html(
            '<div class="wide" tabindex="0"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>',
            head,
            format_html_join("", "<tr>{}</tr>", rows),
        )
        return table + self._rest(len(value) - len(rows), "rows")

    def _text(self, text: str, kind: str = "text") -> SafeString:
        shown = text[:_LONGEST_TEXT]
        self._characters_left -= len(shown)
        drawn = format_html('<bdi class="{}">{}</bdi>', "long" if len(shown) > 80 else kind, visible(shown))
        return drawn + self._rest(len(text) - len(shown), "characters")

    def _while_room(self, members: Iterable[Json]) -> Iterable[Json]:
        return takewhile(lambda _: self._values_left > 0 and self._characters_left > 0, members)

    def _rest(self, count: int, noun: str) -> SafeString:
        if not count:
            return SafeString()
        self.is_cut = True
        return format_html('<p class="cut">More {} are not shown: {}.</p>', noun, f"{count:,}")


def _own_words(words: str) -> SafeString:
    """Set apart, so that a text which says the same cannot be taken for them."""
    return format_html('<span class="chip">{}</span>', words)


def _labels_for(names: Collection[str]) -> dict[str, str]:
    """Keys that would read alike stay as they are, so that a decoy `Amount` cannot pass for `amount`."""
    labels = {name: label_for(name) for name in names}
    uses = Counter(labels.values())
    return {name: label if uses[label] == 1 else name for name, label in labels.items()}


def _columns_of(rows: list[Json]) -> list[str]:
    """Empty unless the list fits a small table."""
    columns: dict[str, None] = {}
    for row in rows:
        if not isinstance(row, dict) or any(isinstance(cell, dict | list) for cell in row.values()):
            return []
        columns |= dict.fromkeys(row)
        if len(columns) > _MOST_COLUMNS:
            return []
    return list(columns)
