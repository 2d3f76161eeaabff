"""Verifies a token from the company's own identity provider."""

import time
from collections.abc import Mapping, Sequence
from typing import get_args

import jwt

from runtime.access import providers
from runtime.access.caller import scopes_in
from runtime.access.identity import Token, external_token
from runtime.access.key_sets import KeySets
from runtime.access.refusal_log import TokenRefused
from runtime.access.tokens import SCOPED_TYPE, SIGN_IN_TYPE, TOKEN_FAULTS
from runtime.document.jsontext import Json, JsonObject
from runtime.document.model import Algorithm, Trigger
from runtime.document.public_keys import PublicKey, misfit, parse_public_key
from runtime.document.trigger_variables import NotFilledIn, with_variables

# A provider whose clock runs ahead issues tokens that are not valid yet. Expiry gets no such allowance.
_CLOCK_SKEW_SECONDS = 30


def names_of(slug: str, *gateway_urls: str) -> tuple[str, ...]:
    """What a token may call the pipeline: its URLs and, last, its slug."""
    return *(f"{url}/mcp/{slug}" for url in gateway_urls), slug


async def verify_external(
    token: str, trigger: Trigger, variables: Mapping[str, str], key_sets: KeySets, own_names: Sequence[str]
) -> tuple[Token, frozenset[str]]:
    """Returns the token with its scopes, or raises TokenRefused."""
    trigger = _filled_in(trigger, variables)
    try:
        claims = await _verify(token, trigger, key_sets)
    except TokenRefused:
        raise
    except TOKEN_FAULTS as error:
        raise _explained(error, token, trigger) from None
    if providers.is_id_token(claims):
        raise TokenRefused("It is an ID token, or another that is not meant for an API. Send the access token.")
    if not providers.names_audience_its_own_way(claims, trigger.audience, own_names):
        _require_audience(claims, trigger.audience, own_names)
    return external_token(claims, trigger), scopes_in(claims, trigger.scope_claims)


def scopes_if_still_trusted(
    token: Token, trigger: Trigger, variables: Mapping[str, str], own_names: Sequence[str]
) -> frozenset[str] | None:
    """For a token that was verified earlier, perhaps under another trigger. None if this one would refuse its like."""
    try:
        trigger = _filled_in(trigger, variables)
        if not providers.names_audience_its_own_way(token.claims, trigger.audience, own_names):
            _require_audience(token.claims, trigger.audience, own_names)
    except TokenRefused:
        return None
    is_same_issuer = external_token(token.claims, trigger).issuer == token.issuer
    return scopes_in(token.claims, trigger.scope_claims) if is_same_issuer else None


def _filled_in(trigger: Trigger, variables: Mapping[str, str]) -> Trigger:
    try:
        return with_variables(trigger, variables)
    except NotFilledIn as gap:
        if gap.variable is None:
            raise TokenRefused("The trigger's {} holds a placeholder that is not a variable.", gap.key) from None
        reason = "The trigger's {} reads the variable {}, which is empty or not set."
        raise TokenRefused(reason, gap.key, gap.variable) from None


def _require_audience(claims: JsonObject, audience: str, own_names: Sequence[str]) -> None:
    # Amazon Cognito's access tokens have a client_id in place of an aud.
    claim = next((name for name in ("aud", "client_id") if claims.get(name) not in (None, "", [])), None)
    if claim is None:
        if audience:
            raise TokenRefused("It has no {} claim.", "aud")
        return
    named = claims[claim] if isinstance(claims[claim], list) else [claims[claim]]
    if audience:
        if audience not in named:
            raise TokenRefused(f"Its {claim} is {{}}, but the trigger's Audience is {{}}.", claims[claim], audience)
    # Some clients put a slash at the end of the URL that they ask a token for.
    elif not any(isinstance(name, str) and name.removesuffix("/") in own_names for name in named):
        reason = f"Its {claim} is {{}}. The trigger has no Audience, so it must be {{}} or {{}}."
        raise TokenRefused(reason, claims[claim], own_names[0], own_names[-1])


