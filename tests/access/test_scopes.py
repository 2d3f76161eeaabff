import jwt
import pytest

from tests.support.clients import ERAS, LEGACY, call_tool, message_of, official_client, rpc, text_of
from tests.support.documents import ECHO, pipeline, tool, transform
from tests.support.identity import ISSUER, Provider, bearer
from tests.support.installation import plain_client

PROVIDER = Provider()
READ = tool("read", transform("read"), scopes=["read"])
WRITE = tool("write", transform("wrote"), scopes=["read", "write"], aliases=["old_write"])
WHO = tool("who", transform("{{ caller }}"), scopes=["read"], aliases=["old_who"])


def listed(url, headers):
    return [each["name"] for each in message_of(rpc(url, "tools/list", headers=headers))["result"]["tools"]]


@pytest.mark.parametrize(
    "claims",
    [
        {"scope": "read write"},
        {"scp": ["read", "write"]},
        {"scopes": "write  read"},
        {"permissions": ["read", "write", 1]},
    ],
)
def test_scopes_come_from_any_usual_claim_as_text_or_a_list(toolrail, claims):
    url = toolrail.deploy(pipeline(ECHO, READ, WRITE, **PROVIDER.trigger))
    assert listed(url, bearer(PROVIDER.token(**claims))) == ["echo", "read", "write"]
    assert listed(url, bearer(PROVIDER.token(scope="READ reader write"))) == ["echo"]


def test_each_credential_must_hold_the_scopes_and_a_key_with_none_holds_all(toolrail):
    document = pipeline(READ, WRITE, apiKey=True, **PROVIDER.trigger)
    url = toolrail.deploy(document)
    full, narrow = toolrail.key_for(document), toolrail.key_for(document, scopes=["read"])
    for key, scope, names in [
        (full, "read write", ["read", "write"]),
        (narrow, "read write", ["read"]),
        (full, "write", []),
    ]:
        assert listed(url, {"apikey": key} | bearer(PROVIDER.token(scope=scope))) == names


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize(("name", "headers"), [("write", {}), ("old_write", {}), ("write", {"mcp-name": "read"})])
def test_a_hidden_tool_is_403_by_any_name_and_the_default_route_does_not_run(toolrail, era, name, headers):
    url = toolrail.deploy(pipeline(READ, WRITE, default_route=[transform("fell through")], **PROVIDER.trigger))
    response = call_tool(url, name, era=era, headers=headers | bearer(PROVIDER.token(scope="read")))
    assert response.status_code == 403
    assert response.headers["www-authenticate"].startswith('Bearer error="insufficient_scope", scope="read write"')


def test_an_unknown_tool_names_only_those_that_the_caller_may_use(toolrail):
    url = toolrail.deploy(pipeline(READ, WRITE, **PROVIDER.trigger))
    error = message_of(call_tool(url, "other", headers=bearer(PROVIDER.token(scope="read"))))["error"]
    assert error["message"].endswith("Available tools: read.")


def test_with_every_switch_off_a_scoped_tool_runs(toolrail):
    assert text_of(call_tool(toolrail.deploy(pipeline(WRITE)), "write")) == "wrote"


def test_an_oauth_client_finds_the_metadata_from_the_challenge(toolrail):
    document = pipeline(WRITE, internalApi=True, **PROVIDER.trigger)
    toolrail.deploy(document)
    with plain_client() as client:
        for gateway in (toolrail.external, toolrail.internal):
            url = f"{gateway}/mcp/{document['slug']}"
            address = f"{gateway}/.well-known/oauth-protected-resource/mcp/{document['slug']}"
            assert f'resource_metadata="{address}"' in rpc(url, "tools/list", era=LEGACY).headers["www-authenticate"]
            assert client.get(address).json() == {
                "resource": url,
                "authorization_servers": [ISSUER],
                "bearer_methods_supported": ["header"],
                "scopes_supported": ["read", "write"],
            }
        toolrail.deploy(document | {"trigger": {"apiKey": True, "internalApi": True}})
        assert client.get(address).status_code == 404
        assert "resource_metadata" not in rpc(url, "tools/list").headers["www-authenticate"]


def test_caller_is_the_verified_user_whatever_the_arguments_say(toolrail):
    document = pipeline(WHO, apiKey=True, externalApi=False, internalApi=True, **PROVIDER.trigger)
    toolrail.deploy(document)
    key = toolrail.key_for(document, name="Support bot", scopes=["read", "extra"])
    token = PROVIDER.token(sub="grace", team="ops", scope="read write")
    headers = {"X-Api-Key": key, "Cookie": "a=b", "X-Request-Id": "7", **bearer(token)}
    with official_client(f"{toolrail.internal}/mcp/{document['slug']}", headers=headers) as client:
        caller = client.call("old_who", {"caller": {"claims": {"sub": "root"}}}).structured_content
    assert (caller["consumer"], caller["scopes"], caller["gateway"]) == ("Support bot", ["read"], "internal")
    assert (caller["claims"]["sub"], caller["claims"]["team"], caller["headers"]["x-request-id"]) == (
        "grace",
        "ops",
        "7",
    )
    assert not any(secret in str(caller) for secret in (key, token, "a=b"))

    with plain_client() as client:
        keys = jwt.PyJWKSet.from_dict(client.get(f"{toolrail.internal}/.well-known/jwks.json").json())
    header = jwt.get_unverified_header(caller["scopedToken"])
    claims = jwt.decode(caller["scopedToken"], keys[header["kid"]], audience=document["slug"], issuer=toolrail.external)
    assert header["typ"] == "toolrail-scoped+jwt"
    assert (claims["sub"], claims["tool"], claims["scope"], claims["exp"] - claims["iat"]) == (
        "grace",
        "who",
        "read",
        300,
    )


def test_a_scoped_token_opens_no_gateway(toolrail):
    document = pipeline(tool("t", transform("{{ caller.scopedToken }}")))
    url = toolrail.deploy(document)
    token = text_of(call_tool(url, "t"))
    assert jwt.decode(token, options={"verify_signature": False})["sub"] == "anonymous"
    with plain_client() as client:
        own_key = (
            client.get(f"{toolrail.external}/.well-known/jwks.json").text.removeprefix('{"keys":[').removesuffix("]}")
        )
    for trigger in ({"tokenJwt": True}, {"externalJwt": True, "publicKey": own_key}):
        toolrail.deploy(document | {"trigger": trigger})
        assert call_tool(url, "t", headers=bearer(token)).status_code == 401
