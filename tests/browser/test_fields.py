"""The Fields view: mapping data and writing conditions by pointing."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.test_accessibility import Audit
from tests.support.clients import official_client
from tests.support.documents import container, pipeline, schema, step, tool, transform
from tests.support.fields import STEP, TIMES, Fields
from tests.support.installation import Installation
from tests.support.page_requests import intercept
from tests.support.upstream import web_server

ORDER = {
    "name": "#1042",
    "created_at": "2026-11-03T12:12:00Z",
    "currency": "BRL",
    "customer": {"first_name": "Ana", "last_name": "Lima", "phone": None},
    "line_items": [
        {"title": "Desk lamp", "price": "19.99", "quantity": 3},
        {"title": "Gift wrap", "price": "2.00", "quantity": 0},
        {"title": "Bulb", "price": "4.50", "quantity": 1},
    ],
    "shipping_address": {"city": "Recife", "zip": "50030-230"},
}
ITEMS = {"type": "array", "items": schema(product="string", total="number")}
SUMMARY = schema(
    *("number", "customer", "items", "city"),
    **dict.fromkeys(("number", "customer", "phone", "placed"), "string"),
    items=ITEMS,
    units="integer",
    city="string",
)
ODD = 'preço "líquido".total\'s <b>'


@pytest.fixture(scope="module")
def toolrail(tmp_path_factory):
    with Installation(
        tmp_path_factory.mktemp("fields"), TOOLRAIL_EGRESS_ALLOW="127.0.0.1"
    ).serving_with_admin() as site:
        yield site


def after_a_test(edit, toolrail, document, **arguments):
    """Opens the editor after a test run of the document's first tool."""
    toolrail.put(document).raise_for_status()
    sent = {"tool": document["tools"][0]["name"], "arguments": arguments}
    toolrail.api.post(f"pipelines/{document['slug']}/test", json=sent).raise_for_status()
    return edit(document, deploy=False)


def steps_of(toolrail, document):
    return toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]


def test_an_order_is_mapped_without_typing_an_expression(edit, toolrail):
    with web_server() as shop:
        shop.pages["/orders/1042"] = ORDER
        order = step("http", "order", url=shop.url + "/orders/{{ args.order_id }}")
        schemas = {"inputSchema": schema("order_id", order_id="string"), "outputSchema": SUMMARY}
        document = pipeline(tool("find_order", order, transform("{{ message }}", "summary"), **schemas))
        editor = after_a_test(edit, toolrail, document, order_id="1042")
        audit = Audit(editor.page)
        editor.select("find_order", "summary")
        fields = Fields(editor, "Value")

        fields.drag("body/name", "number")
        fields.pick("first_name", "customer")
        fields.pick("last_name")
        expect(fields.result).to_contain_text("The output schema requires items, city.")
        fields.drag("shipping_address", "placed")
        expect(fields.message).to_contain_text("shipping_address is an object, and placed needs text.")
        fields.press("Match by name")
        expect(fields.message).to_have_text("Filled in phone, city.")
        fields.choose("if empty", "phone")
        fields.set({"Use instead": "unknown"})
        fields.drag("created_at", "placed")
        fields.choose("date format", "placed")
        audit.look("an operation's settings")
        fields.set({"Format": "31/12/2026 14:05", "Time zone": "America/Sao Paulo"})
        fields.drag("line_items", "items")
        fields.press("+ Filter")
        fields.pick("created_at")
        expect(fields.row("Items of items")).to_contain_text("never equals a date alone")
        fields.pick("quantity")
        fields.compare("is more than", "0", "filter of items 1")
        fields.drag("title", "product")
        fields.drag("title", "total")
        expect(fields.message).to_have_text('title is text such as "Desk lamp", and total needs a number.')
        fields.drag("price", "total")
        fields.choose(TIMES, "total")
        fields.pick("quantity")
        fields.drag("quantity", "units")
        audit.look("the menu")
        fields.choose("sum")
        expect(fields.result).to_contain_text('"units": 4')
        expect(fields.result).to_contain_text("about 48 tokens, from 1")
        expect(fields.row("Items of items")).to_contain_text("2 of 3 items")
        audit.look("the mapping")
        fields.apply()
        editor.save()
        expect(editor.toast).to_contain_text("elease 1")

        with official_client(f"{toolrail.external}/mcp/{document['slug']}") as client:
            assert client.call("find_order", {"order_id": "1042"}).structured_content == {
                "number": "#1042",
                "customer": "Ana Lima",
                "phone": "unknown",
                "placed": "03/11/2026 09:12",
                "items": [{"product": "Desk lamp", "total": 59.97}, {"product": "Bulb", "total": 4.5}],
                "units": 4,
                "city": "Recife",
            }
    written = steps_of(toolrail, document)
    fields = Fields(editor, "Value")
    expect(fields.row("total").get_by_role("button")).to_have_text(
        [f"item {STEP} price", "as number", f"item {STEP} quantity", "ƒ"]
    )
    fields.press("JSON")
    expect(fields.dialog.get_by_role("textbox", name="JSON")).to_be_visible()
    fields.press("Fields")
    expect(fields.row("total")).to_be_visible()
    fields.apply()
    assert steps_of(toolrail, document) == written
    assert audit.found == []


