"""One tool call: its arguments, its two flows, its timeout and its single reply."""

import asyncio
import logging
from functools import partial

from runtime.document.jsontext import JsonObject
from runtime.engine.arguments import prepare_arguments
from runtime.engine.context import RunContext
from runtime.engine.flow import FlowRunner
from runtime.engine.plan import PipelinePlan
from runtime.engine.results import Result, error_result, flow_result
from runtime.engine.surroundings import ProgressSink, Surroundings
from runtime.steps.base import Reply, StepError

logger = logging.getLogger(__name__)

CLEAN_UP_SECONDS = 5

# The event loop holds its tasks only weakly, and a flow may outlive the request that began it.
running: set[asyncio.Task[None]] = set()


class Call:
    """Starts at once, in a task of its own. A name that no tool has runs the default route."""

    def __init__(
        self,
        pipeline: PipelinePlan,
        name: str,
        arguments: JsonObject,
        surroundings: Surroundings,
        progress_sink: ProgressSink | None = None,
    ) -> None:
        loop = asyncio.get_running_loop()
        self._context = RunContext(pipeline, name, surroundings, progress_sink)
        self.trace = self._context.trace
        self._pipeline = pipeline
        self._name = name
        self._tool = pipeline.tools_by_name.get(name)
        self._reply: asyncio.Future[Result] = loop.create_future()
        self._interruption: StepError | None = None
        self._deadline: asyncio.Timeout | None = None
        self._seconds_after_interruption = 0
        timeout_ms = pipeline.trigger.timeout_ms
        timed_out = StepError("timeout", f"The tool did not finish within {timeout_ms} ms.")
        self._timer = loop.call_later(timeout_ms / 1000, self._interrupt, timed_out)
        self.task = loop.create_task(self._run(arguments))
        running.add(self.task)
        self.task.add_done_callback(running.discard)

    async def result(self) -> Result:
        """Cancelling this wait leaves the flow running."""
        try:
            return await asyncio.shield(self._reply)
        finally:
            self._context.progress_sink = None

    def client_left(self) -> None:
        if not (self._tool and self._tool.definition.finish_on_disconnect):
            self._interrupt(StepError("cancelled", "The client disconnected."))

    def _interrupt(self, error: StepError) -> None:
        if self._reply.done():
            return
        self._interruption = error
        self._answer(error_result(error))
        if self._deadline:
            self._deadline.reschedule(asyncio.get_running_loop().time() + self._seconds_after_interruption)

    def _answer(self, result: Result) -> None:
        self._timer.cancel()
        if not self._reply.done():
            if result.is_error:
                texts = [block | {"text": self._context.masked(block["text"])} for block in result.content]
                result = Result(texts, is_error=True)
            self._reply.set_result(result)

    async def _run(self, arguments: JsonObject) -> None:
        try:
            if self._tool:
                preparing = partial(prepare_arguments, self._tool, arguments)
                arguments, self.trace.notes = await self._context.compute(preparing)
                if not self._tool.block.on_process:
                    raise StepError("no_flow", f"The tool {self._name} has no flow yet.")
            if not self._interruption:
                self._answer(await self._flows(FlowRunner(self._context, arguments)))
        except StepError as error:
            self._answer(error_result(error))
        except Exception:
            logger.exception("Run %s of %s failed.", self.trace.id, self._pipeline.slug)
        finally:
            cause = f"The call failed unexpectedly. The server's log has the cause, under {self.trace.id}."
            self._answer(error_result(StepError("internal_error", cause)))

    async def _flows(self, runner: FlowRunner) -> Result:
        block = self._tool.block if self._tool else self._pipeline.default_route
        try:
            async with asyncio.timeout(None) as self._deadline:
                reply = await runner.run(block.on_process)
            return self._result(reply, error_by_default=self._tool is None)
        except StepError as error:
            failure = error
        except TimeoutError:
            assert self._interruption
            failure = self._interruption

        runner.begin_handling(failure)
        if not block.on_exception:
            raise failure
        self._seconds_after_interruption = CLEAN_UP_SECONDS
        try:
            async with asyncio.timeout(CLEAN_UP_SECONDS if self._interruption else None) as self._deadline:
                reply = await runner.run(block.on_exception)
        except TimeoutError:
            raise failure from None
        return self._result(reply, error_by_default=True)

    def _result(self, reply: Reply | None, error_by_default: bool) -> Result:
        # Masked before the check against the output schema, which the client repeats on what it receives.
        masker = self._context.surroundings.masker
        if reply:
            content = reply.content and [masker.content(block) for block in reply.content]
            reply = Reply(content, masker.value(reply.structured), reply.is_error)
        validator = self._tool.output_validator if self._tool else None
        return flow_result(masker.value(self._context.message), reply, error_by_default, validator)
