"""The step form's code editors: completion, values, problems while typing, and typing that is never lost."""

import re

from playwright.sync_api import expect

from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.editor import follow, log_in
from tests.support.page_requests import intercept

SECRET = "hunter2-hunter2"
MARKUP = "<img src=x onerror=alert(1)>"


def code_field(editor, label):
    return editor.inspector.get_by_role("textbox", name=label, exact=True)


def caret(field):
    return field.evaluate("field => field.selectionStart")


def test_completion_and_values_follow_the_last_test_run(edit, toolrail):
    toolrail.api.put("secrets/CODE_KEY", json={"value": SECRET}).raise_for_status()
    order = transform({"rows": [{"total": "149.90", MARKUP: MARKUP}], "leak": "{{ secrets.CODE_KEY }}"}, "order")
    query = step("sql", "q", {"disabled": True}, connection="CODE_KEY", query="SELECT 1", params={"wanted": 1})
    steps = [order, transform("{{ args.id }}", "reply"), step("script", "py", code="1"), query]
    editor = edit(pipeline(tool("t", *steps, inputSchema=schema("id", id="string"))), deploy=False)
    page, options = editor.page, editor.page.get_by_role("listbox", name="Completions").get_by_role("option")
    editor.select("t", "reply")
    expect(editor.inspector).to_contain_text("Run a test to see")
    page.get_by_role("button", name="Test", exact=True).click()
    page.locator("#test-form").get_by_label("id").fill("A-1")
    page.get_by_role("button", name="Run draft").click()
    expect(page.get_by_role("group", name="What the step gave")).to_have_text('"A-1"')
    value = code_field(editor, "Value")
    expect(value).to_have_accessible_description('= "A-1"')

    value.fill("")
    page.keyboard.type("{{ steps.")
    expect(options).to_have_text([re.compile("^order ")])
    page.keyboard.press("Enter")
    page.keyboard.type(".")
    expect(options).to_have_text(["rows 1 item", 'leak "***"'])
    page.keyboard.press("Tab")
    page.keyboard.type("[0].")
    expect(options).to_have_text(['total "149.90"', f'{MARKUP} "{MARKUP}"'])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.type(" }} {{ secrets.code_k")
    options.filter(has_text="CODE_KEY").click()
    page.keyboard.type(" }}")
    expect(value).to_have_value("{{ steps.order.rows[0]['" + MARKUP + "'] }} {{ secrets.CODE_KEY }}")
    expect(value).to_have_accessible_description(f'= "{MARKUP} ***" Secrets are masked.')
    assert SECRET not in page.content()
    for whole in ("{{ {'a': {'}': 1}} }} {{1}}", '{"a": {"b": "{{ message }}"}}'):
        value.fill("")
        page.keyboard.type(whole)
        expect(value).to_have_value(whole)
    value.fill("a")
    page.keyboard.type("{{")
    expect(value).to_have_value("a{{ }}")
    page.keyboard.press("Backspace")
    expect(value).to_have_value("a{")
    value.fill('{"a": {"b": "{{ steps."}}')
    editor.keys(*["ArrowLeft"] * 3, "o")
    options.click()
    expect(value).to_have_value('{"a": {"b": "{{ steps.order }}"}}')
    page.keyboard.press("Tab")
    expect(value).not_to_be_focused()
    value.fill("{{ message.row }}")
    expect(value).to_have_accessible_description(re.compile('Fails on the last test run: There is no field "row"'))

    editor.select("t", "py")
    code_field(editor, "Python").fill("if True:")
    page.keyboard.type("\nargs.")
    expect(options).to_have_text(['id "A-1"'])
    page.keyboard.press("Escape")
    expect(options).to_have_count(0)
    page.keyboard.press("Control+Space")
    options.click()
    expect(code_field(editor, "Python")).to_have_value('if True:\n    args["id"]')

    editor.select("t", "q")
    code_field(editor, "Query").fill("SELECT ")
    page.keyboard.type(":w")
    options.click()
    expect(code_field(editor, "Query")).to_have_value("SELECT :wanted")


def test_problems_appear_while_typing_and_nothing_is_written(edit, toolrail):
    document = pipeline(tool("t", step("http", "call", url="https://a.test", headers={"X-Id": "1"}, json=1)))
    editor = edit(document)
    page, card = editor.page, editor.page.locator("[data-step=call].step-card")
    editor.select("t", "call")
    header, body = code_field(editor, "Value 1"), code_field(editor, "JSON")
    body.fill('{"a": ')
    header.fill("{{ steps.cal }} x")
    page.keyboard.press("ArrowLeft")
    expect(header).to_have_accessible_description(re.compile("There is no step named cal"))
    expect(header).to_have_attribute("aria-invalid", "true")
    expect(body).to_have_accessible_description(re.compile("line 1, column 6"))
    expect(editor.problems.locator(".place")).to_have_text(["t / call / Body / JSON", "t / call / Headers / X-Id"])
    expect(page.get_by_role("button", name="Problems (2)")).to_be_visible()
    expect(card).to_have_class(re.compile("has-error"))
    expect(header).to_be_focused()
    assert caret(header) == len("{{ steps.cal }} ")
    assert toolrail.draft(document["slug"]) == document

    editor.press("Body / JSON", editor.problems, exact=False)
    expect(body).to_be_focused()
    body.fill('{"a": 1}')
    expect(body).not_to_have_attribute("aria-invalid", "true")
    editor.press("Headers / X-Id", editor.problems, exact=False)
    expect(header).to_be_focused()
    header.fill("2")
    expect(editor.problems).to_contain_text("None.")
    expect(card).not_to_have_class(re.compile("has-error"))
    editor.press("Discard changes")
    expect(card).to_have_class(re.compile("has-error"))
    expect(editor.problems.locator(".place")).to_have_count(1)


