import json

import pytest
from playwright.sync_api import expect

from runtime.document.hints import keys_of
from runtime.steps.registry import step_types
from tests.support.clients import official_client
from tests.support.documents import container, pipeline, schema, step, tool, transform

AWKWARD = {"text": "5", "number": 5, "padded": " a ", "lines": "a\r\nb", "null": None, "list": [1.0, "é"], "empty": ""}
OAUTH2 = {"type": "oauth2", "tokenUrl": "https://a.test", "clientId": 7, "clientSecret": "s", "scopes": "a b"}
CONTENT = [
    {"text": "\n a \n", "type": "text"},
    {"type": "file", "file": "{{ message }}"},
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource", "resource": {"uri": "file:///a", "text": "a"}},
]
EVERY_SETTING = [
    transform("null", when=" true ", continueOnError=False, disabled=True, sensitive=["a b", "c,d"]),
    step("respond", content=CONTENT, structured=AWKWARD, isError=False),
    step("respond", content="{{ message }}", isError="{{ args.bad }}", passOn="{{ message }}"),
    step("throw", code="a", message="one\r\ntwo"),
    step("assert", that=True, message="{{ message }}"),
    step("validate", schema={"type": "object", "properties": {"b": {}, "a": {"const": 1.0}}}),
    step("log", text={"not": "text"}, level="{{ args.level }}"),
    step("progress", progress=0.5, total="{{ args.n }}", text=""),
    step("wait", ms=0),
    step("script", code="if True:\n\tx = 1\n\nx\n"),
    step("resolveVariables", values={"a": "'text'", "b": 1, "": "x"}),
    step("generateJwt", subject="s", scopes=["a", "a"], audience=[], claims={}, expiresInSeconds=300),
    step("generateJwt", claims="{{ args.claims }}"),
    step("generateJwt", claims=AWKWARD),
    step("http", multipart="{{ args.parts }}", charset="windows-1252"),
    step("http", binary="{{ args.data }}", styles={"ids": "comma", "filter[a]": "{{ args.style }}"}),
    step("http", multipart={"file": {"data": "{{ args.data }}", "filename": "a"}, **AWKWARD}),
    step("parse", format="xml", data="{{ message }}", lists=["a.b"], keepNamespaces=False, charset="", sheet=2),
    step("parse", format="{{ args.format }}", data={"data": "AA"}, headerRow=0, delimiter="\t"),
    step("serialize", format="csv", data=[AWKWARD], filename="a", sheet="b", delimiter=";"),
    step("email", connection="unset", to=["a@b.test"], cc="{{ args.cc }}", bcc=None, replyTo="", subject=1),
    step("email", text=" a\n", html="<p>{{ args.a }}</p>", attachments=["{{ message }}"]),
    step("http", connection="unset", xml={"a": AWKWARD}, cacheSeconds=5, paginate={"items": "response.body"}),
    step("connectMcpServer", connection="unset"),
    step("agent", connection="unset"),
    step("call", subflow="missing", input=None),
    step("sql", connection="UNSET", query=" SELECT :a\n", params=AWKWARD, readOnly=True, maxRows=1000, timeoutMs=None),
    step("http", url="{{ vars.a }}", method="post", query=AWKWARD, headers={}, json=None, auth=OAUTH2),
    step("http", allowUnreadableBody=True),
    step("http", form=AWKWARD, auth={"type": "basic", "username": "u"}, timeoutMs=1, allowStatus=[404, "{{ 409 }}"]),
    step("http", multipart={"a": "b"}, text="two bodies", auth="{{ args.auth }}", headers="{{ args }}", unknown=1),
    step("connectMcpServer", url="/mcp/a", headers=[{"key": "'A'", "value": " 1 "}, {"value": 2}], discover="later"),
    step("callMcpTool", server="missing", tool="{{ tool.name }}", arguments=AWKWARD),
    step("agent", provider="OpenAI", baseUrl="{{ vars.a }}", apiKey="", model="m", instructions="a\r\nb", tools=[]),
    step("agent", prompt=None, history=[{"content": " a ", "role": "user"}], outputSchema={}, maxTurns=8),
    step("agent", model="m", maxTokens=2000, toolTimeoutMs=5000),
    step("agent", history="{{ args.history }}", tools=["a.*", "a.b,c"]),
    container("transaction", None, {"connection": "UNSET", "isolation": "serializable"}, body=[]),
    step("store", action="increment", key="a:{{ args.a }}", value=0.5, ttlSeconds=60, scope="pipeline"),
    step("ask", message=" a\n", schema=schema("a", a={"type": "string", "enum": ["x, y"]}), expiresInSeconds=90),
    container("approval", None, {"title": 1, "details": AWKWARD, "approvers": ["group:a b"], "expiresInSeconds": "x"}),
    container("block", onException=[transform(1)]),
    container("choice", None, {"cases": [{"flow": "a b", "when": False}, {"when": "1", "flow": "a b"}]}, stray=[]),
    container("forEach", None, {"items": [1, 2], "concurrency": 2}, each=[transform(AWKWARD)]),
    container("loop", None, {"max": 3, "while": "index < 2"}),
    container("parallel", **{"z.|": [transform("")], " a ": []}),
    container("retry", None, {"attempts": 3, "delayMs": 0.5, "backoff": 1, "on": True}, attempt=[]),
    container("transaction", None, {"connection": "UNSET", "isolation": "READ COMMITTED"}, body=[]),
]


