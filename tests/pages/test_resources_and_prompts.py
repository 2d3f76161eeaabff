"""Resources and prompts in the Test tab, saved tests, history and the API. Each is named as a tool is."""

import html
import json
import uuid
from pathlib import Path

import pytest

from tests.support.clients import message_of, rpc
from tests.support.documents import pipeline, prompt, resource, tool, transform
from tests.support.history import runs_of, wait_for_runs
from tests.support.web import admin_visitor, submit

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="


def three_kinds(word="Order", scopes=(), **trigger):
    messages = [{"role": "user", "content": f"{word} {{{{ args.id }}}}?"}, {"role": "assistant", "content": "Sent."}]
    keys = {"scopes": list(scopes)}
    return pipeline(tool("a", transform("the tool")), **trigger) | {
        "resources": [resource("a", "orders://{id}{?password}", transform({word: "{{ args.id }}"}, "make"), **keys)],
        "prompts": [prompt("a", transform(messages), arguments=[{"name": "id", "required": True}], **keys)],
    }


def request(url, method, params, **headers):
    return rpc(url, method, params, headers={"mcp-name": params.get("uri") or params["name"], **headers})


def post(toolrail, document, path, **body):
    return toolrail.api.post(f"pipelines/{document['slug']}/{path}", json=body)


def panel(client, document, **fields):
    return html.unescape(submit(client, f"/pipelines/{document['slug']}/test", **fields).raise_for_status().text)


@pytest.fixture
def client(toolrail):
    with admin_visitor(toolrail) as visitor:
        yield visitor


@pytest.mark.parametrize(
    ("name", "method", "params"),
    [
        ("resource:a", "resources/read", {"uri": "orders://7%2F1"}),
        ("prompt:a", "prompts/get", {"name": "a", "arguments": {"id": "7/1"}}),
    ],
)
def test_a_run_becomes_a_test_that_guards_the_deploy(toolrail, name, method, params):
    document = three_kinds()
    base, member = f"pipelines/{document['slug']}", name.partition(":")[0] + "s"
    live = message_of(request(toolrail.deploy(document), method, params))["result"]
    tried = post(toolrail, document, "test", tool=name, arguments={"id": "7/1"}).json()
    assert tried["response"]["result"] == {key: value for key, value in live.items() if key != "_meta"}
    assert post(toolrail, document, "test", tool=f"{name}x").status_code == 404
    for run in wait_for_runs(toolrail, document, 2, tool=name):
        assert post(toolrail, document, "tests", run=run["id"], name=run["gateway"]).json()["tool"] == name
    assert runs_of(toolrail, document, tool="a") == []
    assert toolrail.api.delete(f"{base}/tools/{name}/tests/test").status_code == 204
    assert [each["tool"] for each in toolrail.api.get(f"{base}/tests").json()["results"]] == [name]
    assert post(toolrail, document, f"tools/{name}/record/external").status_code == 200
    assert post(toolrail, document, "deploy").json()["testsPassed"] == 1

    changed = toolrail.api.get(base).json()
    changed[member][0]["flows"] = three_kinds("Parcel")[member][0]["flows"]
    toolrail.put(changed).raise_for_status()
    assert [each["tool"] for each in post(toolrail, document, "deploy").json()["failedTests"]] == [name]
    assert post(toolrail, document, "verify", tool="a").status_code == 404
    assert "Parcel" in post(toolrail, document, f"tools/{name}/accept/external").text
    assert post(toolrail, document, "verify", tool=name).json()["passed"]

    left = toolrail.api.delete(f"{base}/tools/{name}").json()
    assert (len(left["tools"]), left.get(member, [])) == (1, [])
    [broken] = post(toolrail, document, "deploy", strict=True).json()["breakingChanges"]
    assert (broken["tool"], broken["kind"], broken["calls"]) == (name, f"{member[:-1]}_removed", 1)


def test_verify_accepts_a_new_result_in_the_right_kind(toolrail):
    document = three_kinds()
    for member in ("tools", "prompts"):
        document[member][0]["tests"] = [{"name": "t", "arguments": {}, "expect": {"text": "the tool"}}]
    document["prompts"][0]["tests"][0]["arguments"] = {"id": "7"}
    path = toolrail.file(document)
    assert ": accepted: prompt:a: t" in toolrail.run("verify", "--accept", path).stdout
    accepted = json.loads(Path(path).read_text())
    assert accepted["tools"] == document["tools"]
    assert accepted["prompts"][0]["tests"][0]["expect"]["content"][1]["role"] == "assistant"


