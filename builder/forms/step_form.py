"""The inspector's form for one step."""

from typing import Self

from builder.edits.merge import Conflict, merge
from builder.forms.fields import Group, Labelled, Posted, Rows
from builder.forms.state import pack, unpack
from runtime.document.blocks import PlacedStep
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.model import Step
from runtime.document.problems import Path, Problem
from runtime.engine.expressions.values import ABSENT
from runtime.steps.registry import step_types

_COMMON = ("name", "when", "continueOnError", "disabled", "note")


def named_source(step: PlacedStep) -> JsonObject:
    return step.source | {"name": step.name}


class StepForm:
    """`base` is the step as it was in the draft, and `shown` what the inputs were filled from."""

    def __init__(self, block_key: str, base: JsonObject, shown: JsonObject, posted: Posted | None = None) -> None:
        self.block_key = block_key
        self.base = base
        self.name: str = base["name"]
        self._shown = shown
        self.step_type = step_types().get(shown["type"])
        self.common = Group("step", Step, shown, posted, only=_COMMON)
        self.settings = None
        if self.step_type:
            model = self.step_type.settings
            keys = [field.alias or name for name, field in model.model_fields.items()]
            self.settings = Group("with", model, shown.get("with", ABSENT), posted, only=keys)

    @classmethod
    def open(cls, block_key: str, step: PlacedStep) -> Self:
        return cls(block_key, named_source(step), named_source(step))

    @classmethod
    def from_post(cls, posted: Posted) -> Self:
        block_key, base, shown = unpack(posted, "step_state")
        return cls(block_key, base, shown or base, posted)

    @property
    def state(self) -> str:
        return pack([self.block_key, self.base, None if self._shown is self.base else self._shown])

    @property
    def step(self) -> JsonObject:
        step = self.common.members
        step.setdefault("name", self.name)
        if self.settings and (self.settings.members or "with" in step):
            step["with"] = self.settings.members
        return step

    @property
    def invalid(self) -> bool:
        return self.common.any_invalid or bool(self.settings and self.settings.any_invalid)

    @property
    def changed(self) -> bool:
        return compact_json(self.step) != compact_json(self.base)

    @property
    def shows_options(self) -> bool:
        return any(field.problems or self.step.get(key) for key, field in self.common.fields.items() if key != "name")

    def locate(self, path: Path) -> Labelled:
        group, path = self._group_for(path)
        return group.locate(path)[0]

    def attach(self, problem: Problem) -> None:
        group, path = self._group_for(problem.path)
        group.attach(Problem(path, problem.message, problem.severity))

    def rows(self, name: str) -> Rows:
        return next(
            part for part in (self.settings or self.common).parts() if isinstance(part, Rows) and part.name == name
        )

    def rebased_on(self, theirs: PlacedStep) -> tuple["StepForm", list[Conflict]]:
        merged, conflicts = merge(self.base, self.step, named_source(theirs))
        return StepForm(self.block_key, named_source(theirs), merged), conflicts

    def _group_for(self, path: Path) -> tuple[Group, Path]:
        return (self.settings, path[1:]) if self.settings and path[:1] == ("with",) else (self.common, path)
