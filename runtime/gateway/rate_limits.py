"""The trigger's rate limit, counted in this process."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from runtime.access.caller import Caller
from runtime.gateway.catalog import LiveRelease
from runtime.gateway.refusals import Refusal

# Each has an allowance of its own, so that connecting never uses up a client's calls.
_COUNTED_APART = ("tools/call", "tools/list", "initialize", "notifications/initialized", "server/discover")


def who_is(caller: Caller, address: str) -> str:
    if caller.jwt_subject:
        return f"subject {caller.jwt_subject}"
    return f"key {caller.consumer}" if caller.consumer else f"address {address}"


class RateLimits:
    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, release: LiveRelease, caller: Caller, address: str, method: object) -> None:
        if not (per_minute := release.trigger.rate_limit_per_minute):
            return
        limit = RateLimitItemPerMinute(per_minute)
        bucket = (
            str(release.pipeline_id),
            str(method) if method in _COUNTED_APART else "other",
            who_is(caller, address),
        )
        if not self._limiter.hit(limit, *bucket):
            seconds = max(1, math.ceil(self._limiter.get_window_stats(limit, *bucket).reset_time - time.time()))
            message = f"Too many requests: the limit is {per_minute} a minute. Try again in {seconds} s."
            raise Refusal(429, message, {"Retry-After": str(seconds)})