async def _verify(token: str, trigger: Trigger, key_sets: KeySets) -> JsonObject:
    header = jwt.get_unverified_header(token)
    # A scoped token opens no gateway, not even one that trusts Toolrail's own JWKS.
    if header.get("typ") == SCOPED_TYPE:
        raise TokenRefused("It is a scoped token, which opens no gateway.")
    # As an External JWT it would outlive the grant or the consent that it stands on.
    if header.get("typ") == SIGN_IN_TYPE:
        raise TokenRefused("It is a token from Toolrail's Sign-in, which only that switch accepts.")
    algorithm, required = str(header.get("alg")), trigger.required_algorithm
    if required and algorithm != required:
        raise TokenRefused("Its alg is {}, but the trigger's JWS Algorithm is {}.", algorithm, required)
    if algorithm not in get_args(Algorithm):
        raise TokenRefused("Its alg is {}. Have the provider sign with a key pair, as RS256 does.", algorithm)
    for key in await _keys(trigger, key_sets, header.get("kid"), algorithm):
        try:
            return _claims(token, key, algorithm, trigger.issuer)
        except jwt.InvalidSignatureError:
            continue
    raise TokenRefused("Its signature does not match the trigger's Public Key or JWKS.")


async def _keys(trigger: Trigger, key_sets: KeySets, key_id: str | None, algorithm: str) -> list[PublicKey]:
    """Those that fit the algorithm, so a token cannot choose one that its key was not made for."""
    if trigger.key_source == "publicKey":
        return [_public_key(trigger.public_key, algorithm)]
    url, is_issuer = trigger.jwks_url or trigger.issuer, not trigger.jwks_url
    if keys := await key_sets.keys_for(url, key_id, algorithm, is_issuer):
        return keys
    if failure := key_sets.failure_of(url, is_issuer):
        raise TokenRefused("The provider's keys could not be fetched: {}", failure)
    source = "Issuer" if is_issuer else "JWKS URL"
    raise TokenRefused(f"No {{}} key with the kid {{}} is known from the {source}.", algorithm, key_id)


def _public_key(text: str, algorithm: str) -> PublicKey:
    """Save has checked it, but a variable can change afterwards."""
    try:
        key = parse_public_key(text)
    except ValueError:
        raise TokenRefused("The trigger's Public Key is not a public key. Check the variable that it reads.") from None
    if misfit(key, algorithm):
        raise TokenRefused("The trigger's Public Key does not fit {}.", algorithm)
    return key


def _explained(error: Exception, token: str, trigger: Trigger) -> TokenRefused:
    """In words of our own: the library's may quote the token."""
    match error:
        case jwt.InvalidIssuerError():
            return TokenRefused("Its iss is {}, but the trigger's Issuer is {}.", _claim(token, "iss"), trigger.issuer)
        case jwt.MissingRequiredClaimError():
            return TokenRefused("It has no {} claim.", error.claim)
        case jwt.ExpiredSignatureError():
            return TokenRefused("It has expired.")
        case jwt.ImmatureSignatureError():
            return TokenRefused("It is not valid yet. Check the clocks.")
    return TokenRefused("It is not a well-formed signed JWT. The provider may issue opaque or encrypted tokens.")


def _claim(token: str, name: str) -> Json:
    """PyJWT finds fault with a claim only after it has verified the signature."""
    return jwt.decode(token, options={"verify_signature": False}).get(name)


def _claims(token: str, key: PublicKey, algorithm: str, issuer: str) -> JsonObject:
    claims = jwt.decode(
        token,
        key,
        [algorithm],
        {
            "require": ["exp"],
            "verify_aud": False,
            "verify_iat": False,
            "verify_sub": False,
            "verify_jti": False,
        },
        issuer=providers.spellings_of(issuer) if issuer else None,
        leeway=_CLOCK_SKEW_SECONDS,
    )
    if not isinstance(claims["exp"], int | float) or claims["exp"] <= time.time():
        raise jwt.ExpiredSignatureError("The token has expired.")
    return claims
