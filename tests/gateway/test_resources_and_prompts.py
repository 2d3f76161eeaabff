import asyncio
import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import ResourceUpdated

from runtime.access.caller import Caller
from runtime.document import limits
from runtime.document.blocks import blocks_of
from runtime.engine.call import Call
from runtime.gateway.changes import View
from runtime.gateway.notifications import Listener
from runtime.gateway.request import GatewayRequest
from runtime.gateway.subscriptions import SubscriptionFailed
from runtime.operations.excerpts import compile_excerpt
from runtime.operations.matching import Operations
from tests.support.clients import ERAS, LEGACY, MODERN, message_of, official_client, request_for, rpc
from tests.support.documents import ECHO, pipeline, prompt, resource, step, throw, transform
from tests.support.engine import Engine, plan_of
from tests.support.history import wait_for_runs
from tests.support.installation import plain_client
from tests.support.memory_gateway import gateway_for
from tests.support.topology import metric

NOT_FOUND = {LEGACY: -32002, MODERN: -32602}
SECRET = "s3cret-value-123"
PNG = {"mimeType": "image/png", "data": "iVBORw0KGgo="}
FETCHED = {"status": 200, "headers": {"content-type": "text/html; charset=iso-8859-1"}, "body": "# Café"}
TONES = ["Warm", "wärmer", "formal", *(f"n{number}" for number in range(150))]
LIBRARY = pipeline(ECHO, apiKey=True) | {
    "resources": [
        resource("policy", "docs://policy", transform("# Refunds"), title="Policy", mimeType="text/markdown"),
        resource(
            "order",
            "orders://{id}{?view}",
            step("throw", None, {"when": "args.id == '0'"}, code="not_found", message="No order 0."),
            transform("{{ args }}"),
            completions={"view": ["full", "brief"]},
        ),
        resource("pay", "hr://pay", transform("Private."), scopes=["hr"]),
        resource("person", "hr://people/{name}", transform("Private."), scopes=["hr"], completions={"name": ["Ann"]}),
    ],
    "prompts": [
        prompt(
            "reply",
            transform("Answer {{ args.question }}"),
            arguments=[{"name": "question", "description": "What was asked.", "required": True}, {"name": "tone"}],
            completions={"tone": TONES},
        ),
        prompt("review", transform("Private."), arguments=[{"name": "name"}], scopes=["hr"]),
    ],
}


@pytest.fixture(scope="module")
def library(toolrail):
    """Its URL, and the headers of a key that lacks the scope hr."""
    return toolrail.deploy(LIBRARY), {"apikey": toolrail.key_for(LIBRARY, scopes=["staff"])}


def error_of(library, method, params, era):
    return message_of(rpc(library[0], method, params, era, library[1]))["error"]


