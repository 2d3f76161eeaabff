from playwright.sync_api import expect

from tests.support.clients import call_tool, text_of
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.history import wait_for_runs
from tests.support.page_requests import intercept

FETCH = step("http", "fetch", url="https://sample-api.toolrail.invalid/products")


def test_a_run_becomes_a_test_that_follows_a_rename_and_guards_save(edit, page, toolrail):
    document = pipeline(tool("t", FETCH, transform("{{ steps.fetch.body.products[0].sku }}", "pick")))
    url, editor = f"{toolrail.external}/mcp/{document['slug']}", edit(document)
    panel = page.get_by_role("region", name="Saved tests")
    editor.press("Test")
    editor.press("Run draft")
    editor.press("Save as test")
    expect(editor.toast).to_contain_text("Added a test to t.")

    call_tool(url, "t")
    [live] = [run for run in wait_for_runs(toolrail, document, 2) if run["gateway"] == "external"]
    page.goto(f"{toolrail.builder}/runs/{live['id']}")
    page.get_by_role("button", name="Save as test").click()
    expect(panel.get_by_role("heading", name="No arguments (2)")).to_be_visible()
    editor.press("Delete", panel)
    expect(panel.get_by_role("status")).to_have_text("1 passes")

    editor.press("Run all")
    expect(editor.toast).to_contain_text("Ran the tests: 1 passes.")

    editor.press("Edit", panel)
    page.get_by_label("Test's name").fill("first <b>sku</b>")
    page.get_by_label("Assertions").fill("step.fetch.status == 200")
    editor.press("Change the test")
    expect(editor.dialog.get_by_role("alert")).to_contain_text("Did you mean steps?")
    page.get_by_label("Assertions").fill("steps.fetch.status == 200")
    editor.press("Change the test")
    expect(panel.get_by_role("heading", name="first <b>sku</b>")).to_be_visible()

    editor.select("t", "fetch")
    editor.fill({"Name": "products"})
    editor.select("t", "pick")
    expect(panel).to_contain_text("steps.products.status == 200")
    expect(panel.get_by_role("status")).to_have_text("1 passes")

    editor.fill({"Value": "changed"})
    editor.press("Save")
    expect(editor.question.get_by_role("row").last).to_have_text('text"MUG-BLA""changed"')
    editor.press("Show the tests", editor.question)
    expect(panel.get_by_role("status")).to_have_text("1 of 1 fails")
    assert text_of(call_tool(url, "t")) == "MUG-BLA"
    editor.press("Save")
    editor.press("Accept and deploy", editor.question)
    expect(editor.toast).to_contain_text("Release 2 is live.")
    assert text_of(call_tool(url, "t")) == "changed"

    editor.press("Undo")
    editor.press("Accept the new result", panel)
    expect(panel.get_by_role("status")).to_have_text("1 passes")


def test_a_structured_result_that_is_a_list_is_previewed_saved_and_guarded(edit, page):
    editor = edit(pipeline(tool("t", step("respond", "reply", structured=[1, 2]))))
    editor.press("Test")
    editor.press("Run draft")
    expect(page.get_by_text("Structured content, also sent as text")).to_be_visible()
    editor.press("Save as test")
    expect(editor.toast).to_contain_text("Added a test to t.")
    editor.select("t", "reply")
    editor.fill({"Structured result": "[1, 3]"})
    editor.press("Save")
    expect(editor.question.get_by_role("row").last).to_have_text("structuredContent[1]23")


def test_a_changed_request_is_recorded_again_and_a_new_argument_is_asked_for(edit, page, toolrail):
    send = step("http", "send", {"continueOnError": True}, method="POST", url=FETCH["with"]["url"], json={"n": 1})
    document = pipeline(tool("t", send, transform("done")))
    editor, panel = edit(document), page.get_by_role("region", name="Saved tests")
    editor.press("Test")
    editor.press("Run draft")
    editor.press("Save as test")
    expect(editor.toast).to_contain_text("Added a test to t.")

    draft = toolrail.draft(document["slug"])
    draft["tools"][0]["flows"]["onProcess"][0]["with"]["json"] = {"n": "{{ args.count }}"}
    draft["tools"][0]["inputSchema"] = schema("count", count="integer")
    toolrail.put(draft).raise_for_status()
    page.reload()
    editor.press("Save")
    editor.press("Give the arguments", editor.question)
    expect(panel.get_by_label("count")).to_be_focused()
    page.keyboard.type("2")
    page.keyboard.press("Enter")
    expect(panel.get_by_role("row").last).to_have_text("json.n12")

    editor.press("Record again", panel)
    expect(editor.question.get_by_role("row").last).to_contain_text("sendPOST https://")
    editor.press("Run and record", editor.question)
    expect(panel.get_by_role("status")).to_have_text("1 passes")
    toolrail.api.put("variables/products", json={"value": FETCH["with"]["url"]}).raise_for_status()
    editor.select("t", "send")
    editor.fill({"URL": "{{ vars.products }}"})
    editor.press("Save")
    editor.press("Give the variable", editor.question)
    editor.press("Use the variable's value", panel)
    expect(panel.get_by_role("status")).to_have_text("1 passes")
    editor.press("Save")
    editor.press("Deploy anyway", editor.question)
    expect(editor.toast).to_contain_text("1 test passed.")


def test_run_all_stays_on_the_test_that_is_loading_and_a_double_click_deletes_one(edit, page):
    editor = edit(pipeline(tool("t", transform(1), tests=[{"name": name} for name in ("first", "second", "third")])))
    panel = page.get_by_role("region", name="Saved tests")
    editor.press("Saved tests")
    expect(panel.get_by_role("status")).to_have_text("3 pass")
    # The request for the second test is never answered.
    intercept(
        page, "**/saved-tests", lambda route: route.continue_() if "action=run" in route.request.post_data else None
    )
    editor.press("t second", panel, exact=False)
    editor.press("Run all")
    expect(editor.toast).to_contain_text("Ran the tests")
    expect(panel.get_by_role("heading", level=2)).to_have_text("second")
    page.unroute("**/saved-tests")

    # The second click lands once the next test is shown.
    panel.get_by_role("button", name="Delete").click()
    expect(panel.get_by_role("status")).to_have_text("2 pass")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    editor.press("Undo")
    expect(panel.get_by_role("status")).to_have_text("3 pass")
