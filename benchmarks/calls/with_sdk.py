"""The tool on the bare SDK, which does not even validate the arguments."""

import mcp_types as types
from mcp.server import Server

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a", "b"]}


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name="add", input_schema=SCHEMA)])


async def call_tool(context, params):
    total = params.arguments["a"] + params.arguments["b"]
    return types.CallToolResult(content=[types.TextContent(text=str(total))], structured_content={"result": total})


server = Server("Adder", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda _: SCHEMA)
app = server.streamable_http_app(stateless_http=True, json_response=True)
