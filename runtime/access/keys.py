"""API keys, as the gateways know them."""

import hashlib
from dataclasses import dataclass


@dataclass(frozen=True)
class KnownKey:
    id: int
    name: str
    pipeline_ids: frozenset[int]
    scopes: frozenset[str] | None  # None is all
    expires_at: float | None


def digest_of(key: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
