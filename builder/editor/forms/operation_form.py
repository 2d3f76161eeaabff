"""What the forms of a tool, a resource and a prompt share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import ClassVar

from builder.editor.forms.fields import Derive, Group
from builder.editor.forms.inputs import FormField, Posted
from builder.editor.forms.schema_editor import SchemaEditor
from builder.editor.forms.snapshot import Snapshot
from runtime.document.blocks import Block
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import OperationKind
from runtime.document.problems import Path, Problem
from runtime.document.shape import name_clashes, part_problems

# While the form is open, a definition has its text or its `FileLabel` under this key. It is then merged, undone and
# discarded as any other field is.
CONTENT = "Content"


class OperationForm:
    kind: ClassVar[OperationKind]
    keys: ClassVar[Collection[str]]  # those whose inputs are derived from the model
    overrides: ClassVar[Mapping[str, Derive]] = {}

    def __init__(self, definition: JsonObject, posted: Posted | None, block: Block | None) -> None:
        """`block` is the operation's in the draft, or None for a new one."""
        self.original, self.block = definition, block
        self.group = Group(
            self.kind.name, self.kind.model, definition, posted, only=self.keys, overrides=self.overrides
        )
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
