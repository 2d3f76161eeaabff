"""Turns the steps in the record of a run into recordings."""

import re
from collections.abc import Callable

from runtime.document import limits
from runtime.document.decimal_paths import decimal_paths, stand_in_output
from runtime.document.jsontext import Json, JsonObject
from runtime.saved_tests.answers import recorded_answer
from runtime.saved_tests.recordings import place_of
from runtime.saved_tests.results import written
from runtime.steps.registry import step_types

WAS_CUT = "was too large for history, which cut it. Make the test from a run with less data."
_TIMED_OUT = re.compile(r"The tool did not finish within \d+ ms\.")

Hide = Callable[[Json], Json]


class NoTest(Exception):
    """Says why."""


def steps_to_record(detail: JsonObject) -> list[JsonObject]:
    steps, found = detail["steps"], []
    # A Transaction that was repeated after a conflict runs only once in a test.
    last_turns = {step["parent"]: step["turn"] for step in steps if _is_in_transaction(step, steps)}
    # Where one step cut another short, it mattered how long each took.
    is_timed = any(map(_was_stopped, steps))
    for step in steps:
        if step["status"] == "skipped" or not _is_replayed(step):
            continue
        lineage, error = _lineage_of(step, steps), step.get("error", {})
        if any(each["turn"] != last_turns.get(each["parent"], each["turn"]) for each in lineage):
            continue
        if any(_is_replayed(each) and not _answer_of(each) for each in lineage[:-1]):
            continue  # A container's recording stands for its flows too.
        if error.get("code") == "expression_error" and error.get("step", step["name"]) == step["name"]:
            continue  # Its settings failed, so it never ran.
        # The time that a person took may decide which of two answers came first, or what the clock said afterwards.
        takes_time = (is_timed or _answer_of(step)) and not _was_stopped(step)
        found.append(step | ({"afterMs": min(step["durationMs"], limits.WAITING_SECONDS * 1000)} if takes_time else {}))
    return found


def recording_of(step: JsonObject, detail: JsonObject, hidden: Hide) -> JsonObject:
    place = place_of((each["block"], each["name"], each["turn"]) for each in _lineage_of(step, detail["steps"]))
    if {"output", "outputDecimals", "error"} & set(step.get("cut", ())):
        raise NoTest(f"What the step {place} gave {WAS_CUT}")
    recording: JsonObject = {"step": place.step, **({"turns": place.turns} if place.turns else {})}
    recording |= {key: step[key] for key in ("pinned", "afterMs") if key in step}
    outcome = _outcome_of(step, detail)
    recording |= {key: hidden(value) for key, value in outcome.items()}
    if "answer" in outcome:  # A sensitive value may be the same word.
        recording["answer"] = recording["answer"] | {"outcome": outcome["answer"]["outcome"]}
    return recording


def _is_in_transaction(step: JsonObject, steps: list[JsonObject]) -> bool:
    return step["parent"] is not None and steps[step["parent"]]["type"] == "transaction"


def _is_replayed(step: JsonObject) -> bool:
    step_type = step_types().get(step["type"])
    return bool(step.get("pinned") or (step_type and step_type.reaches_outside))


def _answer_of(step: JsonObject) -> JsonObject | None:
    """A step with an answer still runs in a test, and so does its notify flow."""
    step_type = step_types().get(step["type"])
    return recorded_answer(step) if step_type and step_type.waits_for_person and not step.get("pinned") else None


def _was_stopped(step: JsonObject) -> bool:
    message = step.get("error", {}).get("message", "")
    return step["status"] in ("cancelled", "running") or bool(_TIMED_OUT.search(message))


def _outcome_of(step: JsonObject, detail: JsonObject) -> JsonObject:
    if answer := _answer_of(step):
        return {"answer": answer}
    if _was_stopped(step):
        return {"unfinished": True}
    if "error" in step:
        return {"error": {key: value for key, value in step["error"].items() if key != "step"}}
    if "output" not in step:
        return {"reply": written(detail["reply"])}
    paths = step.get("outputDecimals", [])
    # An empty list says that texts which look like a SQL step's decimals are not.
    if paths or decimal_paths(stand_in_output(step["output"], None, step["type"])):
        return {"output": step["output"], "decimals": paths}
    return {"output": step["output"]}


def _lineage_of(step: JsonObject, steps: list[JsonObject]) -> list[JsonObject]:
    """Its containers from the outermost in, and then itself."""
    lineage = [step]
    while (parent := lineage[-1]["parent"]) is not None:
        lineage.append(steps[parent])
    return lineage[::-1]
