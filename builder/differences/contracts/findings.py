"""One way in which a schema has changed for the worse, and the words for it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal

from runtime.document.jsontext import Json, compact_json
from runtime.document.problems import format_path, shorten

Kind = Literal[
    "tool_removed",
    "tool_renamed",
    "alias_removed",
    "resource_removed",
    "uri_changed",
    "media_type_changed",
    "prompt_removed",
    "prompt_renamed",
    "scope_added",
    "credential_added",
    "starts_asking",
    "starts_waiting",
    "argument_required",
    "argument_removed",
    "argument_narrowed",
    "output_removed",
    "output_optional",
    "output_type_changed",
]
MOST_FINDINGS = 50  # in one schema
_MOST_VALUES = 5
_TYPES = {
    "string": "a string",
    "fraction": "a number",
    "integer": "an integer",
    "boolean": "a boolean",
    "array": "an array",
    "object": "an object",
    "null": "null",
}


class Each(Enum):
    ITEM = "[]"
    OTHER_PROPERTY = ".*"


Step = str | int | Each


@dataclass(frozen=True)
class Finding:
    kind: Kind
    words: str  # follow the name of the argument or field
    steps: tuple[Step, ...] = ()

    def under(self, step: Step) -> "Finding":
        return replace(self, steps=(step, *self.steps))

    @property
    def path(self) -> str:
        """Such as `lines[].sku`."""
        pieces = (step.value if isinstance(step, Each) else format_path(["_", step])[1:] for step in self.steps)
        return shorten("".join(pieces).removeprefix("."))


def distinct(findings: Iterable[Finding]) -> list[Finding]:
    """One more than are shown, to tell that there are more."""
    return list(dict.fromkeys(findings))[: MOST_FINDINGS + 1]


def types_in_words(types: Collection[str]) -> str:
    named = [
        words for name, words in _TYPES.items() if name in types and not (name == "integer" and "fraction" in types)
    ]
    return "any value" if len(types) == len(_TYPES) else " or ".join(named)


def values_in_words(values: list[Json]) -> str:
    more = len(values) - _MOST_VALUES
    listed = ", ".join(shorten(compact_json(value), 40) for value in values[:_MOST_VALUES])
    return f"{listed} and {more:,} more" if more > 0 else listed