def test_a_condition_is_written_by_keyboard_before_any_test(edit, toolrail):
    inputs = schema("state", amount="number", state="string")
    document = pipeline(tool("t", step("assert", "small", that="true"), inputSchema=inputs))
    editor = edit(document, deploy=False)
    page, audit = editor.page, Audit(editor.page)
    editor.select("t", "small")
    editor.inspector.get_by_role("textbox", name="That", exact=True).press("Alt+Enter")
    fields = Fields(editor)
    expect(fields.field("amount")).to_contain_text("optional")
    expect(fields.row("field of condition 1").get_by_role("textbox")).to_be_focused()

    editor.keys("Alt+Enter", "ArrowDown", "ArrowDown", "Enter", "Tab", "Tab")
    page.keyboard.type("is at m")
    editor.keys("Control+Enter")
    expect(fields.message).to_have_text("Type or choose the value to compare with.")
    page.keyboard.type("199.90")
    editor.keys("Tab", "Tab", "Enter", "Alt+Enter")
    page.keyboard.type("state")
    editor.keys("Enter", "Tab", "Tab", "Tab")
    page.keyboard.type("10")
    expect(fields.result).to_contain_text("Run a test to see the result.")
    audit.look("a condition")
    editor.keys("Escape")
    expect(fields.question).to_contain_text("have not been applied")
    audit.look("the question")
    editor.keys("Enter", "Control+Enter")
    fields.wait_until_applied()
    wanted = "(present(args.?amount) && args.amount <= 199.90) && args.state == '10'"
    assert steps_of(toolrail, document)[0]["with"]["that"] == wanted
    assert audit.found == []


def test_a_refund_limit_does_what_its_rows_say(edit, toolrail):
    inputs = schema("amount", "paid", "state", amount="string", paid="string", state="string", fee="number")
    document = pipeline(tool("t", step("assert", "small", that="args.amount <= 200"), inputSchema=inputs))
    editor = edit(document, deploy=False)
    editor.select("t", "small")
    fields = Fields(editor, "That")
    fields.row("value of condition 1").get_by_role("textbox").click()
    editor.keys("End", "Backspace", "0", "0")
    fields.apply()
    assert steps_of(toolrail, document)[0]["with"]["that"] == "args.amount <= 2000"

    fields = Fields(editor, "That")
    fields.field("amount").dblclick()
    expect(fields.row("value of condition 2")).to_be_visible()
    fields.drag("paid", "value of condition 2")
    fields.compare("is at most", row="condition 2")
    fields.drag("state", "new row of condition")
    fields.compare("is not", "blocked ", "condition 3")
    fields.drag("fee", "new row of condition")
    expect(fields.dialog).to_contain_text(f"If args {STEP} fee is missing, this row is false.")
    fields.compare("is not", "1,5", "condition 4")
    expect(fields.dialog).to_contain_text(f"If args {STEP} fee is missing, this row is true.")
    expect(fields.result).to_contain_text("“1,5” is not a number.")
    fields.compare("is one of", "1.5, 2", "condition 4")
    fields.apply()
    assert steps_of(toolrail, document)[0]["with"]["that"] == (
        "args.amount <= 2000 && args.amount <= double(args.paid) && args.state != 'blocked'"
        " && (present(args.?fee) && args.fee in [1.5, 2])"
    )


