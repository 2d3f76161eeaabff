"""What `test_keeper.py` runs inside a Toolrail process, since Django's settings are fixed for a process's life."""

import asyncio
import json
import threading
import traceback
import uuid
from contextlib import contextmanager
from datetime import timedelta
from unittest.mock import patch

import pytest
from dbos import DBOS
from django.apps import apps
from django.conf import settings
from django.db import OperationalError, transaction
from django.utils import timezone

from builder.models import AuditEvent, User
from builder.pipelines import drafts
from runtime.access.caller import Caller
from runtime.document import limits
from runtime.durable.runs import Owner, Refused, Unavailable
from runtime.steps.waiting import Answer
from runtime.store import vault
from runtime.store.durable import control, releases, starts, stretches, sweeps
from runtime.store.durable.models import DurableRun, JournalPage
from runtime.store.models import AllowedAddress, ApiKey, Pipeline, Run, RunDetail
from runtime.store.notices import announce_change
from runtime.store.retention import Retention, mark_interrupted
from tests.durable.replicas import Replica, Server, approve, db, until
from tests.support.documents import step, throw, transform
from tests.support.durable import approval, ask
from tests.support.upstream import web_server

DONE = transform("done")


class Bank:
    """Another system, whose answers to a path can be held back."""

    def __init__(self, server):
        self._server, self.gate = server, threading.Event()
        AllowedAddress.objects.get_or_create(host="127.0.0.1", port=server.port)
        server.pages |= {"/pay": {}, "/undo": {}, "/read": {}, "/slow": lambda _: self.gate.wait(60) and {}}

    def step(self, path, method="POST", **options):
        return step("http", path, options, method=method, url=f"{self._server.url}/{path}")

    def count(self, path):
        return sum(request.path == f"/{path}" for request in self._server.requests)


@contextmanager
def losing_answers(module, name, times=1):
    """The function commits, and then its connection is lost."""
    function, left = getattr(module, name), iter(range(times))

    def lossy(*arguments):
        outcome = function(*arguments)
        if next(left, None) is not None:
            raise OperationalError("server closed the connection unexpectedly")
        return outcome

    with patch.object(module, name, lossy):
        yield


def changed(rows, **fields):
    with transaction.atomic():
        rows.update(**fields)
        announce_change()


async def a_run_goes_on_through_the_queue_on_the_release_that_it_began_on(bank):
    server = await Server().deploy(bank.step("pay"), ask(), approval(), transform("old {{ args.card }}"))
    async with Replica() as first:
        view = await first.waiting(server.call({"card": "4111-secret"}))
        assert await first.view(view.id, Owner(server.row.pk, "key:other")) is None
        assert await first.view("not an id", server.owner) is None
        with pytest.raises(Refused):
            await first.answer(view.id, Owner(server.row.pk, "key:other"), view.questions[0].id, Answer("accepted"))
        await first.answer(view.id, server.owner, view.questions[0].id, Answer("accepted"))
        view = await first.reaches(await first.changed(view, 30), "waiting")
        while not view.questions:
            view = await first.changed(view, 30)
        with pytest.raises(Refused):  # The caller cannot answer an Approval.
            await first.answer(view.id, server.owner, view.questions[0].id, Answer("accepted"))
    tables = [model for model in apps.get_models() if model.__module__ == DurableRun.__module__]
    stored = await db(lambda: str([list(model.objects.values()) for model in tables]))
    assert not any(text in stored for text in ("4111-secret", "Agree?", "boss"))
    await server.deploy(approval(), transform("new"))
    async with Replica(has_queue=True) as second, Replica(advances=False) as builder:
        queue = second._scheduler._queue
        await until(lambda: queue._queue and not queue._is_busy)
        await approve(view)
        assert await builder.text(view) == "old 4111-secret"
        assert [each.input["args"] for each in await db(DBOS.list_workflows)] == [[view.id]]
    assert bank.count("pay") == 1
    assert (await db(server.statuses), await db(server.counted)) == (["ok"], ["ok"])
    assert not await db(JournalPage.objects.filter(run=view.id).exists)


