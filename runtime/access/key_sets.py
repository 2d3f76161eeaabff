"""Fetches identity providers' JWKS, follows their rotation, and bounds how often it asks."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from runtime.document import limits
from runtime.document.jsontext import BadJson, Json, parse_json
from runtime.document.public_keys import PublicKey, key_from_jwk, misfit
from runtime.outbound.client import GuardedClient
from runtime.outbound.transport import OutboundError

logger = logging.getLogger(__name__)

FRESH_SECONDS = 300
USABLE_SECONDS = 3600  # how long keys keep working while their URL cannot be reached
REFETCH_SECONDS = 5  # the shortest pause between two fetches of one URL, whatever tokens arrive
_FETCH_SECONDS = 5


@dataclass(frozen=True)
class _Key:
    id: Json
    algorithm: Json
    key: PublicKey


@dataclass
class _KeySet:
    keys: list[_Key] = field(default_factory=list)
    fetched_at: float = -math.inf
    tried_at: float = -math.inf
    fetching: asyncio.Task[None] | None = None


class KeySets:
    def __init__(self, client: GuardedClient, clock: Callable[[], float] = time.monotonic) -> None:
        self._client = client
        self._clock = clock
        self._sets: dict[str, _KeySet] = defaultdict(_KeySet)

    async def keys_for(self, url: str, key_id: str | None, algorithm: str) -> list[PublicKey]:
        known = self._sets[url]
        keys = self._usable(known, key_id, algorithm)
        if keys and self._clock() - known.fetched_at < FRESH_SECONDS:
            return keys
        if known.fetching is None and self._clock() - known.tried_at >= REFETCH_SECONDS:
            known.fetching = asyncio.create_task(self._fetch(url, known))
        # While the provider is down, a caller whose key is known does not wait for each new attempt.
        if known.fetching and not (keys and known.tried_at > known.fetched_at):
            await asyncio.shield(known.fetching)
        return self._usable(known, key_id, algorithm)

    def _usable(self, known: _KeySet, key_id: str | None, algorithm: str) -> list[PublicKey]:
        if self._clock() - known.fetched_at > USABLE_SECONDS:
            return []
        return [
            entry.key
            for entry in known.keys
            if (key_id is None or entry.id in (key_id, None))
            and entry.algorithm in (algorithm, None)
            and misfit(entry.key, algorithm) is None
        ]

    async def _fetch(self, url: str, known: _KeySet) -> None:
        try:
            known.keys = _keys_in(parse_json(await self._client.fetch(url, limits.MEGABYTE, _FETCH_SECONDS)))
            known.fetched_at = known.tried_at = self._clock()
        except (OutboundError, BadJson) as error:
            logger.warning("The JWKS at %s could not be fetched. %s", urlsplit(url).hostname, error)
            known.tried_at = self._clock()
        finally:
            known.fetching = None


def _keys_in(document: Json) -> list[_Key]:
    if not isinstance(document, dict) or not isinstance(document.get("keys"), list):
        raise BadJson('The answer has no list of "keys".')
    keys = []
    for jwk in document["keys"]:
        # One key of a kind that is not known here must not lock out the holders of the others.
        with suppress(ValueError):
            if isinstance(jwk, dict) and jwk.get("use", "sig") == "sig":
                keys.append(_Key(jwk.get("kid"), jwk.get("alg"), key_from_jwk(jwk)))
    return keys
