"""Reads a server's list of tools."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.document.problems import shorten
from runtime.outbound.mcp.failures import Refused, described
from runtime.outbound.transport import OutboundError

if TYPE_CHECKING:
    from mcp import Client, ClientSession
    from mcp.client import MCPMessage, SendNext

_MOST_NOTES = 20


@dataclass
class MalformedToolFilter:
    """A middleware for the SDK, which would refuse a whole page for one bad tool."""

    notes: list[str] = field(default_factory=list)  # a sentence for each tool that it left out
    names: set[str] = field(default_factory=set)  # of all those tools, also past the last note

    async def __call__(self, message: "MCPMessage[ClientSession]", call_next: "SendNext") -> dict[str, Any]:
        page = await call_next(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        if len(page["tools"]) > limits.REMOTE_TOOLS:
            raise _too_many()
        kept = []
        for tool in page["tools"]:
            if not (note := _note_on(tool, page, message.context.protocol_version or "")):
                kept.append(tool)
                continue
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                self.names.add(tool["name"])
            if note not in self.notes and len(self.notes) < _MOST_NOTES:
                self.notes.append(note)
        return page | {"tools": kept}


async def list_tools(client: "Client") -> list[JsonObject]:
    tools: dict[str, JsonObject] = {}
    cursors: list[str | None] = [None]
    size = 0
    for _ in range(limits.REMOTE_TOOL_PAGES):
        # Empty text is a cursor like any other, but some servers send it to mean the end.
        # Given it back, they refuse it or start again.
        may_have_ended = cursors[-1] == ""
        try:
            page = await client.list_tools(cursor=cursors[-1])
        except Exception as error:
            if may_have_ended and isinstance(described(error, None), Refused):
                return list(tools.values())
            raise
        listed = {tool.name: tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools}
        if may_have_ended and page.next_cursor in cursors and listed.keys() <= tools.keys():
            return list(tools.values())
        tools |= listed
        size += len(compact_json(listed))
        if len(tools) > limits.REMOTE_TOOLS or size > limits.UPSTREAM_BYTES:
            raise _too_many()
        if page.next_cursor is None:
            return list(tools.values())
        cursors.append(page.next_cursor)
    raise OutboundError(f"The list of tools has more than {limits.REMOTE_TOOL_PAGES} pages, which is the limit.")


def _note_on(tool: Json, page: JsonObject, revision: str) -> str:
    """Empty for a valid tool."""
    from mcp.shared.inbound import find_invalid_x_mcp_header
    from mcp_types.methods import validate_server_result
    from mcp_types.version import MODERN_PROTOCOL_VERSIONS

    if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
        return "Skipped a tool with no name."
    try:
        validate_server_result("tools/list", revision, page | {"tools": [tool]})
    except ValidationError as error:
        for fault in error.errors():
            if len(place := fault["loc"]) > 2 and place[0] == "tools":
                return f"Skipped the tool {shorten(tool['name'], 128)}, whose {place[2]} is not valid MCP."
    # The SDK would drop this one itself, and say why only in the log.
    if revision in MODERN_PROTOCOL_VERSIONS and find_invalid_x_mcp_header(tool.get("inputSchema")):
        return f"Skipped the tool {shorten(tool['name'], 128)}, whose x-mcp-header is not valid MCP."
    return ""


def _too_many() -> OutboundError:
    most = f"{limits.REMOTE_TOOLS:,} tools or {limits.UPSTREAM_BYTES // limits.MEGABYTE} MB"
    return OutboundError(f"The server lists more than {most}, which are the limits.")
