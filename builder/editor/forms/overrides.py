"""Custom form fields for the few settings whose default field does not suit them."""

from pydantic.fields import FieldInfo

from builder.editor.forms.arguments import Arguments
from builder.editor.forms.codecs import Line, Typed, WholeTags
from builder.editor.forms.duration import in_milliseconds, in_seconds
from builder.editor.forms.fields import Derive, derive
from builder.editor.forms.headers import HeaderRows
from builder.editor.forms.inputs import FormField, Input, Posted
from builder.editor.forms.pairs import Pairs
from builder.editor.forms.question_fields import question_form
from builder.editor.forms.switchable import Switchable
from builder.edits.contents import StoredFile, stored_file
from runtime.document.jsontext import Json
from runtime.expressions.values import ABSENT
from runtime.steps.approval import GROUP_PREFIX

_LONGEST_DATA_SHOWN = 2_000


def _headers(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    fits = value is ABSENT or (isinstance(value, list) and all(isinstance(row, dict) and row for row in value))
    return HeaderRows(name, info, value, posted) if fits else Input(name, info, value, posted)


def _tool(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    field = Input(name, info, value, posted)
    field.picked_from = "tools"
    return field


def _arguments(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    def fields(value: Json, posted: Posted | None, tool: Json) -> FormField | None:
        if value is not ABSENT and not isinstance(value, dict):
            return None
        if tool:
            return Arguments(name, info, value, posted, tool["fields"])
        return Pairs(name, FieldInfo(title=info.title), value, posted)

    return Switchable(name, info, value, posted, fields, "{{ args }}")


def _history(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    def rows(value: Json, posted: Posted | None, _: Json) -> FormField | None:
        return None if isinstance(field := derive(name, info, value, posted), Input) else field

    return Switchable(name, info, value, posted, rows, "{{ steps.earlier.history }}")


def _addresses(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    """One line, unless the document has a list."""
    return Input(name, info, value, posted, Line() if value is ABSENT or Line().fits(value) else None)


class _Approvers(WholeTags):
    def read(self, typed: Typed) -> Json:
        """A group's name or a template may hold spaces and commas. A username holds neither."""
        names = (
            [tag] if "{{" in tag or tag.strip().startswith(GROUP_PREFIX) else tag.replace(",", " ").split()
            for tag in typed
        )
        return super().read([name for each in names for name in each])


def _approvers(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    field = Input(name, info, value, posted, _Approvers() if value is ABSENT or _Approvers().fits(value) else None)
    field.picked_from = "approvers"
    return field


class KeptFile(FormField):
    """A value that is a whole file. Nobody edits base64, so it is only named."""

    kind = "file"

    def __init__(self, name: str, info: FieldInfo, value: Json, file: StoredFile) -> None:
        super().__init__(name, info)
        self.value, self.file = value, file


def _value(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    if (file := stored_file(value)) and len(file.data) > _LONGEST_DATA_SHOWN:
        return KeptFile(name, info, value, file)
    return derive(name, info, value, posted)


FIELD_OVERRIDES: dict[str, dict[str, Derive]] = {
    "transform": {"value": _value},
    "connectMcpServer": {"headers": _headers},
    "callMcpTool": {"tool": _tool, "arguments": _arguments},
    "email": dict.fromkeys(("to", "cc", "bcc", "replyTo"), _addresses),
    "agent": {"history": _history},
    "ask": {"schema": question_form, "expiresInSeconds": in_seconds},
    "approval": {"approvers": _approvers, "expiresInSeconds": in_seconds},
    "store": {"ttlSeconds": in_seconds},
    "wait": {"ms": in_milliseconds},
}
