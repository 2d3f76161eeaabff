"""Faults while refunds run and wait. `scripts/soak` adds load, and strikes at every write of a run's journal."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count

import psutil
import pytest

from tests.production.refund_desk import IN_THE_DATABASE, PAID, POINTS, UNKNOWN, AdvisoryLock, open_desk
from tests.support.installation import Installation
from tests.support.load import call_bytes, under_load
from tests.support.portal import portal_visitor, post_form
from tests.support.processes import is_listening, wait_until
from tests.support.topology import metric, running_topology
from tests.support.waiting_calls import DECLINE, Rounds, accept, text_in
from tests.support.web import admin_visitor

AFTER_A_CRASH = dict.fromkeys(POINTS, PAID) | dict.fromkeys(["notify", "pay", "commit"], UNKNOWN)
BEFORE_COMMIT, AT_COMMIT = 0, 1
# A page of the tool `watched` waits for whoever holds the lock of its number. One that waits at its commit is then
# stored though its process has died, and never hears so.
JOURNAL_HOLDS = """
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM pg_advisory_xact_lock_shared(NEW.number, TG_ARGV[0]::int)
    FROM store_durablerun WHERE id = NEW.run_id AND operation = 'watched';
    RETURN NEW;
END $$;
CREATE TRIGGER before_commit BEFORE INSERT ON store_journalpage FOR EACH ROW EXECUTE FUNCTION hold(0);
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON store_journalpage INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION hold(1);
"""
UNDER_WAY = "SELECT 1 FROM store_durablerun WHERE status = 'running' OR wake_at <= now()"


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    settings = {"TOOLRAIL_TAKEOVER_SECONDS": "4", "TOOLRAIL_STOP_DELAY_SECONDS": "0"}
    with running_topology(tmp_path_factory.mktemp("durable"), **settings) as running:
        with running.connection() as connection:
            connection.execute(JOURNAL_HOLDS)
        yield running


@pytest.fixture(scope="module")
def desk(topology):
    with open_desk(topology.builder, topology.external, topology.postgres.new_database()) as opened:
        wait_until(lambda: topology.states(opened.slug) == ["current"] * 2)
        yield opened


@pytest.fixture
def agents(soak):
    return 4 if soak else 0


def owner_of(port, topology):
    """The replica that has a connection from that port."""
    processes = {replica: psutil.Process(replica.process.pid) for replica in topology.replicas}
    return next(
        each for each in processes if port in {one.laddr.port for one in processes[each].net_connections("tcp")}
    )


def kill(*members):
    for member in members:
        member.process.kill()
        member.process.wait()


@contextmanager
def frozen(replica):
    process = psutil.Process(replica.process.pid)
    process.suspend()
    try:
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


def start(topology, *members):
    for member in members:
        topology.launch(member)
    for member in members:
        member.wait_for_start()


def release(orders):
    for order in orders:
        order.release()


def outcomes_of(orders):
    return {order.held_at: order.outcome for order in orders}


def about_to_pay(topology, desk):
    """An order whose replica is committing the page which says that the payment is about to be sent."""
    order = desk.refund("approval", "watched")
    order.wait_until_held()
    [(pages,)] = topology.rows("SELECT count(*) FROM store_journalpage WHERE run_id = %s", order.run_id)
    order.lock = AdvisoryLock(topology.database_url, pages, AT_COMMIT)
    order.is_released.set()
    order.wait_until_held()
    return order


def at_each_page(topology, desk, moment):
    """Yields orders, the first held as it stores page 0, the next at page 1, and so on to the last page."""
    for number in count():
        order = desk.new_order(f"page {number}")
        order.lock = AdvisoryLock(topology.database_url, number, moment)
        desk.refund(name="watched", order=order)
        order.port = wait_until(lambda order=order: order.lock.waiter() or order.calling.done(), 60)
        if order.calling.done():
            order.release()
            assert number > 5
            return
        yield order


def test_killing_every_replica_repeats_no_finished_step_and_reports_a_write_in_flight(topology, desk, agents):
    with desk.under_load(agents):
        orders, unsent = desk.held(POINTS), about_to_pay(topology, desk)
        kill(*topology.replicas)
        release([*orders, unsent])
        start(topology, *topology.replicas)
        assert outcomes_of(orders) == AFTER_A_CRASH
        assert (unsent.outcome, "pay" in unsent.events) == (UNKNOWN, False)
    # A repeat is told the same, and pays nothing.
    paying = orders[POINTS.index("pay")]
    assert desk.refund(order=paying).outcome == UNKNOWN
    print(Counter(desk.check(may_be_unknown=True)))


@pytest.mark.soak_only
@pytest.mark.parametrize("moment", [BEFORE_COMMIT, AT_COMMIT], ids=["before its commit", "at its commit"])
def test_a_kill_at_each_page_of_the_journal_repeats_no_finished_step(topology, desk, agents, moment):
    outcomes = []
    with desk.under_load(agents):
        for order in at_each_page(topology, desk, moment):
            kill(victim := owner_of(order.port, topology))
            order.release()
            start(topology, victim)
            outcomes.append(order.outcome)
    # Each of the three writes has one page that announces it and one that records it. No other kill costs anything.
    assert outcomes.count(UNKNOWN) == 3
    print(outcomes, Counter(desk.check(may_be_unknown=True)))


def test_a_replica_that_is_frozen_taken_over_and_thawed_writes_nothing_more(topology, desk, soak, agents):
    def freeze_the_owner_of(order):
        with frozen(owner_of(order.port, topology)):
            order.release()
            # The other replica has then taken over all that was under way, and has gone on with it.
            wait_until(lambda: not topology.rows(UNDER_WAY), 60)
            before = order.writes
        outcome = order.outcome
        wait_until(lambda: len(topology.rows("SELECT 1 FROM store_runworker")) == 2)
        if outcome == UNKNOWN:
            assert order.writes == before, order
        return outcome

    with desk.under_load(agents):
        assert freeze_the_owner_of(unsent := about_to_pay(topology, desk)) == UNKNOWN
        for point in ["read", "notify", "pay", *IN_THE_DATABASE] if soak else ():
            assert freeze_the_owner_of(*desk.held([point])) == AFTER_A_CRASH[point]
    print(Counter(desk.check(may_be_unknown=True)))
    assert "pay" not in unsent.events


@pytest.mark.soak_only
def test_a_replica_that_freezes_while_it_writes_history_loses_its_locks_and_none_of_that_history(topology, desk):
    """Every run that ends, on any replica, needs those locks to be counted."""
    replica = topology.replicas[0]
    locks = "SELECT 1 FROM pg_locks WHERE relation = 'store_tally'::regclass AND granted = %s"
    with ExitStack() as until_thawed:
        with topology.connection() as blocker:
            blocker.execute("LOCK store_tally")
            assert text_in(Rounds(f"{replica.external}/mcp/{desk.slug}", key=desk.key).call("plain")) == "here"
            wait_until(lambda: topology.rows(locks, False))
            until_thawed.enter_context(frozen(replica))
        assert topology.rows(locks, True)
        wait_until(lambda: not topology.rows(locks, True))
    wait_until(lambda: topology.rows("SELECT status FROM store_run WHERE tool = 'plain'") == [("ok",)])


def test_without_postgresql_plain_tools_answer_durable_calls_are_refused_and_runs_go_on_later(
    topology, desk, soak, agents
):
    plain = call_bytes(desk.url, "plain", {}, headers={"apikey": desk.key})
    # The shop's tables are on the same server, so no transaction is under way here.
    orders = desk.held(point for point in POINTS[:5] * (agents or 1))
    with under_load(desk.url, lambda _: plain, agents or 1, 0.01 if soak else 0.1) as replies:
        topology.postgres.stop()
        back_at = time.monotonic() + (30 if soak else 0)
        try:
            # The reply to a payment would let its transaction begin, and fail.
            release(order for order in orders if order.held_at != "pay")
            refused = [desk.refund() for _ in range(agents or 2)]
            wait_until(lambda: all(order.replies for order in refused) and time.monotonic() >= back_at, 60)
            assert all("so nothing was done" in text_in(reply) for order in refused for reply in list(order.replies))
            assert [order for order in refused if order.events] == []
        finally:
            topology.postgres.start()
        returned_at = time.monotonic()
        release(orders)
        outcomes = desk.check()
    assert {reply.is_ok and reply.text for reply in replies.values()} == {"here"}
    print(f"{len(replies)} plain calls; {len(outcomes)} refunds paid {time.monotonic() - returned_at:.1f} s after it")


def at_once(*actions):
    ready = threading.Barrier(len(actions))
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: (ready.wait(), action())[1], actions))


def test_one_answer_and_one_decision_count_whichever_processes_the_others_reach(topology, desk, soak, agents):
    urls = [f"{replica.external}/mcp/{desk.slug}" for replica in topology.replicas]
    one, other = (Rounds(url, key=desk.key) for url in urls)
    stranger = Rounds(urls[1], key=topology.builder.key_for(desk.document))
    wait_until(lambda: "content" in stranger.call("plain"))
    api, winners = topology.builder.api, Counter()
    with (
        desk.under_load(agents),
        portal_visitor(topology.external, desk.manager) as manager,
        ThreadPoolExecutor() as pool,
    ):
        for _ in range(10 if soak else 1):
            order = desk.new_order("approval")
            asked = one.call("refund", order=order.number)

            def answer(client, state=asked["requestState"], response=None, number=order.number):
                return client.answer({"requestState": state}, {"sure": response or accept()}, "refund", order=number)

            altered = asked["requestState"][:20] + asked["requestState"][:19:-1]
            refusals = [answer(stranger), answer(other, altered), answer(other, number=order.number + 1)]
            assert [each["message"] for each in refusals] == ["Invalid or expired requestState"] * 3
            answering = pool.submit(at_once, lambda: answer(one), lambda: answer(other))
            order.wait_until_held()
            assert "first answer to this question stands" in text_in(answer(other, response=DECLINE))

            link, path = f"/auth/approvals/{order.approval_id}", f"approvals/{order.approval_id}"
            rejected, approved = at_once(
                lambda link=link: post_form(manager, link, decision="reject"),
                lambda path=path: (time.sleep(0.003 * (order.number % 8)), api.post(f"{path}/approve"))[1],  # noqa: B023
            )
            assert (rejected.status_code, approved.status_code) in {(302, 409), (409, 200)}
            results = sorted(map(text_in, answering.result()))
            assert sum("first answer to this question stands" in each for each in results) == 1, results
            assert (PAID in results, order.events.count("pay")) == (approved.is_success,) * 2, results
            assert order.events.count("notify") == 1
            winners[approved.is_success] += 1
    decisions = topology.rows("SELECT count(*) FROM builder_auditevent WHERE action = 'rejected call'")
    assert decisions == [(winners[False],)]
    desk.check()
    print(f"{winners[True]} approved and {winners[False]} rejected")


def test_a_pause_holds_runs_and_their_decisions_until_the_resume(topology, desk, agents):
    api = topology.builder.api
    with desk.under_load(agents):
        orders = desk.held(POINTS)
        assert api.post(f"pipelines/{desk.slug}/pause").json()["unfinishedRuns"] >= len(POINTS)
        approved = orders[POINTS.index("approval")]
        release(orders)
        wait_until(lambda: api.get(f"approvals/{approved.approval_id}").json()["status"] == "approved")
        wait_until(lambda: not topology.rows("SELECT 1 FROM store_durablerun WHERE status = 'running'"))
        assert (desk.status_of(approved), "pay" in approved.events) == ("waiting", False)
        api.post(f"pipelines/{desk.slug}/resume").raise_for_status()
    print(Counter(desk.check()))


def test_a_graceful_stop_finishes_the_steps_under_way_and_hands_the_runs_over(topology, desk, soak, agents):
    with desk.under_load(agents):
        for _ in range(2 if soak else 1):
            orders = desk.held(POINTS)
            replica = owner_of(orders[POINTS.index("pay")].port, topology)
            replica.process.terminate()
            wait_until(lambda replica=replica: not is_listening(replica.ports["external"]))
            release(orders)
            assert replica.process.wait(60) == 0
            assert set(outcomes_of(orders).values()) == {PAID}
            start(topology, replica)
    print(Counter(desk.check()))


def test_a_new_secret_key_holds_runs_up_and_says_so_until_the_restart(topology, desk, agents):
    members, new_key = [topology.builder, *topology.replicas], "n" * 64
    with desk.under_load(agents), portal_visitor(topology.external, desk.manager) as manager:
        orders = desk.held(POINTS)
        topology.builder.run("secret", "rotate-key", stdin=new_key.encode())
        release(orders)
        refused, approval = desk.refund(), orders[POINTS.index("approval")].approval_id
        wait_until(lambda: refused.replies)
        assert "restarted with the new one, so nothing was done" in text_in(refused.replies[0])
        assert refused.events == []
        decided = topology.builder.api.post(f"approvals/{approval}/approve")
        assert (decided.status_code, "TOOLRAIL_SECRET_KEY" in decided.text) == (503, True)
        page = manager.get(f"/auth/approvals/{approval}")
        assert (page.status_code, "needs a restart" in page.text) == (503, True)
        with admin_visitor(topology.builder) as admin:
            assert "It cannot go on yet" in admin.get(f"/runs/{orders[POINTS.index('approval')].run_id}").text
        for member in members:
            member.environment["TOOLRAIL_SECRET_KEY"] = new_key
            member.process.terminate()
        assert [member.process.wait(60) for member in members] == [0] * 3
        start(topology, *members)
    print(Counter(desk.check()))


def test_deleting_the_pipeline_is_refused_at_first_and_then_records_every_run_as_cancelled(topology, desk, agents):
    """It comes last, since it leaves the desk without its pipeline."""
    api, path = topology.builder.api, f"pipelines/{desk.slug}"
    orders = desk.held(POINTS[:5] * (agents or 1))
    assert f"{len(orders)} runs" in api.delete(path).json()["detail"]
    api.delete(path, params={"cancelRuns": "true"}).raise_for_status()
    before = [order.writes for order in orders]
    release(orders)
    wait_until(lambda: all(metric(each, "toolrail_calls_in_flight") == 0 for each in topology.replicas))
    assert [order.writes for order in orders] == before
    recorded = "SELECT status, count(*) FROM store_run WHERE status IN ('running', 'waiting', 'cancelled') GROUP BY 1"
    assert topology.rows(recorded) == [("cancelled", len(orders))]


@pytest.mark.soak_only
def test_one_process_on_sqlite_goes_on_after_a_kill(topology, tmp_path, agents):
    site = Installation(tmp_path, TOOLRAIL_EGRESS_ALLOW="127.0.0.1")
    with (
        site.serving_with_admin(),
        open_desk(site, site.external, topology.postgres.new_database()) as desk,
    ):
        with desk.under_load(agents):
            for _ in range(2):
                orders = desk.held(POINTS)
                kill(site)
                release(orders)
                site.launch_server()
                assert outcomes_of(orders) == AFTER_A_CRASH
        print(Counter(desk.check(may_be_unknown=True)))
