"""The access tokens of people who have signed in. They are checked against the snapshot, never the database."""

import hmac
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from runtime.access.identity import Token, person_token
from runtime.access.tokens import SIGN_IN_TYPE, TOKEN_FAULTS
from runtime.document.jsontext import JsonObject
from runtime.document.model import SignInGrant

ACCESS_TOKEN_SECONDS = 300
# Only Toolrail reads these tokens. Signed with its published key, one might pass wherever that key is trusted.
_ALGORITHM = "HS256"
_MOST_REMEMBERED = 10_000


class Person(NamedTuple):
    subject: str
    username: str
    name: str
    email: str
    is_admin: bool
    groups: Sequence[str]
    edited_projects: Sequence[int]  # where they are an editor or an admin


@dataclass(frozen=True)
class Audience:
    """A pipeline, as far as signing in to it goes."""

    pipeline_id: int
    project_id: int
    grants: Sequence[SignInGrant]
    tool_scopes: frozenset[str]

    def scopes_of(self, person: Person) -> frozenset[str] | None:
        """None for someone who may not sign in."""
        if not self.grants:
            return self.tool_scopes if person.is_admin or self.project_id in person.edited_projects else None
        theirs = [grant for grant in self.grants if grant.group in person.groups]
        return frozenset(scope for grant in theirs for scope in grant.scopes) if theirs else None


class SignedIn(NamedTuple):
    token: Token
    scopes: frozenset[str]
    consent_id: str


@dataclass(frozen=True)
class SignIns:
    """Part of a snapshot. Any change makes a new one, so what it remembers of a token is never out of date."""

    key: bytes = field(repr=False)
    audiences: Mapping[str, Audience]  # by slug
    people: Mapping[str, Person]  # by subject
    ended_consents: frozenset[str]  # those whose tokens may not have expired yet
    _accepted: dict[tuple[str, str, str], SignedIn] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_nobody(cls) -> Self:
        return cls(secrets.token_bytes(32), {}, {}, frozenset())

    def issue(self, gateway_url: str, slug: str, subject: str, consent_id: str, scopes: Iterable[str]) -> str:
        now = int(time.time())
        claims = {
            "iss": gateway_url,
            "aud": f"{gateway_url}/mcp/{slug}",
            # A slug can be used again once its pipeline is deleted.
            "toolrail_pipeline": self.audiences[slug].pipeline_id,
            "sub": subject,
            "sid": consent_id,
            "scope": " ".join(sorted(scopes)),
            "iat": now,
            "exp": now + ACCESS_TOKEN_SECONDS,
            "jti": secrets.token_urlsafe(12),
        }
        return jwt.encode(claims, self.key, _ALGORITHM, {"typ": SIGN_IN_TYPE})

    def check(self, token: str, gateway_url: str, slug: str) -> SignedIn | None:
        asked = token, gateway_url, slug
        if (signed_in := self._accepted.get(asked)) is None:
            if (signed_in := self._verify(*asked)) is None:
                return None
            if len(self._accepted) >= _MOST_REMEMBERED:
                self._accepted.clear()
            self._accepted[asked] = signed_in
        return signed_in if signed_in.token.claims["exp"] > time.time() else None

    def claims_in(self, token: str) -> JsonObject | None:
        """The claims of an unexpired token that was issued here. Its audience is not checked."""
        try:
            decoded = jwt.decode_complete(token, self.key, [_ALGORITHM], {"verify_aud": False, "verify_iat": False})
        except TOKEN_FAULTS:
            return None
        return decoded["payload"] if decoded["header"].get("typ") == SIGN_IN_TYPE else None

    def _verify(self, token: str, gateway_url: str, slug: str) -> SignedIn | None:
        claims, audience = self.claims_in(token), self.audiences.get(slug)
        if claims is None or audience is None or claims["sid"] in self.ended_consents:
            return None
        if (claims["aud"], claims["toolrail_pipeline"]) != (f"{gateway_url}/mcp/{slug}", audience.pipeline_id):
            return None
        person = self.people.get(claims["sub"])
        if person is None or (granted := audience.scopes_of(person)) is None:
            return None
        scopes = granted.intersection(claims["scope"].split())
        about = {
            "sub": person.subject,
            "preferred_username": person.username,
            "name": person.name or person.username,
            "email": person.email,
            "groups": sorted(person.groups),
            "exp": claims["exp"],
        }
        return SignedIn(person_token(about), scopes, claims["sid"])


def token_key(signing_key: ec.EllipticCurvePrivateKey) -> bytes:
    """The same in every process, and replaced when the signing key is."""
    return hmac.digest(signing_key.private_numbers().private_value.to_bytes(32), SIGN_IN_TYPE.encode(), "sha256")
