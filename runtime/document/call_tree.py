"""A block's enabled steps as one tree, with each subflow's steps under the step that calls it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, Block, PlacedStep
from runtime.document.jsontext import JsonObject

_MOST_CALLS = 200  # Subflows that each call the next twice would take for ever to follow.


@dataclass(eq=False)
class Node:
    block: Block
    step: PlacedStep
    parent: "Node | None"  # its container, or the step that calls its subflow
    children: list["Node"] = field(default_factory=list)

    @property
    def type(self) -> str:
        return str(self.step.source["type"])

    @property
    def settings(self) -> JsonObject:
        settings: JsonObject = self.step.source.get("with", {})
        return settings

    @cached_property
    def lineage(self) -> list["Node"]:
        """Outermost first, and itself last."""
        return [*(self.parent.lineage if self.parent else ()), self]

    def and_inside(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.and_inside()

    def precedes(self, other: "Node") -> bool:
        """Whether it has ended when the other begins, because one flow leads from the first to the second."""
        for one, two in zip(self.lineage, other.lineage, strict=False):
            if one is not two:
                return one.step.flow == two.step.flow and one.step.position < two.step.position
        return False

    @property
    def absorber(self) -> "Node | None":
        """The step after which the run goes on if this one fails: by Continue on error, or by its OnException."""
        for node in reversed(self.lineage):
            if node.step.source.get("continueOnError"):
                return node
            if node.parent and node.step.flow == ON_PROCESS and node.parent.recovers:
                return node.parent
        return None

    @property
    def recovers(self) -> bool:
        """Whether it has an OnException with no step that could pass the failure on, or end the call."""
        handling = [node for child in self.children if child.step.flow == ON_EXCEPTION for node in child.and_inside()]
        return bool(handling) and not any(node.type in ("throw", "respond", "assert") for node in handling)

    @property
    def writes(self) -> bool:
        """Whether its settings say that it changes something."""
        match self.type:
            case "sql":
                return self.settings.get("readOnly", True) is not True
            case "http":
                return str(self.settings.get("method", "GET")).strip().upper() not in ("GET", "HEAD", "OPTIONS")
            case "store":
                return bool(self.settings.get("action", "get") != "get")
        return self.type in ("email", "callMcpTool")


def call_tree(block: Block, subflows: Mapping[str, Block]) -> list[Node]:
    """Every node, in canvas order. Other checks report a missing subflow or a cycle."""
    nodes, calls = list[Node](), 0

    def add(block: Block, caller: Node | None) -> None:
        nonlocal calls
        placed: dict[PlacedStep | None, Node | None] = {None: caller}
        for step in block.steps:
            if step.source.get("disabled") or step.container not in placed:
                continue
            node = placed[step] = Node(block, step, placed[step.container])
            nodes.append(node)
            if node.parent:
                node.parent.children.append(node)
            called = subflows.get(_subflow_of(step.source))
            if called and calls < _MOST_CALLS and all(each.block.key != called.key for each in node.lineage):
                calls += 1
                add(called, node)

    add(block, None)
    return nodes


def types_reached(owner: JsonObject, subflows: Mapping[str, JsonObject]) -> set[str]:
    """Those of the enabled steps that a tool or a subflow can run. It is cheap enough for every block of a canvas."""
    types, seen, waiting = set[str](), set[str](), [owner]
    while waiting:
        for step in chain(*waiting.pop().get("flows", {}).values()):
            if step.get("disabled"):
                continue
            types.add(step["type"])
            if "flows" in step:
                waiting.append(step)
            elif (name := _subflow_of(step)) in subflows and name not in seen:
                seen.add(name)
                waiting.append(subflows[name])
    return types


def _subflow_of(step: JsonObject) -> str:
    name = step.get("with", {}).get("subflow") if step["type"] == "call" else None
    return name if isinstance(name, str) else ""