async def the_first_of_several_decisions_stands(bank):
    server = await Server().deploy(approval("boss"), bank.step("pay"), transform("{{ steps.boss.by }}"))
    async with Replica() as one, Replica():
        view = await one.waiting(server.call())
        outcomes = await asyncio.gather(*(approve(view, f"p{n}") for n in range(4)), return_exceptions=True)
        assert sorted(getattr(each, "code", "") for each in outcomes) == ["", "accepted", "accepted", "accepted"]
        assert await one.text(view) == f"p{outcomes.index(None)}"
    assert bank.count("pay") == 1


async def an_answer_or_a_cancel_reaches_a_run_that_is_under_way(bank):
    server = await Server().deploy(
        approval(notify=[bank.step("slow", "GET")]), bank.step("pay"), DONE, on_exception=[bank.step("undo")]
    )
    async with Replica() as one, Replica(advances=False) as builder:
        approved, cancelled = [await one.start(server.call()) for _ in range(2)]
        await until(lambda: bank.count("slow") == 2)
        await approve(await one.view(approved.id, server.owner))
        await builder.cancel(cancelled.id, server.owner, "Not wanted.")
        assert (await one.ended(cancelled)).status == "cancelled"
        bank.gate.set()
        assert await one.text(approved) == "done"
    assert (bank.count("pay"), bank.count("undo")) == (1, 1)
    assert await db(server.counted) == ["cancelled", "ok"]


async def a_builder_runs_nothing_and_leaves_what_it_starts_to_a_replica(bank):
    server = await Server().deploy(bank.step("pay"), DONE, background=True)
    async with Replica(advances=False) as builder:
        view = await builder.waiting(server.call())
        assert (bank.count("pay"), builder.capacity.taken) == (0, 0)
        async with Replica():
            assert await builder.text(view) == "done"


async def a_replica_that_stops_hands_its_runs_over_between_two_steps(bank):
    server = await Server().deploy(bank.step("slow"), bank.step("pay"), DONE, background=True)
    async with Replica() as stopping:
        view = await stopping.start(server.call())
        await until(lambda: bank.count("slow"))
        stopping.shutdown.is_stopping, stopping._scheduler._closed_at = True, 0.1
        await stopping._scheduler._steer()
        bank.gate.set()
        await stopping.reaches(view, "waiting")
    assert bank.count("pay") == 0
    async with Replica() as other:
        assert await other.text(view) == "done"
    assert (bank.count("slow"), bank.count("pay")) == (1, 1)


async def a_question_expires_and_a_timer_fires(bank):
    server = await Server().deploy(approval(), DONE)
    async with Replica() as one:
        view = await one.waiting(server.call())
        run = await db(control.state_of, view.id)
        assert run.wake_at.timestamp() == pytest.approx(view.questions[0].expires_at, abs=0.01)
        await db(run.questions.update, expires_at=timezone.now())
        with pytest.raises(Refused, match="expired"):
            await approve(view)
        await db(DurableRun.objects.filter(pk=view.id).update, wake_at=timezone.now())
        assert (await one.ended(view)).code == "expired"
        await server.deploy(step("wait", ms=300), DONE, background=True)
        with patch("runtime.durable.journaled_step.LONGEST_SLEEP_SECONDS", 0):
            assert await one.text(await one.waiting(server.call())) == "done"


async def callers_with_one_key_pay_once(bank):
    server = await Server().deploy(throw(when="args.n == 0"), bank.step("pay"), throw("late", when="args.n == 2"), DONE)
    async with Replica() as one, Replica() as other:
        spellings = [{"n": 1, "to": "a"}, {"to": "a", "n": 1.0}]
        calls = [each.start(server.call(sent, "k")) for each in (one, other) for sent in spellings * 2]
        views = await asyncio.gather(*calls)
        assert len({view.id for view in views}) == 1
        assert [await other.text(view) for view in views] == ["done"] * 8
        with pytest.raises(Refused, match="other arguments"):
            await one.start(server.call({"n": True, "to": "a"}, "k"))
        assert bank.count("pay") == 1
        stranger = await one.ended(await one.start(server.call(spellings[0], "k", Caller(consumer="other"))))
        assert stranger.id != views[0].id

        for n, is_freed in ((0, True), (2, False)):
            failed = await one.ended(await one.start(server.call({"n": n}, f"fails {n}")))
            again = await one.ended(await one.start(server.call({"n": n}, f"fails {n}")))
            assert failed.result.is_error
            assert (again.id != failed.id) == is_freed

        await server.deploy(approval(), DONE)
        waiting = await one.waiting(server.call({}, "waits"))
        await db(DurableRun.objects.filter(pipeline=server.row).update, updated_at=timezone.now() - timedelta(hours=25))
        assert (await one.start(server.call({}, "waits"))).id == waiting.id
        assert (await one.waiting(server.call(spellings[0], "k"))).id != views[0].id


