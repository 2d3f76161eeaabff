"""One connection to one MCP server, of either protocol era."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

import anyio

from runtime.document import limits
from runtime.document.jsontext import JsonObject, nested_deeper_than
from runtime.document.quoted_numbers import QuotedNumbers
from runtime.outbound import writes
from runtime.outbound.mcp.failures import McpFailure, NotConnected, OutcomeUnknown, described
from runtime.outbound.mcp.listing import MalformedToolFilter, list_tools
from runtime.outbound.mcp.own import RUN_ID
from runtime.outbound.mcp.wire import InProcess, Wire
from runtime.outbound.sdk_transport import Send, sdk_client

# The SDK is imported where it is used: that is a third of a command's time, and a server has it loaded anyway.
if TYPE_CHECKING:
    from mcp import Client, ClientSession
    from mcp.client import MCPMessage, SendNext
    from mcp_types import CallToolResult

# It logs URLs and parts of answers, unmasked. The run has each failure, masked.
logging.getLogger("mcp.client.streamable_http").setLevel(logging.CRITICAL)

_VERSION = version("toolrail")
_CANCELLING_SECONDS = 1

# Set once the server has answered a round of the current call, if only to ask for input.
_tool_has_run = ContextVar[asyncio.Event]("tool_has_run")

Answer = TypeVar("Answer")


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

    @property
    def unknown_outcome(self) -> str:
        """The error's words from where it says, as Toolrail's tools do, that a write's outcome is not known."""
        _, phrase, rest = self.text.partition(writes.OUTCOME_UNKNOWN) if self.is_error else ("", "", "")
        return phrase + rest

    def as_json(self) -> JsonObject:
        return {"content": self.content, "structured": self.structured, "text": self.text}


class Connection:
    """Opens at its first use, and again if that failed or the session is lost. Every failure is an McpFailure."""

    def __init__(self, url: str, headers: dict[str, bytes], send: Send) -> None:
        self.url = url
        self.instructions = ""
        self.server_name = ""
        self._headers = headers
        self._send = send
        self._numbers = QuotedNumbers()
        self._session: _Session | None = None
        self._sessions: list[_Session] = []
        self._filter = MalformedToolFilter()
        self._listing = asyncio.Lock()
        self._tools: list[JsonObject] | None = None
        self._has_tried_listing = False

    @property
    def notes(self) -> list[str]:
        """A sentence for each malformed tool that `tools` left out."""
        return self._filter.notes

    @property
    def malformed(self) -> set[str]:
        """The names of those tools."""
        return self._filter.names

    async def tools(self, seconds: float) -> list[JsonObject]:
        """As MCP lists them. `seconds` is for connecting and all of the pages."""
        try:
            async with asyncio.timeout(seconds), self._listing:
                if self._tools is None:
                    self._tools = await self._in_session(list_tools, seconds)
                return self._tools
        except Exception as error:
            raise described(error, seconds) from None

    async def call(
        self, name: str, arguments: JsonObject, seconds_to_connect: float, seconds: float | None = None
    ) -> ToolResult:
        """Records the call as a write, unless the server marks the tool read-only. `seconds` is for its answer."""
        hints = await self._annotations_of(name, seconds_to_connect)
        is_write = not hints.get("readOnlyHint")
        write = writes.begin(hints.get("idempotentHint", False)) if is_write else writes.Write()

        async def send(client: "Client") -> "CallToolResult":
            write.state = "unknown"
            token = _tool_has_run.set(has_run := asyncio.Event())
            try:
                return await client.call_tool(name, self._numbers.quoted(arguments))
            except asyncio.CancelledError:
                for session in self._sessions:
                    session.abandoned_calls += session.client is client
                raise
            except Exception as error:
                effect = described(error, seconds).effect
                write.state = "done" if effect == "none" and has_run.is_set() else effect
                raise
            finally:
                _tool_has_run.reset(token)

        try:
            async with asyncio.timeout(seconds):
                result = self._read(await self._in_session(send, seconds_to_connect))
        except Exception as error:
            failure = described(error, seconds)
            if is_write and write.state == "unknown":
                raise OutcomeUnknown(str(failure), details=failure.details) from None
            raise failure from None
        write.state = "unknown" if result.unknown_outcome else "done"
        return result

    async def aclose(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCELLING_SECONDS):
                    for session in self._sessions:
                        await session.finish_cancelling()
        finally:
            for session in self._sessions:
                session.scope.cancel()
        if self._sessions:
            await asyncio.wait([session.task for session in self._sessions])

    async def _annotations_of(self, name: str, seconds: float) -> JsonObject:
        """A server that cannot list its tools may still run them, and is not asked again before every call."""
        if self._tools is None and not self._has_tried_listing:
            await self._client(seconds)
            with suppress(McpFailure):
                await self.tools(seconds)
            self._has_tried_listing = True
        return next((tool.get("annotations", {}) for tool in self._tools or () if tool["name"] == name), {})

    def _read(self, result: "CallToolResult") -> ToolResult:
        content = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
        # The SDK reads NaN, which is not JSON. This makes it null.
        structured = result.model_dump(mode="json", include={"structured_content"}).get("structured_content")
        if nested_deeper_than([content, structured], limits.JSON_DEPTH + 1):
            raise McpFailure(f"The result is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")
        run_id = (result.meta or {}).get(RUN_ID) if isinstance(self._send, InProcess) else None
        return ToolResult(content, self._numbers.unquoted(structured), result.is_error, run_id)

    async def _in_session(self, ask: Callable[["Client"], Awaitable[Answer]], seconds_to_connect: float) -> Answer:
        """Asks once more, in a new session, if the server has ended this one."""
        from mcp.shared.exceptions import SessionNotFoundError

        async def attempt() -> Answer:
            client = await self._client(seconds_to_connect)
            try:
                return await ask(client)
            except SessionNotFoundError:
                # Another branch may have started the new session already.
                if self._session and self._session.client is client:
                    self._session = None
                raise

        # The SDK raises this only for a 404 to the request itself, never once the server has accepted it.
        with suppress(SessionNotFoundError):
            return await attempt()
        return await attempt()

    async def _client(self, seconds: float) -> "Client":
        if self._session is None or self._session.task.done():
            self._session = _Session(self.url, self._headers, self._send, self._numbers, self._filter)
            self._sessions = [*(each for each in self._sessions if not each.task.done()), self._session]
        session = self._session
        try:
            async with asyncio.timeout(seconds):
                await session.settled.wait()
            if session.client is None:
                raise session.failure
        except Exception as error:
            failure = described(error, seconds)
            raise NotConnected(str(failure), "none", failure.details) from None
        self.instructions = session.client.instructions or ""
        self.server_name = (info.title or info.name) if (info := session.client.server_info) else ""
        return session.client


