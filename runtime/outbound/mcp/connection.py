"""One connection to one MCP server, of either protocol era."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from runtime.document import limits
from runtime.document.jsontext import JsonObject, load_json, nested_deeper_than
from runtime.document.problems import shorten
from runtime.document.quoted_numbers import QuotedNumbers
from runtime.outbound import writes
from runtime.outbound.mcp.exchange import AskPerson, Exchange, current_exchange
from runtime.outbound.mcp.failures import McpFailure, NotConnected, TaskEnded, described, unanswered
from runtime.outbound.mcp.listing import MalformedToolFilter, list_tools
from runtime.outbound.mcp.own import RUN_ID
from runtime.outbound.mcp.tasks import ASK_AGAIN, GET_RUN_RESULT, MUST_OPEN_LINK, NO_SUCH_RUN, RemoteTask
from runtime.outbound.mcp.wire import InProcess
from runtime.outbound.sdk_transport import Send

# The SDK is imported where it is used: that is a third of a command's time, and a server has it loaded anyway.
if TYPE_CHECKING:
    from mcp import Client
    from mcp_types import CallToolResult

    from runtime.outbound.mcp.session import Session, TaskState

# It logs URLs and parts of answers, unmasked. The run has each failure, masked.
logging.getLogger("mcp.client.streamable_http").setLevel(logging.CRITICAL)

_CANCELLING_SECONDS = 1
_TASK_CANCELLING_SECONDS = 5
_LONGEST_WAITING_ANSWER = 100_000  # which spares parsing every large result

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

    def __init__(self, url: str, headers: dict[str, bytes], send: Send, can_ask: bool = False) -> None:
        """`can_ask` tells the server that a person is at hand to fill in forms."""
        self.url = url
        self.instructions = ""
        self.server_name = ""
        self._headers = headers
        self._send = send
        self._numbers = QuotedNumbers()
        self._can_ask = can_ask
        self._session: Session | None = None
        self._sessions: list[Session] = []
        self._cancelling: list[asyncio.Task[bool]] = []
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
        self, name: str, arguments: JsonObject, seconds_to_connect: float, write: writes.Write, ask: AskPerson | None
    ) -> ToolResult | RemoteTask:
        """Keeps the state of `write` up to date until the server has answered."""
        exchange = Exchange(ask)

        async def send(client: "Client") -> "CallToolResult":
            write.state = "unknown"
            token = current_exchange.set(exchange)
            try:
                return await client.call_tool(name, self._numbers.quoted(arguments))
            except asyncio.CancelledError:
                for session in self._sessions:
                    session.abandoned_calls += session.client is client
                raise
            except Exception as error:
                # In the newer era, a request for input that is not answered leaves no round under way.
                effect = "done" if exchange.refusal and exchange.has_run else described(error, None).effect
                write.state = "done" if effect == "none" and (exchange.has_run or exchange.refusal) else effect
                raise
            finally:
                current_exchange.reset(token)
                exchange.withdraw_questions()

        try:
            result = self._read(await self._in_session(send, seconds_to_connect))
        except Exception as error:
            raise exchange.refusal or described(error, None) from None
        if exchange.refusal and result.is_error and not result.unknown_outcome:
            write.state = "done"
            raise exchange.refusal
        if task := exchange.task or self._waiting_run_in(result):
            task.run_id = task.id if isinstance(self._send, InProcess) else None
        return task or result

    async def poll(self, task: RemoteTask, seconds_to_connect: float, ask: AskPerson | None) -> ToolResult | None:
        """None while the task goes on."""
        if task.is_run:
            return await self._poll_run(task, seconds_to_connect, ask)
        try:
            return await self._poll(await self._client(seconds_to_connect), task, Exchange(ask))
        except Exception as error:
            raise described(error, None) from None

    async def _poll_run(self, run: RemoteTask, seconds_to_connect: float, ask: AskPerson | None) -> ToolResult | None:
        _require_no_link(run)
        answer = await self.call(GET_RUN_RESULT, {"runId": run.id}, seconds_to_connect, writes.Write(), ask)
        if isinstance(answer, RemoteTask):
            run.message = answer.message
            _require_no_link(run)
            return None
        if answer.is_error and answer.text.startswith(ASK_AGAIN):
            raise McpFailure(answer.text)
        run.has_ended = True
        if answer.is_error and answer.text.startswith(NO_SUCH_RUN):
            raise TaskEnded("The server no longer knows the tool's run.")
        return answer

    async def _poll(self, client: "Client", task: RemoteTask, exchange: Exchange) -> ToolResult | None:
        from runtime.outbound.mcp.session import GET_TASK, UPDATE_TASK, TaskParams

        state = await client.request(GET_TASK, TaskParams(task_id=task.id))
        task.update(state.status_message, state.poll_interval_ms)
        task.has_ended = state.status not in ("working", "input_required")
        if task.has_ended:
            return self._result_of(state, task)
        _require_no_link(task)
        for key, request in (state.input_requests or {}).items():
            if key not in task.answered:
                # Kept until it has been delivered, so that a failure to send it does not ask the person again.
                answer = task.unsent[key] = task.unsent.get(key) or await exchange.answer(request)
                await client.request(UPDATE_TASK, TaskParams(task_id=task.id, input_responses={key: answer}))
                task.answered.add(key)
        return None

    def _result_of(self, state: "TaskState", task: RemoteTask) -> ToolResult:
        said = shorten(state.error.message if state.error else task.message, 500)
        if state.status == "failed":
            effect: writes.State = "unknown" if writes.OUTCOME_UNKNOWN in said else "done"
            raise TaskEnded(f"The tool's task failed. {said}".strip(), effect)
        if state.status == "cancelled":
            raise TaskEnded(f"The tool's task was cancelled on its server. {said}".strip())
        if state.result is None:
            raise TaskEnded("The server says that the tool's task is complete, and gives no result.")
        try:
            return replace(self._read(state.result), run_id=task.run_id)
        except McpFailure as failure:
            raise TaskEnded(str(failure)) from None

    def _waiting_run_in(self, result: ToolResult) -> RemoteTask | None:
        """A Toolrail's answer that the call goes on, which is no error, and must not pass for the tool's result."""
        if result.is_error or not result.content or (self._tools and not self._listed(GET_RUN_RESULT)):
            return None
        text = result.content[0].get("text", "")
        with suppress(ValueError):
            said = load_json(text) if len(text) < _LONGEST_WAITING_ANSWER and '"waiting"' in text else None
            if isinstance(said, dict) and said.get("status") == "waiting" and isinstance(said.get("runId"), str):
                return RemoteTask(said["runId"], is_run=True, message=MUST_OPEN_LINK if said.get("questions") else "")
        return None

    def cancel(self, task: RemoteTask) -> "asyncio.Task[bool] | None":
        """Goes on after its step has stopped, and gives whether the server took the request."""
        if not (task.cancelling or task.has_ended):
            task.cancelling = asyncio.create_task(self._cancel(task.id))
            self._cancelling.append(task.cancelling)
        return task.cancelling

    async def _cancel(self, task_id: str) -> bool:
        from runtime.outbound.mcp.session import CANCEL_TASK, TaskParams

        with suppress(Exception):
            async with asyncio.timeout(_TASK_CANCELLING_SECONDS):
                client = await self._client(_TASK_CANCELLING_SECONDS)
                await client.request(CANCEL_TASK, TaskParams(task_id=task_id))
                return True
        return False

    async def aclose(self) -> None:
        try:
            await asyncio.gather(*self._cancelling)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCELLING_SECONDS):
                    for session in self._sessions:
                        await session.finish_cancelling()
        finally:
            for session in self._sessions:
                session.scope.cancel()
        if self._sessions:
            await asyncio.wait([session.task for session in self._sessions])

    async def annotations_of(self, name: str, seconds: float) -> JsonObject:
        """A server that cannot list its tools may still run them, and is not asked again before every call."""
        if self._tools is None and not self._has_tried_listing:
            await self._client(seconds)
            with suppress(McpFailure):
                await self.tools(seconds)
            self._has_tried_listing = True
        return dict(self._listed(name).get("annotations", {}))

    def _listed(self, name: str) -> JsonObject:
        return next((tool for tool in self._tools or () if tool["name"] == name), {})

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
        from runtime.outbound.mcp.session import Session

        if self._session is None or self._session.task.done():
            self._session = Session(self.url, self._headers, self._send, self._numbers, self._filter, self._can_ask)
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


def _require_no_link(task: RemoteTask) -> None:
    """A Toolrail gives a signed-in person a link to its question, and no step can show them that."""
    if task.message.startswith(MUST_OPEN_LINK):
        raise unanswered("elicitation")
