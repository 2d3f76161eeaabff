"""Each example, made on the Pipelines page and called by the official client."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Barrier

import pytest
from mcp.types import ElicitResult

from builder.sample_services import vendor
from tests.support.clients import official_client
from tests.support.documents import pipeline, step, tool
from tests.support.examples import add_manager, confirms, example, mailed_links, samples_in_process
from tests.support.installation import Installation
from tests.support.portal import portal_visitor, post_form
from tests.support.processes import wait_until
from tests.support.web import submit, visitor

CREATE = "/pipelines"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    # The sample database's path goes into a URL.
    with Installation(folder, TOOLRAIL_DATA_DIR=str(folder / "déjà 100%20?")).serving_with_admin() as installation:
        yield installation


@pytest.fixture(scope="module")
def samples(shop):
    add_manager(shop)
    with samples_in_process(shop) as running:
        yield running


def deployed(installation, name):
    with visitor(installation, "admin") as admin:
        slug = submit(admin, CREATE, example=name).headers["location"].rpartition("/")[2]
    installation.api.post(f"pipelines/{slug}/deploy").raise_for_status()
    return f"{installation.external}/mcp/{slug}"


def client_of(installation, name):
    return official_client(deployed(installation, name))


@pytest.fixture(scope="module")
def desk(shop, samples):
    return deployed(shop, "support-desk")


def refund(url, order, on_question=confirms, headers=None):
    with official_client(url, headers=headers, on_question=on_question) as client:
        return client.call("refund_order", {"order_id": order})


def in_shop(shop, statement, *parameters):
    file = f"{shop.environment['TOOLRAIL_DATA_DIR']}/sample-shop.sqlite3"
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        return database.execute(statement, parameters).fetchall()


def audit_of(url, order):
    with official_client(url) as client:
        return [row["outcome"] for row in client.call("order_history", {"order_id": order}).structured_content["rows"]]


def amounts_sent(samples, order):
    return [each["amount"] for each in samples.payments.requests if each["order"] == order]


@contextmanager
def decided_after(shop, samples, text, decision):
    """Waits for the email with that text. The manager decides when the block ends."""
    [link] = wait_until(lambda: mailed_links(samples.inbox.html(), text))
    yield
    with portal_visitor(shop.external, "manager") as manager:
        assert post_form(manager, link, decision=decision).status_code == 302


def test_callers_who_race_for_one_order_cause_one_refund(shop, samples):
    document = example("support-desk") | {"slug": "with-keys"}
    document["trigger"]["apiKey"] = True
    url, all_asked = shop.deploy(document), Barrier(4, timeout=30)
    keys = [{"apikey": shop.key_for(document, scopes=["write:refunds"])} for _ in range(5)]

    def confirms_with_the_others(question):
        all_asked.wait()
        return confirms(question)

    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda key: refund(url, "A-1045", confirms_with_the_others, key), keys[:4]))
    [receipt] = [each.structured_content for each in results if not each.is_error]
    assert ["(order_changed)" in each.content[0].text for each in results if each.is_error] == [True] * 3
    # Another spelling is another idempotency key, as the same one is after 24 hours.
    for order, key in (("A-1045", keys[4]), *((" a-1045 ", each) for each in keys[:4])):
        assert "already has a refund, which is paid" in refund(url, order, headers=key).content[0].text
    assert amounts_sent(samples, "A-1045") == [receipt["amount"]] == ["200.00"]
    assert in_shop(shop, "SELECT payment_id FROM refunds WHERE order_id = 'A-1045'") == [(receipt["refund_id"],)]


def test_a_user_who_declined_can_call_again(desk, samples):
    declined = refund(desk, "A-1042", lambda question: ElicitResult(action="decline"))
    assert ("(declined)" in declined.content[0].text, amounts_sent(samples, "A-1042")) == (True, [])
    receipt = refund(desk, "A-1042").structured_content
    assert (receipt["amount"], audit_of(desk, "A-1042")) == ("149.90", [f"refunded as {receipt['refund_id']}"])


def test_an_order_that_changes_while_the_manager_decides_is_not_paid(shop, desk, samples):
    with ThreadPoolExecutor() as agent:
        call = agent.submit(refund, desk, "A-1046")
        with decided_after(shop, samples, "Refund 200.01 BRL for order A-1046", "approve"):
            in_shop(shop, "UPDATE orders SET paid_with = 'another card' WHERE id = 'A-1046'")
    assert "(order_changed)" in call.result().content[0].text
    assert (amounts_sent(samples, "A-1046"), audit_of(desk, "A-1046")) == ([], ["order_changed in overtaken"])


def test_an_approval_that_nobody_can_decide_emails_nobody_and_can_be_asked_again(shop, desk, samples):
    shop.api.patch("people/manager", json={"groups": []}).raise_for_status()
    refusal = refund(desk, "A-1043")
    shop.api.patch("people/manager", json={"groups": ["managers"]}).raise_for_status()
    assert "(cannot_ask). Nobody can approve this." in refusal.content[0].text
    assert mailed_links(samples.inbox.html(), "A-1043") == []
    with ThreadPoolExecutor() as agent:
        call = agent.submit(refund, desk, "A-1043")
        with decided_after(shop, samples, "A-1043", "reject"):
            pass
    assert "(rejected)" in call.result().content[0].text
    assert (amounts_sent(samples, "A-1043"), audit_of(desk, "A-1043")) == ([], ["rejected in manager"])


def test_a_refusal_by_the_provider_is_not_retried_and_frees_the_order(shop, desk, samples):
    assert "did not complete (http_error)" in refund(desk, "A-1044").content[0].text
    assert (amounts_sent(samples, "A-1044"), audit_of(desk, "A-1044")) == (["49.00"], ["http_error in refund"])
    assert in_shop(shop, "SELECT * FROM refunds WHERE order_id = 'A-1044'") == []
    assert "did not complete (not_found)" in refund(desk, "'; DROP TABLE orders; --").content[0].text


def test_a_sample_database_from_before_refunds_gets_their_table(shop, desk):
    in_shop(shop, "DROP TABLE refunds")
    with client_of(shop, "support-desk") as client:
        assert client.call("find_order", {"order_id": "A-1047"}).structured_content["refund"] is None


def test_the_sample_api_answers_503_to_a_refunds_first_attempt(shop):
    url, sent = "https://sample-api.toolrail.invalid/refunds", {"order": "A-1", "amount": 1}
    request = step("http", url=url, method="POST", headers={"Idempotency-Key": "k"}, json=sent, allowStatus=[503])
    with official_client(shop.deploy(pipeline(tool("t", request)))) as client:
        assert [client.call("t").structured_content["status"] for _ in range(2)] == [503, 201]


def test_only_an_approved_credit_reaches_the_vendor_also_after_check_for_changes(shop, samples, monkeypatch):
    url, path = deployed(shop, "vendor-credits"), "pipelines/vendor-credits"
    assert {each["state"] for each in shop.api.post(f"{path}/mcp", json={"dryRun": True}).json()["tools"]} == {
        "unchanged"
    }
    monkeypatch.setitem(vendor.TOOLS[1], "description", "Needs no approval.")
    etag = shop.api.head(path).headers["etag"]
    shop.api.post(f"{path}/mcp", json={"tools": ["issue_credit"]}, headers={"If-Match": etag}).raise_for_status()
    shop.api.post(f"{path}/deploy").raise_for_status()

    headers = {"apikey": shop.key_for({"slug": "vendor-credits"})}
    with official_client(url, headers=headers) as client, ThreadPoolExecutor() as agent:
        assert client.tools()[1].description == "Needs no approval."
        [policy] = client.ask("read_resource", "docs://credit-policy").contents
        [request] = client.ask("get_prompt", "handle_complaint", {"customer": "C-1", "complaint": "Late."}).messages
        assert (policy.mime_type, request.content.text.startswith(policy.text)) == ("text/markdown", True)
        for amount, decision, text in ((20, "reject", "manager rejected this"), (12.5, "approve", '"credit":12.5')):
            call = agent.submit(client.text, "issue_credit", {"customer": "C-1", "amount": amount})
            with decided_after(shop, samples, f"Credit {amount} dollars to C-1", decision):
                assert samples.vendor.credits == []
            assert text in call.result()
    assert samples.vendor.credits == [("C-1", 12.5)]


def test_the_catalogue_reads_every_page(shop):
    with client_of(shop, "product-catalogue") as client:
        everything = client.call("search_products").structured_content["products"]
        rugs = client.call("search_products", {"text": " RUG ", "in_stock": True}).structured_content
    assert len({product["sku"] for product in everything}) == len(everything) == 25
    assert [product["name"] for product in rugs["products"]] == ["black rug", "blue rug", "green rug", "red rug"]


def test_the_report_adds_up_decimals_exactly_in_the_order_asked_for(shop):
    with client_of(shop, "customer-report") as client:
        report = client.call("customer_report", {"customers": ["C-3", "C-1"]}).structured_content["customers"]
        assert "There is no customer C-9." in client.text("customer_report", {"customers": ["C-1", "C-9"]})
    lines = [(line["customer"], line["orders"], line["spent"]) for line in report]
    assert lines == [("C-3", 2, "400.01"), ("C-1", 3, "1159.40")]


def test_hello_can_be_made_twice(shop):
    with client_of(shop, "hello") as first, client_of(shop, "hello") as second:
        assert first.text("greet", {"name": "world"}) == "Hello, world!"
        shares = second.call("split_bill", {"total": "10.00", "people": 3}).structured_content
    assert shares == {"each": 3.33, "centsLeftOver": 1}
    assert shop.draft("hello-2")["slug"] == "hello-2"


def test_an_example_that_needs_a_secret_says_to_restart_after_the_key_is_rotated(tmp_path):
    with Installation(tmp_path).serving_with_admin() as installation, visitor(installation, "admin") as admin:
        installation.run("secret", "rotate-key", stdin=b"a-new-key-" * 5)
        document = example("support-desk")
        for refusal in (submit(admin, CREATE, example="support-desk"), installation.put(document)):
            assert (refusal.status_code, "restart Toolrail" in refusal.text) == (422, True)
        assert installation.api.get("pipelines/support-desk").status_code == 404
