"""Turns a description's schemas into JSON Schema with no `$ref`.

It goes breadth first and stops when its room is used up. So the cost is bounded however the references fan out, and
what is lost is the deepest detail. A schema that is cut accepts more than the whole one, never less.
"""

from collections import deque
from dataclasses import dataclass, replace

from builder.importers.openapi.constraints import as_typed, constraints_of
from builder.importers.openapi.description import is_on, prose_at
from builder.importers.openapi.flattening import Flat, Flattener
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import shorten
from runtime.document.weight import is_light

_MOST_DEPTH = 16
_BYTES_PER_MEMBER = 60
_NESTING = {"items", "additionalProperties"}


@dataclass(frozen=True, slots=True)
class _Waiting:
    flat: Flat
    target: JsonObject
    above: tuple[int, ...]


class Schemas:
    """For one tool's input or output. What `add` gives is complete only after `finish`."""

    longest_description = 1000
    hidden_by = ""
    optional_is_nullable = False

    def __init__(self, flattener: Flattener, room: int) -> None:
        self.flattener = flattener
        self.was_cut = False
        self._room = room
        self._waiting: deque[_Waiting] = deque()

    def add(self, flat: Flat, above: tuple[int, ...] = (), is_optional: bool = False) -> JsonObject:
        if is_optional and self.optional_is_nullable:
            flat = replace(flat, nullable=True)
        target: JsonObject = {}
        if flat.types:
            types = flat.types + ["null"] * flat.nullable
            target["type"] = types[0] if len(types) == 1 else types
        target |= self._details(flat)
        self._room -= len(repr(target)) + 20
        if "array" in flat.types:
            target["items"] = {}
        if flat.identity not in above and (flat.properties or flat.variants or flat.keywords.keys() & _NESTING):
            self._waiting.append(_Waiting(flat, target, (*above, flat.identity)))
        return target

    def finish(self) -> None:
        while self._waiting:
            waiting = self._waiting.popleft()
            flat = waiting.flat
            members = len(flat.properties) + len(flat.variants) + ("items" in flat.keywords)
            if len(waiting.above) > _MOST_DEPTH or members * _BYTES_PER_MEMBER > self._room:
                self.was_cut |= members > 0
            else:
                self._fill(flat, waiting.target, waiting.above)

    def visible(self, flat: Flat) -> dict[str, Flat]:
        members = {name: self.flattener.flat(member) for name, member in flat.properties.items()}
        return {name: member for name, member in members.items() if not is_on(member.keywords, self.hidden_by)}

    def _fill(self, flat: Flat, target: JsonObject, above: tuple[int, ...]) -> None:
        written = flat.keywords
        if flat.properties:
            target["properties"] = {
                name: self.add(member, above, name not in flat.required) for name, member in self.visible(flat).items()
            }
        if isinstance(written.get("items"), dict) and "prefixItems" not in written:
            target["items"] = self.add(self.flattener.flat(written["items"]), above)
        extra = written.get("additionalProperties")
        if isinstance(extra, dict) and extra and not flat.properties and "patternProperties" not in written:
            target["additionalProperties"] = self.add(self.flattener.flat(extra), above, is_optional=True)
        if flat.variants:
            # Never oneOf: variants that were cut, or are told apart only by a discriminator, overlap.
            variants = [self.add(self.flattener.flat(each), above) for each in flat.variants]
            target["anyOf"] = variants + [{"type": "null"}] * flat.nullable

    def _details(self, flat: Flat) -> JsonObject:
        text = prose_at(flat.keywords, "description", self.longest_description)
        return {"description": text} if text else {}


class InputSchemas(Schemas):
    hidden_by = "readOnly"

    def _details(self, flat: Flat) -> JsonObject:
        text = described(flat, prose_at(flat.keywords, "description", self.longest_description))
        return ({"description": text} if text else {}) | constraints_of(flat)

    def _fill(self, flat: Flat, target: JsonObject, above: tuple[int, ...]) -> None:
        super()._fill(flat, target, above)
        shown = target.get("properties", {})
        if required := [name for name in flat.required if name in shown]:
            target["required"] = required
        is_whole = not flat.is_merged and not flat.variants and "patternProperties" not in flat.keywords
        if flat.keywords.get("additionalProperties") is False and is_whole and shown:
            target["additionalProperties"] = False


class OutputSchemas(Schemas):
    """Names and types only. By the time a reply is checked the API has acted, so a small untruth must not fail it."""

    longest_description = 200
    hidden_by = "writeOnly"
    optional_is_nullable = True


def default_of(flat: Flat) -> Json:
    return as_typed(flat.keywords.get("default"), flat)


def described(flat: Flat, text: str) -> str:
    """A default is told and not declared, because a declared one is filled in and would then be sent."""
    if (default := default_of(flat)) is None or default == "":
        return text
    if isinstance(default, dict | list) and not is_light(default):
        return text
    stop = "." if text[-1:].isalnum() else ""
    return f"{text}{stop} Default: {shorten(as_text(default), 200)}".strip()
