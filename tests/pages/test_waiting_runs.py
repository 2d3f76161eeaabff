"""Runs that wait, on the pages and in the API."""

from datetime import datetime, timedelta

import pytest

from builder.runs.waterfall import waterfall
from tests.support.documents import ECHO, container, pipeline, step, tool, transform
from tests.support.history import only_run
from tests.support.waiting_calls import TASKS, Rounds
from tests.support.web import admin_visitor, submit

BOSS = container("approval", "boss", {"title": "Refund {{ args.order }}", "approvers": ["admin", "group:managers"]})
REFUND = tool("refund", transform(1, "read"), BOSS, transform("paid", "pay"), on_exception=[step("log", text="Undone")])


@pytest.fixture
def browser(toolrail):
    with admin_visitor(toolrail) as client:
        yield client


def every_pipeline(toolrail):
    page = {"next": "pipelines"}
    while page["next"]:
        yield from (page := toolrail.api.get(page["next"]).json())["results"]


def waiting_run(toolrail, **trigger):
    document = pipeline(REFUND, ECHO, **trigger)
    Rounds(toolrail.deploy(document), TASKS).call("refund", order="A-77")
    return document, only_run(toolrail, document, status="waiting")


def test_a_run_tells_whom_it_waits_for_and_who_decided(toolrail, browser):
    document, run = waiting_run(toolrail)
    [wait] = run["waits"]
    assert (wait["step"], wait["status"], wait["approvers"]) == ("boss", "open", ["admin", "group:managers"])
    page = browser.get(f"/runs/{run['id']}").text
    assert all(words in page for words in ("Refund A-77", "Expires", "Cancel the run", "data-live"))
    assert "Try again" not in page
    assert "1 run is waiting" in browser.get(f"/pipelines/{document['slug']}/runs").text

    toolrail.api.post(f"approvals/{wait['questionId']}/approve", json={"comment": "Fine by me"}).raise_for_status()
    [wait] = only_run(toolrail, document, status="ok")["waits"]
    assert (wait["status"], wait["by"], wait["comment"]) == ("accepted", "admin", "Fine by me")
    assert "Fine by me" in browser.get(f"/runs/{run['id']}").text


def test_a_question_shows_no_more_than_history_keeps_and_an_editor_cancels_its_run(toolrail, browser):
    document, run = waiting_run(toolrail, recordPayloads=False)
    assert "A-77" not in browser.get(f"/runs/{run['id']}").text + str(run)
    assert "no changes so far" in browser.get(f"/runs/{run['id']}/cancel").text
    submit(browser, f"/runs/{run['id']}/cancel")
    assert only_run(toolrail, document, status="cancelled")["waits"][0]["status"] == "withdrawn"
    assert toolrail.api.post(f"runs/{run['id']}/cancel").status_code == 409
    [entry] = [each for each in toolrail.api.get("audit").json()["results"] if run["id"] in each["detail"]]
    assert (entry["actor"], entry["action"]) == ("admin", "cancelled run")


def test_a_save_a_pause_and_a_deletion_say_what_happens_to_waiting_runs(toolrail, browser):
    document, run = waiting_run(toolrail)
    path = f"pipelines/{document['slug']}"
    toolrail.put(document | {"tools": [ECHO]}).raise_for_status()
    [removal] = toolrail.api.post(f"{path}/deploy").json()["breakingChanges"]
    assert (removal["kind"], removal["unfinishedRuns"]) == ("tool_removed", 1)
    assert "It goes on with release 1" in browser.get(f"/runs/{run['id']}").text

    assert "1 run</a> will go no further" in browser.get(f"/{path}/pause").text
    assert toolrail.api.post(f"{path}/pause").json()["unfinishedRuns"] == 1

    assert "1 run</a> will be cancelled" in browser.get(f"/{path}/delete").text
    assert submit(browser, f"/{path}/delete").headers["location"] == f"/{path}/delete"
    assert "cancelRuns=true" in toolrail.api.delete(path).json()["detail"]
    assert toolrail.api.delete(path, params={"cancelRuns": "true"}).status_code == 204
    ended = only_run(toolrail, document, status="cancelled")
    assert ended["waits"][0]["status"] == "withdrawn"
    assert ended["steps"][-1]["startMs"] + ended["steps"][-1]["durationMs"] == pytest.approx(ended["durationMs"], abs=1)


def test_each_of_several_approvals_at_once_keeps_its_own_decision(toolrail):
    boss = container("approval", "boss", {"title": "Refund {{ item }}", "approvers": ["admin", "person{{ item }}"]})
    document = pipeline(
        tool("many", container("forEach", None, {"items": "[0, 1, 2, 3]", "concurrency": 4}, each=[boss]))
    )
    Rounds(toolrail.deploy(document), TASKS).call("many")
    run = only_run(toolrail, document, status="waiting")
    for wait in run["waits"]:
        number = wait["approvers"][1].removeprefix("person")
        toolrail.api.post(f"approvals/{wait['questionId']}/approve", json={"comment": number}).raise_for_status()
    waits = only_run(toolrail, document, status="ok")["waits"]
    assert sorted((wait["approvers"][1], wait["comment"]) for wait in waits) == [
        (f"person{n}", str(n)) for n in range(4)
    ]


def test_a_long_wait_says_when_it_ends_and_the_api_cancels_it(toolrail):
    # With a step to come that can fetch a token, history shows no settings yet.
    steps = step("wait", ms=3 * 86_400_000), step("http", url="https://bank.example")
    document = pipeline(tool("later", *steps, background=True))
    Rounds(toolrail.deploy(document), TASKS).call("later")
    run = only_run(toolrail, document, status="waiting")
    since, until = (datetime.fromisoformat(run["waits"][0][key]) for key in ("since", "until"))
    assert abs(until - since - timedelta(days=3)) < timedelta(minutes=1)
    toolrail.api.post(f"runs/{run['id']}/cancel").raise_for_status()
    assert only_run(toolrail, document, status="cancelled")["id"] == run["id"]


def test_latency_leaves_out_the_waiting(toolrail):
    document = pipeline(tool("slow", step("wait", ms=400), background=True))
    Rounds(toolrail.deploy(document), TASKS).call("slow")
    run = only_run(toolrail, document, status="ok")
    [listed] = [each for each in every_pipeline(toolrail) if each["slug"] == document["slug"]]
    # A latency is rounded to a bin, by up to 9%.
    assert listed["traffic"]["medianMs"] <= (run["durationMs"] - 390) * 1.1


def test_three_days_of_waiting_leave_room_for_the_steps_around_them():
    days = 3 * 86_400_000
    spans = [("sql", 0, 20, None), ("approval", 20, days, None), ("email", 21, 30, 1), ("http", days + 20, 50, None)]
    steps = [
        {
            "type": kind,
            "startMs": start,
            "durationMs": length,
            "parent": parent,
            "status": "completed",
            "flow": "",
            "turn": None,
        }
        for kind, start, length, parent in spans
    ]
    read, _, mail, pay = waterfall(steps)
    assert (mail.width, pay.width) == pytest.approx((read.width * 1.5, read.width * 2.5))
    assert read.width > 10
    assert pay.x + pay.width == pytest.approx(100)
