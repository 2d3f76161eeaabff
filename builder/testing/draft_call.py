"""One call of an operation of the draft, as far as it can go without its tester."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from django.urls import reverse

from builder.host.environment import environment
from builder.models import User
from builder.runs.paths import path_of
from builder.testing.answers import PreparedAnswers
from builder.testing.following import environment_for, follow
from builder.testing.waiting import TrialCall, TrialProgress
from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject
from runtime.durable.call import Finished
from runtime.engine.call import Call
from runtime.engine.executor import PinnedExecutor, Pins
from runtime.engine.operation import Operation
from runtime.engine.run_environment import RunEnvironment
from runtime.history.details import milliseconds
from runtime.history.entry import Origin
from runtime.steps.base import StepError
from runtime.steps.waiting import Answer
from runtime.store.models import Pipeline

TEST_GATEWAY = "test"
_MOST_STRETCHES = 200  # in one request, since each replays all those before it


@dataclass(frozen=True)
class Reaction:
    """What the tester does about a test that waits."""

    answers: Mapping[str, Answer] = field(default_factory=dict)  # by the question's id
    skips_wait: bool = False
    ends_it: bool = False
    prepared: PreparedAnswers | None = None  # for whatever it waits for next


@dataclass(frozen=True)
class DraftCall:
    pipeline: Pipeline
    user: User
    block_key: str
    operation: Operation
    name: str
    arguments: JsonObject
    caller: Caller
    pins: Pins
    surroundings: RunEnvironment
    ticket: str = ""

    async def run(self, progress: TrialProgress, reaction: Reaction) -> Call:
        """The call has no reply if it waits, and `progress` then says what for."""
        begun = self.operation, self.name, self.arguments, self.surroundings
        if not self.operation.is_durable:
            await self._follow(plain := Call(*begun, executor=PinnedExecutor(self.pins)))
            return plain
        for _ in range(_MOST_STRETCHES):
            if reaction.skips_wait:
                progress.skip_wait()
            interruption = StepError("cancelled", "The test was stopped.") if reaction.ends_it else None
            call = TrialCall(*begun, await progress.state(self.pins, self._link, reaction.answers, interruption))
            await self._follow(call)
            if isinstance(ending := await call.ended(), Finished):
                break
            progress.note(call, ending)
            if (prepared := reaction.prepared) is None:
                break
            found = {
                each["id"]: prepared.answer_to(each, call.executor.askers[each["id"]]) for each in progress.questions
            }
            answers = {question_id: answer for question_id, answer in found.items() if answer}
            if not answers and not (prepared.skips_waits and ending.wake_at):
                break
            reaction = Reaction(answers, skips_wait=not answers, prepared=prepared)
        return call

    @property
    def _link(self) -> str:
        path = reverse("test_link", args=[self.pipeline.slug], query={"block": self.block_key})
        return environment().builder.url.rstrip("/") + path

    async def _follow(self, call: Call) -> None:
        origin = Origin(self.pipeline.project_id, self.pipeline.slug, 0, TEST_GATEWAY, "", f"Test by {self.user}", "")
        await follow(call, origin, self.caller, self.user.pk, self.ticket, lambda: {"path": _path_so_far(call)})


def surroundings_for(pipeline: Pipeline, user: User, caller: Caller) -> RunEnvironment:
    return environment_for(pipeline.project_id, replace(caller, tester=user.subject))


def _path_so_far(call: Call) -> JsonObject:
    now = time.time()
    steps = (
        {
            "block": record.step.block,
            "name": record.step.name,
            "status": record.status,
            "turn": record.turn,
            "durationMs": milliseconds(record.started_at, record.finished_at or now),
        }
        for record in call.trace.steps
    )
    return path_of(steps, call.trace.steps_dropped > 0)
