"""Somebody else's MCP servers, on loopback: the official SDK's, and ones that misbehave."""

import json
import socket
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import anyio
import mcp_types as types
import uvicorn
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from tests.support.clients import LEGACY, MODERN
from tests.support.documents import step
from tests.support.processes import wait_until
from tests.support.upstream import JSON, never_answering

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
RICH_SCHEMA = {
    "type": "object",
    "title": "Parcel",
    "$defs": {"size": {"type": "integer", "minimum": 1, "exclusiveMaximum": 100, "default": 5}},
    "properties": {
        "width": {"$ref": "#/$defs/size"},
        "speed": {"enum": ["slow", "fast"], "default": "slow"},
        "code": {"oneOf": [{"type": "string", "pattern": "^[A-Z]+$", "maxLength": 8}, {"type": "null"}]},
    },
    "required": ["width"],
}
TOOLS = {"echo": RICH_SCHEMA} | {name: {"type": "object"} for name in ("count", "picture", "fail", "hang", "large")}


def connect(url, name="remote", options=None, /, headers=None, **settings):
    """A Connect MCP Server step. `headers` maps each plain name to a CEL expression."""
    rows = {"headers": [{"key": f"'{key}'", "value": value} for key, value in headers.items()]} if headers else {}
    return step("connectMcpServer", name, options, url=url, **rows, **settings)


def _sdk_server(remote):
    async def list_tools(context, params):
        start = int(params.cursor) if params and params.cursor else 0
        page = [types.Tool(name=name, input_schema=schema) for name, schema in list(TOOLS.items())[start : start + 4]]
        return types.ListToolsResult(tools=page, next_cursor=str(start + 4) if start + 4 < len(TOOLS) else None)

    async def call_tool(context, params):
        session = context.request.headers.get("mcp-session-id")
        remote.calls.append(SimpleNamespace(name=params.name, arguments=params.arguments, session=session))
        match params.name:
            case "echo":
                echoed = {"arguments": params.arguments, "as": context.request.headers.get("authorization")}
                return types.CallToolResult(content=[_text(json.dumps(echoed))], structured_content=echoed)
            case "structured":
                return types.CallToolResult(content=[], structured_content=params.arguments["as"])
            case "count":
                return types.CallToolResult(content=[_text(sum(call.session == session for call in remote.calls))])
            case "picture":
                image = types.ImageContent(data=PIXEL, mime_type="image/png")
                return types.CallToolResult(content=[_text("A pixel."), image])
            case "fail":
                return types.CallToolResult(content=[_text("Out of stock.")], is_error=True)
            case "large":
                return types.CallToolResult(content=[_text("x" * params.arguments["size"])])
            case "hang":
                await anyio.sleep_forever()
        raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}")

    return Server("remote", instructions=remote.instructions, on_list_tools=list_tools, on_call_tool=call_tool)


def _text(value):
    return types.TextContent(text=str(value))


@contextmanager
def mcp_server(era, instructions=None, make=_sdk_server):
    """Of one era only. The older one keeps sessions. Both list their tools in two pages."""
    remote = SimpleNamespace(era=era, instructions=instructions, calls=[], requests=[], answering=0)
    manager = StreamableHTTPSessionManager(make(remote))

    async def application(scope, receive, send):
        if scope["type"] == "lifespan":
            async with manager.run():
                await receive()
                await send({"type": "lifespan.startup.complete"})
                await receive()
            return await send({"type": "lifespan.shutdown.complete"})
        headers = Headers(scope=scope)
        remote.requests.append(SimpleNamespace(method=scope["method"], headers=headers))
        if (headers.get("mcp-protocol-version") == MODERN) != (era == MODERN):
            return await PlainTextResponse("Unsupported protocol version", 400)(scope, receive, send)
        remote.answering += 1
        try:
            return await manager.handle_request(scope, receive, send)
        finally:
            remote.answering -= 1

    remote.sessions = lambda: {request.headers.get("mcp-session-id") for request in remote.requests} - {None}
    remote.ended = lambda: {each.headers["mcp-session-id"] for each in remote.requests if each.method == "DELETE"}
    with socket.create_server(("127.0.0.1", 0)) as listening:
        remote.url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        server = uvicorn.Server(uvicorn.Config(application, log_config=None, ws="none", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listening]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield remote
        finally:
            server.should_exit = True
            thread.join()


def scripted(**methods):
    """A page for `web_server`. It shakes hands, and answers tools_list or tools_call with what the function gives."""

    def page(request):
        if request.method != "POST":
            return 405, {}, b""
        message = json.loads(request.body)
        if "id" not in message:
            return 202, {}, b""
        if message["method"] == "initialize":
            result = {"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
        elif answer := methods.get(message["method"].replace("/", "_")):
            if not isinstance(result := answer(request), dict):
                return result
        else:
            return 400, {}, b""
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    return page


def listed(name, schema=None, **annotations):
    """A tool, as tools/list has it."""
    return {"name": name, "inputSchema": {"type": "object"} | (schema or {}), "annotations": annotations}


def serving(upstream, *tools, answer=None):
    """Connects to a scripted server with these tools. `answer` is a page, which answers every call."""
    answer = answer or {"content": [{"type": "text", "text": "Done."}]}
    upstream.pages["/"] = scripted(
        tools_list=lambda _: {"tools": list(tools)}, tools_call=answer if callable(answer) else lambda _: answer
    )
    return connect(f"{upstream.url}/")


def received(upstream, method="tools/call"):
    """The params of each request with this method."""
    messages = [json.loads(request.body) for request in upstream.requests if request.body]
    return [message.get("params") for message in messages if message.get("method") == method]


def _listing(count, more=None):
    tools = [listed(f"t{number}") for number in range(count)]
    return scripted(tools_list=lambda _: {"tools": tools, "nextCursor": more})


_HUGE = b" " * (10 * 1024 * 1024 + 1)
_STREAM = {"Content-Type": "text/event-stream"}
# Each page, and what the failure to list its tools says.
FAULTY = {
    "hangs": (never_answering, "did not answer within"),
    "hangs on the list": (scripted(tools_list=never_answering), "did not answer within"),
    "hangs up": (lambda _: None, "connection broke"),
    "401": ((401, {}, b""), "401 Unauthorized. Check the credentials"),
    "404": ((404, {}, b""), "404 Not Found. Check the URL"),
    "500": ((500, JSON, b'{"error": "at 10.0.0.9"}'), "500 Internal Server Error."),
    "redirects": ((307, {"Location": "http://127.0.0.1:1/other"}, b""), "redirects to another address"),
    "a web page": ((200, {"Content-Type": "text/html"}, b"<p>Hello"), "not valid MCP"),
    "not JSON": ((200, JSON, b"\xff{"), "not valid MCP"),
    "other JSON": ({"hello": 1}, "not valid MCP"),
    "garbage in a stream": ((200, _STREAM, b"data: {]\n\n"), "not valid MCP"),
    "an empty stream": ((200, _STREAM, b""), "ended before"),
    "a list of the wrong shape": (scripted(tools_list=lambda _: {"tools": 7}), "not valid MCP"),
    "pages for ever": (_listing(1, "more"), "more than 100 pages"),
    "too many tools": (_listing(2001), "more than 2,000 tools"),
    "huge": (scripted(tools_list=lambda _: (200, JSON, _HUGE)), "larger than 10 MB"),
    "a huge stream": (scripted(tools_list=lambda _: (200, _STREAM, b"data:" + _HUGE)), "larger than 10 MB"),
}
