"""Decides whether the caller of a run that has waited would still be let in.

Tokens are short-lived by design, so one that has merely expired counts as it did. All else is checked against the live
release: a run keeps its old steps, but not the old rules on who may call.
"""

import time
from collections.abc import Iterable

from runtime.access.caller import Caller, scopes_in
from runtime.access.external_jwt import names_of, scopes_if_still_trusted
from runtime.access.identity import Token
from runtime.document.model import Trigger
from runtime.engine.operation import Operation
from runtime.gateway.catalog import LiveRelease, Snapshot
from runtime.history.entry import Origin
from runtime.outbound.addresses import is_loopback

_SWITCHES = {"key": "api_key", "person": "sign_in", "jwt": "external_jwt", "token": "token_jwt"}
_OTHER_RULES = "the server's rules on who may call it have changed"


class AccessLost(Exception):
    """Its text says what changed, as a clause."""


def readmit(
    caller: Caller, origin: Origin, operation: Operation, live: LiveRelease, snapshot: Snapshot, gateway_url: str
) -> None:
    """Raises AccessLost. `operation` is that of the run's own release."""
    if caller.is_test:
        return
    trigger = live.trigger
    if not live.is_on(caller.gateway):
        raise AccessLost(f"the server is no longer on the {caller.gateway} gateway")
    held = {"key": _scopes_of_key(caller.key_id, live, snapshot)} if caller.key_id is not None else {}
    for token in caller.tokens:
        if getattr(trigger, _SWITCHES[token.kind]):
            held[token.kind] = _scopes_of_token(token, origin.slug, live, snapshot, gateway_url)
    wanted = {kind for kind, switch in _SWITCHES.items() if getattr(trigger, switch)}
    passed = wanted.intersection(held)
    if wanted and not (passed == wanted if trigger.access_mode == "all" else passed):
        raise AccessLost(_OTHER_RULES)
    if caller.gateway == "external" and _is_newly_too_far(origin, operation.pipeline.trigger, trigger):
        raise AccessLost(_OTHER_RULES)
    needed = {*operation.scopes, *_live_scopes(operation, live)}
    limits = [caller.scopes, *(held[kind] for kind in passed)]
    if missing := {scope for scopes in limits if scopes is not None for scope in needed - scopes}:
        raise AccessLost(f"it does not hold the scope {min(missing)}")


def _scopes_of_key(key_id: int, live: LiveRelease, snapshot: Snapshot) -> frozenset[str] | None:
    key = next((each for each in snapshot.keys.values() if each.id == key_id), None)
    if key is None:
        raise AccessLost("its API key has been revoked")
    if key.expires_at is not None and key.expires_at <= time.time():
        raise AccessLost("its API key has expired")
    if live.pipeline_id not in key.pipeline_ids:
        raise AccessLost("its API key no longer opens this server")
    return key.scopes


def _scopes_of_token(token: Token, slug: str, live: LiveRelease, snapshot: Snapshot, url: str) -> frozenset[str]:
    if token.kind == "token":
        return scopes_in(token.claims)
    if token.kind == "jwt":
        environment = snapshot.environment_of(live.project_id)
        own_names = names_of(slug, url, environment.signer.issuer)
        if (scopes := scopes_if_still_trusted(token, live.trigger, environment.variables, own_names)) is None:
            raise AccessLost("the server no longer accepts tokens like its own")
        return scopes
    person = snapshot.sign_ins.people.get(token.claims["sub"])
    if person is None or (scopes := snapshot.sign_ins.audiences[slug].scopes_of(person)) is None:
        raise AccessLost("that person may no longer sign in to this server")
    return scopes


def _is_newly_too_far(origin: Origin, before: Trigger, now: Trigger) -> bool:
    return now.refuses_other_machines and not before.refuses_other_machines and not is_loopback(origin.address)


def _live_scopes(operation: Operation, live: LiveRelease) -> Iterable[str]:
    """None are added by an operation that has since been renamed or removed."""
    for kind in live.server.operations.by_method.values() if live.server else ():
        if kind.name == operation.kind:
            return next((each.scopes for each in kind.listed if each.name == operation.name), ())
    return ()
