"""Remote tools that ask for something, or that answer with a task."""

import asyncio
import json
from dataclasses import replace

import pytest
from mcp.shared.exceptions import MCPError

from runtime.outbound.mcp.tasks import NO_SUCH_RUN
from runtime.steps.waiting import Answer
from tests.support.clients import LEGACY, MODERN
from tests.support.documents import container, step, transform
from tests.support.mcp_servers import connect, listed, received, scripted, serving
from tests.support.task_server import FORM, WORKING, asking, completed, said, task_server
from tests.support.upstream import JSON

UNKNOWN = "The outcome is unknown"
WAITING = said(json.dumps({"status": "waiting", "runId": "r1"}))


@pytest.fixture(scope="module")
def servers():
    with task_server(MODERN) as newer, task_server(LEGACY) as older:
        yield {MODERN: newer, LEGACY: older}


@pytest.fixture
def remote(servers):
    return servers[MODERN]


class Person:
    def __init__(self):
        self.asked, self.says, self.takes = [], Answer("accepted", {"name": "Ann"}), 0

    async def answer(self, question, asker):
        self.asked.append((asker, question.text, question.schema))
        await asyncio.sleep(self.takes)
        return self.says

    async def wait_for_task(self, task, seconds):
        return False


@pytest.fixture
def person(engine, monkeypatch):
    monkeypatch.setattr(engine, "environment", replace(engine.environment, attendant=(person := Person())))
    return person


def use(tool, name=None, **arguments):
    return step("callMcpTool", name, server="remote", tool=tool, arguments=arguments)


def test_a_task_is_followed_to_its_result(engine, remote):
    output = engine.output(remote.will(WORKING, completed(structuredContent={"paid": 5})), use("pay"))
    assert (output["text"], output["structured"], remote.seen) == ("Paid.", {"paid": 5}, ["call", "get", "get"])
    assert remote.capabilities == {"extensions": {"io.modelcontextprotocol/tasks": {}}}


@pytest.mark.parametrize(
    ("state", "words", "is_unknown", "has_content"),
    [
        (completed("No funds.", isError=True), "No funds.", False, True),
        ({"status": "failed", "error": {"code": -32603, "message": "Broke."}}, "task failed. Broke.", False, False),
        ({"status": "cancelled"}, "cancelled on its server", True, False),
        ({"status": "completed"}, "gives no result", True, False),
        (MCPError(-32602, "No such task"), "No such task", True, False),
    ],
)
def test_a_task_that_ends_badly_is_not_repeated(engine, remote, state, words, is_unknown, has_content):
    error = engine.failure(remote.will(state), container("retry", None, {"delayMs": 0}, attempt=[use("pay")]))
    assert (error.code, words in error.message, remote.seen.count("call")) == ("mcp_tool_error", True, 1)
    assert (error.message.startswith(UNKNOWN), "content" in error.details) == (is_unknown, has_content)


def test_a_poll_that_fails_for_the_moment_is_made_again(engine, remote, person):
    assert engine.output(remote.will(MCPError(-32603, "Busy"), completed()), use("pay"))["text"] == "Paid."


@pytest.mark.parametrize(("tool", "is_unknown"), [("pay", True), ("report", False)])
def test_a_task_is_cancelled_when_time_runs_out(engine, remote, tool, is_unknown):
    error = engine.failure(remote.will(WORKING, poll_ms=60_000), use(tool), trigger={"timeoutMs": 2000})
    assert (error.code, error.message.startswith(UNKNOWN)) == ("timeout", is_unknown)
    assert remote.seen[:3] == ["call", "get", "cancel"]


def test_a_task_that_finished_before_it_could_be_cancelled_gives_its_result(engine, remote):
    connecting = remote.will(WORKING, poll_ms=60_000, once_cancelled=completed())
    assert engine.output(connecting, use("pay"), trigger={"timeoutMs": 3000})["text"] == "Paid."


def test_a_task_s_result_keeps_its_digits(engine, upstream):
    complete = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    task = {"taskId": "t", "status": "completed"}

    def get(request):
        result = task | complete | {"result": {"content": [], "structuredContent": {"total": "N"}}}
        text = json.dumps({"jsonrpc": "2.0", "id": json.loads(request.body)["id"], "result": result})
        return 200, JSON, text.replace('"N"', "12345678901234567.89").encode()

    upstream.pages["/"] = scripted(
        server_discover=lambda _: complete | {"supportedVersions": [MODERN], "capabilities": {"tools": {}}},
        tools_call=lambda _: task | {"resultType": "task"},
        tasks_get=get,
    )
    flow = connect(f"{upstream.url}/"), use("pay"), transform("Is {{ message.structured.total }}")
    assert engine.output(*flow) == "Is 12345678901234567.89"


