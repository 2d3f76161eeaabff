"""An MCP server made with the official SDK, whose tools ask for things and return tasks."""

from contextlib import contextmanager

import mcp_types as types
from mcp.server import Server
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata

from tests.support.clients import MODERN
from tests.support.mcp_servers import connect, mcp_server

FORM = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
REQUESTS = {
    "form": types.ElicitRequest(params=types.ElicitRequestFormParams(message="Who?", requested_schema=FORM)),
    "url": types.ElicitRequest(
        params=types.ElicitRequestURLParams(message="Sign in.", url="https://a.test/", elicitation_id="1")
    ),
    "sampling": types.CreateMessageRequest(params=types.CreateMessageRequestParams(messages=[], max_tokens=1)),
    "roots": types.ListRootsRequest(),
}
WORKING = {"status": "working", "statusMessage": "With the manager."}


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def completed(text="Paid.", **more):
    return {"status": "completed", "result": said(text, **more)}


def asking(need):
    request = REQUESTS[need].model_dump(mode="json", by_alias=True, exclude_none=True)
    return {"status": "input_required", "inputRequests": {"who": request}}


class _TaskParams(types.RequestParams):
    task_id: str
    input_responses: dict | None = None


def _server(remote):
    def task(state):
        times = {"createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttlMs": None}
        return {"resultType": "complete", "taskId": "task-1", "pollIntervalMs": remote.poll_ms} | times | state

    async def list_tools(context, params):
        hints = {"pay": None, "ask": None, "insist": None, "report": types.ToolAnnotations(read_only_hint=True)}
        tools = [types.Tool(name=name, input_schema={"type": "object"}, annotations=hints[name]) for name in hints]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context, params):
        remote.seen.append("call")
        remote.capabilities = context.session.client_capabilities.model_dump(exclude_none=True)
        if params.name == "insist":
            needs = {"requiredCapabilities": params.arguments}
            raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "Missing capability", needs)
        if params.name != "ask":
            return task(WORKING) | {"resultType": "task"}
        request = REQUESTS[params.arguments.get("for", "form")]
        if remote.era != MODERN:
            answer = await context.session.send_request(
                request, types.ElicitResult, metadata=ServerMessageMetadata(related_request_id=context.request_id)
            )
        elif params.input_responses:
            answer = params.input_responses["who"]
        else:
            return types.InputRequiredResult(input_requests={"who": request}, request_state="asked")
        return types.CallToolResult.model_validate(said(f"{answer.action} {answer.content}"))

    async def get(context, params):
        assert context.request.headers["mcp-name"] == params.task_id == "task-1"
        remote.seen.append("get")
        state = remote.states.pop(0) if len(remote.states) > 1 else remote.states[0]
        if isinstance(state, Exception):
            raise state
        return task(state)

    async def update(context, params):
        remote.seen.append(params.input_responses)
        return {"resultType": "complete"}

    async def cancel(context, params):
        remote.seen.append("cancel")
        remote.states = [remote.once_cancelled]
        return {"resultType": "complete"}

    server = Server("tasks", on_list_tools=list_tools, on_call_tool=call_tool)
    for name, handler in {"get": get, "update": update, "cancel": cancel}.items():
        server.add_request_handler(f"tasks/{name}", _TaskParams, handler)
    return server


@contextmanager
def task_server(era):
    """`will` gives the states that the polls of its one task find. The last of them stays."""
    with mcp_server(era, make=_server) as remote:

        def will(*states, poll_ms=1, once_cancelled=None):
            remote.states, remote.poll_ms, remote.seen = list(states), poll_ms, []
            remote.once_cancelled = once_cancelled or {"status": "cancelled"}
            return connect(remote.url)

        remote.will = will
        yield remote
