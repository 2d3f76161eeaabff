"""What a run keeps, and does not repeat, when it waits or its process dies."""

import time

import pytest

from runtime.durable import call as durable_call
from runtime.durable.call import Finished
from runtime.operations.tools import tool_operation
from runtime.steps.base import StepError
from tests.support.clients import MODERN
from tests.support.documents import container, pipeline, schema, step, throw, tool, transform
from tests.support.durable import MemoryRun, approval, ask
from tests.support.engine import Engine, plan_of, problems_of, step_problems, text_of
from tests.support.mcp_servers import connect, mcp_server
from tests.support.sql import sql, transaction, write
from tests.support.upstream import web_server

DAY_MS = 86_400_000


@pytest.fixture(scope="module")
def server():
    with web_server() as server:
        yield server


@pytest.fixture
def api(server):
    server.requests.clear()
    server.pages = {"/pay": {"paid": True}, "/read": {"total": 5}}
    return server


@pytest.fixture
def engine(api, tmp_path):
    (tmp_path / "shop.db").touch()
    secrets = {"DB": f"sqlite:///{tmp_path}/shop.db", "KEY": "the-first-long-secret", "PIN": "4711"}
    with Engine({"api": api.url, "limit": "100"}, secrets) as engine:
        yield engine


def pay(name="pay", options=None, **settings):
    return step("http", name, options, method="POST", url="{{ vars.api }}/pay", **settings)


def sent(api):
    return [f"{request.method} {request.path}" for request in api.requests]


def later(monkeypatch, seconds):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + seconds)


def test_a_run_goes_on_after_each_answer_and_repeats_nothing(engine, api):
    mail = step("http", method="POST", url="{{ vars.api }}/read", json="{{ message.url }}")
    run = MemoryRun(
        engine,
        step("http", "order", url="{{ vars.api }}/read"),
        ask("why", schema=schema("reason", reason="string")),
        approval("boss", [mail], details="{{ steps.order.body }}"),
        pay(),
        transform("{{ [steps.order.body.total, steps.why.reason, steps.boss.by, steps.pay.body.paid] }}"),
    )
    run.advance()
    assert (list(run.open), run.statuses) == (["why"], {"order": "completed", "why": "waiting"})
    first_times = [(each.started_at, each.finished_at) for each in run.call.trace.steps][:1]
    run.answer("why", fields={"reason": "torn"})
    run.advance()
    assert run.open["boss"].question.details == {"total": 5}
    assert [each["name"] for each in run.open["boss"].steps] == ["order", "why"]
    assert run.open["boss"].id.encode() in api.requests[-1].body
    run.answer("boss", by="dana")
    assert text_of(run.advance().result) == '[5,"torn","dana",true]'
    assert sent(api) == ["GET /read", "POST /read", "POST /pay"]
    assert [(each.started_at, each.finished_at) for each in run.call.trace.steps][:1] == first_times


@pytest.mark.parametrize(
    ("waiting", "outcome", "code"),
    [(ask, "declined", "declined"), (ask, "expired", "expired"), (approval, "declined", "rejected")],
)
def test_a_refusal_fails_the_step_and_a_plain_retry_does_not_ask_again(engine, api, waiting, outcome, code):
    run = MemoryRun(engine, container("retry", "again", {"delayMs": 0}, attempt=[waiting("q"), pay()]))
    run.advance()
    run.answer("again/0:q", outcome)
    assert (run.advance().failure.code, run.ending.has_written, sent(api)) == (code, False, [])


def test_a_caller_who_cannot_be_asked(engine):
    assert MemoryRun(engine, ask(), can_ask=False).advance().failure.code == "cannot_ask"


def test_waiting_is_no_failure_to_continue_on_error_or_on_exception(engine, api):
    block = container("block", onProcess=[ask("q", {"continueOnError": True}), pay()], onException=[pay("undo")])
    run = MemoryRun(engine, block, on_exception=[pay("undo_all")])
    run.advance()
    assert (list(run.open), sent(api)) == (["block/q"], [])


