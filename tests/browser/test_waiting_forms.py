from playwright.sync_api import expect

from tests.support.documents import pipeline, schema, tool


def test_a_tool_that_asks_and_needs_approval_is_built_without_code(edit, toolrail):
    document = pipeline(tool("refund", inputSchema=schema("order", order="string")))
    editor = edit(document, deploy=False)
    page, keyboard = editor.page, editor.page.keyboard
    editor.add_step("refund", "Ask")
    editor.press("Add field")
    editor.fill({"Label": "Reason", "Kind": "One choice", "Expires in": "2", "Unit of Expires in": "hours"})
    editor.inspector.locator("[name$='.choices'] + .ts-wrapper input").press_sequentially("Late\nLost in transit\n")
    editor.add_step("refund", "Approval")
    editor.inspector.locator("[name='with.approvers'] + .ts-wrapper input").press_sequentially("adm")
    page.get_by_role("option", name="admin", exact=True).click()
    keyboard.type("group:Night shift\n")
    expect(editor.inspector).to_contain_text("Nobody is in group:Night shift")
    expect(editor.inspector.get_by_role("button", name="Fields for Details")).to_be_visible()
    editor.press("Apply")
    expect(editor.block("refund")).to_contain_text("Needs approval")
    expect(editor.block("refund").get_by_role("group", name="notify")).to_contain_text("send the approver message.url")

    editor.open_trigger("refund")
    editor.tool.get_by_text("More options").click()
    editor.tool.get_by_label("Run in the background").check()
    editor.tool.get_by_label("Timeout", exact=True).fill("3")
    editor.tool.get_by_label("Unit of Timeout").select_option("days")
    editor.tool.get_by_label("Idempotency key").press_sequentially("args.")
    expect(page.get_by_role("listbox", name="Completions")).to_contain_text("order")
    keyboard.press("Enter")
    editor.save()
    [saved] = toolrail.draft(document["slug"])["tools"]
    assert (saved["background"], saved["timeoutMs"], saved["idempotencyKey"]) == (True, 259_200_000, "args.order")
    ask, approval = (source["with"] for source in saved["flows"]["onProcess"])
    assert ask["schema"] == schema(
        "reason", reason={"type": "string", "title": "Reason", "enum": ["Late", "Lost in transit"]}
    )
    assert (ask["expiresInSeconds"], approval["approvers"]) == (7200, ["admin", "group:Night shift"])
