import time

import httpx2
import pytest

from runtime.access.refusal_log import QUIET_SECONDS, RefusalLog, TokenRefused
from tests.support.clients import call_tool
from tests.support.documents import ECHO, pipeline
from tests.support.identity import AUDIENCE, ISSUER, Provider, bearer


def test_the_log_says_why_a_token_was_refused_and_the_caller_learns_nothing(toolrail):
    provider = Provider()
    document = pipeline(ECHO, **provider.trigger)
    url = toolrail.deploy(document)
    reasons = {
        provider.token(iss=f"{ISSUER}/"): f'''Its iss is "{ISSUER}/", but the trigger's Issuer is "{ISSUER}".''',
        provider.token(aud=["crm"]): f"""Its aud is ["crm"], but the trigger's Audience is "{AUDIENCE}".""",
        Provider("EdDSA").token(): """Its alg is "EdDSA", but the trigger's JWS Algorithm is "ES256".""",
        Provider().token(): "Its signature does not match",
        provider.token(exp=None): 'It has no "exp" claim.',
        provider.token(exp=time.time() - 1): "It has expired.",
        provider.token(nbf=time.time() + 600): "It is not valid yet.",
        "an-opaque-token": "It is not a well-formed signed JWT.",
    }
    without_token = call_tool(url, "echo")
    for token in [*reasons] * 2:
        refused = call_tool(url, "echo", headers=bearer(token))
        assert (refused.status_code, refused.text) == (401, without_token.text)
    lines = toolrail.wait_for_log(f"{document['slug']} refused an External JWT.")
    for line, (token, reason) in zip(lines, reasons.items(), strict=True):
        assert reason in line
        assert not any(part in toolrail.log for part in token.split("."))


def test_a_reason_is_logged_once_a_minute_for_each_pipeline_on_one_line(caplog):
    moments = iter([0, 1, 2, QUIET_SECONDS])
    log = RefusalLog(lambda: next(moments))
    for slug, fact in (("a", "x\nERROR {forged}"), ("a", "dropped"), ("b", "y" * 5000), ("a", "later")):
        log.note(slug, TokenRefused("Its alg is {}.", fact))
    first, long, last = caplog.messages
    assert first == 'a refused an External JWT. Its alg is "x\\nERROR {forged}".'
    assert (len(long) < 300, "later" in last) == (True, True)


def test_spaces_around_the_issuer_and_audience_are_ignored(toolrail):
    provider = Provider()
    url = toolrail.deploy(pipeline(ECHO, **provider.trigger | {"issuer": f" {ISSUER}\n", "audience": f"{AUDIENCE} "}))
    assert call_tool(url, "echo", headers=bearer(provider.token())).status_code == 200


def test_a_token_is_accepted_up_to_the_limit_on_headers(toolrail):
    provider = Provider()
    url = toolrail.deploy(pipeline(ECHO, **provider.trigger))
    assert call_tool(url, "echo", headers=bearer(provider.token(groups="g" * 11_000))).status_code == 200
    with pytest.raises(httpx2.TransportError):
        call_tool(url, "echo", headers=bearer(provider.token(groups="g" * 13_000)))
