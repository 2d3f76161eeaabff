"""The gateway answers tools/call itself, and must accept and refuse just what the SDK's own server does."""

import json
import random
from collections import Counter
from copy import deepcopy

import mcp_types as types
import pytest
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import encode_header_value
from mcp_types.version import KNOWN_PROTOCOL_VERSIONS

from runtime.gateway.elicitation import invalid_state
from tests.support.clients import MODERN, request_for
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.engine import Engine
from tests.support.memory_gateway import gateway_for, post

REQUESTS = 1500  # for each revision
JSON = "application/json"
META = "io.modelcontextprotocol/"
# The schemas allow any arguments, because the SDK does not validate them.
ROUTED = schema(
    region={"type": "string", "x-mcp-header": "Region"}, count={"type": "integer", "x-mcp-header": "Count"}
) | {"additionalProperties": True}
PICTURE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
DOCUMENT = pipeline(
    tool("echo", transform("{{ args }}"), inputSchema={"type": "object"}),
    tool("waits", step("wait", ms=0), transform("{{ args }}"), inputSchema={"type": "object"}),
    tool("routed", transform("Routed"), inputSchema=ROUTED),
    tool("picture", step("respond", content=[PICTURE]), inputSchema={"type": "object"}),
    tool("fails", step("throw", code="boom", message="No."), inputSchema={"type": "object"}),
    slug="s",
    rateLimitPerMinute=1_000_000,
)
NAMES = [each["name"] for each in DOCUMENT["tools"]]

ODD_VALUES = [None, True, 0, -7, 1.5, 2.0, 2**70, "", "text", "7", "é☃", [], [1], {}, {"a": 1}]
# Where a request is changed, and some values that make sense there. Each place also gets the odd ones, and is left out.
PLACES = {
    ("jsonrpc",): ["1.0"],
    ("id",): [],
    ("extra",): [],
    ("params",): [],
    ("params", "name"): [*NAMES, "missing"],
    ("params", "arguments"): [{"region": "eu"}, {"count": 3}, {"region": "Zürich", "count": 3.0}, {"region": None}],
    ("params", "task"): [{"ttl": 5}, {"ttl": "soon"}],
    ("params", "requestState"): [],
    ("params", "inputResponses"): [{"a": {"action": "accept"}}, {"a": {"action": "maybe"}}],
    ("params", "_meta"): [],
    ("params", "_meta", "progressToken"): [],
    ("params", "_meta", "traceparent"): ["00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"],
    ("params", "_meta", f"{META}protocolVersion"): [*KNOWN_PROTOCOL_VERSIONS, "2099-01-01"],
    ("params", "_meta", f"{META}clientCapabilities"): [{"elicitation": {}}, {"elicitation": 1}, {"roots": []}],
    ("params", "_meta", f"{META}clientInfo"): [{"name": "test", "version": "1"}, {"name": "test"}],
    ("params", "_meta", f"{META}logLevel"): ["debug", "loud"],
}
HEADERS = {
    "content-type": [f"{JSON}; charset=utf-8", "Application/JSON", f"{JSON}p", f"{JSON}, text/plain", "text/plain", ""],
    "mcp-protocol-version": [*KNOWN_PROTOCOL_VERSIONS, "2099-01-01", "", "nonsense"],
    "mcp-method": ["tools/call", "tools/list", "Tools/Call", ""],
    "mcp-name": [*NAMES, "missing", "=?base64?ZWNobw==?=", "=?base64?ZWNobw?=", ""],
    "mcp-param-region": ["eu", "us", encode_header_value("Zürich"), "=?base64?!?=", ""],
    "mcp-param-count": ["3", "3.0", "4", "3e0"],
    "mcp-session-id": ["any"],
}


async def call_tool(context, params):
    arguments = params.arguments or {}
    match params.name:
        case "echo" | "waits":
            text = json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
            return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=arguments)
        case "routed":
            return types.CallToolResult(content=[types.TextContent(text="Routed")])
        case "picture":
            return types.CallToolResult(content=[types.ImageContent.model_validate(PICTURE)])
        case "fails":
            return types.CallToolResult(content=[types.TextContent(text="boom: No.")], is_error=True)
    raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name}. Available tools: {', '.join(NAMES)}.")


def sdk_server():
    schemas = {each["name"]: each["inputSchema"] for each in DOCUMENT["tools"]}
    server = Server("s", version="1", on_call_tool=call_tool, get_tool_input_schema=schemas.get)
    return StreamableHTTPSessionManager(server, stateless=True, json_response=True)


