import time
from itertools import islice

import pytest

from tests.support.clients import ERAS, MODERN, call_tool, notification_stream, text_of
from tests.support.documents import ECHO, pipeline, tool, transform
from tests.support.identity import Provider, bearer
from tests.support.processes import wait_until


def test_a_key_from_the_command_works_shows_its_last_use_and_is_revoked(store):
    document = pipeline(tool("t", transform("{{ caller.consumer }} {{ caller.scopes }}")), apiKey=True)
    url, slug = store.deploy(document), document["slug"]
    [key] = store.run(
        "key", "create", "Café bot", "--pipeline", slug, "--scope", "b", "--scope", "a"
    ).stdout.splitlines()
    wait_until(lambda: call_tool(url, "t", headers={"apikey": key}).status_code == 200)
    assert text_of(call_tool(url, "t", headers={"apikey": key})) == 'Café bot ["a","b"]'
    wait_until(
        lambda: any(
            each["lastUsedAt"] for each in store.api.get("keys").json()["results"] if each["name"] == "Café bot"
        )
    )
    assert key not in store.run("key", "list").stdout + store.api.get("keys").text + store.api.get("audit").text

    assert "already a key" in store.run("key", "create", "CAFÉ  bot", "--pipeline", slug, check=False).stderr
    store.run("key", "revoke", "cafe\u0301 bot")
    wait_until(lambda: call_tool(url, "t", headers={"apikey": key}).status_code == 401)


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ({"pipelines": ["nothing"]}, "There is no pipeline nothing."),
        ({"pipelines": []}, "at least one pipeline"),
        ({"scope": ["read"]}, "Unknown key."),
        ({"scopes": ['"']}, "A scope is"),
        ({"expiresAt": "2020-01-01"}, "in the past"),
        ({"expiresAt": "9999-12-31T23:59-12:00"}, "outside the years 1 to 9999"),
        ({"expiresAt": "0001-01-01T00:00+12:00"}, "outside the years 1 to 9999"),
        ({"expiresAt": "31/12/2999"}, "Write the expiry as"),
    ],
)
def test_a_bad_key_is_refused_with_the_reason(store, sent, message):
    document = pipeline()
    store.put(document)
    refused = store.api.post("keys", json={"name": "bad", "pipelines": [document["slug"]]} | sent)
    assert (refused.status_code, message in refused.text) == (400, True)


def test_an_expiry_with_a_zone_is_kept_in_utc(store):
    document = pipeline()
    store.put(document)
    store.key_for(document, name="far off", expiresAt="9999-12-31T11:59-12:00")
    [key] = [key for key in store.api.get("keys").json()["results"] if key["name"] == "far off"]
    assert key["expiresAt"] == "9999-12-31T23:59:00Z"


@pytest.mark.parametrize(
    ("path", "noun"), [("tokens/99999", "API token"), ("people/nobody", "user"), ("pipelines/nothing", "pipeline")]
)
def test_the_api_names_what_is_missing_in_plain_words(toolrail, path, noun):
    missing = toolrail.api.delete(path)
    assert (missing.status_code, missing.json()["detail"]) == (404, f"There is no such {noun}.")


def test_a_later_pipeline_with_the_same_slug_inherits_no_key(store):
    document = pipeline(ECHO, apiKey=True)
    store.deploy(document)
    key = store.key_for(document)
    store.api.delete(f"pipelines/{document['slug']}")
    assert call_tool(store.deploy(document), "echo", headers={"apikey": key}).status_code == 401


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("change", ["revoke", "tighten"])
def test_revoking_or_tightening_closes_an_open_stream(store, era, change):
    document = pipeline(ECHO, apiKey=True)
    url = store.deploy(document)
    headers = {"apikey": store.key_for(document, name=document["slug"])}
    with notification_stream(url, era, headers) as stream:
        assert stream.status_code == 200
        if change == "revoke":
            store.api.delete(f"keys/{document['slug']}")
        else:
            store.deploy(document | {"trigger": {"apiKey": True, "tokenJwt": True}})
        assert_ends_without_a_keep_alive(stream, era)
    assert call_tool(url, "echo", headers=headers).status_code == 401


@pytest.mark.parametrize("era", ERAS)
def test_a_stream_ends_when_its_token_expires(toolrail, era):
    provider = Provider()
    url = toolrail.deploy(pipeline(ECHO, **provider.trigger))
    with notification_stream(url, era, bearer(provider.token(exp=time.time() + 3))) as stream:
        assert stream.status_code == 200
        assert_ends_without_a_keep_alive(stream, era)


def assert_ends_without_a_keep_alive(stream, era):
    """A stream that stayed open would go on sending them. An older one also sends one whenever it is looked at."""
    comments = (line for line in stream.iter_lines() if line.startswith(":"))
    assert len(list(islice(comments, 5))) <= (0 if era == MODERN else 4)
