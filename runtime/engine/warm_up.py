"""Loads what a release's steps will need, so that its first call does not wait for that."""

import threading
from collections.abc import Iterator
from itertools import chain

from runtime.engine.plan import FlowPlans, PipelinePlan, StepPlan
from runtime.steps.base import StepType


def warm_up(plan: PipelinePlan) -> None:
    blocks = (*(each.block for each in plan.operations), plan.default_route, *plan.subflows.values())
    steps = (step for block in blocks for step in _enabled_in(block.flows))
    if cold := [step for step in steps if type(step.type).warm_up is not StepType.warm_up]:
        threading.Thread(target=_warm, args=[cold], name="toolrail-warm-up", daemon=True).start()


def _warm(steps: list[StepPlan]) -> None:
    for step in steps:
        step.type.warm_up(step.written)


def _enabled_in(flows: FlowPlans) -> Iterator[StepPlan]:
    for step in chain(*flows.values()):
        if not step.disabled:
            yield step
            yield from _enabled_in(step.flows)
