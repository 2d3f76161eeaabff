"""Checks on Save that each step which waits is in a place where it can."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from runtime.document import limits
from runtime.document.blocks import Block
from runtime.document.problems import Path, Problem
from runtime.document.wording import duration_in_words
from runtime.engine.plan import BlockPlan, FlowPlans, StepPlan
from runtime.engine.wait_warnings import wait_warnings
from runtime.steps.approval import Approval
from runtime.steps.transaction import Transaction
from runtime.steps.wait import Wait

GET_RUN_RESULT = "get_run_result"  # the tool that a server lists if any of its own can wait
_TURN_ON_BACKGROUND = "turn on Run in the background in the tool's settings."


def wait_problems(blocks: Sequence[tuple[Block, BlockPlan]], subflows: Mapping[str, BlockPlan]) -> Iterator[Problem]:
    has_durable_tool = False
    for block, plan in blocks:
        source = block.source
        if block.kind == "tool":
            has_durable_tool |= bool(source.get("background") or source.get("idempotencyKey", "").strip())
            if (source.get("timeoutMs") or 0) > limits.TIMEOUT_MS and not source.get("background"):
                yield Problem((*block.path, "timeoutMs"), f"For more than {limits.TIMEOUT_MS}, {_TURN_ON_BACKGROUND}")
        if not plan.may_wait:
            continue
        paths = {step.name: step.path for step in block.steps}
        for step, closed_by in _steps_in(plan.flows, None):
            for reached in _reached_from(step, subflows):
                has_durable_tool |= reached.type.waits_for_person and block.kind in ("tool", "default")
                if fault := _fault_of(reached, block, closed_by):
                    where = "" if reached is step else f"Its subflow has the step {reached.name}. "
                    yield Problem(paths[step.name], where + fault)
                    break
    yield from wait_warnings(blocks)
    if has_durable_tool:
        message = f"Toolrail adds {GET_RUN_RESULT} to a server whose tools can wait. Give this tool another name."
        yield from (Problem(path, message) for block, _ in blocks for path in _places_named(block, GET_RUN_RESULT))


def _fault_of(step: StepPlan, block: Block, closed_by: StepPlan | None) -> str:
    if step.type.waits_for_person and closed_by:
        if isinstance(closed_by.type, Transaction):
            return f"A Transaction cannot stay open while a person answers. Move this step before {closed_by.name}."
        return f"A step cannot wait for a person inside {closed_by.name}, which reaches outside itself."
    if isinstance(step.type, Approval) and block.kind in ("resource", "prompt"):
        return f"A client cannot come back later for a {block.kind}, so it cannot wait for an Approval. Use a tool."
    is_long = isinstance(ms := step.written.get("ms"), int | float) and ms > limits.TIMEOUT_MS
    if isinstance(step.type, Wait) and is_long:
        if closed_by:
            return f"Inside {closed_by.name}, a Wait is at most {duration_in_words(limits.TIMEOUT_MS)}."
        if block.kind != "subflow" and not block.source.get("background"):
            return f"To wait more than {duration_in_words(limits.TIMEOUT_MS)}, {_TURN_ON_BACKGROUND}"
    return ""


def _steps_in(flows: FlowPlans, closed_by: StepPlan | None) -> Iterator[tuple[StepPlan, StepPlan | None]]:
    """Each that is not disabled, with the container around it in which nothing may wait, if there is one."""
    for step in chain(*flows.values()):
        if not step.disabled:
            yield step, closed_by
            yield from _steps_in(step.flows, closed_by or (None if step.type.may_hold_waits else step))


def _reached_from(step: StepPlan, subflows: Mapping[str, BlockPlan]) -> Iterator[StepPlan]:
    """The step, and those of the subflows that it calls. Other checks report a missing subflow or a cycle."""
    yield step
    waiting, seen = list(step.subflows), set(step.subflows)
    while waiting:
        if (subflow := subflows.get(waiting.pop())) and subflow.may_wait:
            for inner, _ in _steps_in(subflow.flows, None):
                yield inner
                waiting += inner.subflows - seen
                seen |= inner.subflows


def _places_named(block: Block, name: str) -> Iterator[Path]:
    if block.kind == "tool" and block.label == name:
        yield (*block.path, "name")
    if name in block.source.get("aliases", ()):
        yield (*block.path, "aliases")
