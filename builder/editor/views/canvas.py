"""What the canvas and the Problems list show of a draft."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

from builder.edits.contents import stored_file
from builder.edits.lookup import flows_of
from builder.ids.documents import BlockIds, DocumentWithIds, Ids
from builder.runs.traffic import Traffic
from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, Block, PlacedStep, blocks_of, lane_key
from runtime.document.call_tree import types_reached
from runtime.document.jsontext import JsonObject, as_text, compact_json
from runtime.document.kinds import KINDS, qualified_name
from runtime.document.model import Trigger
from runtime.document.problems import Path, Problem, errors_in, format_path, shorten
from runtime.steps.base import StepType
from runtime.steps.registry import step_types


def card_id(block_key: str, name: str) -> str:
    return f"step-{block_key}-{name}"


def gap_id(block_key: str, lane: str, position: int) -> str:
    return f"gap-{block_key}-{quote(lane, safe='')}-{position}"


@dataclass(frozen=True)
class Mark:
    """What the inspector is about: a step, a gap or, with neither, the block itself."""

    block_key: str
    step: str = ""
    lane: str = ""
    position: int = 0


@dataclass(frozen=True)
class Flagged:
    problems: list[Problem]  # errors first

    @property
    def errors(self) -> int:
        return len(errors_in(self.problems))

    @property
    def warnings(self) -> int:
        return len(self.problems) - self.errors


@dataclass(frozen=True)
class Card(Flagged):
    id: str
    step: PlacedStep
    type: StepType | None
    lanes: list["Lane"]

    @property
    def inner_count(self) -> int:
        return sum(1 + card.inner_count for lane in self.lanes for card in lane.cards)

    @cached_property
    def worst_inside(self) -> Problem | None:
        inner = (each for lane in self.lanes for card in lane.cards for each in (*card.problems, card.worst_inside))
        return min(filter(None, inner), key=lambda problem: problem.severity, default=None)

    @property
    def summary(self) -> str:
        settings = self.step.source.get("with", {})
        if file := stored_file(settings.get("value")):
            return shorten(file.name, 60)
        return shorten(self.type.summary(settings), 60) if self.type else ""

    @cached_property
    def caption(self) -> str:
        label: str = self.type.label if self.type else self.step.source["type"]
        if not (summary := self.summary):
            return label
        # A plain card has little room, and the summary says more than the rest of the label.
        return f"{label if self.lanes else label.partition(' ')[0]} · {summary}"


@dataclass(frozen=True)
class Lane:
    key: str
    flow: str
    owner_id: str  # of its block or its container
    condition: str = ""  # of the case that runs it
    cards: list[Card] = field(default_factory=list)

    @property
    def title(self) -> str:
        return lane_title(self.flow)


def lane_title(flow: str) -> str:
    return flow[0].upper() + flow[1:] if flow in (ON_PROCESS, ON_EXCEPTION) else flow


@dataclass(frozen=True)
class DrawnBlock(Flagged):
    block: Block
    ids: BlockIds
    is_open: bool
    mark: Mark | None
    today: Traffic | None
    on_screen: Collection[str]
    waits: list[str]  # how its calls can wait, in words

    @property
    def id(self) -> str:
        return self.ids["id"]

    @property
    def marked_step(self) -> str:
        return self.mark.step if self.mark else ""

    @cached_property
    def stamp(self) -> str:
        """Stands for all that the block's drawing depends on. A page that has this drawing is not sent it again."""
        block, today = self.block, self.today
        shown: list[object] = [self.id, block.key, block.label, block.source.get("scopes"), block.step_count]
        shown += [block.source.get("uri"), self.errors, self.warnings, self.mark, today and (today.calls, today.p95_ms)]
        shown += self.waits
        if self.is_open:
            shown += [self.ids, self.problems, compact_json([block.flow(lane) for lane in block.lanes])]
        return hashlib.blake2b(repr(shown).encode(), digest_size=8).hexdigest()

    @property
    def is_on_screen(self) -> bool:
        return self.stamp in self.on_screen

    @property
    def lanes(self) -> list[Lane]:
        by_step = defaultdict(list)
        for problem in self.problems:
            by_step[step_at(self.block, problem.path)].append(problem)
        lanes = {lane: Lane(lane, lane, self.id) for lane in self.block.lanes}
        for step in self.block.steps:
            step_id, source = self.ids["steps"].get(step.name, f"{self.id}/{step.name}"), step.source
            inner = [Lane(lane_key(step, flow), flow, step_id, _condition(step, flow)) for flow in flows_of(source)]
            lanes[step.lane].cards.append(Card(by_step[step], step_id, step, step_types().get(source["type"]), inner))
            lanes |= {lane.key: lane for lane in inner}
        return [lanes[lane] for lane in self.block.lanes]


