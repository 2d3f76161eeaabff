"""Every database that this process's calls use."""

import asyncio
import importlib
from collections import Counter
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from runtime.document.jsontext import Json, JsonObject
from runtime.outbound.sql.queries import Query, SqlFailed

if TYPE_CHECKING:
    from runtime.outbound.sql.pools import Pool

_IDLE_SECONDS = 300  # then a pool closes, as it must once its secret has changed
_PROBE_MS = 12_000

Key = tuple[str, bool]  # the URL, and whether it is for reading only


class Databases:
    def __init__(self) -> None:
        self._pools: dict[Key, Pool] = {}
        self._users = Counter[Key]()
        self._closers: dict[Key, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._pool_class: type[Pool] | None = None

    async def execute(self, url: str, query: Query) -> JsonObject:
        await self._load()
        # Stopping a statement takes time, and with a dead server a long one. The step does not wait for that.
        task = self._start(self._execute((url, query.read_only), query))
        try:
            async with asyncio.timeout(query.timeout_ms and query.timeout_ms / 1000):
                result: JsonObject = await asyncio.shield(task)
                return result
        except TimeoutError:
            raise SqlFailed(f"The query did not finish within {query.timeout_ms} ms.", "57014") from None
        finally:
            task.cancel()

    async def describe(self, url: str) -> str:
        """Connects, and returns the server's name and version."""
        query = Query((await self._load())(url, True).dialect.version_query, {}, timeout_ms=_PROBE_MS)
        return str((await self.execute(url, query))["rows"][0]["version"])

    async def aclose(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for key in list(self._pools):
            self._closers.pop(key).cancel()
            await self._pools.pop(key).aclose()

    async def _load(self) -> "type[Pool]":
        # SQLAlchemy takes half a second and 30 MB to import, which only those who use it should pay.
        if self._pool_class is None:
            self._pool_class = (await asyncio.to_thread(importlib.import_module, "runtime.outbound.sql.pools")).Pool
        return self._pool_class

    async def _execute(self, key: Key, query: Query) -> JsonObject:
        if key not in self._pools:
            self._pools[key] = (await self._load())(*key)
        if closer := self._closers.pop(key, None):
            closer.cancel()
        self._users[key] += 1
        try:
            return await self._pools[key].execute(query)
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                self._closers[key] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._close, key)

    def _close(self, key: Key) -> None:
        del self._users[key], self._closers[key]
        self._start(self._pools.pop(key).aclose())

    def _start(self, work: Coroutine[Any, Any, Json]) -> asyncio.Task[Json]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return task
