"""Counts of requests that all replicas keep together in Redis."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from typing import NamedTuple

from runtime.telemetry import metrics

logger = logging.getLogger(__name__)

WINDOW_SECONDS = 60
_ANSWER_SECONDS = 1
_LOOKS = 20
_PROBE_SECONDS = 1


class Count(NamedTuple):
    requests: int  # in this window, this one included
    seconds_left: float


Waiting = dict[str, list[asyncio.Future[Count | None]]]  # by bucket


class SharedCounts:
    """One exchange with Redis is under way at a time. The requests that arrive meanwhile share the next."""

    def __init__(self, url: str) -> None:
        # Only an installation that has Redis pays for the import.
        from redis.asyncio import Redis

        self._redis = Redis.from_url(url)
        self._waiting: Waiting = defaultdict(list)
        self._has_waiting = asyncio.Event()
        self._worker: asyncio.Task[None] | None = None
        self._is_up = True

    def start(self) -> None:
        self._worker = self._worker or asyncio.create_task(self._keep_counting())

    async def add_one(self, bucket: str) -> Count | None:
        """None while Redis does not answer. Only the requests that find that out wait for it."""
        if not self._is_up:
            return None
        self.start()
        counted: asyncio.Future[Count | None] = asyncio.get_running_loop().create_future()
        self._waiting[bucket].append(counted)
        self._has_waiting.set()
        return await counted

    async def _keep_counting(self) -> None:
        while True:
            self._has_waiting.clear()
            batch, self._waiting = self._waiting, defaultdict(list)
            try:
                await _in_time(asyncio.create_task(self._add(batch)))
                self._note(None)
            except Exception as error:
                self._note(error)
                for waiters in (*batch.values(), *self._waiting.values()):
                    for waiter in waiters:
                        _settle(waiter, None)
                self._waiting.clear()
            if not self._waiting:
                probe = asyncio.get_running_loop().call_later(_PROBE_SECONDS, self._has_waiting.set)
                await self._has_waiting.wait()
                probe.cancel()

    async def _add(self, batch: Waiting) -> None:
        commands = self._redis.pipeline(transaction=True)
        # Without a bucket it still writes, which a Redis that is full or read-only would refuse.
        for bucket, waiters in (batch or {"probe": []}).items():
            key = f"toolrail:rate:{hashlib.sha256(bucket.encode(errors='replace')).hexdigest()[:32]}"
            commands.set(key, 0, ex=WINDOW_SECONDS, nx=True)
            commands.incrby(key, len(waiters))
            commands.pttl(key)
        answers = await commands.execute()
        for waiters, total, left_ms in zip(batch.values(), answers[1::3], answers[2::3], strict=False):
            for number, waiter in enumerate(waiters, total - len(waiters) + 1):
                _settle(waiter, Count(number, left_ms / 1000))

    def _note(self, failure: Exception | None) -> None:
        if failure and self._is_up:
            cause = str(failure) or repr(failure)  # Redis leaves the cause out of an error's repr.
            logger.error("Redis does not answer (%s), so each process counts rate limits by itself.", cause)
        elif not failure and not self._is_up:
            logger.warning("Redis answers again, and rate limits are counted together.")
        self._is_up = failure is None
        metrics.reachable.labels("redis").set(self._is_up)


async def _in_time(exchange: asyncio.Task[None]) -> None:
    """In short waits, which a busy event loop stretches. One deadline would blame Redis for this process's own load."""
    try:
        for _ in range(_LOOKS):
            await asyncio.wait([exchange], timeout=_ANSWER_SECONDS / _LOOKS)
            if exchange.done():
                return exchange.result()
        raise TimeoutError
    finally:
        exchange.cancel()


def _settle(waiter: asyncio.Future[Count | None], count: Count | None) -> None:
    if not waiter.done():
        waiter.set_result(count)
