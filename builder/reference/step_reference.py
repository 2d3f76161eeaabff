"""Writes `docs/steps.md` from the declarations of the built-in steps. Run: scripts/step-reference"""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from runtime.document.hints import Hint, alternatives, has_hint, is_model
from runtime.steps.base import StepType
from runtime.steps.registry import step_types_in_order

_INTRODUCTION = """\
<!-- Made by scripts/step-reference from the declarations in runtime/steps. Change those, not this page. -->
# Steps

Each step's settings go in its `with`. They are [templates](expressions.md#templates) unless marked *CEL* (a bare
expression) or *literal* (taken as written). Where the form has another name for a key, that is in bold.
[Flows](flows.md) has the keys that all steps share, the containers, the error codes and scripts.
"""
_KINDS = {str: "text", int: "integer", float: "number", bool: "boolean", dict: "object"}


def reference_page() -> str:
    steps = [step for step in step_types_in_order() if type(step).__module__.startswith("runtime.steps.")]
    index, sections = ["| Group | Steps |", "|---|---|"], []
    for group, grouped in groupby(steps, key=lambda step: step.group):
        members = list(grouped)
        index.append(_row(group, ", ".join(_link(step.label) for step in members)))
        sections += [f"## {group}", *(part for step in members for part in _section(step))]
    return "\n\n".join([_INTRODUCTION.rstrip(), "\n".join(index), *sections]) + "\n"


def _section(step: StepType) -> Iterator[str]:
    yield f"### {step.label}"
    yield f"`{step.type}`: {step.description}"
    if step.settings.model_fields:
        yield _table(step.settings)
    for label, keys in step.settings.one_of.items():
        yield f"{label}: at most one of {_listed(keys)}."
    for model, place in _nested_models(step.settings).items():
        tag = model.model_fields.get("type")
        yield f"In `{place}`, with `type` {_listed(get_args(tag.annotation))}:" if tag else f"In `{place}`:"
        yield _table(model)
    if step.flows:
        yield f"**Flows:** {_flows(step)}."
    yield f"**Output:** {step.output}"


def _flows(step: StepType) -> str:
    if step.names_its_flows:
        return "any number, under names of your choice"
    models = (step.settings, *_nested_models(step.settings))
    are_named = any(has_hint(field, Hint.FLOW) for model in models for field in model.model_fields.values())
    names = f", which sees {_listed(step.names_in_flows)}" if step.names_in_flows else ""
    return "those that its settings name, and " * are_named + _listed(step.flows) + names


def _table(model: type[BaseModel]) -> str:
    rows = ["| Key | Type | Default | Notes |", "|---|---|---|---|"]
    for name, field in model.model_fields.items():
        if name != "type":
            key = field.alias or name
            examples = (f"Example: `{_written(example)}`" for example in field.examples or ())
            notes = filter(None, [_label(key, field), field.description, *examples])
            rows.append(_row(f"`{key}`", _type(field), _default(field), " ".join(notes)))
    return "\n".join(rows)


def _label(key: str, field: FieldInfo) -> str:
    """The form's label, unless a reader would recognise the key in it."""
    letters = "".join(filter(str.isalnum, field.title or key))
    return "" if key.lower().lstrip("_") in letters.lower() else f"**{field.title}**."


def _nested_models(model: type[BaseModel], prefix: str = "") -> dict[type[BaseModel], str]:
    """The models nested in a settings model, each with the first path at which it occurs."""
    found: dict[type[BaseModel], str] = {}
    for name, field in model.model_fields.items():
        for kind in alternatives(field.annotation):
            is_list = get_origin(kind) is list
            place = prefix + (field.alias or name) + "[]" * is_list
            for member in filter(is_model, alternatives(*get_args(kind)) if is_list else [kind]):
                for inner, path in {member: place, **_nested_models(member, f"{place}.")}.items():
                    found.setdefault(inner, path)
    return found


def _type(field: FieldInfo) -> str:
    is_map = get_origin(field.annotation) is dict
    if has_hint(field, Hint.CEL):
        return "object of *CEL*" if is_map else "*CEL*"
    least, most = (next((getattr(m, key) for m in field.metadata if hasattr(m, key)), None) for key in ("ge", "le"))
    bounds = "" if least is None else f", {least:,} or more" if most is None else f", {least:,} to {most:,}"
    return _kind(field.annotation) + bounds + ", *literal*" * has_hint(field, Hint.LITERAL)


def _kind(annotation: Any) -> str:
    kind = alternatives(annotation)[0]
    if get_origin(kind) is Literal:
        return _listed(get_args(kind))
    if get_origin(kind) is list:
        return f"list of {_kind(*get_args(kind))}"
    return "object" if is_model(kind) else _KINDS.get(get_origin(kind) or kind, "any JSON")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if (default := field.get_default(call_default_factory=True)) in (None, "", [], {}):
        return ""
    return f"`{_written(default)}`"


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _link(heading: str) -> str:
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def _row(*cells: str) -> str:
    return "|" + "|".join(f" {cell} ".replace("|", "\\|") if cell else " " for cell in cells) + "|"


if __name__ == "__main__":
    sys.stdout.buffer.write(reference_page().encode())
