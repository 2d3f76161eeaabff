"""What a saved test has in place of the installation's key, connections and sandbox."""

import asyncio
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from cryptography.hazmat.primitives.asymmetric import ec
from jwt.utils import base64url_encode

from runtime import clock
from runtime.access.tokens import ALGORITHM, SCOPED_SECONDS, Signer
from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.outbound.outside import Outside
from runtime.outbound.sandbox import Sandbox
from runtime.saved_tests.timeline import Timeline
from runtime.steps.base import StepError

if TYPE_CHECKING:
    from pydantic_monty import OSPolicy

ISSUER = "https://toolrail.invalid"


class _Unsigned(Signer):
    """Its tokens have a real one's claims, are the same each time, and open nothing."""

    def _sign(self, token_type: str, claims: JsonObject, expires_at: int | None) -> str:
        now = int(clock.now())
        registered = {"iss": self.issuer, "iat": now, "exp": expires_at or now + SCOPED_SECONDS, "jti": "saved-test"}
        parts = ({"alg": ALGORITHM, "typ": token_type}, claims | registered)
        return ".".join([*(base64url_encode(compact_json(part).encode()).decode() for part in parts), "unsigned"])


@cache
def signer() -> Signer:
    return _Unsigned(ec.generate_private_key(ec.SECP256R1()), ISSUER, {})


class FixedSandbox(Sandbox):
    """A script sees the test's clock, draws the same random numbers each time, and never sleeps."""

    def __init__(self, real: Sandbox, real_loop: asyncio.Runner, timeline: Timeline, seeds: Iterator[int]) -> None:
        self._real, self._real_loop, self._timeline = real, real_loop, timeline
        self._seeds = seeds

    async def run(
        self, code: str, inputs: JsonObject, on_print: Callable[[str], None], policy: "OSPolicy | None" = None
    ) -> Json:
        moment = datetime.fromtimestamp(clock.now(), UTC)
        policy = {"datetime": moment, "sleep": "zero", "random_start": {"seed": next(self._seeds)}}
        return self._timeline.aside(self._real_loop.run, self._real.run(code, inputs, on_print, policy)).result()


class Sealed(Outside):
    """Has only the sandbox. A step that asks for anything else has wrongly declared that it stays inside."""

    def __init__(self, sandbox: Sandbox, on_reach: Callable[[str], None]) -> None:
        self.sandbox = sandbox
        self._on_reach = on_reach

    def __getattr__(self, name: str) -> NoReturn:
        self._on_reach(message := f"A step asked for outside.{name}, which a test does not have.")
        raise StepError("egress_denied", message)
