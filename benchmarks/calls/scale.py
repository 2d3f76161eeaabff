"""Many pipelines, many tools and many calls at once. Each function yields the targets that it misses."""

import asyncio
import resource
import subprocess
import sys
import time
from contextlib import ExitStack

from benchmarks.calls.contenders import ADD, adder, built
from benchmarks.calls.rounds import side_by_side
from tests.support.clients import ERAS, MODERN
from tests.support.documents import step, tool, transform
from tests.support.installation import ROOT, UVICORN
from tests.support.load import call_bytes, send_all
from tests.support.processes import free_port, is_listening, stop, wait_until

WAITING_CALLS = 1000


def many_pipelines_and_tools():
    """All the calls go to one tool, and then each call goes to another, which no cache of the processor's helps."""
    set_ups = {
        "1 pipeline, 1 tool": [adder("adder")],
        "1,000 pipelines": [adder(f"adder-{number}") for number in range(1000)],
        "500 tools": [adder("adder", *(ADD | {"name": f"add_{number}"} for number in range(500)))],
    }
    print("\n| Live | Calls go to | CPU a call (ms) | Against one | Memory (MB) |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        one, *large = (stack.enter_context(built(name, documents)) for name, documents in set_ups.items())
        contenders = [one, *(each.only_its_last_tool() for each in large), *large]
        measured = side_by_side(contenders, MODERN)
        for each in contenders:
            name, spread = each.name.removesuffix(" (one)"), len(each.urls) * len(each.tools) > 1
            ratio, called = measured[each.name].cpu_ms / measured[one.name].cpu_ms, "each in turn" if spread else "one"
            print(f"| {name} | {called} | {measured[each.name].cpu_ms:.2f} | {ratio:.2f} | {each.megabytes:.0f} |")
            if ratio > 1.1:
                yield f"{name}, calling {called}: a call costs {ratio:.2f} times as much"


async def slow_upstream(scope, receive, send):
    await asyncio.sleep(1)
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": b'{"said":"late"}'})


def many_waiting_calls():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 10_000), hard))
    port = free_port()
    options = [f"{__name__}:slow_upstream", f"--port={port}", "--lifespan=off", "--log-level=warning"]
    upstream = subprocess.Popen([sys.executable, *UVICORN, *options], cwd=ROOT)
    waits = tool("waits", step("http", url=f"http://127.0.0.1:{port}/"), transform("{{ message.body.said }}"))
    print("\n| Server | Revision | Until the last reply (s) | Memory (MB) |\n|---|---|---|---|")
    try:
        wait_until(lambda: is_listening(port))
        for server in ("daphne", "uvicorn"):
            with built(server, [adder("adder", waits)], server, TOOLRAIL_EGRESS_ALLOW="127.0.0.1") as toolrail:
                for era in ERAS:
                    seconds = max(_seconds_for_all(toolrail, era) for _ in range(3))
                    print(f"| {server} | {era} | {seconds:.1f} | {toolrail.megabytes:.0f} |")
                    if seconds > 5:
                        yield f"{server}, {era}: {WAITING_CALLS} waiting calls took {seconds:.1f} s"
    finally:
        stop(upstream)


def _seconds_for_all(toolrail, era):
    # Many clients ask for progress on every call, which is the costlier way to wait.
    request = call_bytes(toolrail.urls[0], "waits", {}, era, toolrail.headers, _meta={"progressToken": 1})
    began = time.perf_counter()
    replies = asyncio.run(send_all(toolrail.urls[0], [request] * WAITING_CALLS, WAITING_CALLS))
    seconds = time.perf_counter() - began
    assert {reply.is_ok and reply.text for reply in replies} == {"late"}
    time.sleep(1)
    return seconds
