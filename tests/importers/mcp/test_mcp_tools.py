"""Tools from an MCP server, made and called in process."""

import json
from copy import deepcopy

import pytest

from builder.ids.documents import DocumentWithIds
from builder.importers.common.documents import Decisions, ImportRefused, document_of, with_tools
from builder.importers.mcp.comparing import Draft, Past, compare
from builder.importers.mcp.server import Listed, NeedsCredentials, Server, list_tools, server_at
from builder.importers.mcp.wording import change_of
from runtime.document.jsontext import compact_json, parse_json
from tests.support.clients import LEGACY, MODERN
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.engine import Engine, problems_of, text_of
from tests.support.mcp_servers import FAULTY, PIXEL, RICH_SCHEMA, TOOLS, listed, mcp_server, received, scripted, serving
from tests.support.upstream import JSON, web_server

SERVER = Server("vendor")
TOKEN = "sk-live-0123456789"


@pytest.fixture(scope="module")
def web():
    with web_server() as server:
        yield server


@pytest.fixture
def upstream(web):
    web.requests.clear()
    return web


@pytest.fixture
def engine(upstream):
    with Engine() as engine:
        engine.add_connection("vendor", baseUrl=f"{upstream.url}/", auth={"type": "bearer", "token": TOKEN})
        yield engine


def fetched(engine, server=SERVER, **options):
    connection = engine.environment.connections.get(server.connection)
    return engine.wait_for(list_tools(server, connection, engine.environment, **options))


def imported(engine, server=SERVER):
    comparison = compare(server, fetched(engine, server), Draft({"slug": "s"}))
    document = document_of(comparison.generated(comparison.named(()), True), "s", False)
    assert [each for each in problems_of(document) if each.severity == "error"] == []
    return document


def reply_of(engine, document, name, arguments=None):
    return engine.wait_for(engine.finished(document, name, arguments)).reply


@pytest.mark.parametrize("era", [LEGACY, MODERN])
def test_every_page_of_either_era_is_imported_and_called(engine, era):
    with mcp_server(era) as remote:
        document = imported(engine, Server(url=remote.url))
        assert {each["name"]: each["inputSchema"] for each in document["tools"]} == TOOLS
        assert reply_of(engine, document, "picture").content[1] == {
            "type": "image",
            "data": PIXEL,
            "mimeType": "image/png",
        }
        assert reply_of(engine, document, "fail").as_json() == {
            "content": [{"type": "text", "text": "Out of stock."}],
            "isError": True,
        }


@pytest.mark.parametrize(
    "result",
    [
        {"content": []},
        {"content": [], "structuredContent": {"total": parse_json("12345678901234567890.123456789")}},
        {
            "content": [
                {"type": "text", "text": "{{ secrets.KEY }}", "annotations": {"priority": 0.5}, "_meta": {"a": 1}}
            ]
        },
        {"content": [{"type": "audio", "data": PIXEL, "mimeType": "audio/wav"}, {"type": "text", "text": ""}]},
        {"content": [{"type": "resource", "resource": {"uri": "file:///My Files/a.bin", "blob": PIXEL}}]},
        {
            "content": [
                {"type": "resource_link", "uri": "a.txt", "name": "a", "icons": [{"src": "https://a.test/i.png"}]}
            ]
        },
        {"content": [{"type": "text", "text": "No." * 2000}, {"type": "text", "text": "Really."}], "isError": True},
        {"content": [{"type": "image", "data": PIXEL, "mimeType": "image/png"}], "isError": True},
    ],
)
def test_a_result_is_passed_on_unchanged(engine, upstream, result):
    def answer(request):
        return (
            200,
            JSON,
            compact_json({"jsonrpc": "2.0", "id": json.loads(request.body)["id"], "result": result}).encode(),
        )

    serving(upstream, listed("t"), answer=answer)
    reply = reply_of(engine, imported(engine), "t")
    assert reply.as_json() == {"isError": False} | result
    assert compact_json(reply.structured) == compact_json(result.get("structuredContent"))