@pytest.mark.parametrize("era", ERAS)
def test_a_client_lists_reads_gets_and_completes(library, era):
    with official_client(library[0], era, library[1]) as client:
        offered = client.client.server_capabilities
        assert (offered.resources.subscribe, offered.resources.list_changed, offered.prompts.list_changed) == (
            True,
        ) * 3
        assert offered.completions is not None
        [policy] = (listing := client.ask("list_resources")).resources
        assert (policy.uri, policy.title, policy.mime_type) == ("docs://policy", "Policy", "text/markdown")
        [order] = client.ask("list_resource_templates").resource_templates
        assert order.uri_template == "orders://{id}{?view}"
        [reply] = client.ask("list_prompts").prompts
        assert [(each.name, each.required) for each in reply.arguments] == [("question", True), ("tone", False)]

        [text] = (read := client.ask("read_resource", "docs://policy")).contents
        assert (text.uri, text.mime_type, text.text) == ("docs://policy", "text/markdown", "# Refunds")
        assert {(each.ttl_ms, each.cache_scope) for each in (listing, read)} == {(0, "private")}
        [data] = client.ask("read_resource", uri := "orders://a%2Fb?view=full&id=2").contents
        assert (data.uri, data.mime_type) == (uri, "application/json")
        assert json.loads(data.text) == {"id": "a/b", "view": "full"}
        [message] = client.ask("get_prompt", "reply", {"question": "{{ 1 }}"}).messages
        assert (message.role, message.content.text) == ("user", "Answer {{ 1 }}")

        for uri in ("orders://0", "orders://", "docs://other"):
            with pytest.raises(MCPError) as refused:
                client.ask("read_resource", uri)
            assert (refused.value.error.code, refused.value.error.data) == (NOT_FOUND[era], {"uri": uri})

    def completed(reference, name, typed):
        params = {"ref": reference, "argument": {"name": name, "value": typed}}
        return message_of(rpc(library[0], "completion/complete", params, era, library[1]))["result"]["completion"]

    assert completed({"type": "ref/prompt", "name": "reply"}, "tone", "war")["values"] == ["Warm", "wärmer"]
    assert completed({"type": "ref/prompt", "name": "reply"}, "question", "")["values"] == []
    many = completed({"type": "ref/prompt", "name": "reply"}, "tone", "n")
    assert (len(many["values"]), many["total"], many["hasMore"]) == (100, 150, True)
    assert completed({"type": "ref/resource", "uri": order.uri_template}, "view", "")["values"] == ["full", "brief"]


@pytest.mark.parametrize("era", ERAS)
def test_a_prompt_refuses_wrong_arguments(library, era):
    for params, cause in [
        ({"name": "other"}, "Unknown prompt: other"),
        ({"name": "reply"}, "question: is required"),
        ({"name": "reply", "arguments": {"question": "?", "tne": "x"}}, "this prompt. The nearest is tone"),
    ]:
        error = error_of(library, "prompts/get", params, era)
        assert error["code"] == -32602
        assert cause in error["message"]


def test_a_variable_cannot_lead_out_of_its_folder(library):
    for value in ("..", "public%2F%2E%2E%2Fhr", "a%5C..%5Cb"):
        error = error_of(library, "resources/read", {"uri": f"orders://{value}"}, LEGACY)
        assert (error["code"], "another folder" in error["message"]) == (-32602, True)
    assert "result" in message_of(
        rpc(library[0], "resources/read", {"uri": "orders://1..9?view=.."}, LEGACY, library[1])
    )


@pytest.mark.parametrize("era", ERAS)
def test_what_scopes_hide_is_not_read_completed_or_subscribed_to(toolrail, library, era):
    url, headers = library
    for method, params in [
        ("resources/read", {"uri": "hr://pay"}),
        ("resources/read", {"uri": "hr://people/Ann"}),
        ("prompts/get", {"name": "review"}),
    ]:
        assert rpc(url, method, params, era, headers).status_code == 403
        assert "Private." in rpc(url, method, params, era, {"apikey": toolrail.key_for(LIBRARY)}).text

    def answers(method, params_for, hidden, absent):
        return (
            json.dumps(error_of(library, method, params_for(name), era)).replace(name, "") for name in (hidden, absent)
        )

    def completing(key, kind):
        return lambda name: {"ref": {"type": kind, key: name}, "argument": {"name": "name", "value": ""}}

    assert len({*answers("completion/complete", completing("name", "ref/prompt"), "review", "absent")}) == 1
    assert (
        len({*answers("completion/complete", completing("uri", "ref/resource"), "hr://people/{name}", "a://{b}")}) == 1
    )
    if era == LEGACY:
        assert len({*answers("resources/subscribe", lambda uri: {"uri": uri}, "hr://pay", "hr://absent")}) == 1
        return
    asked = {"notifications": {"resourceSubscriptions": ["hr://pay", "hr://absent", "orders://1"]}}
    with (
        plain_client() as http,
        http.stream("POST", url, **request_for("subscriptions/listen", asked, era, headers)) as stream,
    ):
        acknowledgement = json.loads(next(line for line in stream.iter_lines() if line.startswith("data:"))[5:])
    assert acknowledgement["params"]["notifications"] == {"resourceSubscriptions": ["orders://1"]}


