"""The rules for the form of an Ask step, which are MCP's for elicitation, and for the answers to it."""

from collections.abc import Iterator

from runtime.document.faults import describe_faults
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.problems import Problem
from runtime.document.schemas import check_any_schema

CONFIRMATION: JsonObject = {"type": "object", "properties": {}}
_SINGLE_TYPES = ("string", "number", "integer", "boolean")
_FORMATS = ("email", "uri", "date", "date-time")


def form_problems(schema: JsonObject) -> Iterator[Problem]:
    fields = schema.get("properties", {})
    if schema.get("type") != "object" or not isinstance(fields, dict):
        yield Problem((), 'A form has "type": "object", and its fields under "properties".')
        return
    for name, field in fields.items():
        if not isinstance(field, dict) or not (field.get("type") in _SINGLE_TYPES or _is_list_of_choices(field)):
            message = "Clients show only text, a number, yes or no, and choices from a list. Give it one such type."
            yield Problem(("properties", name), message)
        elif field.get("format", _FORMATS[0]) not in _FORMATS:
            yield Problem(("properties", name, "format"), f"Clients know only the formats {', '.join(_FORMATS)}.")
    yield from check_any_schema(schema).problems
    for name in required if isinstance(required := schema.get("required"), list) else ():
        if isinstance(name, str) and name not in fields:
            yield Problem(("required",), f"The form has no field {name}, so nobody could fill it in.")


def answered_fields(schema: JsonObject | None, sent: Json) -> JsonObject:
    """The form's own fields, with defaults for those left empty. Raises ValueError if they do not fit the form."""
    schema = schema or CONFIRMATION
    if sent is not None and not isinstance(sent, dict):
        raise ValueError("The answer must be an object of the form's fields.")
    fields = {}
    for name, field in schema.get("properties", {}).items():
        if (value := (sent or {}).get(name)) is not None or (value := field.get("default")) is not None:
            fields[name] = value
    validator = check_any_schema(schema).validator
    assert validator
    if faults := describe_faults(validator, fields, "answer"):
        raise ValueError(f"The answer does not fit the form.\n{faults}")
    return fields


def answer_schema(form: Json) -> JsonObject | None:
    """What later steps can read of an Ask whose `schema` is written so. None if only a run can tell."""
    form = form or CONFIRMATION
    fields = form.get("properties", {}) if isinstance(form, dict) else None
    if not isinstance(fields, dict) or not isinstance(required := form.get("required", []), list):
        return None
    properties = {name: _known_of(field) for name, field in fields.items()}
    return {"properties": properties, "required": required, "additionalProperties": False}


def _known_of(field: Json) -> JsonObject:
    """Without what a placeholder fills in, such as choices from a query."""
    members = field.items() if isinstance(field, dict) else ()
    known = {key: value for key, value in members if key == "default" or "{{" not in compact_json(value)}
    return known if check_any_schema(known).validator else {}


def _is_list_of_choices(field: JsonObject) -> bool:
    items = field.get("items")
    return field.get("type") == "array" and isinstance(items, dict) and ("enum" in items or "anyOf" in items)
