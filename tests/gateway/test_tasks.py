"""Tasks and `get_run_result`: who can follow a run, and for how long. The official suite checks the wire format."""

import pytest

from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.durable import approval, ask
from tests.support.waiting_calls import FORMS, TASKS, Rounds, accept, text_in

AMOUNT = ask("amount", schema=schema("n", n="integer"))


@pytest.fixture(scope="module")
def document(toolrail):
    approvers = [toolrail.add_person("editor")]
    if_large = approval(approvers=approvers) | {"when": "args.large"}
    expiring = approval(approvers=approvers, expiresInSeconds=1) | {"continueOnError": True}
    return pipeline(
        tool("t", AMOUNT, background=True),
        tool("approved", if_large, transform("Paid."), inputSchema=schema(large="boolean")),
        tool("then_asks", expiring, AMOUNT),
        apiKey=True,
    )


@pytest.fixture(scope="module")
def client(toolrail, document):
    return Rounds(toolrail.deploy(document), FORMS | TASKS, toolrail.key_for(document))


def test_a_task_takes_only_an_answer_that_fits_and_only_the_first(client):
    task = client.call()
    assert list(client.task_once(task, "input_required")["inputRequests"]) == ["amount"]
    acks = [
        client.send("tasks/update", taskId=task["taskId"], inputResponses={"amount": accept(n=n)}) for n in ("x", 1, 2)
    ]
    assert [each.get("code") for each in acks] == [-32602, None, None]
    assert client.task_once(task, "completed")["result"]["structuredContent"] == {"n": 1}


def test_an_approval_makes_a_task_only_when_it_is_reached_and_only_its_caller_has_it(toolrail, document, client):
    assert text_in(client.call("approved", large=False)) == "Paid."
    task, stranger = client.call("approved", large=True), Rounds(client.url, TASKS, toolrail.key_for(document))
    for method in ("tasks/get", "tasks/update", "tasks/cancel"):
        assert stranger.send(method, taskId=task["taskId"], inputResponses={})["code"] == -32602
    assert text_in(stranger.call("get_run_result", runId=task["taskId"])).startswith("not_found")
    assert client.task_once(task, "working")["statusMessage"] == "Waiting for someone to approve it."
    client.send("tasks/cancel", taskId=task["taskId"])
    client.task_once(task, "cancelled")
    assert text_in(client.call("get_run_result", runId=task["taskId"])).startswith("cancelled")


def test_get_run_result_waits_and_puts_an_ask_that_follows_an_approval(client):
    run_id = client.call("then_asks")["taskId"]
    asked = client.call("get_run_result", runId=run_id)
    assert text_in(client.answer(asked, {"amount": accept(n=4)}, "get_run_result", runId=run_id)) == '{"n":4}'


def test_a_run_can_be_fetched_after_its_tool_has_gone_and_ahead_of_the_default_route(toolrail):
    document = pipeline(
        tool("t", step("wait", ms=1), transform("Old."), background=True), default_route=[transform("?")]
    )
    client = Rounds(toolrail.deploy(document), TASKS)
    assert [each["name"] for each in client.send("tools/list")["tools"]] == ["t", "get_run_result"]
    task = client.call()
    assert text_in(client.call("get_run_result")).startswith("invalid_arguments")
    toolrail.deploy(document | {"tools": []})
    assert [each["name"] for each in client.send("tools/list")["tools"]] == ["get_run_result"]
    assert text_in(client.call("get_run_result", runId=task["taskId"])) == "Old."
    assert text_in(client.task_once(task, "completed")["result"]) == "Old."
    assert text_in(client.call("get_run_result", runId="another server's")).startswith("not_found")
