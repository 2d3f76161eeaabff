"""Finds the fields that one output schema promised and another does not."""

from collections.abc import Iterator

from builder.differences.contracts.descent import Descent
from builder.differences.contracts.findings import Each, Finding, Step, types_in_words
from builder.differences.contracts.shapes import Effort, Reader, Shape, types_of
from runtime.document.jsontext import Json, JsonObject

_Union = list[list[Json]]  # a value fits all the schemas of one of these lists


def withdrawn_outputs(old: JsonObject, new: JsonObject) -> list[Finding]:
    """Raises TooIntricate."""
    return _Comparison(old, new).of([[old]], [[new]])


class _Comparison:
    def __init__(self, old: JsonObject, new: JsonObject) -> None:
        self._effort = Effort()
        self._old, self._new = Reader(old, self._effort), Reader(new, self._effort)
        self._descent = Descent()

    def of(self, old_union: _Union, new_union: _Union) -> list[Finding]:
        old = list({shape.key: shape for schemas in old_union for shape in self._old.shapes(schemas)}.values())
        new = list({shape.key: shape for schemas in new_union for shape in self._new.shapes(schemas)}.values())
        self._effort.spend(1 + (len(old) + len(new)) // 5)
        if not old or not all(shape.parts for shape in old):
            return []
        pair = tuple(frozenset(shape.key for shape in side) for side in (old, new))
        return self._descent.into(pair, self._alternatives(old, new))

    def _alternatives(self, old: list[Shape], new: list[Shape]) -> Iterator[Finding]:
        was, now = types_of(old), types_of(new)
        if now - was:
            verb = "may now be" if now & was else "is now"
            yield Finding("output_type_changed", f"{verb} {types_in_words(now)}, where it was {types_in_words(was)}")
        for type_name, compare in (("object", self._objects), ("array", self._arrays)):
            if type_name in was & now:
                yield from compare(*([shape for shape in side if type_name in shape.types] for side in (old, new)))

    def _objects(self, old: list[Shape], new: list[Shape]) -> Iterator[Finding]:
        for name in dict.fromkeys(name for shape in old for name in shape.declared):
            before, after = (
                [shape.property_schemas(name) for shape in side if name in shape.declared] for side in (old, new)
            )
            if not any(map(self._new.shapes, after)):
                if any(map(self._old.shapes, before)):
                    yield Finding("output_removed", "is removed", (name,))
                continue
            if all(name in shape.required for shape in old) and not all(name in shape.required for shape in new):
                yield Finding("output_optional", "was always there, and may now be missing", (name,))
            yield from self._inside(name, before, after)
        before, after = ([shape.property_schemas(None) for shape in side] for side in (old, new))
        yield from self._inside(Each.OTHER_PROPERTY, before, after)

    def _arrays(self, old: list[Shape], new: list[Shape]) -> Iterator[Finding]:
        length = max(shape.tuple_length for shape in old + new)
        for index in range(length + 1):
            before, after = ([shape.item_schemas(index) for shape in side] for side in (old, new))
            yield from self._inside(index if index < length else Each.ITEM, before, after)

    def _inside(self, step: Step, old: _Union, new: _Union) -> list[Finding]:
        return [finding.under(step) for finding in self.of(old, new)]
