"""What plain HTTP clients and proxies see."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.clients import (
    ERAS,
    LEGACY,
    MODERN,
    call_tool,
    message_of,
    notification_stream,
    official_client,
    request_for,
    rpc,
    text_of,
)
from tests.support.documents import ECHO, pipeline, step, tool, transform
from tests.support.installation import Installation, plain_client

JSON, STREAM = "application/json", "text/event-stream"


@pytest.fixture(scope="module")
def url(toolrail):
    return toolrail.deploy(pipeline(ECHO, tool("pause", step("wait", ms=1)), maxRequestMb=1))


def assert_is_an_unbuffered_stream(response):
    assert response.headers["content-type"].startswith(STREAM)
    assert response.headers["x-accel-buffering"] == "no"
    assert "no-transform" in response.headers["cache-control"]


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("name", ["echo", "pause"])
@pytest.mark.parametrize(
    ("accept", "form"),
    [("*/*", JSON), ("", JSON), ("Application/JSON", JSON), (STREAM, STREAM), (f"*/*, {JSON};q=0", STREAM)],
)
def test_the_answer_comes_in_a_form_that_was_accepted(url, era, name, accept, form):
    response = call_tool(url, name, {"a": 1}, era, {"accept": accept})
    assert response.headers["content-type"].startswith(form)
    assert text_of(response) == '{"a":1}'
    if form == STREAM:
        assert_is_an_unbuffered_stream(response)


@pytest.mark.parametrize("version", ["2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_older_revision_is_spoken_with_no_state_kept(url, version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    response = rpc(url, "initialize", hello, version)
    assert message_of(response)["result"]["protocolVersion"] == version
    assert response.headers["mcp-session-id"]
    assert text_of(call_tool(url, "echo", era=version, headers={"mcp-session-id": "from-before-a-restart"})) == "{}"


@pytest.mark.parametrize("era", ERAS)
def test_a_trailing_slash_is_served_without_a_redirect(url, era):
    assert call_tool(url + "/", "echo", era=era).status_code == 200


def test_streams_stay_alive_through_a_proxy_and_end_in_what_the_client_can_read(toolrail):
    url = toolrail.deploy(pipeline(tool("slow", step("wait", ms=18_000), transform("done")), timeoutMs=60_000))
    with_progress = {"name": "slow", "_meta": {"progressToken": 1}}
    echo_url = toolrail.deploy(pipeline(tool("slow", step("wait", ms=18_000)), timeoutMs=60_000))

    def echo_slowly(era, size):
        with official_client(echo_url, era) as client:
            return client.call("slow", {"text": "x" * size})

    with (
        ThreadPoolExecutor(8) as pool,
        notification_stream(url, LEGACY) as legacy,
        notification_stream(url, MODERN) as modern,
    ):
        large, too_large = ([pool.submit(echo_slowly, era, size) for era in ERAS] for size in (560_000, 2_000_000))
        calls = [
            pool.submit(rpc, url, "tools/call", sent, era) for sent in ({"name": "slow"}, with_progress) for era in ERAS
        ]
        for response, comments_at_once in ((legacy, 1), (modern, 0)):
            assert_is_an_unbuffered_stream(response)
            comments = (line for line in response.iter_lines() if line.startswith(":"))
            assert all(next(comments) for _ in range(comments_at_once + 1))
    for response in (call.result() for call in calls):
        assert_is_an_unbuffered_stream(response)
        assert (response.text[0], text_of(response)) == (":", "done")
    assert all(each.result().structured_content == {"text": "x" * 560_000} for each in large)
    assert all(each.result().content[0].text.startswith("output_invalid: The tool ran") for each in too_large)


def test_the_listening_socket_alone_decides_the_gateway(toolrail):
    inside, outside, both = (
        pipeline(ECHO, externalApi=False, internalApi=True),
        pipeline(ECHO),
        pipeline(ECHO, internalApi=True),
    )
    missing = call_tool(f"{toolrail.external}/mcp/no-such-pipeline", "echo")
    for document, served in (
        (inside, [toolrail.internal]),
        (outside, [toolrail.external]),
        (both, [toolrail.external, toolrail.internal]),
    ):
        toolrail.deploy(document)
        for base, other in ((toolrail.external, toolrail.internal), (toolrail.internal, toolrail.external)):
            response = call_tool(
                f"{base}/mcp/{document['slug']}", "echo", headers={"host": other.removeprefix("http://")}
            )
            if base in served:
                assert text_of(response) == "{}"
            else:
                assert (response.status_code, response.text) == (404, missing.text)


def test_each_listener_serves_its_own_routes_and_a_health_check(toolrail, url):
    with plain_client() as client:
        for base in (toolrail.builder, toolrail.external, toolrail.internal):
            assert client.get(f"{base}/healthz").status_code == 200
        assert client.get(f"{toolrail.external}/login").status_code == 404
    assert call_tool(url.replace(toolrail.external, toolrail.builder), "echo").status_code == 404


def test_the_internal_gateway_serves_only_its_networks(tmp_path):
    toolrail = Installation(tmp_path, TOOLRAIL_INTERNAL_NETWORKS="10.0.0.0/8")
    toolrail.migrated().run("apply", toolrail.file(pipeline(ECHO, slug="s", internalApi=True)))
    with toolrail.serving():
        assert (
            call_tool(f"{toolrail.internal}/mcp/s", "echo", headers={"x-forwarded-for": "10.0.0.1"}).status_code == 403
        )
        assert call_tool(f"{toolrail.external}/mcp/s", "echo").status_code == 200


def test_a_proxy_that_is_not_listed_does_not_open_the_internal_gateway_to_its_clients(toolrail):
    toolrail.deploy(document := pipeline(ECHO, internalApi=True))
    url = f"{toolrail.internal}/mcp/{document['slug']}"
    chains = ("10.0.0.1", "10.0.0.1, 203.0.113.9")
    assert [call_tool(url, "echo", headers={"x-forwarded-for": chain}).status_code for chain in chains] == [200, 403]


@pytest.mark.parametrize("origin", ["https://other.example", "null"])
def test_a_foreign_origin_is_refused(url, origin):
    assert call_tool(url, "echo", headers={"origin": origin}).status_code == 403


@pytest.mark.parametrize(
    ("framing", "body"),
    [("Content-Length: 1048577", b""), ("Transfer-Encoding: chunked", b"200000\r\n" + b"x" * (2**20 + 1))],
    ids=["declared", "chunked"],
)
def test_too_large_is_refused_before_the_body_has_all_come(toolrail, url, framing, body):
    head = f"POST {url.removeprefix(toolrail.external)} HTTP/1.1\r\nHost: 127.0.0.1\r\n{framing}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", toolrail.ports["external"]), timeout=30) as connection:
        connection.sendall(head.encode() + body)
        answer = connection.recv(4096)
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"larger than 1 MB" in answer


def test_the_size_limit_is_exact(url):
    sent = request_for("tools/call", {"name": "echo"})
    body, headers = json.dumps(sent["json"]), sent["headers"] | {"content-type": JSON}
    with plain_client() as client:
        statuses = [
            client.post(url, content=body.ljust(2**20 + extra), headers=headers).status_code for extra in (0, 1, 2**23)
        ]
    assert statuses == [200, 413, 413]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "Not valid JSON"),
        ("[]", "Batches"),
        ('{"a":' * 65 + "1" + "}" * 65, "64 levels"),
        ('{"id":1,"id":2}', "twice"),
    ],
    ids=["broken", "batch", "deep", "repeated key"],
)
def test_a_bad_body_is_a_400_that_says_why(url, body, message):
    with plain_client() as client:
        response = client.post(url, content=body, headers={"content-type": JSON})
    assert response.status_code == 400
    assert message in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("era", "finish", "outcome"),
    [(MODERN, False, "stopped: cancelled"), (MODERN, True, "finished"), (LEGACY, False, "finished")],
)
@pytest.mark.parametrize("accept", [JSON, f"{JSON}, {STREAM}"])
def test_a_disconnect_cancels_only_a_modern_call(toolrail, era, finish, outcome, accept):
    steps = [
        step("log", text="began"),
        step("wait", ms=1500 if outcome == "finished" else 900_000),
        step("log", text="finished"),
    ]
    cleanup = [step("log", text="stopped: {{ error.code }}")]
    document = pipeline(tool("t", *steps, on_exception=cleanup, finishOnDisconnect=finish))
    toolrail.deploy(document)
    sent = request_for("tools/call", {"name": "t"}, era, {"accept": accept, "content-type": JSON, "host": "127.0.0.1"})
    body = json.dumps(sent["json"])
    headers = "".join(f"{name}: {value}\r\n" for name, value in sent["headers"].items())
    with socket.create_connection(("127.0.0.1", toolrail.ports["external"])) as connection:
        connection.sendall(
            f"POST /mcp/{document['slug']} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        [began] = toolrail.wait_for_log(f"{document['slug']} run=")
    run = began.split("run=")[1].split()[0]
    assert toolrail.wait_for_log(f'{run} tool="t" "{outcome}"')
    assert "Traceback" not in toolrail.log


def test_a_reply_to_head_has_no_body(toolrail):
    with socket.create_connection(("127.0.0.1", toolrail.ports["builder"]), timeout=30) as connection:
        connection.sendall(b"HEAD /login HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        answer = b"".join(iter(lambda: connection.recv(65536), b""))
    assert answer.startswith(b"HTTP/1.1 200")
    assert answer.partition(b"\r\n\r\n")[2] == b""