def test_arguments_arrive_without_defaults_and_as_a_condition_saw_them(engine, upstream):
    lines = {"type": "array", "items": schema(n="number", unit={"type": "string", "default": "kg"})}
    properties = RICH_SCHEMA["properties"] | {"lines": lines, "note": {"default": "x"}}
    serving(upstream, listed("t", RICH_SCHEMA | {"properties": properties}))
    document = imported(engine)
    document["tools"][0]["flows"]["onProcess"].insert(
        1, step("assert", that="args.speed == 'slow'", message="Too fast.")
    )
    exact = '{"width":3,"code":null,"note":"{{ 1 }}","lines":[{"n":0.12345678901234567890123}],"speed":"slow"}'
    for sent in (parse_json(exact), {"width": "3", "speed": None, "lines": '[{"n": 1}]'}):
        assert text_of(reply_of(engine, document, "t", sent)) == "Done."
    assert text_of(reply_of(engine, document, "t", {"width": 3, "speed": "fast"})) == "assertion_failed: Too fast."
    assert any(exact.encode() in request.body for request in upstream.requests)
    assert [each["arguments"] for each in received(upstream)][1:] == [
        {"width": 3, "lines": [{"n": 1}], "speed": "slow"}
    ]


AMOUNT = schema(amount="number")
OPEN = AMOUNT | {"additionalProperties": True}
DRY = schema(dry={"default": True}, note={"default": None}, unread={"default": 1})


@pytest.mark.parametrize(
    ("input_schema", "rule", "sent", "outcome"),
    [
        (AMOUNT, "true", {"amount": 1, "force": True}, "force: is not an argument"),
        (AMOUNT, "args.?force.orValue(true)", {"amount": 1, "force": True}, "force: is not an argument"),
        (schema(all={"items": AMOUNT}), "true", {"all": [{"amount": 1, "type": 2}]}, "all[0].type: is not an argument"),
        (OPEN, "message.amount < 9", {"amount": 1, "AMOUNT": 99}, "AMOUNT: may be taken for amount"),
        (schema(all={"items": OPEN}), "args.all.all(e, e.amount < 9)", {"all": [{"amount": 1, "Amount": 99}]}, "taken"),
        (OPEN, "true", {"amount": 1, "toolCallId": "1", "chatInput": "Private"}, {"amount": 1}),
        ({"properties": {}}, "true", {"force": True}, {}),
        (OPEN, "args.amount < 9", {"amount": 1, "other": 2}, None),
        ({}, "true", {"any": {"a": 1}}, None),
        (schema(fields={"type": "object", "properties": {}}), "true", {"fields": {"a": 1}}, None),
        (schema(to={"anyOf": [AMOUNT, {"type": "object"}]}), "true", {"to": {"amount": 1, "b": 2}}, None),
        (DRY, "args.dry && args.note == null", {}, {"dry": True}),
        (schema(body=DRY), "args.body.dry", {"body": {}}, {"body": {"dry": True}}),
    ],
)
def test_no_argument_slips_past_a_rule(engine, upstream, input_schema, rule, sent, outcome):
    """`outcome` is the refusal, or what the server receives if that is not what was sent."""
    serving(upstream, listed("t", input_schema))
    document = imported(engine)
    document["tools"][0]["flows"]["onProcess"].insert(0, step("assert", that=rule, message="No."))
    text, arrived = text_of(reply_of(engine, document, "t", sent)), [each["arguments"] for each in received(upstream)]
    if isinstance(outcome, str):
        assert (outcome in text, arrived) == (True, []), text
    else:
        assert arrived == [sent if outcome is None else outcome], text


def test_a_write_that_gets_no_answer_says_that_its_outcome_is_unknown(engine, upstream):
    serving(upstream, listed("t"), answer=lambda _: None)
    assert text_of(reply_of(engine, imported(engine), "t")).startswith("mcp_tool_error: The outcome is unknown.")


