"""Runs Python in worker processes that have no files, environment or network."""

import asyncio
import base64
import math
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.numbers import MOST_DIGITS, DecimalText, length_in_full
from runtime.document.problems import shorten
from runtime.document.weight import TOO_HEAVY, is_light
from runtime.outbound.script_numbers import ScriptNumbers

# Monty is large, so only a process that has scripts to run imports it.
if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, MontyError, OSPolicy, ResourceLimits

_MOST_WORKERS = 32
# So that one script that runs away on every call leaves workers for the others.
_MOST_WORKERS_FOR_ONE_SCRIPT = 8
_MOST_PRINTS = 100
_LIMITS: "ResourceLimits" = {
    "max_feed_duration_secs": limits.SCRIPT_SECONDS,
    "max_total_sleep_secs": limits.SCRIPT_SECONDS,
    "max_memory": limits.SCRIPT_BYTES,
}
_TOO_SLOW = f"The script ran for more than {limits.SCRIPT_SECONDS} s, which is the limit."


class ScriptFailed(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"Line {line}: {message}" if line else message)
        self.line = line


class Sandbox:
    def __init__(self) -> None:
        self._pool: AsyncMonty | None = None
        self._starting = asyncio.Lock()
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(
        self, code: str, inputs: JsonObject, on_print: Callable[[str], None], policy: "OSPolicy | None" = None
    ) -> Json:
        from pydantic_monty import MontyError

        prints: list[str] = []

        def collect(stream: str, text: str) -> None:
            if len(prints) < _MOST_PRINTS:
                prints.append(text[: limits.PAYLOAD_BYTES])

        numbers = ScriptNumbers(inputs) if is_light(inputs) else await asyncio.to_thread(ScriptNumbers, inputs)
        share = self._shares.setdefault(code, asyncio.Semaphore(_MOST_WORKERS_FOR_ONE_SCRIPT))
        try:
            async with share, (await self._started()).checkout(limits=_LIMITS, os_policy=policy) as session:
                result = await session.feed_run(code, inputs=numbers.inputs, print_callback=collect)
        except MontyError as error:
            raise _explained(error) from None
        finally:
            if prints:
                on_print("".join(prints).rstrip("\n"))
        try:
            return _Converter(numbers, budget=16_000).json(result)
        except _OverBudget:
            pass
        try:
            return await asyncio.to_thread(_Converter(numbers, limits.VALUE_BYTES).json, result)
        except _OverBudget:
            raise ScriptFailed(f"The script's result {TOO_HEAVY}.") from None

    async def aclose(self) -> None:
        if self._pool:
            await self._pool.__aexit__(None, None, None)

    async def _started(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        async with self._starting:
            if self._pool is None:
                pool = AsyncMonty(
                    min_processes=0, max_processes=_MOST_WORKERS, request_timeout=3 * limits.SCRIPT_SECONDS
                )
                self._pool = await pool.__aenter__()
        return self._pool


def _explained(error: "MontyError") -> ScriptFailed:
    from pydantic_monty import MontyCrashedError, MontyRuntimeError, MontySyntaxError

    if isinstance(error, MontyCrashedError):
        return ScriptFailed(
            _TOO_SLOW if error.timed_out else "The script's worker stopped, perhaps for lack of memory."
        )
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return ScriptFailed(shorten(str(error), 500))
    frames, message = error.traceback(), error.display("type-msg")
    if message.startswith(("TimeoutError: feed time limit", "TimeoutError: sleep limit")):
        message = _TOO_SLOW
    elif message.startswith("MemoryError: memory limit"):
        message = "The script needs more than 128 MB, which is the limit."
    return ScriptFailed(shorten(message, 500), frames[-1].line if frames else None)


class _OverBudget(Exception):
    pass


class _Converter:
    """A result may hold the same list any number of times, so its size in the sandbox says nothing of its JSON's."""

    def __init__(self, numbers: ScriptNumbers, budget: int) -> None:
        self._numbers = numbers
        self._budget = budget

    def json(self, value: object, depth: int = 0, key: str | None = None) -> Json:
        self._budget -= 8 + (len(value) if isinstance(value, str | bytes) else 0)
        if self._budget < 0 or depth > limits.DOCUMENT_DEPTH:
            raise _OverBudget
        match value:
            case None | bool():
                return value
            case str():
                return self._numbers.text(value, key)
            case int() if value.bit_length() < 4096:
                return value
            case float() if math.isfinite(value):
                return self._numbers.number(value)
            case Mapping():
                named = ((str(as_text(self.json(name))), member) for name, member in value.items())
                return {name: self.json(member, depth + 1, name) for name, member in named}
            case list() | tuple():
                return [self.json(member, depth + 1, key) for member in value]
            case set() | frozenset():
                members = [self.json(member, depth + 1, key) for member in value]
                return sorted(members, key=lambda m: (0, m, "") if isinstance(m, int | float) else (1, 0, as_text(m)))
            case Decimal() if not value.is_finite():
                return str(value)
            case Decimal() if (length := length_in_full(value)) <= MOST_DIGITS:
                self._budget -= length
                return DecimalText(format(value, "f"))
            case date() | time():
                return value.isoformat()
            case timedelta():
                return value.total_seconds()
            case bytes():
                return base64.b64encode(value).decode()
        what = value if isinstance(value, float) else "an object or number"
        raise ScriptFailed(f"The script's result holds {what} that JSON cannot hold.")
