"""Inputs derived from a pydantic model and laid over one JSON object.

Only what the user changed is written back. So keys that a form does not show survive it,
and opening a form and applying it changes nothing.
"""

from collections.abc import Collection, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from builder.forms.codecs import (
    Choice,
    Codec,
    JsonBox,
    Line,
    Number,
    Paragraphs,
    Switch,
    Tags,
    Typed,
    as_browser_returns,
)
from runtime.document.hints import Hint, has_hint
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, Problem, format_path
from runtime.engine.expressions.values import ABSENT

Posted = Mapping[str, Typed]


class Labelled:
    def __init__(self, name: str, info: FieldInfo) -> None:
        self.name = name
        self.label = info.title or (info.alias or "").capitalize()
        self.help = info.description or ""
        self.problems: list[Problem] = []

    @property
    def invalid(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)

    def locate(self, path: Path) -> tuple["Labelled", Path]:
        """The innermost input that shows the path, and the rest of the path below it."""
        return self, path

    def attach(self, problem: Problem) -> None:
        target, rest = self.locate(problem.path)
        place = f"{format_path(rest)}: " if rest else ""
        target.problems.append(Problem((), place + problem.message, problem.severity))

    def parts(self) -> Iterator["Labelled"]:
        yield self


class Input(Labelled):
    kind = "input"

    def __init__(self, name: str, info: FieldInfo, value: Json, posted: Posted | None) -> None:
        super().__init__(name, info)
        self.required = info.is_required()
        self.example = str(info.examples[0]) if info.examples else ""
        self.is_code = has_hint(info, Hint.CEL)
        default = ABSENT if info.is_required() or info.default is None else info.get_default(call_default_factory=True)
        shown = default if value is ABSENT else value
        self.codec = next(codec for codec in (*_codecs(info), JsonBox()) if shown is ABSENT or codec.fits(shown))
        initial = [as_browser_returns(text) for text in ([] if shown is ABSENT else self.codec.show(shown))]
        self.typed = initial if posted is None else [as_browser_returns(text) for text in posted.get(name, [])]
        self.value = value
        if list(filter(None, self.typed)) != list(filter(None, initial)):
            try:
                self.value = self.codec.read(self.typed)
            except ValueError as error:
                self.problems.append(Problem((), str(error)))
            if self.value is default and isinstance(default, bool):
                self.value = ABSENT

    @property
    def text(self) -> str:
        return "".join(self.typed)

    def locate(self, path: Path) -> tuple[Labelled, Path]:
        return self, () if isinstance(self.codec, Tags) else path


class Group(Labelled):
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
    ) -> None:
        super().__init__(name, info or FieldInfo(title=model.model_config.get("title")))
        self._original = value
        members: JsonObject = {} if value is ABSENT else value
        self.fields = {
            key: _derive(f"{name}.{key}", field, members.get(key, ABSENT), posted)
            for attribute, field in model.model_fields.items()
            if (key := field.alias or attribute) and (field.title if only is None else key in only)
        }

    @property
    def value(self) -> Json:
        members = {} if self._original is ABSENT else dict(self._original)
        members |= {key: field.value for key, field in self.fields.items()}
        members = {key: value for key, value in members.items() if value is not ABSENT}
        return members if members or self._original == {} else ABSENT

    @property
    def members(self) -> JsonObject:
        return {} if (value := self.value) is ABSENT else value

    @property
    def any_invalid(self) -> bool:
        return any(part.invalid for part in self.parts())

    def locate(self, path: Path) -> tuple[Labelled, Path]:
        return self.fields[str(path[0])].locate(path[1:]) if path and path[0] in self.fields else (self, path)

    def parts(self) -> Iterator[Labelled]:
        yield self
        for field in self.fields.values():
            yield from field.parts()


class Rows(Labelled):
    """A list of objects that are told apart by `type`. A row's id is its first position, or `<serial>-<type>`."""

    kind = "rows"

    def __init__(
        self, name: str, info: FieldInfo, models: dict[str, type[BaseModel]], value: Json, posted: Posted | None
    ) -> None:
        super().__init__(name, info)
        self._models = models
        self._original = value
        items = [] if value is ABSENT else value
        self.rows: dict[str, Group] = {}
        for row_id in map(str, range(len(items))) if posted is None else posted.get(name, []):
            item = items[int(row_id)] if row_id.isdecimal() else {"type": row_id.partition("-")[2]}
            self.rows[row_id] = Group(f"{name}.{row_id}", models[item["type"]], item, posted)

    @property
    def addable(self) -> list[tuple[str, str]]:
        return [(tag, model.model_config.get("title") or tag) for tag, model in self._models.items()]

    @property
    def value(self) -> Json:
        return [row.value for row in self.rows.values()] or ([] if self._original == [] else ABSENT)

    def add(self, tag: str) -> Group:
        row_id = f"{1 + max((int(row_id.partition('-')[0]) for row_id in self.rows), default=0)}-{tag}"
        self.rows[row_id] = Group(f"{self.name}.{row_id}", self._models[tag], {"type": tag}, None)
        return self.rows[row_id]

    def locate(self, path: Path) -> tuple[Labelled, Path]:
        rows = list(self.rows.values())
        return (
            rows[path[0]].locate(path[1:])
            if path and isinstance(path[0], int) and path[0] < len(rows)
            else (self, path)
        )

    def parts(self) -> Iterator[Labelled]:
        yield self
        for row in self.rows.values():
            yield from row.parts()


def _derive(name: str, info: FieldInfo, value: Json, posted: Posted | None) -> Input | Group | Rows:
    """A value that the usual input cannot show, such as a template in place of a list, gets a JSON box."""
    [kind, *others] = _alternatives(info.annotation)
    if not others and _is_model(kind) and (value is ABSENT or isinstance(value, dict)):
        return Group(name, kind, value, posted, info=info)
    if get_origin(kind) is list and (models := _models_by_tag(get_args(kind)[0])):
        items = [] if value is ABSENT else value
        if isinstance(items, list) and all(
            isinstance(item, dict) and str(item.get("type")) in models for item in items
        ):
            return Rows(name, info, models, value, posted)
    return Input(name, info, value, posted)


def _codecs(info: FieldInfo) -> list[Codec]:
    [kind, *others] = _alternatives(info.annotation)
    unset = [(ABSENT, "Not set")] if info.is_required() or info.default is None else []
    if others:
        return []
    if kind is bool:
        return [Choice([*unset, (True, "Yes"), (False, "No")]) if unset else Switch()]
    if kind is str:
        return [Paragraphs()] if has_hint(info, Hint.MULTILINE) else [Line(), Paragraphs()]
    if kind in (int, float):
        return [Number()]
    if get_origin(kind) is Literal:
        return [Choice([*unset, *((value, str(value)) for value in get_args(kind))])]
    if get_origin(kind) is list and _alternatives(get_args(kind)[0]) == [str] and has_hint(info, Hint.TAGS):
        return [Tags()]
    return []


def _alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, apart from None."""
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) if member is not NoneType for kind in _alternatives(member)]
    return [annotation]


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _models_by_tag(annotation: Any) -> dict[str, type[BaseModel]]:
    models = _alternatives(annotation)
    tags = [_is_model(model) and getattr(model.model_fields.get("type"), "annotation", None) for model in models]
    if all(get_origin(tag) is Literal for tag in tags):
        return {get_args(tag)[0]: model for tag, model in zip(tags, models, strict=True)}
    return {}
