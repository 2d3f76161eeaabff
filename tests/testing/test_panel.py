"""What the Test panel draws, over plain HTTP."""

import html
import re

import pytest

from tests.support.documents import container, pipeline, schema, step, tool, transform
from tests.support.history import only_run
from tests.support.installation import plain_client
from tests.support.web import submit


class Panel:
    """Sends back the form that it was last given, as the page does."""

    def __init__(self, toolrail, client, document):
        toolrail.put(document).raise_for_status()
        self.client, self.url, self.fields = client, f"/pipelines/{document['slug']}", {}
        self.send("open")

    def send(self, action, typed=None, **extra):
        response = submit(self.client, f"{self.url}/test", **self.fields | (typed or {}), action=action, **extra)
        page = response.raise_for_status().text
        found = re.findall(r'<input[^>]* name="([^"]+)"(?: value="([^"]*)")?', page)
        found += re.findall(r'<textarea[^>]* name="([^"]+)"[^>]*>\n([^<]*)', page)
        found += re.findall(r'(?s)<select[^>]* name="(credential)">.*?value="([^"]*)" selected', page)
        self.fields = {name: html.unescape(value) for name, value in found}
        return html.unescape(page)


def echo(name="t", **keys):
    return tool(name, transform("{{ args }}", "echo"), **{"inputSchema": schema(q="string")} | keys)


def test_nothing_runs_if_a_pin_or_the_tool_on_screen_is_gone(toolrail, browser_of_admin):
    panel = Panel(toolrail, browser_of_admin, document := pipeline(echo(), echo("other")))
    assert "echo is no longer pinned" in panel.send("run", {"argument:q": "kept"}, pins="tool:t|echo")
    toolrail.put(document | {"tools": [echo("new"), echo("other")]})
    assert "renamed to new, so nothing was run" in panel.send("run")
    toolrail.put(document | {"tools": [echo("other")]})
    assert "no longer in the draft, so nothing was run" in panel.send("run")
    toolrail.put(document | {"tools": [echo("new"), echo("other")]})
    assert '"q": "kept"' in panel.send("run", pins="tool:other|echo")
    assert only_run(toolrail, document)["tool"] == "new"


def test_the_last_run_follows_renames_and_is_not_given_to_a_step_that_takes_a_name(toolrail, browser_of_admin):
    def offered_pin(block, name):
        return submit(panel.client, f"{panel.url}/pin", action="open", block=block, step=name).text

    panel = Panel(toolrail, browser_of_admin, document := pipeline(tool("t", transform("first-output", "a"))))
    panel.send("run")
    toolrail.put(document | {"tools": [tool("t", transform("first-output", "b"))]})
    toolrail.put(document | {"tools": [tool("u", transform("first-output", "b"))]})
    toolrail.put(document | {"tools": [tool("u", step("log", "a"), transform("first-output", "b"))]})
    assert "first-output" in offered_pin("tool:u", "b")
    assert "first-output" not in offered_pin("tool:u", "a")


def test_masked_and_cut_values_come_with_a_warning(toolrail, browser_of_admin):
    panel = Panel(toolrail, browser_of_admin, pipeline(echo(inputSchema=schema(q="string", access_token="string"))))
    for arguments, warning in [('{"access_token": "abc"}', "masked as"), (f'{{"q": "{"x" * 70_000}"}}', "the start")]:
        assert "cut short or masked" not in panel.send("run", {"json": arguments})
        assert warning in submit(panel.client, f"{panel.url}/pin", action="open", block="tool:t", step="echo").text
        panel.fields = {}
        assert "cut short or masked" in panel.send("open")
        assert "cut short or masked" in panel.send("refresh")


def test_a_repeated_run_goes_to_the_tool_chosen_and_shows_scopes_that_differ(toolrail, browser_of_admin):
    document = pipeline(echo(scopes=["old"]), apiKey=True)
    toolrail.put(document)
    toolrail.api.post(f"pipelines/{document['slug']}/test", json={"tool": "t", "arguments": {"q": "Ada"}})
    panel = Panel(toolrail, browser_of_admin, document | {"tools": [echo("renamed", scopes=["new"])]})
    panel.send("repeat", run=only_run(toolrail, document)["id"])
    assert '<details id="test-caller" open>' in panel.send("open", wanted="tool:renamed")
    assert (panel.fields["argument:q"], panel.fields["scopes"]) == ("Ada", "old")


