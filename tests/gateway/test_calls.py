"""Calls through the official client, in both protocol eras."""

import pytest
from mcp.shared.exceptions import MCPError

from tests.support.clients import ERAS, official_client
from tests.support.documents import ECHO, pipeline, schema, step, tool, transform

pytestmark = pytest.mark.parametrize("era", ERAS)


def test_a_client_sees_what_the_document_declares_and_not_the_teams_notes(toolrail, era):
    inputs = schema("q", q={"$ref": "#/$defs/q"}) | {"$defs": {"q": {"pattern": "^a"}}, "additionalProperties": False}
    declared = {"title": "Find", "description": "Finds.", "inputSchema": inputs, "annotations": {"readOnlyHint": True}}
    trigger = {"serverName": "Café", "instructions": "Be brief.", "documentation": "Private."}
    url = toolrail.deploy(pipeline(tool("find", **declared), ECHO, **trigger))
    with official_client(url, era) as connected:
        find, echo = connected.tools()
        assert (connected.client.server_info.name, connected.client.instructions) == ("Café", "Be brief.")
        assert "Private" not in repr(connected.client.server_info)
        assert connected.client.server_capabilities.tools.list_changed
    assert find.model_dump(by_alias=True, exclude_none=True) == {"name": "find", **declared}
    assert echo.input_schema == {"type": "object", "properties": {}}


def test_strings_are_converted_only_where_the_schema_needs_it(toolrail, era):
    url = toolrail.deploy(pipeline(ECHO | {"inputSchema": schema(n="number", list="array", text="string")}))
    with official_client(url, era) as client:
        result = client.call("echo", {"n": "890", "list": "[1,2]", "text": "890", "other": None})
        refused = client.call("echo", {"n": "many"})
    assert result.structured_content == {"n": 890, "list": [1, 2], "text": "890", "other": None}
    assert refused.is_error
    assert "- n: " in refused.content[0].text


def test_a_tool_with_an_output_schema_fails_with_its_real_error(toolrail, era):
    failing = tool("t", step("throw", code="down", message="Try later."), outputSchema=schema("n", n="integer"))
    with official_client(toolrail.deploy(pipeline(failing)), era) as client:
        result = client.call("t")
    assert (result.is_error, result.content[0].text, result.structured_content) == (True, "down: Try later.", None)


def test_an_alias_is_callable_but_not_listed(toolrail, era):
    url = toolrail.deploy(pipeline(tool("new", transform("{{ tool.name }}"), aliases=["old"])))
    with official_client(url, era) as client:
        assert [listed.name for listed in client.tools()] == ["new"]
        assert client.text("old") == "old"


def test_an_unknown_tool_runs_the_default_route_or_else_names_the_tools(toolrail, era):
    with official_client(toolrail.deploy(pipeline(default_route=[transform("No {{ tool.name }}.")])), era) as client:
        result = client.call("other")
    assert (result.is_error, result.content[0].text) == (True, "No other.")
    with official_client(toolrail.deploy(pipeline(ECHO)), era) as client, pytest.raises(MCPError) as refused:
        client.call("other")
    assert refused.value.code == -32602
    assert "Available tools: echo." in refused.value.message


def test_the_timeout_reaches_the_client(toolrail, era):
    with official_client(toolrail.deploy(pipeline(tool("t", step("wait", ms=900_000)), timeoutMs=50)), era) as client:
        assert client.text("t").startswith("timeout")


def test_the_timeout_holds_while_huge_arguments_are_converted(toolrail, era):
    document = pipeline(ECHO | {"inputSchema": schema(ids={"items": {"type": "integer"}})}, timeoutMs=1)
    with official_client(toolrail.deploy(document), era) as client:
        assert client.text("echo", {"ids": [str(n) for n in range(50_000)]}).startswith("timeout")


@pytest.mark.parametrize("echo", [ECHO, tool("echo", step("wait", ms=1))], ids=["instant", "waiting"])
def test_a_large_argument_and_result_arrive_whole(toolrail, era, echo):
    sent = {"text": "é" * 1_500_000}
    with official_client(toolrail.deploy(pipeline(echo)), era) as client:
        assert client.call("echo", sent).structured_content == sent
