"""Gives a saved test new recordings, by running its call for real."""

import hashlib
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction

from builder.edits import EditRefused
from builder.edits.saved_tests import replace_test, require_operation, require_test
from builder.models import User
from builder.pipelines import drafts
from builder.pipelines.pins import pins_of
from builder.testing import saved
from builder.testing.answers import SavedAnswers
from builder.testing.draft_call import DraftCall, surroundings_for
from builder.testing.excerpts import excerpt_of
from builder.testing.running import record_of_call
from builder.testing.writes import Write, writes_of
from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten
from runtime.document.saved_tests import SavedTest
from runtime.engine.masking.masker import MASK
from runtime.saved_tests.from_run import with_new_recordings
from runtime.saved_tests.recorded_steps import NoTest
from runtime.saved_tests.results import written
from runtime.store.models import Pipeline

ANY_WRITES = None
_UNCHANGED = "The flow ran, and the test was not changed."


class WouldWrite(Exception):
    def __init__(self, writes: list[Write], stamp: str) -> None:
        super().__init__(f"Recording runs the flow for real, and these steps may write: {'; '.join(map(str, writes))}.")
        self.writes, self.stamp = writes, stamp


@dataclass(frozen=True)
class Recorded:
    pipeline: Pipeline
    test: JsonObject
    new_failures: list[str]  # of steps that had not failed before, which the flow handles
    was_overtaken: bool  # the draft was changed while the call ran


def record_again(pipeline: Pipeline, user: User, tool: str, name: str, agreed: str | None) -> Recorded:
    """Raises WouldWrite unless `agreed` is its stamp. What the test expects stays, so a new result is seen."""
    draft, pins = pipeline.document, pins_of(pipeline)
    source = require_test(draft, tool, name)
    test = SavedTest.model_validate(source)
    excerpt = excerpt_of(pipeline.project, draft, require_operation(draft, tool))
    if MASK in compact_json([test.arguments, source.get("caller")]):
        raise EditRefused(
            f"Nothing was run, because the test's arguments or caller hold {MASK} in place of a real value. "
            "Run it in the Test tab, save that run as a test, and delete this one."
        )
    values = saved.values_of(pipeline.project)
    variables = {name: values.masker.text(value) for name, value in values.variables.items()}
    if writes := writes_of(excerpt.plan, pins, variables):
        stamp = hashlib.sha256(compact_json([pipeline.etag, list(map(str, writes))]).encode()).hexdigest()[:16]
        if agreed not in (ANY_WRITES, stamp):
            raise WouldWrite(writes, stamp)

    operation = excerpt.operation()
    called_as = test.called_as or operation.name_for(test.arguments)
    caller = _caller_of(test)
    surroundings = surroundings_for(pipeline, user, caller)
    call = DraftCall(
        pipeline, user, excerpt.block.key, operation, called_as, test.arguments, caller, pins, surroundings
    )
    record = record_of_call(call, SavedAnswers(test))
    if missing := record.get("missing"):
        advice = "Run it in the Test tab, save that run as a test, and delete this one."
        raise EditRefused(f"The flow ran until it had to wait, and the test was not changed. {missing[0]} {advice}")
    if record["status"] == "error" and not _may_expect_an_error(test):
        said = written(record.get("reply", {})).get("text", "an error")
        raise EditRefused(f"{_UNCHANGED} The call failed with {shorten(said, 500)}")
    try:
        subject = saved.subject_in(draft, tool)
        recorded = with_new_recordings(subject, source, UUID(record["id"]), record, values)
    except NoTest as refusal:
        raise EditRefused(f"{_UNCHANGED} {refusal}") from None

    def store(latest: JsonObject) -> JsonObject:
        if require_test(latest, tool, name) != source:
            raise EditRefused(f"{_UNCHANGED} Someone else changed it meanwhile.")
        return replace_test(latest, tool, name, recorded)

    with transaction.atomic():
        was_overtaken = drafts.lock(pipeline).etag != pipeline.etag
        # With no etag: the call has had its effects, so an edit elsewhere in the meantime must not waste it.
        pipeline = drafts.edit(pipeline, None, store, str(user), f"recording a test of {tool} again")
    return Recorded(pipeline, recorded, _new_failures(source, recorded), was_overtaken)


def _caller_of(test: SavedTest) -> Caller:
    caller = test.caller
    headers = {name.lower(): value for name, value in caller.headers.items()}
    scopes = None if caller.scopes is None else frozenset(caller.scopes)
    return Caller(caller.gateway, headers, caller.consumer, caller.claims, scopes, is_test=True, known_id=caller.id)


def _may_expect_an_error(test: SavedTest) -> bool:
    return test.expect.is_error if test.expect else any("isError" in source for source in test.assertions)


def _new_failures(before: JsonObject, after: JsonObject) -> list[str]:
    known = {each["step"] for each in before.get("recorded", []) if each.get("error")}
    errors = {each["step"]: each["error"] for each in after.get("recorded", []) if "error" in each}
    return [
        f"The step {step} failed: {shorten(error.get('message') or error['code'])}"
        for step, error in errors.items()
        if step not in known
    ]
