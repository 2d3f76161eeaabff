"""A step that follows a remote tool's task. The task is in its entry, so a later process goes on following it."""

from typing import TYPE_CHECKING

from runtime.steps.call_mcp_tool import task_in

if TYPE_CHECKING:
    from runtime.durable.journaled_step import JournaledStep

_LONGEST_PAUSE_SECONDS = 300


def pause_between_polls(server_seconds: float, waited_seconds: float) -> float:
    """For a run that leaves memory meanwhile. Each poll then costs a replay, and a page of the journal."""
    return max(server_seconds, min(waited_seconds / 10, _LONGEST_PAUSE_SECONDS))


def cancel_unwanted(steps: "list[JournaledStep]", is_suspended: bool) -> None:
    """Of steps that were waiting when their run ended, or when another branch ended a container around them."""
    for step in steps:
        if (kept := step.entry.get("task")) and not (is_suspended and _is_waited_for(step)):
            if connection := dict(step.servers).get(kept["server"]):
                step.cancel_task(connection, task_in(kept))
            step.journal.put_step(step.address, step.entry)


def _is_waited_for(step: "JournaledStep | None") -> bool:
    return step is None or (step.record.status == "waiting" and _is_waited_for(step.container))
