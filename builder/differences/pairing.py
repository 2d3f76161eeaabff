"""Works out which thing of one document is which thing of another. Tools and steps have no ids, only names."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

Thing = TypeVar("Thing")


def origins_of(before: Sequence[Thing], after: Sequence[Thing], *clues: Callable[[Thing], Hashable]) -> dict[int, int]:
    """Maps positions in `after` to positions in `before`. The surest clue comes first. None is no clue."""
    origins: dict[int, int] = {}
    for clue in clues:
        taken = set(origins.values())
        unpaired = defaultdict[Hashable, deque[int]](deque)
        for position, thing in enumerate(before):
            if position not in taken and (mark := clue(thing)) is not None:
                unpaired[mark].append(position)
        for position, thing in enumerate(after):
            if unpaired and position not in origins and (alike := unpaired.get(clue(thing))):
                origins[position] = alike.popleft()
    return origins


def out_of_order(origins: Sequence[int]) -> set[int]:
    """The fewest of these numbers whose removal leaves the others rising: those that were moved."""
    ends: list[int] = []  # the lowest last number of a rising run of each length
    previous: dict[int, int | None] = {}
    for origin in origins:
        length = bisect_left(ends, origin)
        previous[origin] = ends[length - 1] if length else None
        ends[length : length + 1] = [origin]
    moved, kept = set(origins), ends[-1] if ends else None
    while kept is not None:
        moved.remove(kept)
        kept = previous[kept]
    return moved