@pytest.mark.parametrize("era", ERAS)
def test_a_server_with_only_tools_advertises_nothing_else(toolrail, era):
    with official_client(toolrail.deploy(pipeline(ECHO)), era) as client:
        offered = client.client.server_capabilities
        assert (offered.resources, offered.prompts, offered.completions) == (None, None, None)


def test_concurrent_reads_keep_their_own_variables_and_history_has_the_kind(toolrail):
    document = pipeline(ECHO) | {
        "resources": [resource("echo", "orders://{id}", step("wait", ms=20), transform("{{ args.id }}"))],
        "prompts": [prompt("echo", transform("Hello"))],
    }
    url = toolrail.deploy(document)

    def read(name):
        return message_of(rpc(url, "resources/read", {"uri": f"orders://{name}"}))["result"]["contents"][0]["text"]

    with ThreadPoolExecutor(8) as pool:
        assert "".join(pool.map(read, "abcdefgh")) == "abcdefgh"
    rpc(url, "prompts/get", {"name": "echo"})
    rpc(url, "resources/read", {"uri": "other://1"})
    wait_for_runs(toolrail, document, 10)
    counted = {
        name: metric(toolrail, "toolrail_calls_total", pipeline=document["slug"], tool=name, status="ok")
        for name in ("resource:echo", "prompt:echo")
    }
    assert counted == {"resource:echo": 8, "prompt:echo": 1}


def test_stored_subscriptions_have_limits_and_expire(toolrail, library):
    def subscribe(uri, session):
        headers = library[1] | {"mcp-session-id": session}
        return message_of(rpc(library[0], "resources/subscribe", {"uri": uri}, LEGACY, headers))

    def copy_first(count, client="client", caller="caller", expires_at="expires_at"):
        database.executemany(
            f"INSERT INTO store_subscription (id, pipeline_id, caller, client, uri, expires_at) SELECT ?, pipeline_id, "
            f"{caller}, {client}, 'copy', {expires_at} FROM store_subscription WHERE id = ?",
            [[uuid.uuid4().hex, first] for _ in range(count)],
        )
        database.commit()

    def stored(condition):
        return database.execute(f"SELECT count(*) FROM store_subscription WHERE {condition}").fetchone()[0]

    with closing(sqlite3.connect(toolrail.folder / "data" / "toolrail.sqlite3", timeout=30)) as database:
        assert subscribe("orders://first", "one")["result"] == {}
        [[first]] = database.execute("SELECT id FROM store_subscription WHERE uri = 'orders://first'")
        copy_first(limits.SUBSCRIPTIONS - 1)
        assert "which is the limit" in subscribe("orders://second", "one")["error"]["message"]
        assert subscribe("orders://first", "one")["result"] == {}

        copy_first(1, client="'expired'", caller="'other'", expires_at="'2020-01-01 00:00:00'")
        copy_first(limits.CALLER_SUBSCRIPTIONS, client="'left'", expires_at="datetime(expires_at, '-1 hour')")
        assert subscribe("orders://second", "two")["result"] == {}
        assert stored("client = 'expired'") == 0
        assert stored("client = 'left'") == limits.CALLER_SUBSCRIPTIONS - limits.SUBSCRIPTIONS - 1
        assert stored("uri IN ('orders://first', 'orders://second')") == 2


