"""The authorization request, and the page that answers it."""

import html
import re

import pytest

from tests.support.documents import pipeline, prompt
from tests.support.documents import resource as resource_at
from tests.support.installation import plain_client
from tests.support.portal import post_form
from tests.support.sign_in import CALLBACK, WHO, allow, orders, returned, status_with, tools_with


def test_the_page_names_the_client_its_address_and_the_persons_tools_and_cannot_be_framed(client, person, url):
    page = person.get(client.authorize_path(url))
    for shown in ("Helper", "<strong>app.example</strong>", CALLBACK, url, "get_order", "Finds an order"):
        assert shown in page.text
    assert "refund" not in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert (page.headers["x-frame-options"], page.headers["cache-control"]) == ("DENY", "no-store")


def test_the_page_names_the_resources_and_prompts_that_the_person_may_use(server, client, person):
    resources = [resource_at("policy", "docs://policy"), resource_at("payroll", "docs://pay", scopes=["hr"])]
    url = server.deploy(orders() | {"resources": resources, "prompts": [prompt("apologise")]})
    page = person.get(client.authorize_path(url)).text
    for shown in ("It can use 2 tools, 1 resource and 1 prompt", "policy</strong> (resource)", "apologise"):
        assert shown in page
    assert "payroll" not in page


def test_allow_and_deny_go_back_with_the_state_and_the_issuer(server, client, person, url):
    path, common = client.authorize_path(url), {"state": "the state", "iss": server.external}
    assert returned(post_form(person, path, deny="")) == {"error": "access_denied", **common}
    allowed = returned(allow(person, path))
    assert allowed == {"code": allowed["code"], **common}


def test_a_client_cannot_skip_the_question(client, person, url):
    client.sign_in(person, url)
    path = client.authorize_path(url, approval_prompt="auto", prompt="none", allow="read:orders", scopes="x", user="x")
    assert "Allow this only if" in person.get(path).text


@pytest.mark.parametrize(
    "changes",
    [
        {"redirect_uri": "https://other.example/callback"},
        {"redirect_uri": f"{CALLBACK}/more"},
        {"redirect_uri": f"{CALLBACK}?more=1"},
        {"redirect_uri": "https://app.example:8443/callback"},
        {"redirect_uri": "https://app.example:99999/callback"},
        {"redirect_uri": [CALLBACK, "https://other.example/"]},
        {"client_id": "unknown"},
        {"client_id": "\0"},
        {"client_id": "https://["},
        {"client_id": None},
    ],
    ids=str,
)
def test_a_wrong_redirect_or_client_is_refused_on_the_page(client, person, url, changes):
    path = client.authorize_path(url, **changes)
    for answer in (person.get(path), post_form(person, path, allow=""), post_form(person, path, deny="")):
        assert (answer.status_code, "This app cannot sign you in" in answer.text) == (400, True)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"code_challenge": "é" * 43}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unauthorized_client"),
        ({"response_type": "code token"}, "unauthorized_client"),
        ({"resource": "https://other.example/mcp/orders"}, "invalid_target"),
        ({"resource": "http://["}, "invalid_target"),
    ],
    ids=str,
)
def test_a_bad_request_goes_back_with_an_error_and_no_code(server, client, person, url, changes, error):
    path = client.authorize_path(url, **changes)
    for answer in (returned(person.get(path)), returned(post_form(person, path, allow="read:orders"))):
        answer.pop("error_description", None)
        assert answer == {"error": error, "state": "the state", "iss": server.external}


def test_a_consent_is_for_one_pipeline_that_has_sign_in(server, client, person, url):
    with_a_key = server.deploy(pipeline(WHO, apiKey=True))
    for resource in (with_a_key, [url, server.deploy(orders())], f"{url}-gone"):
        assert returned(person.get(client.authorize_path(resource)))["error"] == "invalid_target"
    # A client whose key was refused tries OAuth next. Its person is told why before being asked for a password.
    with plain_client(base_url=server.external) as stranger:
        assert "needs an API key" in stranger.get(client.authorize_path(with_a_key)).text


@pytest.mark.parametrize("spelling", ["{}/", "{}?from=app"])
def test_a_resource_may_be_spelt_as_the_gateway_takes_it(client, person, url, spelling):
    resource = spelling.format(url)
    assert status_with(client.exchange(client.code(person, resource), resource=resource).json(), url) == 200


def test_with_no_resource_the_person_picks_among_their_own_servers(server, client, person, url):
    not_theirs = server.deploy(orders({"finance": []}))
    for resource in (None, f"{server.external}/"):
        page = post_form(person, client.authorize_path(resource), allow="read:orders")
        assert (page.status_code, not_theirs in page.text) == (200, False)
    link = html.unescape(re.search(rf'href="([^"]*)">{url}<', page.text)[1])
    tokens = client.exchange(returned(allow(person, f"/auth/authorize{link}"))["code"]).json()
    assert tools_with(tokens, url) == ["who", "get_order"]


def test_a_client_gets_no_more_than_it_asks_for_and_nothing_of_another_server(server, client, person):
    url = server.deploy(orders({"support": ["read:orders", "write:orders"]}))
    given = {
        None: "read:orders write:orders",
        "openid profile read:payroll": "read:orders write:orders",
        "read:orders read:payroll": "read:orders",
        "write:orders offline_access": "offline_access write:orders",
    }
    assert {asked: client.sign_in(person, url, scope=asked)["scope"] for asked in given} == given


def test_a_changed_form_adds_no_scope_and_nor_does_a_grant_made_after_the_page(server, client, person):
    url = server.deploy(document := orders())
    path = client.authorize_path(url)
    code = returned(post_form(person, path, allow="read:orders write:orders"))["code"]
    server.deploy(orders({"support": ["read:orders", "write:orders"]}, slug=document["slug"]))
    for each in (code, returned(post_form(person, path, allow="read:orders"))["code"]):
        tokens = client.refresh(client.exchange(each).json(), scope="read:orders write:orders").json()
        assert (tokens["scope"], status_with(tokens, url, "refund")) == ("read:orders", 403)


def test_a_server_with_no_scopes_can_be_signed_in_to(server, client, person):
    url = server.deploy(pipeline(WHO, signIn=True, signInGrants=[{"group": "support"}]))
    assert tools_with(client.refresh(client.sign_in(person, url)).json(), url) == ["who"]


@pytest.mark.parametrize("grants", [{"finance": ["read:orders"]}, {}])
def test_someone_with_no_grant_is_refused_and_sees_no_tools(server, client, person, grants):
    path = client.authorize_path(server.deploy(orders(grants)))
    for page in (person.get(path), post_form(person, path, allow="read:orders")):
        assert (page.status_code, "no access" in page.text, "get_order" in page.text) == (403, True, False)
