"""Tests written by hand, run in the engine."""

import asyncio
import base64
import json
import time

import pytest

from runtime.document.problems import InvalidDocument
from runtime.document.shape import require_shape
from runtime.saved_tests import replay
from runtime.saved_tests.verdicts import verify
from runtime.steps.base import Settings, StepType
from runtime.steps.registry import step_types
from tests.support.documents import container, pipeline, schema, step, throw, tool, transform
from tests.support.upstream import web_server

FETCH = step("http", "fetch", url="https://api.example.com/a")
FAILS = {"code": "http_error", "message": "Down.", "details": {"status": 503}}


def verdict_of(*steps, test=(), subflows=(), trigger=(), **keys):
    document = pipeline(tool("t", *steps, tests=[{"name": "a", **dict(test)}], **keys), **dict(trigger))
    document["subflows"] = {name: {"flows": {"onProcess": flow}} for name, flow in dict(subflows).items()}
    require_shape(document)
    [verdict] = verify(document)
    return verdict


def result_of(*steps, test=(), **keys):
    verdict = verdict_of(*steps, test={"assert": ["false"], **dict(test)}, **keys)
    assert verdict.actual, verdict.reasons
    return verdict.actual.get("structuredContent") or verdict.actual["text"]


def test_the_clock_and_uuids_are_fixed_and_nothing_really_waits():
    values = {
        "ids": "{{ [uuid(), uuid()] }}",
        "now": "{{ now() }}",
        "large": "{{ [1].map(x, now())[0] }}",
        "ended": "{{ workflow.step(0).executionContext.finishedAt }}",
        "run": "{{ run.id }}",
    }
    given = result_of(step("wait", ms=800_000), transform(values), trigger={"timeoutMs": 900_000})
    later = "2026-01-01T00:13:20Z"
    assert given == {
        "ids": ["00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"],
        **dict.fromkeys(("now", "large", "ended"), later),
        "run": "019b76da-a800-7000-8000-000000000000",
    }


def test_a_script_has_the_tests_clock_and_the_same_random_numbers():
    code = "import random, time\nfrom datetime import date\ntime.sleep(60)\n{'day': date.today(), 'n': random.random()}"
    first, second = (result_of(step("script", code=code), test={"now": "2030-05-06 07:00"}) for _ in range(2))
    assert first == second
    assert first["day"] == "2030-05-06"


def test_tokens_repeat_have_their_claims_and_no_signature():
    steps = step("generateJwt", subject="ann"), transform({"a": "{{ message }}", "b": "{{ caller.scopedToken }}"})
    given = result_of(*steps, test={"now": "2026-03-01T00:00:00Z"})
    _, claims, signature = given["a"]["jwt"].split(".")
    assert (json.loads(base64.urlsafe_b64decode(claims + "=="))["sub"], signature) == ("ann", "unsigned")
    assert given["a"]["expiresAt"] == "2026-03-01T00:05:00Z"
    assert given["b"].endswith(".unsigned")


def test_the_timeout_comes_on_the_tests_clock():
    assert result_of(step("wait", ms=31_000)).startswith("timeout")
    assert result_of(FETCH, test={"recorded": [{"step": "fetch", "unfinished": True}]}).startswith("timeout")


def test_an_unrecorded_step_fails_the_test_however_the_flow_handles_errors_and_sends_nothing():
    with web_server() as server:
        call = step("http", "fetch", {"continueOnError": True}, url=server.url)
        verdict = verdict_of(container("retry", "again", attempt=[call]), on_exception=[transform("fine")])
    assert verdict.reasons == ["The step fetch (turn 0 of again) reaches outside, and the test has no recording of it."]
    assert (verdict.actual, server.requests) == (None, [])


def test_recordings_for_one_place_are_used_up_in_order():
    retry = container("retry", "again", {"on": "error.details.status == 503"}, attempt=[FETCH])
    recorded = [{"step": "fetch", "error": FAILS}, {"step": "fetch", "output": "second"}]
    assert result_of(retry, test={"recorded": recorded}) == "second"
    assert "no recording" in verdict_of(retry, test={"recorded": recorded[:1] * 2}).reasons[0]


def test_a_recording_with_turns_comes_before_one_without():
    each = container("forEach", "each", {"items": "[1, 2, 3]", "concurrency": 3}, each=[FETCH])
    recorded = [{"step": "fetch", "output": "any"}, {"step": "fetch", "turns": {"each": 1}, "output": None}]
    assert result_of(each, test={"recorded": recorded}) == '["any",null,"any"]'


def test_secrets_and_unknown_variables_have_stand_ins():
    call = step("http", "fetch", url="{{ vars.api }}/{{ vars.new }}", headers={"a": "{{ secrets.KEY }}"})
    odd = step("http", "odd", url="{{ fromJson(secrets.ACCOUNT).url }}", timeoutMs="{{ vars.new }}")
    test = {
        "vars": {"api": "https://a.test"},
        "unsetSecrets": ["SPARE"],
        "recorded": [{"step": "fetch", "output": 1}, {"step": "odd", "output": 2}],
        "expect": {"text": "*** false"},
        "assert": ["sent.fetch[0].url == 'https://a.test/test-var-new'", "steps.odd == 2"],
    }
    assert verdict_of(call, odd, transform("{{ secrets.KEY }} {{ has(secrets.SPARE) }}"), test=test).reasons == []


