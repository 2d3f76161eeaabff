"""One tool in the trigger's form."""

from builder.editor.forms.duration import in_milliseconds
from builder.editor.forms.inputs import Posted
from builder.editor.forms.operation_form import OperationForm
from builder.editor.forms.schema_editor import SchemaEditor
from runtime.document.blocks import Block
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS
from runtime.expressions.values import ABSENT

_OPTIONS = ("title", "annotations", "aliases", "timeoutMs", "background", "idempotencyKey", "finishOnDisconnect")


class ToolForm(OperationForm):
    kind = KINDS["tool"]
    keys = ("name", "description", "scopes", *_OPTIONS)
    overrides = {"timeoutMs": in_milliseconds}

    def __init__(self, definition: JsonObject, posted: Posted | None, block: Block | None) -> None:
        super().__init__(definition, posted, block)
        self.schemas = {
            key: SchemaEditor(key, label, definition.get(key, ABSENT), posted)
            for key, label in (("inputSchema", "Input Schema"), ("outputSchema", "Output Schema"))
        }

    @property
    def definition(self) -> JsonObject:
        members = self.group.members | {key: editor.value for key, editor in self.schemas.items()}
        return {key: value for key, value in members.items() if value is not ABSENT}

    @property
    def shows_options(self) -> bool:
        return any(
            self.definition.get(key) or any(part.problems for part in self.group.fields[key].parts())
            for key in _OPTIONS
        )