def test_a_change_made_while_subscriptions_cannot_be_read_is_told_afterwards(monkeypatch):
    def gateway_with(content):
        return gateway_for(empty | {"resources": [resource("r", "a://r", transform(content))]}, engine.environment)

    class Subscriptions:
        reads = renewals = 0

        async def uris(self):
            self.reads += 1
            if self.reads < 3:
                raise SubscriptionFailed("Away.")
            return ["a://r"]

        async def renew(self):
            self.renewals += 1
            if self.renewals < 2:
                raise SubscriptionFailed("Away.")

    async def first_event():
        policy, bodies = gateway_with("Old").policy, asyncio.Queue()
        scope = {"type": "http", "method": "GET", "headers": [(b"host", b"127.0.0.1")], "client": ("127.0.0.1", 1)}
        request = GatewayRequest(scope, asyncio.Future)
        listener = Listener(policy, empty["slug"], request, await policy.admit(empty["slug"], request), "")
        policy.catalog.replace(gateway_with("New").policy.catalog.snapshot)
        stream = asyncio.create_task(listener.serve_get(subscriptions, bodies.put))
        async with asyncio.timeout(10):
            while b"data:" not in (body := (await bodies.get()).get("body", b"")):
                pass
        policy.catalog.may_be_watched = False
        await stream
        return json.loads(body.partition(b"data:")[2])

    monkeypatch.setattr("runtime.gateway.notifications.KEEP_ALIVE_SECONDS", 0.001)
    empty, subscriptions = pipeline(), Subscriptions()
    with Engine() as engine:
        assert engine.wait_for(first_event())["params"] == {"uri": "a://r"}
    assert (subscriptions.reads, subscriptions.renewals) == (3, 2)


def test_subscribers_hear_only_of_what_can_change_the_content_that_they_may_read():
    def view(value="{{ vars.A }}", variables=None, options=None, **keys):
        document = pipeline() | {"resources": [resource("r", "a://{id}", transform(value, **options or {}), **keys)]}
        return View(Operations(plan_of(document)), Caller(scopes=frozenset()), {"A": "1", "B": "1"} | (variables or {}))

    def is_updated(now):
        return now.has_other_content_than(view()) and now.updated_since(view(), ["a://1", "b://1"]) == [
            ResourceUpdated("a://1")
        ]

    assert is_updated(view("New"))
    assert is_updated(view(variables={"A": "2"}))
    assert is_updated(view(mimeType="text/csv"))
    assert not is_updated(view(variables={"B": "2"}))
    assert not is_updated(view(options={"note": "New"}, description="New"))
    assert not is_updated(view("New", scopes=["hr"]))


def outcome(kind, *steps, revision=MODERN, **keys):
    """The `result` or the `error` of one resource or prompt, with no server around it."""
    source = resource("r", "a://r", *steps, **keys) if kind == "resource" else prompt("p", *steps, **keys)
    document = pipeline() | {f"{kind}s": [source]}
    operation = compile_excerpt(document, next(blocks_of(document))).operation()

    async def run():
        call = Call(operation, operation.name_for({}), {}, engine.environment)
        await call.task
        return call

    with Engine(secrets={"KEY": SECRET, "PIN": "4711"}) as engine:
        call = engine.wait_for(run())
    answering = getattr(Operations(operation.pipeline), f"{kind}s")
    [member] = answering.outcome(
        call.reply, call.failure.code if call.failure else "", revision, operation, call.name
    ).values()
    return member


def text(content, media_type="text/plain"):
    return {"uri": "a://r", "mimeType": media_type, "text": content}


