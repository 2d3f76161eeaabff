"""The support desk example: from its button, and built by pointing, clicking and filling in fields."""

import json

import pytest
from playwright.sync_api import expect

from runtime.steps.registry import step_types
from tests.support.clients import official_client
from tests.support.editor import Editor, follow
from tests.support.examples import confirms, example, samples_in_process
from tests.support.installation import Installation

EXAMPLE = example("support-desk")
TOOLS = {tool["name"]: tool for tool in EXAMPLE["tools"]}
FIELDS = {
    "connection": "Connection",
    "subflow": "Subflow",
    "input": "Input",
    "code": "Code",
    "title": "Title",
    "details": "Details",
    "to": "To",
    "subject": "Subject",
    "text": "Text",
    "query": "Query",
    "on": "Retry when",
    "method": "Method",
    "url": "URL",
    "timeoutMs": "Timeout (ms)",
    "value": "Value",
}
BY_ORDER = {"id": "{{ args.order_id }}"}


@pytest.fixture(scope="module")
def toolrail(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("desk")).serving_with_admin() as site, samples_in_process(site):
        yield site


def add_tool(editor, name, hints):
    editor.add_tool(name)
    editor.tool.get_by_label("Description", exact=True).first.fill(TOOLS[name]["description"])
    editor.tool.get_by_role("combobox", name="Scopes").fill(*TOOLS[name]["scopes"])
    order_id = editor.add_property(editor.schema("Input Schema"), "order_id")
    order_id.get_by_label("Description").fill("Such as A-1042.")
    order_id.get_by_label("Required").check()
    if editor.tool.get_by_label("Title").is_hidden():
        editor.tool.get_by_text("More options").click()
    for hint in hints:
        editor.tool.get_by_label(hint).select_option("true")


def show_options(editor):
    if editor.inspector.get_by_label("Note").is_hidden():
        editor.inspector.get_by_text("More options").click()


def add_rows(editor, label, rows):
    for number, (name, value) in enumerate(rows.items(), start=1):
        editor.press(f"Add to {label}")
        editor.fill({f"Name {number}": name, f"Value {number}": value})


def add_sql(editor, block, name, query, params):
    editor.add_step(block, "SQL")
    editor.fill({"Name": name, "Connection": "SAMPLE_SHOP_DB", "Query": query})
    add_rows(editor, "Parameters", params)


def add_subflow(editor, name):
    editor.press("Add a subflow")
    editor.fill({"Name": name})
    editor.press("Apply")


def set_up_trigger(editor):
    server = editor.dialog.get_by_role("region", name="Server")
    server.get_by_label("Description").fill(EXAMPLE["trigger"]["description"])
    editor.dialog.get_by_label("Documentation").fill(EXAMPLE["trigger"]["documentation"])
    add_tool(editor, "refund_order", ["Destructive", "Idempotent"])
    editor.tool.get_by_label("Idempotency key").fill("args.order_id")
    for name in ("refund_id", "amount", "currency"):
        editor.add_property(editor.schema("Output Schema"), name).get_by_label("Required").check()
    add_tool(editor, "find_order", ["Read-only"])
    add_tool(editor, "order_history", ["Read-only"])
    editor.save()


def draw_subflows(editor):
    add_subflow(editor, "fetch_order")
    found = EXAMPLE["subflows"]["fetch_order"]["flows"]["onProcess"][0]
    add_sql(editor, "fetch_order", "found", found["with"]["query"], BY_ORDER)
    editor.add_step("fetch_order", "Transform")
    editor.fill({"Name": "first", "Value": "{{ steps.found.rows[0] }}"})
    editor.add_step("fetch_order", "Throw Error")
    editor.fill({"Name": "missing", "Code": "not_found", "Message": "There is no order {{ args.order_id }}."})
    show_options(editor)
    editor.fill({"Run only when": "steps.found.rowCount == 0"})
    editor.press("Apply")
    before_first = editor.block("fetch_order").get_by_role("button", name="Insert a step before first")
    editor.drag(editor.card("fetch_order", "missing"), before_first)

    add_subflow(editor, "write_audit")
    [insert] = EXAMPLE["subflows"]["write_audit"]["flows"]["onProcess"]
    add_sql(editor, "write_audit", "insert", insert["with"]["query"], insert["with"]["params"])
    editor.inspector.get_by_label("Read-only").uncheck()


