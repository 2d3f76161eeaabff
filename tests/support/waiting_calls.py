"""Calls of tools that wait, request by request, and a gateway whose runs a test moves by hand."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import uvicorn

from runtime.durable.runs import DurableRuns, RunView, Unavailable
from runtime.engine.questions import OpenQuestion
from runtime.steps.waiting import Question
from tests.support.clients import LEGACY, message_of, request_for, rpc
from tests.support.installation import plain_client
from tests.support.processes import wait_until

FORMS = {"elicitation": {}}
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
DECLINE = {"action": "decline"}


def accept(**content):
    return {"action": "accept", "content": content}


def declaring(capabilities):
    return {"_meta": {"io.modelcontextprotocol/clientCapabilities": capabilities}}


def text_in(result):
    return result["content"][0]["text"]


class Rounds:
    """A 2026-07-28 client. Each method gives the response's result, or else its error."""

    def __init__(self, url, capabilities=FORMS, key=None):
        self.url, self.capabilities, self.headers = url, capabilities, {"apikey": key} if key else {}

    def send(self, method, **params):
        message = message_of(rpc(self.url, method, params | declaring(self.capabilities), headers=self.headers))
        return message.get("result") or message["error"]

    def call(self, name="t", **arguments):
        return self.send("tools/call", name=name, arguments=arguments)

    def answer(self, asked, responses, name="t", **arguments):
        state = asked["requestState"]
        return self.send("tools/call", name=name, arguments=arguments, requestState=state, inputResponses=responses)

    def task_once(self, task, status):
        return wait_until(lambda: (now := self.send("tasks/get", taskId=task["taskId"]))["status"] == status and now)


def streamed_call(url, key, name):
    """Yields the headers of an older client's session, and then each message on its call's stream."""
    hello = {
        "protocolVersion": LEGACY,
        "capabilities": {"elicitation": {}},
        "clientInfo": {"name": "a", "version": "1"},
    }
    headers = {"apikey": key}
    headers["mcp-session-id"] = rpc(url, "initialize", hello, LEGACY, headers).headers["mcp-session-id"]
    yield headers
    sent = request_for("tools/call", {"name": name}, LEGACY, headers)
    with plain_client() as http, http.stream("POST", url, **sent) as response:
        yield from (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def respond(url, headers, request, result):
    with plain_client() as http:
        return http.post(
            url, json={"jsonrpc": "2.0", "id": request["id"], "result": result}, headers=headers
        ).status_code


def open_question(kind):
    question = Question(kind, "Go ahead?", 60, {"type": "object", "properties": {}})
    return OpenQuestion(f"{kind}-1", kind, question, time.time(), {}, [])


class ScriptedRuns(DurableRuns):
    """Has one run, which stands still until `move`."""

    def __init__(self, *questions):
        self.run = RunView("run-1", "tool", "t", "waiting" if questions else "running", 1, 0, 0, questions)
        self.started, self.cancels, self.waiters, self.is_down = [], [], 0, False

    def move(self, **changes):
        self.run = replace(self.run, version=self.run.version + 1, **changes)

    async def start(self, run):
        view = await self.view(self.run.id, run.owner)
        self.started.append(run)
        return view

    async def view(self, run_id, owner):
        if self.is_down:
            raise Unavailable
        return self.run if run_id == self.run.id else None

    async def changed(self, run, seconds):
        ends_at = time.monotonic() + seconds
        self.waiters += 1
        try:
            while time.monotonic() < ends_at:
                if await self.view(run.id, None) != run:
                    break
                await asyncio.sleep(0.01)
        finally:
            self.waiters -= 1
        return self.run

    async def answer(self, run_id, owner, question_id, answer):
        raise NotImplementedError

    async def cancel(self, run_id, owner, cause):
        self.cancels.append(cause)


@contextmanager
def listening(gateway):
    """Yields the URL of its one pipeline."""
    [slug] = gateway.policy.catalog.snapshot.releases
    with socket.create_server(("127.0.0.1", 0)) as port:
        server = uvicorn.Server(uvicorn.Config(gateway, log_config=None, ws="none", lifespan="off"))
        thread = threading.Thread(target=server.run, args=[[port]])
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{port.getsockname()[1]}/mcp/{slug}"
        finally:
            gateway.policy.catalog.end_watches()
            server.should_exit = True
            thread.join()