@pytest.mark.parametrize(
    ("last", "declared", "contents"),
    [
        (transform(""), "", [text("")]),
        (transform([1, {"a": 2}]), "", [text('[1,{"a":2}]', "application/json")]),
        (transform({"text": "No file"}), "", [text('{"text":"No file"}', "application/json")]),
        (
            transform(PNG | {"id": 1}),
            "",
            [text(json.dumps(PNG | {"id": 1}, separators=(",", ":")), "application/json")],
        ),
        (transform(PNG), "application/pdf", [{"uri": "a://r", "mimeType": "image/png", "blob": PNG["data"]}]),
        (transform({"data": "AAAA"}), "font/woff2", [{"uri": "a://r", "mimeType": "font/woff2", "blob": "AAAA"}]),
        (transform({"filename": "a.csv", "text": "é,b"}), "", [text("é,b", "text/csv")]),
        (
            transform({"mimeType": "text/csv", "data": "6Q=="}),
            "",
            [{"uri": "a://r", "mimeType": "text/csv", "blob": "6Q=="}],
        ),
        (transform("Key: {{ secrets.KEY }}"), "", [text("Key: ***")]),
        (transform(FETCHED), "", [text("# Café", "text/html")]),
        (transform(FETCHED), "text/markdown", [text("# Café", "text/markdown")]),
        (
            transform({"filename": "a.txt", "data": "{{ toBase64('Key: ' + secrets.KEY) }}"}),
            "",
            [text("Key: ***")],
        ),
        (transform({"filename": "a.txt", "data": "{{ toBase64('Dial ' + secrets.PIN) }}"}), "", [text("Dial ***")]),
        (
            step("serialize", format="xml", data={"a": "{{ secrets.PIN }}"}),
            "",
            [text('<?xml version="1.0" encoding="UTF-8"?>\n<a>***</a>', "application/xml")],
        ),
        (
            step("respond", content=[{"type": "text", "text": "Logo"}, {"type": "image"} | PNG]),
            "",
            [text("Logo"), {"uri": "a://r", "mimeType": "image/png", "blob": PNG["data"]}],
        ),
    ],
)
def test_a_resources_last_message_is_its_content(last, declared, contents):
    assert outcome("resource", last, mimeType=declared)["contents"] == contents


def said(role, content):
    return {"role": role, "content": {"type": "text", "text": content} if isinstance(content, str) else content}


@pytest.mark.parametrize(
    ("last", "messages"),
    [
        (transform(FETCHED), [said("user", "# Café")]),
        (transform({"total": 1}), [said("user", '{"total":1}')]),
        (transform({"role": "assistant", "content": "Hi"}), [said("assistant", "Hi")]),
        (
            transform(
                [{"role": "user", "content": ["Look", PNG]}, {"role": "assistant", "content": "{{ secrets.KEY }}"}]
            ),
            [said("user", "Look"), said("user", {"type": "image"} | PNG), said("assistant", "***")],
        ),
        (transform([{"role": "user", "content": [1, 2]}]), [said("user", "[1,2]")]),
        (
            transform({"filename": "a.csv", "text": "a,b"}),
            [said("user", {"type": "resource", "resource": text("a,b", "text/csv") | {"uri": "file:///a.csv"}})],
        ),
        (step("respond", content=[{"type": "text", "text": "Hi"}]), [said("user", "Hi")]),
    ],
)
def test_a_prompts_last_message_is_its_messages(last, messages):
    assert outcome("prompt", last)["messages"] == messages


@pytest.mark.parametrize(
    ("kind", "steps", "on_exception", "code", "cause"),
    [
        ("resource", [], [], -32603, "The resource r has no flow yet."),
        ("resource", [step("throw", code="down", message="Sent {{ secrets.KEY }}")], [], -32603, "down: Sent ***"),
        ("resource", [throw("not_found")], [transform("No such order.")], -32002, "No such order."),
        ("resource", [throw()], [throw("not_found")], -32002, "not_found"),
        ("resource", [throw()], [transform(PNG)], -32603, "image/png"),
        ("resource", [step("respond", content=[{"type": "text", "text": "No."}], isError=True)], [], -32603, "No."),
        ("resource", [transform(PNG | {"data": "%"})], [], -32603, "not base64"),
        ("prompt", [transform([])], [], -32603, "list of messages is empty"),
        ("prompt", [transform(["Hi"])], [], -32603, "Message 1 has no content"),
        ("prompt", [transform([{"role": "system", "content": "Hi"}])], [], -32603, "must be user or assistant"),
        ("prompt", [transform([said("user", {"type": "image", "data": "AAAA"})])], [], -32603, "mimeType"),
    ],
)
def test_a_failure_is_an_error_and_never_content(kind, steps, on_exception, code, cause):
    error = outcome(kind, *steps, on_exception=on_exception, revision=LEGACY)
    assert error["code"] == code
    assert cause in error["message"]
