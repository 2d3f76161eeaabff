"""One stretch of a durable run: from its start, or from where it stopped, until it ends or must wait."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from opentelemetry.context import Context

from runtime.document.jsontext import Json, JsonObject
from runtime.durable import remote_tasks
from runtime.durable.entries import error_entry, error_in
from runtime.durable.executor import JournalExecutor, RunState
from runtime.durable.journal import INTERRUPTION, RunLost
from runtime.engine.call import CLEAN_UP_SECONDS, Call
from runtime.engine.flow import Branch
from runtime.engine.operation import Operation
from runtime.engine.results import Result
from runtime.engine.run_environment import ProgressSink, RunEnvironment
from runtime.steps import waiting
from runtime.steps.base import Reply, StepError
from runtime.steps.waiting import Suspended

# A replay waits only to look up the host of an MCP server. One that is silent for longer has lost its way.
STALLED_SECONDS = 30.0
_PAUSED_POLL_SECONDS = 0.05
_DIVERGED = (
    "The run could not go on, because its steps no longer do what they did before it waited. Nothing more was run."
)
_HAD_WRITTEN = "Its earlier steps had made changes, so check those before you try again."


@dataclass(frozen=True)
class Waiting:
    questions: frozenset[str]  # by id. Any other that the run has asked is of no use to it any more.
    wake_at: float | None  # of its first timer


@dataclass(frozen=True)
class Finished:
    result: Result  # not yet fitted to a client
    failure: StepError | None
    was_cancelled: bool
    has_written: bool


class DurableCall(Call):
    executor_class: type[JournalExecutor] = JournalExecutor

    def __init__(
        self,
        operation: Operation,
        name: str,
        arguments: JsonObject,
        environment: RunEnvironment,
        state: RunState,
        progress_sink: ProgressSink | None = None,
        parent_span: Context | None = None,
    ) -> None:
        self._executor = self.executor_class(state, operation.timeout_ms / 1000, self._abandon_run)
        super().__init__(operation, name, arguments, environment, progress_sink, parent_span, None, self._executor)
        self.trace.started_at = state.started_at
        self._journal = state.journal
        self._has_diverged = False
        journaled = self._journal.earlier.get(INTERRUPTION)
        self._due_interruption = error_in(journaled) if journaled else state.interruption
        self._deferred: asyncio.Task[None] | None = None
        self._timer.cancel()
        self._set_timer()
        self._watch_replay(-1)

    async def ended(self) -> Waiting | Finished:
        """Once the journal is stored. Raises RunLost if this process must leave the run to another."""
        await asyncio.wait([self.task])
        self._watchdog.cancel()
        if self._deferred:
            self._deferred.cancel()
        if self.reply and (self._has_diverged or not self.task.cancelled()):
            await self._journal.finish_saving()
            return Finished(self.reply, self.failure, self.was_cancelled, self._journal.has_written)
        if (suspension := self.suspension) is None:
            raise RunLost
        await asyncio.shield(self._executor.start_saving(None if suspension.questions else suspension.wake_at))
        return Waiting(suspension.questions, suspension.wake_at)

    def hand_over(self) -> None:
        """For a process that is stopping: the run finishes the steps under way, and then waits for no time at all."""
        self._executor.is_handing_over = True

    def stop(self, error: StepError) -> None:
        """Ends it as a timeout does, so its OnException runs. It is recorded as cancelled if that is the code."""
        self._interrupt(error)

    def abandon(self) -> None:
        """For a process that has lost the run. Nothing more is run, not even OnException."""
        self._executor.is_lost = not self._has_diverged
        self.task.cancel()

    def _abandon_run(self, has_diverged: bool) -> None:
        self._has_diverged |= has_diverged
        if not self.task.cancelling():
            self.abandon()

    def _watch_replay(self, replayed_before: int) -> None:
        if self._journal.caught_up.is_set() and replayed_before >= 0:
            return
        if (replayed := self._journal.replayed_steps) == replayed_before:
            self._abandon_run(has_diverged=True)
        else:
            self._watchdog = self.task.get_loop().call_later(STALLED_SECONDS, self._watch_replay, replayed)

    def _set_timer(self) -> None:
        stopwatch = self._executor.stopwatch
        seconds = stopwatch.seconds_left if stopwatch.is_running else max(stopwatch.seconds_left, _PAUSED_POLL_SECONDS)
        self._timer = self.task.get_loop().call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        stopwatch = self._executor.stopwatch
        if stopwatch.seconds_left or not stopwatch.is_running:
            self._set_timer()
        else:
            super()._time_out()

    def _interrupt(self, error: StepError) -> None:
        # A stretch that has suspended can no longer run OnException. The next one is begun with the interruption.
        if self.reply or self._context.interruption or self.suspension or self.task.done():
            return
        if not self._journal.caught_up.is_set():
            self._deferred = self._deferred or self.task.get_loop().create_task(self._interrupt_when_caught_up(error))
            return
        self._note_interruption(error)
        super()._interrupt(error)

    async def _interrupt_when_caught_up(self, error: StepError) -> None:
        await self._journal.caught_up.wait()
        self._interrupt(error)

    def _note_interruption(self, error: StepError) -> None:
        """So that a crash during OnException does not bring OnProcess back to life."""
        self.was_cancelled = error.code == "cancelled"
        error.failed_at = error.failed_at or time.time()
        self._journal.put(INTERRUPTION, error_entry(error))
        self._executor.start_saving()

    async def _require_accounts(self) -> None:
        # Failing here would lose what the run has done. If an account has gone since, its step says so.
        if not self._journal.earlier:
            await super()._require_accounts()

    async def _run(self) -> None:
        waiting.caught_up.set(self._journal.caught_up)
        with suppress(Suspended):
            await super()._run()
        for record in self.trace.steps:  # A container comes before its steps.
            if record.status == "waiting" and (self.reply or (record.container or record).status != "waiting"):
                record.status, record.finished_at = "cancelled", time.time()

    async def _flow(self, branch: Branch, flow: str, message: Json, seconds: float | None) -> tuple[Json, Reply | None]:
        error = self._due_interruption
        token = waiting.only_replays.set(error is not None)
        try:
            return await super()._flow(branch, flow, message, None if error else seconds)
        except Suspended as suspension:
            if error is None and self._context.interruption:  # It came too late to cancel any step.
                raise TimeoutError from None
            if error is None:
                self.suspension = suspension
                raise
        finally:
            waiting.only_replays.reset(token)
            remote_tasks.cancel_unwanted(self._executor.steps_with_tasks, self.suspension is not None)
        # The replay has come to where the run stood when it was interrupted.
        self._due_interruption = None
        self._note_interruption(error)
        self._context.interruption = error
        self._context.ends_at = asyncio.get_running_loop().time() + CLEAN_UP_SECONDS
        self._fail(self._with_warning(error))
        raise TimeoutError

    def _with_warning(self, error: StepError) -> StepError:
        if not self._journal.has_made_changes:
            return error
        return StepError(error.code, f"{error.message} {_HAD_WRITTEN}", error.details)

    def _end_unanswered(self) -> None:
        if self._has_diverged:
            self._fail(self._with_warning(StepError("internal_error", _DIVERGED)))
        elif self.suspension or self.task.cancelling():
            self._timer.cancel()
        else:
            super()._end_unanswered()
