"""The tool as FastMCP's users write it, with no key, history or rate limit."""

from fastmcp import FastMCP

server, threaded_server = FastMCP("Adder"), FastMCP("Adder")


@server.tool
async def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


# FastMCP sends a plain function to a thread, which costs more.
@threaded_server.tool(name="add")
def add_on_a_thread(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


app, threaded_app = (each.http_app(stateless_http=True, json_response=True) for each in (server, threaded_server))
