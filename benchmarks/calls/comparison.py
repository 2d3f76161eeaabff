"""Toolrail against the same tool written by hand. Each function yields the targets that it misses."""

from contextlib import ExitStack

import psutil

from benchmarks.calls.contenders import adder, built, hand_written
from benchmarks.calls.rounds import side_by_side
from tests.support.clients import ERAS
from tests.support.history import stored_statuses
from tests.support.services import running_postgres, running_redis

FASTMCP = "FastMCP, `async def`"
# Short turns, because a shared machine changes speed within a minute.
CALLS_A_ROUND, ROUNDS = 500, 28
TARGETS = {"Toolrail, daphne": 1.0, "Toolrail, uvicorn": 1.6}


def against_hand_written():
    with ExitStack() as stack:
        starting = [
            hand_written(FASTMCP, "with_fastmcp:app"),
            hand_written("FastMCP, `def`", "with_fastmcp:threaded_app"),
            hand_written("Bare SDK", "with_sdk:app"),
            built("Toolrail, daphne", [adder("adder")]),
            built("Toolrail, uvicorn", [adder("adder")], "uvicorn"),
        ]
        contenders = [stack.enter_context(each) for each in starting]
        for era, ratios in _table(contenders):
            for name, target in TARGETS.items():
                if ratios[name] < target:
                    yield f"{name}, {era}: {ratios[name]:.2f} times FastMCP's calls a CPU-second, not {target}"
        for each in contenders[-2:]:
            assert stored_statuses(each.toolrail) == ["ok"] * len(ERAS) * (ROUNDS + 1) * CALLS_A_ROUND


def as_in_production():
    """With history in PostgreSQL and the rate limit in Redis. Their own time is shown apart."""
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(running_postgres()), stack.enter_context(running_redis())
        contenders = [stack.enter_context(hand_written(FASTMCP, "with_fastmcp:app"))]
        for server in ("daphne", "uvicorn"):
            settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
            contenders.append(stack.enter_context(built(f"Toolrail, {server}", [adder("adder")], server, **settings)))
        list(_table(contenders))
        calls = 2 * len(ERAS) * (ROUNDS + 1) * CALLS_A_ROUND
        for name, process in {"PostgreSQL": postgres.process, "Redis": redis.process}.items():
            family = [parent := psutil.Process(process.pid), *parent.children()]
            print(f"{name} used {sum(sum(each.cpu_times()[:4]) for each in family) * 1000 / calls:.3f} ms a call")
    return ()


def _table(contenders):
    print("\n| Revision | Server | Calls/s | p50 (ms) | p99 (ms) | CPU a call (ms) | Against FastMCP | Memory (MB) |")
    print("|---|---|---|---|---|---|---|---|")
    for era in ERAS:
        measured = side_by_side(contenders, era, ROUNDS, CALLS_A_ROUND)
        ratios = {name: measured[FASTMCP].cpu_ms / figures.cpu_ms for name, figures in measured.items()}
        for each in contenders:
            own = measured[each.name]
            speed = f"{own.calls_a_second:.0f} | {own.p50_ms:.1f} | {own.p99_ms:.0f}"
            print(
                f"| {era} | {each.name} | {speed} | {own.cpu_ms:.2f} | {ratios[each.name]:.2f} | {each.megabytes:.0f} |"
            )
        yield era, ratios
