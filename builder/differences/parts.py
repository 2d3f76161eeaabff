"""The parts that differ between two documents: the trigger, each operation and each other block."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from builder.differences.order import out_of_order
from builder.differences.saved_tests import saved_test_changes
from builder.differences.settings import SettingChange, setting_changes
from builder.differences.steps import StepChange, step_changes
from builder.ids.documents import DocumentWithIds
from builder.ids.matching import pair_up
from runtime.document.blocks import Block, PlacedStep, blocks_of
from runtime.document.jsontext import JsonObject, is_same
from runtime.document.kinds import KINDS
from runtime.document.model import Disconnected, Trigger

_BLOCK_KINDS = ("main", *KINDS, "default", "subflow", "disconnected")
_NOUNS = {kind: kind.capitalize() for kind in (*KINDS, "subflow")} | {"disconnected": "Disconnected block"}


@dataclass(frozen=True)
class Version:
    """One part, as one of the documents has it."""

    name: str
    source: JsonObject
    position: int = 0  # among those of its kind
    block: Block | None = None
    whole: DocumentWithIds | None = None  # that the block is in

    @property
    def id(self) -> str | None:
        return self.whole.block_id(self.block.key) if self.block and self.whole else None

    @property
    def steps_by_id(self) -> dict[str, PlacedStep]:
        if not (self.block and self.whole):
            return {}
        return {self.whole.step_id(self.block.key, step.name): step for step in self.block.steps}


@dataclass(frozen=True)
class PartChange:
    """Its details are worked out when first read, so that counting the changes of a large document is cheap."""

    kind: str  # trigger, document, or the kind of a block
    before: Version | None
    after: Version | None
    is_moved: bool = False

    @property
    def name(self) -> str:
        return next(version.name for version in (self.after, self.before) if version)

    @property
    def noun(self) -> str:
        """Empty for a part of which a document has only one."""
        return _NOUNS.get(self.kind, "")

    @property
    def former_name(self) -> str | None:
        return self.before.name if self.before and self.before.name != self.name else None

    @property
    def how(self) -> list[str]:
        """`rewritten` is the same meaning in other text, such as keys in another order or a default spelled out."""
        if not (self.before and self.after):
            return ["added" if self.after else "removed"]
        found = (("renamed", self.former_name), ("moved", self.is_moved), ("changed", self.settings or self.steps))
        return [word for word, so in found if so] or ["rewritten"]

    @cached_property
    def settings(self) -> list[SettingChange]:
        sources = (self.before.source if self.before else None, self.after.source if self.after else None)
        match self.kind:
            case "trigger":
                return setting_changes(Trigger, *sources)
            case kind if kind in KINDS:
                tests = saved_test_changes(*((source or {}).get("tests", []) for source in sources))
                return [*setting_changes(KINDS[kind].model, *sources, apart_from=("name", "flows", "tests")), *tests]
            case "disconnected":
                return setting_changes(Disconnected, *sources, apart_from=("label", "flows"))
        return []

    @cached_property
    def steps(self) -> list[StepChange]:
        return step_changes(*(side.steps_by_id if side else {} for side in (self.before, self.after)))


def difference(before: DocumentWithIds, after: DocumentWithIds) -> list[PartChange]:
    """Empty only if the two are the same text. {} stands for a pipeline with nothing in it."""
    changes: list[PartChange] = []
    old, new = (side.document.get("trigger") for side in (before, after))
    if not is_same(old, new):
        versions = (None if trigger is None else Version("MCP Server Trigger", trigger) for trigger in (old, new))
        changes.append(PartChange("trigger", next(versions), next(versions)))
    old_blocks, new_blocks = _versions_in(before), _versions_in(after)
    for kind in _BLOCK_KINDS:
        changes += _block_changes(kind, old_blocks[kind], new_blocks[kind])
    if not changes and not is_same(before.document, after.document):
        whole = Version("The document", {})
        changes.append(PartChange("document", whole if before.document else None, whole if after.document else None))
    return changes


def _versions_in(whole: DocumentWithIds) -> dict[str, list[Version]]:
    versions: dict[str, list[Version]] = {kind: [] for kind in _BLOCK_KINDS}
    for block in blocks_of(whole.document):
        if block.kind in _NOUNS:
            versions[block.kind].append(Version(block.label, block.source, len(versions[block.kind]), block, whole))
        elif any((flows := {lane: block.flow(lane) for lane in block.lanes}).values()):
            versions[block.kind].append(Version(block.label, {"flows": flows}, 0, block, whole))
    return versions


def _block_changes(kind: str, before: list[Version], after: list[Version]) -> Iterator[PartChange]:
    # To a client, a tool that was deleted and made again under its name is the same tool.
    origins = pair_up(before, after, lambda version: version.id, lambda version: version.name)
    moved = out_of_order([origin for _, origin in sorted(origins.items())])
    for position, new in enumerate(after):
        old = before[origins[position]] if position in origins else None
        if old is None:
            yield PartChange(kind, None, new)
        elif old.position in moved or old.name != new.name or not is_same(old.source, new.source):
            yield PartChange(kind, old, new, old.position in moved)
    kept = set(origins.values())
    yield from (PartChange(kind, old, None) for old in before if old.position not in kept)
