"""Tools: how they are listed, matched, given arguments and answered."""

import mcp_types as types

from runtime.access.caller import Caller
from runtime.document import limits
from runtime.document.compatibility.portable import portable_schema
from runtime.document.jsontext import Json, JsonObject
from runtime.document.model import Tool, Trigger
from runtime.document.problems import shorten
from runtime.document.schemas import NO_ARGUMENTS, names_a_header
from runtime.engine.idempotency_keys import key_digest
from runtime.engine.operation import Operation
from runtime.engine.plan import PipelinePlan, ToolPlan
from runtime.engine.results import Result
from runtime.operations import run_result, tool_results
from runtime.operations.kind import DefinedOperation, Kind
from runtime.operations.run_result import RunResultOperation, may_answer_waiting, outlasts_its_call
from runtime.steps.base import Reply

_SPAN_ATTRIBUTES = {"mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool"}


class ToolOperation(DefinedOperation[Tool]):
    def __init__(self, pipeline: PipelinePlan, tool: ToolPlan) -> None:
        super().__init__(pipeline, Tools.name, tool)
        self.finishes_on_disconnect = tool.definition.finish_on_disconnect
        self.is_background = tool.definition.background
        self.has_idempotency_key = tool.idempotency_key is not None
        if self.is_background and not tool.definition.timeout_ms:
            self.timeout_ms, self.step_seconds = limits.WAITING_SECONDS * 1000, limits.TIMEOUT_MS / 1000
        self.timeout_ms = tool.definition.timeout_ms or self.timeout_ms

    def idempotency_key(self, arguments: JsonObject, caller: Caller) -> str | None:
        """`arguments` are prepared. Raises StepError if the tool has a key and they give none."""
        key = self.plan.idempotency_key
        return key_digest(key, self.name, arguments, caller) if key else None

    def result(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Result:
        result, validator = super().result(message, reply, is_error_by_default), self.plan.output_validator
        return result if result.is_error or validator is None else tool_results.validated(result, validator)

    def describe_span(self) -> tuple[str, dict[str, str]]:
        """By OpenTelemetry's conventions for MCP."""
        return f"tools/call {self.name}", _SPAN_ATTRIBUTES | {"gen_ai.tool.name": self.name}


class DefaultRoute(Operation):
    """Runs for a name that no tool has."""

    fails_by_default = True

    def __init__(self, pipeline: PipelinePlan) -> None:
        super().__init__(pipeline, Tools.name, "", pipeline.default_route)

    def describe_span(self) -> tuple[str, dict[str, str]]:
        return "tools/call", _SPAN_ATTRIBUTES


class Tools(Kind[types.Tool]):
    name = "tool"
    method = "tools/call"
    params_type = types.CallToolRequestParams
    has_error_results = True

    def __init__(self, plan: PipelinePlan, has_earlier_runs: bool = False) -> None:
        """`has_earlier_runs`: a caller may come back for a run of an earlier release, in which a tool could wait."""
        tools: dict[Operation, Tool] = {ToolOperation(plan, tool): tool.definition for tool in plan.tools}
        entries = {each: listed(tool, plan.trigger, may_answer_waiting(each)) for each, tool in tools.items()}
        self._by_name = {name: each for each, tool in tools.items() for name in (tool.name, *tool.aliases)}
        self._default_route = DefaultRoute(plan) if plan.default_route.on_process else None
        self.run_result = RunResultOperation(plan)
        routes = [*tools, *filter(None, [self._default_route])]
        self.has_tasks = has_earlier_runs or any(outlasts_its_call(each) for each in routes)
        may_wait = any(each.is_background or each.waiting_steps for each in routes)
        if may_wait or (has_earlier_runs and self.run_result.name not in self._by_name):
            entries[self.run_result], self._by_name[self.run_result.name] = run_result.LISTED, self.run_result
        super().__init__(entries)
        # Checking headers searches the whole schema on every call, so only those that name a header are checked.
        self._with_headers = {
            operation: tool.input_schema for operation, tool in self.listed.items() if names_a_header(tool.input_schema)
        }

    def match(self, name: str) -> Operation | None:
        return self._by_name.get(name, self._default_route)

    def not_found(self, name: str, caller: Caller, revision: str) -> types.ErrorData:
        return unknown_tool(name, self.listing_for(caller))

    def schema_with_headers(self, operation: Operation) -> JsonObject | None:
        return self._with_headers.get(operation)

    def fit(self, result: Result, revision: str, room: int | None) -> Result:
        return tool_results.fitted(result, revision, room)

    def encode(self, result: Result, revision: str, operation: Operation, name: str) -> JsonObject:
        return tool_results.encoded(result, revision)


def tool_operation(plan: PipelinePlan, name: str) -> Operation:
    """For a single run outside the gateway, such as a test. A name that no tool has gives the default route."""
    tool = next((each for each in plan.tools if name in (each.definition.name, *each.definition.aliases)), None)
    return ToolOperation(plan, tool) if tool else DefaultRoute(plan)


def unknown_tool(name: str, listing: list[types.Tool]) -> types.ErrorData:
    names = ", ".join(tool.name for tool in listing)
    available = f"Available tools: {names}." if names else "There are no tools available."
    return types.ErrorData(code=types.INVALID_PARAMS, message=f"Unknown tool: {shorten(name)}. {available}")


def listed(definition: Tool, trigger: Trigger, may_wait: bool = False) -> types.Tool:
    arguments, result = definition.input_schema, definition.output_schema
    if result and may_wait:
        result = run_result.or_waiting(result)
    if trigger.portable_schemas:
        arguments, result = arguments and portable_schema(arguments), result and portable_schema(result, is_output=True)
    annotations = definition.annotations.model_dump(exclude_none=True)
    return types.Tool(
        name=definition.name,
        title=definition.title or None,
        description=definition.description or None,
        input_schema=NO_ARGUMENTS if arguments is None else arguments,
        output_schema=result,
        annotations=types.ToolAnnotations(**annotations) if annotations else None,
    )
