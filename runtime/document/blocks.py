"""Finds the blocks and steps in a document's plain JSON.

A block is a set of flows whose steps share a namespace, such as a tool, a subflow or the default route. A lane is one
flow within a block, such as its OnProcess or one branch of a Choice.
"""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS, disconnected_operation
from runtime.document.problems import Path

ON_PROCESS = "onProcess"
ON_EXCEPTION = "onException"
OTHERWISE = "otherwise"


@dataclass(frozen=True, eq=False)
class PlacedStep:
    source: JsonObject
    name: str
    number: int  # the N of workflow.step(N)
    container: "PlacedStep | None"
    flow: str  # the name of the flow that contains the step
    position: int  # within that flow
    path: Path

    @property
    def lane(self) -> str:
        return lane_key(self.container, self.flow)

    @property
    def lineage(self) -> list["PlacedStep"]:
        """The step's containers, outermost first, followed by the step itself."""
        return [*(self.container.lineage if self.container else ()), self]


def lane_key(container: PlacedStep | None, flow: str) -> str:
    """Names a flow within its block: `onProcess`, or `policy.otherwise` for one of the step `policy`."""
    return f"{container.name}.{flow}" if container else flow


def in_canvas_order(step: JsonObject, flows: Iterable[str]) -> list[str]:
    """Sorts a step's flows: OnProcess, then its cases, then the others as written, and last the fallback."""
    cases = step.get("with", {}).get("cases")
    named = [case.get("flow") for case in cases if isinstance(case, dict)] if isinstance(cases, list) else []
    first = list(dict.fromkeys(flow for flow in (ON_PROCESS, *named) if isinstance(flow, str)))
    ranks = {flow: rank for rank, flow in enumerate(first)}
    return sorted(flows, key=lambda flow: (flow in (OTHERWISE, ON_EXCEPTION), ranks.get(flow, len(ranks))))


@dataclass(frozen=True)
class Block:
    """A view of one Block Execution. It does not follow later changes to the document."""

    kind: Literal["main", "tool", "resource", "prompt", "default", "subflow", "disconnected"]
    key: str  # names the block in edits and forms
    label: str
    path: Path
    source: JsonObject

    @property
    def is_operation(self) -> bool:
        """Whether it is a tool, a resource or a prompt."""
        return self.kind in KINDS

    @property
    def lanes(self) -> tuple[str, ...]:
        return (ON_PROCESS,) if self.kind == "main" else (ON_PROCESS, ON_EXCEPTION)

    def lane_path(self, lane: str) -> Path:
        return ("steps",) if self.kind == "main" else (*self.path, "flows", lane)

    def flow(self, lane: str) -> list[JsonObject]:
        name, nested, key = lane.partition(".")
        if nested:
            owner = container.source.get("flows", {}) if (container := self.step(name)) else {}
        else:
            owner, key = (self.source, "steps") if self.kind == "main" else (self.source.get("flows", {}), lane)
        flow: list[JsonObject] = owner.get(key, [])
        return flow

    @cached_property
    def step_count(self) -> int:
        """Counts the steps without building `steps`, which is cheaper for a block that is only listed."""
        return sum(_count_steps(self.flow(lane)) for lane in self.lanes)

    @cached_property
    def steps(self) -> list[PlacedStep]:
        """Every step of the block, in canvas order. A step without a name gets one made from its type."""
        names = Names({step.get("name") for lane in self.lanes for step in steps_within(self.flow(lane))})
        placed: list[PlacedStep] = []

        def place(steps: list[JsonObject], container: PlacedStep | None, flow: str, path: Path) -> None:
            for position, source in enumerate(steps):
                name = source.get("name") or names.new(source["type"])
                step = PlacedStep(source, name, len(placed), container, flow, position, (*path, position))
                placed.append(step)
                if flows := source.get("flows"):
                    for inner in in_canvas_order(source, flows):
                        place(flows[inner], step, inner, (*step.path, "flows", inner))

        for lane in self.lanes:
            place(self.flow(lane), None, lane, self.lane_path(lane))
        return placed

    @cached_property
    def steps_by_name(self) -> dict[str, PlacedStep]:
        return {step.name: step for step in self.steps}

    @cached_property
    def steps_by_path(self) -> dict[Path, PlacedStep]:
        return {step.path: step for step in self.steps}

    def step(self, name: str) -> PlacedStep | None:
        return self.steps_by_name.get(name)


def steps_within(flow: list[JsonObject]) -> Iterator[JsonObject]:
    for step in flow:
        yield step
        for inner in step.get("flows", {}).values():
            yield from steps_within(inner)


def _count_steps(flow: list[JsonObject]) -> int:
    count = len(flow)
    for step in flow:
        if "flows" in step:
            count += sum(map(_count_steps, step["flows"].values()))
    return count


class Names:
    """Generates unique step names such as `log`, `log_2` and `log_3`, skipping those that are taken."""

    def __init__(self, taken: Container[str | None]) -> None:
        self._taken = taken
        self._counts: dict[str, int] = {}

    def new(self, wanted: str) -> str:
        stem = re.sub(r"\W|^(?=\d)|^$", "_", wanted[:56], flags=re.ASCII)
        while True:
            count = self._counts[stem] = self._counts.get(stem, 0) + 1
            name = stem if count == 1 else f"{stem}_{count}"
            if name not in self._taken:
                return name


def tool_key(name: str) -> str:
    return f"tool:{name}"


def subflow_key(name: str) -> str:
    return f"subflow:{name}"


def blocks_of(document: JsonObject) -> Iterator[Block]:
    """Yields the document's blocks in canvas order."""
    if document.get("trigger") is None:
        yield Block("main", "main", "Main flow", ("steps",), document)
    else:
        for kind in KINDS.values():
            for index, source in enumerate(document.get(kind.member, [])):
                yield Block(kind.name, kind.key(source["name"]), source["name"], (kind.member, index), source)
        yield Block("default", "default", "Default route", ("defaultRoute",), document.get("defaultRoute", {}))
    for name, subflow in document.get("subflows", {}).items():
        yield Block("subflow", subflow_key(name), name, ("subflows", name), subflow)
    for index, entry in enumerate(document.get("disconnected", [])):
        owner = disconnected_operation(entry)
        label = entry.get("label") or (owner and owner[1].get("name")) or "unnamed"
        yield Block("disconnected", f"disconnected:{index}", label, ("disconnected", index), entry)


def subflows_reached(document: JsonObject, start: Block) -> list[Block]:
    """Those that the block calls, directly or through other subflows."""
    unreached, reached = dict(document.get("subflows", {})), [start]
    for block in reached:
        for step in (step for lane in block.lanes for step in steps_within(block.flow(lane))):
            name = step.get("with", {}).get("subflow")
            if isinstance(name, str) and name in unreached:
                reached.append(Block("subflow", subflow_key(name), name, ("subflows", name), unreached.pop(name)))
    return reached[1:]


def find_block(document: JsonObject, key: str) -> Block | None:
    return next((block for block in blocks_of(document) if block.key == key), None)