def test_the_steps_below_use_every_setting_of_every_type():
    used = {(source["type"], key) for source in EVERY_SETTING for key in ("", *source["with"])}
    assert used >= {(name, key) for name, kind in step_types().items() for key in ("", *keys_of(kind.settings))}


# In parts, because every action draws the whole block again.
@pytest.mark.parametrize("part", range(4))
def test_every_form_writes_its_settings_back_unchanged(edit, toolrail, part):
    steps = [source | {"name": f"s{number}", "note": "before"} for number, source in enumerate(EVERY_SETTING[part::4])]
    document = pipeline(tool("t", *steps))
    editor = edit(document, deploy=False)
    for source in steps:
        editor.select("t", source["name"])
        expect(editor.page.get_by_role("button", name="Discard changes")).to_be_hidden()
        editor.fill({"Note": "after"})
    editor.press("Apply")

    def without_steps_inside(source):
        # As text, which tells 1 from 1.0 and true, and has the order of keys.
        return json.dumps(source | {"flows": {flow: len(inner) for flow, inner in source.get("flows", {}).items()}})

    written = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]
    assert list(map(without_steps_inside, written)) == [without_steps_inside(s | {"note": "after"}) for s in steps]


def test_a_nested_flow_with_a_subflow_is_built_by_hand_and_runs(edit, toolrail):
    document = pipeline(tool("t", inputSchema=schema("numbers", numbers="array")))
    editor = edit(document)

    editor.press("Add a subflow")
    editor.add_step("subflow", "Script")
    editor.fill({"Python": "doubled = args * 2\ndoubled"})

    editor.add_step("t", "Validate")
    editor.fill({"Schema": '{"required": ["numbers"]}'})
    editor.add_step("t", "Assert")
    editor.fill({"That": "size(args.numbers) > 0", "Message": "Send a number."})
    editor.add_step("t", "For Each")
    editor.fill({"Name": "all", "Items": "args.numbers", "At a time": "2"})
    # Pressed before the rename is applied.
    editor.add_step("t", "Choice", "each of forEach")
    editor.fill({"When": "item > 0", "Branch name": "small"})
    editor.press("Add case")
    editor.fill({"When": "item > 9", "Branch name": "10 | more."})
    editor.press("Move case 2 up")
    editor.add_step("t", "Call Subflow", "case_1 of choice")
    editor.fill({"Subflow": "subflow"})
    editor.press("Show its steps")
    editor.fill({"Name": "no spaces"})
    editor.press("Apply")
    expect(editor.inspector.get_by_role("alert")).to_be_visible()
    editor.fill({"Name": "double"})

    editor.add_step("t", "Parallel", "10 | more. of choice")
    editor.add_step("t", "Loop", "first of parallel")
    editor.fill({"Repeat while": "index < 1", "Most passes": "2"})
    editor.add_step("t", "Block", "second of parallel")
    editor.add_step("t", "Throw Error", "OnProcess of block")
    editor.fill({"Code": "caught"})
    editor.add_step("t", "Transform", "OnException of block")
    editor.fill({"Value": "{{ error.code }}"})
    editor.add_step("t", "Resolve Variables", "10 | more. of choice")
    editor.fill({"Name 1": "passes", "Value 1": "steps.parallel.first"})
    editor.press("Add to Values")
    editor.fill({"Name 2": "code", "Value 2": "message.second"})

    editor.select("t", "parallel")
    editor.press("Remove branch 1")
    editor.press("Apply")
    expect(editor.inspector.get_by_role("alert")).to_contain_text("first still has steps")
    editor.press("Discard changes")
    editor.fill({"Branch name": "guarded"})
    editor.save()
    expect(editor.toast).to_contain_text("Release 2 is live")
    expect(editor.block("t").get_by_role("group", name="guarded")).to_contain_text("Throw · caught")
    expect(editor.block("t").get_by_role("group", name="small")).to_contain_text("Call · double")
    with official_client(f"{toolrail.external}/mcp/{document['slug']}") as client:
        answer = client.text("t", {"numbers": [3, 10, 0]})
    assert json.loads(answer) == [6, {"passes": [10, 10], "code": "caught"}, 0]


