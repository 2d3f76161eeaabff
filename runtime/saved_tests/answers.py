"""The answers that a test has recorded for Ask and Approval steps, and the time that they take."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager

from runtime import clock
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.question_forms import answered_fields
from runtime.document.saved_tests import RecordedAnswer
from runtime.engine.call import Call
from runtime.engine.masking.masker import MASK
from runtime.steps.waiting import Answer, Question

_OUTCOMES = {"declined": "declined", "rejected": "declined", "expired": "expired"}  # by the step's error code


def recorded_answer(step: JsonObject) -> JsonObject | None:
    """Of an Ask or an Approval in the record of a run. None if it failed before it asked, or its output is masked."""
    error, is_ask = step.get("error", {}), step["type"] == "ask"
    is_own_error = error.get("step") == step["name"]
    if is_own_error and error["code"] == "cannot_ask":
        return None
    if "output" in step:
        outcome, given = "accepted", step["output"]
    elif is_own_error and error["code"] in _OUTCOMES:
        outcome, given = _OUTCOMES[error["code"]], error.get("details", {})
    else:
        return {"outcome": "unanswered"}  # Another branch or its own notify flow ended it.
    if not isinstance(given, dict):
        return None
    members = {"fields": given} if is_ask else {key: given.get(key) for key in ("by", "comment")}
    return {"outcome": outcome} | {key: value for key, value in members.items() if value}


def answer_in(recorded: RecordedAnswer, question: Question) -> Answer:
    """Raises ValueError if it does not fit the form. A masked value need not."""
    fields = recorded.fields
    if recorded.outcome == "accepted" and question.kind == "ask" and MASK not in compact_json(fields):
        fields = answered_fields(question.schema, fields)
    outcome = "expired" if recorded.outcome == "unanswered" else recorded.outcome
    return Answer(outcome, fields, recorded.by, clock.now(), recorded.comment)


class PausableCall(Call):
    """Its timeout can stand still, as that of a real run does while it waits for a person."""

    _seconds_left = math.inf

    def pause(self) -> None:
        self._seconds_left = self._timer.when() - asyncio.get_running_loop().time()
        self._timer.cancel()

    def resume(self) -> None:
        if not self.reply and not self._context.interruption:
            loop = asyncio.get_running_loop()
            self._context.ends_at = loop.time() + self._seconds_left
            self._timer = loop.call_at(self._context.ends_at, self._time_out)


class Waits:
    """Pauses a call while a person is asked and no recorded step is under way."""

    def __init__(self, call: PausableCall) -> None:
        self._call = call
        self._counts = {"person": 0, "system": 0}
        self._is_paused = False

    @contextmanager
    def on(self, whom: str) -> Iterator[None]:
        self._count(whom, 1)
        try:
            yield
        finally:
            self._count(whom, -1)

    def _count(self, whom: str, change: int) -> None:
        self._counts[whom] += change
        if (is_paused := self._counts["person"] > 0 and not self._counts["system"]) != self._is_paused:
            self._is_paused = is_paused
            (self._call.pause if is_paused else self._call.resume)()
