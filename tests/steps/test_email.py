import io
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

import pytest

from builder.testing.writes import writes_of
from runtime.formats.workbook_reader import read_workbook
from runtime.outbound.addresses import EgressPolicy
from runtime.outbound.client import GuardedClient
from runtime.outbound.connections.credentials import parse_connection
from runtime.outbound.connections.named import NamedConnection
from runtime.outbound.smtp import MailError, check_connection
from runtime.steps.email import Email
from tests.support.clients import official_client
from tests.support.documents import container, pipeline, step, tool
from tests.support.engine import Engine, plan_of, step_problems
from tests.support.files import as_file
from tests.support.mail import PASSWORD, mail_server
from tests.support.processes import wait_until


def email(**settings):
    return step("email", "send", **{"connection": "mail", "to": "bo@example.com", "subject": "Hi"} | settings)


@contextmanager
def engine_for(mailbox, client=None, **changes):
    with Engine({"team": "a@example.com; b@example.com"}, client=client) as engine:
        connection = NamedConnection(uuid4(), "mail", parse_connection(mailbox.connection | changes))
        engine.environment = replace(engine.environment, connections={"mail": connection})
        yield engine


@pytest.fixture(scope="module")
def server():
    with mail_server() as mailbox, engine_for(mailbox) as engine:
        yield mailbox, engine


@pytest.fixture
def mailbox(server):
    server[0].envelopes, server[0].on_data = [], "250 OK"
    return server[0]


@pytest.fixture
def engine(server):
    return server[1]


def test_a_spreadsheet_is_sent_with_text_and_escaped_html(engine, mailbox):
    sent = engine.output(
        step("serialize", format="xlsx", data=[{"a": 1}], filename="Übersicht"),
        email(
            to='"Müller, Jo" <jo@straße.example>, {{ args.to }}',
            cc="{{ vars.team }}",
            bcc=["boss@example.com"],
            subject="Grüße, {{ args.name }}",
            text="Hi {{ args.name }}\n.\nBye",
            html='<p title="{{ args.name }}">{{ args.name }} {{ raw("<br>") }}</p>',
            attachments=["{{ message }}", {"filename": "a.txt", "text": "é"}],
        ),
        arguments={"to": "zoë@example.com", "name": '<b>"'},
    )
    [envelope], [message] = mailbox.envelopes, mailbox.messages
    assert envelope.mail_from == "billing@example.com"
    others = [f"{name}@example.com" for name in ("zoë", "a", "b", "boss")]
    assert envelope.rcpt_tos == ["jo@xn--strae-oqa.example", *others]
    assert b"boss" not in envelope.original_content
    assert (message["subject"], message["message-id"]) == ('Grüße, <b>"', sent["messageId"])
    assert message["to"].addresses[0].display_name == "Müller, Jo"
    assert message.get_body(("plain",)).get_content().splitlines() == ['Hi <b>"', ".", "Bye"]
    assert message.get_body(("html",)).get_content().strip() == '<p title="&lt;b&gt;&quot;">&lt;b&gt;&quot; <br></p>'
    workbook, note = message.iter_attachments()
    assert (workbook.get_filename(), read_workbook(workbook.get_content())["rows"]) == ("Übersicht.xlsx", [{"a": 1}])
    assert note.get_content() == "é"


def test_a_callers_text_stays_text_even_alone_or_encoded(engine, mailbox):
    text = "=?utf-8?q?a=0D=0ABcc:_x@example.com?= <i>"
    attachment = {"filename": "{{ args.text }}", "text": "a"}
    engine.output(
        email(subject="{{ args.text }}", html="{{ args.text }}", attachments=attachment), arguments={"text": text}
    )
    [message] = mailbox.messages
    assert message["subject"] == text
    assert b"\nBcc" not in mailbox.envelopes[0].original_content
    assert message.get_body().get_content().strip().endswith("&lt;i&gt;")


@pytest.mark.parametrize(
    ("settings", "value", "cause"),
    [
        ({"subject": "{{ args.x }}"}, "a\r\nBcc: x@example.com", "Subject: A header cannot hold a line break"),
        ({"cc": "{{ args.x }}"}, "a@example.com\nBcc: x@example.com", "Cc: A header cannot hold a line break"),
        ({"to": "{{ args.x }}"}, "a@example.com, x@example.org", "holds several"),
        ({"to": "{{ args.x }}"}, ["a@example.com;x@example.org"], "holds several"),
        ({"to": "{{ args.x }}@example.com"}, "x@example.org, a", "holds several"),
        ({"to": "{{ args.x }}@example.com"}, "<x@example.org> a", "not an email address"),
        ({"to": "{{ args.x }}@example.com"}, "x%example.org", "not an email address"),
        ({"to": "", "cc": "{{ args.x }}"}, "", "from 1 to 100 recipients"),
        ({"to": "{{ args.x }}", "bcc": "boss@example.com"}, "", "To: It came out empty"),
        ({"to": ["{{ args.x }}"], "cc": "boss@example.com"}, None, "To: It came out empty"),
        ({"attachments": "{{ args.x }}"}, "text", "Attachments: Give a file"),
        ({"to": "{{ args.x }}"}, ["a@example.com", "nobody@example.com"], "nobody@example.com: 550 No such user"),
    ],
)
def test_a_doubtful_email_is_sent_to_nobody(engine, mailbox, settings, value, cause):
    error = engine.failure(email(**settings), arguments={"x": value})
    assert (error.code, mailbox.envelopes) == ("email_error", [])
    assert cause in error.message


