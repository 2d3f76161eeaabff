"""Resources and prompts in the trigger's form, read back by a client."""

import base64
import json
import random
import re

import pytest

from builder.editor.forms.uploads import MOST_BYTES
from tests.support.clients import message_of, rpc
from tests.support.documents import ECHO, pipeline, prompt, resource, step, transform
from tests.support.installation import plain_client
from tests.support.trigger_form import PostedForm
from tests.support.web import admin_cookies

PDF = b"%PDF-1.4\n" + random.Random(0).randbytes(5000)
ORDER = resource("order", "orders://{id}", transform("{{ args.id }}")) | {"completions": {"id": ["1", "2"]}}
REPLY = prompt("reply", transform("About {{ args.topic }}.")) | {
    "arguments": [{"name": "topic", "required": True}, {"name": "tone"}],
    "completions": {"topic": ["a, b"], "tone": ["dry"]},
}


@pytest.fixture
def server(toolrail):
    """A deployed pipeline, its form and a client."""

    class Server:
        def __init__(self, **members):
            self.document = pipeline(ECHO) | members
            self.slug = self.document["slug"]
            toolrail.deploy(self.document)

        def form(self, operation=None):
            return PostedForm(admin, self.slug, operation)

        def draft(self):
            return toolrail.draft(self.slug)

        def ask(self, method, **params):
            return message_of(rpc(f"{toolrail.external}/mcp/{self.slug}", method, params))["result"]

        def read(self, uri):
            return self.ask("resources/read", uri=uri)["contents"][0]

        def message(self, name, **arguments):
            return self.ask("prompts/get", name=name, arguments=arguments)["messages"][0]["content"]["text"]

    with plain_client(base_url=toolrail.builder, cookies=admin_cookies(toolrail)) as admin:
        yield Server


def upload(form, name, content, media_type=""):
    form.fields |= {"upload.name": name, "upload.type": media_type, "upload.data": base64.b64encode(content).decode()}
    form.send(form.upload_command)


def test_pasted_text_is_served_as_typed_and_can_be_changed_later(server):
    server, text = server(), "{\"a\": 1} {{ secrets.key }} {{{x}}} {{ '{{' }} {{\n"
    form = server.form()
    form.press("Add a resource")
    form.fill("resource.name", "policy")
    form.fill("resource.text", text)
    form.press("Save")
    assert server.read("docs://policy")["text"] == text

    form = server.form("resource:policy")
    assert form.fields["resource.text"] == [text]
    form.fill("resource.text", "{{")
    form.press("Save")
    assert server.read("docs://policy")["text"] == "{{"
    assert len(server.draft()["resources"][0]["flows"]["onProcess"]) == 1


def test_a_file_is_uploaded_replaced_and_brought_back_by_undo(server):
    server = server()
    form = server.form()
    form.press("Add a resource")
    upload(form, "Política {{ x }}.pdf", PDF)
    upload(form, "logo.png", b"\x89PNG\0")
    form.press("Undo", "Tools", "Save")
    served = server.read("docs://politica_x")
    assert (served["mimeType"], base64.b64decode(served["blob"])) == ("application/pdf", PDF)

    form = server.form("resource:politica_x")
    assert "Política {{ x }}.pdf" in form.text
    assert base64.b64encode(PDF).decode() not in form.response.text
    upload(form, "new.pdf", PDF[::-1])
    form.press("Save")
    assert base64.b64decode(server.read("docs://politica_x")["blob"]) == PDF[::-1]


@pytest.mark.parametrize(("encoding", "times"), [("utf-8-sig", 1), ("utf-16", 1), ("cp1252", 1), ("cp1252", 9000)])
def test_a_text_file_gives_the_same_text_however_it_was_saved(server, encoding, times):
    server, text = server(), "name;price\nCafé {{ crème }};£5\n" * times
    form = server.form()
    form.press("Add a resource")
    upload(form, "prices.csv", text.encode(encoding), "application/vnd.ms-excel")
    assert ("resource.text" in form.fields) == (times == 1)
    form.press("Save")
    assert server.read("docs://prices") == {"uri": "docs://prices", "mimeType": "text/csv", "text": text}


def test_an_empty_or_oversized_file_is_refused_and_nothing_typed_is_lost(server):
    form = server().form()
    form.press("Add a resource")
    form.fill("resource.text", "Mine")
    for content, cause in ((b"", "is empty"), (b"\0" * (MOST_BYTES + 1), "2 MB at most")):
        upload(form, "a.pdf", content)
        assert cause in form.text
        assert form.fields["resource.text"] == ["Mine"]


def test_a_uri_is_checked_as_it_is_typed_and_completions_follow_a_renamed_variable(server):
    server = server(resources=[ORDER, resource("policy", "docs://policy", transform("P"))])
    form = server.form("resource:order")
    for uri, place, shown in [
        ("orders://{id", "resource.uri", "not a URI template"),
        ("docs://{id}", "resource.uri", "overlaps the resource policy"),
        ("orders://all", "resource.completions.0", "no variable named id"),
        ("orders://{id}{?page}", "variables", "args.?page"),
    ]:
        form.fill("resource.uri", uri)
        assert shown in form.post("check").json()["messages"][place]
    form.fill("resource.uri", "orders://{number}")
    form.press("Save")
    assert server.draft()["resources"][0] == ORDER | {"uri": "orders://{number}", "completions": {"number": ["1", "2"]}}