def test_finished_steps_keep_what_they_saw_and_later_ones_see_today(engine, api, monkeypatch):
    seen = "{{ [string(now()), uuid(), vars.limit, size(secrets.KEY)] }}"
    asking = approval("boss") | {"when": "int(vars.limit) < 500"}
    both = transform("{{ {'before': steps.before, 'after': steps.after} }}")
    run = MemoryRun(engine, transform(seen, "before"), asking, transform(seen, "after"), both)
    run.advance()
    first = run.call.trace.steps[0].output
    engine.environment.variables["limit"] = "900"
    engine.change_secret("KEY", "another-secret")
    later(monkeypatch, 1000)
    assert run.advance().questions, "a higher limit must not let it past the approval"
    result = run.finish().result.structured
    assert result["before"] == first
    assert result["after"][2:] == ["900", 14]
    assert not set(result["after"]) & set(first)


def test_what_was_masked_stays_masked(engine, api):
    api.pages["/read"] = lambda request: {"echo": request.headers["authorization"]}
    read = step(
        "http",
        "read",
        url="{{ vars.api }}/read",
        auth={"type": "basic", "username": "u", "password": "{{ secrets.KEY }}"},
    )
    last = transform({"echo": "{{ steps.read.body.echo }}", "pin": "{{ steps.pin }}"})
    steps = (
        read,
        transaction(transform("{{ secrets.PIN }}")) | {"name": "pin"},
        ask(message="Use {{ secrets.KEY }}?"),
        last,
    )
    run = MemoryRun(engine, *steps)
    run.advance()
    assert run.open["ask"].question.text == "Use ***?"
    engine.change_secret("KEY", "another-long-secret")
    engine.change_secret("PIN", "1234")
    assert run.finish().result.structured == {"echo": "Basic ***", "pin": "***"}


def test_a_short_secret_that_a_script_read_stays_masked(engine):
    each = container("forEach", "each", {"items": "message"}, each=[step("script", code="'pin' + item")])
    steps = transform(["{{ secrets.PIN }}"]), transaction(each), step("script", "copy", code="[message, 'ok']")
    run = MemoryRun(engine, *steps, ask(), transform("{{ steps.copy }}"))
    run.advance()
    engine.change_secret("PIN", "1234")
    assert text_of(run.finish().result) == '[["pin***"],"ok"]'


def test_a_server_is_connected_again_with_todays_credentials(engine):
    with mcp_server(MODERN) as remote:
        headers = {"Authorization": "'Bearer ' + secrets.KEY"}
        echo = step("callMcpTool", server="remote", tool="echo", arguments={"width": 1})
        last = transform("{{ [steps.remote.toolCount, message.structured['as'].endsWith('rotated-secret')] }}")
        run = MemoryRun(engine, connect(remote.url, headers=headers, discover="now"), echo, ask(), echo, last)
        run.advance()
        engine.change_secret("KEY", "the-rotated-secret")
        assert (text_of(run.finish().result), len(remote.calls)) == ("[6,true]", 2)


def test_decimals_survive_a_wait(engine):
    steps = step("script", code="[1.5, 10**30]"), transform("{{ decimal('9.00') }}", "d"), step("log"), ask()
    run = MemoryRun(engine, *steps, transform("{{ [steps.log < decimal('100.00'), steps.script[1] + 1] }}"))
    assert text_of(run.finish().result) == f"[true,{10**30 + 1}]"


def test_a_write_in_flight_at_a_crash_is_unknown_and_a_read_is_repeated(engine, api):
    run = MemoryRun(engine, step("http", url="{{ vars.api }}/read"), pay(), pay("next"), background=True)
    for made in (1, 3):
        run.dies_at = lambda page, made=made: len(api.requests) == made
        assert run.advance() is None
    run.dies_at = lambda page: False
    failure = run.advance().failure
    assert (failure.code, failure.step, failure.details["outcomeUnknown"]) == ("http_error", "pay", True)
    assert failure.message.startswith("The outcome is unknown")
    assert (sent(api), run.ending.has_written) == (["GET /read", "GET /read", "POST /pay"], True)


