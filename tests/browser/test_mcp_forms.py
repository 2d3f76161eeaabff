import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.clients import call_tool, official_client, text_of
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.fields import Fields
from tests.support.page_requests import intercept

MARKUP = "<img src=x onerror=alert(1)>"
REFUND = {
    "type": "object",
    "$defs": {"cents": {"type": "integer", "minimum": 1, "description": f"In cents. {MARKUP}"}},
    "properties": {
        "notify": {"type": "boolean", "default": False},
        "order": {"type": "string", "description": "Such as 1042."},
        "amount": {"$ref": "#/$defs/cents"},
        "speed": {"enum": ["slow", "fast"]},
        "lines": {"type": "array"},
    },
    "required": ["order", "amount"],
}


def test_a_rule_is_put_in_front_of_another_servers_tool_by_the_forms(edit, toolrail):
    refund = tool("refund", transform("{{ args }}"), inputSchema=REFUND, description=f"Pays money back. {MARKUP}")
    shop = pipeline(refund | {"scopes": ["pay"]}, tool("ping", transform("pong")), tokenJwt=True)
    toolrail.deploy(shop)
    token = step("generateJwt", "token", subject="desk", scopes=["pay"], audience=[shop["slug"]])
    document = pipeline(tool("small_refund", token, inputSchema=schema("cents", cents="integer")))
    editor = edit(document)
    page, inspector = editor.page, editor.inspector

    def settings(position):
        return toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"][position]["with"]

    editor.add_step("small_refund", "Assert")
    editor.fill({"That": "args.cents <= 500", "Message": "Ask a manager."})
    editor.add_step("small_refund", "Connect MCP Server")
    editor.fill({"Name": "shop", "URL": f"/mcp/{shop['slug']}"})
    editor.press("Add to Headers")
    editor.fill({"Name 1": "X-Team", "Value 1": "O'Brien's desk"})
    editor.press("Add to Headers")
    editor.fill({"Name 2": "Authorization", "Value 2": "Bearer abcdef123456"})
    expect(inspector.get_by_text("can read a token typed here")).to_be_visible()
    editor.press("Discover tools")
    expect(inspector.get_by_role("status")).to_contain_text("401")

    editor.add_step("small_refund", "Call MCP Tool")
    editor.fill({"Server": "shop"})
    expect(inspector.get_by_role("status")).to_contain_text("401")
    editor.fill({"Tool": "ref"})
    editor.press("Add to Arguments")
    editor.fill({"Name 1": "trace", "Value 1": "[1.0]"})

    editor.select("small_refund", "shop")
    editor.fill({"Value 2": "'Bearer ' + workflow.step(0).jwt"})
    editor.press("Discover tools")
    expect(inspector.get_by_role("status")).to_contain_text("Found 2 tools: refund, ping.")
    editor.select("small_refund", "callMcpTool")
    assert settings(2)["headers"] == [
        {"key": "'X-Team'", "value": r"'O\'Brien\'s desk'"},
        {"key": "'Authorization'", "value": "'Bearer ' + workflow.step(0).jwt"},
    ]
    editor.press(f"refund Pays money back. {MARKUP}")
    expect(inspector.get_by_text(f"In cents. {MARKUP} At least 1.")).to_be_visible()
    expect(inspector.get_by_label("amount")).to_have_accessible_description("integer, required")
    editor.fill({"order": "1042", "notify": "yes", "lines": "[1, 2]"})
    inspector.get_by_label("amount").press_sequentially("{{ args.c")
    page.get_by_role("option", name="cents").click()
    expect(inspector.get_by_label("amount")).to_have_value("{{ args.cents }}")
    editor.press("Edit Arguments as JSON or expression")
    expect(inspector.get_by_role("alert")).to_contain_text("Write true or false")
    editor.fill({"notify": " True"})
    editor.press("Edit Arguments as JSON or expression")
    box = inspector.get_by_role("textbox", name="Arguments")
    typed = {"trace": [1.0], "order": "1042", "amount": "{{ args.cents }}", "notify": True, "lines": [1, 2]}
    assert json.dumps(json.loads(box.input_value())) == json.dumps(typed)
    box.fill("{{ args }}")
    editor.press("Edit Arguments as rows")
    expect(inspector.get_by_text("cannot be split into rows")).to_be_visible()
    expect(box).to_have_value("{{ args }}")
    box.fill(json.dumps(typed))
    editor.press("Edit Arguments as rows")
    fields = Fields(editor, "Arguments")
    expect(fields.dialog).to_contain_text("rows come from the remote tool's schema")
    fields.row("speed").get_by_role("textbox").fill("slow")
    fields.apply()
    assert settings(3)["arguments"] == typed | {"speed": "slow"}
    inspector.get_by_label("speed").fill("warp")
    expect(inspector.get_by_text("does not allow this value")).to_be_visible()
    inspector.get_by_label("speed").fill("fast")
    editor.keys("Enter")
    expect(inspector.get_by_label("speed")).to_be_focused()
    editor.save()
    assert settings(3) == {"server": "shop", "tool": "refund", "arguments": typed | {"speed": "fast"}}

    url = f"{toolrail.external}/mcp/{document['slug']}"
    with official_client(url) as client:
        answer = json.loads(client.text("small_refund", {"cents": 250}))
    assert answer["structured"] == typed | {"speed": "fast", "amount": 250}
    assert "Ask a manager." in text_of(call_tool(url, "small_refund", {"cents": 501}))


def test_the_example_discovers_what_its_token_allows_and_an_agent_takes_an_earlier_history(edit, toolrail):
    examples = Path(__file__).parents[2] / "examples"
    toolrail.deploy(json.loads((examples / "order-tools.json").read_text()))
    editor = edit(json.loads((examples / "order-assistant.json").read_text()), deploy=False)
    page, inspector = editor.page, editor.inspector
    editor.select("ask", "orders")
    expect(inspector.get_by_label("Name 1")).to_have_value("Authorization")
    editor.press("Discover tools")
    expect(inspector.get_by_role("status")).to_have_text("Found 1 tool: find_order.")

    held = []
    intercept(page, "**/assist/tools", lambda route: held.append(route))
    editor.select("order_status", "found")
    expect(inspector.get_by_role("progressbar")).to_be_visible()
    editor.fill({"Arguments": '{"order_id": "A-1042"}'})
    editor.press("Apply")
    editor.press("Edit Arguments as rows")
    expect(inspector.get_by_label("Value 1")).to_have_value("A-1042")
    [request] = held
    request.continue_()
    expect(inspector.get_by_label("order_id")).to_have_value("A-1042")
    expect(page.get_by_role("button", name="Discard changes")).to_be_hidden()

    editor.add_step("ask", "Agent")
    editor.fill({"Model": "m"})
    editor.press("Add message")
    editor.fill({"Role": "user", "Content": "Hello"})
    editor.press("Edit History as JSON or expression")
    box = inspector.get_by_role("textbox", name="History")
    assert json.loads(box.input_value()) == [{"role": "user", "content": "Hello"}]
    box.fill("{{ steps.assistant.history }}")
    editor.select("ask", "token")
    editor.press("Add to Claims")
    editor.fill({"Name 1": "level", "Value 1": "2"})
    editor.press("Apply")
    steps = toolrail.draft("order-assistant")["tools"][0]["flows"]["onProcess"]
    assert steps[-1]["with"] == {"model": "m", "history": "{{ steps.assistant.history }}"}
    assert steps[0]["with"]["claims"] == {"level": 2}
