"""The answers that a test has recorded for Ask and Approval steps."""

from runtime import clock
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.question_forms import answered_fields
from runtime.document.saved_tests import RecordedAnswer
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
