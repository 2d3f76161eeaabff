"""One connection to one MCP server, of either protocol era."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING

import anyio
from pydantic import ValidationError

from runtime.document import limits
from runtime.document.jsontext import JsonObject, compact_json, nested_deeper_than
from runtime.document.problems import format_path, shorten
from runtime.outbound.lending import Send, fault_in, lent_client
from runtime.outbound.mcp.own import RUN_ID
from runtime.outbound.mcp.wire import NOT_MCP, InProcess, Wire
from runtime.outbound.transport import OutboundError

# The SDK is imported where it is used: that is a third of a command's time, and a server has it loaded anyway.
if TYPE_CHECKING:
    from mcp import Client

# It logs URLs and parts of answers, unmasked. The run has each failure, masked.
logging.getLogger("mcp.client.streamable_http").setLevel(logging.CRITICAL)

_VERSION = version("toolrail")


class NotConnected(OutboundError):
    pass


@dataclass(frozen=True)
class ToolResult:
    content: list[JsonObject]
    structured: object
    is_error: bool
    run_id: str | None  # if the server is one of this installation's pipelines

    @property
    def text(self) -> str:
        texts = (block.get("resource", block).get("text") for block in self.content)
        return "\n".join(text for text in texts if isinstance(text, str))

    def as_json(self) -> JsonObject:
        return {"content": self.content, "structured": self.structured, "text": self.text}


class Connection:
    """Opens at its first use, and again if that failed or the session is lost. Every failure is an OutboundError."""

    def __init__(self, url: str, headers: dict[str, bytes], send: Send) -> None:
        self.url = url
        self.instructions = ""
        self._headers = headers
        self._send = send
        self._session: _Session | None = None
        self._sessions: list[_Session] = []
        self._tools: list[JsonObject] | None = None

    async def tools(self, seconds: float) -> list[JsonObject]:
        """As MCP lists them. `seconds` is for connecting and all of the pages."""
        if self._tools is None:
            try:
                async with asyncio.timeout(seconds):
                    client = await self._client()
                    with self._noting_loss_of(client):
                        self._tools = await _list_tools(client)
            except Exception as error:
                raise _described(error, seconds) from None
        return self._tools

    async def call(self, name: str, arguments: JsonObject, seconds_to_connect: float) -> ToolResult:
        try:
            async with asyncio.timeout(seconds_to_connect):
                client = await self._client()
        except Exception as error:
            raise NotConnected(str(_described(error, seconds_to_connect))) from None
        try:
            with self._noting_loss_of(client):
                result = await client.call_tool(name, arguments)
            content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
            # The SDK reads NaN, which is not JSON. This makes it null.
            structured = result.model_dump(mode="json", include={"structured_content"}).get("structured_content")
        except Exception as error:
            raise _described(error) from None
        if nested_deeper_than([content, structured], limits.JSON_DEPTH + 1):
            raise OutboundError(f"The result is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")
        run_id = (result.meta or {}).get(RUN_ID) if isinstance(self._send, InProcess) else None
        return ToolResult(content, structured, result.is_error, run_id)

    async def aclose(self) -> None:
        for session in self._sessions:
            session.scope.cancel()
        if self._sessions:
            await asyncio.wait([session.task for session in self._sessions])

    @contextmanager
    def _noting_loss_of(self, client: "Client") -> Iterator[None]:
        """The request is not made again unasked, since it may rest on state that went with the session."""
        from mcp.shared.exceptions import SessionNotFoundError

        try:
            yield
        except SessionNotFoundError:
            if self._session and self._session.client is client:
                self._session = None
            raise OutboundError("The server has ended the session. The next call starts a new one.") from None

    async def _client(self) -> "Client":
        if self._session is None or self._session.task.done():
            self._session = _Session(self.url, self._headers, self._send)
            self._sessions = [*(each for each in self._sessions if not each.task.done()), self._session]
        session = self._session
        await session.settled.wait()
        if session.client is None:
            raise session.failure
        self.instructions = session.client.instructions or ""
        return session.client


class _Session:
    """The SDK's client must be left in the task that entered it, and any branch of a run may be the first to call."""

    def __init__(self, url: str, headers: dict[str, bytes], send: Send) -> None:
        self.client: Client | None = None
        self.failure: Exception = OutboundError("The connection was closed.")
        self.settled = asyncio.Event()
        self.scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._hold(url, headers, send))

    async def _hold(self, url: str, headers: dict[str, bytes], send: Send) -> None:
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client
        from mcp_types import Implementation

        toolrail = Implementation(name="Toolrail", version=_VERSION)
        try:
            # Cancelled through anyio, the SDK still ends the server's session, and gives that 5 seconds.
            with self.scope:
                transport = streamable_http_client(
                    url,
                    http_client=lent_client(Wire(send), headers),
                    max_sse_event_size=None,
                    keep_open_on_network_error=True,
                )
                # Its own check of results would fetch remote $refs, and run the server's patterns on the event loop.
                async with Client(transport, client_info=toolrail, cache=None, validate_tool_results=False) as client:
                    self.client = client
                    self.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self.failure = error
        finally:
            self.settled.set()


async def _list_tools(client: "Client") -> list[JsonObject]:
    tools: dict[str, JsonObject] = {}
    cursor, size = None, 0
    for _ in range(limits.REMOTE_TOOL_PAGES):
        page = await client.list_tools(cursor=cursor)
        listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
        tools |= {tool["name"]: tool for tool in listed}
        size += len(compact_json(listed))
        if len(tools) > limits.REMOTE_TOOLS or size > limits.UPSTREAM_BYTES:
            most = f"{limits.REMOTE_TOOLS:,} tools or {limits.UPSTREAM_BYTES // limits.MEGABYTE} MB"
            raise OutboundError(f"The server lists more than {most}, which are the limits.")
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise OutboundError(f"The list of tools has more than {limits.REMOTE_TOOL_PAGES} pages, which is the limit.")


def _described(error: BaseException, seconds: float = 0) -> OutboundError:
    from mcp.shared.exceptions import ConnectionClosedError, MCPError
    from mcp_types import PARSE_ERROR

    if fault := fault_in(error):
        return fault
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case TimeoutError():
            return OutboundError(f"The server did not answer within {seconds * 1000:.0f} ms.")
        case ConnectionClosedError():
            return OutboundError("The connection ended before the server had answered.")
        case ValidationError() if len(place := error.errors()[0]["loc"]) > 2 and place[0] == "tools":
            return OutboundError(f"The server's list of tools is not valid MCP, at {shorten(format_path(place))}.")
        case MCPError() if error.code != PARSE_ERROR:
            return OutboundError(f"The server refused: {shorten(error.message, 500)}")
    return OutboundError(NOT_MCP)
