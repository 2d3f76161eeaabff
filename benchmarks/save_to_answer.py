"""How soon after Save does a tool give its new answer? Run: .venv/bin/python -m benchmarks.save_to_answer

The clock starts as the editor's Save request is sent. It stops when a client, calling in a loop, has the new answer.
"""

import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.machine import machine
from tests.support.clients import request_for, text_of
from tests.support.documents import pipeline, schema, tool, transform
from tests.support.installation import Installation, plain_client
from tests.support.services import running_postgres, running_redis
from tests.support.web import submit, visitor

SAVES = 30


def document(tool_count, version):
    steps = [transform(f"{{{{ message }}}} {number}") for number in range(9)]
    inputs = schema(query="string", limit="integer")
    others = [tool(f"t{n}", *steps, transform(f"{{{{ {n} + 1 }}}}"), inputSchema=inputs) for n in range(tool_count - 1)]
    return pipeline(tool("version", transform(str(version))), *others, slug=f"tools-{tool_count}", rateLimitPerMinute=0)


def milliseconds_to_answer(builder, runtime, tool_count):
    path = f"/pipelines/tools-{tool_count}"
    url = f"{runtime.external}/mcp/tools-{tool_count}"
    with visitor(builder, "admin") as editor, plain_client() as client, ThreadPoolExecutor(1) as pool:
        for version in range(SAVES + 1):
            builder.put(document(tool_count, version)).raise_for_status()
            etag = re.search(r'name="etag" value="(\w+)"', editor.get(path).text)[1]
            began = time.perf_counter()
            saving = pool.submit(submit, editor, f"{path}/edit", action="save", etag=etag)
            while True:
                answer = client.post(url, **request_for("tools/call", {"name": "version"}))
                if answer.status_code == 200 and text_of(answer) == str(version):
                    break
                assert time.perf_counter() - began < 60, "The new release never answered."
                time.sleep(0.005)
            elapsed = time.perf_counter() - began
            saving.result().raise_for_status()
            if version:  # The first Save warms the caches.
                yield elapsed * 1000


def report(label, builder, runtime):
    for tool_count in (1, 50, 500):
        times = sorted(milliseconds_to_answer(builder, runtime, tool_count))
        print(f"| {label} | {tool_count} | {statistics.median(times):.0f} | {times[-1]:.0f} |", flush=True)


def main():
    print(f"{machine()}, {SAVES} saves a row\n")
    print("| Set-up | Tools | Median (ms) | Slowest (ms) |\n|---|---|---|---|")
    with ExitStack() as stack:
        postgres, redis_url = stack.enter_context(running_postgres()), stack.enter_context(running_redis()).url

        def installation(**settings):
            return Installation(Path(stack.enter_context(tempfile.TemporaryDirectory())), **settings)

        with installation().serving_with_admin() as toolrail:
            report("One process, SQLite", toolrail, toolrail)
        with installation(DATABASE_URL=postgres.new_database()).serving_with_admin() as toolrail:
            report("One process, PostgreSQL", toolrail, toolrail)
        shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_url, "TOOLRAIL_SECRET_KEY": "k" * 50}
        with (
            installation(**shared).serving_with_admin("--role", "builder") as builder,
            installation(**shared).serving("--role", "runtime") as runtime,
        ):
            report("Builder and runtime apart, PostgreSQL and Redis", builder, runtime)


if __name__ == "__main__":
    main()
