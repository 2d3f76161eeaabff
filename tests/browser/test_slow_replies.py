"""The user goes on clicking and typing while the server has not yet answered."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.documents import ECHO, container, pipeline, schema, step, tool, transform
from tests.support.page_requests import hold_request, reply_held, wait_with


def test_typing_never_lands_in_the_step_that_opens_next(edit):
    editor = edit(pipeline(tool("t", transform("AAA", "a"), transform("BBB", "b"))))
    editor.select("t", "a")
    with reply_held(editor.page):
        editor.cards("t").get_by_text("b").click()
        editor.page.locator("[name='with.value']").click(force=True)
        editor.page.keyboard.type("x")
    expect(editor.inspector.get_by_label("Name")).to_have_value("b")
    expect(editor.inspector.get_by_label("Value")).to_have_value("BBB")


def test_a_key_that_follows_a_click_on_the_waiting_inspector_is_no_command(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"), transform(2, "b"))))
    editor.select("t", "a")
    # The second reply would put the focus on a card.
    for ask in (editor.card("t", "b").click, lambda: editor.card("t", "b").press("Shift+ArrowLeft")):
        with reply_held(editor.page):
            ask()
            editor.page.locator("[name='with.value']").click(force=True)
            editor.page.keyboard.press("Backspace")
        expect(editor.inspector).to_be_focused()
        editor.keys("Backspace")
    expect(editor.cards("t")).to_have_text(["b", "a"])


def test_typing_tags_and_a_click_on_save_all_count(edit, toolrail):
    document = pipeline(ECHO)
    editor = edit(document)
    page, inputs = editor.page, editor.schema("Input Schema")
    editor.open_trigger("echo")
    with reply_held(page):
        inputs.get_by_role("button", name="Add Property").click()
        page.keyboard.type("lim")
    expect(inputs.get_by_label("Name")).to_be_focused()
    page.keyboard.type("it")
    with reply_held(page):
        inputs.get_by_label("Type").select_option("integer")
        inputs.get_by_label("Default").fill("5")
        editor.tool.get_by_role("combobox", name="Scopes").click()
        page.keyboard.type("read:web\n")
        editor.dialog.get_by_role("button", name="Save").click()
    editor.press("Deploy anyway", editor.question)
    expect(editor.toast).to_contain_text("Release 2 is live")
    expected = ECHO | {"scopes": ["read:web"], "inputSchema": schema(limit={"type": "integer", "default": 5})}
    assert toolrail.draft(document["slug"])["tools"] == [expected]


def test_keys_pressed_ahead_of_the_replies_take_effect_in_order(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"), transform(2, "b"))))
    keyboard = editor.page.keyboard
    editor.card("t", "a").focus()
    with reply_held(editor.page):
        for key in ("Shift+ArrowRight", "Control+d", "a", *"waix", "Backspace"):
            keyboard.press(key)
    expect(editor.page.get_by_label("Search the steps")).to_have_value("wai")
    keyboard.press("Enter")
    # Each key was pressed on a, so the new step comes right after it.
    expect(editor.cards("t")).to_have_text(["b", "a", "wait", "a_2"])


def test_typing_goes_on_through_a_rename_and_into_a_row_that_applying_numbers_anew(edit, toolrail):
    document = pipeline(tool("t", step("http", "a", url="https://example.com")))
    editor = edit(document)
    keyboard, name = editor.page.keyboard, editor.inspector.get_by_label("Name", exact=True)
    editor.select("t", "a")
    name.fill("or")
    with reply_held(editor.page):
        keyboard.type("\nd")
    expect(editor.cards("t")).to_have_text(["or"])
    keyboard.type("er")
    editor.press("Add to Query")
    editor.keys("q", "Tab", *"green")
    with reply_held(editor.page):
        keyboard.type("\n te")
    editor.settle()
    keyboard.type("a\n")
    editor.settle()
    [written] = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]
    assert (written["name"], written["with"]["query"]) == ("order", {"q": "green tea"})


def test_a_command_that_waits_behind_a_rename_and_a_move_reaches_the_step_that_was_seen(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"), transform(2, "b"), transform(3, "c"))))
    editor.select("t", "a")
    editor.fill({"Name": "first"})
    with reply_held(editor.page):
        editor.inspector.get_by_role("button", name="Apply").click()
        editor.card("t", "a").press("Shift+ArrowRight")
        editor.card("t", "a").press("Shift+ArrowRight")
        editor.card("t", "b").press("Delete")
        editor.card("t", "b").press("Delete")
    expect(editor.cards("t")).to_have_text(["c", "first"])
    editor.settle()
    expect(editor.page.get_by_role("alert")).to_have_count(0)


def test_a_step_goes_into_the_branch_that_was_seen_though_the_names_are_being_swapped(edit, toolrail):
    document = pipeline(tool("t", container("parallel", "both", x=[transform(1, "a")], y=[transform(2, "b")])))
    editor = edit(document)
    editor.select("t", "both")
    names = editor.inspector.get_by_label("Branch name")
    names.first.fill("y")
    names.last.fill("x")
    with reply_held(editor.page):
        editor.inspector.get_by_role("button", name="Apply").click()
        editor.page.get_by_role("button", name="Add a step to x of both").click()
    editor.pick("Log")
    expect(editor.cards("t")).to_have_text(["both", "a", "log", "b"])


def test_a_second_save_deploys_what_was_typed_after_the_first(edit, toolrail):
    editor = edit(pipeline(tool("t", transform("", "a"))))
    editor.select("t", "a")
    with reply_held(editor.page):
        for text in ("one", "two"):
            editor.fill({"Value": text})
            editor.page.keyboard.press("Control+s")
    expect(editor.toast).to_contain_text("Release 3 is live")


def test_a_save_that_waits_does_not_deploy_a_change_that_the_reply_before_it_brought(edit, toolrail):
    document = pipeline(tool("t", transform(1, "a")))
    editor = edit(document)
    with reply_held(editor.page):
        editor.card("t", "a").click()
        editor.page.get_by_role("button", name="Save", exact=True).click()
        toolrail.put(document | {"tools": [tool("t", transform("unseen", "a"))]})
    expect(editor.page.get_by_role("alert")).to_contain_text("admin changed this draft")
    assert len(toolrail.api.get(f"pipelines/{document['slug']}/releases").json()["results"]) == 1


def test_a_paste_while_the_copy_is_being_written_does_not_take_the_older_clipboard(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"))))
    page = editor.page
    page.evaluate("text => navigator.clipboard.writeText(text)", json.dumps([transform(0, "older")]))
    page.evaluate("""() => {
      const write = navigator.clipboard.writeText.bind(navigator.clipboard);
      const allowed = () => new Promise((resolve) => (window.letWrite = resolve));
      navigator.clipboard.writeText = (text) => allowed().then(() => write(text));
    }""")
    editor.card("t", "a").press("Control+c")
    page.wait_for_function("() => 'letWrite' in window", polling=20)
    page.keyboard.press("Control+v")
    page.evaluate("() => letWrite()")
    expect(editor.cards("t")).to_have_text(["a", "a_2"])


@pytest.mark.parametrize("copy_is_held", [False, True])
def test_a_copy_that_first_applies_what_is_typed_stays_ahead_of_the_paste(edit, copy_is_held):
    editor = edit(pipeline(tool("t", transform(1, "a"))))
    page = editor.page
    page.evaluate("text => navigator.clipboard.writeText(text)", json.dumps([transform(0, "older")]))
    editor.select("t", "a")
    if not copy_is_held:
        editor.fill({"Name": "b"})
    with reply_held(page):
        if copy_is_held:
            page.get_by_role("button", name="Save", exact=True).click()
            editor.fill({"Name": "b"})
        editor.card("t", "a").focus()
        page.keyboard.press("Control+c")
        page.keyboard.press("Control+v")
    expect(editor.cards("t")).to_have_text(["b", "b_2"])


def press_across_the_reply(page, button, field, ask):
    """`ask` sends the Test panel's request that has `field`. Its reply comes while the button is down."""
    route = hold_request(page, "test", field, ask)
    page.get_by_role("button", name=button).hover()
    page.mouse.down()
    route.continue_()
    route.request.response().finished()
    # Time for a redraw, which must not come.
    page.wait_for_timeout(100)
    page.mouse.up()


