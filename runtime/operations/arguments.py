"""Validates a call's arguments, repairs the strings and nulls that models send, and fills in defaults."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, reduce
from itertools import chain, islice, pairwise
from operator import getitem
from typing import Any

import jsonschema_rs

from runtime.document import limits
from runtime.document.faults import describe_faults
from runtime.document.jsontext import BadJson, Json, JsonObject, compact_json, load_json, nested_deeper_than, parse_json
from runtime.document.numbers import ExactNumber, as_decimal, as_float, with_leaves
from runtime.document.problems import Path, format_path
from runtime.document.schema_references import referred, with_pointers
from runtime.document.validator import WRONG_TYPE, Validator
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.expressions.values import ABSENT
from runtime.operations.unknown_arguments import KnownArguments
from runtime.steps.base import StepError

_PLAIN_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,30})")
_TYPE_NAMES = {
    type(None): {"null"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    ExactNumber: {"number"},
    list: {"array"},
    dict: {"object"},
}
# A converted array or object may itself hold strings to convert.
_REPAIR_ROUNDS = 4
_MOST_NULLS_TRIED_AGAIN = 20  # each try validates all the arguments
_MOST_NOTES = 100


@dataclass(frozen=True)
class _Input:
    """A tool's input schema. Equal schemas share one validator, which is quicker to compare than they are."""

    validator: Validator
    schema: JsonObject = field(compare=False)


def prepare_arguments(
    pipeline: PipelinePlan, tool: OperationPlan[Any], sent: JsonObject, kind: str
) -> tuple[JsonObject, list[str]]:
    """Returns the arguments for the flow, and a note on each repair. `sent` is left as it is."""
    validator = tool.input_validator
    schema, known = _read(_Input(validator, tool.input_schema))
    arguments, notes, faults = sent, list[str](), list[str]()
    if not validator.is_valid(sent):
        arguments = load_json(compact_json(sent))
        notes = [
            f"Left out {format_path(path)}, which was null."
            if value is ABSENT
            else f"Converted {format_path(path)} from a string."
            for path, value in islice(_repair(validator, arguments).items(), _MOST_NOTES)
        ]
        if nested_deeper_than(arguments, limits.JSON_DEPTH):
            raise StepError("invalid_arguments", f"The arguments are nested more than {limits.JSON_DEPTH} levels deep.")
        faults = describe_faults(validator, arguments, "arguments").splitlines()
    if faults := faults + known.faults(pipeline, tool, arguments, kind):
        expected = "the tool's input schema" if kind == "tool" else f"the {kind}"
        raise StepError("invalid_arguments", "\n".join([f"The arguments do not fit {expected}.", *faults]))
    return _with_defaults(arguments, schema, schema) if tool.may_have_defaults else arguments, notes


@lru_cache(maxsize=4 * limits.TOOLS)
def _read(source: _Input) -> tuple[JsonObject, KnownArguments]:
    schema = with_pointers(source.schema)
    return schema, KnownArguments([schema], schema)


def _repair(validator: Validator, arguments: JsonObject) -> dict[Path, Json]:
    """Changes the arguments in place. Returns the new value of each place, or ABSENT for a null that is left out."""
    repaired: dict[Path, Json] = {}
    for _ in range(_REPAIR_ROUNDS):
        count_before = len(repaired)
        for path, value in list(_repairs(validator.iter_errors(arguments))):
            if path not in repaired:  # two rules may report the same value
                _put(arguments, path, value)
                repaired[path] = value
        if len(repaired) == count_before:
            break
    # A null may have been left out for one branch of a union, while the branch that fits in the end allows it.
    for path in [path for path, value in repaired.items() if value is ABSENT][:_MOST_NULLS_TRIED_AGAIN]:
        _put(arguments, path, None)
        if validator.is_valid(arguments):
            del repaired[path]
        else:
            _put(arguments, path, ABSENT)
    return repaired


