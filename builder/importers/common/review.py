"""What an update does to each tool, in words."""

from dataclasses import dataclass

from builder.importers.common.documents import Outcome
from builder.importers.common.merging import ABSENT, Difference
from runtime.document.jsontext import Json, as_text
from runtime.document.problems import Path, shorten

_MOST_LISTED = 12
_LONGEST_VALUE = 300
_WORDS = {
    "inputSchema": "Arguments",
    "outputSchema": "Output schema",
    "onProcess": "OnProcess",
    "onException": "OnException",
}


@dataclass(frozen=True)
class Conflict:
    place: str
    yours: str | None  # None where that side has nothing
    described: str | None


@dataclass(frozen=True)
class ToolReview:
    name: str
    changes: list[str]
    conflicts: list[Conflict]
    is_held: bool


@dataclass(frozen=True)
class Review:
    added: list[str]
    changed: list[ToolReview]
    conflicts: list[ToolReview]
    unchanged: list[str]
    gone: list[str]


def review_of(outcome: Outcome, gone: list[str]) -> Review:
    tools = [
        ToolReview(name, _in_words(merged.changes), list(map(conflict_of, merged.conflicts)), merged.is_held)
        for name, merged in outcome.merged.items()
    ]
    return Review(
        outcome.added,
        [each for each in tools if each.changes and not each.conflicts],
        [each for each in tools if each.conflicts],
        [each.name for each in tools if not each.changes and not each.conflicts],
        gone,
    )


def _in_words(changes: list[Difference]) -> list[str]:
    lines = list(dict.fromkeys(map(_line_for, changes)))
    more = len(lines) - _MOST_LISTED
    return lines if more <= 1 else [*lines[:_MOST_LISTED], f"{more} more changes"]


def _line_for(change: Difference) -> str:
    if change.path[0] == "outputSchema" and len(change.path) > 1:
        return "Output schema: changed"
    if change.path[:2] == ("inputSchema", "required") and len(change.path) == 3:
        return f"Argument {change.path[2]}: {'no longer' if change.new is ABSENT else 'now'} required"
    if ABSENT in (change.mine, change.new):
        return f"{place_of(change.path)}: {'added' if change.mine is ABSENT else 'removed'}"
    # An address is worth reading in full, because the credentials go there.
    shown = change.path[-1] in ("url", "method", "tokenUrl", "connection") or len(as_text(change.new)) <= 40
    return f"{place_of(change.path)}: {f'now {_shown(change.new)}' if shown else 'changed'}"


def conflict_of(difference: Difference) -> Conflict:
    return Conflict(place_of(difference.path), _shown(difference.mine), _shown(difference.new))


def _shown(value: Json) -> str | None:
    return None if value is ABSENT else shorten(as_text(value), _LONGEST_VALUE)


def place_of(path: Path) -> str:
    first, *rest = map(str, path)
    if first == "inputSchema" and len(rest) > 1:
        start, rest = f"Argument {rest[1]}", ["required"] if rest[0] == "required" else rest[2:]
    elif first == "steps":
        start, rest = f"Step {rest[0]}", rest[2:] if rest[1:2] == ["with"] else rest[1:]
    else:
        start = _WORDS.get(first, first.capitalize())
    return f"{start}, {'.'.join(rest)}" if rest else start
