"""What a server asks of the client during one call. Only a person answers, and never a model or a default."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from runtime.document.jsontext import JsonObject
from runtime.outbound.mcp.failures import McpFailure, Unanswered, unanswered
from runtime.outbound.mcp.tasks import RemoteTask

if TYPE_CHECKING:
    from mcp_types import ElicitResult, InputRequest

# Takes a question and its form. Gives the form's fields, or None if the person declines. May raise Unanswered.
AskPerson = Callable[[str, JsonObject], Awaitable[JsonObject | None]]


class Exchange:
    def __init__(self, ask: AskPerson | None) -> None:
        self.has_run = False  # the server has answered a round of the call, if only to ask for input
        self.task: RemoteTask | None = None  # what the server gave instead of a result
        self.refusal: McpFailure | None = None  # why a request of the server's got no answer
        self._ask = ask
        self._asking: set[asyncio.Future[JsonObject | None]] = set()

    async def answer(self, request: "InputRequest") -> "ElicitResult":
        """Raises Unanswered."""
        import mcp_types as types

        try:
            if not isinstance(request, types.ElicitRequest):
                raise unanswered("roots" if isinstance(request, types.ListRootsRequest) else "sampling")
            if (form := request.params).mode == "url" or self._ask is None:
                raise unanswered("url" if form.mode == "url" else "elicitation", form.message)
            self._asking.add(asking := asyncio.ensure_future(self._ask(form.message, form.requested_schema)))
            try:
                fields = await asking
            except asyncio.CancelledError:
                # In the older era this runs in the session's task group, which must outlive the call.
                if self._asking:
                    raise
                raise Unanswered("The call has ended.") from None
        except Unanswered as refusal:
            self.refusal = self.refusal or refusal
            raise
        return types.ElicitResult(action="decline" if fields is None else "accept", content=fields)

    def withdraw_questions(self) -> None:
        """An older server's question would otherwise stay on the screen after its call has ended."""
        while self._asking:
            self._asking.pop().cancel()


current_exchange = ContextVar[Exchange]("exchange")
