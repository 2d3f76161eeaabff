"""Finds the blocks and steps in a document's plain JSON."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from runtime.document.jsontext import JsonObject
from runtime.document.problems import Path

ON_PROCESS = "onProcess"
ON_EXCEPTION = "onException"


@dataclass(frozen=True)
class PlacedStep:
    source: JsonObject
    name: str
    number: int  # the N of workflow.step(N)
    lane: str
    position: int  # within its lane
    path: Path


@dataclass(frozen=True)
class Block:
    """A view of one Block Execution. It does not follow later changes to the document."""

    kind: Literal["main", "tool", "default", "disconnected"]
    key: str  # names the block in edits and forms
    label: str
    path: Path
    source: JsonObject

    @property
    def lanes(self) -> tuple[str, ...]:
        return (ON_PROCESS,) if self.kind == "main" else (ON_PROCESS, ON_EXCEPTION)

    def lane_path(self, lane: str) -> Path:
        return ("steps",) if self.kind == "main" else (*self.path, "flows", lane)

    def flow(self, lane: str) -> list[JsonObject]:
        owner, key = (self.source, "steps") if self.kind == "main" else (self.source.get("flows", {}), lane)
        flow: list[JsonObject] = owner.get(key, [])
        return flow

    @cached_property
    def steps(self) -> list[PlacedStep]:
        """In canvas order. A step without a name gets one made from its type."""
        found = [(lane, position, step) for lane in self.lanes for position, step in enumerate(self.flow(lane))]
        names = Names({step["name"] for _, _, step in found if step.get("name")})
        return [
            PlacedStep(
                source=step,
                name=step.get("name") or names.new(step["type"]),
                number=number,
                lane=lane,
                position=position,
                path=(*self.lane_path(lane), position),
            )
            for number, (lane, position, step) in enumerate(found)
        ]

    def step(self, name: str) -> PlacedStep | None:
        return next((step for step in self.steps if step.name == name), None)


class Names:
    """Hands out `log`, `log_2`, `log_3`, passing over the names that are taken."""

    def __init__(self, taken: Container[str]) -> None:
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


def blocks_of(document: JsonObject) -> Iterator[Block]:
    """In canvas order."""
    if document.get("trigger") is None:
        yield Block("main", "main", "Main flow", ("steps",), document)
    else:
        for index, tool in enumerate(document.get("tools", [])):
            yield Block("tool", tool_key(tool["name"]), tool["name"], ("tools", index), tool)
        yield Block("default", "default", "Default route", ("defaultRoute",), document.get("defaultRoute", {}))
    for index, entry in enumerate(document.get("disconnected", [])):
        label = entry.get("label") or (entry.get("tool") or {}).get("name") or "unnamed"
        yield Block("disconnected", f"disconnected:{index}", label, ("disconnected", index), entry)


def find_block(document: JsonObject, key: str) -> Block | None:
    return next((block for block in blocks_of(document) if block.key == key), None)
