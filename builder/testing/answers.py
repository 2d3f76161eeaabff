"""Where a test's answers come from: a form on the page, the body of an API request, or a saved test."""

import time
from collections.abc import Mapping
from dataclasses import replace

from django.core.exceptions import BadRequest
from django.http import QueryDict

from builder.approvals.ask_form import AskForm
from runtime.document.jsontext import JsonObject
from runtime.document.question_forms import answered_fields
from runtime.document.saved_tests import RecordedAnswer, SavedTest
from runtime.engine.trace import StepRecord
from runtime.saved_tests.recordings import Recordings, place_of_record
from runtime.steps.waiting import Answer

_LONGEST_COMMENT = 2_000


def with_form(question: JsonObject, posted: QueryDict | None = None) -> JsonObject:
    """For `dock/question.html`. The form shows what was posted, if that was for this question."""
    is_bound = posted is not None and posted.get("question") == question["id"]
    return question | {"form": AskForm(question.get("schema"), posted if is_bound else None, f"q-{question['id']}")}


def posted_answer(question: JsonObject, posted: QueryDict, username: str) -> Answer | None:
    """None if the form has a fault, which `with_form` then shows."""
    decision = Answer("accepted", {}, username, time.time(), posted.get("comment", "").strip()[:_LONGEST_COMMENT])
    match posted.get("outcome"):
        case "accepted":
            form = with_form(question, posted)["form"]
            return replace(decision, fields=form.answer) if form.is_valid() else None
        case "declined":
            return replace(decision, outcome="declined")
        case "expired":
            return Answer("expired")
    raise BadRequest("Unknown outcome.")


class PreparedAnswers:
    """For a test that nobody watches. A question that has no answer here, or one that does not fit, stays open."""

    def __init__(self, by_step: Mapping[str, RecordedAnswer] = {}, skips_waits: bool = False) -> None:
        self.skips_waits = skips_waits
        self.faults: dict[str, str] = {}  # by the question's id
        self._by_step = by_step

    def answer_to(self, question: JsonObject, record: StepRecord) -> Answer | None:
        if (given := self._find(question, record)) is None or given.outcome == "unanswered":
            return None
        is_filled_in = given.outcome == "accepted" and question["kind"] == "ask"
        try:
            fields = answered_fields(question["schema"], given.fields) if is_filled_in else {}
        except ValueError as fault:
            self.faults[question["id"]] = str(fault)
            return None
        return Answer(given.outcome, fields, given.by, time.time(), given.comment)

    def _find(self, question: JsonObject, record: StepRecord) -> RecordedAnswer | None:
        return self._by_step.get(question["step"]) or self._by_step.get(record.step.name)


class SavedAnswers(PreparedAnswers):
    def __init__(self, test: SavedTest) -> None:
        super().__init__(skips_waits=True)
        self._recordings = Recordings(test.recorded)

    def _find(self, question: JsonObject, record: StepRecord) -> RecordedAnswer | None:
        recording = self._recordings.take(place_of_record(record))
        return recording.answer if recording else None
