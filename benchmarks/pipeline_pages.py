"""The list of pipelines and the pages of releases with large documents, and how soon a pause reaches a runtime."""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.machine import machine
from tests.support.clients import request_for
from tests.support.documents import ECHO, pipeline, tool, transform
from tests.support.installation import Installation, plain_client
from tests.support.web import visitor

PIPELINES = 50
REQUESTS = 7


def large(slug, tool_count, changed=0):
    """Tools of 10 steps. The first `changed` tools differ in every step."""
    tools = (
        tool(f"tool_{n}", *(transform({"at": i, "new": n < changed}, f"step_{i}") for i in range(10)))
        for n in range(tool_count)
    )
    return pipeline(*tools, slug=slug)


def report(label, times):
    print(f"| {label} | {statistics.median(times):.0f} |", flush=True)


def milliseconds_to_pause(builder, runtime, client):
    def wait_for(status):
        while client.post(f"{runtime.external}/mcp/small", **request_for("tools/list")).status_code != status:
            time.sleep(0.005)

    builder.api.post("pipelines/small/resume").raise_for_status()
    wait_for(200)
    start = time.perf_counter()
    builder.api.post("pipelines/small/pause").raise_for_status()
    wait_for(503)
    return (time.perf_counter() - start) * 1000


def main():
    print(f"{machine()}\n\n| What | Time (ms) |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        builder, runtime = (Installation(Path(folder), TOOLRAIL_SECRET_KEY="k" * 50) for _ in range(2))
        with builder.serving_with_admin("--role", "builder"), visitor(builder, "admin") as browser:
            builder.deploy(pipeline(ECHO, slug="small", rateLimitPerMinute=0))
            with runtime.serving("--role", "runtime"), plain_client() as client:
                times = [milliseconds_to_pause(builder, runtime, client) for _ in range(REQUESTS)]
                report("From Pause to the first 503", times)

            def page(label, path, requests=REQUESTS):
                responses = [browser.get(path).raise_for_status() for _ in range(requests)]
                report(label, [response.elapsed.total_seconds() * 1000 for response in responses])

            for tool_count in (40, 500):
                for number in range(PIPELINES):
                    builder.deploy(large(f"large-{number}", tool_count))
                    builder.put(large(f"large-{number}", tool_count, 1 if number else tool_count)).raise_for_status()
                page(f"The list, {tool_count} tools each, all just changed", "/", 1)
                page(f"The list, {tool_count} tools each, after that", "/")
            page("A search of the list", "/?q=tool_499")
            page("Releases", "/pipelines/large-1/releases")
            page("A difference in one tool", "/pipelines/large-1/difference")
            page("A difference in all 5,000 steps, first page", "/pipelines/large-0/difference")


if __name__ == "__main__":
    main()
