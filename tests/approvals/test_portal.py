"""When the portal answers, and an Ask's page."""

import json
import re

from tests.support.approvals import Refund, refunds, result_of
from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, tool
from tests.support.durable import ask
from tests.support.installation import Installation, plain_client
from tests.support.portal import portal_visitor, post_form
from tests.support.sign_in import OAuthClient, add_member, bearer

FORM = {
    "type": "object",
    "required": ["amount", "notify"],
    "properties": {
        "amount": {"type": "number", "minimum": 0.1, "description": "<b>In euros</b>"},
        "notify": {"type": "boolean", "default": True},
        "count": {"type": "integer", "default": 1},
        "code": {"type": "string", "pattern": "^A"},
        "note": {"type": "string", "default": "None"},
        "email": {"type": "string", "format": "email"},
        "day": {"type": "string", "format": "date"},
        "at": {"type": "string", "format": "date-time"},
        "way": {"type": "string", "oneOf": [{"const": "card", "title": "To the card"}]},
        "items": {"type": "array", "items": {"enum": ["a", "b"]}, "default": ["a"]},
        "extras": {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 1},
    },
}


def test_the_portal_answers_where_and_while_it_is_needed_and_opens_no_oauth(tmp_path):
    with Installation(tmp_path).serving_with_admin() as site, plain_client() as client:

        def answering(path="/auth/login"):
            return [client.get(gateway + path).status_code != 404 for gateway in (site.external, site.internal)]

        site.deploy(pipeline(tool("confirm", ask())))
        assert answering() == [False, False]
        boss, document = add_member(site), refunds(externalApi=False, internalApi=True)
        site.deploy(document)
        assert answering() == [False, True]
        for path in ("/auth/authorize", "/auth/register", "/auth/token", "/.well-known/oauth-authorization-server"):
            assert answering(path) == [False, False]

        refund = Refund(site, f"{site.internal}/mcp/{document['slug']}", boss)
        site.deploy(outside := refunds())
        with portal_visitor(site.external, boss) as person:
            assert person.get(refund.link).status_code == 404
        for each in (outside, document):
            site.api.post(f"pipelines/{each['slug']}/pause").raise_for_status()
        site.api.delete(f"pipelines/{outside['slug']}").raise_for_status()
        site.put(document | {"tools": [ECHO]})
        site.api.post(f"pipelines/{document['slug']}/deploy").raise_for_status()

        assert answering() == [False, True]
        with portal_visitor(site.internal, boss) as person:
            assert post_form(person, refund.link, decision="approve").status_code == 302
            assert f"Approved by {boss}." in person.get(refund.link).text


def test_an_ask_is_answered_once_and_only_by_its_caller(site, member):
    caller, other = member("askers"), member("askers")
    grants = [{"group": "askers", "scopes": []}]
    url = site.deploy(pipeline(tool("t", ask(schema=FORM)), signIn=True, signInGrants=grants))
    headers = bearer(OAuthClient(site.external).sign_in(caller, url))

    def asked():
        waiting = json.loads(text_of(call_tool(url, "t", headers=headers)))
        return waiting["runId"], waiting["questions"][0]["url"]

    def send(person, **fields):
        return post_form(person, link, **{f"field-{name}": value for name, value in fields.items()})

    run_id, link = asked()
    assert (other.get(link).status_code, send(other, amount="1", notify="true").status_code) == (404, 404)
    page = caller.get(link).text
    assert "&lt;b&gt;In euros" in page
    assert re.findall(r'name="field-(\w+)" value="(\w+)"[^>]* checked', page) == [("notify", "true"), ("items", "a")]
    for name, wrong in {
        "amount": "0",
        "count": "1.5",
        "code": "B",
        "email": "x",
        "day": "2030-02-30",
        "way": "x",
    }.items():
        refused = send(caller, **{"amount": "7", "notify": "true", name: wrong})
        assert refused.status_code == 422
        assert re.findall(r'role="alert" id="id_field-(\w+)_error"', refused.text) == [name]

    typed = {"amount": "0.10000000000000000001", "notify": "false", "day": "2030-02-03", "at": "2030-02-03T10:30"}
    assert send(caller, **typed, way="card").status_code == 302

    assert "To the card" in caller.get(link).text
    assert send(caller, **typed).status_code == 409
    assert json.loads(result_of(url, run_id, headers)["content"][0]["text"], parse_float=str) == {
        **typed,
        "notify": False,
        "count": 1,
        "note": "",
        "at": "2030-02-03T10:30:00Z",
        "way": "card",
        "items": [],
    }
    run_id, link = asked()
    assert post_form(caller, link, decline="").status_code == 302
    assert "declined" in result_of(url, run_id, headers)["content"][0]["text"]
