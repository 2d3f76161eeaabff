"""The official MCP conformance suite, against a pipeline of ordinary steps with the operations that it asks for."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.support.clients import ERAS, MODERN
from tests.support.documents import container, pipeline, prompt, resource, schema, step, throw, tool, transform
from tests.support.durable import approval, ask
from tests.support.processes import wait_until

# It wants a tool that refuses a client without the tasks extension. Toolrail serves that client too.
ONLY_AS_A_TASK = "sep-2663-server-returns-missing-capability-when-required"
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
    tool("test_trigger_tool_change", step("log", text="Change the list.")),
    tool("test_trigger_prompt_change", step("log", text="Change the list.")),
    tool("json_schema_2020_12_tool", transform("Done."), inputSchema=EVERY_KEYWORD),
    tool(
        "test_header_parameter",
        transform("{{ args.region }}"),
        inputSchema=schema("region", region={"type": "string", "x-mcp-header": "Region"}),
    ),
]


def asking(name, message="Go ahead?", /, **fields):
    return ask(name, message=message, schema=schema(*fields, **fields))


def choices(keyword, *values):
    return {keyword: [{"const": value, "title": value.title()} for value in values]}


def waiting(name, *steps, **keys):
    return tool(name, *steps, background=True, **keys)


NAME = asking("user_name", "What is your name?", name="string")
HELLO = transform("Hello, {{ steps.user_name.name }}!")
OPTIONS, VALUES = {"type": "string", "enum": ["option1", "option2", "option3"]}, ("value1", "value2", "value3")
DEFAULTS = schema(
    name={"type": "string", "default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = schema(
    untitledSingle=OPTIONS,
    titledSingle={"type": "string", **choices("oneOf", *VALUES)},
    legacyEnum={"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"]},
    untitledMulti={"type": "array", "items": OPTIONS},
    titledMulti={"type": "array", "items": choices("anyOf", *VALUES)},
)
TOOLS += [
    tool(
        "test_elicitation",
        asking("user", "{{ args.message }}", username="string", email="string"),
        inputSchema=schema("message", message="string"),
    ),
    tool("test_elicitation_sep1034_defaults", ask(schema=DEFAULTS)),
    tool("test_elicitation_sep1330_enums", ask(schema=ENUMS)),
    tool("test_streaming_elicitation", NAME),
    tool("test_input_required_result_elicitation", NAME, HELLO),
    tool("test_input_required_result_request_state", asking("confirm", ok="boolean"), transform("state-ok")),
    tool("test_input_required_result_multi_round", asking("step1", name="string"), asking("step2", color="string")),
    tool("test_input_required_result_tampered_state", asking("confirm", ok="boolean")),
    tool("greet", transform("Hello, {{ args.name }}!"), inputSchema=schema("name", name="string")),
    waiting(
        "slow_compute",
        step("wait", ms="{{ args.seconds * 1000 }}"),
        inputSchema=schema("seconds", seconds="integer", label="string"),
    ),
    waiting("failing_job", throw()),
    waiting("protocol_error_job", throw("internal_error")),
    waiting("confirm_delete", asking("confirm", confirm="boolean"), inputSchema=schema(filename="string")),
    waiting("multi_input", container("parallel", one=[ask("first")], two=[ask("second")])),
    # Nobody is here to approve, so it goes on when the Approval expires.
    tool(
        "test_tool_with_task",
        NAME,
        approval(approvers=["admin"], expiresInSeconds=1) | {"continueOnError": True},
        HELLO,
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
    prompt("test_input_required_result_prompt", asking("user_context", context="string"), transform("{{ message }}")),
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
    unscored = [check for name, check in checks if re.match("server-(json-schema|http-|server-session|tasks-)", name)]
    assert unscored
    assert any(name.startswith("server-tasks-") for name, _ in checks) == (revision == MODERN)
    failed = [check for check in unscored if check["status"] not in ("SUCCESS", "INFO", "SKIPPED")]
    assert [check for check in failed if check["id"] != ONLY_AS_A_TASK] == []
