"""Checks on save that what an expression reads will be there when it runs."""

from collections.abc import Iterator
from dataclasses import dataclass

from runtime.document.blocks import ON_EXCEPTION, Block, PlacedStep
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, Problem, format_path
from runtime.document.question_forms import answer_schema
from runtime.document.wording import suggestion
from runtime.engine.plan import PASS_THE_MESSAGE_ON
from runtime.expressions.reads import Read
from runtime.expressions.templates import Reader, TemplateCompiler
from runtime.steps.approval import Approval
from runtime.steps.ask import Ask
from runtime.steps.base import StepType
from runtime.steps.registry import step_types

FIELDS = {
    "caller": ("id", "consumer", "claims", "scopes", "gateway", "headers", "scopedToken"),
    "tool": ("name",),
    "run": ("id", "sentArgs"),
    "error": ("code", "message", "step", "timestamp", "details"),
    "response": ("status", "headers", "body"),
}
WHERE_SET = {
    **dict.fromkeys(("item", "index", "previous"), "inside For Each and Loop"),
    "error": "in OnException",
    "response": "in an HTTP Request's `paginate`",
}


@dataclass(frozen=True)
class Viewpoint:
    """Where an expression is evaluated: before its step runs, or inside it at the end of a flow."""

    step: PlacedStep
    inside: bool = False
    is_deferred: bool = False

    @classmethod
    def of(cls, step: PlacedStep, deferred: bool) -> "Viewpoint":
        return cls(step, deferred and bool(type_of(step).names_after_flow), deferred)

    @property
    def names(self) -> set[str]:
        """Those that exist here and not everywhere."""
        names = set(type_of(self.step).names_after_flow) if self.inside else set()
        names |= set(type_of(self.step).names_in_deferred) if self.is_deferred else set()
        for step in self.step.lineage:
            names |= {"error"} if handles_errors(step) else set()
            names |= set(type_of(step.container).names_in_flows) if step.container else set()
        return names

    def obstacle(self, target: PlacedStep) -> str | None:
        """Why the step cannot be read from here."""
        own, theirs = self.step.lineage, target.lineage
        if target is self.step:
            return "is this step itself. Only earlier steps can be read."
        if target in own:
            return "holds this step, so it has no output yet."
        if self.inside and self.step in theirs:
            hiding = theirs[len(own) : -1]
        elif target.number > self.step.number:
            return "comes later. Only earlier steps can be read."
        else:
            fork = next(depth for depth, (one, other) in enumerate(zip(own, theirs, strict=False)) if one is not other)
            if (
                (container := own[fork].container)
                and own[fork].flow != theirs[fork].flow
                and not handles_errors(own[fork])
            ):
                return f"is in another branch of {container.name}, and branches do not see each other."
            hiding = theirs[fork:-1]
        for container in hiding:
            if type_of(container).keeps_steps_inside:
                return f"is inside {container.name}, which has finished. Read its outputs from steps.{container.name}."
        return None


def type_of(step: PlacedStep) -> type[StepType]:
    return type(found) if (found := step_types().get(step.source["type"])) else StepType


def handles_errors(step: PlacedStep) -> bool:
    return step.flow == ON_EXCEPTION and (step.container is None or ON_EXCEPTION in type_of(step.container).flows)


def message_giver(block: Block, step: PlacedStep) -> PlacedStep | None:
    """The step whose output is `message` here, or the Approval whose notice it is. None if no one step is certain."""
    for each in reversed(step.lineage):
        for position in reversed(range(each.position)):
            before = block.steps_by_path[(*each.path[:-1], position)]
            if not before.source.get("disabled") and before.source["type"] not in PASS_THE_MESSAGE_ON:
                # A step that is skipped, or whose failure is ignored, passes on the message that it was given.
                return None if before.source.get("when") or before.source.get("continueOnError") else before
        if each.container is None or handles_errors(each) or type_of(each.container).names_in_flows:
            break
        if type_of(each.container) is Approval:
            return each.container
    return None