async def _note_answered_round(message: "MCPMessage[ClientSession]", call_next: "SendNext") -> dict[str, Any]:
    """A middleware for the SDK, which sends a call's later rounds by itself and reports only the last."""
    answer = await call_next(message)
    if message.method == "tools/call":
        _tool_has_run.get().set()
    return answer


class _Session:
    """The SDK's client must be left in the task that entered it, and any branch of a run may be the first to call."""

    def __init__(
        self, url: str, headers: dict[str, bytes], send: Send, numbers: QuotedNumbers, tool_filter: MalformedToolFilter
    ) -> None:
        self._filter = tool_filter
        self.client: Client | None = None
        self.failure: Exception = McpFailure("The connection was closed.")
        self.settled = asyncio.Event()
        self.scope = anyio.CancelScope()
        self.abandoned_calls = 0
        self._revision = ""
        self._cancels_sent = asyncio.Semaphore(0)
        self.task = asyncio.create_task(self._hold(url, headers, send, numbers))

    async def finish_cancelling(self) -> None:
        """The SDK only queues the notice that stops an older server's call. A newer server needs none."""
        from mcp_types.version import MODERN_PROTOCOL_VERSIONS

        if not self.task.done() and self._revision not in MODERN_PROTOCOL_VERSIONS:
            while self.abandoned_calls:
                self.abandoned_calls -= 1
                await self._cancels_sent.acquire()

    async def _hold(self, url: str, headers: dict[str, bytes], send: Send, numbers: QuotedNumbers) -> None:
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client
        from mcp_types import Implementation

        toolrail = Implementation(name="Toolrail", version=_VERSION)
        try:
            # Cancelled through anyio, the SDK still ends the server's session, and gives that 5 seconds.
            with self.scope:
                transport = streamable_http_client(
                    url,
                    http_client=sdk_client(Wire(send, numbers, self._cancels_sent), headers),
                    max_sse_event_size=None,
                    keep_open_on_network_error=True,
                )
                # Its own check of results would fetch remote $refs, and run the server's patterns on the event loop.
                async with Client(
                    transport,
                    client_info=toolrail,
                    cache=None,
                    validate_tool_results=False,
                    middleware=[self._filter, _note_answered_round],
                ) as client:
                    self.client, self._revision = client, client.protocol_version
                    self.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self.failure = error
        finally:
            self.settled.set()
