"""Runs the steps of one call, in order."""

import asyncio
import logging
import time
import traceback

from pydantic import ValidationError

from runtime.document.jsontext import Json, JsonObject
from runtime.document.wording import problem_from
from runtime.engine.context import RunContext
from runtime.engine.expressions.templates import Render
from runtime.engine.expressions.values import ABSENT, ExpressionError
from runtime.engine.plan import StepPlan
from runtime.engine.trace import StepRecord, time_text
from runtime.steps.base import Reply, Settings, StepError

logger = logging.getLogger(__name__)

# A long run of instant steps gives way this often, to other calls and to its own timeout.
_TURN_SECONDS = 0.005


class FlowRunner:
    def __init__(self, context: RunContext, arguments: JsonObject) -> None:
        context.message = arguments
        self._context = context
        self._trace = context.trace
        self._current: StepRecord | None = None
        self._names: JsonObject = {
            "args": arguments,
            "steps": {},
            "tool": {"name": context.tool_name},
            "run": {"id": context.trace.id},
            "vars": context.surroundings.variables,
            "secrets": context.surroundings.secrets,
        }

    def begin_handling(self, error: StepError) -> None:
        """Sets `error` and the first message for OnException."""
        step = self._current
        if step and step.started_at and not step.finished_at:
            step.finish(error=error)
        self._context.message = {
            "code": error.code,
            "message": error.message,
            "step": step.name if step and step.error is error else None,
            "timestamp": time_text(time.time()),
        }
        self._names["error"] = {**self._context.message, "details": error.details}

    async def run(self, steps: tuple[StepPlan, ...]) -> Reply | None:
        """Returns the reply if a step ended the call. Otherwise the outcome is the context's `message`."""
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
                record.finish(self._context.message)
                return output
            else:
                record.finish(output)
                self._context.message = self._names["steps"][step.name] = output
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
            return await step.type.run(_validated(step, await self._evaluate(step, step.settings)), self._context)
        except ExpressionError as error:
            raise StepError("expression_error", f"Step {step.name}: {error}") from None
        except StepError:
            raise
        except Exception:
            cause = self._context.masked(traceback.format_exc())
            logger.error(
                "Step %s of %s failed in run %s.\n%s", step.name, self._context.pipeline.slug, self._trace.id, cause
            )
            message = f"Step {step.name} failed unexpectedly. The server's log has the cause, under {self._trace.id}."
            raise StepError("internal_error", message) from None

    async def _evaluate(self, step: StepPlan, render: Render) -> Json:
        records = self._trace.steps
        workflow = {str(n): records.get(n, StepRecord("")).as_workflow_step() for n in step.numbers_read}
        names = {**self._names, "message": self._context.message, "workflow": workflow}
        # `{{ steps }}` would otherwise hand out the very map that the step's own output is then added to.
        if step.reads_all_steps:
            names["steps"] = dict(names["steps"])
        if step.reads_caller:
            token = {"scopedToken": self._context.scoped_token} if step.reads_scoped_token else {}
            names["caller"] = self._context.caller | token
        return await self._context.compute(lambda: render(names), step.slow)


def _validated(step: StepPlan, values: JsonObject) -> Settings:
    try:
        return step.type.settings.model_validate(values)
    except ValidationError as invalid:
        raise ExpressionError(str(problem_from(invalid.errors()[0], values))) from None
