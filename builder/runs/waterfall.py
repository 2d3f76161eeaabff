"""Lays a run's steps out in time, each under its container."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from runtime.document.jsontext import JsonObject
from runtime.history.idle import idle_spans, is_a_wait
from runtime.steps.base import StepType
from runtime.steps.registry import step_types

LONG_MS = 5_000  # A shorter wait is drawn like any other step.
_MIN_WIDTH = 0.6
_SHARE_OF_A_WAIT = 0.4  # of the time that the run worked
_TURNS = {"forEach": "item", "loop": "pass", "retry": "attempt", "transaction": "attempt"}


@dataclass(frozen=True)
class CallRow:
    """One of an agent's model or tool calls. It is not a step, so it has no card and cannot be pinned."""

    call: JsonObject
    depth: int
    x: float
    width: float


@dataclass(frozen=True)
class Row:
    position: int  # in the run's list of steps
    step: JsonObject
    container: JsonObject | None
    depth: int
    is_container: bool
    x: float  # this and `width` are percentages of the run's length
    width: float
    calls: list[CallRow]

    @property
    def type(self) -> StepType | None:
        """None if its package has since been removed."""
        return step_types().get(self.step["type"])

    @property
    def is_long_wait(self) -> bool:
        return is_a_wait(self.step) and self.step["durationMs"] > LONG_MS

    @property
    def place(self) -> str:
        """The flow or iteration of its container that the step ran in, or "" for OnProcess."""
        flow, turn = str(self.step["flow"]), self.step["turn"]
        if self.container and turn is not None:
            return f"{_TURNS.get(self.container['type'], 'turn')} {turn + 1}"
        return {"onProcess": "", "onException": "OnException"}.get(flow, flow)


class _Axis:
    """Time as percentages, with each long wait drawn short. Three days would leave no room for anything else."""

    def __init__(self, steps: list[JsonObject]) -> None:
        length = max((step["startMs"] + step["durationMs"] for step in steps), default=0) or 1
        gaps = list(idle_spans(steps, length, LONG_MS))
        worked = max(length - sum(end - start for start, end in gaps), 1)
        drawn = worked * min(_SHARE_OF_A_WAIT, 1 / (len(gaps) or 1))
        self._times, self._places = [0.0], [0.0]
        for start, end in gaps:
            at = self._places[-1] + start - self._times[-1]
            self._times += [start, end]
            self._places += [at, at + drawn]
        self._places.append(self._places[-1] + length - self._times[-1])
        self._times.append(length)

    def place(self, milliseconds: float) -> float:
        after = min(bisect_right(self._times, milliseconds), len(self._times) - 1)
        (start, end), (low, high) = self._times[after - 1 : after + 1], self._places[after - 1 : after + 1]
        share = min(1, (milliseconds - start) / (end - start)) if end > start else 1
        return 100 * (low + share * (high - low)) / self._places[-1]


def waterfall(steps: list[JsonObject]) -> list[Row]:
    axis = _Axis(steps)
    inside = defaultdict[int | None, list[int]](list)
    for position, step in enumerate(steps):
        inside[step["parent"]].append(position)

    def bar_of(timed: JsonObject) -> tuple[float, float]:
        start, end = axis.place(timed["startMs"]), axis.place(timed["startMs"] + timed["durationMs"])
        width = max(_MIN_WIDTH, end - start)
        return min(start, 100 - width), width

    def rows_in(parent: int | None, depth: int) -> Iterator[Row]:
        # Steps of concurrent items and branches are interleaved in time, so group them to make them readable.
        flows = list(dict.fromkeys(steps[position]["flow"] for position in inside[parent]))
        order = {flow: rank for rank, flow in enumerate(flows)}
        for position in sorted(inside[parent], key=lambda at: (steps[at]["turn"] or 0, order[steps[at]["flow"]])):
            step = steps[position]
            calls = [CallRow(call, depth + 1, *bar_of(call)) for call in step.get("calls", ())]
            container = None if parent is None else steps[parent]
            yield Row(position, step, container, depth, position in inside or bool(calls), *bar_of(step), calls)
            if position in inside:
                yield from rows_in(position, depth + 1)

    return list(rows_in(None, 0))
