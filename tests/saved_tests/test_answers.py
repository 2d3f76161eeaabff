"""Saved tests of tools that wait, made from durable runs."""

import copy
import json
from uuid import UUID

import pytest

from builder.edits.saved_tests import add_test
from runtime.access.caller import Caller
from runtime.document.shape import require_shape
from runtime.engine.masking.masker import Masker
from runtime.engine.trace import new_run_id
from runtime.history.details import detail_of
from runtime.saved_tests.from_run import Values, saved_test_from_run, with_new_result
from runtime.saved_tests.subject import Subject
from runtime.saved_tests.verdicts import verify
from tests.support.documents import container, pipeline, schema, step, tool, transform
from tests.support.durable import MemoryRun, approval, ask
from tests.support.engine import Engine
from tests.support.installation import Installation
from tests.support.upstream import web_server

DAY_MS = 86_400_000
DONE = transform("done", "done")


def verdict_of(document):
    require_shape(document)
    [verdict] = verify(document, afresh=True)
    return verdict


def written_by_hand(steps, recorded, test=(), **keys):
    tests = [{"name": "n", "recorded": recorded, **dict(test)}]
    return verdict_of(pipeline(tool("t", *steps, tests=tests, **keys)))


def made_from_run(steps, *answers, secrets=()):
    with Engine() as engine:
        run = MemoryRun(engine, *steps)
        run.id = new_run_id(run.started_at)
        for key, outcome, members in answers:
            run.advance()
            run.answer(key, outcome, **members)
        run.advance()
    document = pipeline(tool("t", *steps))
    detail = json.loads(json.dumps(detail_of(run.call, Caller(), True)))
    subject, values = Subject(document, document["tools"][0]), Values({}, (), Masker(secrets))
    return add_test(document, "t", saved_test_from_run(subject, UUID(run.id), detail, "external", values))


@pytest.fixture(scope="module")
def refund():
    with web_server() as server:
        server.pages["/mail"] = lambda request: {"sent": True}
        body = {"text": "{{ message.title }}: {{ message.url }}", "until": "{{ message.expiresAt }}"}
        mail = step("http", "mail", method="POST", url=f"{server.url}/mail", json=body)
        steps = [
            ask("confirm", schema=schema(reason="string")),
            approval("manager", [mail]),
            transform("{{ steps.confirm.reason }}, {{ message.by }}, {{ message.comment }}, {{ message.at }}", "end"),
        ]
        decision = {"by": "boss", "at": 1_700_000_000, "comment": "code hunter2-of-ann"}
        answers = ("confirm", "accepted", {"fields": {"reason": "torn"}}), ("manager", "accepted", decision)
        return made_from_run(steps, *answers, secrets=["hunter2-of-ann"])


def test_a_run_s_answers_are_recorded_and_its_notify_flow_is_replayed(refund):
    [test] = refund["tools"][0]["tests"]
    confirm, manager, mail = test["recorded"]
    assert confirm["answer"] == {"outcome": "accepted", "fields": {"reason": "torn"}}
    assert manager["answer"] == {"outcome": "accepted", "by": "boss", "comment": "code ***"}
    assert manager["request"] == {"title": "Agree?", "approvers": ["boss"]}
    assert mail["request"]["json"]["text"].startswith("Agree?: https://toolrail.invalid/auth/approvals/")
    assert test["expect"]["text"].startswith("torn, boss, code ***, 20")
    assert verdict_of(refund).passed


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda steps: steps[0]["with"].update(message="Sure?"), 'message was "Go ahead?", and is now "Sure?"'),
        (lambda steps: steps[1]["with"].update(title="Other"), 'title was "Agree?"'),
        (lambda steps: steps[1]["with"].update(approvers=["boss", "intern"]), "approvers[1] was nothing"),
        (
            lambda steps: steps[1]["flows"]["notify"][0]["with"]["json"].update(text="No link"),
            "step mail is for another",
        ),
        (lambda steps: steps[1]["flows"]["notify"].clear(), "no longer sent, by the step mail"),
        (lambda steps: steps.pop(1), "expects a person to be asked by the step manager"),
        (lambda steps: steps[1].update(when="false"), "expects a person to be asked by the step manager"),
        (lambda steps: steps.insert(0, ask("new")), "The step new asks a person, and the test has no answer"),
    ],
)
def test_it_fails_when_what_is_asked_changes(refund, change, reason):
    change((changed := copy.deepcopy(refund))["tools"][0]["flows"]["onProcess"])
    assert reason in " ".join(verdict_of(changed).reasons)


