"""Tests of tools that wait, through the panel's requests and the API."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.documents import container, pipeline, schema, step, tool, transform
from tests.support.durable import approval, ask
from tests.support.installation import plain_client
from tests.support.models import model_api
from tests.support.processes import wait_until
from tests.support.upstream import web_server
from tests.support.web import submit
from tests.testing.test_panel import Panel

DAY_MS = 86_400_000
ACCEPTED = {"outcome": "accepted"}
DONE = transform("done", "done")


@pytest.fixture
def server():
    with web_server() as running:
        running.pages["/pay"] = running.pages["/mail"] = lambda request: {"ok": True}
        yield running


def post(server, name, **settings):
    return step("http", name, method="POST", url=f"{server.url}/{name}", **settings)


def paths(server):
    return [request.path for request in server.requests]


def ids_in(page):
    return re.search(r'id="test-waiting"[^>]* data-run="([^"]+)"', page)[1], re.findall(
        r'data-question="([^"]+)"', page
    )


def start(toolrail, *steps, **keys):
    """Returns a function that posts a test of the tool to the API."""
    toolrail.put(document := pipeline(tool("t", *steps, **keys))).raise_for_status()

    def test(**body):
        return toolrail.api.post(f"{test.url}/test", json={"tool": "t", **body}).json()

    test.url, test.document = f"pipelines/{document['slug']}", document
    return test


def test_an_answer_counts_once_and_its_link_asks_nothing_of_an_approver(toolrail, browser_of_admin, server):
    steps = approval("boss", [post(server, "mail", text="{{ message.url }}")]), post(server, "pay")
    panel = Panel(toolrail, browser_of_admin, pipeline(tool("t", *steps)))
    run, [question] = ids_in(panel.send("run"))
    with plain_client() as stranger:
        assert "This was a test" in stranger.get(server.requests[0].body.decode()).text
    assert toolrail.api.get("approvals").json()["results"] == []
    wait_until(lambda: toolrail.api.get(f"runs/{run}").json().get("status") == "waiting")
    assert "run-ok" in panel.send("answer", run=run, question=question, outcome="accepted")
    assert "no longer waiting" in panel.send("answer", run=run, question=question, outcome="accepted")
    assert paths(server) == ["/mail", "/pay"]
    wait_until(lambda: toolrail.api.get(f"runs/{run}").json()["status"] == "ok")


def test_a_step_that_was_pinned_while_the_test_waited_does_not_run(toolrail, server):
    test = start(toolrail, ask("q"), post(server, "pay"))
    run = test()["id"]
    toolrail.api.put(f"{test.url}/pins/tool:t/pay", json={"output": 1}).raise_for_status()
    assert "has changed since this test began" in str(test(run=run, answers={"q": ACCEPTED}))
    assert paths(server) == []


def test_pins_hold_across_a_wait_and_a_pinned_approval_asks_nobody(toolrail, server):
    steps = post(server, "pay"), approval("boss", [post(server, "mail")]), ask("q")
    test = start(toolrail, *steps, transform("{{ steps.pay.n }} {{ steps.boss.by }}"))
    for name, output in {"pay": {"n": 7}, "boss": {"by": "ann"}}.items():
        toolrail.api.put(f"{test.url}/pins/tool:t/{name}", json={"output": output}).raise_for_status()
    assert test(answers={"q": ACCEPTED})["reply"]["content"][0]["text"] == "7 ann"
    assert paths(server) == []


def test_the_api_says_which_answer_is_missing_and_goes_on_from_there(toolrail, server):
    test = start(toolrail, post(server, "pay"), ask("q", schema=schema(n="integer")), idempotencyKey="args")
    first = test(answers={"q": ACCEPTED | {"fields": {"n": "two"}}})
    assert (first["status"], first["questions"][0]["text"]) == ("waiting", "Go ahead?")
    assert first["missing"][0].startswith("The step q needs an answer. The answer does not fit the form.")
    assert test(run=first["id"], answers={"q": ACCEPTED | {"fields": {"n": 2}}})["reply"]["structuredContent"] == {
        "n": 2
    }
    assert test(answers={"q": {"outcome": "expired"}})["error"]["code"] == "expired"
    assert paths(server) == ["/pay", "/pay"]  # The key is not taken.
    assert "outcome" in str(test(answers={"q": {"outcome": "maybe"}})["answers"])


def test_skipped_time_counts_towards_the_tool_s_timeout_once(toolrail):
    both = container("parallel", "both", {}, a=[step("wait", "one", ms=DAY_MS)], b=[step("wait", "two", ms=2 * DAY_MS)])
    steps = both, step("wait", "three", ms=DAY_MS), DONE
    test = start(toolrail, *steps, background=True, timeoutMs=3 * DAY_MS + 60_000)
    assert test()["missing"][0].startswith("The step one waits until 20")
    assert test(skipWaits=True)["status"] == "ok"
    test = start(toolrail, *steps, background=True, timeoutMs=3 * DAY_MS - 60_000)
    assert test(skipWaits=True)["error"]["code"] == "timeout"
    assert "within 20 ms" in start(toolrail, step("wait", ms=4000), timeoutMs=20)()["error"]["message"]


def test_stopping_a_test_that_waits_runs_its_on_exception(toolrail, browser_of_admin, server):
    waits = tool("t", ask("first"), ask("second"))
    waits["flows"]["onException"] = [post(server, "mail")]
    panel = Panel(toolrail, browser_of_admin, pipeline(waits))
    run, [question] = ids_in(panel.send("run"))
    assert "second</code> asks" in panel.send("answer", run=run, question=question, outcome="accepted")
    assert "run-cancelled" in panel.send("end", run=run)
    assert paths(server) == ["/mail"]


def test_a_test_is_saved_with_its_answers_and_recorded_again_with_them(toolrail, server):
    steps = [approval("boss", [post(server, "mail", text="{{ message.url }}")]), step("wait", ms=DAY_MS)]
    test = start(toolrail, *steps, transform("{{ steps.boss.by }}"), background=True)
    run = test(answers={"boss": ACCEPTED | {"by": "ann"}}, skipWaits=True)["id"]
    toolrail.api.post(f"{test.url}/tests", json={"run": run, "name": "n"}).raise_for_status()

    def record_again(change):
        draft = toolrail.api.get(test.url).json()
        change(draft["tools"][0]["flows"]["onProcess"])
        toolrail.put(draft).raise_for_status()
        assert not toolrail.api.post(f"{test.url}/verify", json={}).json()["passed"]
        return toolrail.api.post(f"{test.url}/tools/t/record/n", json={"allowWrites": True})

    record_again(lambda flow: flow[0]["with"].update(title="Other")).raise_for_status()
    assert toolrail.api.post(f"{test.url}/verify", json={}).json()["passed"]
    assert "The step new needs an answer" in record_again(lambda flow: flow.insert(0, ask("new"))).text


def test_in_chat_the_person_answers_and_approves_and_no_inbox_has_it(toolrail, browser_of_admin, server):
    notify = [post(server, "mail", text="{{ message.url }}")]
    steps = ask("q", schema=schema(reason="string")), approval("boss", notify, approvers=["admin"])
    toolrail.deploy(document := pipeline(tool("t", *steps, transform("{{ steps.q.reason }} {{ steps.boss.by }}"))))

    def chat(action, **fields):
        url = f"/pipelines/{document['slug']}/chat"
        return submit(browser_of_admin, url, action=action, ticket="k", **fields).raise_for_status().text

    def question(text):
        wait_until(lambda: text in chat("questions"))
        return re.search(r'data-question="([^"]+)"', chat("questions"))[1]

    with model_api("openai") as model, ThreadPoolExecutor(1) as pool:
        toolrail.api.post("models", json={"model": "small", "baseUrl": model.base_url}).raise_for_status()
        model.will([("t", {})], "Done.")
        turn = pool.submit(chat, "say", message="Refund it.")
        asked = question("Go ahead?")
        chat("answer", question=asked, outcome="accepted", **{f"q-{asked}-reason": "torn"})
        asked = question("Agree?")
        assert toolrail.api.get("approvals").json()["results"] == []
        chat("answer", question=asked, outcome="accepted")
        assert "You approved: <bdi>Agree?" in turn.result()
        assert (len(model.bodies), model.results) == (2, ["torn admin"])
    assert server.requests[0].body.decode() == f"{toolrail.builder}/test-approval/{document['slug']}"
    assert "approved in Chat" in toolrail.api.get("audit").text

    [run] = toolrail.api.get("runs", params={"pipeline": document["slug"], "tool": "t"}).json()["results"]
    saved = toolrail.api.post(f"pipelines/{document['slug']}/tests", json={"run": run["id"]}).json()["test"]
    assert [each["answer"] for each in saved["recorded"][:2]] == [
        ACCEPTED | {"fields": {"reason": "torn"}},
        ACCEPTED | {"by": "admin"},
    ]
