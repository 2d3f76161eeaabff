from playwright.sync_api import expect

from tests.support.clients import official_client
from tests.support.editor import Editor


def test_the_support_desk_is_made_from_its_button_and_refunds_an_order(page, toolrail):
    editor = Editor(page)
    page.get_by_label("New pipeline").fill("Help desk")
    editor.press("Support desk", exact=False)
    expect(page.get_by_role("heading", level=1)).to_have_text("Help desk")
    retry = editor.block("refund_order").get_by_role("group", name="under_limit").get_by_role("group", name="attempt")
    expect(retry).to_contain_text("HTTP · POST /refunds")
    editor.select("refund_order", "order")
    editor.press("Show its steps")
    expect(editor.cards("fetch_order").first).to_be_in_viewport()
    editor.select("fetch_order", "found")
    editor.press("Test connection")
    expect(editor.inspector.get_by_role("status")).to_contain_text("Connected to SQLite")
    editor.save()
    with official_client(f"{toolrail.external}/mcp/help-desk") as client:
        assert client.call("refund_order", {"order_id": "A-1042"}).structured_content["amount"] == "149.90"