def test_code_outlives_a_slow_reply_a_failed_request_an_expired_login_and_a_click_elsewhere(edit, toolrail):
    document = pipeline(tool("t", step("throw", "a", code="x", message="m"), transform(2, "b")))
    editor = edit(document)
    page, code = editor.page, code_field(editor, "Code")
    editor.select("t", "a")
    held = []
    intercept(page, "**/edit", lambda route: held.append(route), times=1)
    code.fill("ad")
    with page.expect_request("**/edit"):
        page.keyboard.press("Enter")
    page.keyboard.press("ArrowLeft")
    page.keyboard.type("b")
    held[0].continue_()
    editor.settle()
    expect(editor.inspector.locator(".code-box").first).to_have_text("abd")
    page.keyboard.type("c")
    expect(code).to_have_value("abcd")

    intercept(page, "**/pipelines/**", lambda route: route.abort())
    editor.press("Apply")
    expect(editor.toast).to_contain_text("cannot be reached")
    page.unroute("**/pipelines/**")
    page.context.clear_cookies(name=re.compile("session"))
    with page.expect_response(lambda response: response.url.endswith("/check") and response.status == 401):
        code.fill("abcde")
    editor.press("Apply")
    expect(editor.toast).to_contain_text("You are logged out")
    expect(code).to_have_value("abcde")

    with page.context.expect_page() as opened:
        editor.toast.get_by_role("link", name="Open the login page").click()
    expect(opened.value.get_by_label("Username")).to_be_visible()
    log_in(opened.value, toolrail).close()
    editor.select("t", "b")
    assert toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"][0]["with"]["code"] == "abcde"


def test_typing_replaces_a_starter_and_is_written_on_the_way_to_anything_else(edit, toolrail):
    document = pipeline(tool("t"))
    editor = edit(document, deploy=False)
    page, value = editor.page, code_field(editor, "Value")
    discard, runs = (
        page.get_by_role("button", name="Discard changes"),
        page.get_by_role("link", name="Runs", exact=True),
    )

    def written():
        return [source["with"] for source in toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]]

    editor.add_step("t", "HTTP Request")
    page.keyboard.type("https://a.test")
    page.locator("#canvas").click(position={"x": 5, "y": 5})
    expect(discard).to_be_hidden()
    assert written() == [{"url": "https://a.test"}]

    editor.press("Add a step to OnProcess", editor.block("t"))
    held = []
    intercept(page, "**/edit", lambda route: held.append(route), times=1)
    page.keyboard.type("transform")
    with page.expect_request("**/edit"):
        page.keyboard.press("Enter")
    page.keyboard.type("[1")
    held[0].continue_()
    expect(value).to_have_value("[1")
    runs.click()
    expect(page.locator(".notice")).to_have_text("Not done: correct Value in transform, or press Discard.")
    page.keyboard.type("]")
    page.get_by_role("button", name="Test", exact=True).click()
    expect(discard).to_be_hidden()
    assert written()[1] == {"value": [1]}

    narrow, splitter = editor.inspector.bounding_box(), page.get_by_role("separator", name="Width of the inspector")
    splitter.hover()
    page.mouse.down()
    page.mouse.move(narrow["x"] - 300, 400)
    page.mouse.up()
    splitter.press("ArrowLeft")
    wide = editor.inspector.bounding_box()["width"]
    assert wide > narrow["width"] + 330

    value.fill("2")
    runs.click()
    expect(runs).to_have_attribute("aria-current", "page")
    assert written()[1] == {"value": 2}
    follow(page.get_by_role("link", name="Canvas"))
    expect(splitter).to_have_attribute("aria-valuenow", f"{wide:.0f}")


def test_typing_can_be_undone_and_redone_after_save_has_redrawn_the_field(edit):
    editor = edit(pipeline(tool("t", transform("one", "a"))))
    editor.select("t", "a")
    value = code_field(editor, "Value")
    for release, typed in enumerate((" two", " three"), 2):
        value.click()
        editor.keys("End", *typed)
        editor.save()
        expect(editor.toast).to_contain_text(f"Release {release} is live")
    value.click()
    for press, text in (("Control+z", "one two"), ("Control+z", "one"), ("Control+Shift+z", "one two")):
        editor.keys(press)
        expect(value).to_have_value(text)
    editor.keys("Control+s")
    expect(editor.toast).to_contain_text("Release 4 is live")
