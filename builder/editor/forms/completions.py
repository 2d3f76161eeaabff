"""The values that clients offer for a resource's variables or a prompt's arguments."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic.fields import FieldInfo

from builder.editor.forms import codecs
from builder.editor.forms.inputs import FormField, Input, Posted
from runtime.document.jsontext import Json
from runtime.document.problems import Path
from runtime.expressions.values import ABSENT

_HELP = "Values that clients suggest. Enter or Tab adds one."


class Slot(NamedTuple):
    """Whose completions an input holds. They follow a variable or an argument that is renamed."""

    former: str  # its name in the definition that the form was opened on
    name: str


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
        info = FieldInfo(title=f"Completions for {slot.name}" if slot.name else "Completions", description=_HELP)
        self.slots[slot_id] = slot
        self.inputs[slot_id] = Input(f"{self.name}.{slot_id}", info, values, posted, codecs.WholeTags())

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
