"""Checks on save that what an expression reads will be there when it runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from runtime.document.blocks import ON_EXCEPTION, Block, PlacedStep
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, Problem, format_path
from runtime.document.wording import suggestion
from runtime.engine.expressions.expression import Expression
from runtime.engine.expressions.reads import Read

_FIELDS = {
    "caller": ("consumer", "claims", "scopes", "gateway", "headers", "scopedToken"),
    "tool": ("name",),
    "run": ("id",),
    "error": ("code", "message", "step", "timestamp", "details"),
}


@dataclass(frozen=True)
class References:
    block: Block
    input_schema: JsonObject | None  # None where the arguments are unknown

    @cached_property
    def _steps_by_name(self) -> dict[str, PlacedStep]:
        return {step.name: step for step in self.block.steps}

    def check(self, step: PlacedStep, expressions: list[tuple[Path, Expression]]) -> Iterator[Problem]:
        from_when = {guard for path, expression in expressions if path == ("when",) for guard in _guards(expression)}
        for path, expression in expressions:
            guards = from_when | _guards(expression)
            for read in expression.reads:
                if error := self._error(step, read):
                    yield Problem(path, error)
                elif warning := self._warning(read, guards):
                    yield Problem(path, warning, "warning")

    def _error(self, step: PlacedStep, read: Read) -> str | None:
        variable, key = read.path[0], str(read.path[1]) if len(read.path) > 1 else None
        if variable in ("item", "index", "previous"):
            return f"{variable} exists only inside For Each and Loop."
        if variable == "error" and step.lane != ON_EXCEPTION:
            return "error exists only in OnException."
        if key is None:
            return None
        if variable == "steps":
            if key not in self._steps_by_name:
                return f"There is no step named {key} in this block.{suggestion(key, self._steps_by_name)}"
            return _order_error(f"steps.{key}", self._steps_by_name[key].number, step)
        if variable == "workflow":
            if not 0 <= int(key) < len(self.block.steps):
                return f"There is no step {key} in this block. Steps count from 0."
            return _order_error(f"workflow.step({key})", int(key), step)
        if variable in _FIELDS and key not in _FIELDS[variable]:
            return f"{variable} has no {key}. It has {', '.join(_FIELDS[variable])}."
        return None

    def _warning(self, read: Read, guards: set[Path]) -> str | None:
        if read.path[0] == "args":
            return _argument_warning(self.input_schema, read, guards)
        if read.path[0] == "steps" and read.certain > 1 and read.path[:2] not in guards:
            source = self._steps_by_name[str(read.path[1])]
            if source.source.get("disabled"):
                return f"The step {source.name} is disabled, so it has no output to read."
        return None


def _guards(expression: Expression) -> set[Path]:
    return {guard for read in expression.reads for guard in read.guards}


def _order_error(reference: str, number: int, step: PlacedStep) -> str | None:
    if number == step.number:
        return f"{reference} is this step itself. Only earlier steps can be read."
    return f"{reference} comes later. Only earlier steps can be read." if number > step.number else None


def _argument_warning(schema: Json, read: Read, guards: set[Path]) -> str | None:
    for length in range(2, read.certain + 1):
        path, key = read.path[:length], read.path[length - 1]
        if not isinstance(schema, dict) or "properties" not in schema or schema.keys() & {"$ref", "allOf"}:
            return None
        member = schema["properties"].get(key)
        always_sent = key in schema.get("required", []) or (isinstance(member, dict) and "default" in member)
        if not always_sent and path not in guards:
            if member is None:
                return f"{format_path(path)} is not in the input schema.{suggestion(str(key), schema['properties'])}"
            guarded = f"{format_path(path[:-1])}.?{key}" if str(key).isidentifier() else f"args[?'{key}']"
            return (
                f"{format_path(path)} is optional, and this fails when it is not sent. "
                f"Write {guarded}, test it with has(), or give it a default."
            )
        schema = member
    return None
