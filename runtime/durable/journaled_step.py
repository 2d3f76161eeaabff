"""Runs one step of a durable run: for the first time, or again from its entry in the journal."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, TypeVar, cast

from runtime.document import limits
from runtime.document.blocks import ON_EXCEPTION
from runtime.document.jsontext import Json, JsonObject
from runtime.durable import effects, entries, expression_inputs, outcomes, pauses, remote_tasks
from runtime.durable.effects import Replay
from runtime.durable.journal import Journal
from runtime.engine.flow import Branch
from runtime.engine.questions import open_question
from runtime.engine.step_run import StepRun
from runtime.engine.trace import LogLine, StepRecord
from runtime.expressions.values import ABSENT
from runtime.outbound import writes
from runtime.outbound.mcp.connection import Connection
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.steps.approval import nobody_can_approve
from runtime.steps.base import LogLevel, Reply, Responded, Settings, StepError
from runtime.steps.waiting import Answer, Question, Suspended, only_replays

if TYPE_CHECKING:
    from runtime.durable.executor import JournalExecutor

Outcome = TypeVar("Outcome")

# A shorter pause is cheaper in memory than a suspension and a replay.
LONGEST_SLEEP_SECONDS = 5.0
_CANNOT_ASK = (
    "This tool must ask the user a question, and this client cannot show one. "
    "Use a client that supports elicitation, or sign in to this server as a person."
)
_JOURNAL_FULL = (
    f"The run has kept more than {limits.JOURNAL_BYTES // limits.MEGABYTE} MB of its steps' outputs, which is the "
    "limit for a tool that can wait. Fetch less, or split the work between calls."
)


class JournaledStep(StepRun):
    def __init__(self, branch: Branch, record: StepRecord) -> None:
        super().__init__(branch, record)
        self.executor = executor = cast("JournalExecutor", self.run.executor)
        self.journal: Journal = executor.journal
        self.container = container = cast("JournaledStep | None", branch.owner)
        self._is_container = bool(self.plan.type.flows or self.plan.subflows or self.flows)
        self.replay = effects.replay_of(self.plan.type, self._is_container)
        self.atomic: JournaledStep | None = container and container._atomic_inside()
        self.is_clean_up: bool = self.plan.flow == ON_EXCEPTION or bool(container and container.is_clean_up)
        self.address = self._find_address()
        self.is_in_notify: bool = container is not None and (
            container.plan.type.waits_for_person or container.is_in_notify
        )
        if self.is_in_notify and self.plan.type.type in effects.SENDS_MESSAGES:
            self.journal.notifications.add(self.address)
        self.earlier: JsonObject | None = self.journal.earlier.get(self.address)
        self.entry: JsonObject = dict(self.earlier or {"at": record.started_at})
        self.had_finished = "status" in self.entry
        record.task_waits = tuple(map(tuple, self.entry.get("taskWaits", ())))
        self._task_pauses: dict[str, tuple[float, float | None]] = {}  # by task, from its first pause to its last
        self.is_replayed = self.earlier is not None or only_replays.get()
        self.logs: list[LogLine] = []
        self.inner_addresses = Counter[str]()
        self._values_kept = 0
        self._question_id = ""
        self.first_messages: dict[Branch, Json] = {}  # that an atomic container's code gave to its flows
        if container and container.replay is Replay.ATOMIC:
            container.first_messages.setdefault(branch, self.message)

    def _atomic_inside(self) -> "JournaledStep | None":
        """The outermost atomic container around this one's steps."""
        return self.atomic or (self if self.replay is Replay.ATOMIC else None)

    def _find_address(self) -> str:
        container, turn = self.container, self.record.turn
        own = self.plan.name if turn is None else f"{turn}:{self.plan.name}"
        # A container from another package may run a flow twice without counting its turns.
        if turn is None or (container and not container.plan.type.keeps_steps_inside):
            seen = container.inner_addresses if container else self.executor.top_addresses
            seen[own] += 1
            own = own if seen[own] == 1 else f"{own}~{seen[own]}"
        if container is None:
            return own
        tries = container.entry.get("tries")
        return f"{container.address}!{tries}/{own}" if tries else f"{container.address}/{own}"

    async def perform(self) -> Json:
        record, is_closed, has_finished = self.record, only_replays.get(), True
        if self.earlier is None and is_closed:
            record.status = "skipped"
            self.run.trace.take_back(record)
            raise Suspended
        record.started_at = self.entry["at"]
        if self.earlier is None:
            self._start_entry(tries=0)
        token = only_replays.set(is_closed or self.had_finished)
        self.executor.steps_begun += 1
        if not self._is_container:
            self.executor.busy_steps.add(self)
        try:
            return await super().perform()
        except Suspended as suspension:
            self.executor.has_suspended_branch |= not only_replays.get()
            # It may be a step of its notify flow that waits. The question stays open, or its answer is kept.
            if self._question_id and (answer := self._given_answer()):
                self.journal.put(f"{self.address}#answer", asdict(answer))
            elif self._question_id:
                suspension.questions |= {self._question_id}
            raise
        except asyncio.CancelledError:
            has_finished = False
            raise
        except Responded:
            # A replay raises it again, with the very message, whose masks go by identity.
            has_finished, self.entry["responds"] = self.replay is not Replay.COMPUTED, True
            raise
        finally:
            only_replays.reset(token)
            self.executor.busy_steps.discard(self)
            if self.had_finished or is_closed:
                self.journal.has_replayed(self.address)
                record.finished_at = self.entry.get("end", record.started_at)
                if record.status == "waiting":
                    cause = self.entry.get("cancelledBy")
                    record.status, record.error = "cancelled", entries.error_in(cause) if cause else None
            elif record.status != "waiting":
                outcomes.record(self, has_finished)

    def _start_entry(self, tries: int) -> None:
        self.entry = {"at": self.entry["at"]} | ({"tries": tries} if self.replay is Replay.ATOMIC else {})
        self.journal.put_step(self.address, self.entry)

    async def _attempt(self) -> Json:
        if self.had_finished:
            return await self._replay_finished()
        if self.earlier is None:
            await self._begin()
        elif only_replays.get():
            if self.replay is Replay.COMPUTED and not self._is_container and "responds" not in self.entry:
                raise Suspended
        elif self.replay is Replay.COMPUTED:
            self.journal.has_replayed(self.address)
        elif "mayWrite" not in self.entry:
            # It changed nothing, so it starts afresh, with today's secrets.
            self.journal.has_replayed(self.address)
            self._start_entry(self.entry.get("tries", 0) + 1)
            self.earlier = None
            await self._begin()
        return await super()._attempt()

    async def _begin(self) -> None:
        await self.executor.go_live()
        if self.journal.is_full and not (self.is_clean_up and self.journal.take_room_to_clean_up()):
            raise StepError("loop_limit", _JOURNAL_FULL)
        if self.executor.is_handing_over and self._may_suspend:
            raise Suspended(wake_at=time.time())

    async def _replay_finished(self) -> Json:
        has_failed = self.entry["status"] == "failed"
        try:
            output = await super()._attempt()
        except Responded:
            if not has_failed:
                raise
        except (StepError, Suspended):
            if not has_failed:
                await self.executor.abandon(has_diverged=True)
        else:
            if not has_failed and (output is ABSENT) == (self.entry["status"] == "skipped"):
                return output
            if not has_failed:
                await self.executor.abandon(has_diverged=True)
        # Which of several branches failed first is not left to the replay.
        raise outcomes.error_of(self)

    async def execute(self) -> Json | Reply:
        if self.replay is Replay.COMPUTED:
            return await self.plan.type.run(await self.checked_settings(), self)
        if self.kept_task and not self.had_finished:
            self.executor.steps_with_tasks.append(self)
            if not only_replays.get():
                return await outcomes.follow_again(self)
        return await (outcomes.run_once(self) if self.earlier is None else outcomes.restore(self))

    async def fresh_settings(self) -> Settings:
        """Of a finished step, as they would be now."""
        shown, earlier, self.earlier = self.record.settings, self.earlier, None
        try:
            return await self.checked_settings()
        finally:
            self.record.settings, self.earlier = shown, earlier

    def _evaluate(self, work: Callable[[JsonObject], Outcome], names: JsonObject) -> Awaitable[Outcome]:
        return expression_inputs.evaluate(self, self._next_key(), work, names)

    def _next_key(self) -> str:
        self._values_kept += 1
        return f"{self.address}#{self._values_kept}"

    @property
    def _may_suspend(self) -> bool:
        return not self.atomic and not self.run.interruption

    def leaves_memory_for(self, seconds: float) -> bool:
        return self._may_suspend and seconds > pauses.longest_in_memory(self.executor, LONGEST_SLEEP_SECONDS)

    async def _recalled(self) -> tuple[str, Json]:
        """The next key, and what an earlier process kept under it. If nothing, the step is live from here on."""
        if (value := self.journal.earlier.get(key := self._next_key())) is None:
            if only_replays.get():
                raise Suspended
            await self.executor.go_live()
        return key, value

    # The rest replaces members of StepContext.

    @property
    def seconds_left(self) -> float:
        return super().seconds_left if self.run.interruption else self.executor.stopwatch.seconds_left

    def log(self, level: LogLevel, text: str) -> None:
        line = self._write_log(level, text, is_repeat=self.had_finished)
        if len(self.logs) < limits.LOG_LINES:
            self.logs.append(line)

    def remember(self, value: Json) -> Json:
        if (kept := self.journal.earlier.get(key := self._next_key())) is not None and self.earlier:
            return kept["value"]
        self.journal.put(key, {"value": value})
        return value

    async def before_commit(self) -> None:
        await outcomes.announce_write(self, effects.UNKNOWN_WRITE)

    async def sleep(self, seconds: float) -> None:
        # Only code that a replay runs again can come back to its pause.
        if self.replay is not Replay.COMPUTED:
            await super().sleep(seconds)
            return
        until = self.remember(self.executor.timer_time() + seconds)
        key, has_slept = await self._recalled()
        if not has_slept:
            await pauses.sleep_until(self, until)
            self.journal.put(key, True)

    async def put_question(self, question: Question) -> tuple[str, float]:
        key, asked = await self._recalled()
        self._question_id = str(self.journal.uuid_for(key))
        if asked is None:
            if self.atomic:
                raise StepError("cannot_ask", f"A step cannot wait for a person inside {self.atomic.plan.name}.")
            if question.kind == "ask" and not self.executor.state.can_ask:
                raise StepError("cannot_ask", _CANNOT_ASK)
            opened = open_question(self, question, self._question_id, self.address, time.time())
            asked = {"url": self.executor.state.url_of(opened.id), "expiresAt": opened.expires_at}
            self.journal.put(key, asked)
            self.journal.add_question(opened)
            if self.flows:
                await self.executor.save()  # Its link must work by the time that anyone is sent it.
                if (answer := self._given_answer()) and answer.outcome == "undecidable":
                    asked["undecidable"] = answer.comment
                    self.journal.put(key, asked)
        # Before the notify flow, whose email would be of no use and would keep the call's idempotency key taken.
        if "undecidable" in asked:
            raise nobody_can_approve(asked["undecidable"])
        return asked["url"], asked["expiresAt"]

    async def answer(self) -> Answer:
        key, kept = await self._recalled()
        if kept is not None:
            return Answer(**kept)
        if (answer := self._given_answer()) is None:
            raise Suspended([self._question_id])
        self.journal.put(key, asdict(answer))
        return answer

    def _given_answer(self) -> Answer | None:
        early = self.journal.earlier.get(f"{self.address}#answer")
        return Answer(**early) if early else self.executor.state.answers.get(self._question_id)

    async def ask_attendant(self, question: Question, asker: str) -> Answer:
        with self.executor.stopwatch.paused():
            return await super().ask_attendant(question, asker)

    @property
    def kept_task(self) -> JsonObject | None:
        return self.entry.get("task")

    def keep_task(self, kept: JsonObject) -> None:
        log = writes.current.get()
        made = [entries.write_entry(write) for write in (log.writes if log else ())]
        self.entry |= {"task": kept, "writes": made, "causedRun": self.record.caused_run}
        self._note_waits((time.time(), None))
        self.journal.put_step(self.address, self.entry)
        self.executor.steps_with_tasks.append(self)
        self.executor.start_saving()

    async def wait_for_task(self, task: RemoteTask, seconds: float, most: float) -> bool:
        pause = remote_tasks.pause_between_polls(seconds, time.time() - self.entry["at"])
        # An attendant is shown the task's approvals only while the step is in memory.
        if self.kept_task and not self.has_attendant and self.leaves_memory_for(pause := min(pause, most)):
            raise Suspended(wake_at=time.time() + pause)
        if self.kept_task:
            return await super().wait_for_task(task, seconds, most)
        began, _ = self._task_pauses.get(task.id, (time.time(), None))
        try:
            return await super().wait_for_task(task, seconds, most)
        finally:
            self._task_pauses[task.id] = began, time.time()
            self._note_waits(*self._task_pauses.values())

    def _note_waits(self, *waits: tuple[float, float | None]) -> None:
        self.record.task_waits, self.entry["taskWaits"] = waits, [list(each) for each in waits]

    def cancel_task(self, connection: Connection, task: RemoteTask) -> "asyncio.Task[bool] | None":
        if self.executor.is_lost:
            return None
        self.entry.pop("task", None)
        return connection.cancel(task)
