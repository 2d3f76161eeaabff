"""Runs saved tests and says how each went."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from threading import Lock

from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.kinds import operations_of, split_name
from runtime.document.problems import errors_in, first_few, shorten
from runtime.document.saved_tests import SavedTest
from runtime.saved_tests.assertions import failed_assertions
from runtime.saved_tests.noted_requests import (
    ChangedRequest,
    changed_requests,
    early_writes,
    unasked_questions,
    unsent_requests,
    with_answers_before,
)
from runtime.saved_tests.replay import Replayed, Replayer
from runtime.saved_tests.results import Difference, result_differences, written
from runtime.saved_tests.subject import Subject

_MOST_DIFFERENCES = 20
_MOST_REMEMBERED = 10_000
_MOST_STEPS_NAMED = 5
# By a digest of all that a test's result depends on.
_passed: "OrderedDict[bytes, Verdict]" = OrderedDict()
_lock = Lock()


@dataclass(frozen=True)
class Verdict:
    tool: str  # the qualified name, so it may be that of a resource or a prompt
    name: str
    seconds: float = 0
    faults: tuple[str, ...] = ()  # whatever is wrong apart from the result and the requests
    differences: tuple[Difference, ...] = ()  # the first ones between the expected result and the actual
    expected: JsonObject | None = None
    actual: JsonObject | None = None  # only of a test that failed, and whose call ran to its end
    has_more_differences: bool = False
    lacks_recording: bool = False
    needs_arguments: bool = False  # the tool refuses the test's, and the test is not about that
    changed_requests: tuple[ChangedRequest, ...] = ()
    lacks_variables: tuple[str, ...] = ()  # that the tool reads, which may be all that is wrong with those requests
    unsent: tuple[tuple[int, str], ...] = ()  # the position and step of each recording whose request is no longer made
    unasked: tuple[int, ...] = ()  # the positions of the answers that are no longer asked for, which is also a fault
    early: tuple[tuple[int, int], ...] = ()  # as `early_writes` gives them, and also a fault
    untested: tuple[str, ...] = ()  # the steps whose outputs were made up

    @property
    def kind(self) -> str:
        return split_name(self.tool)[0]

    @property
    def passed(self) -> bool:
        return not (self.faults or self.differences or self.changed_requests or self.unsent)

    @property
    def needs_recording(self) -> bool:
        return self.lacks_recording or bool(self.changed_requests)

    @property
    def can_be_accepted(self) -> bool:
        return bool(self.differences or self.unsent or self.skips_a_person)

    @property
    def skips_a_person(self) -> bool:
        """That is accepted only test by test, by someone who has read the reason."""
        return bool(self.unasked or self.early)

    @property
    def turns_into_error(self) -> bool:
        return bool(self.actual and self.actual.get("isError") and not (self.expected or {}).get("isError"))

    @property
    def unsent_reason(self) -> str:
        steps = list(dict.fromkeys(step for _, step in self.unsent))
        return f"A request that was recorded is no longer sent, by {_named(steps)}." if steps else ""

    @property
    def variables_reason(self) -> str:
        names = self.lacks_variables
        return f"The test has no value for the variable{'s' * (len(names) > 1)} {', '.join(names)}." if names else ""

    @property
    def notes(self) -> list[str]:
        if not self.untested:
            return []
        return [f"It does not test {_named(self.untested)}, whose output was pinned or written by hand."]

    @property
    def reasons(self) -> list[str]:
        reasons = [*self.changed_requests, self.variables_reason, *self.faults, self.unsent_reason, *self.differences]
        return [str(reason) for reason in reasons if reason]


def _named(steps: Sequence[str]) -> str:
    return f"the step{'s' * (len(steps) > 1)} {first_few(steps, _MOST_STEPS_NAMED)}"


def verify(
    document: JsonObject, tool_name: str | None = None, test_name: str | None = None, afresh: bool = False
) -> list[Verdict]:
    """Unless `afresh`, a test that has passed in this process is not run again until it or its tool changes."""
    tested = (Subject(document, source, kind.name) for kind, source in operations_of(document) if source.get("tests"))
    if not (subjects := [subject for subject in tested if tool_name in (None, subject.name)]):
        return []
    with Replayer() as replayer:
        return [
            _verdict(replayer, subject, test, afresh)
            for subject in subjects
            for test in subject.source["tests"]
            if test_name in (None, test["name"])
        ]


def failures_in(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if not verdict.passed]


def _verdict(replayer: Replayer, subject: Subject, source: JsonObject, afresh: bool) -> Verdict:
    key = hashlib.sha256(subject.digest + compact_json(source).encode()).digest()
    if not afresh and (known := _passed.get(key)):
        return known
    verdict = judge(replayer, subject, source)
    with _lock:
        _passed.pop(key, None)
        if verdict.passed:
            _passed[key] = verdict
            if len(_passed) > _MOST_REMEMBERED:
                _passed.popitem(last=False)
    return verdict


def judge(replayer: Replayer, subject: Subject, source: JsonObject) -> Verdict:
    verdict = judge_with_result(replayer, subject, source)
    return replace(verdict, expected=None, actual=None) if verdict.passed else verdict


def judge_with_result(replayer: Replayer, subject: Subject, source: JsonObject) -> Verdict:
    """Its `actual` is set for a test that passes, too."""
    test, started = SavedTest.model_validate(source), time.monotonic()
    verdict = Verdict(subject.name, test.name)
    if errors := errors_in(subject.compiled.problems):
        return replace(verdict, faults=(f"The {subject.kind} has an error, so it cannot run. {errors[0].message}",))
    replayed = replayer.replay(subject, test)
    changed = tuple(changed_requests(replayer, subject, test, replayed))
    lacking = tuple(name for name in subject.names_read("vars", only_required=True) if name not in test.variables)
    verdict = replace(
        verdict, changed_requests=changed, lacks_variables=lacking if changed else (), untested=tuple(replayed.untested)
    )
    if replayed.obstacle:
        verdict = replace(verdict, faults=(replayed.obstacle,), lacks_recording=replayed.lacks_recording)
    elif not changed:  # A result that comes of the answer to another request means nothing.
        verdict = _with_result(verdict, test, replayed, source)
    return replace(verdict, seconds=time.monotonic() - started)


def accepted(test: JsonObject, verdict: Verdict) -> JsonObject:
    """The test, expecting the verdict's result, and without the recordings that are no longer asked for."""
    unsent = {position for position, _ in verdict.unsent}.union(verdict.unasked)
    if not (unsent or verdict.early):
        return test | {"expect": verdict.actual}
    recorded = list(test["recorded"])
    for position, count in verdict.early:
        recorded[position] = with_answers_before(recorded[position], count)
    test = test | {"recorded": [each for at, each in enumerate(recorded) if at not in unsent]}
    return test | {"expect": verdict.actual} if verdict.differences else test


