"""A durable run whose step follows a remote tool's task."""

import time

import pytest

from runtime.access.caller import Caller
from runtime.durable.call import Waiting
from runtime.history.details import detail_of
from runtime.history.idle import idle_spans
from runtime.steps.base import StepError
from tests.support.clients import MODERN
from tests.support.documents import container, step, throw
from tests.support.durable import MemoryRun, ask
from tests.support.task_server import WORKING, completed, task_server

PAY = step("callMcpTool", "pay", server="remote", tool="pay")
MINUTE_MS = 60_000


@pytest.fixture(scope="module")
def remote():
    with task_server(MODERN) as server:
        yield server


def test_it_leaves_memory_between_polls_and_calls_once(engine, remote):
    run = MemoryRun(engine, remote.will(WORKING, WORKING, completed(), poll_ms=MINUTE_MS), PAY, background=True)
    for _ in range(2):
        assert run.advance().wake_at == pytest.approx(time.time() + 60, abs=30)
        assert run.statuses["pay"] == "waiting"
    ending = run.advance()
    assert (ending.failure, ending.result.structured["text"], ending.has_written) == (None, "Paid.", True)
    assert remote.seen == ["call", "get", "get", "get"]


def test_a_process_that_loses_the_run_leaves_the_task_to_the_next(engine, remote):
    run = MemoryRun(engine, remote.will(WORKING), PAY, background=True)

    def lose_it_once_the_task_is_stored(call):
        if any(b"task-1" in page for page in run.pages):
            call.abandon()
        else:
            call.task.get_loop().call_later(0.01, lose_it_once_the_task_is_stored, call)

    run.on_start = lose_it_once_the_task_is_stored
    assert run.advance() is None
    run.on_start, remote.states = lambda call: None, [completed()]
    assert run.advance().result.structured["text"] == "Paid."
    assert (remote.seen.count("call"), remote.seen.count("cancel")) == (1, 0)


@pytest.mark.parametrize(("tool", "is_unknown"), [("pay", True), ("report", False)])
def test_cancelling_a_waiting_run_cancels_its_task(engine, remote, tool, is_unknown):
    call = step("callMcpTool", server="remote", tool=tool)
    run = MemoryRun(engine, remote.will(WORKING, poll_ms=MINUTE_MS), call, background=True)
    run.advance()
    ending = run.advance(StepError("cancelled", "Stopped."))
    assert (ending.was_cancelled, ending.failure.details.get("outcomeUnknown", False)) == (True, is_unknown)
    assert remote.seen == ["call", "get", "cancel"]


def test_a_task_is_cancelled_once_when_another_branch_fails(engine, remote):
    both = container("parallel", None, {}, left=[PAY], right=[ask("first"), throw()]) | {"continueOnError": True}
    run = MemoryRun(engine, remote.will(WORKING, poll_ms=MINUTE_MS), both, ask("last"), background=True)
    assert isinstance(run.advance(), Waiting)
    assert "cancel" not in remote.seen
    run.finish()
    assert (remote.seen.count("call"), remote.seen.count("cancel")) == (1, 1)


@pytest.mark.parametrize("poll_ms", [1, MINUTE_MS])
def test_following_a_task_counts_as_waiting(engine, remote, poll_ms):
    run = MemoryRun(engine, remote.will(WORKING, completed(), poll_ms=poll_ms), PAY, background=True)
    run.finish()
    *_, pay = steps = detail_of(run.call, Caller(), with_payloads=False)["steps"]
    end = pay["startMs"] + pay["durationMs"]
    [(waited_from, waited_until)] = [span for span in idle_spans(steps, end, 0.01) if span[1] > pay["startMs"]]
    assert pay["startMs"] < waited_from < waited_until == pytest.approx(end, abs=0.01)
