"""Lets a replayed expression see the time, UUIDs, variables, secrets and token that it saw the first time."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from runtime import clock
from runtime.document.jsontext import JsonObject
from runtime.durable.journal import Journal
from runtime.engine.plan import StepPlan
from runtime.steps.waiting import only_replays

if TYPE_CHECKING:
    from runtime.durable.journaled_step import JournaledStep

Outcome = TypeVar("Outcome")


async def evaluate(
    step: "JournaledStep", key: str, work: Callable[[JsonObject], Outcome], names: JsonObject
) -> Outcome:
    """`key` is where the journal has this evaluation's inputs, or is to have them."""
    inputs = step.journal.earlier.get(key) if step.earlier else None
    if inputs:
        names = names | {kind: inputs[kind] for kind in ("vars", "secrets") if kind in inputs}
        for secret in inputs.get("secrets", {}).values():
            step.run.masks.read(secret)
        if token := inputs.get("token"):
            names["caller"] = names["caller"] | {"scopedToken": token}
            step.run.masks.hide_minted(token)
    source = _StepClock(step.journal, key, inputs and inputs.get("now"))
    try:
        return await step.run.evaluate(partial(source.around, partial(work, names)), step.plan.slow)
    finally:
        if inputs is None and not only_replays.get() and (seen := _inputs_in(names, step.plan, source.time)):
            step.journal.put(key, seen)


def _inputs_in(names: JsonObject, plan: StepPlan, now: float | None) -> JsonObject:
    inputs: JsonObject = {} if now is None else {"now": now}
    for kind, *name in plan.values_read:
        values = names[str(kind)]
        inputs.setdefault(str(kind), {}).update({each: values[each] for each in name or values if each in values})
    if plan.reads_scoped_token:
        inputs["token"] = names["caller"]["scopedToken"]
    return inputs


class _StepClock:
    """The clock of one evaluation, which may start again on a thread."""

    def __init__(self, journal: Journal, key: str, seconds: float | None) -> None:
        self.time = seconds
        self._journal, self._key, self._count = journal, key, 0

    def around(self, work: Callable[[], Outcome]) -> Outcome:
        self._count, token = 0, clock.fixed.set(self)
        try:
            return work()
        finally:
            clock.fixed.reset(token)

    def now(self) -> float:
        self.time = self.time or time.time()
        return self.time

    def new_uuid(self) -> uuid.UUID:
        self._count += 1
        return self._journal.uuid_for(f"{self._key}.{self._count}")
