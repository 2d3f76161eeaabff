"""Checks a request's credentials against every switch that is on."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from runtime.access.caller import Caller, scopes_in
from runtime.access.external_jwt import verify_external
from runtime.access.key_sets import KeySets
from runtime.access.keys import KnownKey, digest_of
from runtime.access.refusal_log import RefusalLog, TokenRefused
from runtime.access.tokens import TOKEN_FAULTS, Signer
from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger

_CREDENTIAL_HEADERS = {"authorization", "proxy-authorization", "cookie", "apikey", "x-api-key", "externaljwt"}
_refusals = RefusalLog()


class NotAuthenticated(Exception):
    """Says nothing about why, so that nothing can reach the caller."""


@dataclass(slots=True)
class Authenticator:
    keys: Mapping[str, KnownKey]  # by digest
    signer: Signer
    key_sets: KeySets

    async def authenticate(
        self, slug: str, trigger: Trigger, gateway: str, headers: Mapping[str, str]
    ) -> tuple[Caller, KnownKey | None]:
        """`headers` have lower-case names."""
        scheme, _, rest = headers.get("authorization", "").strip().partition(" ")
        bearer = rest.strip() if scheme.lower() == "bearer" else ""
        key = None
        if trigger.api_key:
            bearer_is_free = not trigger.external_jwt and not trigger.token_jwt
            key = self._key(
                headers.get("apikey") or headers.get("x-api-key") or (bearer if bearer_is_free else ""), slug
            )

        tokens: list[JsonObject] = []
        try:
            if trigger.external_jwt:
                sent = _without_scheme(headers.get("externaljwt", "")) or ("" if trigger.token_jwt else bearer)
                tokens.append(await verify_external(sent, trigger, self.key_sets))
            if trigger.token_jwt:
                tokens.append(self.signer.verify_token(bearer, slug))
        except TokenRefused as refusal:
            # An OAuth client begins with no token, to learn where to sign in.
            if sent:
                _refusals.note(slug, refusal)
            raise NotAuthenticated from None
        except TOKEN_FAULTS:
            raise NotAuthenticated from None

        held = [scopes_in(claims) for claims in tokens] + ([key.scopes] if key and key.scopes is not None else [])
        expiries = [claims["exp"] for claims in tokens] + ([key.expires_at] if key and key.expires_at else [])
        caller = Caller(
            gateway=gateway,
            headers=without_credentials(headers),
            consumer=key.name if key else None,
            claims=tokens[0] if tokens else {},
            scopes=frozenset.intersection(*held) if held else None,
            expires_at=min(expiries, default=None),
        )
        return caller, key

    def _key(self, sent: str, slug: str) -> KnownKey:
        key = self.keys.get(digest_of(sent.strip()))
        if key is None or self.signer.pipeline_ids[slug] not in key.pipeline_ids:
            raise NotAuthenticated
        if key.expires_at is not None and key.expires_at <= time.time():
            raise NotAuthenticated
        return key


def without_credentials(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in _CREDENTIAL_HEADERS}


def _without_scheme(value: str) -> str:
    value = value.strip()
    return value[7:].strip() if value[:7].lower() == "bearer " else value
