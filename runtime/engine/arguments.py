"""Validates a call's arguments, converts those that came as strings, and fills in defaults."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from decimal import Decimal
from functools import reduce
from json import loads
from operator import getitem
from urllib.parse import unquote

import jsonschema_rs

from runtime.document import limits
from runtime.document.jsontext import BadJson, Json, JsonObject, compact_json, nested_deeper_than, parse_json
from runtime.document.problems import Path, format_path
from runtime.engine.plan import ToolPlan
from runtime.engine.validation import describe_faults, path_in
from runtime.steps.base import StepError

_WRONG_TYPE = ("type", "enum", "const")
# A converted array or object may itself hold strings to convert.
_CONVERSION_ROUNDS = 4


def prepare_arguments(tool: ToolPlan, sent: JsonObject) -> tuple[JsonObject, list[str]]:
    """Returns the arguments for the flow, and a note on each conversion. `sent` is left as it is."""
    arguments, converted = sent, list[Path]()
    if not tool.input_validator.is_valid(sent):
        arguments = loads(compact_json(sent))
        converted = _convert_strings(tool.input_validator, arguments)
        if nested_deeper_than(arguments, limits.JSON_DEPTH):
            raise StepError("invalid_arguments", f"The arguments are nested more than {limits.JSON_DEPTH} levels deep.")
        if faults := describe_faults(tool.input_validator, arguments, "arguments"):
            raise StepError("invalid_arguments", f"The arguments do not fit the tool's input schema.\n{faults}")
    notes = [f"Converted {format_path(path)} from a string." for path in converted[:100]]
    return _with_defaults(arguments, tool.input_schema, tool.input_schema), notes


def _convert_strings(validator: jsonschema_rs.Validator, arguments: JsonObject) -> list[Path]:
    converted: list[Path] = []
    for _ in range(_CONVERSION_ROUNDS):
        candidates = dict(_mistyped_strings(validator.iter_errors(arguments), arguments))
        values = {path: value for path, text in candidates.items() for value in _lossless(text)}
        if not values:
            break
        for path, value in values.items():
            reduce(getitem, path[:-1], arguments)[path[-1]] = value  # type: ignore[arg-type, index]
        converted += values
    return converted


def _mistyped_strings(errors: Iterable[jsonschema_rs.ValidationError], root: Json) -> Iterator[tuple[Path, str]]:
    for error in errors:
        facts: Json = error.kind.as_dict()
        if error.kind.name in _WRONG_TYPE and isinstance(error.instance, str):
            if any(_would_fit(value, facts) for value in _lossless(error.instance)):
                yield path_in(root, error.instance_path), error.instance
        elif error.kind.name in ("anyOf", "oneOf"):
            # Only a branch whose every fault is such a string says which values to convert.
            for branch in facts.get("context") or []:
                found = [list(_mistyped_strings([fault], root)) for fault in branch]
                if found and all(found):
                    yield from (candidate for candidates in found for candidate in candidates)
                    break


def _would_fit(value: Json, facts: JsonObject) -> bool:
    if "types" in facts:
        return jsonschema_rs.is_valid({"type": facts["types"]}, value)
    return jsonschema_rs.is_valid(
        {"enum": facts["options"] if "options" in facts else [facts["expected_value"]]}, value
    )


def _lossless(text: str) -> list[Json]:
    """The one value that the text spells, or none if it spells none or would lose digits."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        text = text.lower()
    try:
        value = parse_json(text)
    except BadJson:
        return []
    if isinstance(value, str) or loads(text, parse_float=Decimal) != loads(compact_json(value), parse_float=Decimal):
        return []
    return [value]


def _with_defaults(value: Json, schema: Json, root: JsonObject) -> Json:
    if not isinstance(value, dict | list):
        return value
    for part in _applying(schema, root, set(), value):
        if isinstance(value, list) and isinstance(items := part.get("items"), dict) and "prefixItems" not in part:
            if items.keys() & {"properties", "items", "$ref", "allOf", "anyOf", "oneOf"}:
                value = [_with_defaults(item, items, root) for item in value]
        elif isinstance(value, dict) and "properties" in part:
            value = dict(value)
            for name, member in part["properties"].items():
                if name in value:
                    value[name] = _with_defaults(value[name], member, root)
                elif source := next((each for each in _applying(member, root, set()) if "default" in each), None):
                    value[name] = deepcopy(source["default"])
    return value


def _applying(schema: Json, root: JsonObject, seen: set[int], value: Json = None) -> Iterator[JsonObject]:
    """The schema and those that surely apply with it: its `$ref`, its `allOf`, and the X of "X or null"."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    members = [_resolve(schema["$ref"], root)] if "$ref" in schema else []
    members += schema.get("allOf", [])
    for keyword in ("anyOf", "oneOf") if value is not None else ():
        branches = [branch for branch in schema.get(keyword, []) if branch != {"type": "null"}]
        members += branches if len(branches) == 1 else []
    for member in members:
        yield from _applying(member, root, seen, value)


def _resolve(reference: str, root: Json) -> Json:
    if reference != "#" and not reference.startswith("#/"):
        return None
    for part in unquote(reference).split("/")[1:]:
        root = root.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
