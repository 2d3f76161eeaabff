"""The lines that differ between two texts, with a few of their neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

_NEIGHBOURS = 3
# The matcher's time can grow with the product of the two lengths, and faster where lines repeat.
_MOST_PAIRS = 250_000


@dataclass(frozen=True)
class Line:
    kind: Literal["same", "removed", "added", "skipped"]
    text: str


def changed_lines(before: str | None, after: str | None) -> list[Line]:
    old, new = ([] if text is None else text.split("\n") for text in (before, after))
    lines: list[Line] = []
    same: list[str] = []
    for is_same, removed, added in _stretches(old, new):
        if is_same:
            same += removed
        elif removed or added:
            lines += _folded(same, _NEIGHBOURS if lines else 0, _NEIGHBOURS)
            lines += [Line("removed", text) for text in removed] + [Line("added", text) for text in added]
            same = []
    return lines + _folded(same, _NEIGHBOURS, 0)


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    start, end = old[:head], old[len(old) - tail :]
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    yield True, start, start
    if len(old) * len(new) > _MOST_PAIRS:
        yield False, old, new
    else:
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            yield tag == "equal", old[old_start:old_end], new[new_start:new_end]
    yield True, end, end


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((position for position, (one, other) in pairs if one != other), min(len(old), len(new)))


def _folded(same: list[str], first: int, last: int) -> list[Line]:
    lines = [Line("same", text) for text in same]
    if (hidden := len(lines) - first - last) < 2:
        return lines
    return [*lines[:first], Line("skipped", f"{hidden:,} unchanged lines"), *lines[first + hidden :]]