async def a_commit_that_goes_unanswered_runs_nothing_twice_and_nothing_refused(bank):
    server = await Server().deploy(bank.step("pay"), DONE)
    async with Replica() as one:
        with losing_answers(starts.Starts, "store"), pytest.raises(Unavailable):
            await one.start(server.call({}, "k"))
        await until(lambda: server.statuses() == ["error"])
        assert bank.count("pay") == 0
        with losing_answers(stretches, "append"), losing_answers(stretches, "finish"):
            assert await one.text(await one.start(server.call({}, "k"))) == "done"
    assert bank.count("pay") == 1
    assert await db(server.counted) == ["error", "ok"]
    assert one.capacity.taken == 0


async def a_frozen_replica_is_taken_over_and_writes_nothing_more(bank):
    server = await Server().deploy(bank.step("slow", "GET"), bank.step("pay"), DONE)
    async with Replica() as frozen:
        view = await frozen.start(server.call())
        await until(lambda: bank.count("slow"))
        frozen.freeze()
        async with Replica() as other:
            await until(lambda: bank.count("slow") == 2)
            bank.gate.set()
            assert await other.text(view) == "done"
            await until(lambda: not frozen._worker.held)
    assert bank.count("pay") == 1
    assert await db(server.counted) == ["ok"]


async def a_run_that_keeps_killing_its_process_is_given_up(bank):
    server = await Server().deploy(bank.step("pay"), approval())
    async with Replica() as one:
        view = await one.waiting(server.call())
    for _ in range(stretches.MOST_CRASHES):
        run = await db(control.state_of, view.id)
        assert run.status == "waiting"
        await db(DurableRun.objects.filter(pk=run.pk).update, status="running", worker=uuid.uuid4(), wake_at=None)
        await db(stretches.take_back, run.pk, run.epoch, 0)
    ended = await one.view(view.id, server.owner)
    assert (ended.code, ended.questions) == ("crashed", ())
    assert "may have made changes" in ended.result.content[0]["text"]
    assert await db(server.counted) == ["error"]


async def a_paused_pipeline_holds_its_runs_and_their_decisions(bank):
    paused, other = [await Server().deploy(approval(), bank.step(path), DONE) for path in ("pay", "read")]
    async with Replica() as one:
        held, free = [await one.waiting(each.call()) for each in (paused, other)]
        rows = Pipeline.objects.filter(pk=paused.row.pk)
        await db(changed, rows, paused_at=timezone.now())
        await approve(held)
        await one._scheduler.take_up(uuid.UUID(held.id))
        await approve(free)
        await one.ended(free)
        assert (bank.count("pay"), await db(paused.statuses)) == (0, ["waiting"])
        await db(changed, rows, paused_at=None)
        assert await one.text(held) == "done"


async def a_key_that_is_revoked_meanwhile_ends_the_run(bank):
    server = await Server().deploy(approval(), bank.step("pay"), trigger={"apiKey": True})
    key = await db(ApiKey.objects.create, project_id=1, name="agent", digest="d")
    await db(key.pipelines.add, server.row)
    async with Replica() as one:
        view = await one.waiting(server.call(caller=Caller(consumer="agent", key_id=key.pk)))
        await db(changed, ApiKey.objects.filter(pk=key.pk), revoked_at=timezone.now())
        await approve(view)
        assert "API key has been revoked" in await one.text(view)
    assert bank.count("pay") == 0


async def deleting_a_pipeline_names_and_records_its_runs(bank):
    server = await Server().deploy(approval())
    async with Replica() as one:
        views = [await one.waiting(server.call()) for _ in range(2)]
        with pytest.raises(drafts.HasUnfinishedRuns, match="2 calls"):
            await db(drafts.delete, server.row, None, "admin")
        await db(drafts.delete, server.row, None, "admin", cancels_runs=True)
        assert (await one.ended(views[0])).status == "cancelled"
    assert await db(server.statuses) == ["cancelled"] * 2
    assert "2 calls" in (await db(AuditEvent.objects.filter(subject=server.slug).first)).detail