def random_request(chance, revision):
    """A valid request with up to three changes, some of which leave it valid."""
    name, arguments = chance.choice([*NAMES, "routed", "missing"]), chance.choice([{}, {"region": "eu"}])
    mirrored = {"mcp-param-region": "eu"} if arguments else {}
    sent = request_for("tools/call", {"name": name, "arguments": arguments}, revision or "", mirrored)
    message = sent["json"]
    headers = [(key, value) for key, value in (sent["headers"] | {"content-type": JSON}).items() if value]
    for _ in range(chance.choice([0, 1, 1, 1, 2, 3])):
        if chance.random() < 0.6:
            change_message(chance, message)
        else:
            key, how = chance.choice(list(HEADERS)), chance.choice(["replace", "replace", "repeat", "leave out"])
            headers = [header for header in headers if header[0] != key or how == "repeat"]
            headers += [] if how == "leave out" else [(key, chance.choice(HEADERS[key]))]
    if chance.random() < 0.05:
        message.pop("id", None)
    return headers, message


def change_message(chance, message):
    *parents, key = place = chance.choice(list(PLACES))
    for parent in parents:
        if not isinstance(message := message.setdefault(parent, {}), dict):
            return
    if chance.random() < 0.2:
        message.pop(key, None)
    else:
        message[key] = deepcopy(chance.choice(chance.choice([PLACES[place] or ODD_VALUES, ODD_VALUES])))


def seen(answer):
    is_json = answer.body and answer.headers.get("content-type") == JSON
    return answer.status, json.loads(answer.body) if is_json else answer.body.decode()


def with_intended_differences(theirs, headers, message):
    """Turns the SDK's answer into the one that the gateway should give."""
    status, body = theirs
    # A wrong Content-Type is refused with a JSON-RPC error. The SDK's refusal is plain text, or has other words.
    if body == "Invalid Content-Type header" or status == 415:
        error = {"code": types.INVALID_REQUEST, "message": f"Content-Type must be {JSON}."}
        body = {"jsonrpc": "2.0", "id": message.get("id") if type(message.get("id")) in (int, str) else None}
        body["error"] = error
    # A state that the gateway did not seal is refused, as by the SDK's MCPServer. Its low-level server ignores it.
    if body and "resultType" in body.get("result", {}) and message["params"].get("requestState") is not None:
        body = {"jsonrpc": "2.0", "id": body["id"], "error": invalid_state().body["error"]}
    # Where the SDK has a null id, a notification's error has none, and nor has any error from 2025-11-25 on.
    revision = next((value for key, value in headers if key == "mcp-protocol-version"), "2025-03-26")
    if body and body["id"] is None and ("id" not in message or revision not in KNOWN_PROTOCOL_VERSIONS[:3]):
        del body["id"]
    return status, body


def breaks_the_schema(message):
    """The gateway validates arguments, and the SDK does not."""
    params = message["params"]
    return params["name"] == "routed" and (params.get("arguments") or {}).get("region", "") is None


@pytest.mark.parametrize("revision", [None, *KNOWN_PROTOCOL_VERSIONS])
def test_the_gateway_answers_calls_as_the_sdk_does(revision):
    async def compare(gateway):
        chance, manager, outcomes = random.Random(revision or "no header"), sdk_server(), Counter()
        async with manager.run():
            for _ in range(REQUESTS if revision == MODERN else REQUESTS // 5):
                headers, message = random_request(chance, revision)
                body = json.dumps(message).encode()
                status, ours = seen(await post(gateway, "/mcp/s", headers, body))
                theirs = seen(await post(manager.handle_request, "/mcp/s", headers, body))
                if "result" in theirs[1] and "result" in ours and breaks_the_schema(message):
                    ours["result"] |= {"content": theirs[1]["result"]["content"], "isError": False}
                assert (status, ours) == with_intended_differences(theirs, headers, message), (headers, message)
                outcomes[status, ours and ours.get("error", {}).get("code")] += 1
        return outcomes

    with Engine() as engine:
        outcomes = engine.wait_for(compare(gateway_for(DOCUMENT, engine.environment)))
    expected = {(200, None), (202, ""), (200, types.INVALID_PARAMS), (400, types.INVALID_REQUEST)}
    if revision == MODERN:
        expected |= {(400, types.INVALID_PARAMS), (400, types.HEADER_MISMATCH)}
        expected |= {(400, types.UNSUPPORTED_PROTOCOL_VERSION)}
    assert outcomes.keys() >= expected
