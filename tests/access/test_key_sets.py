import asyncio

import pytest

from runtime.access.key_sets import FRESH_SECONDS, REFETCH_SECONDS, USABLE_SECONDS, KeySets
from runtime.outbound.addresses import EgressPolicy
from runtime.outbound.client import GuardedClient
from tests.support.clients import call_tool
from tests.support.documents import ECHO, pipeline
from tests.support.identity import Provider, bearer
from tests.support.installation import Installation
from tests.support.upstream import web_server

OLD, NEW = Provider(kid="old"), Provider(kid="new")


class Timeline:
    """Key sets on a clock that the test moves."""

    def __init__(self, server, runner, client):
        self.server, self.now = server, 0
        self._runner, self._sets = runner, KeySets(client, lambda: self.now)

    def publish(self, *jwks):
        self.server.pages["/jwks"] = {"keys": list(jwks)}

    def finds(self, *key_ids, after=0):
        async def together():
            found = await asyncio.gather(
                *(self._sets.keys_for(f"{self.server.url}/jwks", kid, "ES256") for kid in key_ids)
            )
            # For a fetch in the background. The pool's own task would last until its idle connection expires.
            others = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*(task for task in others if "ConnectionPool" not in task.get_coro().__qualname__))
            return [bool(keys) for keys in found]

        self.now += after
        return self._runner.run(together())


@pytest.fixture
def timeline():
    client = GuardedClient(EgressPolicy.parse("127.0.0.1"))
    with web_server() as server, asyncio.Runner() as runner:
        yield Timeline(server, runner, client)
        runner.run(client.aclose())


def test_a_new_key_is_fetched_when_a_token_names_it_and_a_withdrawn_one_stops_working(timeline):
    timeline.publish(OLD.jwk)
    assert timeline.finds("old", "new") == [True, False]
    timeline.publish(OLD.jwk, NEW.jwk)
    assert timeline.finds("new", after=REFETCH_SECONDS) == [True]
    timeline.publish(NEW.jwk)
    assert timeline.finds("old", "new", after=FRESH_SECONDS) == [False, True]


def test_a_flood_of_unknown_key_ids_makes_one_fetch_in_each_pause(timeline):
    timeline.publish(OLD.jwk)
    for after, fetches in ((0, 1), (1, 1), (REFETCH_SECONDS, 2)):
        assert not any(timeline.finds(*map(str, range(100)), after=after))
        assert len(timeline.server.requests) == fetches


def test_a_key_of_an_unknown_type_or_for_another_use_is_skipped(timeline):
    odd = [{"kty": "AKP", "kid": "odd"}, {"kty": ["EC"]}, "text", {"kty": "oct", "k": "AAAA"}, NEW.jwk | {"use": "enc"}]
    timeline.publish(*odd, OLD.jwk)
    assert timeline.finds("old", "odd", "new", None) == [True, False, False, True]


@pytest.mark.parametrize("outage", [(503, {}, b""), (200, {}, b"<html>"), {"error": "none"}])
def test_an_outage_fails_closed_but_fetched_keys_work_for_the_stated_time(timeline, outage):
    timeline.server.pages["/jwks"] = outage
    assert timeline.finds("old") == [False]
    timeline.publish(OLD.jwk)
    assert timeline.finds("old", after=REFETCH_SECONDS) == [True]
    timeline.server.pages["/jwks"] = outage
    assert timeline.finds("old", "new", after=USABLE_SECONDS) == [True, False]
    assert timeline.finds("old", after=1) == [False]


def test_a_gateway_fetches_a_jwks_only_from_where_egress_allows(tmp_path):
    with web_server() as allowed, web_server() as private:
        toolrail = Installation(tmp_path, TOOLRAIL_EGRESS_ALLOW=f"127.0.0.1:{allowed.port}").migrated()
        for slug, server in (("allowed", allowed), ("private", private)):
            server.pages["/jwks"] = {"keys": [OLD.jwk]}
            toolrail.run(
                "apply", toolrail.file(pipeline(ECHO, slug=slug, externalJwt=True, jwksUrl=f"{server.url}/jwks"))
            )
        allowed.pages["/.well-known/openid-configuration"] = {"issuer": allowed.url, "jwks_uri": f"{allowed.url}/jwks"}
        toolrail.run("apply", toolrail.file(pipeline(ECHO, slug="found", externalJwt=True, issuer=allowed.url)))
        with toolrail.serving():
            attempts = [("allowed", OLD), ("allowed", Provider(kid="old")), ("private", OLD), ("found", OLD)]
            answers = [
                call_tool(
                    f"{toolrail.external}/mcp/{slug}", "echo", headers=bearer(by.token(aud=slug, iss=allowed.url))
                )
                for slug, by in attempts
            ]
    assert [answer.status_code for answer in answers] == [200, 401, 401, 200]
    assert private.requests == []
    assert "no admin has allowed it" in toolrail.log