@pytest.mark.parametrize(("key", "count"), [(None, 1), ("{{ uuid() }}", 1), ("{{ run.id }}", 2)])
def test_retry_knows_the_writes_from_before_a_wait(engine, api, key, count):
    attempt = [pay(headers={"Idempotency-Key": key}), ask(), throw()]
    run = MemoryRun(engine, container("retry", None, {"attempts": 2, "delayMs": 0}, attempt=attempt))
    assert (run.finish().failure.code, len(api.requests)) == ("boom", count)


def test_a_rejection_does_not_make_retry_forget_a_siblings_payment(engine, api):
    refused = container("block", onProcess=[ask("q")], onException=[throw()])
    slow = [*(transform("{{ lists.range(30000).map(x, x).size() }}") for _ in range(2)), pay()]
    both = container("parallel", "both", first=[refused], second=slow)
    run = MemoryRun(engine, container("retry", "again", {"delayMs": 0}, attempt=[both]))
    run.advance()
    run.answer("again/0:both/block/q", "declined")
    assert (run.advance().failure.code, sent(api), run.statuses["pay"]) == ("boom", ["POST /pay"], "completed")


def test_nor_does_a_failure_that_a_crash_came_just_after(engine, api):
    failing = [ask("q"), step("http", url="{{ vars.api }}/missing")]
    slow = [*(transform("{{ lists.range(30000).map(x, x).size() }}") for _ in range(2)), pay()]
    both = container("parallel", "both", first=failing, second=slow)
    run = MemoryRun(engine, container("retry", "again", {"delayMs": 0}, attempt=[both]))
    run.advance()
    run.answer("again/0:both/q")
    run.advance()
    assert b"http_error" in run.pages[-1]
    assert b"errorOf" not in run.pages[-1], "only the step's end is stored, and not its containers'"
    assert (run.finish().failure.code, sent(api)) == ("http_error", ["POST /pay", "GET /missing"])


def test_a_siblings_failure_withdraws_the_question(engine):
    both = container("parallel", first=[ask("first")], second=[step("wait", ms=1), throw()]) | {"continueOnError": True}
    run = MemoryRun(engine, both, ask("next"))
    for _ in range(2):
        run.advance()
        assert (list(run.open), run.statuses["first"]) == (["next"], "cancelled")


def test_items_that_a_failure_kept_from_starting_do_not_start_on_a_replay(engine, api):
    each = [pay(), throw(when="index == 1")]
    loop = container("forEach", None, {"items": "lists.range(40)", "concurrency": 2}, each=each)
    run = MemoryRun(engine, loop | {"continueOnError": True}, ask())
    run.advance()
    steps = len(run.call.trace.steps)
    run.finish()
    assert len(run.call.trace.steps) == steps
    assert len(api.requests) <= sum(record.step.name == "pay" for record in run.call.trace.steps) < 40


@pytest.mark.parametrize(
    ("dies_at", "rows", "is_unknown"),
    [(b'"save/second"', [1, 2], False), (b'"mayWrite"', [1, 2], False), (b'"branches"', [1, 2], True)],
)
def test_a_transaction_begins_again_after_a_crash_unless_it_was_committing(engine, dies_at, rows, is_unknown):
    engine.output(write("CREATE TABLE t (n)"))
    body = write("INSERT INTO t VALUES (1)"), write("INSERT INTO t VALUES (2)") | {"name": "second"}
    run = MemoryRun(engine, transaction(*body) | {"name": "save"}, ask(), transform("{{ steps.second.rowCount }}"))
    run.dies_at = lambda page: dies_at in page
    assert run.advance() is None
    run.dies_at = lambda page: False
    text = text_of(run.finish().result)
    assert text.startswith("sql_error: The outcome is unknown") if is_unknown else text == "1"
    assert [row["n"] for row in engine.output(sql("SELECT n FROM t"))["rows"]] == rows


def test_a_sql_session_keeps_its_settings_across_a_wait(postgres, api):
    with Engine(secrets={"DB": postgres.new_database()}) as engine:
        tenant = sql("SELECT set_config('app.tenant', 'acme', false)")
        run = MemoryRun(engine, tenant, ask(), sql("SELECT current_setting('app.tenant', true) AS tenant"))
        assert run.finish().result.structured["rows"] == [{"tenant": "acme"}]


