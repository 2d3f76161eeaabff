"""A manager who has never logged in opens an approval's link on a phone."""

import json

from playwright.sync_api import expect

from tests.browser.test_accessibility import Audit
from tests.support.approvals import Refund, refunds
from tests.support.editor import follow
from tests.support.installation import Installation

DETAILS = {"customer": "Northwind", "lines": [{"item": "Desk lamp", "quantity": 2, "unitPrice": 124.95}] * 2}


def test_a_manager_logs_in_from_the_link_and_approves(new_page, tmp_path, openid_provider):
    audit = Audit(page := new_page())
    page.set_viewport_size({"width": 360, "height": 740})
    openid_provider.set_person("manager-1", preferred_username="manager", groups=["managers"])
    with Installation(tmp_path, **openid_provider.settings).serving_with_admin() as site:
        refund = Refund(site, site.deploy(refunds(["group:managers"], DETAILS)), reason="unbroken" * 40)

        page.goto(site.external + refund.link)
        follow(page.get_by_role("link", name="single sign-on"))
        openid_provider.log_in(page, "manager-1")
        expect(page.get_by_role("heading", name="Approve this?")).to_be_visible()
        audit.found.clear()  # of the provider's page
        expect(page.get_by_role("columnheader", name="Unit price")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        audit.look("approval")
        page.get_by_label("Comment").fill("Checked")
        follow(page.get_by_role("button", name="Approve"))

        expect(page.get_by_role("status")).to_contain_text("Approved by manager.")
        audit.look("decided")
        audit.visit(f"{site.external}/auth/approvals?list=closed")
        expect(page.get_by_role("link", name=refund.title)).to_be_visible()
        assert json.loads(refund.result()["content"][0]["text"])["comment"] == "Checked"
    assert audit.found == []
