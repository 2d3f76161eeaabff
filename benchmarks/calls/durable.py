"""What durable runs cost: while they wait, when they go on, and to other calls. Each function yields its misses."""

import asyncio
import queue
import random
import statistics
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import psycopg

from benchmarks.calls.contenders import LOOPBACK, Contender, adder, built
from benchmarks.calls.rounds import CALLERS, one_round, side_by_side
from benchmarks.calls.tools import ADD, ADDING
from benchmarks.earlier import source_at
from tests.support.clients import ERAS, MODERN
from tests.support.documents import schema, step, tool
from tests.support.durable import approval
from tests.support.installation import Installation
from tests.support.load import call_bytes, send_all
from tests.support.processes import wait_until
from tests.support.services import running_postgres, running_redis
from tests.support.upstream import web_server
from tests.support.waiting_calls import TASKS, declaring

WAITING, FIRST_FEW, MOST_MEGABYTES = 10_000, 20, 20
APPROVALS, MOST_SECONDS = 25, 1
BEFORE_DURABLE_RUNS, MOST_RATIO = "c8596fb", 1.05
_SETTLING_SECONDS = 2

_ADD_ONCE = ADD | {
    "name": "add_once",
    "inputSchema": schema("a", "b", "key", a="integer", b="integer", key="string"),
    "idempotencyKey": "args.key",
}
_ADDING_ONCE = ADDING._replace(tool="add_once", arguments=lambda n: ADDING.arguments(n) | {"key": uuid.uuid4().hex})


def _refund(pay_url="https://pay.example.com"):
    return tool("refund", approval(approvers=["admin"]), step("http", method="POST", url=f"{pay_url}/pay"))


def _leave_waiting(server, count):
    request = call_bytes(server.urls[0], "refund", {}, MODERN, server.headers, **declaring(TASKS))
    for reply in asyncio.run(send_all(server.urls[0], [request] * count, CALLERS)):
        assert reply.is_ok, reply
        assert reply.result["resultType"] == "task", reply


def many_waiting_runs():
    """A builder and one replica, on PostgreSQL. The replica itself takes every call that is left waiting."""
    with ExitStack() as stack:
        database_url = stack.enter_context(running_postgres()).new_database()
        bank, payments = stack.enter_context(web_server()), queue.SimpleQueue()
        bank.pages["/pay"] = lambda _: payments.put(time.perf_counter()) or {}
        settings = {"DATABASE_URL": database_url, "TOOLRAIL_SECRET_KEY": "k" * 50, **LOOPBACK}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        builder, replica = Installation(folder, **settings), Installation(folder, **settings)
        builder.api = stack.enter_context(builder.admin_client(builder.builder))
        builder.run("apply", builder.file(adder("desk")))
        headers = {"apikey": builder.run("key", "create", "benchmark", "--pipeline=desk").stdout.strip()}
        database = stack.enter_context(psycopg.connect(database_url, autocommit=True))

        with _both_serving(builder, replica):
            server = Contender("", psutil.Process(replica.process.pid), [f"{replica.external}/mcp/desk"], headers)
            yield from _memory(server, database, lambda: builder.deploy(adder("desk", ADD, _refund(bank.url))))
            print("\n| From an approval to the next step's request | Median (ms) | Slowest (ms) |\n|---|---|---|")
            yield from _delay("Without Redis", builder, database, payments)
        redis_url = stack.enter_context(running_redis()).url
        for each in (builder, replica):
            each.environment["REDIS_URL"] = redis_url
        with _both_serving(builder, replica):
            time.sleep(_SETTLING_SECONDS)
            yield from _delay("With Redis", builder, database, payments)


@contextmanager
def _both_serving(builder, replica):
    with builder.serving("--role", "builder"), replica.serving("--role", "runtime"):
        yield


