"""Runs one saved test's call in the real engine, with its recordings in place of the steps that reach outside."""

import asyncio
import itertools
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from runtime import clock
from runtime.access.caller import Caller
from runtime.document.decimal_paths import stand_in_output
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path
from runtime.document.saved_tests import Recording, SavedTest, moment_in
from runtime.document.wording import suggestion
from runtime.engine.executor import Executor
from runtime.engine.masking.masker import MASK, Masker
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.pausable_call import PausableCall
from runtime.engine.plan import StepPlan
from runtime.engine.questions import open_question
from runtime.engine.results import Result
from runtime.engine.run_environment import RunEnvironment
from runtime.engine.step_run import StepRun
from runtime.engine.trace import LET_GO, StepRecord, Trace, run_id_at
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.outbound.sandbox import Sandbox
from runtime.saved_tests.answers import answer_in
from runtime.saved_tests.partial_settings import settings_with_stand_ins
from runtime.saved_tests.recorded_writes import http_write, infer_write
from runtime.saved_tests.recordings import Place, Recordings, place_of_record
from runtime.saved_tests.requests import Asked
from runtime.saved_tests.results import content_of
from runtime.saved_tests.stand_ins import ISSUER, FixedSandbox, Sealed, signer
from runtime.saved_tests.subject import Subject
from runtime.saved_tests.timeline import BlockingWorkers, FixedClock, FrozenClock, Timeline
from runtime.steps.base import Reply, Settings, StepError, StepType
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.steps.http import Http
from runtime.steps.retry import Retry
from runtime.steps.waiting import Answer, Question

MOST_SECONDS = 30
UNKNOWN_VARIABLE = "test-var-"  # and its name
TOO_SLOW = f"The test computed for more than {MOST_SECONDS} s, which is the limit."
# Changes every part of a date and a time.
_OTHER_TIME_SECONDS = 400 * 86_400 + 3_661.001
_IF_ONLY_A_CONTAINER = " If it only runs its flows, its package should set reaches_outside = False."


@dataclass(frozen=True)
class Played:
    position: int  # of the recording, in the test
    place: Place
    asked: Asked
    answers_before: int  # how many questions had been answered by then


@dataclass
class Replayed:
    result: Result = field(default_factory=lambda: Result([]))
    obstacle: str = ""  # why the call was stopped short, which leaves its result meaningless
    lacks_recording: bool = False  # that is the obstacle
    refuses_arguments: bool = False  # they do not fit the tool's input schema
    # Of the steps that reach outside, by the recording's position and how often it had been played before.
    played: dict[tuple[int, int], Played] = field(default_factory=dict)
    untested: list[str] = field(default_factory=list)  # the steps whose outputs were made up
    outputs: JsonObject = field(default_factory=dict)  # by step: its last
    sent: dict[str, list[Json]] = field(default_factory=dict)  # by recorded step: its settings, each time
    trace: Trace = field(default_factory=lambda: Trace(RunMasks()))


class Replayer:
    """Holds what the tests of one go can share. Use it where no event loop is running."""

    def __enter__(self) -> Self:
        self._thread = ThreadPoolExecutor(1, "toolrail-saved-tests")
        self._real_loop, self._sandbox = asyncio.Runner(loop_factory=asyncio.new_event_loop), Sandbox()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._thread:
            self._thread.submit(self._real_loop.run, self._sandbox.aclose()).result()
            self._thread.submit(self._real_loop.close).result()

    def replay(self, subject: Subject, test: SavedTest, seed: int = 0, is_frozen: bool = False) -> Replayed:
        """Another `seed` gives another time, and other UUIDs, random numbers and stand-ins for secrets.

        If `is_frozen`, each of these is the same wherever the flow asks for it.
        """
        timeline = Timeline(self._thread)
        seeds = itertools.count(seed << 32, 0 if is_frozen else 1)
        sandbox = FixedSandbox(self._sandbox, self._real_loop, timeline, seeds)
        with asyncio.Runner(loop_factory=lambda: timeline) as runner:
            return runner.run(_replay(subject, test, seed, is_frozen, timeline, sandbox))


