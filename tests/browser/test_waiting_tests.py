from playwright.sync_api import expect

from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.durable import approval, ask


def test_the_tester_answers_in_place_also_after_a_reload_and_saves_the_answers(edit, page):
    form = {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]}
    manager = approval("manager", title="Refund <b>250</b>", details={"order": "A-1"})
    both = container("parallel", "both", {}, user=[ask("confirm", schema=form)], boss=[manager])
    end = transform("{{ steps.confirm.reason }}, {{ steps.manager.by }}: {{ steps.manager.comment }}", "end")
    edit(pipeline(tool("t", both, step("wait", "cool_off", ms=172_800_000), end, background=True)), deploy=False)
    panel = page.get_by_role("region", name="Test", exact=True)
    if not panel.is_visible():
        page.get_by_role("button", name="Test", exact=True).click()
    panel.get_by_role("button", name="Run draft").click()
    expect(panel.get_by_text("Go ahead?", exact=True)).to_be_focused()
    page.reload()
    panel.get_by_label("Comment").fill("Fine")
    panel.get_by_role("button", name="Accept").click()
    expect(panel.get_by_label("Reason")).to_be_focused()
    expect(panel.get_by_text("This field is required.")).to_be_visible()
    page.keyboard.type("torn")
    page.keyboard.press("Enter")
    expect(panel.get_by_text("Refund <b>250</b>", exact=True)).to_be_focused()
    panel.get_by_role("button", name="Approve").click()
    expect(panel.get_by_text("cool_off waits for another 2\xa0days.")).to_be_visible()
    panel.get_by_role("button", name="Skip the wait").click()
    expect(page.locator("#test-reply")).to_contain_text("torn, admin: Fine")
    panel.get_by_role("button", name="Save as test").click()
    expect(page.locator("#toasts")).to_contain_text("Added a test to t.")


def test_a_date_and_time_is_typed_in_the_person_s_own_zone(edit, page):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "America/New_York"})
    when = {"type": "string", "format": "date-time", "default": "2027-01-05T14:00:00Z"}
    form = {"type": "object", "properties": {"when": when, "why": {"type": "string"}}, "required": ["why"]}
    edit(pipeline(tool("t", ask(schema=form))), deploy=False)
    panel = page.get_by_role("region", name="Test", exact=True)
    if not panel.is_visible():
        page.get_by_role("button", name="Test", exact=True).click()
    panel.get_by_role("button", name="Run draft").click()
    expect(panel.get_by_label("When")).to_have_value("2027-01-05T09:00")
    panel.get_by_label("When").fill("2027-07-05T09:00")
    panel.get_by_role("button", name="Accept").click()
    expect(panel.get_by_text("This field is required.")).to_be_visible()
    expect(panel.get_by_label("When")).to_have_value("2027-07-05T09:00")
    panel.get_by_label("Why").fill("Holiday")
    panel.get_by_role("button", name="Accept").click()
    expect(page.locator("#test-reply")).to_contain_text("2027-07-05T13:00:00Z")
