"""A request that waits for its run: its answer, and what a hang-up, a stop and an outage do. The runs are scripted."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import jsonschema
import pytest

from runtime.access.caller import Caller
from runtime.engine.results import Result, text_block
from runtime.gateway import run_watch
from runtime.gateway.admission import Admission, AdmissionPolicy
from runtime.operations import run_result
from runtime.outbound.mcp.tasks import ASK_AGAIN, MUST_OPEN_LINK, NO_SUCH_RUN
from tests.support.clients import LEGACY, MODERN, official_client, request_for
from tests.support.documents import pipeline, schema, tool, transform
from tests.support.durable import approval, ask
from tests.support.engine import Engine
from tests.support.installation import plain_client
from tests.support.memory_gateway import gateway_for
from tests.support.processes import wait_until
from tests.support.waiting_calls import FORMS, TASKS, Rounds, ScriptedRuns, listening, open_question, text_in

PAID = {"status": "finished", "questions": (), "result": Result([text_block({"paid": 1})], {"paid": 1})}
STRICT = schema("paid", paid="integer") | {"additionalProperties": False}
KEYED = tool("t", transform(1), idempotencyKey="args.id", inputSchema=schema("id", id="integer"))


@pytest.fixture
def serve():
    with Engine() as engine, ExitStack() as stack:

        def serve(served, *questions, **trigger):
            runs = ScriptedRuns(*map(open_question, questions))
            gateway = gateway_for(pipeline(served, **trigger), engine.environment, runs=runs)
            return SimpleNamespace(runs=runs, gateway=gateway, url=stack.enter_context(listening(gateway)))

        yield serve


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(run_result, "WAIT_SECONDS", 0.05)


def calling_as(monkeypatch, caller):
    async def admit(policy, slug, request):
        release = policy.catalog.snapshot.releases[slug]
        environment = policy.catalog.snapshot.blank.for_caller(caller())
        return Admission(release, release.server, policy.resource(slug, release), environment, request.is_modern)

    monkeypatch.setattr(AdmissionPolicy, "admit", admit)


@pytest.mark.parametrize(("era", "portable"), [(LEGACY, True), (MODERN, False)])
def test_the_waiting_answer_passes_the_official_clients_check(serve, impatient, era, portable):
    server = serve(tool("t", approval(), outputSchema=STRICT), "approval", portableSchemas=portable)
    with official_client(server.url, era) as client:
        assert [each.name for each in client.tools()] == ["t", "get_run_result"]
        for waiting in (client.call("t"), client.call("get_run_result", {"runId": "run-1"})):
            assert not waiting.is_error
            assert waiting.content[0].text.startswith(
                '{"status":"waiting","runId":"run-1","next":"Not done yet: it is w'
            )
        server.runs.move(**PAID)
        assert client.call("get_run_result", {"runId": "run-1"}).structured_content == {"paid": 1}
        assert client.call("t").structured_content == {"paid": 1}
    assert server.runs.cancels == []


def test_an_output_schema_keeps_its_meaning_beside_the_waiting_answer():
    tree = {"$id": "https://example.com/tree", "$defs": {"size": {"$anchor": "size", "type": "integer"}}}
    tree |= schema("size", size={"$ref": "#size"}, child={"$ref": "#"}, twin={"$ref": "#/properties/size"})
    fits = jsonschema.Draft202012Validator(run_result.or_waiting(tree)).is_valid
    waiting = run_result.waiting_result("1", [{"url": "u"}], ()).structured
    assert fits(waiting)
    assert fits({"size": 1, "twin": 1, "child": {"size": 2}})
    assert not any(map(fits, [{}, {"size": "1"}, {"size": 1, "twin": "1"}, {"size": 1, "child": waiting}]))


def test_a_person_whose_client_shows_no_forms_is_given_a_link_at_once(serve, monkeypatch):
    calling_as(monkeypatch, lambda: Caller(known_id="person:1"))
    server = serve(tool("t", ask()), "ask", signIn=True)
    link = {"message": "Go ahead?", "url": "http://127.0.0.1/auth/approvals/ask-1"}
    assert json.loads(text_in(Rounds(server.url, {}).call()))["questions"] == [link]
    assert server.runs.started[0].can_ask
    assert Rounds(server.url, TASKS).send("tasks/get", taskId="run-1")["statusMessage"] == MUST_OPEN_LINK + link["url"]


def test_a_client_without_forms_that_joins_a_run_with_a_question_is_told_why_it_cannot_go_on(serve):
    server = serve(KEYED | {"flows": tool("t", ask())["flows"]}, "ask")
    assert text_in(Rounds(server.url, {}).call(id=1)).startswith("cannot_ask: An earlier call is under way")


def test_a_caller_who_has_lost_the_tools_scopes_cannot_follow_its_run(serve, monkeypatch):
    calling_as(monkeypatch, lambda: Caller(scopes=frozenset({"read"})))
    server = serve(tool("t", approval()))
    server.runs.move(**PAID, scopes=("pay",))
    client = Rounds(server.url, TASKS)
    refused = [client.call("get_run_result", runId="run-1"), client.send("tasks/get", taskId="run-1")]
    assert [each["code"] for each in refused] == [403, 403]


@contextmanager
def open_call(server, monkeypatch):
    """Hangs up at the end, and waits until the gateway has dealt with that."""
    monkeypatch.setattr(run_watch, "KEEP_ALIVE_SECONDS", 0.02)
    with plain_client() as http, http.stream("POST", server.url, **request_for("tools/call", {"name": "t"})):
        yield
    wait_until(lambda: not server.gateway.capacity.standby.taken)
    Rounds(server.url).send("tools/list")


@pytest.mark.parametrize(
    ("must_finish", "is_joined", "cancels"),
    [(False, False, ["The client disconnected."]), (True, False, []), (False, True, [])],
)
def test_a_hang_up_cancels_a_run_that_nobody_else_wants(serve, monkeypatch, must_finish, is_joined, cancels):
    server = serve(tool("t", approval(), finishOnDisconnect=must_finish), "approval")
    with open_call(server, monkeypatch):
        assert (server.gateway.capacity.taken, server.gateway.capacity.standby.taken) == (0, 1)
        server.runs.run = replace(server.runs.run, is_joined=is_joined)
    assert server.runs.cancels == cancels


@pytest.mark.parametrize(
    ("served", "arguments", "text"),
    [(tool("t", approval()), {}, '{"status":"waiting"'), (KEYED, {"id": 1}, "Repeat the call with the same arguments")],
)
def test_a_process_that_stops_answers_at_once_with_a_way_back(serve, served, arguments, text):
    server = serve(served)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(Rounds(server.url).call, **arguments)
        wait_until(lambda: server.runs.waiters)
        server.gateway.shutdown.begin_grace()
        assert text in (said := text_in(answer.result(10)))
    assert said.startswith(ASK_AGAIN) == (served is KEYED), "our own client goes by these words"
    assert server.runs.cancels == []


def test_an_outage_refuses_new_requests_and_keeps_one_whose_run_has_begun(serve, monkeypatch):
    monkeypatch.setattr(run_watch, "RETRY_SECONDS", 0.01)
    server = serve(tool("t", ask()))
    client = Rounds(server.url, FORMS | TASKS)
    with ThreadPoolExecutor(1) as pool:
        begun = pool.submit(client.call)
        wait_until(lambda: server.runs.waiters)
        server.runs.is_down = True
        assert "nothing was done" in text_in(client.call())
        assert text_in(client.call("get_run_result", runId="run-1")).startswith(ASK_AGAIN)
        assert "The task is kept" in client.send("tasks/get", taskId="run-1")["message"]
        server.runs.is_down = False
        assert text_in(client.call("get_run_result", runId="run-2")).startswith(NO_SUCH_RUN)
        server.runs.move(**PAID)
        assert text_in(begun.result(10)) == '{"paid":1}'


def test_answering_and_coming_back_use_up_no_call(serve):
    client = Rounds((server := serve(tool("t", ask()), "ask", rateLimitPerMinute=1)).url)
    asked = client.call()
    server.runs.move(**PAID)
    assert text_in(client.answer(asked, {})) == text_in(client.call("get_run_result", runId="run-1")) == '{"paid":1}'
    assert [each["code"] for each in (client.call(), client.call("get_run_result", runId="run-1"))] == [429, 429]
