"""Memory at rest and over time, and a restart. Each function yields the targets that it misses."""

import asyncio
import statistics
import time

import psutil

from benchmarks.calls.contenders import adder, built, prepared
from benchmarks.calls.rounds import one_round
from benchmarks.calls.tools import ADD
from benchmarks.earlier import source_at
from tests.support.clients import ERAS
from tests.support.documents import step, tool
from tests.support.history import stored_statuses
from tests.support.load import call_bytes, send_all
from tests.support.processes import stop, wait_until
from tests.support.web import visitor

_RESTARTS = 5
_CALLS, _CALLS_A_READING = 200_000, 20_000
_FLAT_MEGABYTES = 5
_BEFORE_CONNECTIONS = "54bf27d"  # also before files, email, Sign-in and single sign-on
_UNUSED_MEGABYTES = 10


def idle_memory_and_restart():
    """Builder and gateways in one process. The clock runs from SIGTERM to the new process's first answer."""
    fetches = [tool(f"fetch_{number}", step("http", url="https://api.example.com/items")) for number in range(4)]
    with prepared([adder(f"adder-{number}", ADD, *fetches) for number in range(10)]) as (toolrail, headers):
        api = toolrail.admin_client(toolrail.builder)
        toolrail.environment |= {"TOOLRAIL_STOP_DELAY_SECONDS": "", "TOOLRAIL_STOP_GRACE_SECONDS": ""}
        url, seconds = f"{toolrail.external}/mcp/adder-9", []
        request = call_bytes(url, "add", {"a": 1, "b": 2}, headers=headers)
        with api, toolrail.serving():
            for _ in range(_RESTARTS):
                began = time.perf_counter()
                stop(toolrail.process)
                toolrail.launch_server()
                wait_until(lambda: asyncio.run(send_all(url, [request], 1))[0].is_ok)
                seconds.append(time.perf_counter() - began)
            with visitor(toolrail, "admin") as person:
                person.get("/pipelines/adder-0").raise_for_status()
            time.sleep(10)
            megabytes = psutil.Process(toolrail.process.pid).memory_info().rss / 2**20
            api.get("pipelines").raise_for_status()
            time.sleep(2)
            with_api = psutil.Process(toolrail.process.pid).memory_info().rss / 2**20
    median = statistics.median(seconds)
    print(
        f"\nTen pipelines: {megabytes:.0f} MB idle; a restart takes {median:.1f} s (the slowest {max(seconds):.1f} s)"
    )
    print(f"Once the API has been used: {with_api:.0f} MB")
    if megabytes > 200:
        yield f"Idle memory is {megabytes:.0f} MB"
    if median > 4:
        yield f"A restart takes {median:.1f} s"


def memory_of_unused_features():
    """One plain pipeline after one call, beside a commit that lacks the features which it does not use."""
    print(f"\nIdle memory in MB at {_BEFORE_CONNECTIONS}, and now")
    documents, growths = [adder("adder")], []
    with source_at(_BEFORE_CONNECTIONS) as source:
        for _ in range(3):
            with built("earlier", documents, source=source) as earlier, built("now", documents) as now:
                for each in (earlier, now):
                    request = call_bytes(each.urls[0], "add", {"a": 1, "b": 2}, headers=each.headers)
                    assert asyncio.run(send_all(each.urls[0], [request], 1))[0].is_ok
                time.sleep(10)
                print(f"{earlier.megabytes:.1f} {now.megabytes:.1f}")
                growths.append(now.megabytes - earlier.megabytes)
    if (growth := statistics.median(growths)) > _UNUSED_MEGABYTES:
        yield f"Idle memory has grown by {growth:.1f} MB"


def memory_over_many_calls():
    print(f"\nMemory in MB after each {_CALLS_A_READING:,} calls, half in each revision")
    for server in ("daphne", "uvicorn"):
        with built(server, [adder("adder")], server) as toolrail:
            readings = []
            for _ in range(_CALLS // _CALLS_A_READING):
                for era in ERAS:
                    one_round(toolrail, era, _CALLS_A_READING // 2)
                readings.append(toolrail.megabytes)
            assert len(stored_statuses(toolrail.toolrail)) == _CALLS
        print(f"{server}: {' '.join(f'{each:.0f}' for each in readings)}")
        if (growth := readings[-1] - readings[1]) > _FLAT_MEGABYTES:
            yield f"{server}: memory grew by {growth:.0f} MB after the warm-up"
