"""A document with its ids, and how an edit keeps them.

An edit works on a copy of the document in which each block and step carries its id under `ID_KEY`. Whatever the edit
moves or renames takes its id along, and whatever has none afterwards is new.
"""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NotRequired, TypedDict

from runtime.document.blocks import ON_PROCESS, Block, blocks_of
from runtime.document.jsontext import JsonObject, is_same
from runtime.document.kinds import KINDS

ID_KEY = "#id"  # no valid document has this key, so nothing from outside can bring an id in
ORIGIN_KEY = "#origin"  # an edit puts this on a tool to set its `origin`
ONE_OF_A_KIND = ("main", "default")  # the id of such a block is its key
_LISTS_OF_BLOCKS = (*(kind.member for kind in KINDS.values()), "subflows", "disconnected")

Address = tuple[str, str]  # a block's key and a step's name


class BlockIds(TypedDict):
    id: str
    steps: dict[str, str]  # by the step's name
    # Set anew each time a file's operation is given this id on weak evidence. See `DocumentWithIds.renamed_tools`.
    guess: NotRequired[str]
    origin: NotRequired[str]  # the import that made a tool. Kept here, it follows renames, Undo and restored releases.


Ids = dict[str, BlockIds]  # by the block's key


def new_id() -> str:
    return secrets.token_hex(6)


def id_entry(source: JsonObject) -> JsonObject:
    """For an edit that rebuilds a block or a step: merging this into the new one keeps the id."""
    return {ID_KEY: source[ID_KEY]} if ID_KEY in source else {}


@dataclass(frozen=True, eq=False)
class DocumentWithIds:
    """Instances are shared between requests, so never change one in place. What `ids` lacks is known by its name."""

    document: JsonObject
    ids: Ids = field(default_factory=dict)

    def block_ids(self, key: str) -> BlockIds:
        return self.ids.get(key) or {"id": key, "steps": {}}

    def block_id(self, key: str) -> str:
        return self.block_ids(key)["id"]

    def step_id(self, block_key: str, name: str) -> str:
        return self.block_ids(block_key)["steps"].get(name) or f"{block_key}/{name}"

    @cached_property
    def step_addresses(self) -> dict[str, Address]:
        """By the step's id."""
        return {step_id: (key, name) for key, block in self.ids.items() for name, step_id in block["steps"].items()}

    def renamed_tools(
        self, later: "DocumentWithIds", kind: str = "tool", *, only_certain: bool = False
    ) -> dict[str, str]:
        """New names by old ones. `only_certain` leaves out what a file's description alone identified."""

        def names(side: DocumentWithIds) -> dict[tuple[str, str | None], str]:
            found = ((side.block_ids(block.key), block) for block in blocks_of(side.document) if block.kind == kind)
            return {(ids["id"], ids.get("guess") if only_certain else None): block.label for ids, block in found}

        new_names = names(later)
        return {name: new_names[key] for key, name in names(self).items() if new_names.get(key, name) != name}

    def edit(self, operation: Callable[[JsonObject], JsonObject]) -> "DocumentWithIds":
        """`operation` must build its result from the document that it is given. Only changed blocks are copied."""
        marked, former = self._marked
        result = operation(marked)
        ids: Ids = {}
        blocks: dict[str, _MarkedBlock] = {}
        for block in (found := list(blocks_of(result))):
            block_id = block.key if block.kind in ONE_OF_A_KIND else block.source.get(ID_KEY) or new_id()
            known = former.get(block_id)
            if known is None or not is_same(known.marked, block.source):
                known = _read_marks(block, known.ids if known else {"id": block_id, "steps": {}})
            ids[block.key], blocks[block_id] = known.ids, known
        edited = DocumentWithIds(_with_sources(result, found, (each.plain for each in blocks.values())), ids)
        # Marking a large document costs more than most edits, so the next edit starts from these marks.
        vars(edited)["_marked"] = _with_sources(result, found, (each.marked for each in blocks.values())), blocks
        return edited

    @property
    def marked(self) -> JsonObject:
        """What `edit` gives its operation, for working an edit out before making it."""
        return self._marked[0]

    @cached_property
    def _marked(self) -> tuple[JsonObject, dict[str, "_MarkedBlock"]]:
        """The document with its ids written in, and its blocks by id."""
        found, blocks = list(blocks_of(self.document)), {}
        for block in found:
            copy, ids = _copy_of(block), self.block_ids(block.key).copy()
            ids["steps"] = {step.name: self.step_id(block.key, step.name) for step in copy.steps}
            blocks[ids["id"]] = _MarkedBlock(ids, block.source, _mark(copy, ids))
        return _with_sources(self.document, found, (each.marked for each in blocks.values())), blocks


@dataclass(frozen=True)
class _MarkedBlock:
    ids: BlockIds
    plain: JsonObject
    marked: JsonObject


def _mark(copy: Block, ids: BlockIds) -> JsonObject:
    for step in copy.steps:
        step.source[ID_KEY] = ids["steps"][step.name]
    if copy.kind not in ONE_OF_A_KIND:
        copy.source[ID_KEY] = ids["id"]
    return copy.source


def _read_marks(block: Block, former: BlockIds) -> _MarkedBlock:
    plain, ids = _copy_of(block), former.copy()
    plain.source.pop(ID_KEY, None)
    if origin := plain.source.pop(ORIGIN_KEY, None):
        ids["origin"] = origin
    ids["steps"] = {step.name: step.source.pop(ID_KEY, None) or new_id() for step in plain.steps}
    return _MarkedBlock(ids, plain.source, _mark(_copy_of(plain), ids))


def _copy_of(block: Block) -> Block:
    """Keys can be set on the copy and on its steps. Their settings are shared with `block`."""
    if block.kind == "main":
        return replace(block, source={"steps": list(map(_copy_with_flows, block.flow(ON_PROCESS)))})
    return replace(block, source=_copy_with_flows(block.source))


def _copy_with_flows(owner: JsonObject) -> JsonObject:
    if "flows" not in owner:
        return dict(owner)
    return owner | {"flows": {name: list(map(_copy_with_flows, steps)) for name, steps in owner["flows"].items()}}


def _with_sources(document: JsonObject, blocks: list[Block], sources: Iterable[JsonObject]) -> JsonObject:
    copy = document | {key: document[key].copy() for key in _LISTS_OF_BLOCKS if key in document}
    for block, source in zip(blocks, sources, strict=True):
        part, *member = block.path
        if member:
            copy[str(part)][member[0]] = source
        elif part in copy:
            copy[str(part)] = source["steps"] if block.kind == "main" else source
    return copy
