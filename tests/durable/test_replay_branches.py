"""Waits and cancellations at awkward moments, and the containers that other packages add."""

import asyncio
import time

import pytest

from runtime.document import limits
from runtime.durable.call import Waiting
from runtime.durable.executor import JournalExecutor
from runtime.durable.journaled_step import JournaledStep
from runtime.engine.context import RunContext
from runtime.outbound import writes
from runtime.steps import Settings, StepError, StepType
from runtime.steps.email import Email
from runtime.steps.registry import step_types
from tests.support.documents import container, step, throw, transform
from tests.support.durable import MemoryRun, approval, ask
from tests.support.engine import Engine, text_of
from tests.support.sql import sql


@pytest.fixture
def engine(monkeypatch):
    """Its Email step notes its name in `sent`, and then takes as long as `holds` has it take."""

    async def send(self, settings, context):
        writes.begin().state = "done"
        engine.sent.append(context.plan.name)
        if hold := engine.holds.get(context.plan.name):
            await hold()
        return {}

    monkeypatch.setattr(Email, "run", send)
    with Engine() as engine:
        engine.sent, engine.holds = [], {}
        yield engine


def mail(name):
    return step("email", name, connection="mail", to="a@example.com", subject=name, text="Hello")


def test_an_approval_stays_open_while_its_notify_flow_waits(engine, monkeypatch):
    reminding = [mail("first"), step("wait", ms=60_000), mail("reminder")]
    run = MemoryRun(engine, approval("boss", reminding), background=True)
    assert (run.advance().wake_at > time.time(), list(run.open)) == (True, ["boss"])
    run.answer("boss")
    assert not run.advance().questions, "an answered question would wake it again and again"
    run.answers.clear()  # The Test tab gives an answer to one stretch only.
    monkeypatch.setattr(JournalExecutor, "timer_time", lambda self: time.time() + 61)
    assert (run.advance().failure, engine.sent) == (None, ["first", "reminder"])


def test_a_write_that_was_cancelled_before_it_was_sent_is_none_on_a_replay_too(engine):
    both = container("parallel", first=[mail("pay")], second=[throw(when="steps.first.fails")])
    run = MemoryRun(engine, container("retry", "again", {"delayMs": 0}, attempt=[ask("first"), both]))
    for turn, fails in enumerate([True, True, False]):
        run.advance()
        run.answer(f"again/{turn}:first", fields={"fails": fails})
    assert (run.advance().failure, engine.sent) == (None, ["pay"])


def test_a_wait_ends_on_time_while_another_branch_is_busy(engine, monkeypatch):
    monkeypatch.setattr("runtime.durable.journaled_step.LONGEST_SLEEP_SECONDS", 0)
    engine.holds["slow"] = asyncio.Event().wait
    both = container(
        "parallel", first=[step("wait", ms=20), step("respond", structured="Gave up")], second=[mail("slow")]
    )
    assert text_of(MemoryRun(engine, both, background=True, timeoutMs=2000).advance().result) == "Gave up"


def test_a_run_leaves_memory_once_the_other_branches_are_done(engine):
    engine.holds["slow"] = lambda: asyncio.sleep(0.005)
    waits = {name: [step("wait", ms=ms)] for name, ms in (("first", 60_000), ("second", 90_000))}
    run = MemoryRun(engine, container("parallel", **waits, third=[mail("slow")]), background=True)
    assert run.advance().wake_at == pytest.approx(time.time() + 60, abs=5)


def test_a_run_that_is_slow_to_replay_stays_in_memory_until_its_process_stops(engine, monkeypatch):
    async def stop_soon():
        asyncio.get_running_loop().call_later(0.01, run.call.hand_over)

    engine.holds["last"] = stop_soon
    monkeypatch.setattr(JournalExecutor, "replay_seconds", 10)
    run = MemoryRun(engine, mail("last"), step("wait", ms=60_000), background=True)
    assert run.advance().wake_at == pytest.approx(time.time() + 60, abs=5)
    assert run.call._executor.is_handing_over


@pytest.mark.parametrize(("owner", "method"), [(JournaledStep, "answer"), (RunContext, "close_connections")])
def test_a_cancellation_that_meets_a_suspension_still_runs_on_exception(engine, monkeypatch, owner, method):
    real, cancelled = getattr(owner, method), StepError("cancelled", "An editor cancelled it.")

    async def stopping(self):
        run.call.stop(cancelled)
        return await real(self)

    monkeypatch.setattr(owner, method, stopping)
    run = MemoryRun(engine, mail("first"), ask(), on_exception=[mail("undo")])
    if isinstance(run.advance(), Waiting):
        run.advance(cancelled)
    assert (run.ending.was_cancelled, engine.sent) == (True, ["first", "undo"])


