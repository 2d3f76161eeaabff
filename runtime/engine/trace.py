"""What happened during one run."""

import asyncio
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from runtime import clock
from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.document.weight import is_light, weight_of
from runtime.engine.masking.masker import Masker
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.plan import StepPlan
from runtime.expressions.values import ABSENT, timestamp_text
from runtime.steps.base import LogLevel, Outgoing, StepError

# More than history has room for. Past these a trace only counts, so that a long loop holds no more memory.
_MOST_REPEATS = 2_000
_MOST_LATE_FAILURES = 100
_MOST_OUTGOING = 1_000
_MEMBERS_SEARCHED = 2_000  # about as many as history keeps of one value
_HEAVY_REPEATS_BYTES = 4 * 1024 * 1024

LET_GO = object()  # stands for a value that there was no room to hold


def time_text(seconds: float | None) -> str | None:
    if seconds is not None and (fixed := clock.fixed.get()):
        seconds = fixed.now()
    return None if seconds is None else timestamp_text(datetime.fromtimestamp(round(seconds, 3), UTC))


def run_id_at(seconds: float, serial: int = 0) -> uuid.UUID:
    """A version 7 UUID, so that runs sort by their start."""
    milliseconds, fraction = divmod(max(0, int(seconds * 4_096_000)), 4096)
    return uuid.UUID(int=milliseconds << 80 | 7 << 76 | fraction << 64 | 2 << 62 | serial)


def new_run_id(seconds: float) -> str:
    return str(run_id_at(seconds, random.getrandbits(62)))


@dataclass(slots=True, eq=False)
class StepRecord:
    step: StepPlan
    container: "StepRecord | None"
    turn: int | None  # which item, pass or attempt of its container, from 0
    input: Json
    started_at: float
    status: Literal["running", "waiting", "completed", "failed", "skipped", "cancelled"] = "running"
    finished_at: float | None = None
    settings: Json = None
    output: Json = ABSENT  # also of a step that ended the call
    error: StepError | None = None
    outgoing: tuple[Outgoing, ...] = ()
    caused_run: str | None = None
    task_waits: tuple[tuple[float, float | None], ...] = ()  # from and until when; None for the step's end
    pinned: bool = False
    kept: bool = False
    repeats: bool = False  # it is kept, and its step has run before

    def as_workflow_step(self, output: Json) -> JsonObject:
        if self.status == "skipped":
            return NOT_RUN
        fields: JsonObject = {}
        if self.status == "completed":
            fields = output if isinstance(output, dict) else {"value": output}
        context = {
            "status": "completed" if self.status == "completed" else "failed",
            "startedAt": time_text(self.started_at),
            "finishedAt": time_text(self.finished_at),
            "safeError": self.error and {"code": self.error.code, "message": self.error.message},
        }
        return {**fields, "executionContext": context}


NOT_RUN: JsonObject = {
    "executionContext": {"status": "skipped", "startedAt": None, "finishedAt": None, "safeError": None}
}


class LogLine(NamedTuple):
    level: LogLevel
    text: str
    step: str | None
    at: float


@dataclass
class Trace:
    masks: RunMasks
    started_at: float = field(default_factory=time.time)
    steps: list[StepRecord] = field(default_factory=list)
    steps_dropped: int = 0
    logs: list[LogLine] = field(default_factory=list)
    logs_dropped: int = 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.id = new_run_id(self.started_at)
        self._seen: set[int] = set()
        self._room = _MOST_REPEATS
        self._room_for_failures = _MOST_LATE_FAILURES
        self._room_for_outgoing = _MOST_OUTGOING
        self._room_for_heavy = _HEAVY_REPEATS_BYTES
        self._searched = 0  # steps that had ended when `hide_credentials` last looked

    @property
    def masker(self) -> Masker:
        """For history and logs."""
        return self.masks.history

    def hide_credentials(self) -> None:
        """Looks through what the steps have built. What came from outside was searched in full as it arrived."""
        records = self.steps[(start := self._searched) :]
        for record in records:
            self.masks.hide_credentials_in([record.settings, record.output], _MEMBERS_SEARCHED)
        running = (at for at, record in enumerate(records) if record.status == "running" and not record.step.flows)
        self._searched = start + next(running, len(records))

    def add(self, record: StepRecord) -> None:
        repeats = id(record.step) in self._seen
        if repeats and self._room <= 0:
            self.steps_dropped += 1
        else:
            self._room -= repeats
            record.repeats = repeats
            self._seen.add(id(record.step))
            self._keep(record)

    def take_back(self, record: StepRecord) -> None:
        """Undoes the last `add`, for a step that does not run after all."""
        if not record.kept:
            self.steps_dropped -= 1
            return
        self.steps.pop()
        self._room += record.repeats
        if not record.repeats:
            self._seen.discard(id(record.step))

    def add_failure(self, record: StepRecord) -> None:
        """The item that failed is the one that a reader looks for, however late it came."""
        if not record.kept and self._room_for_failures > 0:
            self._room_for_failures -= 1
            self.steps_dropped -= 1
            record.repeats = True
            self._keep(record)

    def lighten(self, record: StepRecord) -> None:
        """For a record that repeats, once it has ended. A loop over large replies must not hold on to them all."""
        record.input, record.settings, record.output = map(self._held, (record.input, record.settings, record.output))
        if (error := record.error) and self._held(error.details) is LET_GO:
            record.error = StepError(error.code, error.message)
            record.error.step = error.step

    @contextmanager
    def following(self, record: StepRecord, call: Outgoing) -> Iterator[Outgoing]:
        if is_kept := record.kept and self._room_for_outgoing > 0:
            self._room_for_outgoing -= 1
            record.outgoing += (call,)
        else:
            self.steps_dropped += 1
        try:
            yield call
        except StepError as error:
            call.error = error
            raise
        except asyncio.CancelledError:
            call.error = StepError("cancelled", "The step was stopped before this call had ended.")
            raise
        finally:
            call.finished_at = time.time()
            if is_kept:
                call.input, call.output = self._held(call.input), self._held(call.output)

    def _held(self, value: Json) -> Json:
        if is_light(value):
            return value
        self._room_for_heavy -= weight_of(value, max(0, self._room_for_heavy))
        return value if self._room_for_heavy >= 0 else LET_GO

    def add_log(self, line: LogLine) -> None:
        if len(self.logs) < limits.LOG_LINES:
            self.logs.append(line)
        else:
            self.logs_dropped += 1

    def _keep(self, record: StepRecord) -> None:
        if record.container and not record.container.kept:
            self.steps_dropped -= 1
            self._keep(record.container)
        record.kept = True
        self.steps.append(record)
