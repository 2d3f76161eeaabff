"""Checks a request's credentials against the switches that are on."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from runtime.access.caller import Caller, scopes_in
from runtime.access.credentials import Credentials, credentials_in, without_credentials
from runtime.access.external_jwt import names_of, verify_external
from runtime.access.identity import Token, caller_id, own_token
from runtime.access.key_sets import KeySets
from runtime.access.keys import KnownKey, digest_of
from runtime.access.refusal_log import RefusalLog, TokenRefused
from runtime.access.sign_in import SignIns
from runtime.access.tokens import TOKEN_FAULTS, Signer
from runtime.document.model import Trigger

_refusals = RefusalLog()


class NotAuthenticated(Exception):
    """Says which credential is wanted but not why, so that no cause can reach the caller."""

    def __init__(self, wanted: Literal["key", "token"], was_sent: bool) -> None:
        super().__init__(wanted)
        self.wanted = wanted
        self.was_sent = was_sent


@dataclass(slots=True)
class _Passed:
    token: Token
    scopes: frozenset[str] | None  # None is all
    consent_id: str | None = None


@dataclass(slots=True)
class Authenticator:
    keys: Mapping[str, KnownKey]  # by digest
    signer: Signer
    key_sets: KeySets
    variables: Mapping[str, str]
    gateway: str
    gateway_url: str
    sign_ins: SignIns

    async def authenticate(
        self, slug: str, trigger: Trigger, headers: Mapping[str, str]
    ) -> tuple[Caller, KnownKey | None]:
        """`headers` have lower-case names.

        The credentials that pass make the caller, in either mode: a token says who it is, and a scope is held only
        if each of them holds it. Under `any`, a refused key counts for nothing. A refused token is never passed
        over: its person would go on under the key's name and scopes, and their client would not learn to renew it.
        """
        sent = credentials_in(headers, trigger)
        needs_all = trigger.access_mode == "all"
        key = self._key(sent.key, slug) if sent.key else None
        if needs_all and trigger.api_key and key is None:
            raise NotAuthenticated("key", bool(sent.key))
        passed = await self._tokens(sent, slug, trigger) if sent.has_token else []
        if needs_all and len(passed) < trigger.sign_in + trigger.external_jwt + trigger.token_jwt:
            raise NotAuthenticated("token", _sent_the_first_refused(sent, trigger, passed))
        if not needs_all and sent.has_token and len(passed) < sent.token_count:
            raise NotAuthenticated("token", was_sent=True)
        if not (key or passed or trigger.is_open):
            raise _refused_under_any(trigger, bool(sent.key), sent.has_token)

        tokens = [each.token for each in passed]
        held = [each.scopes for each in (*passed, key) if each and each.scopes is not None]
        expiries = [token.claims["exp"] for token in tokens] + ([key.expires_at] if key and key.expires_at else [])
        caller = Caller(
            gateway=self.gateway,
            headers=without_credentials(headers),
            consumer=key.name if key else None,
            claims=tokens[0].claims if tokens else {},
            scopes=frozenset.intersection(*held) if held else None,
            expires_at=min(expiries, default=None),
            known_id=caller_id(tokens, key.name, key.id) if key else caller_id(tokens),
            key_id=key.id if key else None,
            tokens=tuple(tokens),
            consent_id=passed[0].consent_id if passed else None,
        )
        return caller, key

    def _key(self, sent: str, slug: str) -> KnownKey | None:
        key = self.keys.get(digest_of(sent.strip()))
        if key is None or self.signer.pipeline_ids[slug] not in key.pipeline_ids:
            return None
        return key if key.expires_at is None or key.expires_at > time.time() else None

    async def _tokens(self, sent: Credentials, slug: str, trigger: Trigger) -> list[_Passed]:
        """The first one's claims become `caller.claims`."""
        checked = (
            self._signed_in(sent.sign_in, slug) if sent.sign_in else None,
            await self._external_token(sent.external_jwt, slug, trigger) if sent.external_jwt else None,
            self._own_token(sent.token_jwt, slug) if sent.token_jwt else None,
        )
        return [each for each in checked if each]

    def _signed_in(self, sent: str, slug: str) -> _Passed | None:
        signed_in = self.sign_ins.check(sent, self.gateway_url, slug)
        return _Passed(*signed_in) if signed_in else None

    def _own_token(self, sent: str, slug: str) -> _Passed | None:
        try:
            claims = self.signer.verify_token(sent, slug)
        except TOKEN_FAULTS:
            return None
        return _Passed(own_token(claims), scopes_in(claims))

    async def _external_token(self, sent: str, slug: str, trigger: Trigger) -> _Passed | None:
        # The signer's issuer is the external gateway's URL, by which the pipeline is known on either gateway.
        own_names = names_of(slug, self.gateway_url, self.signer.issuer)
        try:
            return _Passed(*await verify_external(sent, trigger, self.variables, self.key_sets, own_names))
        except TokenRefused as refusal:
            _refusals.note(slug, refusal)
            return None


def _refused_under_any(trigger: Trigger, key_was_sent: bool, token_was_sent: bool) -> NotAuthenticated:
    """The refusal is about the credential that was sent: of two, the token, which a client can renew by itself.

    With nothing sent it asks for a token, which is how an OAuth client learns where to sign in.
    """
    if trigger.takes_tokens and (token_was_sent or not key_was_sent):
        return NotAuthenticated("token", token_was_sent)
    return NotAuthenticated("key", key_was_sent)


def _sent_the_first_refused(sent: Credentials, trigger: Trigger, passed: list[_Passed]) -> bool:
    if trigger.external_jwt and not any(each.token.kind == "jwt" for each in passed):
        return bool(sent.external_jwt)
    return bool(sent.sign_in or sent.token_jwt)