def test_a_recorded_steps_settings_are_still_filled_in():
    call = step("http", "fetch", url="https://a.test/{{ message.gone }}", headers={"a": "{{ secrets.KEY }}"})
    [reason] = verdict_of(call, test={"recorded": [{"step": "fetch", "output": 1}]}).reasons
    assert reason.startswith("The call failed: expression_error")


@pytest.mark.parametrize(
    ("expect", "reasons"),
    [
        ({"structuredContent": {"b": [True], "a": 2.0}}, []),
        ({}, []),
        ({"isError": True}, ["isError: expected true, got false"]),
        ({"structuredContent": {"a": 2, "b": [1]}}, ["structuredContent.b[0]: expected 1, got true"]),
        ({"structuredContent": {"b": [True]}}, ["structuredContent.a: expected nothing, got 2"]),
    ],
)
def test_a_result_is_compared_as_json(expect, reasons):
    assert verdict_of(transform({"a": 2, "b": [True]}), test={"expect": expect}).reasons == reasons


def test_a_difference_late_in_a_long_text_is_shown():
    [reason] = verdict_of(transform("x" * 900 + "new"), test={"expect": {"text": "x" * 900 + "old"}}).reasons
    assert 'xold", got …x' in reason


def test_each_failed_assertion_says_why():
    assertions = ["result.structuredContent.n == args.n", "result.text", "reslt.isError", "result.nope", "true"]
    test = {"arguments": {"n": 1}, "assert": assertions}
    false, not_boolean, misspelt, missing = verdict_of(
        transform({"n": 2}), test=test, inputSchema=schema(n="integer")
    ).reasons
    assert false.endswith("is false: result.structuredContent.n is 2, args.n is 1.")
    assert "must give true or false" in not_boolean
    assert "Did you mean result?" in misspelt
    assert "no field" in missing


def test_the_caller_is_the_tests_and_its_scopes_are_not_checked():
    test = {"caller": {"claims": {"sub": "ann"}, "scopes": [], "headers": {"X-Tenant": "a"}}, "calledAs": "old"}
    flow = transform("{{ caller.claims.sub }} {{ caller.headers['x-tenant'] }} {{ tool.name }}")
    assert result_of(flow, test=test, scopes=["admin"], trigger={"apiKey": True}) == "ann a old"


def test_an_error_in_another_tool_does_not_stop_a_test():
    document = pipeline(
        *(tool(name, transform(value), tests=[{"name": "a"}]) for name, value in (("a", 1), ("b", "{{")))
    )
    good, broken = verify(document)
    assert good.passed
    assert broken.reasons[0].startswith("The tool has an error")


def test_a_test_that_computes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(replay, "MOST_SECONDS", -1)
    assert verdict_of(throw(), on_exception=[transform(1)]).reasons == [replay.TOO_SLOW]


class Foreign(StepType):
    type = label = description = "foreign"
    settings = Settings

    async def run(self, settings, context):
        await asyncio.sleep(20)
        return await asyncio.to_thread(time.strftime, "real")


class Nosy(Foreign):
    reaches_outside = False

    async def run(self, settings, context):
        return context.outside.http


def test_another_packages_step_is_replayed_unless_it_says_that_it_stays_inside(monkeypatch):
    inside = type("Inside", (Foreign,), {"reaches_outside": False})
    for name, step_type in (("foreign", Foreign), ("inside", inside), ("nosy", Nosy)):
        monkeypatch.setitem(step_types(), name, step_type())
    assert "no recording" in verdict_of(step("foreign")).reasons[0]
    assert result_of(step("foreign"), test={"recorded": [{"step": "foreign", "reply": {"text": "kept"}}]}) == "kept"
    assert result_of(step("inside")) == "real"
    assert "outside.http" in verdict_of(step("nosy", None, {"continueOnError": True})).reasons[0]


def test_the_built_in_steps_that_reach_outside():
    replayed = {name for name, step_type in step_types().items() if step_type.reaches_outside}
    assert replayed == {"http", "sql", "email", "store", "agent", "connectMcpServer", "callMcpTool", "ask", "approval"}


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        ([{"name": "a"}, {"name": "a"}], "tests: Two tests are named a."),
        ([{"name": "a", "asserts": []}], r"tests\[0\].asserts: Unknown key. Did you mean assert?"),
        ([{"name": "a", "now": "noon"}], "now: Write a time"),
        ([{"name": " "}], "name: A test's name is one line"),
        ([{"name": "a", "recorded": [{"step": "x"}]}], r"recorded\[0\]: Give exactly one of"),
    ],
)
def test_a_malformed_test_is_refused_with_its_path(tests, message):
    with pytest.raises(InvalidDocument, match=message):
        require_shape(pipeline(tool("t", tests=tests)))
