"""Compiles the steps of one block."""

from collections.abc import Iterator

from pydantic import ValidationError

from runtime.document import limits
from runtime.document.blocks import ON_PROCESS, PlacedStep
from runtime.document.hints import Hint, has_hint
from runtime.document.jsontext import JsonObject, nested_deeper_than
from runtime.document.problems import Path, Problem
from runtime.document.wording import problem_from, suggestion
from runtime.engine.expressions.templates import Render, TemplateCompiler, constant, object_of
from runtime.engine.plan import BlockPlan, Need, StepPlan
from runtime.engine.references import References
from runtime.steps.base import StepType
from runtime.steps.registry import step_types


def compile_block(references: References, problems: list[Problem]) -> BlockPlan:
    """Adds what it finds to `problems`. The plan is of use only if none of them is an error."""
    on_process: list[StepPlan] = []
    on_exception: list[StepPlan] = []
    for step in references.block.steps:
        found: list[Problem] = []
        if plan := _compile_step(step, references, found):
            (on_process if step.lane == ON_PROCESS else on_exception).append(plan)
        problems += (problem.under(*step.path) for problem in dict.fromkeys(found))
    instant = all(step.type.instant and not step.slow for step in on_process + on_exception)
    needs = tuple(need for step in on_process + on_exception for need in step.needs)
    return BlockPlan(tuple(on_process), tuple(on_exception), instant, needs)


def hint_of(step_type: StepType, key: str) -> Hint | None:
    """Whether a setting is CEL or literal. Any other is a template."""
    for field in step_type.settings.model_fields.values():
        if field.alias == key:
            return next((hint for hint in (Hint.CEL, Hint.LITERAL) if has_hint(field, hint)), None)
    return None


def _compile_step(step: PlacedStep, references: References, problems: list[Problem]) -> StepPlan | None:
    source, known = step.source, step_types()
    if (step_type := known.get(source["type"])) is None:
        hint = suggestion(source["type"], known) or f" The types are {', '.join(sorted(known))}."
        problems.append(Problem(("type",), f"There is no step type {source['type']}.{hint}"))
        return None
    if source.get("flows"):
        problems.append(Problem(("flows",), f"A {step_type.label} step has no flows of its own."))
    if source.get("sensitive"):
        problems.append(Problem(("sensitive",), "This version of Toolrail does not have sensitive paths."))
    written = source.get("with", {})
    if nested_deeper_than(written, limits.JSON_DEPTH + 1):
        problems.append(Problem(("with",), f"A setting is nested more than {limits.JSON_DEPTH} levels deep."))
        return None

    compiler = TemplateCompiler()
    settings = _compile_settings(step_type, written, compiler)
    condition = source.get("when", "").strip()
    if condition.startswith("{{"):
        problems.append(Problem(("when",), "Write the condition by itself, without {{ }}."))
        condition = ""
    when = compiler.expression(condition, ("when",)) if condition else None
    problems += compiler.problems
    problems += _setting_problems(step_type, written, compiler.dynamic_paths)
    problems += references.check(step, compiler.expressions)

    reads = [read for _, expression in compiler.expressions for read in expression.reads]
    return StepPlan(
        name=step.name,
        number=step.number,
        type=step_type,
        settings=settings,
        when=when,
        slow=any(expression.slow for _, expression in compiler.expressions),
        numbers_read=frozenset(int(read.path[1]) for read in reads if read.path[0] == "workflow"),
        reads_all_steps=any(read.path == ("steps",) for read in reads),
        reads_caller=any(read.path[0] == "caller" for read in reads),
        reads_scoped_token=any(read.path in (("caller",), ("caller", "scopedToken")) for read in reads),
        continue_on_error=source.get("continueOnError", False),
        disabled=source.get("disabled", False),
        needs=tuple(dict.fromkeys(_needs(step, compiler))),
    )


def _needs(step: PlacedStep, compiler: TemplateCompiler) -> Iterator[Need]:
    for path, expression in compiler.expressions:
        guards = {guard for read in expression.reads for guard in read.guards}
        for read in expression.reads:
            if read.path[0] in ("vars", "secrets") and len(read.path) > 1:
                required = read.certain > 1 and read.path[:2] not in guards
                yield Need((*step.path, *path), str(read.path[0]), str(read.path[1]), required)


def _compile_settings(step_type: StepType, written: JsonObject, compiler: TemplateCompiler) -> Render:
    members = {}
    for key, value in written.items():
        hint = hint_of(step_type, key)
        if hint is Hint.LITERAL:
            members[key] = constant(value)
        elif hint is Hint.CEL and isinstance(value, str):
            members[key] = compiler.expression(value, ("with", key))
        else:
            members[key] = compiler.value(value, ("with", key))
    return object_of(members)


def _setting_problems(step_type: StepType, written: JsonObject, dynamic_paths: set[Path]) -> Iterator[Problem]:
    """What an expression will give is checked when the step runs; all the rest is checked now."""
    try:
        step_type.settings.model_validate(written)
    except ValidationError as invalid:
        keys = [field.alias or name for name, field in step_type.settings.model_fields.items()]
        for error in invalid.errors():
            problem = problem_from(error, written, keys).under("with")
            subject = (*problem.path, "type") if error["type"] == "union_tag_invalid" else problem.path
            if error["type"] == "extra_forbidden" or subject not in dynamic_paths:
                yield problem
