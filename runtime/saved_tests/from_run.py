"""Turns the record of a run into a test, and gives a test its new result."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from uuid import UUID

from runtime.access.identity import ANONYMOUS
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import Path, errors_in, shorten
from runtime.document.saved_tests import SavedTest
from runtime.engine.masking.masker import MASK, Masker
from runtime.engine.trace import time_text
from runtime.expressions.values import ABSENT
from runtime.saved_tests.hiding import hidden_like_history
from runtime.saved_tests.noted_requests import request_differences, request_in, with_requests_noted
from runtime.saved_tests.recorded_steps import WAS_CUT, Hide, NoTest, recording_of, steps_to_record
from runtime.saved_tests.replay import Replayed, Replayer
from runtime.saved_tests.results import Difference, differences, written
from runtime.saved_tests.subject import Subject
from runtime.saved_tests.verdicts import accepted, judge, judge_with_result

_NAME_LENGTH = 60
_RUN_AGAIN = "Run it in the Test tab, and save that run."


@dataclass(frozen=True)
class Values:
    """The installation's."""

    variables: Mapping[str, str]
    secret_names: Collection[str]
    masker: Masker


def saved_test_from_run(
    subject: Subject, run_id: UUID, detail: JsonObject, gateway: str, values: Values, is_same_tool: bool = False
) -> JsonObject:
    """`detail` is what history has of the run. The test passes, and its result and its requests are the run's.

    `is_same_tool` says that the tool is known not to have changed since the run.
    """
    _require_whole(detail)
    _require_runnable(subject)
    credentials = detail.get("credentials", {})
    caller = {
        "id": None if credentials.get("id") == ANONYMOUS else credentials.get("id"),
        "consumer": credentials.get("key"),
        "claims": credentials.get("claims") or None,
        "scopes": credentials.get("scopes"),
        "gateway": gateway if gateway == "internal" else None,
    }

    def test_with(hidden: Hide) -> JsonObject:
        test = {
            "name": _free_name(subject, hidden(detail["arguments"])),
            "arguments": hidden(detail["arguments"]),
            "calledAs": _called_as(subject, detail, hidden),
            "caller": {key: values.masker.value(value) for key, value in caller.items() if value is not None},
            **_surroundings(subject, run_id, detail, values, hidden),
        }
        return {key: value for key, value in test.items() if value}

    with Replayer() as replayer:
        # Masked again, for a secret that has been set since the run, and then for a path marked sensitive since.
        trace = replayer.replay(subject, SavedTest.model_validate(test_with(values.masker.value))).trace
        test = test_with(hidden := partial(hidden_like_history, values.masker, trace))
        for other in subject.source.get("tests", []):
            if all(other.get(key) == test.get(key) for key in ("now", "arguments", "caller")):
                raise NoTest(f'This run is already the test "{other["name"]}".')
        test["expect"] = _result_like(hidden(detail["reply"]), replayer, subject, test, bool(detail["stepsDropped"]))
        if not is_same_tool:
            _require_same_requests(replayer, subject, SavedTest.model_validate(test), steps_to_record(detail))
        test = with_requests_noted(replayer, subject, test, values.masker)
        if not (verdict := judge(replayer, subject, test)).passed:
            raise NoTest(f"The {subject.kind} gives another result each time it is replayed. {verdict.reasons[0]}")
    return test


def with_new_recordings(
    subject: Subject, test: JsonObject, run_id: UUID, detail: JsonObject, values: Values
) -> JsonObject:
    """`detail` is of a run that has just made the test's call. What the test sends and expects stays."""
    surroundings = _surroundings(subject, run_id, detail, values, values.masker.value)
    test = {key: value for key, value in (test | surroundings).items() if value or key not in surroundings}
    with Replayer() as replayer:
        if obstacle := replayer.replay(subject, SavedTest.model_validate(test)).obstacle:
            cause = "The run had too many steps to keep." if detail["stepsDropped"] else "It cannot be replayed."
            raise NoTest(f"{cause} {obstacle}")
        return with_requests_noted(replayer, subject, test, values.masker)


def with_new_variables(subject: Subject, test: JsonObject, values: Values) -> JsonObject:
    """With the installation's values of the variables that the tool has come to read."""
    _require_runnable(subject)
    variables = _variables(subject, values, only_required=True) | test.get("vars", {})
    return test | {"vars": variables} if variables else test


def with_new_result(subject: Subject, test: JsonObject, values: Values) -> JsonObject:
    """It also takes up the variables that the tool has come to read."""
    test = with_new_variables(subject, test, values)
    with Replayer() as replayer:
        verdict = judge_with_result(replayer, subject, test)
    if verdict.actual is None:
        raise NoTest(f"The test has no result to accept. {verdict.reasons[0]}")
    return accepted(test, verdict)


def _surroundings(subject: Subject, run_id: UUID, detail: JsonObject, values: Values, hidden: Hide) -> JsonObject:
    """The keys of a test that stand in for the installation, the clock and the other systems."""
    return {
        "vars": _variables(subject, values),
        "unsetSecrets": [name for name in subject.names_read("secrets") if name not in values.secret_names],
        "now": time_text((run_id.int >> 80) / 1000),
        "recorded": [recording_of(step, detail, hidden) for step in steps_to_record(detail)],
    }


