"""A step's question, in the form that people are shown."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from runtime.document import limits
from runtime.document.jsontext import BadJson, Json, JsonObject, compact_json, parse_json
from runtime.document.weight import weight_of
from runtime.engine.masking.credentials import names_a_credential
from runtime.engine.masking.masker import MASK
from runtime.engine.masking.sensitive import Keyed
from runtime.steps.base import StepError
from runtime.steps.waiting import Question

if TYPE_CHECKING:
    from runtime.engine.step_run import StepRun

_STEPS_SHOWN = 100


@dataclass(frozen=True)
class OpenQuestion:
    id: str
    key: str  # unique in its run: the step's name, after those of the containers around it
    question: Question  # masked as a reply is
    asked_at: float
    arguments: Json  # without secrets and passwords
    steps: list[JsonObject]  # those so far, each with `name`, `type`, `label` and `status`

    @property
    def expires_at(self) -> float:
        return self.asked_at + self.question.seconds


def as_shown(step: "StepRun", question: Question) -> Question:
    """Masked. Raises StepError if it cannot be put."""
    run = step.run
    if run.interruption:
        raise StepError("cannot_ask", "The call has ended, so it cannot wait for a person.")
    if weight_of([question.text, question.schema, question.details], limits.QUESTION_BYTES) > limits.QUESTION_BYTES:
        size = limits.QUESTION_BYTES // 1024
        raise StepError("cannot_ask", f"The question is over {size} KB. Show only what the person needs to decide.")
    run.trace.hide_credentials()
    details = _without_passwords(run.masks.headers.left_out_of(question.details), _marked_arguments(step))
    text, schema, details = run.masks.reply.value([question.text, question.schema, details])
    return replace(question, text=text, schema=schema, details=details)


def open_question(step: "StepRun", question: Question, question_id: str, key: str, now: float) -> OpenQuestion:
    run, shown = step.run, as_shown(step, question)
    ran = [each for each in run.trace.steps if each.status in ("completed", "failed") and not each.repeats]
    steps = [
        {"name": each.step.name, "type": each.step.type.type, "label": each.step.type.label, "status": each.status}
        for each in ran[-_STEPS_SHOWN:]
    ]
    arguments = _without_passwords(run.arguments, _marked_arguments(step))
    arguments = run.masks.reply.value(run.trace.masker.base.value(arguments))
    return OpenQuestion(question_id, key, shown, now, arguments, steps)


def _marked_arguments(step: "StepRun") -> set[Keyed]:
    return set(step.run.operation.hidden_arguments.found_in(step.run.arguments))


def _without_passwords(value: Json, marked: set[Keyed], key: str | None = None) -> Json:
    """Goes by a value's key alone.

    History also masks a password's text wherever else it stands. Here, a caller could use that to hide part of a
    payee's address from the approver, by sending that part as a password too.
    """
    if isinstance(value, dict):
        return {name: _without_passwords(member, marked, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_without_passwords(member, marked, key) for member in value]
    if (key, value) in marked or (type(value) in (str, int) and names_a_credential(key)):
        return MASK
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # Models often send an object as text.
        with suppress(BadJson):
            parsed = parse_json(value)
            if (masked := _without_passwords(parsed, marked, key)) != parsed:
                return compact_json(masked)
    return value
