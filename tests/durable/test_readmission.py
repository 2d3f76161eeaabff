import time
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from runtime.access.caller import Caller
from runtime.access.identity import Token
from runtime.access.keys import KnownKey
from runtime.access.sign_in import Audience, Person, SignIns
from runtime.access.tokens import Signer
from runtime.engine.run_environment import RunEnvironment
from runtime.gateway.catalog import LiveRelease, Snapshot
from runtime.gateway.mcp_server import McpServer
from runtime.gateway.readmission import AccessLost, readmit
from runtime.history.entry import Origin
from tests.support.documents import pipeline, tool, transform
from tests.support.engine import plan_of

URL, ISSUER = "https://toolrail.test", "https://login.example.com"
KEY = KnownKey(7, "agent", frozenset({1}), None, None)
ANN = Person("s1", "ann", "", "", False, ["support"], [])
BY_KEY = {"apiKey": True}
BY_JWT = {"externalJwt": True, "issuer": ISSUER, "audience": "shop"}
BY_SIGN_IN = {"signIn": True, "signInGrants": [{"group": "support", "scopes": ["pay"]}]}
OPEN = {"allowAnonymous": True}
EXPIRED = {"sub": "s1", "aud": "shop", "scope": "pay", "exp": 1}
BOT = Caller(consumer="agent", key_id=7)
PERSON = Caller(scopes=frozenset({"pay"}), tokens=(Token("person", (), EXPIRED),))
HOLDER = Caller(scopes=frozenset({"pay"}), tokens=(Token("jwt", (ISSUER,), EXPIRED),))


def release(trigger, scopes):
    plan = plan_of(pipeline(tool("t", transform(1), scopes=[] if trigger in (OPEN, {}) else scopes), **trigger))
    return LiveRelease(1, 1, 1, 1, plan.trigger, McpServer(plan, 1))


def loss(caller, before, now=None, keys=(KEY,), people=(ANN,), scopes=("pay",)):
    first, live = release(before, ["pay"]), release(before if now is None else now, list(scopes))
    audience = Audience(1, 1, live.trigger.sign_in_grants, live.server.plan.scopes)
    sign_ins = SignIns(b"", {"shop": audience}, {each.subject: each for each in people}, frozenset())
    blank = RunEnvironment(Signer(ec.generate_private_key(ec.SECP256R1()), URL, {}, set()), None)
    snapshot = Snapshot({"shop": live}, {each.name: each for each in keys}, {}, blank, sign_ins=sign_ins)
    origin = Origin(1, "shop", 1, "external", "203.0.113.5", "", "")
    try:
        readmit(caller, origin, first.server.operations.tools.match("t"), live, snapshot, URL)
    except AccessLost as lost:
        return str(lost)


@pytest.mark.parametrize(
    ("caller", "before", "now"),
    [
        (BOT, BY_KEY, None),
        (PERSON, BY_SIGN_IN, None),
        (HOLDER, BY_JWT, None),
        (Caller(), OPEN, None),
        (BOT, BY_KEY, OPEN),
        (BOT, BY_KEY, BY_KEY | BY_SIGN_IN | {"accessMode": "any"}),
    ],
)
def test_a_caller_who_would_still_be_let_in_goes_on_though_its_token_has_expired(caller, before, now):
    assert loss(caller, before, now) is None


@pytest.mark.parametrize(
    ("caller", "before", "change", "cause"),
    [
        (BOT, BY_KEY, {"keys": []}, "revoked"),
        (BOT, BY_KEY, {"keys": [replace(KEY, id=8)]}, "revoked"),
        (BOT, BY_KEY, {"keys": [replace(KEY, expires_at=time.time())]}, "expired"),
        (BOT, BY_KEY, {"keys": [replace(KEY, pipeline_ids=frozenset())]}, "no longer opens"),
        (BOT, BY_KEY, {"keys": [replace(KEY, scopes=frozenset({"read"}))]}, "scope pay"),
        (BOT, BY_KEY, {"now": BY_SIGN_IN}, "rules"),
        (BOT, BY_KEY, {"now": BY_KEY | BY_JWT}, "rules"),
        (BOT, BY_KEY, {"now": BY_KEY | {"externalApi": False, "internalApi": True}}, "external gateway"),
        (Caller(), OPEN, {"now": BY_KEY}, "rules"),
        (Caller(), OPEN, {"now": {}}, "rules"),
        (PERSON, BY_SIGN_IN, {"people": []}, "no longer sign in"),
        (PERSON, BY_SIGN_IN, {"people": [ANN._replace(groups=[])]}, "no longer sign in"),
        (PERSON, BY_SIGN_IN, {"now": BY_SIGN_IN | {"signInGrants": [{"group": "support"}]}}, "scope pay"),
        (HOLDER, BY_JWT, {"now": BY_JWT | {"issuer": "https://other.example.com"}}, "no longer accepts"),
        (HOLDER, BY_JWT, {"now": BY_JWT | {"audience": "bank"}}, "no longer accepts"),
        (HOLDER, BY_JWT, {"scopes": ["pay", "admin"]}, "scope admin"),
    ],
)
def test_a_caller_who_has_lost_access_is_told_what_changed(caller, before, change, cause):
    assert cause in loss(caller, before, **change)
