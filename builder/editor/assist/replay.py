"""Rebuilds, from the record of a test run, what a step of the draft would see.

The draft may have changed since, so the way to each value follows the draft and only the values come from the record.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from runtime.document.blocks import ON_EXCEPTION, Block, PlacedStep
from runtime.document.jsontext import Json, JsonObject
from runtime.engine.references import Viewpoint, handles_errors, type_of
from runtime.engine.trace import time_text
from runtime.expressions.values import ABSENT
from runtime.steps.approval import Approval
from runtime.steps.for_each import ForEach


@dataclass(frozen=True, eq=False)
class RecordedStep:
    """One turn of one step."""

    facts: JsonObject
    parent: "RecordedStep | None"

    @property
    def lineage(self) -> Iterator["RecordedStep"]:
        ran: RecordedStep | None = self
        while ran:
            yield ran
            ran = ran.parent

    @property
    def status(self) -> str:
        return str(self.facts["status"])

    def get(self, key: str) -> Json:
        return self.facts.get(key, ABSENT)


class Replay:
    """Inside a loop it follows the last turn in which the step failed, or else the first in which it ran."""

    def __init__(self, record: JsonObject | None, block: Block, step: PlacedStep) -> None:
        self.record = record
        self._block = block
        self._all = _turns_of(record or {}, block.key)
        self._turns: dict[RecordedStep | None, int | None] = {}  # the one that is followed, by container
        self._by_name: dict[str, list[RecordedStep]] = {}
        for ran in self._all:
            self._by_name.setdefault(ran.facts["name"], []).append(ran)
        if anchor := next(self._anchors(step), None):
            self._turns = {ran.parent: ran.facts["turn"] for ran in anchor.lineage}

    def of(self, step: PlacedStep) -> RecordedStep | None:
        return next((ran for ran in reversed(self._by_name.get(step.name, [])) if self._is_followed(ran)), None)

    def count(self, step: PlacedStep) -> int:
        return len(self._by_name.get(step.name, []))

    @property
    def began(self) -> float:
        """A run's id starts with its time in milliseconds."""
        return (UUID(self.record["id"]).int >> 80) / 1000 if self.record else 0

    @property
    def arguments(self) -> Json:
        """The first step's input has the schema's defaults filled in, which the arguments as sent do not."""
        if self._all:
            return self._all[0].get("input")
        return ABSENT if self._block.kind == "subflow" else (self.record or {}).get("arguments", ABSENT)

    def names_at(self, viewpoint: Viewpoint) -> JsonObject:
        """`message`, and those of `item`, `index`, `previous` and `error` that the record has."""
        names: JsonObject = {"message": self.arguments}
        for step in viewpoint.step.lineage:
            self._enter(names, step.container, step.flow, handles_errors(step))
            self._pass(names, self._steps_in(step.container, step.flow)[: step.position])
        if viewpoint.inside:
            container, kind = viewpoint.step, type_of(viewpoint.step)
            for flow in kind.flows[:1]:
                self._enter(names, container, flow, "error" in kind.names_after_flow)
                if "previous" in kind.names_after_flow:
                    self._pass(names, self._steps_in(container, flow))
                    names["previous"] = names["message"]
        if "response" in viewpoint.names and (ran := self.of(viewpoint.step)):
            names["response"] = _page_of(ran)
        return {name: value for name, value in names.items() if value is not ABSENT}

    def _anchors(self, step: PlacedStep) -> Iterator[RecordedStep]:
        """Turns to follow, the best first. A step that is new goes by the nearest one before it or around it."""
        for each in reversed(step.lineage):
            for near in reversed(self._steps_in(each.container, each.flow)[: each.position + 1]):
                turns = self._by_name.get(near.name, [])
                yield from (ran for ran in reversed(turns) if ran.status == "failed")
                yield from sorted(turns, key=lambda ran: ran.status == "skipped")

    def _enter(self, names: JsonObject, container: PlacedStep | None, flow: str, after_failure: bool) -> None:
        holder = self.of(container) if container else None
        inside = [ran for ran in self._all if ran.parent is holder] if holder or not container else []
        if after_failure:
            error = _error_among(inside, self.began)
            names["error"] = error
            names["message"] = error if error is ABSENT else {k: v for k, v in error.items() if k != "details"}
        elif container and type_of(container) is Approval:
            names["message"] = inside[0].get("input") if inside else ABSENT
        elif container and "item" in type_of(container).names_in_flows:
            turn = (self._turns.setdefault(holder, 0) or 0) if holder else 0
            outputs = [ran.get("output") for ran in inside if ran.facts["turn"] == turn - 1 and "output" in ran.facts]
            first_input = next((ran.get("input") for ran in inside if ran.facts["turn"] == turn), ABSENT)
            names |= {"index": turn, "previous": outputs[-1] if outputs else {}}
            if type_of(container) is ForEach:
                if first_input is ABSENT and holder and not inside:
                    # With no steps inside it yet, its output was its items.
                    first_input = next(iter(holder.facts.get("output") or []), ABSENT)
                names["item"] = names["message"] = first_input
                if container.source.get("with", {}).get("concurrency", 1) != 1:
                    names["previous"] = {}
            else:
                names.setdefault("item", names["message"])
                names["message"] = first_input if turn else names["message"]

    def _pass(self, names: JsonObject, steps: list[PlacedStep]) -> None:
        for step in steps:
            ran = self.of(step)
            is_passed_over = ran and (
                ran.status == "skipped" or (ran.status == "failed" and step.source.get("continueOnError"))
            )
            if not step.source.get("disabled") and not is_passed_over:
                names["message"] = ran.get("output") if ran else ABSENT

    def _steps_in(self, container: PlacedStep | None, flow: str) -> list[PlacedStep]:
        return [step for step in self._block.steps if step.container is container and step.flow == flow]

    def _is_followed(self, ran: RecordedStep) -> bool:
        return all(self._turns.get(each.parent, each.facts["turn"]) == each.facts["turn"] for each in ran.lineage)


def _turns_of(record: JsonObject, block_key: str) -> list[RecordedStep]:
    """Of a subflow that was called several times, only the first call's."""
    own = [(place, facts) for place, facts in enumerate(record.get("steps", [])) if facts["block"] == block_key]
    found: dict[int, RecordedStep] = {}
    for place, facts in own:
        if facts["parent"] in found or facts["parent"] == own[0][1]["parent"]:
            found[place] = RecordedStep(facts, found.get(facts["parent"]))
    return list(found.values())


def _page_of(ran: RecordedStep) -> Json:
    """What an HTTP step was answered, unless it has joined its pages into one list."""
    answer = (ran.facts.get("error") or {}).get("details") or ran.get("output")
    return answer if isinstance(answer, dict) and "body" in answer and "truncated" not in answer else ABSENT


def _error_among(turns: list[RecordedStep], run_began: float) -> Json:
    failed = [ran for ran in turns if ran.facts.get("error") and ran.facts["flow"] != ON_EXCEPTION]
    if not failed:
        return ABSENT
    handed = next((ran.get("input") for ran in turns if ran.facts["flow"] == ON_EXCEPTION), None)
    at = handed.get("timestamp") if isinstance(handed, dict) else time_text(run_began)
    error = failed[-1].facts["error"]
    described = {key: error.get(key) for key in ("code", "message", "step")}
    return described | {"timestamp": at, "details": error.get("details", {})}
