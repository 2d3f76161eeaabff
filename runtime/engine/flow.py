"""Runs the steps of one call, in order."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping

from pydantic import ValidationError

from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten
from runtime.document.wording import problem_from
from runtime.engine.expressions.templates import Render
from runtime.engine.expressions.values import ABSENT, ExpressionError
from runtime.engine.plan import PipelinePlan, StepPlan
from runtime.engine.trace import StepRecord, Trace, time_text
from runtime.steps.base import LogLevel, Reply, Settings, StepError

logger = logging.getLogger(__name__)
flow_logger = logging.getLogger("toolrail.flow")

# A long run of instant steps gives way this often, to other calls and to its own timeout.
_TURN_SECONDS = 0.005
_LOG_LINE_LENGTH = 16_000


class FlowRunner:
    """Holds one call's state, and is the StepContext that its steps see."""

    def __init__(
        self, pipeline: PipelinePlan, tool_name: str, arguments: JsonObject, variables: Mapping[str, str], trace: Trace
    ) -> None:
        self.message: Json = arguments
        self._pipeline = pipeline
        self._tool_name = tool_name
        self._trace = trace
        self._current: StepRecord | None = None
        self._names: JsonObject = {
            "args": arguments,
            "steps": {},
            "tool": {"name": tool_name},
            "run": {"id": trace.id},
            "vars": variables,
        }

    def log(self, level: LogLevel, text: str) -> None:
        text = shorten(text, _LOG_LINE_LENGTH)
        self._trace.logs.append((level, text))
        # Quoted, so that a line break in a caller's text cannot forge a log line.
        quoted = (json.dumps(part, ensure_ascii=False) for part in (shorten(self._tool_name), text))
        severity = logging.getLevelNamesMapping()[level.upper()]
        flow_logger.log(severity, "%s run=%s tool=%s %s", self._pipeline.slug, self._trace.id, *quoted)

    def begin_handling(self, error: StepError) -> None:
        """Sets `error` and the first message for OnException."""
        step = self._current
        if step and step.started_at and not step.finished_at:
            step.finish(error=error)
        self.message = {
            "code": error.code,
            "message": error.message,
            "step": step.name if step and step.error is error else None,
            "timestamp": time_text(time.time()),
        }
        self._names["error"] = {**self.message, "details": error.details}

    async def run(self, steps: tuple[StepPlan, ...]) -> Reply | None:
        """Returns the reply if a step ended the call. Otherwise the outcome is `message`."""
        turn_ends = time.monotonic() + _TURN_SECONDS
        for step in steps:
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + _TURN_SECONDS
            record = self._current = self._trace.steps[step.number] = StepRecord(step.name)
            if step.disabled:
                continue
            record.started_at = time.time()
            try:
                output = await self._attempt(step)
            except StepError as error:
                record.finish(error=error)
                if step.continue_on_error:
                    continue
                raise
            if output is ABSENT:
                record.started_at = None
            elif isinstance(output, Reply):
                record.finish(self.message)
                return output
            else:
                record.finish(output)
                self.message = self._names["steps"][step.name] = output
        return None

    async def _attempt(self, step: StepPlan) -> Json:
        """Returns ABSENT if the step's condition skips it."""
        try:
            if step.when:
                condition = await self._evaluate(step, step.when)
                if condition is False or condition is ABSENT:
                    return ABSENT
                if condition is not True:
                    raise ExpressionError("Its condition must be true or false.")
            return await step.type.run(_validated(step, await self._evaluate(step, step.settings)), self)
        except ExpressionError as error:
            raise StepError("expression_error", f"Step {step.name}: {error}") from None
        except StepError:
            raise
        except Exception:
            logger.exception("Step %s of %s failed in run %s.", step.name, self._pipeline.slug, self._trace.id)
            message = f"Step {step.name} failed unexpectedly. The server's log has the cause, under {self._trace.id}."
            raise StepError("internal_error", message) from None

    async def _evaluate(self, step: StepPlan, render: Render) -> Json:
        records = self._trace.steps
        workflow = {str(n): records.get(n, StepRecord("")).as_workflow_step() for n in step.numbers_read}
        names = {**self._names, "message": self.message, "workflow": workflow}
        # `{{ steps }}` would otherwise hand out the very map that the step's own output is then added to.
        if step.reads_all_steps:
            names["steps"] = dict(names["steps"])
        if step.slow:
            return await asyncio.get_running_loop().run_in_executor(self._pipeline.workers, render, names)
        return render(names)


def _validated(step: StepPlan, values: JsonObject) -> Settings:
    try:
        return step.type.settings.model_validate(values)
    except ValidationError as invalid:
        raise ExpressionError(str(problem_from(invalid.errors()[0], values))) from None