def test_a_lists_item_is_not_taken_for_that_of_the_for_each_around_it(edit, toolrail):
    lines = transform({"lines": "{{ item.lines.map(item, {'line': item.id, 'twice': item.n * 2}) }}"}, "s")
    document = pipeline(tool("t", container("forEach", "orders", {"items": "args.orders"}, each=[lines])))
    editor = after_a_test(edit, toolrail, document, orders=[{"id": "order", "lines": [{"id": "line", "n": 1}]}])
    editor.select("t", "s")
    fields = Fields(editor, "Value")
    fields.drag("item/id", "new row of each of lines")
    fields.choose("if empty", "twice")
    fields.set({})
    fields.apply()
    sent = {"tool": "t", "arguments": {"orders": [{"id": "order", "lines": [{"id": "line"}]}]}}
    reply = toolrail.api.post(f"pipelines/{document['slug']}/test", json=sent).json()
    [result] = json.loads(reply["reply"]["content"][0]["text"])
    assert result == {"lines": [{"line": "line", "twice": 0, "id": "order"}]}

    fields = Fields(editor, "Value")
    fields.pick("item/id")
    expect(fields.dialog.get_by_label("Field name")).to_have_count(5)
    toolrail.put(document | {"tools": [tool("t")]}).raise_for_status()
    fields.press("Apply")
    expect(fields.message).to_contain_text("Copy your work from the JSON view.")
    fields.press("JSON")
    expect(fields.dialog.get_by_role("textbox", name="JSON")).to_have_value(re.compile('"id": "{{ item.id }}"'))


def test_rows_become_an_output_schema_and_late_replies_lose_nothing(edit, toolrail):
    rows = [{ODD: "9.50", "n": 1}, {ODD: "100.00", "n": 2}, {"n": 3}, {ODD: "20", "n": 4}]
    document = pipeline(tool("t", transform({"rows": rows}, "sales"), transform("{{ message }}", "top")))
    editor = after_a_test(edit, toolrail, document)
    page, held = editor.page, []
    editor.select("t", "top")
    fields = Fields(editor, "Value")
    intercept(page, "**/assist/fields", lambda route: held.append(route))

    fields.pick("rows")
    fields.choose("Item by item, filter or sort")
    fields.field(ODD).drag_to(fields.row("new row of each of rows"))
    fields.press("+ Sort")
    fields.pick(ODD)
    fields.dialog.get_by_label("Order of rows").select_option(label="highest first")
    with page.expect_request("**/assist/fields"):
        fields.press("+ First N")
    with page.expect_request(lambda request: "%222%22" in (request.post_data or "")):
        page.keyboard.type("2")
    fields.add(ODD)
    fields.dialog.get_by_role("button", name=f"Operations for {ODD}").last.click()
    fields.choose("sum")
    fields.dialog.get_by_label("Field name").last.fill("all")
    for route in reversed(held):
        route.continue_()
    page.unroute("**/assist/fields")
    expect(fields.result).to_contain_text('"all": 129.5')
    shown = json.loads(fields.result.get_by_role("group").inner_text())
    assert shown == {"rows": [{ODD: "100.00"}, {ODD: "20"}], "all": 129.5}

    fields.apply("Use as output schema")
    expect(editor.toast).to_contain_text("output schema now follows")
    items = {"type": "array", "items": schema(**{ODD: {"type": ["string", "null"]}})}
    assert toolrail.draft(document["slug"])["tools"][0]["outputSchema"] == schema(
        "rows", "all", rows=items, all="number"
    )


