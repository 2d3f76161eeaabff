"""What a trigger must meet to be deployed. Paths start at the trigger."""

from collections.abc import Iterator
from ipaddress import ip_address
from urllib.parse import urlsplit

from runtime.document.model import Trigger
from runtime.document.origins import is_web_url, origin_of
from runtime.document.problems import Problem
from runtime.document.public_keys import misfit, parse_public_key


def trigger_problems(trigger: Trigger) -> Iterator[Problem]:
    if not trigger.external_api and not trigger.internal_api:
        yield Problem(("externalApi",), "External API and Internal API are both off, so nobody can call it.", "warning")
    if trigger.external_jwt:
        yield from _key_problems(trigger)
        yield from _external_jwt_problems(trigger)
    else:
        for problem in _key_problems(trigger):
            yield Problem(problem.path, f"{problem.message} It is not used while External JWT is off.", "warning")
    for position, origin in enumerate(trigger.allowed_origins):
        if "*" in origin or origin_of(origin) is None or urlsplit(origin.strip()).path.strip("/"):
            message = f"{origin} is not an origin. Write a scheme and a host, such as https://app.example.com."
            yield Problem(("allowedOrigins", position), message)


def _key_problems(trigger: Trigger) -> Iterator[Problem]:
    if trigger.public_key.strip():
        try:
            reason = misfit(parse_public_key(trigger.public_key), trigger.algorithm)
        except ValueError as error:
            yield Problem(("publicKey",), str(error))
        else:
            if reason and not trigger.jwks_url:
                yield Problem(("publicKey",), reason)
    if trigger.jwks_url and not is_web_url(trigger.jwks_url):
        yield Problem(("jwksUrl",), "Must be a URL, such as https://login.example.com/.well-known/jwks.json.")


def _external_jwt_problems(trigger: Trigger) -> Iterator[Problem]:
    if not trigger.jwks_url and not trigger.public_key.strip():
        yield Problem(("publicKey",), "External JWT needs a Public Key or a JWKS URL.")
    if trigger.jwks_url.lower().startswith("http://"):
        yield Problem(("jwksUrl",), "Without https, anyone on the way can replace these keys.", "warning")
    if is_web_url(trigger.jwks_url) and _is_private(host := urlsplit(trigger.jwks_url).hostname or ""):
        message = f"{host} is not a public address. Unless TOOLRAIL_EGRESS_ALLOW lists it, every token is refused."
        yield Problem(("jwksUrl",), message, "warning")
    if trigger.issuer and not is_web_url(trigger.issuer):
        message = "This is not a URL such as https://login.example.com, so OAuth clients cannot sign in there."
        yield Problem(("issuer",), message, "warning")
    if not trigger.audience:
        message = "With no Audience, a token that was issued for any other service of this provider is accepted too."
        yield Problem(("audience",), message, "warning")


def _is_private(host: str) -> bool:
    """As far as it shows without a lookup."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
