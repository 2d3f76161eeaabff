"""A step's question, in the form that people are shown."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject
from runtime.document.weight import weight_of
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
    arguments: Json  # masked as history is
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
    details = run.masks.headers.left_out_of(question.details)
    text, schema, details = run.masks.reply.value([question.text, question.schema, details])
    return replace(question, text=text, schema=schema, details=details)


def open_question(step: "StepRun", question: Question, question_id: str, key: str, now: float) -> OpenQuestion:
    run, shown = step.run, as_shown(step, question)
    ran = [each for each in run.trace.steps if each.status in ("completed", "failed") and not each.repeats]
    steps = [
        {"name": each.step.name, "type": each.step.type.type, "label": each.step.type.label, "status": each.status}
        for each in ran[-_STEPS_SHOWN:]
    ]
    return OpenQuestion(question_id, key, shown, now, run.trace.masker.value(run.arguments), steps)
