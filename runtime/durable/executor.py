"""What the steps of a durable run share while one process advances it."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from runtime.document.jsontext import Json
from runtime.durable.entries import NotedMasks
from runtime.durable.journal import CLOCK, Journal, RunLost
from runtime.durable.journaled_step import JournaledStep
from runtime.durable.stopwatch import Stopwatch
from runtime.engine.executor import Executor
from runtime.engine.step_run import StepRun
from runtime.steps.base import Reply, StepError
from runtime.steps.waiting import Answer


@dataclass(frozen=True)
class RunState:
    """What a durable run has besides its call: all that is needed to begin it, or to go on with it."""

    id: str
    started_at: float
    journal: Journal
    url_of: Callable[[str], str]  # the page where an approval with that id is decided
    can_ask: bool  # whether anything can put a question to the caller
    answers: Mapping[str, Answer] = field(default_factory=dict)  # by the question's id, those that expired too
    interruption: StepError | None = None  # ends the run where it stands, as when it was cancelled while it waited


class JournalExecutor(Executor):
    """Runs each step for real once, and gives its journaled outcome from then on."""

    step_run = JournaledStep
    masks = NotedMasks
    replay_seconds = 0.0  # that this stretch took to come back to where the run was

    def __init__(self, state: RunState, seconds: float, abandon: Callable[[bool], None]) -> None:
        """`abandon` cancels the call at once, with no OnException."""
        self.state = state
        self.journal = state.journal
        self.run_id = state.id
        self.stopwatch = Stopwatch(seconds, self.journal.earlier.get(CLOCK, {}))
        self.is_handing_over = False
        self.has_suspended_branch = False
        self.is_lost = False  # another process goes on with the run, and with its remote tasks
        self.steps_with_tasks: list[JournaledStep] = []
        self.busy_steps: set[JournaledStep] = set()  # under way, and neither containers nor ready to leave memory
        self.steps_begun = 0
        self.top_addresses = Counter[str]()
        self.error_addresses: dict[StepError, str] = {}  # so that an error is stored once, however far it rises
        self._abandon = abandon
        self._is_live = False
        self._began_at = time.monotonic()

    async def execute(self, step: StepRun) -> Json | Reply:
        assert isinstance(step, JournaledStep)
        return await step.execute()

    def timer_time(self) -> float:
        """The time by which a Wait ends. A test can move it on."""
        return time.time()

    async def go_live(self) -> None:
        """Holds a branch back until all have been replayed.

        Its failure would otherwise cancel a sibling that had not yet come to the writes it made before the wait.
        """
        await self.journal.caught_up.wait()
        if not self._is_live:
            self._is_live = True
            if self.journal.earlier:
                self.replay_seconds = time.monotonic() - self._began_at
            self.stopwatch.resume()

    def start_saving(self, sleeps_until: float | None = None) -> "asyncio.Task[None]":
        self.journal.put(CLOCK, self.stopwatch.saved(sleeps_until))
        return self.journal.start_saving()

    async def save(self) -> None:
        """Returns once the journal is stored, which shows that this process still owns the run."""
        try:
            with self.stopwatch.paused():
                await asyncio.shield(self.start_saving())
        except RunLost:
            await self.abandon(has_diverged=False)

    async def abandon(self, has_diverged: bool) -> NoReturn:
        self._abandon(has_diverged)
        while True:  # until the cancellation reaches this branch
            await asyncio.Event().wait()
