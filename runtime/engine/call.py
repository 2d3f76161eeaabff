"""One call of an operation: its arguments, its two flows, its timeout and its single reply."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from opentelemetry.context import Context

from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS
from runtime.document.jsontext import Json, JsonObject
from runtime.engine import spans
from runtime.engine.context import RunContext
from runtime.engine.executor import LIVE, Executor
from runtime.engine.flow import Branch
from runtime.engine.linked_accounts import require_linked_accounts
from runtime.engine.operation import Operation
from runtime.engine.results import Result, error_result, masked_error, text_block
from runtime.engine.run_environment import ProgressSink, RunEnvironment
from runtime.expressions.templates import require_bounded
from runtime.expressions.values import ExpressionError
from runtime.outbound import fetched_bytes, relaying, writes
from runtime.outbound.sql import sessions
from runtime.steps.base import Reply, Responded, StepError
from runtime.steps.waiting import Suspended
from runtime.telemetry import tracing

logger = logging.getLogger(__name__)

CLEAN_UP_SECONDS = 5
_STOPPING_SECONDS = 0.25  # that cancelled steps have to stop in, before the client is answered anyway
_UNKNOWN = (
    f"{writes.OUTCOME_UNKNOWN}: a change was sent and not confirmed. Check whether it was made before you try again."
)

# The event loop holds its tasks only weakly, and a flow may outlive the request that began it.
running: set[asyncio.Task[None]] = set()


class Call:
    """Starts at once, in a task of its own. `name` is the one that the caller asked for, such as an alias."""

    suspension: Suspended | None = None  # what a durable one waits for, once its task has ended with no reply

    def __init__(
        self,
        operation: Operation,
        name: str,
        arguments: JsonObject,
        environment: RunEnvironment,
        progress_sink: ProgressSink | None = None,
        parent_span: Context | None = None,
        fit: Callable[[Result], Result] | None = None,
        executor: Executor = LIVE,
    ) -> None:
        """`fit` gives the reply the form that its client can read. It fails the call by raising StepError, so that
        history never shows as ok a result that could not be sent.
        """
        loop = asyncio.get_running_loop()
        self._context = RunContext(operation, name, arguments, environment, progress_sink, executor)
        self.trace = self._context.trace
        self.operation = operation
        self.pipeline = operation.pipeline
        self.name = name
        self.arguments = arguments  # as sent
        self.reply: Result | None = None
        self.fitted_reply: Result | None = None
        self.replied_at: float | None = None
        self.failure: StepError | None = None  # what the reply came of, if anything failed
        self.was_cancelled = False
        self.has_hidden_arguments = False  # until then, history must not show them
        self._writes = writes.WriteLog()
        self._fit = fit
        self._waiters: list[asyncio.Future[None]] = []
        self._deadline: asyncio.Timeout | None = None
        self._seconds_after_interruption = 0
        self._timer = loop.call_later(operation.timeout_ms / 1000, self._time_out)
        self._context.has_spans = executor.has_telemetry and (parent_span is not None or tracing.is_exporting())
        self.task = loop.create_task(self._run_in_span(parent_span) if self._context.has_spans else self._run())
        running.add(self.task)
        self.task.add_done_callback(running.discard)

    def replied(self) -> asyncio.Future[None]:
        """Done once there is a reply. Cancelling it leaves the flow running."""
        waiter = self.task.get_loop().create_future()
        if self.reply:
            waiter.set_result(None)
        else:
            self._waiters.append(waiter)
        return waiter

    async def result(self) -> Result:
        await self.replied()
        assert self.reply
        return self.reply

    def client_left(self, cancels: bool = True) -> None:
        self._stop_reporting()
        self._abandon("The client disconnected", cancels)

    def cancel(self) -> None:
        """For `notifications/cancelled`."""
        self._abandon("The client cancelled the call", cancels=True)

    def _abandon(self, cause: str, cancels: bool) -> None:
        if self.reply or self._context.interruption:
            return
        if cancels and not self.operation.finishes_on_disconnect:
            self.was_cancelled = True
            self._interrupt(StepError("cancelled", f"{cause}."))
        elif (note := f"{cause} before the reply.") not in self.trace.notes:
            self.trace.notes.append(note)

    def _time_out(self) -> None:
        kind, timeout_ms = self.operation.kind, self.operation.timeout_ms
        self._interrupt(StepError("timeout", f"The {kind} did not finish within {timeout_ms} ms."))

    def _interrupt(self, error: StepError) -> None:
        if self.reply or self._context.interruption:
            return
        self._context.interruption = error
        loop = asyncio.get_running_loop()
        self._context.ends_at = loop.time() + CLEAN_UP_SECONDS
        if self._deadline:
            self._deadline.reschedule(loop.time() + self._seconds_after_interruption)
        if self._deadline and not self._seconds_after_interruption:
            # A step can still send its write before the cancellation reaches it, so the reply waits for the steps.
            self._timer.cancel()
            self._timer = loop.call_later(_STOPPING_SECONDS, self._report_interruption)
        else:
            self._report_interruption()

    def _report_interruption(self) -> None:
        if (error := self._context.interruption) and not self.reply:
            # A finished write counts too: told only that the tool did not finish, an agent would call it again.
            if self._writes.has("unknown", "done"):
                error = self._context.interruption = error.with_unknown_outcome()
            self._fail(error)

    def _fail(self, error: StepError) -> None:
        if not self.reply:
            self.failure = error = error.with_unknown_outcome() if self._writes.has("unknown") else error
            self._answer(error_result(error))

    def _answer(self, result: Result) -> None:
        self._timer.cancel()
        if not self.reply:
            if result.is_error:
                self.trace.hide_credentials()
                result = masked_error(result, self._context.masks.errors)
                if self._writes.has("unknown") and not self._speaks_of_outcome(result):
                    result = Result([*result.content, text_block(_UNKNOWN)], is_error=True)
            # After masking, because text that is cut before it is masked could show part of a secret.
            self.fitted_reply = self._fit(result) if self._fit else result
            if not result.is_error and self.fitted_reply.content != result.content:
                self.trace.notes.append("The result was too large to stream twice, so it was not repeated as text.")
            self.reply, self.replied_at = result, time.time()
            self._stop_reporting()
            for waiter in self._waiters:
                if not waiter.done():
                    waiter.set_result(None)

    def _stop_reporting(self) -> None:
        """Also lets go of the request, which would otherwise be held until history has recorded the call."""
        self._context.progress_sink = self._fit = None

    def _speaks_of_outcome(self, result: Result) -> bool:
        """An OnException words its own error. One that has not looked at the outcome must not hide it."""
        if writes.OUTCOME_UNKNOWN in result.text:
            return True
        steps = self.pipeline.lookahead.steps_from(self.operation.block.flows)
        paths = {read.path for step in steps for read in step.reads}
        return not paths.isdisjoint({("error", "details"), ("error", "details", "outcomeUnknown")})

    async def _run_in_span(self, parent: Context | None) -> None:
        with spans.call_span(self._context, parent) as span:
            await self._run()
            if self.reply and self.reply.is_error:
                spans.fail(span, self._context, self.failure.code if self.failure else "tool_error")

    async def _run(self) -> None:
        relaying.sending_project.set(self._context.environment.project_mark)
        context, arguments = self._context, self.arguments
        fetched_bytes.current.set(fetched := fetched_bytes.FetchedBytes())
        writes.current.set(self._writes)
        if self.operation.may_use_database:
            context.sessions = sessions.Sessions(self.pipeline.slug)
            sessions.current.set(context.sessions)
        try:
            await context.compute(self._hide_arguments, context.environment.has_large_input)
            preparing = partial(self.operation.prepare_arguments, arguments)
            arguments, notes = await context.compute(preparing, context.environment.has_large_input)
            self.trace.notes += notes
            if self.operation.reads_sent_arguments:
                passing = partial(self.operation.sent_arguments, arguments, self.arguments)
                context.names["run"]["sentArgs"] = await context.compute(passing, context.environment.has_large_input)
            if self.operation.steps_with_connections:
                await self._require_accounts()
            if not context.interruption:
                self._answer(await context.compute(partial(self._result, *await self._flows(arguments))))
        except StepError as error:
            self._fail(error)
        except Exception:
            logger.exception("Run %s of %s failed.", self.trace.id, self.pipeline.slug)
        finally:
            if not self.reply:
                self._end_unanswered()
            self.operation.average_fetched.add(fetched, has_failed=self.failure is not None)
            await context.close_connections()

    def _end_unanswered(self) -> None:
        cause = f"The call failed unexpectedly. The server's log has the cause, under {self.trace.id}."
        self._fail(StepError("internal_error", cause))

    async def _require_accounts(self) -> None:
        """Under the call's timeout, like a flow."""
        if self._context.interruption:
            return
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._deadline:
                    await require_linked_accounts(self._context)
        finally:
            self._deadline = None
            self._report_interruption()

    def _hide_arguments(self) -> None:
        masks = self._context.masks
        masks.hide_sensitive(self.operation.hidden_arguments.found_in(self.arguments))
        masks.hide_credentials_in(self.arguments)
        self.has_hidden_arguments = True

    async def _flows(self, arguments: JsonObject) -> tuple[Json, Reply | None]:
        """The last message, and the Reply if a step gave one."""
        branch = Branch(self._context, self.operation.block.flows, {"args": arguments})
        try:
            return await self._flow(branch, ON_PROCESS, arguments, None)
        except StepError as error:
            failure = error
        except TimeoutError:
            assert self._context.interruption
            failure = self._context.interruption

        if not branch.has_steps(ON_EXCEPTION):
            raise failure
        self.failure, self._context.is_error_by_default = self.failure or failure, True
        self._seconds_after_interruption = CLEAN_UP_SECONDS
        seconds = CLEAN_UP_SECONDS if self._context.interruption else None
        try:
            return await self._flow(branch, ON_EXCEPTION, branch.catch(failure), seconds)
        except TimeoutError:
            raise failure from None

    async def _flow(self, branch: Branch, flow: str, message: Json, seconds: float | None) -> tuple[Json, Reply | None]:
        try:
            async with asyncio.timeout(seconds) as self._deadline:
                return await branch.run(flow, message), None
        except Responded as responded:
            return responded.message, responded.reply
        finally:
            self._deadline = None
            self._report_interruption()

    def _result(self, message: Json, reply: Reply | None) -> Result:
        if reply and (reply.content or reply.structured is not None):
            message = None
        try:
            require_bounded([message, reply.content, reply.structured] if reply else message)
        except ExpressionError as error:
            raise StepError("output_invalid", str(error)) from None
        message = self._context.masks.without_marked(message)
        reply = self.operation.reply_for(message, reply, self._context.is_error_by_default)
        # Masked before the check against the output schema, which the client repeats on what it receives.
        masker, cleaned = self._context.masks.reply, self._context.masks.headers.left_out_of
        if reply:
            content = reply.content and [masker.content(block) for block in cleaned(reply.content)]
            reply = replace(reply, content=content, structured=masker.value(cleaned(reply.structured)))
        return self.operation.result(masker.value(cleaned(message)), reply, self._context.is_error_by_default)
