"""One call of a remote tool, from its request to its result, through any questions and any task."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TypeVar

from runtime.document.jsontext import JsonObject
from runtime.document.problems import errors_in, shorten
from runtime.document.question_forms import CONFIRMATION, answered_fields, form_problems
from runtime.outbound import writes
from runtime.outbound.mcp.connection import Connection, ToolResult
from runtime.outbound.mcp.failures import McpFailure, OutcomeUnknown, TaskEnded, Unanswered, described, may_pass
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.steps.base import StepContext, StepError
from runtime.steps.connect_mcp_server import seconds_to_connect
from runtime.steps.waiting import Question, Suspended

_QUESTION_SECONDS = 900
_POLL_SECONDS = 40  # for one answer. A Toolrail's get_run_result takes up to 20.
_AFTER_TROUBLE_SECONDS = 1
_CANCELLING_SECONDS = 2  # of the call's time, kept for cancelling the task and saying what became of it
_MORE_TIME = "To wait longer, raise the tool's timeout or run it in the background."

Outcome = TypeVar("Outcome", bound=ToolResult | RemoteTask)


class RemoteCall:
    """Records the call as a write, unless the server marks the tool read-only. Every failure is an McpFailure."""

    def __init__(
        self,
        context: StepContext,
        connection: Connection,
        name: str,
        seconds: float | None = None,
        write: writes.Write | None = None,
    ) -> None:
        """`name` is `server.tool`, for whoever is asked. `seconds` is the call's own limit, within that of the step.

        `write` is that of a call which an earlier process sent.
        """
        self._context = context
        self._connection = connection
        self._name = name
        self._seconds = seconds
        self._ends_at = math.inf
        self._limit: asyncio.Timeout | None = None
        self._one_question = asyncio.Lock()
        self._ask = self._ask_person if context.has_attendant else None
        self.write = write or writes.Write()
        self.is_write = write is not None

    async def start(self, tool: str, arguments: JsonObject) -> ToolResult | RemoteTask:
        hints = await self._connection.annotations_of(tool, seconds_to_connect(self._context))
        if not hints.get("readOnlyHint"):
            self.write, self.is_write = writes.begin(hints.get("idempotentHint", False)), True
        self._ends_at = time.monotonic() + (math.inf if self._seconds is None else self._seconds)
        with self._reported():
            async with self._within(self._seconds):
                seconds = seconds_to_connect(self._context)
                return self._noted(await self._connection.call(tool, arguments, seconds, self.write, self._ask))

    async def follow(self, task: RemoteTask) -> ToolResult:
        """However this ends without a result, the task is cancelled, unless the run is only leaving memory."""
        try:
            with self._reported():
                return await self._poll_until_done(task)
        except Suspended:
            raise
        except BaseException:
            self._context.cancel_task(self._connection, task)
            raise

    async def _poll_until_done(self, task: RemoteTask) -> ToolResult:
        reserve, trouble = min(_CANCELLING_SECONDS, self._seconds_left / 5), ""
        while self._seconds_left > reserve:
            try:
                if result := await self._poll(task, min(_POLL_SECONDS, self._seconds_left - reserve)):
                    return result
                trouble = ""
            except McpFailure as failure:
                if not may_pass(failure):
                    raise
                trouble = f"The last check of it failed. {failure}"
            pause = max(task.poll_seconds, _AFTER_TROUBLE_SECONDS if trouble else 0)
            await self._pause(task, pause, self._seconds_left - reserve)
        return await self._give_up(task, trouble)

    async def _poll(self, task: RemoteTask, seconds: float) -> ToolResult | None:
        try:
            async with self._within(seconds):
                result = await self._connection.poll(task, seconds, self._ask)
        except TaskEnded as ended:
            self.write.state = ended.effect
            raise
        return result and self._noted(result)

    async def _pause(self, task: RemoteTask, seconds: float, most: float) -> None:
        began = time.monotonic()
        if most > 0 and await self._context.wait_for_task(task, seconds, most):
            self._ends_at += time.monotonic() - began

    async def _give_up(self, task: RemoteTask, trouble: str) -> ToolResult:
        """Cancelling is only a request, and the work may have finished just before it."""
        fate, self._ask = f"It could not be cancelled, and may still finish. Its id is {shorten(task.id, 128)}.", None
        cancelling = self._context.cancel_task(self._connection, task)
        with suppress(McpFailure):
            async with self._within(self._seconds_left / 2):
                if cancelling is not None and await asyncio.shield(cancelling):
                    fate = "The server was asked to cancel it."
                if not task.is_run and (result := await self._connection.poll(task, self._seconds_left, None)):
                    return self._noted(result)
        said = task.message and f'The server said: "{shorten(task.message, 500)}"'
        sentences = "The tool had not finished when the time ran out.", said, trouble, fate, _MORE_TIME
        raise McpFailure(" ".join(filter(None, sentences)), code="timeout")

    async def _ask_person(self, text: str, schema: JsonObject) -> JsonObject | None:
        form = {**CONFIRMATION, **schema}
        if faults := errors_in(list(form_problems(form))):
            raise Unanswered(f"The tool asks a question with a form that is not valid. {faults[0]}")
        try:
            question = Question("ask", text, _QUESTION_SECONDS, form)
            async with self._one_question:
                with self._clock_stopped():
                    answer = await self._context.ask_attendant(question, self._name)
            if answer.outcome == "expired":
                raise Unanswered("The tool asked the user a question, which was not answered in time.")
            return answered_fields(form, answer.fields) if answer.outcome == "accepted" else None
        except (StepError, ValueError) as error:
            raise Unanswered(error.message if isinstance(error, StepError) else str(error)) from None

    def _noted(self, answer: Outcome) -> Outcome:
        is_known = isinstance(answer, ToolResult) and not answer.unknown_outcome
        self.write.state = "done" if is_known else "unknown"
        return answer

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except McpFailure as failure:
            if self.is_write and self.write.state == "unknown":
                raise OutcomeUnknown(str(failure), details=failure.details, code=failure.code) from None
            raise

    @property
    def _seconds_left(self) -> float:
        return max(0, min(self._context.seconds_left, self._ends_at - time.monotonic()))

    @asynccontextmanager
    async def _within(self, seconds: float | None) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds) as self._limit:
                yield
        except TimeoutError as error:
            raise described(error, seconds) from None
        finally:
            self._limit = None

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """The time that a person takes is not the tool's."""
        limit, began = self._limit, time.monotonic()
        due = limit.when() if limit and not limit.expired() else None
        if due and limit:
            limit.reschedule(None)
        try:
            yield
        finally:
            self._ends_at += (taken := time.monotonic() - began)
            if due and limit and limit is self._limit:
                limit.reschedule(due + taken)