def test_nested_nullable_and_referred_properties_get_their_own_fields(toolrail, browser_of_admin):
    inputs = schema(
        to=schema(city={"type": ["string", "null"]}, zip={"anyOf": [{"type": "integer"}, {"type": "null"}]}),
        size={"$ref": "#/$defs/size"},
        ids={"type": "array", "items": {"type": "integer"}},
        parent={"$ref": "#"},
    ) | {"$defs": {"size": {"enum": ["S", "M"]}}}
    panel = Panel(toolrail, browser_of_admin, pipeline(echo(inputSchema=inputs)))
    panel.send("switch", {"argument:to/city": "Oslo", "argument:to/zip": "150", "argument:size": '"M"'})
    assert "".join(panel.fields["json"].split()) == '{"to":{"city":"Oslo","zip":150},"size":"M"}'
    page = panel.send("switch")
    assert (panel.fields["argument:to/city"], panel.fields["argument:parent"]) == ("Oslo", "")
    assert 'placeholder="[5]"' in page
    assert "selected>M</option>" in page


def test_every_part_of_a_reply_is_shown_and_a_huge_one_is_cut(toolrail, browser_of_admin):
    content = [
        {"type": "text", "text": "{{ args.q }}"},
        {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "inside"}},
    ]
    document = pipeline(
        tool("t", step("respond", content=content, structured={"n": 1}), inputSchema=schema(q="string"))
    )
    panel = Panel(toolrail, browser_of_admin, document)
    for text, is_whole in [("words", True), ("x" * 500_000, False)]:
        page = panel.send("run", {"argument:q": text})
        reply = page.partition('data-for="test-reply"')[2]
        assert all(part in reply for part in (f"<pre>{text[:5]}", "file:///a.txt</h3><pre>inside", '"n": 1'))
        assert ("Exactly, as JSON" in reply) == is_whole
        assert len(reply) < 25_000
        assert "Pin output" not in page


def test_a_count_of_runs_says_when_it_is_not_all(toolrail, browser_of_admin):
    loop = container("forEach", "each", {"items": "args.items"}, each=[transform(1, "inner")])
    panel = Panel(toolrail, browser_of_admin, pipeline(tool("t", loop)))
    assert '"3 runs · ' in panel.send("run", {"json": '{"items": [1, 2, 3]}'})
    assert re.search(r'"[\d,]+\+ runs"', panel.send("run", {"json": f'{{"items": {[0] * 2100}}}'}))


@pytest.mark.parametrize(
    ("trigger", "headers"),
    [
        ({"apiKey": True}, {}),
        ({"apiKey": True}, {"apikey": "wrong"}),
        ({"tokenJwt": True}, {"authorization": "Bearer wrong"}),
        ({}, {"x-forwarded-for": "203.0.113.9"}),
    ],
)
def test_a_run_that_was_not_let_in_gets_the_same_refusal_on_the_draft(toolrail, browser_of_admin, trigger, headers):
    document = pipeline(echo(scopes=["read"]), **trigger)
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t", "arguments": {"q": "Ada"}}}
    with plain_client() as client:
        refused = client.post(toolrail.deploy(document), json=message, headers=headers)
    assert refused.status_code == 401
    panel = Panel(toolrail, browser_of_admin, document)
    assert '<details id="test-caller" open>' in panel.send("repeat", run=only_run(toolrail, document)["id"])
    for action in ("list", "run"):
        assert refused.json()["error"]["message"] in (page := panel.send(action))
    assert "HTTP 401" in page
    assert '"q": "Ada"' in panel.send("run", {"credential": ""}).partition('data-for="test-reply"')[2]


def test_a_run_is_out_of_date_once_its_tool_a_subflow_or_a_pin_has_changed(toolrail, browser_of_admin):
    def document_with(own=1, inner=1, other=1, **keys):
        tools = [tool("t", transform(own, "own"), step("call", subflow="s"), **keys), tool("u", transform(other))]
        return start | {"tools": tools, "subflows": {"s": {"flows": {"onProcess": [transform(inner, "inner")]}}}}

    def is_outdated():
        panel.fields = {}
        of_run, of_draft = re.findall(r'data-fingerprint="(\w+)"', panel.send("open"))
        return of_run != of_draft

    start = pipeline()
    panel = Panel(toolrail, browser_of_admin, document_with())
    panel.send("run")
    for changes, outdated in [
        ({"own": 2}, True),
        ({"inner": 2}, True),
        ({"other": 2, "tests": [{"name": "a"}]}, False),
    ]:
        toolrail.put(document_with(**changes)).raise_for_status()
        assert is_outdated() == outdated, changes
    toolrail.api.put(f"pipelines/{start['slug']}/pins/subflow:s/inner", json={"output": 1}).raise_for_status()
    assert is_outdated()


@pytest.mark.parametrize(
    ("typed", "advice"), [("C-1, C-2", 'Write a list in brackets, such as ["text","text"].'), ('["C-1"', "column 7")]
)
def test_a_list_that_is_not_json_is_told_how_to_be_written(toolrail, browser_of_admin, typed, advice):
    inputs = schema(q={"type": "array", "items": {"type": "string"}})
    panel = Panel(toolrail, browser_of_admin, pipeline(echo(inputSchema=inputs)))
    assert advice in panel.send("run", {"argument:q": typed})