async def _replay(
    subject: Subject, test: SavedTest, seed: int, is_frozen: bool, timeline: Timeline, sandbox: Sandbox
) -> Replayed:
    start = moment_in(test.now).timestamp() + seed * _OTHER_TIME_SECONDS
    clock.fixed.set(FrozenClock(start) if is_frozen else FixedClock(timeline, start, seed))
    replayed = Replayed()
    executor = RecordedExecutor(test, str(run_id_at(start)), replayed)
    environment = _environment(subject, test, seed, is_frozen, Sealed(sandbox, executor.stop))
    operation = subject.excerpt.operation(BlockingWorkers(timeline))
    name = test.called_as or operation.name_for(test.arguments)
    call = PausableCall(operation, name, test.arguments, environment, executor=executor)
    executor.call = call
    await call.task
    replayed.result, replayed.trace = await call.result(), call.trace
    call.trace.hide_credentials()
    replayed.refuses_arguments = bool(
        call.failure and call.failure.code == "invalid_arguments" and not call.trace.steps
    )
    for record in call.trace.steps:
        if record.output is not ABSENT and record.output is not LET_GO:
            replayed.outputs[place_of_record(record).step] = record.output
    return replayed


def _environment(subject: Subject, test: SavedTest, seed: int, is_frozen: bool, outside: Sealed) -> RunEnvironment:
    unknown = {name: UNKNOWN_VARIABLE + name for name in subject.names_read("vars", only_required=True)}
    names = (name for name in subject.names_read("secrets") if name not in test.unset_secrets)
    secrets = {name: f"test-secret-{'frozen' if is_frozen else name}{'-other' * seed}" for name in names}
    saved = test.caller
    headers = {name.lower(): value for name, value in saved.headers.items()}
    scopes = None if saved.scopes is None else frozenset(saved.scopes)
    caller = Caller(saved.gateway, headers, saved.consumer, saved.claims, scopes, known_id=saved.id)
    return RunEnvironment(signer(), outside, unknown | test.variables, secrets, Masker(secrets.values()), caller)


