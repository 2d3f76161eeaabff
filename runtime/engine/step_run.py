"""Runs one step: its condition, its settings, the executor, and the masking of what it gave."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.weight import is_light
from runtime.document.wording import problem_from
from runtime.engine.caller_hosts import require_known_hosts
from runtime.engine.context import RunContext
from runtime.engine.masking.sensitive import OutputPath, paths_inside
from runtime.engine.questions import as_shown
from runtime.engine.step_services import StepServices
from runtime.engine.trace import NOT_RUN, StepRecord
from runtime.expressions.event_loop import leave_event_loop
from runtime.expressions.templates import Render, Unevaluated, require_bounded
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.steps.base import Reply, Responded, Settings, StepError
from runtime.steps.waiting import Answer, Question, Suspended

if TYPE_CHECKING:
    from runtime.engine.flow import Branch

logger = logging.getLogger(__name__)

_ERROR_MEMBERS_SEARCHED = 2_000  # for credentials, which an error page has near the top if at all

Outcome = TypeVar("Outcome")


class StepRun(StepServices):
    """One run of one step. Its step type gets it as the StepContext."""

    __slots__ = ("last_branches", "message")

    is_replayed = False  # an earlier process began it

    def __init__(self, branch: "Branch", record: StepRecord) -> None:
        self.outer = branch
        self.run = branch.context
        self.plan = record.step
        self.record = record
        self.message = record.input
        self.last_branches: dict[str, Branch] = {}  # by flow
        self.script_inputs = None

    async def perform(self) -> Json:
        """Returns the output, or ABSENT if the step was skipped."""
        record, run = self.record, self.run
        try:
            output = await self._attempt()
        except StepError as error:
            if self.plan.type.reaches_outside:
                run.masks.headers.note(error.details)
                run.masks.hide_credentials_in(error.details, _ERROR_MEMBERS_SEARCHED)
            elif self.script_inputs:
                self.script_inputs.note_words_made(error.message)
            run.hide_paths(error.details, self.plan.sensitive + self.outer.sensitive)
            error.message = run.masks.follow_error(self.plan, error.message)
            self._fail(error)
            raise
        except asyncio.CancelledError:
            self._fail(run.interruption or StepError("cancelled", "Another branch failed or responded."))
            record.status = "failed" if run.interruption else "cancelled"
            raise
        except Responded:
            record.status = "completed"
            raise
        except Suspended:
            record.status = "waiting"
            raise
        finally:
            record.finished_at = None if record.status == "waiting" else time.time()
            if self.last_branches and not self.plan.type.keeps_steps_inside:
                for branch in self.last_branches.values():
                    self.outer.absorb(branch)
        if output is ABSENT:
            record.status = "skipped"
        elif isinstance(output, Reply):
            record.status = "completed"
            raise Responded(output, self.message, run.is_error_by_default)
        else:
            record.output, record.status = output, "completed"
        return output

    @property
    def sensitive_inside(self) -> tuple[OutputPath, ...]:
        own = self.plan.sensitive
        return self.outer.sensitive + (own and paths_inside(own, self.plan.flows))

    async def _attempt(self) -> Json:
        step, run = self.plan, self.run
        try:
            if step.disabled:
                return ABSENT
            if step.when:
                run.note_secrets(step.when_reads)
                if not _is_true(await self._render(step.when, self.outer, {"message": self.message})):
                    return ABSENT
            if step.type.copies_values and run.masks.follows_scripts:
                sources = [step.written, step.type.values_copied(self)]
                self.script_inputs = await run.compute(partial(run.masks.script_inputs, sources), slow=True)
            if (output := await run.executor.execute(self)) is ABSENT:
                return ABSENT
            if step.type.reaches_outside and not isinstance(output, Reply):
                run.masks.headers.note(output)
                await run.compute(partial(_hide_credentials, run, output))
            elif self.script_inputs:
                output = await run.compute(partial(run.masks.follow_script, self.script_inputs, output), slow=True)
            elif step.type.packs_text:
                settings = self.record.settings
                output = await self.compute(partial(run.masks.follow_packing, settings, output), settings)
            elif step.type.unpacks_text and (held := run.masks.short_secrets_in(self.record.settings)):
                output = await self.compute(
                    partial(run.masks.follow_unpacking, self.record.settings, held, output), output
                )
            if paths := step.sensitive + self.outer.sensitive:
                shown = [output.structured, vars(output)] if isinstance(output, Reply) else [output]
                for value in shown:
                    await self.compute(partial(run.hide_paths, value, paths), value)
            return output
        except ExpressionError as error:
            raise self._expression_error(error) from None
        except (StepError, Responded):
            raise
        except Exception:
            cause = run.masked(traceback.format_exc())
            logger.error("Step %s of %s failed in run %s.\n%s", step.name, run.pipeline.slug, run.trace.id, cause)
            message = f"Step {step.name} failed unexpectedly. The server's log has the cause, under {run.trace.id}."
            raise StepError("internal_error", message) from None

    def fill_in_settings(
        self, render: Render | None = None, model: type[Settings] | None = None
    ) -> Awaitable[Settings]:
        """For executors. It evaluates the step's `with`, records it in the trace, and validates it.

        `render` and `model` replace the step's own templates and settings model.
        """
        step = self.plan
        if step.values_read:
            self.run.note_secrets(step.reads)
        names = self._names_in(self.outer, {"message": self.message})
        return self._evaluate(partial(self._settings, render or step.settings, model or step.type.settings), names)

    async def checked_settings(self) -> Settings:
        """For executors that run the step for real."""
        settings = await self.fill_in_settings()
        if self.plan.dynamic_urls and self.plan.sends_secret:
            require_known_hosts(self.plan, self.record.settings, self.run)
        return settings

    def _evaluate(self, work: Callable[[JsonObject], Outcome], names: JsonObject) -> Awaitable[Outcome]:
        return self.run.evaluate(partial(work, names), self.plan.slow)

    def _settings(self, render: Render, model: type[Settings], names: JsonObject) -> Settings:
        values = render(names)
        values = self.record.settings = self.run.masks.follow_settings(self.plan, names, values)
        if not self.plan.type.only_passes_values:
            require_bounded(values)
        try:
            return model.model_validate(values)
        except ValidationError as invalid:
            raise ExpressionError(str(problem_from(invalid.errors()[0], values))) from None

    def _fail(self, error: StepError) -> None:
        error.step, error.failed_at = error.step or self.plan.name, error.failed_at or time.time()
        self.record.error, self.record.status = error, "failed"
        self.run.trace.add_failure(self.record)

    def _expression_error(self, error: ExpressionError) -> StepError:
        return StepError("expression_error", f"Step {self.plan.name}: {error}")

    def _names_in(self, branch: "Branch", added: JsonObject) -> JsonObject:
        step, names = self.plan, branch.names | added
        if step.numbers_read:
            records = {str(number): branch.records.get(number) for number in step.numbers_read}
            names["workflow"] = {
                key: record.as_workflow_step(branch.outputs.get(record.step.name)) if record else NOT_RUN
                for key, record in records.items()
            }
        # A copy, because the step's own output is added to the original, which would then contain itself.
        if step.reads_all_steps:
            names["steps"] = dict(branch.outputs)
        if step.reads_caller:
            token = {"scopedToken": self.run.scoped_token} if step.reads_scoped_token else {}
            names["caller"] = self.run.caller | token
        return names

    async def _render(self, render: Render, branch: "Branch", added: JsonObject) -> Json:
        return await self._evaluate(render, self._names_in(branch, added))

    async def holds_in(self, branch: "Branch", condition: Json, added: JsonObject) -> bool:
        try:
            is_text = isinstance(condition, Unevaluated)
            return _is_true(await self._render(condition.render, branch, added) if is_text else condition)
        except ExpressionError as error:
            raise self._expression_error(error) from None

    # The rest completes StepContext, where each member is documented.

    def branch(self, turn: int | None = None, **names: Json) -> "Branch":
        return self.outer.inner(self, turn, names)

    def subflow(self, name: str, arguments: Json) -> "Branch":
        return self.outer.subflow(self, name, arguments)

    async def holds(self, condition: Json) -> bool:
        return await self.holds_in(self.outer, condition, {"message": self.message})

    async def value_of(self, expression: Json, **names: Json) -> Json:
        if not isinstance(expression, Unevaluated):
            return expression
        try:
            value = await self._render(expression.render, self.outer, {"message": self.message, **names})
        except ExpressionError as error:
            raise self._expression_error(error) from None
        return None if value is ABSENT else value

    async def text_of(self, template: Json) -> str:
        if isinstance(template, Unevaluated):
            template = await self._render(template.render, self.outer, {"message": self.message})
        return "" if template is ABSENT else await self.compute(partial(as_text, template), template)

    async def put_question(self, question: Question) -> tuple[str, float]:
        return await self.run.executor.put_question(self, question)

    async def answer(self) -> Answer:
        return await self.run.executor.answer_to(self)

    async def ask_attendant(self, question: Question, asker: str) -> Answer:
        assert self.run.environment.attendant
        return await self.run.environment.attendant.answer(as_shown(self, question), asker)


def _hide_credentials(run: RunContext, output: Json) -> None:
    if not is_light(output):
        leave_event_loop()
    run.masks.hide_credentials_in(output, are_fetched=True)


def _is_true(condition: Json) -> bool:
    if condition is not ABSENT and not isinstance(condition, bool):
        raise ExpressionError("Its condition must be true or false.")
    return condition is True
