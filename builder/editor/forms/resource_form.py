"""One resource in the trigger's form, with its text or its file."""

import re
import unicodedata
from collections.abc import Container, Iterator
from pathlib import PurePosixPath
from typing import Self, cast

from pydantic.fields import FieldInfo

from builder.editor.forms import codecs, uploads
from builder.editor.forms.completions import Completions, Slot
from builder.editor.forms.inputs import Input, Posted
from builder.editor.forms.operation_form import CONTENT, OperationForm
from builder.editor.forms.snapshot import Snapshot
from builder.editor.forms.state import pack, unpack
from builder.editor.forms.uploads import FileLabel, Upload
from builder.editor.mapping.writing import path_code
from runtime.document.blocks import Block, Names
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS
from runtime.document.model import Resource
from runtime.document.problems import Problem
from runtime.document.resource_rules import overlaps, resource_problems
from runtime.document.uri_templates import BadUri, parse_uri
from runtime.expressions.values import ABSENT

_STATE = "resource_state"
_USUAL_SCHEME = "docs://"


class ResourceForm(OperationForm):
    kind = KINDS["resource"]
    keys = ("name", "title", "description", "uri", "mimeType", "scopes")
    most_bytes, most_megabytes = uploads.MOST_BYTES, uploads.MOST_MEGABYTES

    def __init__(self, definition: JsonObject, posted: Posted | None, block: Block | None) -> None:
        super().__init__(definition, posted, block)
        content, offered = definition.get(CONTENT, ABSENT), definition.get("completions", ABSENT)
        if posted is None:
            file = content if isinstance(content, list) else None
            slots = {str(index): (name, name) for index, name in enumerate(definition.get("completions", ()))}
        else:
            file, slots = unpack(posted, _STATE)
        self.file = FileLabel(*file) if file else None
        text = content if isinstance(content, str) else ABSENT
        self.text = Input("resource.text", FieldInfo(title="Content"), text, posted, codecs.Paragraphs())
        self.uri = cast(Input, self.group.fields["uri"])
        self.uri.help += f" Left empty, it is {_USUAL_SCHEME} and the name."
        drawn = {slot_id: Slot(*slot) for slot_id, slot in slots.items()}
        self.completions = Completions("resource.completions", offered, drawn, posted)
        self._follow_variables()
        self._add_field("completions", self.completions)
        self._add_field(CONTENT, self.text)

    def _follow_variables(self) -> None:
        """Gives each variable an input. One that holds values stays after its variable has gone, with an error."""
        try:
            names = parse_uri(self.uri.text.strip()).variable_names if self.uri.text.strip() else []
        except BadUri:
            return
        slots = self.completions.slots
        gone = [slot_id for slot_id, slot in slots.items() if slot.name not in names]
        added = [name for name in names if name not in (slot.name for slot in slots.values())]
        if len(gone) == len(added) == 1 and self.uri.edited:
            slots[gone[0]] = slots[gone[0]]._replace(name=added[0])
            self.completions.inputs[gone[0]].label = f"Completions for {added[0]}"
            return
        for name in added:
            self.completions.add(str(1 + max(map(int, slots), default=-1)), Slot("", name))
        for slot_id in gone:
            if not self.completions.inputs[slot_id].typed:
                self.completions.remove(slot_id)

    @property
    def definition(self) -> JsonObject:
        members = self.group.members
        if "uri" not in members and "name" in members:
            members["uri"] = _USUAL_SCHEME + re.sub(r"[^\w.-]", "", members["name"], flags=re.ASCII)
        return members | ({CONTENT: list(self.file)} if self.file else {})

    @property
    def variables(self) -> list[str]:
        """As the flow reads them."""
        try:
            template = parse_uri(self.uri.text.strip())
        except BadUri:
            return []
        optional = template.query_variable_names
        return [path_code(["args", name], [1] if name in optional else []) for name in template.variable_names]

    @property
    def _state(self) -> JsonObject:
        return {_STATE: [self.file, self.completions.slots]}

    @property
    def state(self) -> str:
        return pack(self._state[_STATE])

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot.joined([super().snapshot, Snapshot(self._state)])

    def with_upload(self, upload: Upload, taken: Container[str]) -> Self:
        """A resource that has no name yet is named after the file, with none of the names that are `taken`."""
        text = upload.content if isinstance(upload.content, str) else ""
        typed = {self.text.name: [text], "resource.mimeType": [upload.media_type]}
        if "name" not in self.group.members:
            letters = unicodedata.normalize("NFKD", PurePosixPath(upload.name).stem).encode("ascii", "ignore").decode()
            typed["resource.name"] = [Names(taken).new("_".join(re.findall(r"[a-z0-9]+", letters.lower())) or "file")]
        return self._with(None if isinstance(upload.content, str) else upload.content, typed)

    def without_file(self) -> Self:
        return self._with(None, {self.text.name: [], "resource.mimeType": []})

    def _with(self, file: FileLabel | None, typed: dict[str, codecs.Typed]) -> Self:
        self.file = file
        return type(self)(self.original, self.snapshot.with_typed(typed).posted, self.block)

    def _own_problems(self, definition: JsonObject, others: list[JsonObject]) -> Iterator[Problem]:
        if self.text.edited and len(self.text.text.encode()) > self.most_bytes:
            yield Problem((CONTENT,), f"This is too long. {uploads.TOO_LARGE}")
        if "uri" not in definition:
            self.uri.problems.clear()  # It only waits for the name.
            return
        outline = {"name": "resource", "uri": definition["uri"], "completions": definition.get("completions", {})}
        yield from resource_problems(Resource.model_validate(outline))
        for overlap in overlaps([*others, outline]):
            if overlap.path[1] == len(others):
                yield Problem(("uri",), overlap.message)