def _with_result(verdict: Verdict, test: SavedTest, replayed: Replayed, source: JsonObject) -> Verdict:
    actual = written(replayed.result.as_json())
    found = result_differences(test.expect, actual) if test.expect else iter(())
    unasked, early = tuple(unasked_questions(test, replayed)), early_writes(test, replayed)
    judged = replace(
        verdict,
        faults=(*_skipped_people(test, unasked, sorted(early)), *_faults(test, replayed, actual)),
        unasked=unasked,
        early=tuple(early.items()),
        differences=tuple(islice(found, _MOST_DIFFERENCES)),
        has_more_differences=any(found),
        unsent=tuple((position, test.recorded[position].step) for position in unsent_requests(test, replayed)),
        expected=source.get("expect"),
        actual=actual,
    )
    is_about_arguments = "invalid_arguments" in compact_json([source.get("expect"), test.assertions])
    if judged.passed or not replayed.refuses_arguments or is_about_arguments:
        return judged
    # Accepting this result would leave a test that never reaches the flow.
    headline, *lines = actual.get("text", "invalid_arguments").splitlines()
    faults = "; ".join(line.removeprefix("- ") for line in lines) or headline
    fault = f"The {verdict.kind} no longer takes this test's arguments. {faults}"
    return replace(verdict, faults=(fault,), needs_arguments=True)


def _skipped_people(test: SavedTest, unasked: Sequence[int], early: Sequence[int]) -> Iterator[str]:
    if steps := list(dict.fromkeys(test.recorded[position].step for position in unasked)):
        yield f"The test expects a person to be asked by {_named(steps)}, and the flow now goes on without that."
    elif steps := list(dict.fromkeys(test.recorded[position].step for position in early)):
        yield f"The test expects a person to answer before {_named(steps)}, and the flow no longer waits for that."


def _faults(test: SavedTest, replayed: Replayed, actual: JsonObject) -> Iterator[str]:
    if replayed.result.is_error and not test.expect and not test.assertions:
        yield f"The call failed: {shorten(actual.get('text') or compact_json(actual))}"
    yield from failed_assertions(test, replayed)
