"""Checks a whole document and turns it into a plan."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from runtime.document import limits
from runtime.document.blocks import ON_PROCESS, Block, blocks_of, subflow_key
from runtime.document.jsontext import JsonObject, compact_json, load_json
from runtime.document.kinds import KINDS, input_schema_of, scopes_of
from runtime.document.model import Prompt, Resource, Trigger
from runtime.document.problems import InvalidDocument, Problem, errors_in
from runtime.document.resource_rules import overlaps, prompt_problems, resource_problems
from runtime.document.schemas import check_schema
from runtime.document.trigger_rules import trigger_problems
from runtime.document.trigger_variables import variables_read
from runtime.engine.address_checks import Destination, address_problems, destinations_of, own_pipeline_problems
from runtime.engine.compile_steps import compile_block
from runtime.engine.idempotency_keys import compile_key, stranger_problems
from runtime.engine.installation import Installation
from runtime.engine.plan import BlockPlan, Need, OperationPlan, PipelinePlan
from runtime.engine.references import References
from runtime.engine.subflows import call_problems
from runtime.engine.wait_checks import wait_problems
from runtime.outbound.mcp.addresses import Reach

_SCOPES_UNCHECKED = (
    "This server asks for no credential, so its tools' scopes are not checked: every caller that it serves has them. "
    "Turn on API Key, Sign-in, External JWT or Token JWT."
)


@dataclass(frozen=True)
class Compiled:
    problems: list[Problem]
    needs: list[Need]
    plan: PipelinePlan | None  # None if any problem is an error
    destinations: list[Destination] = field(default_factory=list)  # those that are known before a call

    def require_plan(self) -> PipelinePlan:
        if self.plan is None:
            raise InvalidDocument(errors_in(self.problems))
        return self.plan


def compile_document(
    source: JsonObject,
    installation: Installation | None = None,
    reach: Reach | None = None,
    checks_trigger: bool = True,
) -> Compiled:
    """`source` has passed `require_shape`. Disconnected blocks never run, so they are not looked at."""
    trigger = None if source.get("trigger") is None else Trigger.model_validate(source["trigger"])
    if trigger is None:
        problems = [Problem(("trigger",), "Set up the MCP Server Trigger. A pipeline cannot be deployed without one.")]
    else:
        variables = installation.variables if installation else None
        problems = [problem.under("trigger") for problem in trigger_problems(trigger, variables) if checks_trigger]

    problems += overlaps(source.get("resources", []))
    problems += stranger_problems(source, trigger) if trigger else ()

    needs = list[Need]()
    if trigger and trigger.external_jwt:
        needs += (Need(("trigger", key), "vars", name) for key, name in variables_read(trigger))
        if (key := trigger.key_source) != "publicKey":
            needs.append(Need(("trigger", key), "urls", trigger.jwks_url or trigger.issuer))
    compiled = compile_blocks(source, trigger, blocks_of(source), installation, reach, problems, needs)
    if trigger and trigger.is_open and scopes_of(source):
        compiled.problems.append(Problem(("trigger", "apiKey"), _SCOPES_UNCHECKED, "warning"))
    return compiled


def compile_blocks(
    source: JsonObject,
    trigger: Trigger | None,
    blocks: Iterable[Block],
    installation: Installation | None,
    reach: Reach | None,
    trigger_findings: Iterable[Problem] = (),
    trigger_needs: Iterable[Need] = (),
) -> Compiled:
    """The plan has only these blocks of the document. A main flow takes the place of the default route."""
    problems, needs = list(trigger_findings), list(trigger_needs)
    subflows, default_route = {}, BlockPlan({}, True, (), 0)
    operations: dict[str, list[OperationPlan[Any]]] = {kind: [] for kind in KINDS}
    planned: list[tuple[Block, BlockPlan]] = []
    for block in blocks:
        if block.is_operation:
            operation, flows, found = _compile_operation(block.kind, compact_json(without_tests(block.source)))
            problems += (problem.under(*block.path) for problem in found)
            needs += (replace(need, path=(*block.path, *need.path)) for need in flows.needs)
            planned.append((block, flows))
            if operation:
                operations[block.kind].append(operation)
        elif block.kind == "subflow":
            subflows[block.label], found = _compile_subflow(block.label, compact_json(block.source))
            problems += found
            needs += subflows[block.label].needs
            planned.append((block, subflows[block.label]))
        elif block.kind != "disconnected":
            default_route = compile_block(References(block, None), problems)
            needs += default_route.needs
            planned.append((block, default_route))
    problems += call_problems([need for need in needs if need.kind == "subflows"], subflows)
    problems += wait_problems(planned, subflows)
    audiences = [need for need in needs if need.kind == "pipelines" and need.name != source["slug"]]
    destinations = []
    if reach:
        destinations = destinations_of(needs, reach, installation)
        problems += address_problems(destinations, reach)
        if installation:
            problems += own_pipeline_problems(needs, reach, {*installation.pipelines, source["slug"]})
    needs = [need for need in needs if need.kind in ("vars", "secrets", "connections")]
    if installation:
        problems += installation.problems(needs)
        problems += installation.audience_problems(audiences)

    if trigger is None or errors_in(problems):
        return Compiled(problems, needs, None, destinations)
    tools, resources, prompts = (tuple(operations[kind]) for kind in ("tool", "resource", "prompt"))
    plan = PipelinePlan(
        source["slug"], trigger, tools, default_route, subflows, scopes_of(source), resources=resources, prompts=prompts
    )
    return Compiled(problems, needs, plan, destinations)


def without_tests(tool: JsonObject) -> JsonObject:
    """A plan has no use for them, and their recordings can be most of a document."""
    return {key: value for key, value in tool.items() if key != "tests"}


# An edit changes one operation, and a Save should not pay for all the others again.
@lru_cache(maxsize=4 * limits.TOOLS)
def _compile_operation(kind_name: str, text: str) -> tuple[OperationPlan[Any] | None, BlockPlan, tuple[Problem, ...]]:
    """Paths start at the operation."""
    kind, source = KINDS[kind_name], load_json(text)
    definition = kind.model.model_validate(source)
    input_schema = input_schema_of(kind.name, source)
    arguments = check_schema(input_schema)
    problems, output_validator, key = list[Problem](), None, None
    if isinstance(definition, Resource):
        problems += resource_problems(definition)
    elif isinstance(definition, Prompt):
        problems += prompt_problems(definition)
    else:
        problems += (problem.under("inputSchema") for problem in arguments.problems)
        key = compile_key(definition.idempotency_key, input_schema, problems)
        if definition.output_schema is not None:
            output = check_schema(definition.output_schema)
            problems += (problem.under("outputSchema") for problem in output.problems)
            output_validator = output.validator
    if not definition.flows.on_process:
        message = f"OnProcess has no steps, so a call answers that the {kind.name} has no flow yet."
        problems.append(Problem(("flows", ON_PROCESS), message, "warning"))

    view = Block(kind.name, kind.key(definition.name), definition.name, (), source)
    block = compile_block(References(view, input_schema if arguments.validator else None), problems)
    if arguments.validator is None:
        return None, block, tuple(problems)
    plan = OperationPlan[Any](definition, block, input_schema, arguments.validator, output_validator, key)
    return plan, block, tuple(problems)


@lru_cache(maxsize=4 * limits.TOOLS)
def _compile_subflow(name: str, text: str) -> tuple[BlockPlan, tuple[Problem, ...]]:
    problems: list[Problem] = []
    view = Block("subflow", subflow_key(name), name, ("subflows", name), load_json(text))
    return compile_block(References(view, None), problems), tuple(problems)
