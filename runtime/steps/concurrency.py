import asyncio
from collections.abc import Awaitable, Callable, Iterable

from runtime.outbound import writes
from runtime.steps import waiting
from runtime.steps.base import StepError
from runtime.steps.waiting import Suspended


async def run_together(jobs: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """Runs jobs concurrently. The first failure cancels the others, and is raised once they have stopped.

    A job that must wait lets the others go on. The step waits too, once each of them has ended or is waiting.

    This does not use TaskGroup, because before Python 3.13 that loses a cancellation that coincides with a failure.
    """
    failures: list[Exception] = []
    suspended: list[Suspended] = []

    def stop_others() -> None:
        for task in tasks:
            if task is not asyncio.current_task() and not task.cancelling():
                task.cancel()

    async def watched(job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Suspended as suspension:
            suspended.append(suspension)
        except Exception as failure:
            failures.append(failure)
            # A job that was cancelled while it was being replayed would forget the writes that it had made.
            if not waiting.only_replays.get():
                if caught_up := waiting.caught_up.get():
                    await caught_up.wait()
                stop_others()

    with writes.watch() as made:
        tasks = [asyncio.create_task(watched(job)) for job in jobs]
    try:
        if tasks:
            await asyncio.wait(tasks)
    except asyncio.CancelledError:
        stop_others()
        await asyncio.wait(tasks)
        raise
    if failures:
        # A write that was cancelled in flight may still take effect.
        raise (
            failures[0].with_unknown_outcome()
            if isinstance(failures[0], StepError) and made.has("unknown")
            else failures[0]
        )
    if suspended:
        raise Suspended.joined(suspended)
