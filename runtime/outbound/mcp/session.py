"""The SDK's client, set up to send through Toolrail's wire and to declare only what Toolrail honours.

Import this module where it is used: the SDK takes a third of a command's time to load.
"""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal

import anyio
import mcp_types as types
from mcp import Client, ClientSession, Method
from mcp.client import MCPMessage, SendNext
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import Field

from runtime.document.quoted_numbers import QuotedNumbers
from runtime.outbound.mcp import tasks
from runtime.outbound.mcp.exchange import current_exchange
from runtime.outbound.mcp.failures import McpFailure
from runtime.outbound.mcp.listing import MalformedToolFilter
from runtime.outbound.mcp.wire import Wire
from runtime.outbound.sdk_transport import Send, sdk_client

_VERSION = version("toolrail")


class TaskParams(types.RequestParams):
    task_id: str
    input_responses: dict[str, types.ElicitResult] | None = None


class _Task(types.Result):
    task_id: str = Field(min_length=1)
    status_message: str | None = None
    poll_interval_ms: float | None = Field(None, allow_inf_nan=False)


class _NewTask(_Task):
    result_type: Literal["task"]


class TaskState(_Task):
    status: Literal["working", "input_required", "completed", "cancelled", "failed"]
    input_requests: types.InputRequests | None = None
    result: types.CallToolResult | None = None
    error: types.ErrorData | None = None


GET_TASK = Method("tasks/get", TaskParams, TaskState, name_param="taskId")
UPDATE_TASK = Method("tasks/update", TaskParams, types.Result, name_param="taskId")
CANCEL_TASK = Method("tasks/cancel", TaskParams, types.Result, name_param="taskId")


class _Tasks(ClientExtension):
    identifier = tasks.EXTENSION

    def claims(self) -> Sequence[ResultClaim[Any]]:
        return [ResultClaim(result_type="task", model=_NewTask, resolve=_note_task)]


async def _note_task(created: _NewTask, _: ClaimContext) -> types.CallToolResult:
    """The SDK expects the final result here, but a durable run may leave memory long before there is one."""
    task = current_exchange.get().task = tasks.RemoteTask(created.task_id)
    task.update(created.status_message, created.poll_interval_ms)
    return types.CallToolResult(content=[])


async def _note_answered_round(message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
    """A middleware for the SDK, which sends a call's later rounds by itself and reports only the last."""
    answer = await call_next(message)
    if message.method == "tools/call":
        current_exchange.get().has_run = True
    return answer


async def _answer_request(_: object, request: types.InputRequest) -> types.ElicitResult | types.ErrorData:
    """The SDK runs this in the context of the call that the request belongs to, in both eras."""
    if (exchange := current_exchange.get(None)) is None:
        return types.ErrorData(code=types.INVALID_REQUEST, message="Toolrail takes requests only during a tool call.")
    try:
        return await exchange.answer(request)
    except McpFailure as refusal:
        return types.ErrorData(code=types.INVALID_PARAMS, message=str(refusal))


async def _answer_form(context: object, params: types.ElicitRequestParams) -> types.ElicitResult | types.ErrorData:
    return await _answer_request(context, types.ElicitRequest(params=params))


class Session:
    """The SDK's client must be left in the task that entered it, and any branch of a run may be the first to call."""

    def __init__(
        self,
        url: str,
        headers: dict[str, bytes],
        send: Send,
        numbers: QuotedNumbers,
        tool_filter: MalformedToolFilter,
        can_ask: bool,
    ) -> None:
        self._filter = tool_filter
        self._can_ask = can_ask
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
        if not self.task.done() and self._revision not in MODERN_PROTOCOL_VERSIONS:
            while self.abandoned_calls:
                self.abandoned_calls -= 1
                await self._cancels_sent.acquire()

    async def _hold(self, url: str, headers: dict[str, bytes], send: Send, numbers: QuotedNumbers) -> None:
        try:
            # Cancelled through anyio, the SDK still ends the server's session, and gives that 5 seconds.
            with self.scope:
                transport = streamable_http_client(
                    url,
                    http_client=sdk_client(Wire(send, numbers, self._cancels_sent), headers),
                    max_sse_event_size=None,
                    keep_open_on_network_error=True,
                )
                forms = types.ElicitationCapability(form=types.FormElicitationCapability())
                # Its own check of results would fetch remote $refs, and run the server's patterns on the event loop.
                async with Client(
                    transport,
                    client_info=types.Implementation(name="Toolrail", version=_VERSION),
                    cache=None,
                    validate_tool_results=False,
                    middleware=[self._filter, _note_answered_round],
                    extensions=[_Tasks()],
                    elicitation_callback=_answer_form if self._can_ask else None,
                    elicitation_capabilities=forms if self._can_ask else None,
                ) as client:
                    # A callback would declare its capability. This also sees the requests that were not invited.
                    client.session.dispatch_input_request = _answer_request  # type: ignore[method-assign,assignment]
                    self.client, self._revision = client, client.protocol_version
                    self.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self.failure = error
        finally:
            self.settled.set()
