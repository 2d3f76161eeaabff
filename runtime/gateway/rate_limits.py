"""The trigger's rate limit. A caller's minute begins with its first request."""

import math
import time
from collections import OrderedDict

from runtime.access.caller import Caller
from runtime.access.identity import ANONYMOUS
from runtime.gateway.catalog import LiveRelease
from runtime.gateway.refusals import Refusal
from runtime.gateway.shared_counts import WINDOW_SECONDS, Count, SharedCounts

# Each has an allowance of its own, so that connecting never uses up a client's calls.
_COUNTED_APART = (
    *("tools/call", "tools/list", "initialize", "notifications/initialized", "server/discover"),
    *("resources/read", "resources/list", "resources/templates/list", "prompts/get", "prompts/list"),
    *("completion/complete", "tasks/get", "tasks/update", "tasks/cancel"),
)


def who_is(caller: Caller, address: str) -> str:
    """Whose allowance a request uses. A caller that was made up in the editor never uses a real one's."""
    who = f"address {address}" if caller.id == ANONYMOUS else caller.id
    return f"test {who}" if caller.is_test else who


class RateLimits:
    """Counts in this process too when replicas count together, so that it is ready when Redis is not."""

    def __init__(self, shared: SharedCounts | None = None) -> None:
        self._shared = shared
        # The `limits` package would scan every caller's window a hundred times a second, each time on a new thread.
        self._windows = OrderedDict[str, tuple[int, float]]()  # the count and the end, the oldest first

    async def count(self, release: LiveRelease, caller: Caller, address: str, method: object) -> None:
        if not (per_minute := release.trigger.rate_limit_per_minute):
            return
        bucket = f"{release.pipeline_id} {method if method in _COUNTED_APART else 'other'} {who_is(caller, address)}"
        await self.count_in(bucket, per_minute)

    async def count_in(self, bucket: str, per_minute: int) -> None:
        count = self._count_here(bucket)
        if self._shared:
            count = await self._shared.add_one(bucket) or count
        if count.requests > per_minute:
            seconds = max(1, math.ceil(count.seconds_left))
            message = f"Too many requests: the limit is {per_minute} a minute. Try again in {seconds} s."
            raise Refusal(429, message, {"Retry-After": str(seconds)})

    def _count_here(self, bucket: str) -> Count:
        now, windows = time.monotonic(), self._windows
        while windows and next(iter(windows.values()))[1] <= now:
            windows.popitem(last=False)
        requests, ends_at = windows.get(bucket) or (0, now + WINDOW_SECONDS)
        windows[bucket] = requests + 1, ends_at
        return Count(requests + 1, ends_at - now)
