"""When a run only waited, as the steps in its record show."""

from collections.abc import Iterator

from runtime.document.jsontext import JsonObject

WAITING_TYPES = ("ask", "approval", "wait")


def is_a_wait(step: JsonObject) -> bool:
    """A step of another type can wait too, as when it follows a remote tool's task."""
    return bool(step["status"] == "waiting" or (step["type"] in WAITING_TYPES and step["status"] != "skipped"))


def idle_spans(steps: list[JsonObject], length_ms: float, longer_than_ms: float) -> Iterator[tuple[float, float]]:
    """The start and end of each time in which no step worked. Only a run with a step that waits has any."""
    if not any(is_a_wait(step) or "taskWaitsMs" in step for step in steps):
        return
    containers, spans = {step["parent"] for step in steps}, list[tuple[float, float]]()
    for position, step in enumerate(steps):
        works = position not in containers and not is_a_wait(step)
        spans += _working_spans(step) if works else [(step["startMs"], step["startMs"])]
    busy_until = 0.0
    for start, end in [*sorted(spans), (length_ms, length_ms)]:
        if start - busy_until > longer_than_ms:
            yield busy_until, start
        busy_until = max(busy_until, end)


def _working_spans(step: JsonObject) -> Iterator[tuple[float, float]]:
    """All of its time, but for following remote tasks."""
    start = step["startMs"]
    for waited_from, waited_until in sorted(step.get("taskWaitsMs", ())):
        if waited_from > start:
            yield start, waited_from
        start = max(start, waited_until)
    yield start, max(start, step["startMs"] + step["durationMs"])
