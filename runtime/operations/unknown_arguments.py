"""Finds the arguments that a tool does not know, where they may be a misspelling of one that was left out."""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from typing import Any

import jsonschema_rs

from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, format_path, shorten
from runtime.document.schema_reading import member_of
from runtime.document.schema_references import referred
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.operations.argument_reads import arguments_read

# n8n adds `toolCallId`, and with it the fields of the chat message that its agent is answering.
_ADDED_BY_N8N = {"toolCallId", "tool", "sessionId", "action", "chatInput"}
_DECIDE_ON_OTHERS = {"additionalProperties", "unevaluatedProperties"}
_MOST_NAMED = 10
_MOST_TRACED = 20  # objects in one call, since each is a search through the tool's flows


def added_by_client(arguments: JsonObject) -> set[str]:
    return _ADDED_BY_N8N if "toolCallId" in arguments else set()


class KnownArguments:
    """What some schemas say of the names in one object: that of the arguments, or one inside it."""

    def __init__(self, schemas: list[Json], root: JsonObject) -> None:
        """`root` is a result of `with_pointers`."""
        self._root = root
        self._parts = parts = _parts_of(schemas, root, with_alternatives=True)
        listed = frozenset(name for part in parts for name in member_of(part, "properties", dict))
        self.names = listed | _required_by(parts)
        self.optional = listed - _required_by(_parts_of(schemas, root, with_alternatives=False))
        self.patterns = {
            pattern: jsonschema_rs.validator_for({"pattern": pattern})
            for part in parts
            for pattern in member_of(part, "patternProperties", dict)
        }
        # Then the schema alone decides on the names that it does not list.
        self.allows_for_others = any(part.keys() & _DECIDE_ON_OTHERS for part in parts)
        # An object that lists no names is free-form, also as one alternative among others.
        self.takes_any = self.allows_for_others or not (self.names or self.patterns) or _has_free_form(schemas, root)
        self._tuple_length = max((len(_first_items(part)) for part in parts), default=0)
        self._by_key: dict[str | int, KnownArguments] = {}
        self._by_schemas: dict[tuple[int, ...], KnownArguments] = {}

    def knows(self, name: str) -> bool:
        return name in self.names or any(pattern.is_valid(name) for pattern in self.patterns.values())

    def faults(self, pipeline: PipelinePlan, tool: OperationPlan[Any], arguments: JsonObject, kind: str) -> list[str]:
        """One line for each unknown argument that is refused."""
        added = added_by_client(arguments)
        read_at: dict[Path | None, set[str]] = {}

        def is_read(path: Path, name: str) -> bool:
            # A loop may give a list's item any name, so there is no telling which reads are of that item.
            is_traced = len(read_at) < _MOST_TRACED and not any(isinstance(key, int) for key in path)
            if (place := path if is_traced or path in read_at else None) not in read_at:
                read_at[place] = arguments_read(pipeline, tool, place)
            return name in read_at[place]

        faults = (
            f"- {shorten(format_path([*path, name]))}: is not an argument of this {kind}. The nearest is "
            f"{_nearest(name, unsent)}. Correct the name, or leave it out."
            for path, name, unsent in self._unknown_in(arguments, ())
            if (path or name not in added) and not is_read(path, name)
        )
        return list(islice(faults, _MOST_NAMED))

    def _unknown_in(self, value: Json, path: Path) -> Iterator[tuple[Path, str, frozenset[str]]]:
        """Each unknown name, with the place of its object and the known names that are not in it."""
        is_checked = isinstance(value, dict) and not (self.allows_for_others or self.optional <= value.keys())
        if is_checked and (unknown := [name for name in value if not self.knows(name)]):
            unsent = self.names.difference(value)
            yield from ((path, name, unsent) for name in unknown)
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(member, dict | list) and (inner := self.under(key))._parts:
                yield from inner._unknown_in(member, (*path, key))

    def under(self, key: str | int) -> "KnownArguments":
        key = min(key, self._tuple_length) if isinstance(key, int) else key
        if known := self._by_key.get(key):
            return known
        schemas = [schema for part in self._parts for schema in self._schemas_under(part, key)]
        if not (known := self._by_schemas.get(ids := tuple(map(id, schemas)))):
            known = self._by_schemas[ids] = KnownArguments(schemas, self._root)
            # Shared, so that a schema that refers to itself is read once, however deep the arguments go.
            known._by_schemas = self._by_schemas
        # Callers choose the other names, so there would be no end of them to remember.
        if isinstance(key, int) or key in self.names:
            self._by_key[key] = known
        return known

    def _schemas_under(self, part: JsonObject, key: str | int) -> list[Json]:
        if isinstance(key, int):
            rest = part.get("additionalItems" if isinstance(part.get("items"), list) else "items")
            return _first_items(part)[key : key + 1] or [rest]
        listed, patterns = member_of(part, "properties", dict), member_of(part, "patternProperties", dict)
        own = [schema for pattern, schema in patterns.items() if self.patterns[pattern].is_valid(key)]
        return [*own, listed[key]] if key in listed else own or [part.get("additionalProperties")]


def _nearest(name: str, unsent: frozenset[str]) -> str:
    names = {known.lower(): known for known in sorted(unsent)}
    return names[get_close_matches(name[:200].lower(), names, n=1, cutoff=0)[0]]


def _first_items(part: JsonObject) -> list[Json]:
    """Older drafts have a list under `items` in place of `prefixItems`."""
    return list(member_of(part, "prefixItems", list) or member_of(part, "items", list))


def _parts_of(schemas: list[Json], root: JsonObject, with_alternatives: bool) -> list[JsonObject]:
    """The schemas that apply to the same value as these: always, or else also in some case."""
    parts: dict[int, JsonObject] = {}
    waiting = list(schemas)
    for part in waiting:
        if isinstance(part, dict) and id(part) not in parts:
            parts[id(part)] = part
            waiting += [referred(member_of(part, "$ref", str), root), *member_of(part, "allOf", list)]
            if with_alternatives:
                waiting += [*member_of(part, "anyOf", list), *member_of(part, "oneOf", list)]
                waiting += [part.get(keyword) for keyword in ("if", "then", "else")]
                waiting += (member_of(part, "dependencies", dict) | member_of(part, "dependentSchemas", dict)).values()
    return list(parts.values())


def _has_free_form(schemas: list[Json], root: JsonObject) -> bool:
    parts = _parts_of(schemas, root, with_alternatives=False)
    if any(part.get("properties") for part in parts):
        return False
    alternatives = [each for part in parts for key in ("anyOf", "oneOf") for each in member_of(part, key, list)]
    return any(
        any(part.get("type") == "object" for part in own) and not any(part.get("properties") for part in own)
        for own in (_parts_of([each], root, with_alternatives=True) for each in alternatives)
    )


def _required_by(parts: list[JsonObject]) -> frozenset[str]:
    return frozenset(name for part in parts for name in member_of(part, "required", list))
