import asyncio
import time
import uuid

from runtime.gateway.shared_counts import SharedCounts


def test_a_process_that_is_too_busy_to_listen_does_not_take_redis_for_down(redis_url):
    async def count_on_a_busy_loop():
        counts = SharedCounts(redis_url)
        counting = asyncio.create_task(counts.add_one(uuid.uuid4().hex))
        for _ in range(4):
            await asyncio.sleep(0)
            time.sleep(0.4)  # noqa: ASYNC251
        try:
            return await counting
        finally:
            await counts._redis.aclose()

    assert asyncio.run(count_on_a_busy_loop()).requests == 1
