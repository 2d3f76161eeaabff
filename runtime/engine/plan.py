"""A document once compiled: what the engine runs."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import jsonschema_rs

from runtime.document.jsontext import JsonObject
from runtime.document.model import Tool, Trigger
from runtime.document.problems import Path
from runtime.engine.expressions.templates import Render
from runtime.steps.base import StepType


@dataclass(frozen=True)
class Need:
    """A name that the installation must have set."""

    path: Path
    kind: str  # the expression's variable that holds it, vars or secrets
    name: str
    required: bool  # False if the expression allows for its absence


@dataclass(frozen=True)
class StepPlan:
    name: str
    number: int
    type: StepType
    settings: Render
    when: Render | None
    slow: bool  # an expression loops, so they are evaluated off the event loop
    numbers_read: frozenset[int]  # through workflow.step(N)
    reads_all_steps: bool
    reads_caller: bool
    reads_scoped_token: bool
    continue_on_error: bool
    disabled: bool
    needs: tuple[Need, ...]


@dataclass(frozen=True)
class BlockPlan:
    on_process: tuple[StepPlan, ...]
    on_exception: tuple[StepPlan, ...]
    instant: bool
    needs: tuple[Need, ...]


@dataclass(frozen=True)
class ToolPlan:
    definition: Tool
    block: BlockPlan
    input_schema: JsonObject
    input_validator: jsonschema_rs.Validator
    output_validator: jsonschema_rs.Validator | None


@dataclass(frozen=True)
class PipelinePlan:
    slug: str
    trigger: Trigger
    tools: tuple[ToolPlan, ...]
    tools_by_name: dict[str, ToolPlan]  # aliases too
    default_route: BlockPlan
    scopes: frozenset[str]  # all that its tools ask for
    # Each pipeline has threads of its own, so that slow expressions delay nobody else.
    workers: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(2, "toolrail-expressions"))