def test_names_are_adapted_and_text_stays_text(engine, upstream):
    names = {"a/b": "a_b_2", "a_b": "a_b", "{{ secrets.KEY }}": "secrets.KEY", "検索": "tool", "{{{": "tool_2"}
    words = {"title": "{{ 1 }}", "description": f"{{{{ vars.a }}}} Your token is {TOKEN}."}
    serving(upstream, *(listed(name, readOnlyHint=True) | words for name in names))
    document = imported(engine)
    for name in names.values():
        reply_of(engine, document, name)
    assert [each["name"] for each in received(upstream)] == list(names)
    assert {key: document["tools"][0][key] for key in (*words, "annotations")} == {
        "title": "{{ 1 }}",
        "description": "{{ vars.a }} Your token is ***.",
        "annotations": {"readOnlyHint": True},
    }
    assert {each.state for each in compare(SERVER, fetched(engine), Draft(document)).entries} == {"unchanged"}


def test_a_malformed_tool_is_skipped_with_its_reason_and_is_not_taken_for_removed(engine, upstream):
    serving(upstream, *map(listed, ("good", "no_schema", "far", "odd_output")))
    before = imported(engine)
    far = listed("far", {"properties": {"a": {"$ref": "https://a.test/a.json"}}})
    serving(
        upstream,
        listed("good"),
        {"name": "no_schema"},
        far,
        7,
        listed("odd_output") | {"outputSchema": schema(a="money")},
    )
    comparison = compare(SERVER, fetched(engine), Draft(before))
    assert [(each.name, each.state) for each in comparison.entries] == [
        ("good", "unchanged"),
        ("odd_output", "unchanged"),
    ]
    assert [each.split(". ")[0].rstrip(".") for each in comparison.skipped] == [
        "Skipped the tool no_schema, whose inputSchema is not valid MCP",
        "Skipped a tool with no name",
        "Skipped the tool far, whose inputSchema cannot be used",
    ]
    with pytest.raises(ImportRefused, match="A remote reference is never fetched"):
        comparison.named(["far"])


def test_of_a_thousand_tools_a_pipeline_takes_five_hundred():
    comparison = compare(SERVER, Listed("", [listed(f"t{number}") for number in range(1000)]), Draft({"slug": "s"}))
    assert len(comparison.generated(comparison.entries[:500], True).tools) == 500
    with pytest.raises(ImportRefused, match="A pipeline has at most 500"):
        comparison.generated(comparison.entries, True)


@pytest.mark.parametrize("fault", ["hangs on the list", "404", "a web page"])
def test_a_server_that_cannot_be_listed_says_why(engine, upstream, fault):
    upstream.pages["/"], words = FAULTY[fault]
    with pytest.raises(ImportRefused, match=words):
        fetched(engine, seconds=0.2 if "hangs" in fault else 20)


def test_credentials_are_asked_for_sent_or_said_to_be_refused(engine, upstream):
    page = scripted(tools_list=lambda _: {"tools": [listed("t")]})
    upstream.pages["/token"] = {"access_token": "fetched-0123456789", "token_type": "Bearer"}
    upstream.pages["/"] = lambda request: (
        page(request)
        if request.headers["x-key"] or "fetched" in request.headers.get("authorization", "")
        else (401, {}, b"")
    )
    with pytest.raises(NeedsCredentials):
        fetched(engine, Server(url=upstream.url))
    with pytest.raises(ImportRefused, match="refused the credentials"):
        fetched(engine)
    for auth in (
        {"type": "apiKey", "name": "X-Key", "value": TOKEN},
        {"type": "oauth2", "tokenUrl": f"{upstream.url}/token", "clientId": "a", "clientSecret": TOKEN},
    ):
        engine.add_connection("vendor", baseUrl=f"{upstream.url}/", auth=auth)
        assert [each["name"] for each in fetched(engine).tools] == ["t"]


@pytest.mark.parametrize(
    "url",
    [
        "https://me:pw@a.test/mcp",
        "https://a.test/mcp?api_key=k",
        "https://a.test/s/Zk3x9QpL7vT2mN8bR4wY6cD1/mcp",
        "ftp://a.test",
        "{{ vars.a }}",
    ],
)
def test_a_url_that_may_hold_a_credential_or_is_none_stays_out_of_the_document(url):
    with pytest.raises(ImportRefused):
        server_at(url, None)


