"""How long does a 10 MB description take to list? Run: .venv/bin/python -m benchmarks.openapi_listing

It is uploaded to the import page of a running Toolrail, while a client calls a tool on the same process in a loop.
Exits non-zero if a target is missed. Memory is read from /proc, so it needs Linux.
"""

import json
import re
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import yaml

from benchmarks.machine import machine
from tests.support.clients import request_for, text_of
from tests.support.documents import pipeline, tool, transform
from tests.support.installation import Installation, plain_client
from tests.support.openapi import api, content, parameter, record, ref, schemas
from tests.support.web import visitor

OPERATIONS = 1000
MEGABYTE = 1024 * 1024
ROUNDS = 3
MOST_SECONDS, MOST_MEGABYTES = 10, 500


def description(field_count):
    """Its bulk is small schemas, which cost more to read than prose does. They refer to each other in cycles."""
    paths, named = {}, {}
    for n in range(OPERATIONS):
        fields = {
            f"field{each}": {"type": "string", "maxLength": 80, "description": f"Field {each} of thing {n}."}
            for each in range(field_count)
        }
        links = {f"link{each}": ref(f"Thing{(n * 7 + each) % OPERATIONS}") for each in range(3)}
        named[f"Thing{n}"] = record("field0", **fields, **links)
        operation = {
            "operationId": f"changeThing{n}",
            "summary": f"Change thing {n}",
            "tags": [f"group{n % 40}"],
            "parameters": [parameter("id", "path"), *(parameter(f"filter[{each}]") for each in range(5))],
            "requestBody": content(ref(f"Thing{n}")),
            "responses": {"200": content(ref(f"Thing{n}"))},
        }
        paths[f"/things{n}/{{id}}"] = {"put": operation}
    # Through JSON, so that YAML writes no aliases.
    return json.loads(json.dumps(api(paths, **schemas(**named))))


def of_ten_megabytes(write):
    small, larger = (len(write(description(count))) for count in (10, 20))
    return write(description(11 + (10 * MEGABYTE - small) * 10 // (larger - small))).encode()


def peak_megabytes(pid):
    """Of the server and its workers, each at its own peak so far."""
    server = Path(f"/proc/{pid}")
    peak = own_peak(server)
    with suppress(OSError, TypeError):
        for child in [child for path in server.glob("task/*/children") for child in path.read_text().split()]:
            # Until it has started its own program, a child shows the server's memory as its own.
            if b"openapi.worker" in Path(f"/proc/{child}/cmdline").read_bytes():
                peak += own_peak(Path(f"/proc/{child}"))
    return peak


def own_peak(process):
    return int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1024


def list_while_calling(toolrail, url, file):
    with visitor(toolrail, "admin") as browser, plain_client() as client, ThreadPoolExecutor(1) as pool:
        headers = {"X-CSRFToken": browser.cookies["toolrail_csrf"]}
        began, peak, calls = time.perf_counter(), 0, []
        listing = pool.submit(browser.post, "/import/openapi", files={"file": file}, headers=headers)
        while not listing.done():
            called = time.perf_counter()
            assert text_of(client.post(url, **request_for("tools/call", {"name": "ping"}))) == "pong"
            calls.append((time.perf_counter() - called) * 1000)
            peak = max(peak, peak_megabytes(toolrail.process.pid))
            time.sleep(0.01)
        assert listing.result().text.count('name="operation"') == OPERATIONS
        return time.perf_counter() - began, peak, calls


def main():
    files = {
        "JSON": of_ten_megabytes(lambda value: json.dumps(value, separators=(",", ":"))),
        "YAML": of_ten_megabytes(lambda value: yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False)),
    }
    print(f"{machine()}, the worst of {ROUNDS} rounds\n")
    print("| File | Listed in (s) | Peak memory (MB) | Calls meanwhile | Median call (ms) | Slowest call (ms) |")
    print("|---|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)).serving_with_admin() as toolrail:
        url = toolrail.deploy(pipeline(tool("ping", transform("pong")), rateLimitPerMinute=0))
        for label, file in files.items():
            seconds, peaks, rounds = zip(*(list_while_calling(toolrail, url, file) for _ in range(ROUNDS)), strict=True)
            calls = [call for each in rounds for call in each]
            print(
                f"| {label}, {len(file) / MEGABYTE:.1f} MB | {max(seconds):.1f} | {max(peaks):.0f} | {len(calls)} "
                f"| {statistics.median(calls):.0f} | {max(calls):.0f} |",
                flush=True,
            )
            missed |= max(seconds) > MOST_SECONDS or max(peaks) > MOST_MEGABYTES
    sys.exit(missed)


if __name__ == "__main__":
    main()