def step_at(block: Block, path: Path) -> PlacedStep | None:
    """The innermost one."""
    return next(filter(None, (block.steps_by_path.get(path[:end]) for end in range(len(path), 0, -1))), None)


def _condition(step: PlacedStep, flow: str) -> str:
    cases = step.source.get("with", {}).get("cases")
    own = (
        [case for case in cases if isinstance(case, dict) and case.get("flow") == flow]
        if isinstance(cases, list)
        else []
    )
    return " or ".join(as_text(case.get("when", "")) for case in own)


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
    def __init__(
        self,
        document: JsonObject,
        problems: list[Problem],
        open_keys: set[str],
        mark: Mark | None = None,
        traffic: Mapping[str, Traffic] | None = None,
        on_screen: Collection[str] = (),
        ids: Ids | None = None,
    ) -> None:
        """`traffic` is today's, by qualified name. `on_screen` has the stamps of the blocks that the page shows."""
        self._document = document
        self._ids = DocumentWithIds(document, ids or {})
        self._mark = mark
        self._traffic = traffic or {}
        self._on_screen = on_screen
        self._open_keys = open_keys
        self._blocks = {block.path: block for block in blocks_of(document)}
        self.flags = Flagged(sorted(problems, key=lambda problem: problem.severity))

    @cached_property
    def trigger(self) -> Trigger | None:
        source = self._document.get("trigger")
        return None if source is None else Trigger.model_validate(source)

    @property
    def counts(self) -> dict[str, int]:
        """By kind, for those that the server has. One with nothing at all has 0 tools."""
        counts = {kind.name: len(self._document.get(kind.member, [])) for kind in KINDS.values()}
        return {kind: count for kind, count in counts.items() if count} or {"tool": 0}

    @cached_property
    def blocks(self) -> list[DrawnBlock]:
        by_block = defaultdict(list)
        for problem in self.flags.problems:
            if block := self._block_at(problem.path):
                by_block[block.key].append(problem)
        return [
            DrawnBlock(
                by_block[block.key],
                block,
                self._ids.block_ids(block.key),
                block.key in self._open_keys,
                self._mark if self._mark and self._mark.block_key == block.key else None,
                self._traffic.get(qualified_name(block.kind, block.label)) if block.is_operation else None,
                self._on_screen,
                self._waits_of(block),
            )
            for block in self._blocks.values()
        ]

    @cached_property
    def blocks_by_place(self) -> dict[str, list[DrawnBlock]]:
        places: dict[str, list[DrawnBlock]] = {"wired": [], "subflow": [], "disconnected": []}
        for drawn in self.blocks:
            places.get(drawn.block.kind, places["wired"]).append(drawn)
        return places

    @property
    def listed_problems(self) -> list[tuple[Problem, Location]]:
        return [(problem, self.locate(problem.path)) for problem in self.flags.problems[:100]]

    def locate(self, path: Path) -> Location:
        if (block := self._block_at(path)) is None:
            return Location(rest=path)
        if step := step_at(block, path):
            return Location(block, step, rest=path[len(step.path) :])
        lane = next((lane for lane in block.lanes if block.lane_path(lane) == path), None)
        return Location(block, lane=lane, rest=() if lane else path[len(block.path) :])

    def _waits_of(self, block: Block) -> list[str]:
        if not block.is_operation:
            return []
        types = types_reached(block.source, self._document.get("subflows", {}))
        found = {
            "Asks": "ask" in types,
            "Needs approval": "approval" in types,
            "Background": block.source.get("background"),
        }
        return [words for words, so in found.items() if so]

    def _block_at(self, path: Path) -> Block | None:
        return self._blocks.get(path[:2]) or self._blocks.get(path[:1])
