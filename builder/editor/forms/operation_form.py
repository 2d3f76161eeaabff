"""What the forms of a tool, a resource and a prompt share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic.fields import FieldInfo

from builder.editor.forms import codecs
from builder.editor.forms.fields import Group
from builder.editor.forms.inputs import FormField, Input, Posted
from builder.editor.forms.schema_editor import SchemaEditor
from builder.editor.forms.snapshot import Snapshot
from runtime.document.blocks import Block
from runtime.document.jsontext import Json, JsonObject
from runtime.document.kinds import OperationKind
from runtime.document.problems import Path, Problem
from runtime.document.shape import name_clashes, part_problems
from runtime.expressions.values import ABSENT

# While the form is open, a definition has its text or its `FileLabel` under this key. It is then merged, undone and
# discarded as any other field is.
CONTENT = "Content"


class OperationForm:
    kind: ClassVar[OperationKind]
    keys: ClassVar[Collection[str]]  # those whose inputs are derived from the model

    def __init__(self, definition: JsonObject, posted: Posted | None, block: Block | None) -> None:
        """`block` is the operation's in the draft, or None for a new one."""
        self.original, self.block = definition, block
        self.group = Group(self.kind.name, self.kind.model, definition, posted, only=self.keys)
        self.schemas: dict[str, SchemaEditor] = {}

    def _add_field(self, key: str, field: FormField) -> None:
        self.group.fields[key] = field
        self.group.layout.append(field)

    @property
    def definition(self) -> JsonObject:
        return self.group.members

    @property
    def is_blank(self) -> bool:
        return not self.definition and not self.has_bad_schema

    @property
    def has_bad_schema(self) -> bool:
        return any(editor.invalid for editor in self.schemas.values())

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot.joined([Snapshot.of_group(self.group), *(editor.snapshot for editor in self.schemas.values())])

    def validate(self) -> bool:
        """Call it after `show_problems`."""
        for editor in self.schemas.values():
            editor.flag_unused_example()
        return not self.group.any_invalid and not self.has_bad_schema

    def show_problems(self, definition: JsonObject, others: list[JsonObject]) -> None:
        """`definition` is the operation as it would be saved, and `others` are the rest of its kind."""
        definition = without_content(definition)
        attach_once(self.group, part_problems(self.kind.model, definition))
        if not self.group.fields["name"].invalid and not self.group.fields.get("aliases", self.group).invalid:
            attach_once(self.group, self._name_problems(definition, others))
        attach_once(self.group, self._own_problems(definition, others))

    def _name_problems(self, definition: JsonObject, others: list[JsonObject]) -> Iterator[Problem]:
        for clash in name_clashes(self.kind, [*others, definition]):
            if clash.path[1] == len(others):
                yield Problem(clash.path[2:], clash.message)
            else:
                # The clash is found at another tool's alias, so it is this tool's name that took it.
                yield Problem(("name",), f"This is already an alias of {others[int(clash.path[1])]['name']}.")

    def _own_problems(self, definition: JsonObject, others: list[JsonObject]) -> Iterable[Problem]:
        """Those of its kind. `definition` may not be valid yet."""
        return ()

    def reveal(self, path: Path) -> str:
        """Brings the input for a path into view, and returns its name."""
        if path and (editor := self.schemas.get(str(path[0]))):
            editor.show("schema")
            return f"{editor.name}.text"
        return self.group.locate(path)[0].name


def without_content(definition: JsonObject) -> JsonObject:
    return {key: value for key, value in definition.items() if key != CONTENT}


def attach_once(group: Group, problems: Iterable[Problem]) -> None:
    """A form can be checked both by a command and when it is drawn."""
    for problem in problems:
        group.attach(problem)
    for part in group.parts():
        part.problems = list(dict.fromkeys(part.problems))


class Slot(NamedTuple):
    """Whose completions an input holds. They follow a variable or an argument that is renamed."""

    former: str  # its name in the definition that the form was opened on
    name: str


@dataclass(frozen=True)
class _WholeTags(codecs.Tags):
    def read(self, typed: codecs.Typed) -> Json:
        """A value such as "Paris, France" is one tag."""
        return list(dict.fromkeys(filter(None, map(str.strip, typed)))) or ABSENT


class Completions(FormField):
    """A list of values for each variable or argument."""

    def __init__(self, name: str, value: Json, slots: Mapping[str, Slot], posted: Posted | None) -> None:
        super().__init__(name, FieldInfo(title="Completions"))
        self._original = value
        self.slots: dict[str, Slot] = {}
        self.inputs: dict[str, Input] = {}
        for slot_id, slot in slots.items():
            self.add(slot_id, slot, posted)

    def add(self, slot_id: str, slot: Slot, posted: Posted | None = None) -> None:
        values = ABSENT if self._original is ABSENT else self._original.get(slot.former, ABSENT)
        info = FieldInfo(title=f"Completions for {slot.name}" if slot.name else "Completions")
        self.slots[slot_id] = slot
        self.inputs[slot_id] = Input(f"{self.name}.{slot_id}", info, values, posted, _WholeTags())

    def remove(self, slot_id: str) -> None:
        del self.slots[slot_id], self.inputs[slot_id]

    @property
    def value(self) -> Json:
        named = ((self.slots[slot_id].name, each.value) for slot_id, each in self.inputs.items())
        members = {name: values for name, values in named if name and values is not ABSENT}
        return self._original if members == self._original else members or ABSENT

    def locate(self, path: Path) -> tuple[FormField, Path]:
        found = (self.inputs[slot_id] for slot_id, slot in self.slots.items() if (slot.name,) == path[:1])
        return next(found, self), ()

    def parts(self) -> Iterator[FormField]:
        yield self
        yield from self.inputs.values()
