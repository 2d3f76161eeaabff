"""The examples that call other systems, on a default installation beside `toolrail samples`."""

import io
import json
import re
from contextlib import ExitStack, contextmanager
from datetime import date
from types import SimpleNamespace

import pytest
from python_calamine import CalamineWorkbook

from tests.connections.scripts import run_script
from tests.support.clients import call_tool, official_client
from tests.support.examples import everything_shown, example, link_sample_account, samples_command
from tests.support.installation import Installation
from tests.support.portal import portal_visitor
from tests.support.processes import stop
from tests.support.sign_in import OAuthClient, bearer

EXAMPLES = ("my-tasks", "invoice-mailer", "sales-totals")
CREDENTIALS = """
billing, mail, orders, payments, tasks, vendor = map(stored.settings_of, project.connections.order_by("name"))
result = [tasks.auth.client_secret, orders.auth.token, billing.client_key.splitlines()[1], mail.password]
result += [payments.auth.token, vendor.auth.token]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    toolrail = Installation(tmp_path_factory.mktemp("examples"))
    with ExitStack() as stack:
        stack.enter_context(toolrail.serving_with_admin())
        toolrail.put(example("invoice-mailer")).raise_for_status()
        assert (
            "toolrail samples" in toolrail.api.post("pipelines/invoice-mailer/deploy").json()["problems"][0]["message"]
        )
        _, samples = stack.enter_context(samples_command(toolrail))
        urls = {name: toolrail.deploy(example(name)) for name in EXAMPLES}
        credentials = run_script(toolrail, CREDENTIALS)
        yield SimpleNamespace(toolrail=toolrail, samples=samples, urls=urls, credentials=credentials)


def leaks(site, name, runs, *errors):
    shown = everything_shown(site.toolrail, example(name), runs) + "".join(errors)
    return [each for each in site.credentials if each in shown]


def mailed_workbooks(site):
    """The rows of each, newest first."""
    files = [
        site.samples.get(link).content for link in re.findall(r'href="(/attachment.*?)"', site.samples.get("/").text)
    ]
    workbooks = [CalamineWorkbook.from_filelike(io.BytesIO(each)) for each in files]
    return [each.get_sheet_by_name("Invoices", load_merged_cells=False).to_python() for each in workbooks]


def test_a_soap_reply_is_emailed_as_a_workbook(site):
    with official_client(site.urls["invoice-mailer"]) as client:
        three, one, none, fault = (
            client.call("email_invoices", {"customer": each}) for each in ("C-1", "C-2", "C-3", "<Smith & Sons>")
        )
    assert three.structured_content == {"sent": "invoices-C-1.xlsx", "invoices": 3, "total": "1198.80"}
    assert one.structured_content == {"sent": "invoices-C-2.xlsx", "invoices": 1, "total": "75.25"}
    assert (none.is_error, "nothing was sent" in none.content[0].text) == (True, True)
    assert (fault.is_error, "There is no customer <Smith & Sons>." in fault.content[0].text) == (True, True)

    header = ["Number", "Date", "Description", "Amount", "Currency"]
    assert mailed_workbooks(site) == [
        [header, ["000433", date(2026, 1, 28), "Rug", 75.25, "EUR"]],
        [
            header,
            ["000417", date(2026, 1, 15), "Desks & chairs", 1149.9, "EUR"],
            ["000452", date(2026, 2, 3), "Lamps for the café", 98, "EUR"],
            ["000460", date(2026, 2, 20), "- Credit for a damaged lamp", -49.1, "EUR"],
        ],
    ]
    assert "to finance@example.com" in site.samples.get("/").text
    assert leaks(site, "invoice-mailer", 4, none.content[0].text, fault.content[0].text) == []


def test_the_soap_service_needs_the_authority_and_the_client_certificate(site):
    api, errors = site.toolrail.api, []
    kept = api.get("connections/sample-billing").json()
    document = example("invoice-mailer") | {"slug": "without"}
    document["tools"][0].pop("tests")
    document["tools"][0]["flows"]["onProcess"][0]["with"]["connection"] = "without"
    for keys in (["type", "baseUrl"], ["type", "baseUrl", "caCertificate"]):
        api.put("connections/without", json={key: kept[key] for key in keys}).raise_for_status()
        with official_client(site.toolrail.deploy(document)) as client:
            errors.append(client.text("email_invoices", {"customer": "C-1"}))
    assert ("not trusted" in errors[0], "client certificate" in errors[1]) == (True, True), errors


def test_one_step_reads_every_page_and_waits_when_it_is_told_to(site):
    with official_client(site.urls["sales-totals"]) as client:
        assert client.call("sales_totals").structured_content == {"orders": 35, "total": "4907.00"}
    # A request that came too soon would have got a second 429.
    assert "The last answers: 200 200 429 200 200" in site.samples.get("/").text
    assert leaks(site, "sales-totals", 1) == []


def test_the_vendors_tools_are_imported_by_command_and_called(site):
    toolrail = site.toolrail
    made = toolrail.run("mcp-import", "--connection", "sample-vendor", "--slug", "vendor")
    assert "toolrail key create NAME --pipeline vendor" in made.stderr
    assert [each for each in site.credentials if each in made.stdout] == []
    url = toolrail.deploy(document := json.loads(made.stdout))
    assert call_tool(url, "get_account", {"customer": "C-1"}).status_code == 401
    with official_client(url, headers={"apikey": toolrail.key_for(document)}) as client:
        client.call("issue_credit", {"customer": "C-1", "amount": 12.5})
        assert client.call("get_account", {"customer": "C-1"}).structured_content["credit"] == 12.5
        assert client.text("get_account", {"customer": "C-9"}) == "There is no such customer. Try C-1 or C-2."
    assert "12.50 to C-1" in site.samples.get("/").text


def test_a_process_that_serves_no_gateway_knows_which_addresses_are_allowed(site):
    code = "result = trying.try_connection(project.connections.get(name='sample-orders'), None)"
    assert run_script(site.toolrail, code).startswith("Connected.")


def test_connections_and_a_linked_account_work_after_a_new_key_and_a_restart(site):
    toolrail, url = site.toolrail, site.urls["my-tasks"]

    @contextmanager
    def signed_in():
        with portal_visitor(toolrail.external, "admin") as person:
            headers = bearer(OAuthClient(toolrail.external).sign_in(person, url))
            with official_client(url, headers=headers) as client:
                yield person, client

    with signed_in() as (person, client):
        link_sample_account(person, client.text("my_tasks"), "bob")
    toolrail.run("secret", "rotate-key", stdin=b"n" * 40)
    stop(toolrail.process)
    toolrail.launch_server()
    toolrail.wait_for_start()

    with signed_in() as (_, client):
        assert client.call("my_tasks").structured_content == {"account": "bob", "open": ["Order new chairs"]}
        site.samples.post("/revoke", data={"account": "bob"})
        assert "/auth/link/" in (refusal := client.text("my_tasks"))
    with official_client(site.urls["invoice-mailer"]) as client:
        assert client.call("email_invoices", {"customer": "C-2"}).structured_content["invoices"] == 1
    assert leaks(site, "my-tasks", 3, refusal) == []


def test_the_command_leaves_no_address_open_and_replaces_no_real_connection(tmp_path):
    toolrail = Installation(tmp_path)
    toolrail.admin_template.copy_to(tmp_path / "data")
    with samples_command(toolrail) as (killed, _):
        killed.kill()
        killed.wait()
    with samples_command(toolrail) as (process, _):
        assert len(toolrail.run("egress", "list").stdout.splitlines()) == 3
    real = {"type": "smtp", "host": "smtp.example.com", "from": "billing@example.com"}
    toolrail.run("connection", "set", "sample-mail", stdin=json.dumps(real | {"password": ""}).encode())
    assert "sample-mail leads to another machine" in toolrail.run("samples", check=False).stderr
    assert (process.returncode, toolrail.run("egress", "list").stdout) == (0, "")