def _put(arguments: JsonObject, path: Path, value: Json) -> None:
    owner: Json = reduce(getitem, path[:-1], arguments)  # type: ignore[arg-type]
    if value is ABSENT:
        del owner[path[-1]]
    else:
        owner[path[-1]] = value


def _repairs(errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[tuple[Path, Json]]:
    """Where each mistyped string or refused null is, and the value that it should be."""
    for error in errors:
        kind, path = error.kind, tuple(error.instance_path)
        if error.instance is None and _is_of_a_listed_property(error):
            yield path, ABSENT
        elif kind.name in WRONG_TYPE and isinstance(text := error.instance, str):
            for value in _spelled(text):
                yield from ((path, fitted) for fitted in _fitted(value, kind.as_dict()))
        elif kind.name in ("anyOf", "oneOf"):
            # Only a branch whose every fault can be repaired says which values to change.
            facts: Json = kind.as_dict()
            for branch in facts.get("context") or []:
                found = [list(_repairs([fault])) for fault in branch]
                if found and all(found):
                    yield from chain.from_iterable(found)
                    break


def _is_of_a_listed_property(error: jsonschema_rs.ValidationError) -> bool:
    """A null in a list, or in a map of free keys, is data: to leave it out would change what was asked."""
    return ("properties", str(error.instance_path[-1])) in pairwise(map(str, error.evaluation_path))


def _fitted(value: Json, facts: Json) -> list[Json]:
    """The value as the failed rule wants it, or nothing if that rule would refuse it still."""
    if "types" not in facts:
        options = facts["options"] if "options" in facts else [facts["expected_value"]]
        options = with_leaves(options, lambda leaf: as_float(leaf) if isinstance(leaf, Decimal) else leaf)
        return [
            option for option in options if option == value and isinstance(option, bool) == isinstance(value, bool)
        ][:1]
    if _TYPE_NAMES[type(value)] & set(facts["types"]):
        return [value]
    is_whole = isinstance(value, float) and value.is_integer()
    return [int(as_decimal(value))] if is_whole and "integer" in facts["types"] else []


def _spelled(text: str) -> list[Json]:
    """The one value that the text spells, or none if it spells none."""
    text = text.strip()
    if _PLAIN_INTEGER.fullmatch(text):
        return [int(text)]
    if text.lower() in ("true", "false"):
        return [text.lower() == "true"]
    try:
        value = parse_json(text)
    except BadJson:
        return []
    return [] if isinstance(value, str) else [value]


def _with_defaults(value: Json, schema: Json, root: JsonObject) -> Json:
    if not isinstance(value, dict | list):
        return value
    for part in applying_schemas(schema, root, set(), value):
        if isinstance(value, list) and isinstance(items := part.get("items"), dict) and "prefixItems" not in part:
            if items.keys() & {"properties", "items", "$ref", "allOf", "anyOf", "oneOf"}:
                value = [_with_defaults(item, items, root) for item in value]
        elif isinstance(value, dict) and "properties" in part:
            value = dict(value)
            for name, member in part["properties"].items():
                if name in value:
                    value[name] = _with_defaults(value[name], member, root)
                elif source := next(
                    (each for each in applying_schemas(member, root, set()) if "default" in each), None
                ):
                    value[name] = deepcopy(source["default"])
    return value


def applying_schemas(schema: Json, root: JsonObject, seen: set[int], value: Json = None) -> Iterator[JsonObject]:
    """The schema and those that surely apply with it: its `$ref`, its `allOf`, and the X of "X or null"."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    members = [referred(schema["$ref"], root)] if "$ref" in schema else []
    members += schema.get("allOf", [])
    for keyword in ("anyOf", "oneOf") if value is not None else ():
        branches = [branch for branch in schema.get(keyword, []) if branch != {"type": "null"}]
        members += branches if len(branches) == 1 else []
    for member in members:
        yield from applying_schemas(member, root, seen, value)