class Pages(StepType):
    """It reaches outside, gives its flow a message of its own, and runs it twice without counting turns."""

    type, label, description, settings, flows = "pages", "Pages", "Runs a flow for each page.", Settings, ("each",)
    gives_flows_output = True

    async def run(self, settings, context):
        return [await context.branch().run("each", {"page": page}) for page in (1, 2)][-1]


class Nap(StepType):
    type, label, description, settings, reaches_outside = "nap", "Nap", "Sleeps.", Settings, False

    async def run(self, settings, context):
        await context.sleep(0.001)
        return "rested"


@pytest.fixture
def custom(monkeypatch):
    for step_type in (Pages(), Nap()):
        monkeypatch.setitem(step_types(), step_type.type, step_type)


def test_a_container_that_reaches_outside_is_replayed_as_it_last_ran(engine, custom):
    each = [transform("{{ message.page }}", "page"), step("script", code="message * 10")]
    run = MemoryRun(engine, container("pages", each=each), ask(), transform("{{ [steps.page, steps.pages] }}"))
    assert text_of(run.finish().result) == "[2,20]"


def test_a_step_whose_code_is_not_replayed_sleeps_in_memory(engine, custom, monkeypatch):
    monkeypatch.setattr("runtime.durable.journaled_step.LONGEST_SLEEP_SECONDS", 0)
    assert text_of(MemoryRun(engine, step("nap"), background=True).advance().result) == "rested"


def test_session_settings_made_inside_a_container_outlast_a_wait(postgres, custom):
    tenant = sql("SELECT set_config('app.tenant', 'acme', false)")
    last = sql("SELECT current_setting('app.tenant', true) AS tenant")
    with Engine(secrets={"DB": postgres.new_database()}) as engine:
        run = MemoryRun(engine, container("pages", each=[tenant]), ask(), last)
        assert run.finish().result.structured["rows"] == [{"tenant": "acme"}]


def test_a_caught_error_s_short_secret_is_still_masked_after_a_replay():
    failing = container("block", onProcess=[step("assert", that="false", message="x{{ secrets.C }}")])
    catching = container("block", "caught", onProcess=[failing], onException=[transform("{{ error.message }}")])
    with Engine(secrets={"C": "739184"}) as engine:
        assert text_of(MemoryRun(engine, catching, ask(), transform("{{ steps.caught }}")).finish().result) == "x***"


def test_a_short_secret_in_a_file_is_still_masked_after_a_replay():
    file = step("serialize", "file", format="xml", data={"a": "{{ secrets.C }}"})
    with Engine(secrets={"C": "4711"}) as engine:
        run = MemoryRun(engine, file, ask(), step("parse", format="xml", data="{{ steps.file }}"))
        assert run.finish().result.structured == {"a": "***"}


def test_a_full_journal_leaves_room_for_on_exception_but_not_without_end(engine, monkeypatch):
    monkeypatch.setattr(limits, "JOURNAL_BYTES", 8000)
    large = step("parse", format="xml", data=f"<a>{'x' * 10_000}</a>")
    clean_up = [container("block", onProcess=[mail("undo")]), ask(), mail("tell"), large, mail("never")]
    run = MemoryRun(engine, large, mail("pay"), on_exception=clean_up)
    assert (run.finish().failure.code, engine.sent) == ("loop_limit", ["undo", "tell"])


@pytest.mark.parametrize("before", [[], [mail("pay")]])
def test_telling_the_approvers_is_no_change_to_warn_of(engine, before):
    run = MemoryRun(engine, *before, approval("boss", [container("block", onProcess=[mail("notice")])]))
    run.advance()
    ending = run.advance(StepError("cancelled", "An editor cancelled it."))
    assert ("had made changes" in text_of(ending.result)) == bool(before)
    assert ending.has_written, "the call must keep its idempotency key"


def test_a_cancelled_step_has_the_same_error_after_a_replay(engine):
    both = container("parallel", first=[step("wait", ms=1000)], second=[step("wait", ms=1), throw()])
    seen = "{{ toJson(workflow.step(1).executionContext.safeError) }}"
    both["continueOnError"] = True
    run = MemoryRun(engine, both, ask(), transform(seen))
    assert "Another branch failed" in text_of(run.finish().result)
