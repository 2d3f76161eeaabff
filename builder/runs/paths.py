"""The path that a run took, as the canvas colours it."""

from collections.abc import Iterable

from builder.templatetags.toolrail import elapsed
from runtime.document.jsontext import JsonObject


def path_of(steps: Iterable[JsonObject], some_dropped: bool = False) -> JsonObject:
    """By block and step name: the `status` of the step's last run that was not skipped, and its card's `label`."""
    turns: dict[tuple[str, str], list[JsonObject]] = {}
    for step in steps:
        turns.setdefault((step["block"], step["name"]), []).append(step)
    path: JsonObject = {}
    for (block, name), records in turns.items():
        ran = [record for record in records if record["status"] != "skipped"]
        label = elapsed(sum(record["durationMs"] for record in ran)) if ran else "skipped"
        if waiting := [record for record in ran if record["status"] == "waiting"]:
            # Other turns may have finished since, and their times would overlap.
            ran, label = waiting, f"waiting {elapsed(waiting[0]['durationMs'])}"
            label = f"{len(ran):,} {label}" if len(ran) > 1 else label
        elif ran and some_dropped and (len(records) > 1 or ran[0].get("turn") is not None):
            label = f"{len(ran):,}+ runs"
        elif len(ran) > 1:
            label = f"{len(ran):,} runs · {label}"
        path.setdefault(block, {})[name] = {"status": ran[-1]["status"] if ran else "skipped", "label": label}
    return path
