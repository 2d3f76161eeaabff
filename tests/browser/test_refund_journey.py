"""The support desk's refund, from an agent's call to the run's page, across the death of every replica and a deploy.

Three agents make the journey side by side, each for an order of its own. Toolrail is reached only through its command
and its ports, so `--installed` can run this against a wheel.
"""

import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.clients import LEGACY, MODERN, official_client
from tests.support.editor import follow, log_in
from tests.support.examples import add_manager, confirms, example, mailed_links, samples_command
from tests.support.history import runs_of
from tests.support.installation import PASSWORD, Installation
from tests.support.processes import wait_until
from tests.support.topology import metric

PHONE = {"width": 390, "height": 844}
STORY = "order confirm manager tell_managers claim pay refund record mark_paid audit receipt"


class Agent:
    def __init__(self, name, order, total, key):
        self.name, self.order, self.total, self.key = name, order, total, key
        self.questions = []


class PythonAgent(Agent):
    """The Python SDK has no tasks extension, so its call stays open for 20 seconds and is then told to come back."""

    def __init__(self, era, *details):
        super().__init__(*details)
        self._era, self.run_id = era, None

    def _call(self, url, tool, **arguments):
        def on_question(question):
            self.questions.append(question.message)
            return confirms(question)

        with official_client(url, self._era, {"apikey": self.key}, on_question=on_question) as client:
            result = client.call(tool, arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def ask_for_refund(self, url):
        self.run_id = self._call(url, "refund_order", order_id=self.order)["runId"]

    def result_and_repeat(self, url):
        """One whose connection broke has no run's id, and can only call again."""
        first = self.run_id and self._call(url, "get_run_result", runId=self.run_id)
        return [each or self._call(url, "refund_order", order_id=self.order) for each in (first, None)]


class TaskAgent(Agent):
    """The TypeScript SDK, with the tasks extension."""

    def __init__(self, node, *details):
        super().__init__(*details)
        self._node = node

    def _run(self, url, *task_id):
        done = self._node("refund.js", url, self.key, self.order, *task_id)
        assert done.returncode == 0, done.stderr
        self.questions += (seen := json.loads(done.stdout))["questions"]
        return seen

    def ask_for_refund(self, url):
        self.task_id = self._run(url)["outcome"]["task"]["taskId"]

    def result_and_repeat(self, url):
        seen = self._run(url, self.task_id)
        return [seen[part]["result"]["structuredContent"] for part in ("ended", "outcome")]


def start(replicas):
    for replica in replicas:
        replica.launch_server()
    for replica in replicas:
        replica.wait_for_start()


def kill(replicas):
    for replica in replicas:
        replica.process.kill()
    for replica in replicas:
        replica.process.wait()


@pytest.fixture
def replicas(request, tmp_path, postgres, redis_url):
    """Each also serves the builder. They share a data folder, for the sample database."""
    settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_url, "TOOLRAIL_SECRET_KEY": "k" * 64}
    if command := request.config.getoption("installed"):
        settings |= {"command": [Path(command).absolute()], "PYTHONPATH": ""}
    both = [Installation(tmp_path, **settings) for _ in range(2)]
    with both[0].admin_client(both[0].builder) as both[0].api, ExitStack() as stack:
        stack.callback(kill, both)
        start(both)
        yield both
    print(*(replica.log for replica in both))  # pytest shows it after a failure


@pytest.fixture
def samples(replicas):
    with samples_command(replicas[0]) as (_, browser):
        yield browser


