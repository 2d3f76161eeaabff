"""What the canvas and the Problems list show of a draft."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from runtime.document.blocks import Block, PlacedStep, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger
from runtime.document.problems import Path, Problem, errors_in, format_path, shorten
from runtime.steps.base import StepType
from runtime.steps.registry import step_types


@dataclass(frozen=True)
class Flagged:
    problems: list[Problem]

    @property
    def errors(self) -> int:
        return len(errors_in(self.problems))

    @property
    def warnings(self) -> int:
        return len(self.problems) - self.errors


@dataclass(frozen=True)
class Card(Flagged):
    step: PlacedStep
    type: StepType | None

    @property
    def summary(self) -> str:
        return shorten(self.type.summary(self.step.source.get("with", {})), 60) if self.type else ""


@dataclass(frozen=True)
class DrawnBlock(Flagged):
    block: Block
    is_open: bool

    @property
    def lanes(self) -> list[tuple[str, list[Card]]]:
        by_step = defaultdict(list)
        for problem in self.problems:
            by_step[problem.path[: len(self.block.lane_path("")) + 1]].append(problem)
        cards = [Card(by_step[step.path], step, step_types().get(step.source["type"])) for step in self.block.steps]
        return [(lane, [card for card in cards if card.step.lane == lane]) for lane in self.block.lanes]


@dataclass(frozen=True)
class Location:
    """Where in the editor a problem can be fixed."""

    block: Block | None = None
    step: PlacedStep | None = None
    lane: str | None = None  # set if the problem is the lane's own
    rest: Path = ()

    def __str__(self) -> str:
        owner = self.block.label if self.block else "Trigger"
        rest = self.rest[1:] if self.rest[:1] in (("with",), ("trigger",)) else self.rest
        return " / ".join(filter(None, (owner, self.step.name if self.step else "", shorten(format_path(rest), 60))))


class Canvas:
    def __init__(self, document: JsonObject, problems: list[Problem], open_keys: set[str]) -> None:
        self._document = document
        self._open_keys = open_keys
        self._blocks = {block.path: block for block in blocks_of(document)}
        self.flags = Flagged(sorted(problems, key=lambda problem: problem.severity))

    @cached_property
    def trigger(self) -> Trigger | None:
        source = self._document.get("trigger")
        return None if source is None else Trigger.model_validate(source)

    @property
    def tool_count(self) -> int:
        return len(self._document.get("tools", []))

    @cached_property
    def blocks(self) -> list[DrawnBlock]:
        by_block = defaultdict(list)
        for problem in self.flags.problems:
            if block := self._block_at(problem.path):
                by_block[block.key].append(problem)
        return [DrawnBlock(by_block[b.key], b, b.key in self._open_keys) for b in self._blocks.values()]

    @property
    def listed_problems(self) -> list[tuple[Problem, Location]]:
        return [(problem, self.locate(problem.path)) for problem in self.flags.problems[:100]]

    def locate(self, path: Path) -> Location:
        if (block := self._block_at(path)) is None:
            return Location(rest=path)
        for lane in block.lanes:
            start = block.lane_path(lane)
            if path[: len(start)] == start:
                step = next((step for step in block.steps if step.path == path[: len(start) + 1]), None)
                return Location(block, step, None if step else lane, path[len(start) + 1 :])
        return Location(block, rest=path[len(block.path) :])

    def _block_at(self, path: Path) -> Block | None:
        return self._blocks.get(path[:2]) or self._blocks.get(path[:1])
