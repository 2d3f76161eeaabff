"""Form fields that are derived from a pydantic model and edit one JSON object.

Only what the user changed is written back. So keys that the form does not show are kept, and applying an untouched form
changes nothing.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from builder.editor.forms.inputs import FormField, Input, Posted
from builder.editor.forms.pairs import Pairs
from builder.editor.forms.switchable import Switchable
from runtime.document.hints import Hint, alternatives, has_hint, is_model
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, Problem
from runtime.expressions.values import ABSENT

Models = dict[str, type[BaseModel]]  # by their `type`; a model that has none is under ""
Derive = Callable[[str, FieldInfo, Json, Posted | None], FormField]


class Group(FormField):
    """The fields of a model that have a title, or those named in `only`."""

    kind = "group"

    def __init__(
        self,
        name: str,
        model: type[BaseModel],
        value: Json,
        posted: Posted | None,
        only: Collection[str] | None = None,
        info: FieldInfo | None = None,
        overrides: Mapping[str, Derive] | None = None,
    ) -> None:
        super().__init__(name, info or FieldInfo(title=model.model_config.get("title")))
        self._original = value
        members: JsonObject = {} if value is ABSENT else value
        self.fields = {
            key: (overrides or {}).get(key, derive)(f"{name}.{key}", field, members.get(key, ABSENT), posted)
            for attribute, field in model.model_fields.items()
            if (key := field.alias or attribute) and (field.title if only is None else key in only)
        }
        self.layout: list[FormField] = list(self.fields.values())
        self._choices: list[OneOf] = []
        for label, keys in getattr(model, "one_of", {}).items():
            options = {key: self.fields[key] for key in keys}
            choice = OneOf(
                f"{name}.one-of-{len(self._choices)}",
                FieldInfo(title=label),
                options,
                [key for key in keys if key in members],
                posted,
            )
            self._choices.append(choice)
            self.layout[self.layout.index(options[keys[0]])] = choice
            self.layout = [field for field in self.layout if field not in options.values()]

    @property
    def value(self) -> Json:
        members = {} if self._original is ABSENT else dict(self._original)
        members |= {key: field.value for key, field in self.fields.items()}
        members |= {key: ABSENT for choice in self._choices for key in choice.left_out}
        members = {key: value for key, value in members.items() if value is not ABSENT}
        return members if members or self._original == {} else ABSENT

    @property
    def members(self) -> JsonObject:
        return {} if (value := self.value) is ABSENT else value

    @property
    def any_invalid(self) -> bool:
        return any(part.invalid for part in self.parts())

    def locate(self, path: Path) -> tuple[FormField, Path]:
        return self.fields[str(path[0])].locate(path[1:]) if path and path[0] in self.fields else (self, path)

    def parts(self) -> Iterator[FormField]:
        yield self
        for field in self.layout:
            yield from field.parts()

    def captions(self) -> Iterator[tuple[FormField, tuple[str, ...]]]:
        yield self, ()
        for field in self.layout:
            yield from field.captions()


class Rows(FormField):
    """A list of objects, of one model or of several that are distinguished by `type`.

    An existing row's id is its original index, and a new row's is `<serial>-<type>`.
    """

    kind = "rows"
    overrides: Mapping[str, Derive] | None = None

    def __init__(
        self, name: str, info: FieldInfo, models: dict[str, type[BaseModel]], value: Json, posted: Posted | None
    ) -> None:
        super().__init__(name, info)
        self._models = models
        self._original = value
        items = [] if value is ABSENT else value
        self.rows: dict[str, Group] = {}
        for row_id in map(str, range(len(items))) if posted is None else posted.get(name, []):
            item = items[int(row_id)] if row_id.isdecimal() else _blank(row_id.partition("-")[2])
            self.rows[row_id] = self._row(row_id, item, posted)

    @property
    def addable(self) -> list[tuple[str, str]]:
        return [(tag, model.model_config.get("title") or tag) for tag, model in self._models.items()]

    @property
    def value(self) -> Json:
        # Drop a new row that was left empty.
        rows = [row.members for row_id, row in self.rows.items() if row.members or row_id.isdecimal()]
        return rows or ([] if self._original == [] else ABSENT)

    def add(self, tag: str) -> Group:
        row_id = f"{1 + max((int(row_id.partition('-')[0]) for row_id in self.rows), default=0)}-{tag}"
        self.rows[row_id] = self._row(row_id, _blank(tag), None)
        return self.rows[row_id]

    def _row(self, row_id: str, item: JsonObject, posted: Posted | None) -> Group:
        model = self._models[_tag_of(item, self._models)]
        return Group(f"{self.name}.{row_id}", model, item, posted, overrides=self.overrides)

    def move_up(self, row_id: str) -> None:
        order = list(self.rows)
        if row_id in order[1:]:
            position = order.index(row_id)
            order.insert(position - 1, order.pop(position))
            self.rows = {key: self.rows[key] for key in order}

    def locate(self, path: Path) -> tuple[FormField, Path]:
        """A new row that is still blank is not in the value, so it has no position."""
        rows = [row for row_id, row in self.rows.items() if row.members or row_id.isdecimal()]
        return (
            rows[path[0]].locate(path[1:])
            if path and isinstance(path[0], int) and path[0] < len(rows)
            else (self, path)
        )

    def parts(self) -> Iterator[FormField]:
        yield self
        for row in self.rows.values():
            yield from row.parts()

    def captions(self) -> Iterator[tuple[FormField, tuple[str, ...]]]:
        yield self, (self.label,)
        for number, row in enumerate(self.rows.values(), start=1):
            yield from ((part, (f"{row.label or self.label} {number}", *labels)) for part, labels in row.captions())


class OneOf(FormField):
    """Mutually exclusive options.

    All of them are in the page, so switching between them loses nothing that was typed.
    """

    kind = "one-of"

    def __init__(
        self, name: str, info: FieldInfo, options: Mapping[str, FormField], written: list[str], posted: Posted | None
    ) -> None:
        super().__init__(name, info)
        self.options = options
        first = "".join(written[:1])
        self.chosen = first if posted is None else "".join(posted.get(name, []))
        # A document that wrongly has several keeps them until the user chooses.
        self.left_out = [key for key in options if key not in (written if self.chosen == first else [self.chosen])]
        if dropped := [options[key].label for key in self.left_out if _holds_text(options[key])]:
            message = f"Applying drops what is under {' and '.join(dropped)}. Switch back to keep or copy it."
            self.problems.append(Problem((), message, "warning"))

    @property
    def value(self) -> Json:
        return self.options[self.chosen].value if self.chosen in self.options else ABSENT

    def locate(self, path: Path) -> tuple[FormField, Path]:
        return self.options[self.chosen].locate(path) if self.chosen in self.options else (self, path)

    def parts(self) -> Iterator[FormField]:
        yield self
        if self.chosen in self.options:
            yield from self.options[self.chosen].parts()

    def captions(self) -> Iterator[tuple[FormField, tuple[str, ...]]]:
        yield self, (self.label,)
        for option in self.options.values():
            yield from ((part, (self.label, *labels)) for part, labels in option.captions())


def derive(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> FormField:
    """Chooses the form field for a setting.

    A value that does not fit it, such as a template for a list, gets a JSON box.
    """
    [kind, *others] = alternatives(info.annotation)
    is_object = value is ABSENT or isinstance(value, dict)
    if has_hint(info, Hint.PAIRS) and not has_hint(info, Hint.CEL):
        return _pairs_or_json(name, info, value, posted)
    if is_object and has_hint(info, Hint.PAIRS):
        return Pairs(name, info, value, posted)
    if is_object and not others and is_model(kind):
        return Group(name, kind, value, posted, info=info)
    if others and (models := _models_in(info.annotation)) and (value is ABSENT or _fits(value, models)):
        written = [] if value is ABSENT else [value["type"]]
        options = {
            tag: Group(f"{name}.{tag}", model, value if tag in written else _blank(tag), posted)
            for tag, model in models.items()
        }
        return OneOf(name, info, options, written, posted)
    if get_origin(kind) is list and (models := _models_in(get_args(kind)[0])):
        items = [] if value is ABSENT else value
        if isinstance(items, list) and all(_fits(item, models) for item in items):
            return Rows(name, info, models, value, posted)
    return Input(name, info, value, posted)


def _holds_text(option: FormField) -> bool:
    """Whether the option has typed or stored text. A default that is merely displayed does not count."""
    inputs = (part for part in option.parts() if isinstance(part, Input))
    return any(part.text.strip() and (part.edited or part.original is not ABSENT) for part in inputs)


def _pairs_or_json(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> Switchable:
    def pairs(value: Json, posted: Posted | None, _: Json) -> Pairs | None:
        return Pairs(name, info, value, posted) if value is ABSENT or isinstance(value, dict) else None

    return Switchable(name, info, value, posted, pairs)


def _models_in(annotation: Any) -> Models:
    models = alternatives(annotation)
    if not all(map(is_model, models)):
        return {}
    tags = [getattr(model.model_fields.get("type"), "annotation", None) for model in models]
    if all(get_origin(tag) is Literal for tag in tags):
        return {get_args(tag)[0]: model for tag, model in zip(tags, models, strict=True)}
    return {"": models[0]} if len(models) == 1 else {}


def _tag_of(item: JsonObject, models: Models) -> str:
    return "" if "" in models else str(item.get("type"))


def _fits(item: Json, models: Models) -> bool:
    return isinstance(item, dict) and _tag_of(item, models) in models


def _blank(tag: str) -> JsonObject:
    return {"type": tag} if tag else {}