@dataclass(frozen=True)
class References:
    block: Block
    input_schema: JsonObject | None  # None where the arguments are unknown

    def check(self, step: PlacedStep, compiled: TemplateCompiler) -> Iterator[Problem]:
        from_conditions = _guards_around(step)
        for path, expression in compiled.expressions:
            viewpoint = Viewpoint.of(step, deferred=path in compiled.deferred_paths)
            guards = from_conditions | _guards(expression)
            for read in expression.reads:
                if error := self._error(viewpoint, read):
                    yield Problem(path, error)
                elif warning := self._warning(read, guards):
                    yield Problem(path, warning, "warning")

    def _error(self, viewpoint: Viewpoint, read: Read) -> str | None:
        variable, key = str(read.path[0]), str(read.path[1]) if len(read.path) > 1 else None
        if variable in WHERE_SET and variable not in viewpoint.names:
            return f"{variable} exists only {WHERE_SET[variable]}."
        if key is None:
            return None
        if variable == "steps":
            if (target := self.block.step(key)) is None:
                return f"There is no step named {key} in this block.{suggestion(key, self.block.steps_by_name)}"
            return (obstacle := viewpoint.obstacle(target)) and f"steps.{key} {obstacle}"
        if variable == "workflow":
            if not 0 <= int(key) < len(self.block.steps):
                return f"There is no step {key} in this block. Steps count from 0."
            return (obstacle := viewpoint.obstacle(self.block.steps[int(key)])) and f"workflow.step({key}) {obstacle}"
        if variable in FIELDS and key not in FIELDS[variable]:
            return f"{variable} has no {key}. It has {', '.join(FIELDS[variable])}."
        return None

    def _warning(self, read: Read, guards: set[Path]) -> str | None:
        if read.path[0] == "args":
            return _argument_warning(self.input_schema, read, guards)
        if read.path[0] == "steps" and read.certain > 1 and read.path[:2] not in guards:
            source = self.block.steps_by_name[str(read.path[1])]
            if source.source.get("disabled"):
                return f"The step {source.name} is disabled, so it has no output to read."
            if type_of(source) is Ask:
                return _answer_warning(source, read, guards)
        return None


def _guards(expression: Reader) -> set[Path]:
    return {guard for read in expression.reads for guard in read.guards}


def _guards_around(step: PlacedStep) -> set[Path]:
    """What is tested by the step's condition, by those of its containers, and by the cases that lead to it."""
    conditions = [each.source.get("when") for each in step.lineage]
    for each in step.lineage[:-1]:
        cases = each.source.get("with", {}).get("cases")
        conditions += [case.get("when") for case in cases if isinstance(case, dict)] if isinstance(cases, list) else []
    compiler = TemplateCompiler()
    for condition in conditions:
        if condition and isinstance(condition, str):
            compiler.bare(condition, ())
    return {guard for _, expression in compiler.expressions for guard in _guards(expression)}


def _answer_warning(ask: PlacedStep, read: Read, guards: set[Path]) -> str | None:
    if len(read.path) < 3 or (schema := answer_schema(ask.source.get("with", {}).get("schema"))) is None:
        return None
    path, key, fields = read.path[:3], read.path[2], schema["properties"]
    if key not in fields:
        return f"The form of {ask.name} has no field {key}.{suggestion(str(key), fields)}"
    if read.certain < 3 or path in guards or key in schema["required"] or "default" in fields[key]:
        return None
    guarded = f"steps.{ask.name}.?{key}" if str(key).isidentifier() else f"steps.{ask.name}[?'{key}']"
    return f"This fails if the person leaves {key} empty. Make it required in {ask.name}, or write {guarded}."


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
                f"Mark it Required, or give it a default. Or write {guarded}, or test it with has()."
            )
        schema = member
    return None
