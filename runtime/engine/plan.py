"""A document once compiled: what the engine runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.model import Prompt, Resource, Tool, Trigger
from runtime.document.problems import Path
from runtime.document.validator import Validator
from runtime.engine.lookahead import Lookahead
from runtime.engine.masking.sensitive import OutputPath
from runtime.engine.workers import Workers
from runtime.expressions.expression import Expression
from runtime.expressions.reads import Read
from runtime.expressions.templates import Render
from runtime.steps.base import StepType

FlowPlans = Mapping[str, tuple["StepPlan", ...]]
Defined = TypeVar("Defined", Tool, Resource, Prompt)

PASS_THE_MESSAGE_ON = frozenset({"assert", "log", "progress", "validate", "wait"})  # steps that output their input


@dataclass(frozen=True)
class Need:
    """A name that the installation, or the rest of the document, must have."""

    path: Path
    kind: str  # vars, secrets, connections, subflows, pipelines, urls, or servers for the URL of an MCP server
    name: str
    required: bool = True  # False if the expression allows for its absence
    depth: int = 0  # how many containers the step is inside
    type: str = ""  # of a connection


@dataclass(frozen=True, eq=False)
class StepPlan:
    name: str
    number: int
    block: str  # its key
    flow: str
    type: StepType
    written: JsonObject  # its `with`
    settings: Render
    when: Render | None
    condition: str  # `when`, as written
    flows: FlowPlans
    slow: bool  # an expression loops, so they are evaluated off the event loop
    reads: tuple[Read, ...]  # all that its expressions, its `when` and its script read
    reads_by_setting: tuple[tuple[Path, tuple[Read, ...]], ...]  # for each template in `with` that is filled in at once
    when_reads: tuple[Read, ...]
    numbers_read: frozenset[int]  # through workflow.step(N)
    values_read: frozenset[Path]  # vars or secrets, and a name unless the flow works it out
    dynamic_urls: frozenset[Path]  # the URL settings that hold a placeholder
    secrets_named: frozenset[str]  # in settings such as SQL's `connection`
    connections: frozenset[str]  # the project's, by name
    subflows: frozenset[str]  # that it calls
    reads_all_steps: bool
    reads_caller: bool
    reads_scoped_token: bool
    continue_on_error: bool
    disabled: bool
    sensitive: tuple[OutputPath, ...]

    @property
    def sends_secret(self) -> bool:
        return self.reads_scoped_token or any(read[0] == "secrets" for read in self.values_read)


@dataclass(frozen=True)
class BlockPlan:
    flows: FlowPlans
    instant: bool
    needs: tuple[Need, ...]
    depth: int  # of its containers
    may_wait: bool = False  # it has a step that waits, or calls a subflow

    @property
    def on_process(self) -> tuple[StepPlan, ...]:
        return self.flows.get("onProcess", ())

    @property
    def on_exception(self) -> tuple[StepPlan, ...]:
        return self.flows.get("onException", ())


@dataclass(frozen=True)
class OperationPlan(Generic[Defined]):
    definition: Defined
    block: BlockPlan
    input_schema: JsonObject
    input_validator: Validator
    output_validator: Validator | None
    idempotency_key: Expression | None = None

    @cached_property
    def may_have_defaults(self) -> bool:
        return '"default":' in compact_json(self.input_schema)


ToolPlan = OperationPlan[Tool]


@dataclass(frozen=True)
class PipelinePlan:
    slug: str
    trigger: Trigger
    tools: tuple[ToolPlan, ...]
    default_route: BlockPlan
    subflows: dict[str, BlockPlan]
    scopes: frozenset[str]  # all that its operations ask for
    workers: Workers = field(default_factory=Workers)
    resources: tuple[OperationPlan[Resource], ...] = ()
    prompts: tuple[OperationPlan[Prompt], ...] = ()

    @property
    def operations(self) -> tuple[OperationPlan[Any], ...]:
        return (*self.tools, *self.resources, *self.prompts)

    @cached_property
    def lookahead(self) -> Lookahead:
        return Lookahead(self.subflows)