def test_an_agent_gets_a_task_s_result(engine, remote, model):
    model.will([("pay", {})], "Done.")
    engine.output(remote.will(WORKING, completed()), model.step())
    assert model.results == ["Paid."]


def test_a_toolrail_s_waiting_answer_is_followed(engine, upstream):
    answers = iter([WAITING, said("Paid.")])
    connecting = serving(upstream, listed("pay"), listed("get_run_result"), answer=lambda _: next(answers))
    assert engine.output(connecting, use("pay"))["text"] == "Paid."
    assert [(call["name"], call["arguments"]) for call in received(upstream)][1] == ("get_run_result", {"runId": "r1"})


@pytest.mark.parametrize(
    ("then", "words"),
    [
        (said(f"{NO_SUCH_RUN} Check the id.", isError=True), "no longer knows"),
        (said(json.dumps({"status": "waiting", "runId": "r1", "questions": [{"url": "/"}]})), "nobody to put it to"),
    ],
)
def test_a_waiting_run_that_cannot_be_followed_has_an_unknown_outcome(engine, upstream, then, words):
    answers = iter([WAITING, then])
    connecting = serving(upstream, listed("pay"), listed("get_run_result"), answer=lambda _: next(answers))
    error = engine.failure(connecting, use("pay"))
    assert (words in error.message, error.details) == (True, {"outcomeUnknown": True})


def test_the_same_words_from_another_kind_of_server_are_its_result(engine, upstream):
    assert engine.output(serving(upstream, listed("pay"), answer=WAITING), use("pay"))["content"] == WAITING["content"]


@pytest.mark.parametrize("era", [MODERN, LEGACY])
@pytest.mark.parametrize(
    ("need", "cause"),
    [("form", "nobody to put it to"), ("url", "open a page"), ("sampling", "model"), ("roots", "folders")],
)
def test_with_nobody_at_hand_a_request_fails_with_its_cause(engine, servers, era, need, cause):
    error = engine.failure(servers[era].will(), use("ask", **{"for": need}))
    assert (error.code, cause in error.message, error.details) == ("mcp_tool_error", True, {})
    assert servers[era].seen == ["call"]


@pytest.mark.parametrize(("need", "cause"), [("elicitation", "nobody to put it to"), ("sampling", "client's model")])
def test_a_server_that_insists_on_a_capability_fails_with_the_cause(engine, remote, need, cause):
    assert cause in engine.failure(remote.will(), use("insist", **{need: {}})).message


def test_a_task_that_asks_is_cancelled_if_nobody_is_at_hand(engine, remote):
    error = engine.failure(remote.will(asking("form")), use("pay"))
    assert ('It asked: "Who?"' in error.message, remote.seen) == (True, ["call", "get", "cancel"])


def test_a_model_is_never_asked_in_the_person_s_place(engine, remote, model):
    model.will([("ask", {})], "I cannot.")
    engine.output(remote.will(), model.step())
    assert ("nobody to put it to" in model.results[0], remote.seen) == (True, ["call"])


@pytest.mark.parametrize("era", [MODERN, LEGACY])
@pytest.mark.parametrize(("outcome", "text"), [("accepted", "accept {'name': 'Ann'}"), ("declined", "decline None")])
def test_a_person_at_hand_answers(engine, servers, person, era, outcome, text):
    person.says = replace(person.says, outcome=outcome)
    assert engine.output(servers[era].will(), use("ask"))["text"] == text
    assert (person.asked, servers[era].capabilities["elicitation"]) == ([("remote.ask", "Who?", FORM)], {"form": {}})


@pytest.mark.parametrize("era", [MODERN, LEGACY])
def test_a_question_that_expires_is_not_answered(engine, servers, person, era):
    person.says = Answer("expired")
    assert "not answered in time" in engine.failure(servers[era].will(), use("ask")).message


def test_a_task_s_question_is_put_once_though_it_is_listed_again(engine, remote, person):
    assert engine.output(remote.will(asking("form"), asking("form"), completed()), use("pay"))["text"] == "Paid."
    assert remote.seen == ["call", "get", {"who": {"action": "accept", "content": {"name": "Ann"}}}, "get", "get"]


@pytest.mark.parametrize("era", [MODERN, LEGACY])
def test_a_person_s_time_does_not_count_against_an_agent_s_tool(engine, servers, person, model, era):
    person.takes = 1.1
    model.will([("ask", {})], "Done.")
    engine.output(servers[era].will(), model.step(toolTimeoutMs=1000))
    assert model.results == ["accept {'name': 'Ann'}"]