def test_what_a_session_cannot_keep_is_never_silently_missing(engine):
    table, temporary = write("CREATE TABLE IF NOT EXISTS t (n)"), write("CREATE TEMP TABLE t (n)")
    count = sql("SELECT count(*) AS n FROM t")
    assert not MemoryRun(engine, table, ask(), count).finish().failure
    assert not MemoryRun(engine, temporary, ask(), temporary, count).finish().failure
    assert "because the run waited" in MemoryRun(engine, temporary, ask(), count).finish().failure.message
    steps = write("INSERT INTO t VALUES (1)"), ask(), sql("SELECT last_insert_rowid()")
    assert "because the run waited" in MemoryRun(engine, *steps).finish().failure.message


def test_a_long_wait_leaves_memory_and_counts_towards_the_timeout(engine, monkeypatch):
    steps = step("wait", ms=DAY_MS), ask(expiresInSeconds=10 * 86_400), step("wait", ms=DAY_MS), transform("done")
    runs = [MemoryRun(engine, *steps, background=True, timeoutMs=days * DAY_MS // 2) for days in (5, 3)]
    for run in runs:
        assert run.advance().wake_at == pytest.approx(time.time() + 86_400, abs=60)
        assert run.advance().wake_at == pytest.approx(time.time() + 86_400, abs=60), "woken early"
    later(monkeypatch, 86_401)
    for run in runs:
        run.advance()
        run.answer("ask")
    later(monkeypatch, 9 * 86_400)
    assert [run.advance().wake_at - time.time() for run in runs] == pytest.approx([86_400, 43_200], abs=60)
    later(monkeypatch, 43_201)
    assert runs[1].advance().failure.code == "timeout"
    later(monkeypatch, 43_201)
    assert text_of(runs[0].advance().result) == "done"


def test_cancelling_a_waiting_run_runs_its_on_exception_once_and_nothing_else(engine, api):
    undo = step("http", method="POST", url="{{ vars.api }}/read", json="{{ steps.pay.body }}")
    run = MemoryRun(engine, pay(), approval("boss"), pay("after"), on_exception=[undo, ask(), pay("never")])
    run.advance()
    run.answer("boss")
    run.dies_at = lambda page: len(api.requests) == 2
    run.advance(StepError("cancelled", "An editor cancelled it."))
    run.dies_at = lambda page: False
    ending = run.advance()
    assert (ending.was_cancelled, sent(api)) == (True, ["POST /pay", "POST /read"])
    assert "An editor cancelled it. Its earlier steps had made changes" in text_of(ending.result)


@pytest.mark.parametrize("changed", [[throw(name="first"), ask()], [ask()]])
def test_a_replay_that_goes_another_way_runs_nothing(engine, api, monkeypatch, changed):
    monkeypatch.setattr(durable_call, "STALLED_SECONDS", 0.05)
    run = MemoryRun(engine, transform(1, "first"), ask(), pay())
    run.advance()
    run.answer("ask")
    run.operation = tool_operation(plan_of(pipeline(tool("t", *changed, pay(), on_exception=[pay("undo")]))), "t")
    assert isinstance(run.advance(), Finished)
    assert ("no longer do what they did" in run.ending.failure.message, sent(api)) == (True, [])


def test_save_refuses_a_wait_where_there_can_be_none():
    assert "A Transaction cannot stay open" in step_problems(transaction(ask()))[0]
    assert "Run in the background" in step_problems(step("wait", ms=DAY_MS))[0]
    assert step_problems(step("wait", ms=DAY_MS), background=True) == []
    assert "Run in the background" in step_problems(transform(1), timeoutMs=DAY_MS)[0]
    assert "Clients show only" in step_problems(ask(schema=schema(address="object")))[0]
    assert "Name at least one" in step_problems(approval(approvers=[" "]))[0]
    document = pipeline(tool("t", transaction(step("call", subflow="sub"))), tool("get_run_result", transform(1)))
    document["subflows"] = {"sub": {"flows": {"onProcess": [approval()]}}}
    messages = [problem.message for problem in problems_of(document)]
    assert [text.split(".")[0] for text in messages] == [
        "Its subflow has the step approval",
        "Toolrail adds get_run_result to a server whose tools can wait",
    ]