def test_the_http_form_writes_maps_one_body_and_one_kind_of_authentication(edit, toolrail):
    document = pipeline(tool("t"))
    editor = edit(document)
    editor.add_step("t", "Retry")
    editor.fill({"Attempts": " 2 ", "First delay (ms)": "10", "Retry when": "error.details.status >= 500"})
    editor.add_step("t", "HTTP Request", "attempt of retry")
    expect(editor.inspector.get_by_label("URL", exact=True)).to_be_focused()
    editor.fill({"Method": "POST", "URL": " https://api.example.com/a "})
    for value in ("1.10", "5"):
        editor.press("Add to Query")
        editor.page.keyboard.type("n")
        editor.page.keyboard.press("Tab")
        editor.page.keyboard.type(value)
    editor.press("Apply")
    expect(editor.inspector.get_by_role("alert").filter(has_text="n is already in the list")).to_be_visible()
    editor.fill({"Name 2": "m"})
    editor.inspector.get_by_role("radio", name="JSON").check()
    editor.inspector.get_by_role("textbox", name="JSON").fill("{ left unfinished")
    editor.inspector.get_by_role("radio", name="Text").check()
    expect(editor.inspector.get_by_text("Applying drops what is under JSON.")).to_be_visible()
    editor.inspector.get_by_role("radio", name="Bearer").check()
    editor.inspector.get_by_role("textbox", name="Text").fill("hello")
    editor.fill({"Token": "{{ args.token }}"})
    editor.inspector.locator(".ts-control input").filter(visible=True).first.press_sequentially("404\n")
    editor.press("Apply")
    [retry] = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]
    assert retry["with"] == {"attempts": 2, "delayMs": 10, "on": "error.details.status >= 500"}
    assert retry["flows"]["attempt"][0]["with"] == {
        "method": "POST",
        "url": "https://api.example.com/a",
        "query": {"n": "1.10", "m": 5},
        "text": "hello",
        "auth": {"type": "bearer", "token": "{{ args.token }}"},
        "allowStatus": [404],
    }

    editor.fill({"Value 1": "7"})
    expect(editor.inspector.get_by_label("Read as").locator(":checked")).to_have_text(["Text", "Number"])
    editor.inspector.get_by_label("Read as").last.select_option("Text")
    editor.press("Apply")
    [retry] = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]
    assert retry["flows"]["attempt"][0]["with"]["query"] == {"n": "7", "m": "5"}


def test_the_plain_forms_write_what_is_typed_with_its_type(edit, toolrail):
    forms = [
        ("Wait", {"Duration": "{{ 2 * 5 }}", "Unit of Duration": "milliseconds"}, {"ms": "{{ 2 * 5 }}"}),
        ("Retry", {"Attempts": "2"}, {"attempts": 2}),
        ("Log", {"Text": "Olá", "Level": "warning"}, {"text": "Olá", "level": "warning"}),
        ("Progress", {"Progress": "0.5", "Total": "", "Text": "Half"}, {"progress": 0.5, "text": "Half"}),
        ("Generate JWT", {"Subject": "7", "Expires in (seconds)": "60"}, {"subject": "7", "expiresInSeconds": 60}),
        ("SQL", {"Query": "SELECT 1", "Most rows": "05"}, {"query": "SELECT 1", "maxRows": 5}),
    ]
    document = pipeline(tool("t"))
    editor = edit(document, deploy=False)
    for label, typed, _ in forms:
        editor.add_step("t", label)
        editor.fill(typed)
    editor.press("Apply")
    written = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]
    assert [source["with"] for source in written] == [settings for *_, settings in forms]


def test_the_connection_button_names_the_server_or_the_cause_and_changes_nothing(edit, toolrail, postgres):
    url = postgres.new_database().replace("toolrail@", "toolrail:hunter2-hunter2@")
    for name, value in {"PROBE_GOOD": url, "PROBE_GONE": f"{url}_gone", "PROBE_JUNK": "not a database"}.items():
        toolrail.api.put(f"secrets/{name}", json={"value": value}).raise_for_status()
    document = pipeline(tool("t", step("sql", "q")))
    editor = edit(document, deploy=False)
    editor.select("t", "q")
    editor.fill({"Query": "not even SQL"})
    findings = {
        "": "Choose the secret",
        "PROBE_GONE": "does not exist",
        "PROBE_JUNK": "postgresql://",
        "PROBE_GOOD": "Connected to PostgreSQL",
    }
    for secret, finding in findings.items():
        editor.fill({"Connection": secret})
        editor.press("Test connection")
        expect(editor.inspector.get_by_role("status")).to_contain_text(finding)
        assert "hunter2" not in editor.page.content()
    expect(editor.inspector.get_by_label("Query")).to_have_value("not even SQL")
    assert toolrail.draft(document["slug"]) == document