def test_a_url_beside_a_connection_is_under_its_base(engine):
    engine.add_connection("c", baseUrl="https://a.test/v1/")
    connection = engine.environment.connections["c"]
    typed = ("", "https://a.test/v1/", "mcp", "https://a.test/v1/mcp")
    assert [server_at(each, connection).url for each in typed] == ["", "", "/mcp", "/mcp"]
    with pytest.raises(ImportRefused, match="leads only to"):
        server_at("https://b.test/mcp", connection)


PAY = listed("pay", schema("amount", amount="number", memo="string")) | {"description": "Pays a bill."}


def edited_draft(edit):
    """A draft with a tool of its own, and `pay` imported and then edited."""
    own = tool("own", step("connectMcpServer", "s", connection="vendor"), step("callMcpTool", server="s", tool="pay"))
    comparison = compare(SERVER, Listed("", [PAY, listed("old")]), Draft(DocumentWithIds(pipeline(own)).marked))
    outcome = with_tools(
        comparison.draft.document, comparison.generated(comparison.named(["pay"]), True), {}, Decisions()
    )
    document = deepcopy(outcome.document)
    edit(document["tools"][1])
    return Draft(document, {document["tools"][1]["name"]: outcome.bases["pay"]}, Past(comparison.listed))


def updated(draft, remote, **answers):
    comparison = compare(SERVER, Listed("", [remote]), draft)
    generated = comparison.generated(comparison.entries, True)
    return comparison.entries[0], with_tools(
        draft.document, generated, comparison.bases, Decisions(**answers)
    ).document["tools"][1]


def guard(tool):
    tool |= {"name": "pay_bill", "scopes": ["pay"], "title": "Mine"}
    tool["flows"]["onProcess"].insert(0, step("assert", that="args.amount < 100", message="Too much."))


def test_an_update_shows_each_word_and_keeps_the_users_rules():
    draft = edited_draft(guard)
    states = compare(SERVER, Listed("", [PAY, listed("old"), listed("fresh")]), draft).entries
    assert [(each.name, each.state) for each in states] == [
        ("fresh", "new"),
        ("old", "available"),
        ("pay_bill", "unchanged"),
    ]
    assert [(each.name, each.state) for each in compare(SERVER, Listed("", []), draft).entries] == [
        ("pay_bill", "gone")
    ]

    entry, after = updated(
        draft, remote := PAY | {"description": "Pays any bill.\U000e0041", "outputSchema": schema(id="string")}
    )
    pieces = [(each.kind, each.text) for each in change_of(entry.changes[0]).pieces if each.kind != "same"]
    assert pieces == [("removed", "a"), ("added", "any"), ("added", "<U+E0041>")]
    assert after == draft.document["tools"][1] | {key: remote[key] for key in ("description", "outputSchema")}
    assert entry.id != updated(draft, remote | {"description": "Pays."})[0].id


def test_a_tool_whose_guarded_argument_is_gone_stays_as_it_is():
    draft, renamed = edited_draft(guard), PAY | {"inputSchema": schema("cents", cents="integer", memo="string")}
    entry, after = updated(draft, renamed, keeps_own=frozenset({"pay_bill"}))
    assert (entry.is_held, [change_of(each).place for each in entry.conflicts]) == (True, ["Argument amount"])
    assert after == draft.document["tools"][1]


def test_a_description_that_both_changed_stays_the_users_unless_they_take_the_servers():
    draft, remote = edited_draft(lambda tool: tool.update(description="Mine.")), PAY | {"description": "Theirs."}
    assert updated(draft, remote)[1]["description"] == "Mine."
    assert updated(draft, remote, takes_new=frozenset({"pay"}))[1]["description"] == "Theirs."


def test_a_flow_that_makes_its_own_result_keeps_its_output_schema():
    def summarise(tool):
        tool["flows"]["onProcess"][-1] = transform("{{ message.text }}")

    entry, after = updated(edited_draft(summarise), PAY | {"outputSchema": schema("id", id="string")})
    assert ("outputSchema" in after, entry.state, len(entry.notes)) == (False, "changed", 1)
