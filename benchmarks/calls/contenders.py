"""The servers that are measured, each with the tool `add`."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from tests.support.documents import pipeline, schema, tool, transform
from tests.support.installation import ROOT, UVICORN, Installation
from tests.support.processes import free_port, is_listening, stop, wait_until

ADD = tool(
    "add",
    transform({"result": "{{ args.a + args.b }}"}),
    description="Adds two numbers.",
    inputSchema=schema("a", "b", a="integer", b="integer"),
    outputSchema=schema("result", result="integer"),
)


@dataclass
class Contender:
    name: str
    process: psutil.Process
    urls: list[str]  # calls go to each in turn
    headers: dict = field(default_factory=dict)
    tools: list[str] = field(default_factory=lambda: ["add"])
    toolrail: Installation | None = None

    def only_its_last_tool(self):
        return replace(self, name=f"{self.name} (one)", urls=self.urls[-1:], tools=self.tools[-1:])

    @property
    def cpu_seconds(self):
        """Of every thread, so that of history too."""
        return sum(self.process.cpu_times()[:2])

    @property
    def megabytes(self):
        return sum(each.memory_info().rss for each in (self.process, *self.process.children(True))) / 2**20


def adder(slug, *tools):
    return pipeline(*(tools or [ADD]), slug=slug, apiKey=True, rateLimitPerMinute=100_000_000)


@contextmanager
def hand_written(name, application):
    port = free_port()
    command = [sys.executable, *UVICORN, f"benchmarks.calls.{application}", f"--port={port}", "--log-level=warning"]
    process = subprocess.Popen(command, cwd=ROOT)
    try:
        wait_until(lambda: is_listening(port), 120)
        yield Contender(name, psutil.Process(process.pid), [f"http://127.0.0.1:{port}/mcp"])
    finally:
        stop(process)


@contextmanager
def prepared(documents, **settings):
    """An installation that is not yet running, and the headers that hold a key to all its pipelines."""
    with tempfile.TemporaryDirectory() as folder:
        toolrail = Installation(Path(folder), **settings)
        toolrail.run("apply", *map(toolrail.file, documents))
        pipelines = [f"--pipeline={document['slug']}" for document in documents]
        yield toolrail, {"apikey": toolrail.run("key", "create", "benchmark", *pipelines).stdout.strip()}


@contextmanager
def built(name, documents, server="daphne", **settings):
    with (
        prepared(documents, **settings) as (toolrail, headers),
        toolrail.serving() if server == "daphne" else toolrail.under_uvicorn("external"),
    ):
        urls = [f"{toolrail.external}/mcp/{document['slug']}" for document in documents]
        tools = [each["name"] for each in documents[0]["tools"]]
        yield Contender(name, psutil.Process(toolrail.process.pid), urls, headers, tools, toolrail)
