"""An older client's cancel that lands on another process than its call."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.cancelling import call, cancel, new_session, was_cancelled
from tests.support.documents import pipeline, step, tool, transform
from tests.support.durable import ask
from tests.support.history import wait_for_runs
from tests.support.installation import Installation
from tests.support.processes import wait_until
from tests.support.topology import metric
from tests.support.upstream import web_server
from tests.support.waiting_calls import Rounds, accept, respond, streamed_call, text_in

CALLS = 8


@pytest.fixture
def upstream():
    with web_server() as server:
        server.pages |= {"/began": {}, "/pay": {}}
        yield server


def paying(upstream, first="GET"):
    began, pay = (
        step("http", method=first, url=f"{upstream.url}/began"),
        step("http", method="POST", url=f"{upstream.url}/pay"),
    )
    return pipeline(tool("t", began, step("wait", ms=2000), pay))


def at_each(topology, document):
    topology.deploy(document)
    return [f"{replica.external}/mcp/{document['slug']}" for replica in topology.replicas]


def assert_only_the_call_that_is_not_cancelled_pays(upstream, call_at, cancel_at):
    """All the clients use the same request id."""
    sessions = [new_session() for _ in range(CALLS)]
    with ThreadPoolExecutor(CALLS) as pool:
        answers = [pool.submit(call, call_at, session) for session in sessions]
        wait_until(lambda: len(upstream.requests) >= CALLS)
        for session in sessions[1:]:
            cancel(cancel_at, session)
    assert [request.path for request in upstream.requests].count("/pay") == 1
    assert [was_cancelled(answer.result()) for answer in answers] == [False] + [True] * (CALLS - 1)


@contextmanager
def without(topology, service):
    def wait_for(state):
        wait_until(
            lambda: {metric(each, "toolrail_reachable", service=service) for each in topology.replicas} == {state}
        )

    server = topology.redis if service == "redis" else topology.postgres
    server.stop()
    try:
        wait_for(0)
        yield
    finally:
        server.start()
        wait_for(1)


def test_a_flow_that_waits_and_then_posts_is_stopped_from_another_replica(topology, upstream):
    document = paying(upstream)
    assert_only_the_call_that_is_not_cancelled_pays(upstream, *at_each(topology, document))
    statuses = sorted(run["status"] for run in wait_for_runs(topology.builder, document, CALLS))
    assert statuses == ["cancelled"] * (CALLS - 1) + ["ok"]


@pytest.mark.parametrize("service", ["database", "redis"])
def test_it_is_stopped_while_either_store_is_down(topology, upstream, service):
    urls = at_each(topology, paying(upstream))
    with without(topology, service):
        assert_only_the_call_that_is_not_cancelled_pays(upstream, *urls)


def test_a_cancel_that_reaches_another_replica_first_still_stops_the_call(topology, upstream):
    (one, other), session = at_each(topology, paying(upstream)), new_session()
    cancel(other, session)
    assert was_cancelled(call(one, session))
    assert "/pay" not in [request.path for request in upstream.requests]


def test_the_answer_says_when_the_call_had_already_written(topology, upstream):
    one, other = at_each(topology, paying(upstream, first="POST"))
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(call, one, {})
        wait_until(lambda: upstream.requests)
        cancel(other, {})
    assert answer.result()["error"]["message"].startswith("The outcome is unknown")


def test_the_answer_to_a_question_may_reach_another_replica_too(topology):
    document = pipeline(tool("t", ask("sure"), transform("Paid.")), apiKey=True)
    topology.builder.put(document).raise_for_status()
    key = topology.builder.key_for(document)
    one, other = at_each(topology, document)
    asked = Rounds(one, key=key).call()
    assert text_in(Rounds(other, key=key).answer(asked, {"sure": accept()})) == "Paid."
    stream = streamed_call(one, key, "t")
    assert respond(other, next(stream), next(stream), accept()) == 202
    assert [text_in(each["result"]) for each in stream] == ["Paid."]


def test_it_is_stopped_among_uvicorns_workers_on_sqlite_with_no_redis(tmp_path, upstream):
    toolrail, document = Installation(tmp_path, TOOLRAIL_EGRESS_ALLOW="127.0.0.1"), paying(upstream)
    toolrail.migrated().run("apply", toolrail.file(document))
    url = f"{toolrail.external}/mcp/{document['slug']}"
    with toolrail.under_uvicorn("external", workers=2):
        assert_only_the_call_that_is_not_cancelled_pays(upstream, url, url)
    assert "Traceback" not in toolrail.log
