"""Compiles the steps of one block."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import ValidationError

from runtime.document import limits
from runtime.document.blocks import PlacedStep, in_canvas_order
from runtime.document.hints import CONNECTION_HINTS, Hint, hints_at, keys_of
from runtime.document.jsontext import JsonObject, nested_deeper_than
from runtime.document.problems import Path, Problem
from runtime.document.wording import problem_from, suggestion
from runtime.engine.address_checks import url_needs
from runtime.engine.masking.sensitive import parse_path
from runtime.engine.plan import BlockPlan, FlowPlans, Need, StepPlan
from runtime.engine.references import References
from runtime.engine.server_checks import name_problems, prompt_problems
from runtime.expressions.reads import Read
from runtime.expressions.templates import TemplateCompiler
from runtime.steps.base import StepType
from runtime.steps.generate_jwt import GenerateJwt
from runtime.steps.python_source import read_script
from runtime.steps.registry import step_types
from runtime.steps.wait import Wait


@dataclass(frozen=True)
class _ScriptReads:
    reads: tuple[Read, ...]
    slow: bool = False


def compile_block(references: References, problems: list[Problem]) -> BlockPlan:
    """Adds what it finds to `problems`. The plan is of use only if none of them is an error."""
    steps = references.block.steps
    inside: dict[PlacedStep | None, dict[str, list[StepPlan]]] = defaultdict(lambda: defaultdict(list))
    found: list[Problem] = []
    needs: list[Need] = []
    instant, may_wait = True, False
    # Backwards, so that a container comes after the steps inside it.
    for step in reversed(steps):
        order = in_canvas_order(step.source, step.source["flows"]) if "flows" in step.source else ()
        flows = {flow: tuple(reversed(inside[step][flow])) for flow in order}
        own: list[Problem] = []
        if plan := _compile_step(step, flows, references, own, needs):
            inside[step.container][step.flow].append(plan)
            instant &= plan.type.instant and not plan.slow
            may_wait |= plan.type.waits_for_person or isinstance(plan.type, Wait) or bool(plan.subflows)
        found += reversed([problem.under(*step.path) for problem in dict.fromkeys(own)])
    problems += reversed(found)
    flows = {flow: tuple(reversed(plans)) for flow, plans in inside[None].items()}
    depth = max((len(step.lineage) - 1 for step in steps), default=0)
    return BlockPlan(flows, instant, tuple(reversed(needs)), depth, may_wait)


def _compile_step(
    step: PlacedStep, flows: FlowPlans, references: References, problems: list[Problem], needs: list[Need]
) -> StepPlan | None:
    source, known = step.source, step_types()
    if (step_type := known.get(source["type"])) is None:
        hint = suggestion(source["type"], known) or f" The types are {', '.join(sorted(known))}."
        problems.append(Problem(("type",), f"There is no step type {source['type']}.{hint}"))
        return None
    written = source.get("with", {})
    if nested_deeper_than(written, limits.JSON_DEPTH + 1):
        problems.append(Problem(("with",), f"A setting is nested more than {limits.JSON_DEPTH} levels deep."))
        return None

    compiler = TemplateCompiler(lambda path: hints_at(step_type.settings, path[1:]))
    settings = compiler.value(written, ("with",))
    condition = source.get("when", "").strip()
    when = compiler.bare(condition, ("when",)) if condition else None
    for path, hints, text in compiler.literals:
        if Hint.PYTHON in hints:
            keys = read_script(text).keys_read
            compiler.expressions.append((path, _ScriptReads(tuple(Read(key, 2) for key in keys))))
    problems += compiler.problems
    problems += _flow_problems(step_type, source)
    problems += _setting_problems(step_type, written, compiler.dynamic_paths)
    problems += (problem.under("with") for problem in step_type.check(written))
    problems += references.check(step, compiler)
    problems += name_problems(step, references.block, compiler.literals)
    problems += prompt_problems(step, references.block)
    needs += dict.fromkeys(_needs(step, compiler))
    needs += url_needs(step, step_type)
    if isinstance(step_type, GenerateJwt):
        refused = {problem.path for problem in problems}
        slugs = ((path, text) for path, _, text in compiler.literals if path[1] == "audience" and path not in refused)
        needs += (Need((*step.path, *path), "pipelines", slug, required=False) for path, slug in slugs)

    reads = [read for _, expression in compiler.expressions for read in expression.reads]
    by_path: dict[Path, tuple[Read, ...]] = defaultdict(tuple)
    for path, expression in compiler.expressions:
        if path not in compiler.deferred_paths and not isinstance(expression, _ScriptReads):
            by_path[path] += expression.reads
    return StepPlan(
        name=step.name,
        number=step.number,
        block=references.block.key,
        flow=step.flow,
        type=step_type,
        written=written,
        settings=settings,
        when=when,
        condition=condition,
        flows=flows,
        slow=any(expression.slow for _, expression in compiler.expressions),
        reads=tuple(reads),
        reads_by_setting=tuple((path[1:], found) for path, found in by_path.items() if path[0] == "with"),
        when_reads=by_path.get(("when",), ()),
        numbers_read=frozenset(int(read.path[1]) for read in reads if read.path[0] == "workflow"),
        values_read=frozenset(read.path[:2] for read in reads if read.path[0] in ("vars", "secrets")),
        dynamic_urls=frozenset(
            path[1:] for path in by_path if path[0] == "with" and Hint.URL in hints_at(step_type.settings, path[1:])
        ),
        secrets_named=frozenset(text for _, hints, text in compiler.literals if Hint.SECRET in hints),
        connections=frozenset(text for _, hints, text in compiler.literals if text and hints & CONNECTION_HINTS.keys()),
        subflows=frozenset(text for _, hints, text in compiler.literals if Hint.SUBFLOW in hints),
        reads_all_steps=any(read.path == ("steps",) for read in reads),
        reads_caller=any(read.path[0] == "caller" for read in reads),
        reads_scoped_token=any(read.path in (("caller",), ("caller", "scopedToken")) for read in reads),
        continue_on_error=source.get("continueOnError", False),
        disabled=source.get("disabled", False),
        sensitive=tuple(map(parse_path, source.get("sensitive", []))),
    )


def _needs(step: PlacedStep, compiler: TemplateCompiler) -> Iterator[Need]:
    for path, expression in compiler.expressions:
        guards = {guard for read in expression.reads for guard in read.guards}
        for read in expression.reads:
            if read.path[0] in ("vars", "secrets") and len(read.path) > 1:
                required = read.certain > 1 and read.path[:2] not in guards
                yield Need((*step.path, *path), str(read.path[0]), str(read.path[1]), required)
    for path, hints, text in compiler.literals:
        if Hint.SECRET in hints and text.isidentifier():
            yield Need((*step.path, *path), "secrets", text)
        elif Hint.SUBFLOW in hints and text:
            yield Need((*step.path, *path), "subflows", text, depth=len(step.lineage) - 1)
        elif text and "{{" not in text:
            for hint in hints & CONNECTION_HINTS.keys():
                yield Need((*step.path, *path), "connections", text, type=CONNECTION_HINTS[hint])


def _flow_problems(step_type: StepType, source: JsonObject) -> Iterator[Problem]:
    written = source.get("flows", {})
    allowed = step_type.flow_names(source.get("with", {}), written)
    for flow in written:
        if not allowed:
            yield Problem(("flows",), f"A {step_type.label} step has no flows of its own.")
        elif flow not in allowed:
            hint = suggestion(flow, allowed) or f" Its flows are {', '.join(allowed)}."
            yield Problem(("flows", flow), f"Nothing in this {step_type.label} step runs a flow named {flow}.{hint}")


def _setting_problems(step_type: StepType, written: JsonObject, dynamic_paths: set[Path]) -> Iterator[Problem]:
    """What an expression will give is checked when the step runs; all the rest is checked now."""
    try:
        step_type.settings.model_validate(written)
    except ValidationError as invalid:
        for error in invalid.errors():
            problem = problem_from(error, written, keys_of(step_type.settings)).under("with")
            subject = (*problem.path, "type") if error["type"] == "union_tag_invalid" else problem.path
            if error["type"] == "extra_forbidden" or error["loc"][-1:] == ("[key]",) or subject not in dynamic_paths:
                yield problem
    for label, keys in step_type.settings.one_of.items():
        for key in [key for key in keys if key in written][1:]:
            yield Problem(("with", key), f"{label} is one of {', '.join(keys)}, and not several.")
