"""How one JSON value is shown in an input, and read back from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from runtime.document.jsontext import BadJson, Json, as_text, compact_json, parse_json, pretty_json
from runtime.document.numbers import ExactNumber
from runtime.expressions.values import ABSENT

Typed = list[str]  # what the browser posts under one name

_JSON_STRING = re.compile(r'"(?:\\.|[^"\\\n])*+(?P<end>"?)')


class Codec(Protocol):
    @property
    def widget(self) -> str: ...

    def fits(self, value: Json) -> bool:
        """Whether this input can show the value without losing any of it."""

    def show(self, value: Json) -> Typed: ...

    def read(self, typed: Typed) -> Json:
        """Returns ABSENT for an input left empty. Raises ValueError with a message for the user."""


def as_browser_returns(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


@dataclass(frozen=True)
class Line:
    widget: str = "line"

    def fits(self, value: Json) -> bool:
        return isinstance(value, str) and not re.search(r"[\r\n]", value)

    def show(self, value: Json) -> Typed:
        return [value]

    def read(self, typed: Typed) -> Json:
        return "".join(typed).strip() or ABSENT


@dataclass(frozen=True)
class Paragraphs(Line):
    widget: str = "paragraphs"

    def fits(self, value: Json) -> bool:
        return isinstance(value, str)

    def read(self, typed: Typed) -> Json:
        text = "".join(typed)
        return text if text.strip() else ABSENT


class Number(Line):
    def fits(self, value: Json) -> bool:
        return type(value) in (int, float, ExactNumber) or super().fits(value)

    def show(self, value: Json) -> Typed:
        return [as_text(value)]

    def read(self, typed: Typed) -> Json:
        """Keeps non-numeric text, because it may be a template. If it is not, the document's checks report it."""
        text = "".join(typed).strip()
        try:
            number = parse_json(re.sub(r"^\+?0*(?=\d)", "", text))
        except BadJson:
            return text or ABSENT
        return number if type(number) in (int, float, ExactNumber) else text


@dataclass(frozen=True)
class Expression(Line):
    widget: str = "expression"

    def fits(self, value: Json) -> bool:
        return isinstance(value, str | bool)

    def show(self, value: Json) -> Typed:
        return [as_text(value)]


@dataclass(frozen=True)
class MapValue(Expression):
    """A value in a map. It is read as text unless it is written exactly as JSON would be, so 1.10 stays text."""

    def fits(self, value: Json) -> bool:
        return True

    def read(self, typed: Typed) -> Json:
        text = "".join(typed).strip()
        try:
            value = parse_json(text)
        except BadJson:
            return text
        return value if isinstance(value, dict | list) or as_text(value) == text else text


@dataclass(frozen=True)
class Switch:
    widget: str = "switch"

    def fits(self, value: Json) -> bool:
        return isinstance(value, bool)

    def show(self, value: Json) -> Typed:
        return ["on"] if value else []

    def read(self, typed: Typed) -> Json:
        return bool(typed)


@dataclass(frozen=True)
class Choice:
    choices: Sequence[tuple[Json, str]]  # value and label
    widget: str = "choice"

    @property
    def options(self) -> list[tuple[str, str]]:
        return [(self.show(value)[0], label) for value, label in self.choices]

    def fits(self, value: Json) -> bool:
        return any(type(value) is type(choice) and value == choice for choice, _ in self.choices)

    def show(self, value: Json) -> Typed:
        return ["" if value is ABSENT else as_text(value)]

    def read(self, typed: Typed) -> Json:
        return next((value for value, _ in self.choices if self.show(value) == typed), ABSENT)


@dataclass(frozen=True)
class Tags:
    widget: str = "tags"

    def fits(self, value: Json) -> bool:
        return isinstance(value, list) and all(isinstance(member, str) for member in value)

    def show(self, value: Json) -> Typed:
        return list(dict.fromkeys(value))

    def read(self, typed: Typed) -> Json:
        return list(dict.fromkeys(" ".join(typed).replace(",", " ").split())) or ABSENT


class WholeTags(Tags):
    def read(self, typed: Typed) -> Json:
        """A value such as "Paris, France" is one tag."""
        return list(dict.fromkeys(filter(None, map(str.strip, typed)))) or ABSENT


class NumberTags(Tags):
    def fits(self, value: Json) -> bool:
        return isinstance(value, list) and all(type(member) in (int, str) for member in value)

    def show(self, value: Json) -> Typed:
        return super().show(map(str, value))

    def read(self, typed: Typed) -> Json:
        tags = super().read(typed)
        return tags if tags is ABSENT else [Number().read([tag]) for tag in tags]


@dataclass(frozen=True)
class JsonBox:
    """Any JSON. Text that does not look like JSON is a string, so a template needs no quotes."""

    widget: str = "json"

    def fits(self, value: Json) -> bool:
        return True

    def show(self, value: Json) -> Typed:
        try:
            if isinstance(value, str) and self.read([as_browser_returns(value)]) == value:
                return [value]
        except ValueError:
            return [compact_json(value)]
        return [pretty_json(value)]

    def read(self, typed: Typed) -> Json:
        text = "".join(typed).strip().removeprefix("\ufeff")
        try:
            return parse_json(text)
        except BadJson as error:
            if text.startswith(("{", "[", '"')) and not text.startswith("{{"):
                raise ValueError(_with_hint(str(error), text)) from None
        return text or ABSENT


def _with_hint(error: str, text: str) -> str:
    if "{{" in _JSON_STRING.sub("", text):
        return error + ' Inside JSON, an expression goes in quotes: "{{ args.name }}".'
    if unclosed := next((string for string in _JSON_STRING.finditer(text) if not string["end"]), None):
        line = text.count("\n", 0, unclosed.start()) + 1
        closer = '}}"' if "{{" in unclosed[0].rpartition("}}")[2] else '"'
        return f"Not valid JSON: a string on line {line} is not closed. End it with {closer} on that line."
    return error
