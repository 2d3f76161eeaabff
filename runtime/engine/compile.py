"""Checks a whole document and turns it into a plan."""

from collections.abc import Iterator
from dataclasses import dataclass

from runtime.document.blocks import ON_PROCESS, Block, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.model import Document, Tool, Trigger
from runtime.document.problems import InvalidDocument, Problem, errors_in
from runtime.document.schemas import NO_ARGUMENTS, check_schema
from runtime.engine.compile_steps import compile_block
from runtime.engine.plan import PipelinePlan, ToolPlan
from runtime.engine.references import Installation, References


@dataclass(frozen=True)
class Compiled:
    problems: list[Problem]
    plan: PipelinePlan | None  # None if any problem is an error

    def require_plan(self) -> PipelinePlan:
        if self.plan is None:
            raise InvalidDocument(errors_in(self.problems))
        return self.plan


def compile_document(source: JsonObject, installation: Installation | None = None) -> Compiled:
    """`source` has passed `require_shape`. Disconnected blocks never run, so they are not looked at."""
    document = Document.model_validate(source)
    problems = list(_trigger_problems(document.trigger))
    if document.subflows:
        problems.append(Problem(("subflows",), "This version of Toolrail does not have subflows."))

    *tool_blocks, last_block = (block for block in blocks_of(source) if block.kind != "disconnected")
    tools = [
        plan
        for tool, block in zip(document.tools, tool_blocks, strict=True)
        if (plan := _compile_tool(tool, block, installation, problems))
    ]
    default_route = compile_block(References(last_block, None, installation), problems)

    if document.trigger is None or errors_in(problems):
        return Compiled(problems, None)
    by_name = {name: tool for tool in tools for name in (tool.definition.name, *tool.definition.aliases)}
    return Compiled(problems, PipelinePlan(document.slug, document.trigger, tuple(tools), by_name, default_route))


def _trigger_problems(trigger: Trigger | None) -> Iterator[Problem]:
    if trigger is None:
        yield Problem(("trigger",), "Set up the MCP Server Trigger. A pipeline cannot be deployed without one.")
        return
    if not trigger.external_api and not trigger.internal_api:
        yield Problem(
            ("trigger", "externalApi"), "External API and Internal API are both off, so nobody can call it.", "warning"
        )
    # Ignoring one of these would leave a server more open than its document says.
    for name in (
        *("api_key", "external_jwt", "token_jwt", "public_key", "jwks_url", "issuer", "audience"),
        *("rate_limit_per_minute", "allowed_origins", "portable_schemas"),
    ):
        if name in trigger.model_fields_set and getattr(trigger, name):
            field = Trigger.model_fields[name]
            yield Problem(("trigger", field.alias or name), f"This version of Toolrail does not have {field.title}.")


def _compile_tool(
    tool: Tool, block: Block, installation: Installation | None, problems: list[Problem]
) -> ToolPlan | None:
    input_schema = NO_ARGUMENTS if tool.input_schema is None else tool.input_schema
    arguments = check_schema(input_schema)
    problems += (problem.under(*block.path, "inputSchema") for problem in arguments.problems)
    output_validator = None
    if tool.output_schema is not None:
        output = check_schema(tool.output_schema)
        problems += (problem.under(*block.path, "outputSchema") for problem in output.problems)
        output_validator = output.validator
    if tool.tests:
        problems.append(Problem((*block.path, "tests"), "This version of Toolrail does not have saved tests."))
    if not tool.flows.on_process:
        message = "OnProcess has no steps, so a call answers that the tool has no flow yet."
        problems.append(Problem(block.lane_path(ON_PROCESS), message, "warning"))

    plan = compile_block(References(block, input_schema if arguments.validator else None, installation), problems)
    return ToolPlan(tool, plan, input_schema, arguments.validator, output_validator) if arguments.validator else None