def test_the_panel_shows_content_files_and_messages_and_follows_pins(toolrail, client):
    document = three_kinds(scopes=["read"], apiKey=True)
    toolrail.put(document).raise_for_status()
    typed = {"action": "run", "argument:id": "7"}
    page = panel(client, document, block="prompt:a", **typed)
    assert page.index("<h3>User</h3>") < page.index("Order 7?</pre>") < page.index("<h3>Assistant</h3>")
    assert "<h3>orders://7 · application/json</h3>" in panel(client, document, block="resource:a", **typed)
    assert "HTTP 403" in panel(client, document, block="resource:a", scopes="other", **typed)
    pin = {"output": {"mimeType": "image/png", "data": PIXEL}}
    toolrail.api.put(f"pipelines/{document['slug']}/pins/resource:a/make", json=pin).raise_for_status()
    for fields in ({"block": "resource:a", **typed}, {"action": "open", "wanted": "resource:a"}):
        assert f'<img src="data:image/png;base64,{PIXEL}"' in panel(client, document, **fields)

    def listed(*scopes):
        return {key: len(each) for key, each in post(toolrail, document, "test/tools", scopes=scopes).json().items()}

    assert listed() == {"tools": 1, "resources": 0, "resourceTemplates": 0, "prompts": 0}
    assert listed("read") == {"tools": 1, "resources": 0, "resourceTemplates": 1, "prompts": 1}


def test_a_refused_read_is_tried_again_on_whichever_resource_has_its_uri(toolrail, client):
    document = three_kinds(scopes=["read"], apiKey=True)
    url, key = toolrail.deploy(document), toolrail.key_for(document, scopes=["other"])
    for uri in ("orders://7", "parcels://8"):
        request(url, "resources/read", {"uri": uri}, apikey=key)
    runs = wait_for_runs(toolrail, document, 2)
    document["resources"].append(resource("parcel", "parcels://{id}", transform("text")))
    toolrail.put(document)
    for run, block, value in zip(runs, ("resource:a", "resource:parcel"), "78", strict=True):
        page = panel(client, document, action="repeat", run=run["id"])
        assert f'name="block" value="{block}"' in page
        assert f"\n{value}</textarea>" in page
        assert client.get(f"/runs/{run['id']}/canvas").status_code == 200


@pytest.mark.parametrize("payloads", [True, False])
def test_a_uri_shows_no_more_in_history_than_its_arguments_do(toolrail, payloads):
    document = three_kinds(recordPayloads=payloads)
    url = toolrail.deploy(document)
    for uri in ("orders://ada-77?password=hunter", "parcels://ada-77"):
        request(url, "resources/read", {"uri": uri})
    runs = wait_for_runs(toolrail, document, 2)
    assert "hunter" not in json.dumps(runs)
    assert ("ada-77" in json.dumps(runs)) is payloads
    assert runs[0].get("askedFor") == ("orders://ada-77?password=***" if payloads else None)


def test_secrets_are_followed_into_every_kind(toolrail):
    name, value = f"S_{uuid.uuid4().hex}", uuid.uuid4().hex
    document, tests = three_kinds(), [{"name": "t", "arguments": {"id": value}}]
    document["resources"][0] = resource("a", "d://{id}", transform(f"{{{{ secrets.{name} }}}}"), tests=tests)
    document["disconnected"] = [{"prompt": {"name": "b", "tests": tests}}]
    toolrail.put(document).raise_for_status()
    toolrail.api.put(f"secrets/{name}", json={"value": value}).raise_for_status()
    assert value not in toolrail.api.get(f"pipelines/{document['slug']}").text
    paths = [each["path"] for each in toolrail.put(document).json()["problems"]]
    assert paths == ["resources[0].tests[0]", "disconnected[0].prompt.tests[0]"]
    assert "resource a" in toolrail.api.get("secrets").text
    toolrail.api.delete(f"secrets/{name}").raise_for_status()