@pytest.mark.parametrize(("on_data", "attempts"), [("drop", 1), ("451 Try later", 3)])
def test_retry_repeats_only_what_was_surely_not_sent(engine, mailbox, on_data, attempts):
    mailbox.on_data = on_data
    error = engine.failure(container("retry", None, {"delayMs": 0}, attempt=[email()]))
    assert (error.code, len(mailbox.envelopes)) == ("email_error", attempts)
    assert (
        error.message.startswith("The outcome is unknown")
        == error.details.get("outcomeUnknown", False)
        == (attempts == 1)
    )


def test_retry_does_not_send_again_when_a_later_step_fails(engine, mailbox):
    engine.failure(container("retry", None, {"delayMs": 0}, attempt=[email(), step("throw", code="later")]))
    assert len(mailbox.envelopes) == 1


@pytest.mark.parametrize("security", ["tls", "none"])
def test_the_other_kinds_of_security_and_the_test_button(security):
    with mail_server(security) as mailbox, engine_for(mailbox) as engine:
        found = engine.wait_for(check_connection(engine.outside.http, parse_connection(mailbox.connection)))
        assert (found.endswith("logged in. No email was sent."), mailbox.envelopes) == (True, [])
        with pytest.raises(MailError, match="refused the user name or password: 535"):
            engine.wait_for(
                check_connection(engine.outside.http, parse_connection(mailbox.connection | {"password": "x"}))
            )
        engine.output(
            container("forEach", None, {"items": "[1, 2, 3]", "concurrency": 3}, each=[email(subject="{{ item }}")])
        )
        assert sorted(message["subject"] for message in mailbox.messages) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("server_has", "changes", "cause"),
    [
        (("none",), {"security": "starttls"}, "does not offer STARTTLS"),
        (("starttls",), {"caCertificate": ""}, "certificate"),
        (("tls", "other.example"), {}, "certificate"),
        (("starttls",), {"security": "tls"}, "TLS with the mail server failed"),
    ],
)
def test_no_password_is_sent_without_verified_tls(server_has, changes, cause):
    with mail_server(*server_has) as mailbox, engine_for(mailbox, **changes) as engine:
        error = engine.failure(email())
    assert (error.code, mailbox.logins, mailbox.envelopes) == ("email_error", 0, [])
    assert cause in error.message


def test_the_egress_guard_holds(mailbox):
    with engine_for(mailbox, GuardedClient(EgressPolicy.parse(""))) as engine:
        assert engine.failure(email()).code == "egress_denied"
    assert mailbox.envelopes == []


def test_a_password_that_the_server_quotes_is_masked(engine, mailbox):
    mailbox.on_data = f"554 Not with {PASSWORD}"
    assert engine.call(email()).reply.content[0]["text"].endswith("554 Not with ***.")


def test_save_the_test_tab_and_history_know_the_step():
    [problem] = step_problems(email(to="bo at example.com"))
    assert "with.to: bo at example.com is not an email address" in problem
    [write] = writes_of(plan_of(pipeline(tool("t", email()))), (), {})
    assert str(write) == "send (sends an email to bo@example.com)"
    recorded = Email().as_recorded({"attachments": [as_file(bytes(3000))]})
    assert recorded["attachments"][0]["data"].startswith("(3,000 bytes, digest ")


def test_a_saved_test_sees_what_a_workbook_holds_and_not_how_it_was_packed():
    def recorded(text, level):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=level) as workbook:
            workbook.writestr("sheet1.xml", text * 100)
        return Email().as_recorded({"attachments": as_file(file.getvalue())})

    assert recorded("19.90", 0) == recorded("19.90", 9) != recorded("19.80", 9)


def test_a_client_has_xml_mailed_as_a_workbook_and_a_saved_test_of_that_sends_nothing(toolrail, mailbox):
    toolrail.api.put("connections/report-mail", json=mailbox.connection).raise_for_status()
    toolrail.run("egress", "allow", f"127.0.0.1:{mailbox.connection['port']}")
    steps = [
        step("parse", format="xml", data="{{ args.xml }}"),
        step("serialize", "file", format="xlsx", data="{{ message.a.hit.map(h, {'sum': decimal(h.sum)}) }}"),
        email(connection="report-mail", attachments="{{ message }}"),
        step("respond", content=[{"type": "file", "file": "{{ steps.file }}"}]),
    ]
    url = toolrail.deploy(document := pipeline(tool("t", *steps)))
    with official_client(url) as client:
        [block] = client.call("t", {"xml": "<a><hit><sum>19.90</sum></hit></a>"}).content
    [attachment] = mailbox.messages[0].iter_attachments()
    assert as_file(attachment.get_content())["data"] == block.resource.blob
    assert read_workbook(attachment.get_content())["rows"] == [{"sum": 19.9}]

    path = f"pipelines/{document['slug']}"
    [run] = wait_until(lambda: toolrail.api.get("runs", params={"pipeline": document["slug"]}).json()["results"])
    made = toolrail.api.post(f"{path}/tests", json={"run": run["id"], "name": "a"})
    assert made.is_success, made.text
    assert toolrail.api.post(f"{path}/verify").json()["passed"]
    assert len(mailbox.envelopes) == 1