async def a_run_that_cannot_be_loaded_waits_and_says_why(bank):
    server = await Server().deploy(approval(), DONE)
    async with Replica() as one:
        kept, cancelled = [await one.waiting(server.call()) for _ in range(2)]
        await server.deploy(DONE)
        with patch.object(releases, "compile_release", side_effect=LookupError("no step of the type sap")):
            for view in (kept, cancelled):
                await approve(view)
                assert "type sap" in await until(lambda view=view: control.state_of(view.id).problem)
        assert (await db(sweeps.counts)).stuck == {server.slug: 2}
        await one.cancel(cancelled.id, server.owner, "Not wanted.")
    await db(sweeps.retry_problems)
    async with Replica() as upgraded:
        assert await upgraded.text(kept) == "done"
    assert await db(server.statuses) == ["ok", "cancelled"]


async def limits_are_kept_and_a_backlog_leaves_room_for_others(bank):
    busy, quiet = await Server().deploy(approval(), bank.step("slow", "GET"), DONE), await Server().deploy(approval())
    with patch.object(limits, "UNFINISHED_RUNS", 8), patch.object(sweeps, "QUEUED_PER_PIPELINE", 4):
        async with Replica() as one:
            views = await asyncio.gather(*(one.waiting(busy.call()) for _ in range(8)))
            with pytest.raises(Refused, match="8 calls that have not finished"):
                await one.start(busy.call())
            with patch.object(limits, "DURABLE_BYTES", 100), pytest.raises(Refused, match="MB of waiting calls"):
                await one.start(quiet.call())
            last = await one.waiting(quiet.call())
        for view in [*views, last]:
            await approve(view)
        async with Replica(slots=4) as small:
            await small.ended(last)
            await until(lambda: bank.count("slow") == 3)
            assert (await db(busy.statuses)).count("waiting") == 5
            with patch("runtime.store.durable.worker._FULL_SECONDS", 0):
                bank.gate.set()
                assert [await small.text(view) for view in views] == ["done"] * 8


async def history_keeps_a_waiting_run_and_hides_what_a_later_step_will(bank):
    server = await Server().deploy(
        transform({"pin": "pin-" + "{{ 'in-the' + '-clear' }}"}, "first"),
        approval(),
        transform("{{ steps.first }}", sensitive=["output.pin"]),
    )
    async with Replica() as one:
        view = await one.waiting(server.call())
        await db(Retention(days=0, bytes=1).prune)
        await db(mark_interrupted)
        assert await db(server.statuses) == ["waiting"]
        detail = (await db(RunDetail.objects.get, pk=view.id)).text
        assert [each["status"] for each in json.loads(detail)["steps"]] == ["completed", "waiting"]
        assert "pin-in-the-clear" not in detail
        await approve(view)
        await one.ended(view)
        await db(Retention(days=0, bytes=1).prune)
        assert not await db(Run.objects.filter(pk=view.id).exists)
        await db(DurableRun.objects.filter(pk=view.id).update, forget_at=timezone.now())
        await db(control.forget_old_runs)
        assert await one.view(view.id, server.owner) is None


async def a_rotation_of_the_key_loses_no_run(bank):
    server = await Server().deploy(approval(), DONE)
    async with Replica() as one:
        view = await one.waiting(server.call())
    await approve(view)
    await db(vault.rotate, new_key := "another key, of at least 32 characters", False)
    async with Replica() as stale:
        assert "TOOLRAIL_SECRET_KEY" in await until(lambda: control.state_of(view.id).problem)
        with pytest.raises(Unavailable, match="rotated"):
            await stale.start(server.call())
    settings.SECRET_KEY = new_key
    await db(sweeps.retry_problems)
    async with Replica() as restarted:
        assert await restarted.text(view) == "done"


def main(names):
    """Prints each scenario's failure, or null, by its name."""

    async def outcome(name):
        with web_server() as server:
            bank = await db(Bank, server)
            try:
                await asyncio.wait_for(globals()[name](bank), 60)
            except (Exception, pytest.fail.Exception):
                return traceback.format_exc()
            finally:
                bank.gate.set()

    async def run_all():
        await db(User.objects.create, username="boss")
        return {name: await outcome(name) for name in names}

    print(json.dumps(asyncio.run(run_all())))