def _memory(server, database, deploy_refund):
    def settled():
        time.sleep(_SETTLING_SECONDS)
        return server.megabytes

    one_round(server, MODERN, 100)
    plain = settled()
    deploy_refund()
    wait_until(lambda: database.execute("SELECT to_regclass('dbos.workflow_status')").fetchone()[0])
    with_queue = settled()
    _leave_waiting(server, FIRST_FEW)
    with_few, cpu_before = settled(), server.cpu_seconds
    _leave_waiting(server, WAITING)
    cpu_ms, with_all = (server.cpu_seconds - cpu_before) * 1000 / WAITING, settled()
    [count] = database.execute("SELECT count(*) FROM store_durablerun WHERE status = 'waiting'").fetchone()
    assert count == FIRST_FEW + WAITING
    print("\n| A replica with | Memory (MB) | Added (MB) |\n|---|---|---|")
    print(f"| A plain tool | {plain:.0f} | |")
    print(f"| A tool that can wait, and so DBOS | {with_queue:.0f} | {with_queue - plain:.1f} |")
    print(f"| {FIRST_FEW} waiting runs | {with_few:.0f} | {with_few - with_queue:.1f} |")
    print(f"| {WAITING:,} more | {with_all:.0f} | {with_all - with_few:.1f} |")
    print(f"\nEach took {cpu_ms:.1f} ms of CPU until it waited.")
    if with_all - with_few > MOST_MEGABYTES:
        yield f"{WAITING:,} waiting runs add {with_all - with_few:.0f} MB"


def _delay(name, builder, database, payments):
    chosen = database.execute("SELECT id FROM store_storedquestion WHERE status = 'open' LIMIT %s", [APPROVALS])
    seconds, pauses = [], random.Random(1)
    for (approval_id,) in chosen.fetchall():
        time.sleep(pauses.uniform(0.05, 0.3))  # so that they do not all come at the same point between two polls
        began = time.perf_counter()
        builder.api.post(f"approvals/{approval_id}/approve").raise_for_status()
        seconds.append(payments.get(timeout=60) - began)
    print(f"| {name} | {statistics.median(seconds) * 1000:.0f} | {max(seconds) * 1000:.0f} |")
    if max(seconds) > MOST_SECONDS:
        yield f"{name}: a run went on {max(seconds):.2f} s after its approval"


def cost_of_calls():
    """Plain calls against the last commit without durable runs, and a durable call against a plain one."""
    with ExitStack() as stack:
        source = stack.enter_context(source_at(BEFORE_DURABLE_RUNS))
        earlier = stack.enter_context(built("earlier", [adder("adder")], source=source))
        plain = stack.enter_context(built("plain", [adder("adder")]))
        mixed = stack.enter_context(built("mixed", [adder("adder", ADD, _ADD_ONCE, _refund())]))
        with mixed.toolrail.admin_client(mixed.toolrail.builder):
            _leave_waiting(mixed, 100)
        print(
            f"\n| Revision | CPU a call at {BEFORE_DURABLE_RUNS} (ms) | Now | Beside waiting runs |\n|---|---|---|---|"
        )
        for era in ERAS:
            measured = side_by_side([earlier, plain, mixed], era, rounds=6, calls=1500)
            ratios = {name: figures.cpu_ms / measured["earlier"].cpu_ms for name, figures in measured.items()}
            print(f"| {era} | {measured['earlier'].cpu_ms:.2f} | {ratios['plain']:.2f} | {ratios['mixed']:.2f} |")
            for name, ratio in ratios.items():
                if ratio > MOST_RATIO:
                    yield f"{era}: a call on the {name} server costs {ratio:.2f} times that at {BEFORE_DURABLE_RUNS}"

        print("\n| With an idempotency key | Calls/s | CPU a call (ms) | Against a plain call |\n|---|---|---|---|")
        _print_durable_cost("SQLite", mixed)
    with (
        running_postgres() as postgres,
        built("", [adder("adder", ADD, _ADD_ONCE)], DATABASE_URL=postgres.new_database()) as server,
    ):
        _print_durable_cost("PostgreSQL", server)


def _print_durable_cost(name, server):
    turns = [(one_round(server, MODERN, 500), one_round(server, MODERN, 100, _ADDING_ONCE)) for _ in range(3)][1:]
    plain_ms, durable_ms = (statistics.mean(each.cpu_ms for each in side) for side in zip(*turns, strict=True))
    rate = statistics.harmonic_mean([durable.calls_a_second for _, durable in turns])
    print(f"| {name} | {rate:.0f} | {durable_ms:.1f} | {durable_ms / plain_ms:.0f} |")
