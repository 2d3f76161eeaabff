"""What history keeps of requests that are turned away."""

import pytest

from runtime.history.refusals import KEPT_PER_MINUTE
from tests.support.clients import LEGACY, call_tool, request_for, rpc
from tests.support.documents import ECHO, pipeline
from tests.support.history import only_run, runs_of, wait_for_runs
from tests.support.installation import plain_client
from tests.support.processes import wait_until


def test_each_kind_of_refusal_is_recorded_with_its_reply(store):
    document = pipeline(ECHO | {"scopes": ["write"]}, ECHO | {"name": "open"}, apiKey=True, rateLimitPerMinute=2)
    url = store.deploy(document)
    key = {"apikey": store.key_for(document, scopes=["read"])}
    with plain_client() as client:
        responses = [
            call_tool(url, "echo", {"n": 1}, headers={"apikey": "a-wrong-key"}),
            call_tool(url, "echo", headers=key | {"origin": "https://elsewhere.example"}),
            call_tool(url, "echo", headers=key),
            call_tool(url, "open", headers=key | {"mcp-name": "another"}),
            call_tool(url, "open", headers=key),
            client.post(url, content=b"{", headers=key),
            client.post(url, content=b" " * (6 * 1024 * 1024), headers=key),
        ]
    runs = wait_for_runs(store, document, len(responses), status="refused")
    assert [(run["code"], run["httpStatus"], run["tool"]) for run in runs] == [
        ("unauthorized", 401, "echo"),
        ("foreign_origin", 403, "echo"),
        ("insufficient_scope", 403, "echo"),
        ("bad_request", 400, "open"),
        ("rate_limited", 429, "open"),
        ("bad_request", 400, ""),
        ("too_large", 413, ""),
    ]
    assert [run["reply"] for run in runs] == [response.json() for response in responses]
    assert (runs[0]["caller"], runs[0]["arguments"]) == ("", {"n": 1})
    assert runs[2]["credentials"]["scopes"] == ["read"]
    assert "a-wrong-key" not in str(runs)


def test_a_client_that_cannot_connect_is_named(toolrail):
    document = pipeline(ECHO, apiKey=True)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "Desk", "version": "2"}}
    rpc(toolrail.deploy(document), "initialize", hello, LEGACY)
    run = only_run(toolrail, document)
    assert (run["method"], run["client"], run["protocol"]) == ("initialize", "Desk 2", "2025-06-18")


def test_a_flood_of_refusals_is_counted_and_not_stored(store):
    document = pipeline(ECHO, apiKey=True)
    url = store.deploy(document)
    with plain_client() as client:
        for number in range(300):
            client.post(url, **request_for("tools/call", {"name": f"t{number}", "arguments": {"a": "x" * 10_000}}))
    wait_until(lambda: sum(run["count"] for run in runs_of(store, document)) == 300)
    runs = runs_of(store, document)
    assert len(runs) == KEPT_PER_MINUTE + 1
    assert len(store.api.get(f"runs/{runs[-1]['id']}").content) < 4096


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_streams_and_malformed_requests_count_towards_the_rate_limit(toolrail, method):
    url = toolrail.deploy(pipeline(ECHO, rateLimitPerMinute=2))
    statuses = []
    with plain_client() as client:
        for _ in range(3):
            with client.stream(method, url, content=b"{" * (method == "POST")) as response:
                statuses.append(response.status_code)
    assert statuses == [200 if method == "GET" else 400] * 2 + [429]


def test_a_page_on_an_allowed_origin_can_read_that_its_request_was_too_large(toolrail):
    url = toolrail.deploy(pipeline(ECHO, maxRequestMb=1, allowedOrigins=["https://app.example"]))
    with plain_client() as client:
        response = client.post(url, content=b" " * 2_000_000, headers={"origin": "https://app.example"})
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (413, "https://app.example")