@pytest.mark.parametrize(
    ("asking", "outcome", "text"),
    [
        (ask("q"), "declined", "The user declined"),
        (ask("q"), "expired", "did not answer in time"),
        (approval("q"), "declined", "boss rejected this: No"),
        (approval("q"), "expired", "Nobody approved"),
    ],
)
def test_a_refusal_is_recorded_too(asking, outcome, text):
    document = made_from_run([asking, DONE], ("q", outcome, {"by": "boss", "comment": "No"}))
    [test] = document["tools"][0]["tests"]
    assert test["recorded"][0]["answer"]["outcome"] == outcome
    assert text in test["expect"]["text"]


def test_a_question_that_another_branch_ended_stays_unanswered():
    both = container("parallel", "both", {}, a=[approval("first")], b=[approval("second")])
    document = made_from_run([both], ("both/second", "declined", {"by": "boss"}))
    outcomes = [each["answer"]["outcome"] for each in document["tools"][0]["tests"][0]["recorded"]]
    assert outcomes == ["unanswered", "declined"]


def test_one_item_that_skips_its_approval_fails_until_that_is_accepted():
    each = container("forEach", "each", {"items": [1, 2]}, each=[approval("q") | {"when": "item == 1"}])
    recorded = [{"step": "q", "turns": {"each": turn}, "answer": {"outcome": "accepted"}} for turn in (0, 1)]
    document = pipeline(tool("t", each, DONE, tests=[test := {"name": "n", "recorded": recorded}]))
    assert "expects a person to be asked by the step q" in verdict_of(document).reasons[0]
    subject = Subject(document, document["tools"][0])
    assert with_new_result(subject, test, Values({}, (), Masker()))["recorded"] == recorded[:1]


def test_a_written_answer_must_fit_the_form():
    recorded = [{"step": "q", "answer": {"outcome": "accepted", "fields": {"n": "two"}}}]
    assert (
        "cannot take the test's answer" in written_by_hand([ask("q", schema=schema(n="integer"))], recorded).reasons[0]
    )


def test_days_pass_on_the_test_s_clock_and_a_person_s_time_is_not_the_tool_s():
    slow = [{"step": "q", "afterMs": 30 * DAY_MS, "answer": {"outcome": "accepted"}}]
    year = container("forEach", "each", {"items": list(range(12)), "concurrency": 1}, each=[approval("q")])
    steps = [year, step("wait", ms=2 * DAY_MS), transform("{{ now() }}")]
    expected = {"expect": {"text": "2026-12-29T00:00:00Z"}}
    assert written_by_hand(steps, slow, expected, background=True, timeoutMs=3 * DAY_MS).reasons == []
    [reason] = written_by_hand(steps, slow, background=True, timeoutMs=DAY_MS).reasons
    assert f"did not finish within {DAY_MS} ms" in reason


@pytest.fixture(scope="module")
def payment():
    with web_server() as server:
        server.pages["/pay"] = {"paid": True}
        steps = [approval("manager"), step("http", "pay", method="POST", url=f"{server.url}/pay"), DONE]
        return made_from_run(steps, ("manager", "accepted", {"by": "boss"}))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda steps: steps.insert(0, steps.pop(1)), "to answer before the step pay"),
        (lambda steps: steps[0]["flows"]["notify"].append(steps.pop(1)), "to answer before the step pay"),
        (lambda steps: steps.pop(0), "to be asked by the step manager"),
    ],
)
def test_a_write_that_no_longer_waits_for_a_person_is_accepted_only_test_by_test(payment, tmp_path, change, reason):
    [changed] = (document := copy.deepcopy(payment))["tools"]
    change(changed["flows"]["onProcess"])
    assert reason in " ".join(verdict_of(document).reasons)

    (file := tmp_path / "shop.json").write_text(json.dumps(document))
    assert "accept that in the editor" in Installation(tmp_path).run("verify", "--accept", file, check=False).stderr
    assert json.loads(file.read_text()) == document

    changed["tests"] = [with_new_result(Subject(document, changed), changed["tests"][0], Values({}, (), Masker()))]
    assert verdict_of(document).passed
