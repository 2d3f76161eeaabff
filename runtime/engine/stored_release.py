"""Compiles a release that an earlier version of Toolrail may have accepted, and that Save would now refuse."""

from copy import deepcopy

from runtime.document.blocks import ON_PROCESS, Block, PlacedStep, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS
from runtime.document.problems import Problem, errors_in
from runtime.engine.compile import compile_document
from runtime.engine.plan import PipelinePlan
from runtime.steps.registry import step_types

_NOUNS = {kind: f"The {kind} {{}}" for kind in KINDS} | {"default": "The default route"}
_REFUSAL = {
    "type": "throw",
    "name": "needs_update",
    "with": {
        "code": "needs_update",
        "message": "This tool ran nothing, because it needs a change since Toolrail was upgraded. Tell its owners.",
    },
}


def compile_release(source: JsonObject) -> tuple[PipelinePlan, list[str]]:
    """Also says what is refused, and why. A tool is refused whole: stopped at the step, it would be left half done."""
    compiled = compile_document(source)
    if compiled.plan:
        return compiled.plan, []
    source, errors, refused = deepcopy(source), errors_in(compiled.problems), list[str]()
    blocks = [block for block in blocks_of(source) if block.kind != "disconnected"]
    if any(step.source["type"] not in step_types() for block in blocks for step in block.steps):
        compiled.require_plan()  # A step's package is missing here, and another replica may have it.
    causes: dict[str, str] = {}  # by the block's key
    for problem in errors:
        if (block := next((each for each in blocks if problem.path[: len(each.path)] == each.path), None)) is None:
            refused.append(f"Its trigger may refuse callers. {problem}")
        elif (step := _step_with(problem, block)) and _is_disabled(step):
            step.source.update({"type": "transform", "name": step.name, "with": {}, "when": "", "flows": {}})
        else:
            causes.setdefault(block.key, f"Step {step.name}: {problem.message}" if step else problem.message)
            if len(problem.path) > 2 and problem.path[2] in ("inputSchema", "outputSchema"):
                block.source[str(problem.path[2])] = {"type": "object"}
    _add_callers(blocks, causes)
    for block in blocks:
        if cause := causes.get(block.key):
            block.source["flows"] = {ON_PROCESS: [_REFUSAL]}
            refused += [f"{_NOUNS[block.kind].format(block.label)} is refused. {cause}"] if block.kind in _NOUNS else []
    return compile_document(source, checks_trigger=False).require_plan(), refused


def _is_disabled(step: PlacedStep) -> bool:
    return any(each.source.get("disabled") for each in step.lineage)


def _step_with(problem: Problem, block: Block) -> PlacedStep | None:
    paths = (problem.path[:length] for length in range(len(problem.path), 0, -1))
    return next((block.steps_by_path[path] for path in paths if path in block.steps_by_path), None)


def _add_callers(blocks: list[Block], causes: dict[str, str]) -> None:
    """Of the subflows that are refused."""
    waiting = [block for block in blocks if block.kind == "subflow" and block.key in causes]
    while waiting:
        subflow = waiting.pop()
        for block in blocks:
            calls = (step.source for step in block.steps if step.source["type"] == "call" and not _is_disabled(step))
            if block.key not in causes and any(call.get("with", {}).get("subflow") == subflow.label for call in calls):
                causes[block.key] = f"It calls the subflow {subflow.label}. {causes[subflow.key]}"
                waiting += [block] * (block.kind == "subflow")