def in_shop(site, statement):
    with closing(sqlite3.connect(site.folder / "data/sample-shop.sqlite3", timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def deploy(replicas, document, release):
    replicas[0].deploy(document)
    wait_until(lambda: all(metric(each, "toolrail_release", pipeline=document["slug"]) == release for each in replicas))


def has_emailed(site, run):
    steps = site.api.get(f"runs/{run['id']}").json()["steps"]
    return {("manager", "waiting"), ("tell_managers", "completed")} <= {
        (each["name"], each["status"]) for each in steps
    }


def test_a_refund_outlives_every_replica_and_is_paid_once(replicas, samples, node, new_page, soak, tmp_path):
    site, desk, pictures = replicas[0], example("support-desk"), Path(os.environ.get("SCREENSHOTS", tmp_path))
    urls = [f"{replica.external}/mcp/support-desk" for replica in replicas]
    desk["trigger"]["apiKey"] = True
    add_manager(site)
    deploy(replicas, desk, 1)
    in_shop(site, "UPDATE orders SET total = '950.00' WHERE id = 'A-1047'")

    def details(name, order, total):
        return name, order, total, site.key_for(desk, name=name, scopes=["write:refunds"])

    agents = [
        PythonAgent(LEGACY, *details("older-agent", "A-1043", "1000.00")),
        PythonAgent(MODERN, *details("newer-agent", "A-1046", "200.01")),
        TaskAgent(node, *details("agent-with-tasks", "A-1047", "950.00")),
    ]
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(agent.ask_for_refund, urls[number % 2]) for number, agent in enumerate(agents)]

        def all_wait():
            # `result` raises what a call has failed with. Only a soak gives the Python agents their 20 seconds.
            for call in calls:
                if soak or call is calls[-1] or call.done():
                    call.result()
            return sum(has_emailed(site, run) for run in runs_of(site, desk)) == 3

        wait_until(all_wait)
        kill(replicas)
    start(replicas)
    _, audit = desk["tools"][0]["flows"]["onProcess"][-2]["flows"]["body"]
    audit["with"]["input"]["outcome"] = "written by release 2"
    deploy(replicas, desk, 2)
    inbox = samples.get("/").text
    assert "Requests so far: 0." in inbox

    phone = new_page()
    phone.set_viewport_size(PHONE)
    for agent in agents:
        [link] = mailed_links(inbox, agent.order)
        phone.goto(link)
        if phone.get_by_label("Password").count():
            phone.get_by_label("Username").fill("manager")
            phone.get_by_label("Password").fill(PASSWORD)
            follow(phone.get_by_role("button", name="Log in"))
        expect(phone.locator(".approval-title")).to_have_text(f"Refund {agent.total} BRL for order {agent.order}")
        expect(phone.locator("dt:text-is('Asked by') + dd")).to_contain_text(agent.name)
        assert phone.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        phone.get_by_label("Comment").fill("The goods came back.")
        phone.screenshot(path=pictures / "approval.png", full_page=True)
        follow(phone.get_by_role("button", name="Approve"))
        expect(phone.get_by_role("status")).to_contain_text("Approved")

    refunds, audit_rows = [], []
    for number, agent in enumerate(agents):
        result, repeat = agent.result_and_repeat(urls[(number + 1) % 2])
        assert result == repeat == {"refund_id": result["refund_id"], "amount": agent.total, "currency": "BRL"}
        assert agent.questions == [f"Refund {agent.total} BRL for order {agent.order}?"]
        refunds.append((agent.order, agent.total, "paid", result["refund_id"]))
        audit_rows.append((agent.order, f"refunded as {result['refund_id']}", agent.name))
    received = samples.get("/").text
    assert ("Requests so far: 3." in received, len(mailed_links(received))) == (True, 3)
    assert [received.partition("Inbox")[0].count(f"{each.total} BRL for {each.order}") for each in agents] == [1] * 3
    assert in_shop(site, "SELECT order_id, amount, status, payment_id FROM refunds ORDER BY order_id") == refunds
    assert in_shop(site, "SELECT order_id, outcome, caller FROM audit ORDER BY order_id") == audit_rows

    assert [(run["status"], run["release"]) for run in runs_of(site, desk)] == [("ok", 1)] * 3
    [(run_id,)] = in_shop(site, "SELECT run FROM refunds WHERE order_id = 'A-1043'")
    page = log_in(new_page(), replicas[1])
    page.goto(f"{replicas[1].builder}/runs/{run_id}")
    page.set_viewport_size({"width": 1280, "height": 1700})
    page.screenshot(path=pictures / "run.png")
    asked, approved = page.get_by_role("list", name="Waits").get_by_role("listitem").all()
    expect(asked).to_contain_text("Refund 1000.00 BRL for order A-1043?")
    expect(approved).to_contain_text("by manager")
    expect(approved).to_contain_text("The goods came back.")
    expect(page.locator(".waterfall .who")).to_contain_text(STORY.split())