def fill_settings(editor, step):
    given = step["with"]
    editor.fill({label: as_typed(given[key]) for key, label in FIELDS.items() if key in given})
    match step["type"]:
        case "ask":
            editor.fill({"Question": given["message"]})
        case "throw":
            editor.fill({"Message": given["message"]})
        case "respond":
            editor.fill({"Text": given["content"][0]["text"]})
        case "approval":
            approvers = editor.inspector.locator("[name='with.approvers'] + .ts-wrapper input")
            approvers.press_sequentially("group:managers\n")
        case "sql":
            add_rows(editor, "Parameters", given["params"])
            editor.inspector.get_by_label("Read-only").uncheck()
        case "http":
            add_rows(editor, "Headers", given["headers"])
            editor.inspector.get_by_role("radio", name="JSON").check()
            editor.inspector.get_by_role("textbox", name="JSON").fill(as_typed(given["json"]))


def as_typed(value):
    return value if isinstance(value, str) else json.dumps(value)


def draw_refund(editor, lane, steps):
    for step in steps:
        editor.add_step("refund_order", step_types()[step["type"]].label, lane)
        editor.fill({"Name": step["name"]})
        fill_settings(editor, step)
        if options := {label: step[key] for key, label in (("when", "Run only when"), ("note", "Note")) if key in step}:
            show_options(editor)
            editor.fill(options)
        if step.get("continueOnError"):
            editor.inspector.get_by_label("Continue on error").check()
        for flow, inside in step.get("flows", {}).items():
            editor.press("Apply")
            draw_refund(editor, f"{flow} of {step['name']}", inside)


def draw_lookups(editor):
    editor.add_step("find_order", "Call Subflow")
    editor.fill({"Name": "order", "Subflow": "fetch_order"})
    [attempts] = TOOLS["order_history"]["flows"]["onProcess"]
    add_sql(editor, "order_history", "attempts", attempts["with"]["query"], BY_ORDER)
    editor.fill({"Most rows": "20"})


def refunded_amount(toolrail, slug, order):
    with official_client(f"{toolrail.external}/mcp/{slug}", on_question=confirms) as client:
        return client.call("refund_order", {"order_id": order}).structured_content["amount"]


def test_the_support_desk_is_made_from_its_button_and_refunds_an_order(page, toolrail):
    editor = Editor(page)
    page.get_by_label("New pipeline").fill("Help desk")
    editor.press("Support desk", exact=False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Help desk")
    expect(editor.block("refund_order").get_by_role("group", name="attempt")).to_contain_text("/refunds")
    editor.select("refund_order", "order")
    editor.press("Show its steps")
    expect(editor.cards("fetch_order").first).to_be_in_viewport()
    editor.select("fetch_order", "found")
    editor.press("Test connection")
    expect(editor.inspector.get_by_role("status")).to_contain_text("Connected to SQLite")
    editor.save()
    assert refunded_amount(toolrail, "help-desk", "A-1047") == "9.50"


def test_the_support_desk_is_built_from_nothing_by_mouse(page, toolrail, soak):
    if not soak:
        pytest.skip("It takes about a minute, so it runs in scripts/soak.")
    # A draft that names the sample database's secret is what makes both.
    toolrail.put(EXAMPLE | {"slug": "for-its-database"}).raise_for_status()
    editor = Editor(page)
    page.get_by_label("New pipeline").fill("Support desk")
    follow(page.get_by_role("button", name="Create"))
    set_up_trigger(editor)
    draw_subflows(editor)
    draw_refund(editor, "OnProcess", TOOLS["refund_order"]["flows"]["onProcess"])
    draw_refund(editor, "OnException", TOOLS["refund_order"]["flows"]["onException"])
    draw_lookups(editor)
    editor.save(despite="It now asks the user")
    expect(editor.toast).to_contain_text("Release 2 is live")

    expected = example("support-desk") | {"defaultRoute": {"flows": {"onProcess": [], "onException": []}}}
    del expected["tools"][0]["tests"]
    assert toolrail.draft("support-desk") == expected
    assert refunded_amount(toolrail, "support-desk", "A-1042") == "149.90"
