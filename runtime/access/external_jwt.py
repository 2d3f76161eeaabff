"""Verifies a token from the company's own identity provider."""

import time

import jwt

from runtime.access.key_sets import KeySets
from runtime.access.tokens import SCOPED_TYPE
from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger
from runtime.document.public_keys import PublicKey, parse_public_key

# A provider whose clock runs ahead issues tokens that are not valid yet. Expiry gets no such allowance.
_CLOCK_SKEW_SECONDS = 30


async def verify_external(token: str, trigger: Trigger, key_sets: KeySets) -> JsonObject:
    """Returns the claims, or raises jwt.InvalidTokenError."""
    header = jwt.get_unverified_header(token)
    # A scoped token opens no gateway, not even one that trusts Toolrail's own JWKS.
    if header.get("alg") != trigger.algorithm or header.get("typ") == SCOPED_TYPE:
        raise jwt.InvalidTokenError("The token is of another algorithm or type.")
    if trigger.jwks_url:
        keys = await key_sets.keys_for(trigger.jwks_url, header.get("kid"), trigger.algorithm)
    else:
        keys = [parse_public_key(trigger.public_key)]
    for key in keys:
        try:
            return _claims(token, key, trigger)
        except jwt.InvalidSignatureError:
            continue
    raise jwt.InvalidSignatureError("No known key signed the token.")


def _claims(token: str, key: PublicKey, trigger: Trigger) -> JsonObject:
    claims = jwt.decode(
        token,
        key,
        [trigger.algorithm],
        {
            "require": ["exp"],
            "verify_aud": bool(trigger.audience),
            "verify_iat": False,
            "verify_sub": False,
            "verify_jti": False,
        },
        audience=trigger.audience or None,
        issuer=trigger.issuer or None,
        leeway=_CLOCK_SKEW_SECONDS,
    )
    if not isinstance(claims["exp"], int | float) or claims["exp"] <= time.time():
        raise jwt.ExpiredSignatureError("The token has expired.")
    return claims
