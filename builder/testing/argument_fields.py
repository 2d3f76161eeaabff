"""A form for a tool's arguments, made from its input schema. An input that is left empty is not sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from runtime.document.jsontext import BadJson, Json, JsonObject, compact_json, parse_json
from runtime.document.problems import shorten
from runtime.document.schema_reading import flattened, member_of
from runtime.document.schema_references import with_pointers
from runtime.expressions.values import ABSENT

_MOST_FIELDS = 200
_MOST_NESTED = 20  # properties of an object that gets a field for each
_DEEPEST = 3
_EXAMPLES: JsonObject = {"string": "text", "integer": 5, "number": 2.5, "boolean": True}

Keys = tuple[str, ...]


@dataclass
class ArgumentField:
    keys: Keys  # from the arguments down to its value
    schema: JsonObject
    root: Json  # the whole input schema, for a $ref
    required: bool
    text: str = ""
    problem: str = ""

    @property
    def name(self) -> str:
        return "argument:" + "/".join(key.replace("~", "~0").replace("/", "~1") for key in self.keys)

    @property
    def label(self) -> str:
        return ".".join(self.keys)

    @property
    def options(self) -> list[tuple[str, Json]]:
        """Each as its JSON text and its label."""
        values = [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum")
        texts = [(compact_json(value), value) for value in values] if isinstance(values, list) else []
        return [(text, value if isinstance(value, str) else text) for text, value in texts]

    @property
    def widget(self) -> Literal["choice", "text", "json"]:
        return "choice" if self.options else "text" if self.schema.get("type") == "string" else "json"

    @property
    def hint(self) -> str:
        if "default" in self.schema:
            return f"Default: {compact_json(self.schema['default'])}"
        example = _example(self.schema, self.root, _DEEPEST)
        return "" if self.widget == "text" else "JSON" if example is None else shorten(compact_json(example))

    def show(self, value: Json) -> bool:
        """False if this input cannot hold the value."""
        if self.widget == "text":
            self.text = value if isinstance(value, str) else ""
            return bool(self.text) and "\r" not in self.text
        self.text = compact_json(value)
        return self.widget == "json" or self.text in dict(self.options)

    def read(self) -> Json:
        if self.widget == "text":
            return self.text.replace("\r\n", "\n") or ABSENT
        try:
            return parse_json(self.text.encode()) if self.text.strip() else ABSENT
        except BadJson as error:
            self.problem = self._advice() or str(error)
            return ABSENT

    def _advice(self) -> str:
        """For someone who did not try to write JSON, and so is not helped by the place of a syntax error."""
        if self.schema.get("type") in ("integer", "number"):
            return "Must be a number, such as 5 or 2.5."
        if self.text.lstrip().startswith(("[", "{", '"')):
            return ""
        example = _example(self.schema, self.root, _DEEPEST)
        if isinstance(example, list):
            return f"Write a list in brackets, such as {shorten(compact_json(example * 2 or ['a', 'b']))}."
        return f"Write it as JSON, such as {shorten(compact_json(example or 'text'))}."


def fields_for(schema: Json) -> list[ArgumentField]:
    """The draft's schema may be malformed."""
    schema = with_pointers(schema)
    return list(islice(_fields_in([flattened(schema, schema)], schema, (), True), _MOST_FIELDS))


def read_fields(fields: list[ArgumentField]) -> JsonObject:
    arguments: JsonObject = {}
    for each in fields:
        if (value := each.read()) is not ABSENT:
            holder = arguments
            for key in each.keys[:-1]:
                holder = holder.setdefault(key, {})
            holder[each.keys[-1]] = value
    return arguments


def fill_fields(fields: list[ArgumentField], arguments: JsonObject) -> bool:
    """False if they cannot hold all of the arguments."""
    by_keys = {each.keys: each for each in fields}
    for each in fields:
        each.text = ""

    def show(keys: Keys, value: Json) -> bool:
        if keys in by_keys:
            return by_keys[keys].show(value)
        can_nest = isinstance(value, dict) and bool(value) and len(keys) < _DEEPEST
        return can_nest and all(show((*keys, key), member) for key, member in value.items())

    return all(show((key,), value) for key, value in arguments.items())


def _fields_in(objects: list[JsonObject], root: Json, above: Keys, is_required: bool) -> Iterator[ArgumentField]:
    """Of the last of `objects`, each of which is a property of the one before."""
    for key, member in member_of(objects[-1], "properties", dict).items():
        schema, keys = flattened(member, root), (*above, key)
        required = is_required and key in member_of(objects[-1], "required", list)
        inner = member_of(schema, "properties", dict)
        is_recursive = any(inner == outer.get("properties") for outer in objects)
        is_object = schema.get("type", "object") == "object" and "enum" not in schema
        if is_object and 0 < len(inner) <= _MOST_NESTED and len(keys) < _DEEPEST and not is_recursive:
            yield from _fields_in([*objects, schema], root, keys, required)
        else:
            yield ArgumentField(keys, schema, root, required)


def _example(schema: JsonObject, root: Json, depth: int) -> Json:
    if choices := member_of(schema, "enum", list):
        return choices[0]
    if schema.get("type") == "array":
        item = _example(flattened(schema.get("items"), root), root, depth - 1) if depth > 1 else None
        return [] if item is None else [item]
    if schema.get("type") == "object" or "properties" in schema:
        members = islice(member_of(schema, "properties", dict).items(), _MOST_NESTED if depth > 1 else 0)
        return {key: _example(flattened(member, root), root, depth - 1) for key, member in members}
    return _EXAMPLES.get(str(schema.get("type")))
