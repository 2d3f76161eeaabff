from typing import Annotated

from pydantic import Field

from runtime.document.hints import Hint
from runtime.document.jsontext import JsonObject, as_text
from runtime.document.problems import shorten
from runtime.outbound import writes
from runtime.outbound.mcp.connection import ToolResult
from runtime.outbound.mcp.failures import McpFailure, NotConnected, OutcomeUnknown
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.steps.base import Settings, StepContext, StepError, StepType, Text
from runtime.steps.remote_calls import RemoteCall


class CallMcpToolSettings(Settings):
    server: Annotated[str, Hint.LITERAL, Hint.SERVER] = Field(
        min_length=1, title="Server", description="The name of an earlier Connect MCP Server step."
    )
    tool: Text = Field(min_length=1, title="Tool")
    arguments: JsonObject = Field({}, title="Arguments", description="A JSON object. {{ args }} passes yours on.")


class CallMcpTool(StepType):
    type = "callMcpTool"
    label = "Call MCP Tool"
    description = "Calls one tool of a connected server, with no model."
    keywords = ("invoke", "remote", "use")
    output = (
        "`content` (MCP blocks), `structured` (or null) and `text` (that of the blocks). "
        "It fails with `mcp_tool_error` or `mcp_connect_failed`."
    )
    output_keys = {"content": "array", "structured": "", "text": "string"}
    group = "Systems"
    settings = CallMcpToolSettings
    icon = "wrench"
    colour = "teal"

    async def run(self, settings: CallMcpToolSettings, context: StepContext) -> JsonObject:
        try:
            result = await _result_of(settings, context)
        except McpFailure as error:
            raise step_error_of(error) from None
        context.link_run(result.run_id)
        if result.unknown_outcome:
            details = result.as_json() | {"outcomeUnknown": True}
            raise StepError("mcp_tool_error", shorten(result.unknown_outcome, 2000), details)
        if result.is_error:
            text = shorten(result.text.removeprefix("mcp_tool_error: "), 2000)
            raise StepError("mcp_tool_error", text or "The tool failed.", result.as_json())
        return result.as_json()

    def summary(self, settings: JsonObject) -> str:
        return ".".join(as_text(settings[key]) for key in ("server", "tool") if settings.get(key))


async def _result_of(settings: CallMcpToolSettings, context: StepContext) -> ToolResult:
    tool, kept, write = settings.tool.strip(), context.kept_task, None
    if kept and kept["isWrite"]:
        write = writes.begin(kept["isIdempotent"])
        write.state = "unknown"
    if (connection := dict(context.servers).get(settings.server)) is None:
        message = f"{settings.server} is not connected: that step failed, was skipped or pinned, or has not run."
        raise OutcomeUnknown(message) if write else NotConnected(message)
    call = RemoteCall(context, connection, f"{settings.server}.{tool}", write=write)
    answer = task_in(kept) if kept else await call.start(tool, settings.arguments)
    if isinstance(answer, ToolResult):
        return answer
    context.link_run(answer.run_id)
    if not kept:
        kept = {"server": settings.server, "id": answer.id, "isRun": answer.is_run, "runId": answer.run_id}
        context.keep_task(kept | {"isWrite": call.is_write, "isIdempotent": call.write.is_idempotent})
    return await call.follow(answer)


def task_in(kept: JsonObject) -> RemoteTask:
    return RemoteTask(kept["id"], kept["isRun"], kept["runId"])


def step_error_of(failure: McpFailure) -> StepError:
    code = "mcp_connect_failed" if isinstance(failure, NotConnected) else failure.code
    error = StepError(code, str(failure), failure.details)
    return error.with_unknown_outcome() if isinstance(failure, OutcomeUnknown) else error
