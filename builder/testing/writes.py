"""The steps of an operation that may change another system if it is run for real."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from runtime.document.jsontext import as_text
from runtime.document.problems import shorten
from runtime.engine.plan import FlowPlans, PipelinePlan, StepPlan
from runtime.outbound.idempotency import READING_METHODS
from runtime.steps.agent import Agent
from runtime.steps.approval import Approval
from runtime.steps.ask import Ask
from runtime.steps.call_mcp_tool import CallMcpTool
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.steps.email import Email
from runtime.steps.http import Http
from runtime.steps.sql import Sql
from runtime.steps.store import Store

Pinned = Collection[tuple[str, str]]
_VARIABLE = re.compile(r"\{\{\s*vars\.(\w+)\s*\}\}")


@dataclass(frozen=True)
class Write:
    step: str
    action: str

    def __str__(self) -> str:
        return f"{self.step} ({self.action})"


def writes_of(plan: PipelinePlan, pinned: Pinned, variables: Mapping[str, str]) -> list[Write]:
    """Of the plan's first operation, on any path: a real answer may lead the flow where no recording did."""

    def shown(action: str) -> str:
        # A variable often decides whether the write goes to a trial system or the real one.
        return shorten(" ".join(_VARIABLE.sub(lambda found: variables.get(found[1], found[0]), action).split()))

    steps = list(_steps_that_run(plan.operations[0].block.flows, plan, pinned, set()))
    has_servers = any(isinstance(step.type, ConnectMcpServer) for step in steps)
    actions = ((step, _action_of(step, has_servers)) for step in steps if step.type.reaches_outside)
    return [Write(_name_of(step), shown(action)) for step, action in actions if action]


def _steps_that_run(flows: FlowPlans, plan: PipelinePlan, pinned: Pinned, seen: set[str]) -> Iterator[StepPlan]:
    for step in (step for flow in flows.values() for step in flow):
        if step.disabled or (step.block, step.name) in pinned:
            continue
        yield step
        yield from _steps_that_run(step.flows, plan, pinned, seen)
        for name in sorted(step.subflows - seen):
            seen.add(name)
            yield from _steps_that_run(plan.subflows[name].flows, plan, pinned, seen)


def _action_of(step: StepPlan, has_servers: bool) -> str:
    """Empty for a step that only reads."""
    written = step.written
    match step.type:
        case Http():
            method = as_text(written.get("method", "GET")).strip()
            address = f"{as_text(written.get('connection', ''))} {as_text(written.get('url', ''))}"
            return "" if method.upper() in READING_METHODS else f"{method} {address}"
        case Sql():
            return "" if written.get("readOnly", True) is True else as_text(written.get("query"))
        case Email():
            return f"sends an email {step.type.summary(written)}"
        case CallMcpTool():
            return f"calls the tool {step.type.summary(written)}"
        case Agent():
            return "may call the servers' tools" if has_servers and written.get("tools") != [] else ""
        case ConnectMcpServer() | Store():  # A test has stored values of its own.
            return ""
        case Ask() | Approval():  # The test answers them.
            return ""
    return f"runs {step.type.label}"


def _name_of(step: StepPlan) -> str:
    kind, _, block = step.block.partition(":")
    return f"{step.name} in {block}" if kind == "subflow" else step.name