def _require_whole(detail: JsonObject) -> None:
    if not detail.get("payloads"):
        raise NoTest("The run's values were not recorded. Turn on Record payloads, or run it in the Test tab.")
    for key, noun in (("arguments", "input"), ("credentials", "caller"), ("reply", "result")):
        if key in detail.get("cut", ()):
            raise NoTest(f"The run's {noun} {WAS_CUT}")
    if "arguments" not in detail or "content" not in detail.get("reply", {}):
        raise NoTest("The run has no result, because it was refused, cancelled or interrupted, or has not ended.")


def _require_runnable(subject: Subject) -> None:
    if errors := errors_in(subject.compiled.problems):
        raise NoTest(f"The draft's {subject.kind} has an error, so it cannot run. {errors[0].message}")


def _require_same_requests(replayer: Replayer, subject: Subject, test: SavedTest, steps: list[JsonObject]) -> None:
    """Otherwise the draft's request would be noted beside the answer to the run's. `steps` match the recordings."""
    replayed, other = (replayer.replay(subject, test, seed) for seed in (0, 1))
    for key, played in replayed.played.items():
        if (step := steps[played.position]).get("pinned"):
            continue
        if "settings" in step.get("cut", ()):
            raise NoTest(f"History has only part of what the step {played.place} sent. {_RUN_AGAIN}")
        sent = request_in(replayed, played.asked)
        then = replace(played.asked, settings=step.get("settings"), message=step.get("input"))
        by_chance = differences(sent, request_in(other, other.played[key].asked)) if key in other.played else ()
        varying = {each.path for each in by_chance}
        for difference in request_differences(request_in(replayed, then), sent):
            if not _is_within(difference, varying):
                change = "{} was {}, and is now {}.".format(difference.place, *difference.shown)
                raise NoTest(f"The step {played.place} now sends another request: {change} {_RUN_AGAIN}")


def _is_within(difference: Difference, paths: Collection[Path]) -> bool:
    return any(difference.path[:length] in paths for length in range(1, len(difference.path) + 1))


def _variables(subject: Subject, values: Values, only_required: bool = False) -> dict[str, str]:
    names = sorted(values.variables) if subject.reads_any_variable else subject.names_read("vars", only_required)
    return {name: values.masker.text(values.variables[name]) for name in names if name in values.variables}


def _called_as(subject: Subject, detail: JsonObject, hidden: Hide) -> Json:
    """So that a new name or URI does not change the result of a flow that reads it."""
    is_read, asked_for = re.search(r"\btool\.name\b", subject.source_text), detail.get("askedFor")
    if subject.kind == "resource":
        # Its URI holds the arguments, so a test that kept it needlessly would not follow a change to them.
        return hidden(asked_for) if is_read else None
    return asked_for or (subject.source["name"] if is_read else None)


def _free_name(subject: Subject, arguments: JsonObject) -> str:
    described = ", ".join(f"{key}: {as_text(value)}" for key, value in arguments.items())
    stem = shorten(" ".join(re.sub(r"[\x00-\x1f]", " ", described).split()), _NAME_LENGTH) or "No arguments"
    taken = {test["name"] for test in subject.source.get("tests", [])}
    names = (f"{stem} ({count})" if count > 1 else stem for count in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _result_like(
    reply: JsonObject, replayer: Replayer, subject: Subject, source: JsonObject, is_cut: bool
) -> JsonObject:
    """The replay's result, which may differ from the run's only where the clock, chance or a secret decides it."""
    test = SavedTest.model_validate(source)
    replayed = replayer.replay(subject, test)
    if replayed.obstacle:
        cause = "History has only some of the run's steps." if is_cut else "The draft does not repeat this run."
        raise NoTest(f"{cause} {replayed.obstacle}")
    actual = _written(replayed)
    found = [each for each in differences(written(reply), actual) if not _is_only_masked(each)]
    if found:
        varying = {each.path for each in differences(actual, _written(replayer.replay(subject, test, seed=1)))}
        for difference in found:
            if not _is_within(difference, varying):
                raise NoTest(_not_repeated(subject.kind, difference, actual, reply))
    return actual


def _not_repeated(kind: str, difference: Difference, actual: JsonObject, reply: JsonObject) -> str:
    change = "{} was {}, and is now {}.".format(difference.place, *difference.shown)
    if actual.get("isError") and not reply.get("isError"):
        change = f"it fails with {shorten(actual.get('text', 'an error')).rstrip('.')}."
    return (
        f"The draft does not repeat this run: {change} "
        f"The {kind} or a variable has changed since, or the {kind} depends on what a test does not have: "
        f"a header, a secret, a value that history shows as {MASK}, or the run's own UUIDs."
    )


def _written(replayed: Replayed) -> JsonObject:
    return written(replayed.result.as_json())


def _is_only_masked(difference: Difference) -> bool:
    """History hides more than a reply does, such as a minted token."""
    if not isinstance(difference.expected, str) or MASK not in difference.expected or difference.actual is ABSENT:
        return False
    if difference.actual == MASK:
        return True  # A recording hides all of an Authorization header, and a reply that quotes it only the token.
    first, *_, last = difference.expected.split(MASK)
    return (text := as_text(difference.actual)).startswith(first) and text.endswith(last)
