"""The official MCP conformance suite, against a pipeline of ordinary steps with the operations that it asks for."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.clients import ERAS
from tests.support.documents import pipeline, prompt, resource, schema, step, tool, transform
from tests.support.processes import wait_until

IMAGE = {
    "type": "image",
    "mimeType": "image/png",
    "data": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
}
AUDIO = {
    "type": "audio",
    "mimeType": "audio/wav",
    "data": "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=",
}
RESOURCE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note."}}
EVERY_KEYWORD = schema(name="string", address={"$ref": "#/$defs/address"}, phone="string", email="string") | {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": {"$anchor": "addressDef", **schema(street="string", city="string")}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"required": ["address"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
COUNTING = [each for done in (0, 50, 100) for each in (step("progress", progress=done, total=100), step("wait", ms=50))]
TOOLS = [
    tool("test_simple_text", transform("Plain text.")),
    tool("test_image_content", step("respond", content=[IMAGE])),
    tool("test_audio_content", step("respond", content=[AUDIO])),
    tool("test_embedded_resource", step("respond", content=[RESOURCE])),
    tool("test_multiple_content_types", step("respond", content=[{"type": "text", "text": "Three."}, IMAGE, RESOURCE])),
    tool("test_error_handling", step("throw", code="on_purpose", message="This tool always fails.")),
    tool("test_tool_with_progress", *COUNTING, transform("Done.")),
    tool("test_logging_tool", step("log", text="Only in the server's log."), transform("Done.")),
    tool("test_streaming_elicitation", transform("Asks the client for nothing.")),
    tool("test_trigger_tool_change", step("log", text="Change the list.")),
    tool("test_trigger_prompt_change", step("log", text="Change the list.")),
    tool("json_schema_2020_12_tool", transform("Done."), inputSchema=EVERY_KEYWORD),
    tool(
        "test_header_parameter",
        transform("{{ args.region }}"),
        inputSchema=schema("region", region={"type": "string", "x-mcp-header": "Region"}),
    ),
]
PICTURE = {"mimeType": IMAGE["mimeType"], "data": IMAGE["data"]}
RESOURCES = [
    resource("text", "test://static-text", transform("This is the content of the static text resource.")),
    resource("binary", "test://static-binary", transform(PICTURE), mimeType="image/png"),
    resource("watched", "test://watched-resource", transform("Watched.")),
    resource("data", "test://template/{id}/data", transform({"id": "{{ args.id }}", "templateTest": True})),
]


def required(*names):
    return [{"name": name, "required": True} for name in names]


def from_user(*contents):
    return transform([{"role": "user", "content": each} for each in contents])


PROMPTS = [
    prompt("test_simple_prompt", transform("This is a simple prompt for testing.")),
    prompt(
        "test_prompt_with_arguments",
        transform("Prompt with arguments: arg1='{{ args.arg1 }}', arg2='{{ args.arg2 }}'"),
        arguments=required("arg1", "arg2"),
        completions={"arg1": ["paris", "park", "test"]},
    ),
    prompt(
        "test_prompt_with_embedded_resource",
        from_user(RESOURCE | {"resource": RESOURCE["resource"] | {"uri": "{{ args.resourceUri }}"}}, "Process it."),
        arguments=required("resourceUri"),
    ),
    prompt("test_prompt_with_image", from_user(PICTURE, "Please analyze the image above.")),
]


def change_the_list_when_asked(toolrail, document, suite):
    """In Toolrail only a deploy changes the list, so the tool that the suite calls for this asks the test for one."""
    asked = re.compile(f"{document['slug']} run=.*Change the list")
    for changes in count():
        wait_until(lambda made=changes: suite.done() or len(asked.findall(toolrail.log)) > made, 300)
        if suite.done():
            return
        new = tool(f"new_{changes}", description="New.")
        toolrail.deploy(document | {member: [*document[member], new] for member in ("tools", "prompts")})


@pytest.mark.parametrize("revision", ERAS)
def test_only_features_that_toolrail_does_not_offer_fail(toolrail, node, tmp_path, revision):
    members = {"tools": TOOLS, "resources": RESOURCES, "prompts": PROMPTS}
    document = pipeline() | {key: [each | {"description": "A fixture."} for each in members[key]] for key in members}
    url = toolrail.deploy(document)
    options = ["--url", url, "--requirements", revision, "--expected-failures", f"expected-failures-{revision}.yml"]
    with ThreadPoolExecutor(1) as thread:
        suite = thread.submit(node, "node_modules/.bin/conformance", "server", *options, "--output-dir", tmp_path)
        change_the_list_when_asked(toolrail, document, suite)
    done = suite.result()
    checks = [
        (file.parent.name, check) for file in tmp_path.glob("*/checks.json") for check in json.loads(file.read_text())
    ]
    assert done.returncode == 0, done.stdout[-1500:] + done.stderr

    # The suite runs these without scoring them, so its exit code says nothing about them.
    unscored = [check for name, check in checks if re.match("server-(json-schema|http-|server-session)", name)]
    assert unscored
    assert [check for check in unscored if check["status"] not in ("SUCCESS", "INFO", "SKIPPED")] == []
