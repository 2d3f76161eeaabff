"""Finds what a test has recorded for a step, at the place in the run where the step is reached."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from runtime.document.saved_tests import INTO, Recording
from runtime.engine.trace import StepRecord

Turns = frozenset[tuple[str, int]]


@dataclass(frozen=True)
class Place:
    step: str
    turns: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        turns = ", ".join(f"turn {turn} of {container}" for container, turn in self.turns.items())
        return f"{self.step} ({turns})" if turns else self.step


def place_of(lineage: Iterable[tuple[str, str, int | None]]) -> Place:
    """`lineage` has the block, name and turn of each container from the outermost in, and then of the step."""
    prefix, path, last_block, turns = "", "", None, {}
    for block, name, turn in lineage:
        if path and block != last_block:
            prefix = path + INTO
        if turn is not None:
            turns[path] = turn
        path, last_block = prefix + name, block
    return Place(path, turns)


def place_of_record(record: StepRecord) -> Place:
    lineage = [record]
    while container := lineage[-1].container:
        lineage.append(container)
    return place_of((each.step.block, each.step.name, each.turn) for each in reversed(lineage))


class Recordings:
    def __init__(self, recorded: Iterable[Recording]) -> None:
        self._by_step: dict[str, list[Recording]] = defaultdict(list)
        for recording in recorded:
            self._by_step[recording.step].append(recording)
        self._indexes: dict[str, dict[frozenset[str], dict[Turns, Recording | deque[Recording]]]] = {}

    @property
    def steps(self) -> Iterable[str]:
        return self._by_step.keys()

    def take(self, place: Place) -> Recording | None:
        """The one that names most of the place's turns. Several for the same place are used up in order."""
        if place.step not in self._by_step:
            return None
        if place.step not in self._indexes:
            self._indexes[place.step] = self._index(place)
        for containers, by_turns in self._indexes[place.step].items():
            found = by_turns.get(frozenset((name, place.turns.get(name, 0)) for name in containers))
            if found:
                return found.popleft() if isinstance(found, deque) else found
        return None

    def _index(self, place: Place) -> dict[frozenset[str], dict[Turns, Recording | deque[Recording]]]:
        groups: dict[Turns, list[Recording]] = defaultdict(list)
        for recording in self._by_step[place.step]:
            # A container that the step has been moved out of no longer tells its recordings apart.
            groups[frozenset(turn for turn in recording.turns.items() if turn[0] in place.turns)].append(recording)
        index: dict[frozenset[str], dict[Turns, Recording | deque[Recording]]] = defaultdict(dict)
        for turns, group in sorted(groups.items(), key=lambda entry: -len(entry[0])):
            index[frozenset(name for name, _ in turns)][turns] = deque(group) if len(group) > 1 else group[0]
        return index
