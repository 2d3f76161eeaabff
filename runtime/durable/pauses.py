"""Decides whether a durable run spends a pause in memory, or leaves and is replayed when the pause is over."""

import asyncio
import time
from typing import TYPE_CHECKING

from runtime.steps.waiting import Suspended

if TYPE_CHECKING:
    from runtime.durable.executor import JournalExecutor
    from runtime.durable.journaled_step import JournaledStep

# Each pass of a polling loop makes the next replay longer, so a pause must be worth that many times the last replay.
_PAUSE_PER_REPLAY = 20
_LONGEST_SLEEP_FOR_A_SLOW_REPLAY = 60.0
_SHORTEST_SUSPENSION_SECONDS = 0.05
_FIRST_NAP_SECONDS = 0.005
_LONGEST_NAP_SECONDS = 0.25
_TURNS_BETWEEN_STEPS = 5  # of the event loop, in which a branch that is between two steps comes to the next


def longest_in_memory(executor: "JournalExecutor", usual_seconds: float) -> float:
    if _is_leaving(executor):
        return _SHORTEST_SUSPENSION_SECONDS
    return max(usual_seconds, min(executor.replay_seconds * _PAUSE_PER_REPLAY, _LONGEST_SLEEP_FOR_A_SLOW_REPLAY))


async def sleep_until(step: "JournaledStep", until: float) -> None:
    """Raises Suspended for a long pause, but not while other branches are busy: it could then only wake after them."""
    executor, nap = step.executor, _FIRST_NAP_SECONDS
    try:
        while (left := until - executor.timer_time()) > 0:
            pause = min(left, step.seconds_left)
            if not step.leaves_memory_for(pause):
                executor.busy_steps.add(step)
            else:
                executor.busy_steps.discard(step)
                wake_at = time.time() + pause
                if _is_leaving(executor) or await _is_idle(executor):
                    raise Suspended(wake_at=wake_at)
            await asyncio.sleep(min(left, nap))
            nap = min(nap * 2, _LONGEST_NAP_SECONDS)
    finally:
        executor.busy_steps.discard(step)


def _is_leaving(executor: "JournalExecutor") -> bool:
    """A suspended branch cannot go on until the others have stopped too, so they must not hold it up."""
    return executor.has_suspended_branch or executor.is_handing_over


async def _is_idle(executor: "JournalExecutor") -> bool:
    begun = executor.steps_begun
    for _ in range(_TURNS_BETWEEN_STEPS):
        await asyncio.sleep(0)
    return not executor.busy_steps and executor.steps_begun == begun
