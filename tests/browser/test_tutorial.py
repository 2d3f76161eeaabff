"""Follows docs/tutorial.md. `scripts/screenshots` runs this to make the manual's pictures."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.clients import call_tool
from tests.support.editor import Editor, copied, follow
from tests.support.examples import add_manager, example, samples_in_process
from tests.support.fields import Fields
from tests.support.installation import ROOT, Installation

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()
# The pictures show the default address, and not the free port that the server listens on.
SHOWN_URL = "http://127.0.0.1:8001"
SCROLL_TO_THE_LEFT_EDGE = """(card) => {
  const canvas = card.closest("#canvas");
  canvas.scrollTo(canvas.scrollLeft + card.getBoundingClientRect().left - canvas.getBoundingClientRect().left - 24, 0);
}"""


def told(text):
    assert f"`{text}`" in TUTORIAL
    return text


@pytest.fixture(scope="module")
def toolrail(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("tutorial"), TOOLRAIL_EXTERNAL_URL=SHOWN_URL)
    with installation.serving_with_admin():
        yield installation


@pytest.fixture
def picture(page, tmp_path):
    def take(name):
        page.mouse.move(0, 0)
        page.locator(".note-toast").evaluate_all("toasts => toasts.forEach((toast) => toast.remove())")
        page.screenshot(path=Path(os.environ.get("SCREENSHOTS", tmp_path)) / f"{name}.png", animations="disabled")

    return take


def test_the_tutorial_gives_a_tool_that_its_client_calls(page, toolrail, picture):
    page.set_viewport_size({"width": 1280, "height": 720})
    editor = Editor(page)
    page.get_by_label("New pipeline").fill(told("Shop"))
    follow(page.get_by_role("button", name="Create"))
    editor.tool.get_by_label("Name", exact=True).first.fill(told("find_products"))
    editor.tool.get_by_label("Description").first.fill(told("Lists the products whose name has the given text."))
    editor.schema("Input Schema").get_by_label("Name").fill(told("text"))
    editor.schema("Input Schema").get_by_label("Required").check()
    page.get_by_role("checkbox", name="API Key").check()
    key = copied(page, "Copy the new key")
    picture("tutorial-tool")
    editor.save()

    editor.pick("HTTP Request")
    editor.fill({"Name": told("catalogue"), "URL": told("https://sample-api.toolrail.invalid/products")})
    editor.press("Test")
    page.get_by_role("region", name="Test", exact=True).get_by_label("text").fill(told("lamp"))
    editor.press("Run draft")
    expect(page.locator("#test-reply")).to_contain_text("black mug")

    editor.add_step("find_products", "Transform")
    fields = Fields(editor, "Value")
    fields.pick(told("products"))
    fields.choose("Item by item, filter or sort")
    adder = fields.row("new row of each of products")
    fields.field(f"products/{told('name')}").drag_to(adder)
    fields.press("+ Field", adder)
    fields.pick(f"products/{told('price')}")
    fields.press("+ Filter")
    fields.pick("products/name")
    fields.compare("contains", row="filter of products 1")
    fields.pick(told("text"), "value of filter of products 1")
    expect(fields.row("Items of products")).to_contain_text("5 of 10 items")
    picture("tutorial-fields")
    fields.apply()
    editor.press("Run draft")
    expect(page.locator("#test-reply")).not_to_contain_text("mug")
    expect(page.locator("#test-reply")).to_contain_text("black lamp")
    picture("tutorial-test")
    editor.press("Save as test")
    expect(page.get_by_text("Added a test to find_products.")).to_be_visible()
    editor.save()

    [client] = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
    command = [sys.executable, "-c", client.replace(SHOWN_URL, toolrail.external)]
    printed = subprocess.run(command, env={"SHOP_KEY": key}, capture_output=True, check=True, timeout=60).stdout
    found = json.loads(printed)["products"]
    assert [each["name"] for each in found] == [
        f"{colour} lamp" for colour in ("black", "blue", "green", "red", "white")
    ]
    assert {tuple(each) for each in found} == {("name", "price")}

    follow(page.get_by_role("link", name="Runs", exact=True))
    expect(page.locator(".runs tbody tr")).to_have_count(3)
    follow(page.locator(".runs tbody tr").first.get_by_role("link"))
    expect(page.locator(".waterfall .who")).to_have_text(["catalogue", "transform"])
    picture("tutorial-run")
    assert call_tool(f"{toolrail.external}/mcp/shop", "find_products").status_code == 401


def test_the_readme_shows_the_support_desk_after_a_test(edit, page, toolrail, picture):
    page.set_viewport_size({"width": 1400, "height": 760})
    add_manager(toolrail)
    with samples_in_process(toolrail):
        editor = edit(example("support-desk"))
        # A process's first query also loads the driver, which would dwarf the other steps' bars.
        call_tool(f"{toolrail.external}/mcp/support-desk", "find_order", {"order_id": "A-1043"})
        for other in ("find_order", "order_history"):
            editor.block(other).get_by_role("button", expanded=True).first.click()
            editor.settle()
        editor.select("refund_order", "manager")
        editor.press("Test")
        page.get_by_label("order_id").fill("A-1043")
        for button in ("Run draft", "Accept", "Approve"):
            editor.press(button)
        expect(page.locator("#test-reply")).to_contain_text("1000.00")
    expect(editor.inspector).to_contain_text("Refund 1000.00 BRL for order A-1043")
    page.locator("#zoom-reset").click()
    editor.card("refund_order", "confirm").evaluate(SCROLL_TO_THE_LEFT_EDGE)
    expect(editor.card("refund_order", "claim")).to_be_in_viewport(ratio=1)
    picture("editor")