def test_parameters_and_text_take_fields_too(edit, toolrail):
    toolrail.api.put("secrets/FIELDS_DB", json={"value": "sqlite:///none.db"}).raise_for_status()
    query = step("sql", "q", connection="FIELDS_DB", query="SELECT :order_id, :since")
    inputs = schema("orderId", orderId="string", since="string")
    document = pipeline(tool("t", query, step("throw", "no", code="no", message="No order"), inputSchema=inputs))
    editor = edit(document, deploy=False)
    editor.select("t", "q")
    fields = Fields(editor, "Parameters")
    fields.press("Match by name")
    fields.apply()
    expect(editor.inspector.get_by_label("Name 2")).to_have_value("since")
    parameters = {"order_id": "{{ args.orderId }}", "since": "{{ args.?since }}"}
    assert steps_of(toolrail, document)[0]["with"]["params"] == parameters

    editor.select("t", "no")
    editor.inspector.get_by_role("textbox", name="Message", exact=True).click()
    fields = Fields(editor, "Message")
    editor.page.keyboard.type(" {{ ")
    fields.pick("since")
    fields.press("Undo")
    fields.pick("orderId")
    fields.press("Template")
    expect(fields.dialog.get_by_role("textbox", name="Template")).to_be_visible()
    fields.pick("rowCount")
    theirs = toolrail.draft(document["slug"])
    theirs["tools"][0]["flows"]["onProcess"][1]["with"]["message"] = "Theirs"
    toolrail.put(theirs).raise_for_status()
    fields.press("Apply")
    expect(editor.question.get_by_role("row").last).to_contain_text("MessageTheirsNo order")
    editor.press("Use mine", editor.question)
    fields.wait_until_applied()
    message = steps_of(toolrail, document)[1]["with"]["message"]
    assert message == "No order {{ '{{' }} {{ args.orderId }}{{ steps.q.rowCount }}"


def test_an_xml_element_that_came_once_is_mapped_for_any_number(edit, toolrail):
    def xml(count):
        return "<r><Found>" + "".join(f"<Hit id='{n}'><Name>a</Name></Hit>" for n in range(count)) + "</Found></r>"

    parse = step("parse", format="xml", data="{{ args.xml }}")
    document = pipeline(tool("t", parse, transform("{{ message }}", "out")))
    editor = after_a_test(edit, toolrail, document, xml=xml(1))
    editor.select("t", "out")
    fields = Fields(editor, "Value")
    fields.pick("@id")
    fields.press("Make a list with a row for each Hit")
    fields.drag("Name", "new row of each of Hit")
    expect(fields.result).to_contain_text('"Hit": [ { "id": "0", "Name": "a" } ]')
    fields.apply()
    for count in (0, 1, 2):
        sent = {"tool": "t", "arguments": {"xml": xml(count)}}
        reply = toolrail.api.post(f"pipelines/{document['slug']}/test", json=sent).json()["reply"]
        assert reply["structuredContent"] == {"Hit": [{"id": str(n), "Name": "a"} for n in range(count)]}


def test_paging_is_set_up_by_pointing_at_the_first_page(edit, toolrail):
    with web_server() as shop:
        shop.pages["/"] = {"orders": [1], "next_cursor": "b", "more": "/?page=2"}
        editor = after_a_test(edit, toolrail, document := pipeline(tool("t", step("http", "get", url=shop.url))))
    editor.select("t", "get")
    fields = Fields(editor, "Next page")
    fields.pick("more")
    expect(fields.result.get_by_role("group")).to_have_text('"/?page=2"')
    fields.press("Undo")
    fields.pick("next_cursor")
    fields.apply()
    assert steps_of(toolrail, document)[0]["with"]["paginate"] == {"next": "{?'cursor': response.body.?next_cursor}"}