def test_a_press_on_run_counts_though_the_panels_reply_comes_before_the_release(edit, page):
    edit(pipeline(tool("t", transform("first")), tool("u", transform("second")))).press("Test")
    choice = page.get_by_label("Tool to test")
    press_across_the_reply(page, "Run draft", "wanted=tool%3Au", lambda: choice.select_option("tool:u"))
    expect(page.locator("#test-reply").get_by_text("second", exact=True)).to_be_visible()


def test_a_stop_that_comes_too_late_leaves_the_result(edit, page):
    edit(pipeline(tool("t", transform("done")))).press("Test")
    press_across_the_reply(page, "Stop", "action=run", page.get_by_role("button", name="Run draft").click)
    expect(page.get_by_role("button", name="Run draft")).to_be_visible()
    expect(page.locator("#test-reply").get_by_text("done", exact=True)).to_be_visible()


def test_delete_does_not_reach_the_saved_test_that_is_being_left(edit, page):
    tests = [{"name": name, "assert": ["true"]} for name in ("first", "second")]
    editor = edit(pipeline(tool("t", transform(1), tests=tests)))
    editor.press("Saved tests")
    panel = page.get_by_role("region", name="Saved tests")
    expect(panel.get_by_role("heading", level=2)).to_have_text("first")
    with reply_held(page, "saved-tests"):
        panel.get_by_role("button", name="t second").click()
        panel.locator("#saved-remove").click(force=True)
        editor.settle()
    expect(panel.get_by_role("heading", level=2)).to_have_text("second")
    editor.press("Delete", panel)
    expect(panel.locator(".saved-name")).to_have_text(["first"])


def test_a_press_before_the_editors_scripts_have_arrived_takes_effect_once_they_have(page, toolrail):
    document = pipeline(tool("t"))
    toolrail.put(document)
    held = []
    page.route("**/js/editor.js*", lambda route: held.append(route))
    url = f"{toolrail.builder}/pipelines/{document['slug']}"
    page.goto(url, wait_until="commit")
    page.locator("#trigger-card").click()
    [script] = wait_with(page, lambda: held)
    script.continue_()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert page.url == url


def test_the_socket_opens_however_late_its_script_arrives(page, toolrail):
    document = pipeline(tool("t"))
    toolrail.put(document)
    held = []
    page.route("**/hx-ws.min.js*", lambda route: held.append(route))
    page.goto(f"{toolrail.builder}/pipelines/{document['slug']}", wait_until="commit")
    page.wait_for_function("() => 'htmx' in window", polling=20)
    page.evaluate("() => new Promise((resolve) => setTimeout(resolve))")
    wait_with(page, lambda: held)
    with page.expect_websocket(timeout=15_000):
        held[0].continue_()