def test_a_typed_message_reads_its_arguments_and_survives_a_missing_optional_one(server):
    server = server()
    form = server.form()
    form.press("Add a prompt", "Add an argument", "Add an argument")
    form.fill("prompt.name", "echo")
    form.fill("prompt.arguments.1-.name", "message")
    form.fill("prompt.arguments.1-.required", "on")
    form.fill("prompt.arguments.2-.name", "my-tone")
    form.fill("prompt.completions.2-", "warm, but short")
    for text, cause in [("{{ mesage }}", "Did you mean message"), ("{{ message", "no closing"), ("{{ 1 + }}", "")]:
        form.fill("prompt.text", text)
        assert cause in form.post("check").json()["messages"]["prompt.text"]
    form.fill("prompt.text", "[Reply] to {{message}}.{{ my-tone }}")
    form.press("Save")
    assert server.message("echo", message="Ann") == "[Reply] to Ann."
    assert server.message("echo", **{"message": "Ann", "my-tone": " Warmly."}) == "[Reply] to Ann. Warmly."
    assert server.draft()["prompts"][0]["completions"] == {"my-tone": ["warm, but short"]}


def test_a_renamed_argument_takes_its_completions_and_its_placeholders_along(server):
    server = server(prompts=[REPLY])
    form = server.form("prompt:reply")
    form.fill("prompt.arguments.0.name", "subject")
    form.fill("prompt.arguments.0.required")
    form.press("Move argument 2 up", "Remove argument 1", "Save")
    assert server.draft()["prompts"] == [
        prompt("reply", transform("About {{ args.?subject }}.", "transform"))
        | {"arguments": [{"name": "subject"}], "completions": {"subject": ["a, b"]}}
    ]


def test_opening_everything_and_saving_changes_no_byte(server):
    file = resource("file", "docs://file", step("log"), transform({"mimeType": "image/png", "data": "AAAA"}))
    server = server(resources=[ORDER, file, resource("text", "docs://text", transform("a\r\n"))], prompts=[REPLY])
    form = server.form()
    form.press("Resources", "order", "file", "text", "Prompts", "reply", "Cancel")
    assert not form.is_open
    form = server.form()
    form.press("Resources", "order", "file", "text", "Prompts", "reply", "Save")
    assert json.dumps(server.draft()) == json.dumps(server.document)


def test_each_kind_is_reordered_renamed_and_deleted_within_its_own_list(server):
    a, b = (resource(name, f"docs://{name}", transform(name)) for name in "ab")
    server = server(resources=[a, b], prompts=[REPLY])
    form = server.form("resource:a")
    form.fill("resource.name", "b")
    form.press("Save")
    assert "Another resource is already named b." in form.text
    form.fill("resource.name", "echo")
    form.send("refresh")
    form.press("Move b up", "Prompts", "Delete reply", "Save")
    draft = server.draft()
    assert (draft["tools"], draft["resources"]) == ([ECHO], [b, a | {"name": "echo"}])
    assert draft["disconnected"][0]["prompt"]["arguments"] == REPLY["arguments"]


def test_two_people_who_change_one_message_are_asked_and_the_form_goes_on_working(server):
    server = server(prompts=[REPLY])
    mine, theirs = server.form("prompt:reply"), server.form("prompt:reply")
    theirs.fill("prompt.text", "Theirs")
    theirs.fill("prompt.title", "Their title")
    theirs.press("Save")
    mine.fill("prompt.text", "Mine")
    mine.press("Remove argument 1", "Save")
    assert "Theirs" in mine.text
    mine.send("settle|mine")
    mine.press("Save")
    assert server.draft()["prompts"] == [
        prompt("reply", transform("Mine", "transform"))
        | {"title": "Their title", "arguments": [{"name": "tone"}], "completions": {"tone": ["dry"]}}
    ]


def test_emptying_the_text_never_serves_the_output_of_the_step_before_it(server):
    server = server(resources=[resource("r", "docs://r", transform({"private": 1}), transform("Public"))])
    form = server.form("resource:r")
    form.fill("resource.text", "")
    form.press("Save")
    assert server.read("docs://r")["text"] == ""


@pytest.mark.parametrize("seed", range(2))
def test_undo_and_redo_pass_through_every_state_of_a_resource_and_a_prompt(server, seed):
    def shown():
        typed = {name: values for name, values in form.fields.items() if name.startswith(("resource.", "prompt."))}
        return typed, re.findall(r"\w+\.pdf(?=</strong>)", form.response.text)

    chance = random.Random(seed)
    empty = ORDER | {"flows": {}}
    form = server(resources=[empty], prompts=[REPLY]).form("prompt:reply" if seed else "resource:order")
    states = [shown()]
    for turn in range(10):
        buttons = [label for label in form.actions if re.match("Remove|Add an arg|Move arg", label)]
        texts = [name for name in form.fields if re.search(r"\.(text|uri|\d-?\.name|completions\..+)$", name)]
        if buttons and chance.random() < 0.5:
            form.press(chance.choice(buttons))
        elif not seed and chance.random() < 0.4:
            upload(form, f"file{turn}.pdf", PDF)
        else:
            form.fill(chance.choice(texts), f"a://{{v{turn}}}")
            form.send("refresh")
        states.append(shown())
    for button, expected in (("Undo", states[-2::-1]), ("Redo", states[1:])):
        for state in expected:
            form.press(button)
            assert shown() == state