class RecordedExecutor(Executor):
    """Plays a step's recording if the test has one. Otherwise it runs the step, unless that would reach outside."""

    is_deterministic = True
    has_telemetry = False
    call: PausableCall

    def __init__(self, test: SavedTest, run_id: str, replayed: Replayed) -> None:
        self.run_id = run_id
        self._test, self._replayed = test, replayed
        self._recordings = Recordings(test.recorded)
        self._positions = {id(recording): position for position, recording in enumerate(test.recorded)}
        self._plays = Counter[int]()
        self._servers: dict[str, str] = {}
        self._answers: dict[StepRun, Recording] = {}
        self._questions: dict[StepRun, Question] = {}
        self._answered = 0
        self._deadline = time.monotonic() + MOST_SECONDS

    def runs_for_real(self, step: StepPlan) -> bool:
        return False

    async def execute(self, step: StepRun) -> Json | Reply:
        step_type = step.plan.type
        is_only_recorded = step_type.reaches_outside and not step_type.waits_for_person
        if is_only_recorded and any(map(self._is_a_stand_in, step.plan.values_read)):
            render = partial(settings_with_stand_ins, step.plan, self._stand_in_for)
            settings = await step.fill_in_settings(render, _Unchecked)
        else:
            settings = await step.fill_in_settings()
        if time.monotonic() > self._deadline:
            self.stop(TOO_SLOW)
        if not self._replayed.obstacle:
            place = place_of_record(step.record)
            recording = self._recordings.take(place)
            if recording and not recording.answer:
                self._note(recording, place, step)
                return await self._play(recording, step_type, place, step.record)
            if recording and step_type.waits_for_person:
                self._note(recording, place, step)
                self._answers[step] = recording
                return await step_type.run(settings, step)
            if not step_type.reaches_outside:
                return await step_type.run(settings, step)
            hint = "" if place.step in self._recordings.steps else suggestion(place.step, self._recordings.steps)
            hint = hint.replace("Did you mean", "Is it the one recorded as")
            self._replayed.lacks_recording = True
            if step_type.waits_for_person:
                self.stop(f"The step {place} asks a person, and the test has no answer to it.{hint}")
            hint = _IF_ONLY_A_CONTAINER if step.flows else hint
            self.stop(f"The step {place} reaches outside, and the test has no recording of it.{hint}")
        # A reply ends the call at once. OnException, Retry or continueOnError could catch a failure.
        return Reply(is_error=True)

    async def put_question(self, step: StepRun, question: Question) -> tuple[str, float]:
        open_question(step, question, self.run_id, step.plan.name, clock.now())  # It fails where a real one would.
        self._questions[step] = question
        return f"{ISSUER}/auth/approvals/{self.run_id}", clock.now() + question.seconds

    async def answer_to(self, step: StepRun) -> Answer:
        recording, question = self._answers.pop(step), self._questions.pop(step)
        assert recording.answer
        with self.call.waiting_for("person"):
            is_answered = recording.answer.outcome != "unanswered"
            await asyncio.sleep(recording.after_ms / 1000 if is_answered else question.seconds)
        self._answered += 1
        try:
            return answer_in(recording.answer, question)
        except ValueError as fault:
            self.stop(f"The step {place_of_record(step.record)} cannot take the test's answer. {fault}")
            return Answer("expired")

    def stop(self, obstacle: str) -> None:
        self._replayed.obstacle = self._replayed.obstacle or obstacle

    def _note(self, recording: Recording, place: Place, step: StepRun) -> None:
        plan, settings, replayed = step.plan, step.record.settings, self._replayed
        replayed.sent.setdefault(place.step, []).append(settings)
        if (recording.pinned or not plan.type.reaches_outside) and place.step not in replayed.untested:
            replayed.untested.append(place.step)
        if isinstance(plan.type, ConnectMcpServer):
            address = f"{settings.get('connection') or ''}{settings.get('url') or ''}"
            self._servers = self._servers | {plan.name: address or MASK}
        if plan.type.reaches_outside:
            position = self._positions[id(recording)]
            asked = Asked(plan, settings, step.message, self._servers)
            replayed.played[position, self._plays[position]] = Played(position, place, asked, self._answered)
            self._plays[position] += 1

    def _is_a_stand_in(self, read: Path) -> bool:
        return read[0] == "secrets" or (read[0] == "vars" and len(read) > 1 and read[1] not in self._test.variables)

    def _stand_in_for(self, error: ExpressionError) -> str | None:
        reads = list(filter(self._is_a_stand_in, error.reads))
        variables = (f"{UNKNOWN_VARIABLE}{read[1]}" for read in reads if read[0] == "vars")
        return next(variables, MASK) if reads else None

    async def _play(self, recording: Recording, step_type: StepType, place: Place, record: StepRecord) -> Json | Reply:
        is_http = isinstance(step_type, Http)
        if step_type.reaches_outside and not is_http:
            infer_write(place, _plain_retries_around(record), self._test.recorded)
        write = http_write(record.settings or record.step.written, recording) if is_http else nullcontext()
        with write, self.call.waiting_for("system"):
            await asyncio.sleep(math.inf if recording.unfinished else recording.after_ms / 1000)
        return _outcome_in(recording, step_type)


class _Unchecked(Settings, extra="ignore"):
    """A stand-in need not have the form of the real value, such as that of a number."""


def _plain_retries_around(record: StepRecord) -> list[str]:
    if (container := record.container) is None:
        return []
    is_plain = container.step.type.type == Retry.type and container.step.written.get("on") is None
    return _plain_retries_around(container) + ([place_of_record(container).step] if is_plain else [])


def _outcome_in(recording: Recording, step_type: StepType) -> Json | Reply:
    if error := recording.error:
        raise StepError(error.code, error.message, error.details)
    if reply := recording.reply:
        # It is what the client got, so even as an error it keeps all of its content.
        return Reply(content_of(reply), reply.structured_content, reply.is_error, is_passed_on=True)
    return stand_in_output(recording.output, recording.decimals, step_type.type)
