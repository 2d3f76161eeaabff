"""The trigger's tools, resources and prompts while its form is open. Nothing reaches the draft until Save."""

from dataclasses import dataclass
from typing import Self

from builder.editor.forms.conflicts import ConflictRow, merge_part
from builder.editor.forms.operation_form import CONTENT, without_content
from builder.editor.forms.uploads import FileLabel, Uploads
from builder.edits.contents import Content, StoredFile, content_of
from builder.edits.tools import ListedOperation, definition_of
from builder.ids.documents import DocumentWithIds, new_id
from builder.importers.sql_tool import tool_flows
from runtime.document.blocks import Block, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS


@dataclass
class Entry:
    id: str  # for an operation of the draft, its id there, so the entry follows someone else's rename
    kind: str = "tool"
    # Both are None until it is opened, which keeps the state of a long list small.
    base: JsonObject | None = None
    edited: JsonObject | None = None
    sql: JsonObject | None = None  # the settings of its step, if it was made from a query
    is_deleted: bool = False  # it stays in its place until Save, so that it can be kept
    snapshot: JsonObject | None = None  # of its fields, mistakes included, if it was deleted while open


class OperationList:
    def __init__(self, draft: DocumentWithIds, entries: list[Entry], reordered: bool) -> None:
        self._rows = entries
        self._reordered = reordered
        self._read(draft)

    def _read(self, draft: DocumentWithIds) -> None:
        """Lists what someone else has added, and drops the untouched entries that they deleted."""
        self._blocks = {draft.block_id(block.key): block for block in blocks_of(draft.document) if block.is_operation}
        self._drafted = {block_id: _with_content(block) for block_id, block in self._blocks.items()}
        known = {entry.id for entry in self._rows}
        self._rows = [entry for entry in self._rows if entry.id in self._drafted or entry.edited is not None]
        self._rows += [Entry(block_id, block.kind) for block_id, block in self._blocks.items() if block_id not in known]
        if not self._reordered:
            places = {block_id: place for place, block_id in enumerate(self._drafted)}
            self._rows.sort(key=lambda entry: places.get(entry.id, len(places)))

    @classmethod
    def from_state(cls, draft: DocumentWithIds, state: JsonObject) -> Self:
        return cls(draft, [Entry(**entry) for entry in state["entries"]], state["reordered"])

    @property
    def state(self) -> JsonObject:
        return {"entries": [dict(vars(entry)) for entry in self._rows], "reordered": self._reordered}

    @property
    def rows(self) -> list[Entry]:
        """With the deleted ones."""
        return self._rows

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self._rows if not entry.is_deleted]

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind == kind]

    @property
    def listed(self) -> list[ListedOperation]:
        return [
            ListedOperation(
                self.origin(entry),
                without_content(self.definition(entry)),
                entry.sql and tool_flows(entry.sql, self.definition(entry)),
                entry.kind,
            )
            for entry in self.entries
        ]

    def changed_contents(self, uploads: Uploads) -> dict[str, Content | None]:
        """By the key that the block has once it is saved."""
        changed: dict[str, Content | None] = {}
        for entry in self.entries:
            definition = self.definition(entry)
            if (content := definition.get(CONTENT)) != self._drafted.get(entry.id, {}).get(CONTENT):
                key = KINDS[entry.kind].key(definition["name"])
                changed[key] = uploads.file(FileLabel(*content)) if isinstance(content, list) else content
        return changed

    def disconnects_a_block(self, kind: str) -> bool:
        return any(entry.is_deleted and entry.kind == kind and entry.id in self._drafted for entry in self._rows)

    def is_reordered(self, kind: str) -> bool:
        drafted = [block_id for block_id, block in self._blocks.items() if block.kind == kind]
        return [entry.id for entry in self._rows if entry.kind == kind and entry.id in self._drafted] != drafted

    @property
    def is_behind(self) -> bool:
        """Whether someone else has changed an entry since it was opened here. `rebase` skips the deleted ones."""
        return any(entry.base not in (None, self._drafted.get(entry.id)) for entry in self.entries)

    def block(self, entry: Entry) -> Block | None:
        return self._blocks.get(entry.id)

    def origin(self, entry: Entry) -> str | None:
        """Its name in the draft, or None if it is new."""
        return self._drafted.get(entry.id, {}).get("name")

    def definition(self, entry: Entry) -> JsonObject:
        return self._drafted[entry.id] if entry.edited is None else entry.edited

    def with_current_name(self, entry: Entry, definition: JsonObject) -> JsonObject:
        """Unless it is renamed here, it will be saved under the name that the draft now has for it."""
        is_untouched = entry.base is not None and definition.get("name") == entry.base["name"]
        return definition | {"name": origin} if is_untouched and (origin := self.origin(entry)) else definition

    def find(self, entry_id: str | None) -> Entry | None:
        return next((entry for entry in self._rows if entry.id == entry_id), None)

    def open(self, entry: Entry) -> JsonObject:
        if entry.edited is None:
            entry.base = entry.edited = self.definition(entry)
        return entry.edited

    def close(self, entry: Entry, definition: JsonObject) -> None:
        entry.edited = definition
        if entry.id in self._drafted and repr(definition) == repr(entry.base):
            entry.base = entry.edited = None

    def add(self, kind: str) -> Entry:
        self._rows.append(Entry(new_id(), kind, edited={}))
        return self._rows[-1]

    def move(self, entry: Entry, by: int) -> bool:
        """Moves it past its neighbour. Returns False if it has none on that side."""
        entries = self.of_kind(entry.kind)
        if not 0 <= (place := entries.index(entry) + by) < len(entries):
            return False
        target = self._rows.index(entries[place])
        self._rows.remove(entry)
        self._rows.insert(target, entry)
        self._reordered = True
        return True

    def rebase(self, draft: DocumentWithIds, mine_wins: bool) -> list[ConflictRow]:
        self._read(draft)
        conflicts = []
        for entry in self.entries:
            if entry.base is None or entry.edited is None:
                continue
            if theirs := self._drafted.get(entry.id):
                model = KINDS[entry.kind].model
                entry.edited, found = merge_part(model, theirs["name"], entry.base, entry.edited, theirs, mine_wins)
                conflicts += found
            elif entry.edited == entry.base or not mine_wins:
                self._rows.remove(entry)
            else:
                conflicts.append(
                    ConflictRow(entry.base["name"], "(deleted or replaced)", f"(a new {entry.kind}, with no steps)")
                )
            entry.base = theirs
        return conflicts


def _with_content(block: Block) -> JsonObject:
    definition, content = definition_of(block.source), content_of(block)
    if content is None:
        return definition
    return definition | {CONTENT: list(FileLabel.of(content)) if isinstance(content, StoredFile) else content}
