"""The form that an Ask step shows, as a row for each field. The document keeps it as a JSON Schema."""

import re
from typing import Annotated

from django.utils.text import slugify
from pydantic import ConfigDict, Field
from pydantic.fields import FieldInfo

from builder.editor.forms.codecs import Choice, WholeTags
from builder.editor.forms.fields import Group, Rows
from builder.editor.forms.inputs import FormField, Input, Posted
from builder.editor.forms.switchable import Switchable
from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject
from runtime.document.part import Part
from runtime.document.problems import Path, Problem
from runtime.expressions.values import ABSENT

_ONE, _SEVERAL = "One choice", "Several choices"
_KINDS: dict[str, JsonObject] = {
    "Text": {"type": "string"},
    "Number": {"type": "number"},
    "Whole number": {"type": "integer"},
    "Yes or no": {"type": "boolean"},
    _ONE: {"type": "string"},
    _SEVERAL: {"type": "array"},
    "Date": {"type": "string", "format": "date"},
    "Date and time": {"type": "string", "format": "date-time"},
    "Email address": {"type": "string", "format": "email"},
    "Web address": {"type": "string", "format": "uri"},
}
_WRITTEN = "written"  # A row carries its field's schema, so that what only JSON can set, such as a minimum, is kept.


class _Row(Part):
    model_config = ConfigDict(title="Field")
    label: Annotated[str, Hint.LITERAL] = Field("", title="Label", examples=["Reason for the refund"])
    name: Annotated[str, Hint.LITERAL] = Field("", title="Field name", examples=["From the label"])
    kind: str = Field("Text", title="Kind")
    choices: list[str] = Field([], title="Choices", description="Enter or Tab adds one.")
    required: bool = Field(True, title="Required")


class QuestionFields(Rows):
    overrides = {
        "kind": lambda *given: Input(*given, codec=Choice([(kind, kind) for kind in _KINDS])),  # type: ignore[misc]
        "choices": lambda *given: Input(*given, codec=WholeTags()),  # type: ignore[misc]
    }

    def __init__(self, name: str, info: FieldInfo, value: Json, rows: list[JsonObject], posted: Posted | None) -> None:
        super().__init__(name, info, {"": _Row}, rows, posted)
        self._schema = value
        taken = set()
        for row in self._filled:
            if not (key := _name_of(row.members)):
                row.attach(Problem(("name",), "Give the field a name, such as reason."))
            elif key in taken:
                row.attach(Problem(("name",), f"Another field is already named {key}."))
            if row.members.get("kind") in (_ONE, _SEVERAL) and not row.members.get("choices"):
                row.attach(Problem(("choices",), "Add the choices that the person picks from."))
            taken.add(key)

    @property
    def _filled(self) -> list[Group]:
        return [row for row in self.rows.values() if row.members]

    @property
    def value(self) -> Json:
        rows = [row.members for row in self._filled]
        if rows == self._original:
            return self._schema
        if not rows:
            return ABSENT
        schema = {"type": "object"} | ({} if self._schema is ABSENT else self._schema)
        schema["properties"] = {_name_of(row): _schema_of(row) for row in rows}
        schema["required"] = [_name_of(row) for row in rows if row.get("required", True)]
        return {key: value for key, value in schema.items() if value != []}

    def locate(self, path: Path) -> tuple[FormField, Path]:
        named = (row for row in self._filled if ("properties", _name_of(row.members)) == path[:2])
        return (row, path[2:]) if (row := next(named, None)) else (self, path)


def question_form(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    def fields(value: Json, posted: Posted | None, _: Json) -> FormField | None:
        return None if (rows := _rows_of(value)) is None else QuestionFields(name, info, value, rows, posted)

    form = Switchable(name, info, value, posted, fields, '{"type": "object", "properties": {}}')
    form.fields_mode = ""
    return form


def _rows_of(schema: Json) -> list[JsonObject] | None:
    """None if rows cannot show it, as when its choices come from a query."""
    if schema is ABSENT:
        return []
    if not isinstance(schema, dict):
        return None
    fields, required = schema.get("properties", {}), schema.get("required", [])
    if not (isinstance(fields, dict) and isinstance(required, list)):
        return None
    rows = []
    for name, field in fields.items():
        if not (kind := _kind_of(field)):
            return None
        row = {"name": name, "kind": kind, "required": name in required, _WRITTEN: field}
        row |= {"label": field["title"]} if "title" in field else {}
        rows.append(row | ({"choices": _choices_of(field)} if kind in (_ONE, _SEVERAL) else {}))
    return rows


def _kind_of(field: Json) -> str:
    if not isinstance(field, dict) or field.keys() & {"oneOf", "anyOf", "enumNames"}:
        return ""
    if "enum" in field or "items" in field:
        kind = _SEVERAL if "items" in field else _ONE
        choices = _choices_of(field)
        return kind if choices and WholeTags().fits(choices) and field.get("type") == _KINDS[kind]["type"] else ""
    shape = {key: field[key] for key in ("type", "format") if key in field}
    return next((kind for kind, keys in _KINDS.items() if keys == shape and kind != _SEVERAL), "")


def _choices_of(field: JsonObject) -> Json:
    return holder.get("enum") if isinstance(holder := field.get("items", field), dict) else None


def _name_of(row: JsonObject) -> str:
    """One that is made from the label can follow a dot in an expression."""
    return str(row.get("name") or re.sub(r"^(?=\d)|-", "_", slugify(row.get("label", ""))))


def _schema_of(row: JsonObject) -> JsonObject:
    kind, written = row.get("kind", "Text"), row.get(_WRITTEN, {})
    if _kind_of(written) != kind:
        written = {key: written[key] for key in ("description",) if key in written}
    schema = _KINDS[kind] | written | {"title": row.get("label", ABSENT)}
    if kind in (_ONE, _SEVERAL):
        choices = row.get("choices", [])
        schema |= {"enum": choices} if kind == _ONE else {"items": {"type": "string", "enum": choices}}
        # A default that is no longer a choice would make the form refuse an empty field.
        default = schema.get("default", [])
        if any(each not in choices for each in (default if isinstance(default, list) else [default])):
            del schema["default"]
    return {key: value for key, value in schema.items() if value is not ABSENT}
