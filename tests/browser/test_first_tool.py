"""How many actions a first tool takes."""

from playwright.sync_api import expect

from tests.support.clients import call_tool, text_of
from tests.support.editor import Editor, copied, log_in
from tests.support.installation import Installation

MOST_ACTIONS = 16


class Counted:
    """A click is one action, and so is filling in one field."""

    def __init__(self, page):
        self.editor = Editor(page)
        self.actions = 0

    def click(self, target):
        self.actions += 1
        target.click()
        self.editor.settle()

    def fill(self, field, text):
        self.actions += 1
        field.fill(text)

    def copy(self, button):
        self.actions += 1
        return copied(self.editor.page, button)


def test_an_authenticated_tool_takes_at_most_sixteen_actions(new_page, tmp_path):
    with Installation(tmp_path).serving_with_admin() as toolrail:
        page = log_in(new_page(), toolrail)
        user = Counted(page)
        editor = user.editor
        user.fill(page.get_by_label("New pipeline"), "Echo")
        user.click(page.get_by_role("button", name="Create"))
        user.click(page.get_by_role("button", name="MCP Server Trigger").first)
        expect(editor.tool.get_by_label("Name", exact=True)).to_be_focused()
        user.fill(page.locator(":focus"), "say")
        user.click(editor.schema("Input Schema").get_by_role("button", name="Add Property"))
        user.fill(page.locator(":focus"), "text")
        user.click(page.get_by_label("Required"))
        user.click(page.get_by_role("checkbox", name="API Key"))
        key = user.copy("Copy the new key")
        user.click(editor.dialog.get_by_role("button", name="Save"))
        user.click(page.get_by_role("button", name="Add a step to OnProcess").first)
        user.click(page.locator(".palette strong").get_by_text("Transform", exact=True))
        user.fill(editor.inspector.get_by_label("Value"), "{{ args.text }}")
        user.click(page.get_by_role("button", name="Save", exact=True))
        url = user.copy("Copy the external URL")

        assert user.actions <= MOST_ACTIONS
        assert text_of(call_tool(url, "say", {"text": "Olá"}, headers={"apikey": key})) == "Olá"
        assert call_tool(url, "say", {"text": "Olá"}).status_code == 401
