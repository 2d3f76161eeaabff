"""Every page, and every state of the editor, under axe-core in both themes and with an eye on the console."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.clients import official_client
from tests.support.documents import pipeline, step, tool, transform
from tests.support.editor import Editor, follow, log_in
from tests.support.examples import confirms, example, samples_in_process
from tests.support.installation import Installation
from tests.support.models import model_api
from tests.support.processes import require, wait_until

AXE = Path(__file__).parent / "node_modules" / "axe-core" / "axe.min.js"
DESK = example("support-desk")
SERIOUS = """async ([theme, onlyColours]) => {
  document.documentElement.dataset.theme = theme;
  // A colour on its way from one theme to the other, or a toast that is fading, has no contrast to judge.
  for (const animation of document.getAnimations()) animation.cancel();
  // What these rules find would be dropped below.
  const lesser = axe._audit.rules.filter(({ impact }) => ["minor", "moderate"].includes(impact));
  const chosen = onlyColours
    ? { runOnly: ["color-contrast", "link-in-text-block"] }
    : { rules: Object.fromEntries(lesser.map(({ id }) => [id, { enabled: false }])) };
  const { violations } = await axe.run({ resultTypes: ["violations"], ...chosen });
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`));
}"""


class Audit:
    def __init__(self, page):
        self.page = page
        self.found = []
        self._axe = require(AXE.exists(), "axe-core") and AXE.read_text()
        page.set_viewport_size({"width": 1280, "height": 720})
        page.on("console", lambda line: self.found.append(f"console: {line.text}"))

    def look(self, at):
        Editor(self.page).settle()
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(self._axe)
        # The themes differ in nothing but colours, so the other rules run once.
        for theme, only_colours in (("dark", False), ("light", True)):
            self.found += [f"{at}, {theme}: {fault}" for fault in self.page.evaluate(SERIOUS, [theme, only_colours])]

    def visit(self, url):
        assert self.page.goto(url).ok, url
        self.look(url)


@pytest.fixture(scope="module")
def toolrail(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("axe"), TOOLRAIL_EGRESS_ALLOW="127.0.0.1")
    with installation.serving_with_admin() as site, samples_in_process(site):
        yield site


def test_the_audit_sees_a_fault_and_a_line_in_the_console(new_page):
    audit = Audit(new_page())
    faulty = "<button></button><p style='color: #eee'>Too pale</p><script>console.warn('odd')</script>"
    audit.page.set_content(f"<html lang=en><title>A</title>{faulty}")
    audit.look("here")
    found = {re.sub(r" (odd|at .*)", "", fault, flags=re.S) for fault in audit.found}
    assert {"console:", "here, dark: button-name", "here, dark: color-contrast", "here, light: color-contrast"} <= found


def test_the_pages_of_a_new_installation(new_page, tmp_path):
    audit = Audit(new_page())
    with Installation(tmp_path).serving() as toolrail:
        page = audit.page
        audit.visit(re.search(r"http://\S+/setup/\w+", toolrail.log)[0])
        for label in ("Username", "Password", "Password confirmation"):
            page.get_by_label(label, exact=True).fill("owner" if label == "Username" else "a long enough phrase")
        page.get_by_role("button", name="Create admin").click()
        expect(page.get_by_label("New pipeline")).to_be_visible()
        for path in ("", "runs", "keys", "secrets", "import", "import/openapi", "import/mcp", "tokens", "password"):
            audit.visit(f"{toolrail.builder}/{path}")
        page.goto(toolrail.builder)
        page.get_by_label("New pipeline").fill("New")
        follow(page.get_by_role("button", name="Create"))
        expect(page.get_by_role("region", name="Canvas")).to_be_visible()
        for path in ("", "/runs", "/charts", "/releases", "/connect"):
            audit.visit(f"{toolrail.builder}/pipelines/new{path}")
        page.get_by_role("button", name="Log out").click()
        audit.visit(f"{toolrail.builder}/login")
        assert not audit.found, "\n".join(audit.found)

        page.goto(f"{toolrail.builder}/nothing")
        audit.look("404")
    assert [fault for fault in audit.found if "404 (Not Found)" not in fault] == []


def test_the_pages_with_something_on_them(new_page, toolrail):
    url = toolrail.deploy(DESK)
    with official_client(url, on_question=confirms) as client:
        for order in ("A-1042", "A-1044"):
            client.call("refund_order", {"order_id": order})
    toolrail.deploy(DESK | {"trigger": DESK["trigger"] | {"apiKey": True}})
    toolrail.put(DESK | {"tools": DESK["tools"][:2]})
    toolrail.key_for(DESK)
    toolrail.add_person("viewer")
    toolrail.api.put("variables/REGION", json={"value": "north"}).raise_for_status()
    [failed] = wait_until(lambda: toolrail.api.get("runs?pipeline=support-desk&status=error").json()["results"])

    audit = Audit(log_in(new_page(), toolrail))
    desk, run = "pipelines/support-desk", f"runs/{failed['id']}"
    of_pipeline = ("runs", "charts", "releases", "releases/1/confirm", "difference", "connect", "pause", "delete")
    of_site = ("", "runs", run, f"{run}/canvas", "keys", "secrets", "people", "audit")
    for path in (*of_site, *(f"{desk}/{tab}" for tab in of_pipeline)):
        audit.visit(f"{toolrail.builder}/{path}")
    audit.page.goto(f"{toolrail.builder}/import/openapi")
    description = {"name": "api.json", "mimeType": "text/plain", "buffer": toolrail.api.get("openapi.json").content}
    audit.page.get_by_label("The description's file").set_input_files(description)
    audit.page.get_by_label("Search operations").fill("undo")
    audit.page.get_by_label("All that match").check()
    audit.look("choosing operations")
    assert not audit.found, "\n".join(audit.found)


def test_the_editor_in_each_of_its_states(edit, page, toolrail):
    loose = {"label": "old", "flows": {"onProcess": [transform(1)]}}
    broken = tool(
        "broken", transform("{{ steps.nothing }}", "wrong"), step("log", "off", text="a") | {"disabled": True}
    )
    audit = Audit(page)
    editor = edit(DESK | {"slug": "states", "tools": [*DESK["tools"], broken], "disconnected": [loose]}, deploy=False)
    audit.look("the canvas, with a problem")
    editor.press("Add a step to OnException", editor.block("refund_order"))
    audit.look("the palette")
    editor.select("refund_order", "refund")
    editor.inspector.get_by_label("URL", exact=True).press_sequentially("{{ ste")
    expect(page.get_by_role("option", name="steps")).to_be_visible()
    audit.look("a form, with completion")
    editor.press("Discard changes")
    editor.press("Import cURL…")
    editor.fill({"cURL command": "curl https://a.example -u me:$PASSWORD"})
    editor.press("Import")
    audit.look("importing cURL")
    editor.press("Step menu")
    audit.look("the step menu")
    editor.keys("Escape")
    editor.press("Find a step or tool")
    page.keyboard.type("refund")
    expect(page.get_by_role("listbox", name="Found").get_by_role("option").first).to_be_visible()
    audit.look("the finder")
    editor.keys("Escape")
    editor.press("Keyboard shortcuts")
    audit.look("the shortcut sheet")
    editor.keys("Escape")
    editor.press("Reconnect…")
    audit.look("reconnecting")
    editor.open_trigger("refund_order")
    editor.tool.get_by_text("More options").click()
    editor.press("Schema", editor.schema("Output Schema"))
    editor.press("From an example…")
    editor.dialog.get_by_role("checkbox", name="External JWT").check()
    editor.choose(editor.dialog.get_by_label("Provider"), "okta")
    editor.dialog.get_by_role("checkbox", name="Sign-in").check()
    editor.press("Add a group")
    audit.look("the trigger's form")
    editor.press("From a SQL query")
    audit.look("a tool from a query")
    editor.press("Add a resource")
    audit.look("a resource's form")
    live = pipeline(tool("old", transform(1)), tool("gone"))
    toolrail.deploy(live)
    editor = edit(live | {"tools": [tool("new", transform(1))]}, deploy=False)
    editor.save()
    expect(editor.question).to_be_visible()
    audit.found.remove("console: Failed to load resource: the server responded with a status of 409 (Conflict)")
    audit.look("the question about breaking changes")
    assert not audit.found, "\n".join(audit.found)


def test_the_test_panel_and_the_chat(edit, page, toolrail):
    audit = Audit(page)
    editor = edit(DESK | {"slug": "panels"})
    editor.press("Test")
    page.get_by_label("order_id").fill("A-1044")
    editor.press("Run draft")
    page.locator("#test-steps .who").first.click()
    audit.look("a test run")
    page.get_by_role("button", name="Pin output").first.click()
    expect(page.get_by_label("Pinned output")).to_be_visible()
    audit.look("pinning")

    editor = edit(pipeline(tool("t", transform(1), tests=[{"name": "a", "expect": {"text": "2"}}])), deploy=False)
    editor.press("Save")
    expect(editor.question).to_be_visible()
    audit.look("a test that stops a Save")
    audit.found = [fault for fault in audit.found if "409 (Conflict)" not in fault]  # the status of that question
    editor.press("Show the tests")
    editor.press("Edit")
    audit.look("a saved test's form")
    editor.press("Cancel")
    audit.look("the saved tests")

    with model_api("openai") as model:
        toolrail.api.post("models", json={"model": "small", "baseUrl": model.base_url}).raise_for_status()
        editor = edit(pipeline(tool("t", transform(1))))
        editor.press("Chat")
        model.will([("t", {})], "It is **one**.")
        page.get_by_label("Message").fill("What is it?")
        editor.press("Send")
        expect(page.locator(".answered")).to_be_visible(timeout=60_000)
    audit.look("a conversation")
    editor.press("+ Add a server")
    expect(page.get_by_label("Server URL")).to_be_visible()
    audit.look("adding a server")
    assert not audit.found, "\n".join(audit.found)
