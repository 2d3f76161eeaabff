"""A test of an operation that can wait. It is a durable run with pins, whose journal is kept with the person's test.

So it holds nothing while it waits, any process can go on with it, and no inbox or idempotency key knows of it.
"""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, cast

from runtime.document.jsontext import Json, JsonObject, compact_json, load_json
from runtime.durable.call import DurableCall, Waiting
from runtime.durable.entries import NotedMasks
from runtime.durable.executor import JournalExecutor, RunState
from runtime.durable.journal import Journal
from runtime.durable.journaled_step import JournaledStep
from runtime.engine.executor import PinnedExecutor, Pins
from runtime.engine.plan import StepPlan
from runtime.engine.questions import OpenQuestion
from runtime.engine.step_run import StepRun
from runtime.engine.trace import StepRecord, new_run_id
from runtime.outbound.mcp.tasks import RemoteTask
from runtime.steps.base import Reply, StepError
from runtime.steps.waiting import Answer, Question, Suspended


@dataclass
class TrialProgress:
    """All that a test needs in order to go on. It holds secrets, so it is stored encrypted."""

    request: JsonObject = field(default_factory=dict)
    fingerprint: str = ""  # of the draft and the pins that it began with
    started_at: float = field(default_factory=time.time)
    run_id: str = field(default_factory=lambda: new_run_id(time.time()))
    seed: str = field(default_factory=secrets.token_hex)
    pages: list[str] = field(default_factory=list)
    asked: dict[str, JsonObject] = field(default_factory=dict)  # by id, until each is answered
    open_ids: list[str] = field(default_factory=list)  # of those that it waits for
    wake_at: float | None = None
    sleeper: str = ""  # the step that wakes then
    skipped_seconds: float = 0
    skipped_of_timeout: float = 0  # those that did not pass while a person was being asked

    @classmethod
    def from_text(cls, text: str) -> Self:
        return cls(**load_json(text))

    def as_text(self) -> str:
        return compact_json(vars(self))

    @property
    def questions(self) -> list[JsonObject]:
        return [question for each, question in self.asked.items() if each in self.open_ids]

    def skip_wait(self) -> None:
        """Moves the test's timers on to when the first of them ends."""
        seconds = max(0, (self.wake_at or 0) - time.time())
        self.skipped_seconds += seconds
        self.skipped_of_timeout += 0 if self.open_ids else seconds

    async def state(
        self, pins: Pins, url: str, answers: Mapping[str, Answer], interruption: StepError | None
    ) -> "TrialState":
        """For its next stretch. `url` is the link of any approval."""
        for question_id in answers:
            del self.asked[question_id]
        pages = [page.encode("latin-1") for page in self.pages]
        journal = await asyncio.to_thread(Journal, self.seed.encode(), pages, self._append)
        return TrialState(
            self.run_id, self.started_at, journal, lambda _: url, True, answers, interruption, pins=pins, progress=self
        )

    async def _append(self, page: bytes, questions: Sequence[OpenQuestion]) -> None:
        self.pages.append(page.decode("latin-1"))  # A page need not be valid UTF-8.
        self.asked |= {each.id: described(each.question, each.id, each.key) for each in questions}

    def note(self, call: "TrialCall", waiting: Waiting) -> None:
        self.open_ids, self.wake_at = list(waiting.questions), waiting.wake_at
        self.sleeper = call.executor.sleepers.get(waiting.wake_at, "")


def described(question: Question, question_id: str, step: str) -> JsonObject:
    """As the pages and the API show it."""
    members = ("schema",) if question.kind == "ask" else ("details", "approvers")
    return {"id": question_id, "step": step} | {key: getattr(question, key) for key in ("kind", "text", *members)}


@dataclass(frozen=True, kw_only=True)
class TrialState(RunState):
    pins: Pins
    progress: TrialProgress


class _TrialStep(JournaledStep):
    executor: "_TrialExecutor"

    async def sleep(self, seconds: float) -> None:
        try:
            await super().sleep(seconds)
        except Suspended as suspension:
            if suspension.wake_at is not None:
                self.executor.sleepers[suspension.wake_at] = self.plan.name
            raise

    async def wait_for_task(self, task: RemoteTask, seconds: float, most: float) -> bool:
        """In memory, since another server's time cannot be skipped."""
        return await StepRun.wait_for_task(self, task, seconds, most)

    async def answer(self) -> Answer:
        self.executor.askers[self._question_id] = self.record
        return await super().answer()


class _TrialExecutor(JournalExecutor):
    step_run = _TrialStep

    def __init__(self, state: RunState, seconds: float, abandon: Callable[[bool], None]) -> None:
        assert isinstance(state, TrialState)
        super().__init__(state, seconds - state.progress.skipped_of_timeout, abandon)
        self.askers: dict[str, StepRecord] = {}  # by the question's id
        self.sleepers: dict[float | None, str] = {}  # the steps' names, by when they wake
        self._pinned = PinnedExecutor(state.pins)
        self._skipped_seconds = state.progress.skipped_seconds

    def timer_time(self) -> float:
        return time.time() + self._skipped_seconds

    def runs_for_real(self, step: StepPlan) -> bool:
        return self._pinned.runs_for_real(step)

    async def execute(self, step: StepRun) -> Json | Reply:
        if self.runs_for_real(step.plan):
            return await super().execute(step)
        # Its entry may hold what a step in another branch had found to hide.
        cast(NotedMasks, step.run.masks).restore(cast(JournaledStep, step).entry.get("masks", []))
        return await self._pinned.execute(step)


class TrialCall(DurableCall):
    executor_class = _TrialExecutor

    @property
    def executor(self) -> _TrialExecutor:
        return cast(_TrialExecutor, self._executor)
