"""How an imported tool signs in, from the description's security schemes."""

import base64
import json
from urllib.parse import parse_qsl

import pytest

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.importing import make_tools
from builder.importers.openapi.outcomes import Choices, with_texts
from runtime.outbound.connections.credentials import parse_connection
from tests.support.openapi import (
    api,
    imported,
    one,
    parameter,
    record,
    settings_of,
    source_of,
    tool_of,
)


def secured(way, parameters=(), **schemes):
    return one(parameters=list(parameters), root={"security": way, "components": {"securitySchemes": schemes}})


def test_api_keys_come_from_secrets_and_no_argument_can_replace_one(sent):
    keys = {f"{place}Key": {"type": "apiKey", "in": place, "name": "key"} for place in ("header", "query", "cookie")}
    description = secured([{name: [] for name in keys}], [parameter("key"), parameter("more", schema=record())], **keys)
    request = sent(description, {"more": {"key": "mine", "a": 1}})
    assert request.path == "/things?key=value-of-SHOP_QUERY_KEY&a=1"
    assert (request.headers["key"], request.headers["cookie"]) == (
        "value-of-SHOP_HEADER_KEY",
        "key=value-of-SHOP_COOKIE_KEY",
    )
    assert list(tool_of(description)["inputSchema"]["properties"]) == ["more"]


@pytest.mark.parametrize(
    ("scheme", "header"),
    [
        ({"type": "http", "scheme": "Bearer"}, "Bearer value-of-SHOP_AUTH"),
        ({"type": "openIdConnect"}, "Bearer value-of-SHOP_AUTH"),
        (
            {"type": "http", "scheme": "basic"},
            "Basic " + base64.b64encode(b"value-of-SHOP_AUTH_USERNAME:value-of-SHOP_AUTH_PASSWORD").decode(),
        ),
    ],
)
def test_the_first_scheme_that_can_be_sent_is(sent, scheme, header):
    description = secured([{"tls": []}, {"auth": []}], tls={"type": "mutualTLS"}, auth=scheme)
    assert sent(description).headers["authorization"] == header


def test_client_credentials_fetch_a_token_with_the_operations_scopes(sent, upstream):
    scheme = {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}}
    request = sent(secured([{"auth": ["read", "{{x}}"]}], auth=scheme), answer={"access_token": "fetched-token"})
    asked = upstream.requests[0]
    assert (asked.path, dict(parse_qsl(asked.body.decode()))["scope"]) == ("/token", "read {{x}}")
    assert request.headers["authorization"] == "Bearer fetched-token"


def test_an_operation_can_do_without_the_descriptions_security():
    description = secured([{"auth": []}], auth={"type": "http", "scheme": "bearer"})
    assert list(imported(description, secret_names={"AUTH": "MINE"}).secrets) == ["MINE"]
    description["paths"]["/things"]["get"]["security"] = []
    assert "auth" not in settings_of(tool_of(description))


def test_an_authorization_parameter_is_a_secret_and_not_an_argument(sent):
    description = one(parameters=[parameter("Authorization", "header", required=True)])
    assert sent(description).headers["authorization"] == "value-of-SHOP_AUTHORIZATION"


def test_a_header_that_holds_a_credential_is_never_asked_of_the_model(sent):
    headers = [parameter(name, "header", required=True) for name in ("token", "X-API-Key", "X-Page-Token")]
    slack = parameter("token", required=True, description="Authentication token. Requires scope: `chat:write`")
    description = secured([{"auth": []}], [*headers, slack], auth={"type": "http", "scheme": "bearer"})
    assert list(tool_of(description)["inputSchema"]["properties"]) == ["X-Page-Token"]
    request = sent(description, {"X-Page-Token": "2"})
    assert (request.headers["token"], request.headers["x-api-key"]) == ("value-of-SHOP_AUTH", "value-of-SHOP_X_API_KEY")
    invitation = secured([{"auth": []}], [parameter("token")], auth={"type": "http", "scheme": "bearer"})
    assert sent(invitation, {"token": "abc"}).path == "/things?token=abc"


def test_one_connection_serves_the_operations_that_sign_in_the_usual_way():
    schemes = {
        "app": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}},
        "admin": {"type": "apiKey", "in": "query", "name": "key"},
    }
    operations = {
        "read": {"security": [{"app": ["read"]}]},
        "write": {"security": [{"app": ["write"]}]},
        "public": {},
        "admin": {"security": [{"admin": []}]},
        "files": {"security": [{"app": []}], "servers": [{"url": "https://files.test"}]},
    }
    description = api(
        {f"/{name}": {"get": each} for name, each in operations.items()}, components={"securitySchemes": schemes}
    )
    made = make_tools(source_of(description), Choices("shop", connection="shop"))
    assert [(settings_of(each).get("connection"), settings_of(each)["url"]) for each in made.tools] == [
        *(("shop", f"/{name}") for name in ("read", "write", "public")),
        (None, "https://shop.test/admin"),
        (None, "https://files.test/files"),
    ]
    assert "secrets" not in json.dumps(made.tools[:3])
    assert list(made.secrets) == ["SHOP_ADMIN", "SHOP_APP_CLIENT_ID", "SHOP_APP_CLIENT_SECRET"]
    auth = parse_connection(with_texts(made.connection, lambda credential: credential.key)).auth
    assert (auth.token_url, auth.client_id, auth.scopes) == (
        "https://shop.test/token",
        "APP_CLIENT_ID",
        ["read", "write"],
    )
    with pytest.raises(ImportRefused, match="does not lead to"):
        make_tools(source_of(description), Choices("shop", connection="other", connection_url="https://shop.te"))


def test_a_bearer_token_can_be_added_where_the_description_names_no_security():
    assert settings_of(tool_of(one(), bearer=True))["auth"] == {
        "type": "bearer",
        "token": "{{ secrets.SHOP_BEARER_TOKEN }}",
    }
    keyed = secured([{"key": []}], key={"type": "apiKey", "in": "header", "name": "key"})
    assert list(imported(keyed, bearer=True).secrets) == ["SHOP_KEY"]
