"""Tests made from real runs against a web server on loopback."""

import itertools
import json
from uuid import UUID

import pytest

from builder.differences.parts import difference
from builder.edits.saved_tests import add_test, remove_test, replace_test, with_tests_masked
from builder.edits.steps import move_step, update_step
from builder.edits.subflows import rename_subflow
from builder.edits.tools import ListedOperation, definition_of, save_trigger
from runtime.access.caller import Caller
from runtime.document.blocks import find_block
from runtime.document.shape import require_shape
from runtime.engine.masking.masker import Masker
from runtime.history.details import detail_of
from runtime.saved_tests.from_run import Values, saved_test_from_run, with_new_result
from runtime.saved_tests.recorded_steps import NoTest
from runtime.saved_tests.subject import Subject
from runtime.saved_tests.verdicts import verify
from runtime.steps.base import Settings, StepType
from runtime.steps.registry import step_types
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import Engine
from tests.support.ids import as_files
from tests.support.installation import plain_client
from tests.support.upstream import JSON, never_answering, web_server

SECRET = "hunter2-of-ann"


@pytest.fixture
def server():
    with web_server() as running:
        running.pages["/echo"] = lambda request: {"path": request.path, "key": request.headers.get("key")}
        yield running


def get(path, name="fetch", **settings):
    return step("http", name, url="{{ vars.api }}" + path, **settings)


def values_for(server):
    return Values({"api": server.url, "unread": "x"}, {"KEY"}, Masker([SECRET]))


def with_test(server, document, draft=None, with_payloads=True):
    values, draft = values_for(server), draft or document
    with Engine(values.variables, {"KEY": SECRET}) as engine:
        call = engine.wait_for(engine.finished(document))
    detail, sent = json.loads(json.dumps(detail_of(call, Caller(), with_payloads))), len(server.requests)
    test = saved_test_from_run(Subject(draft, draft["tools"][0]), UUID(call.trace.id), detail, "external", values)
    require_shape(tested := add_test(draft, "t", test))
    assert reasons_in(tested) == []
    assert len(server.requests) == sent
    return tested


def reasons_in(document):
    [verdict] = verify(document, afresh=True)
    return verdict.reasons


def only_test(document):
    return document["tools"][0]["tests"][0]


@pytest.fixture
def nested(server):
    """A concurrent For Each around two calls of a subflow, in which every first attempt fails."""
    attempts = {}

    def flaky(request):
        attempts[request.path] = attempts.get(request.path, 0) + 1
        return (503, JSON, b"{}") if attempts[request.path] == 1 else {"path": request.path}

    server.pages["/flaky"] = flaky
    calls = {side: [step("call", side, subflow="load", input=side + "{{ item }}")] for side in ("left", "right")}
    each = container("forEach", "each", {"items": "[1, 2]", "concurrency": 2}, each=[container("parallel", **calls)])
    retry = container("retry", "again", {"delayMs": 0}, attempt=[get("/flaky?n={{ args }}")])
    subflows = {"load": {"flows": {"onProcess": [retry, transform("{{ message.body.path }}", "path")]}}}
    return with_test(
        server,
        pipeline(tool("t", each, transform({"all": "{{ message }}", "by": "{{ tool.name }}"})))
        | {"subflows": subflows},
    )


def test_every_item_branch_attempt_and_subflow_call_is_recorded_in_its_place(nested, server):
    test = only_test(nested)
    places = {(each["step"], *each["turns"].values(), "error" in each) for each in test["recorded"]}
    every = itertools.product(("left/fetch", "right/fetch"), (0, 1), (0, 1))
    assert places == {(name, item, attempt, attempt == 0) for name, item, attempt in every}
    assert test["expect"]["structuredContent"]["all"][1] == {"left": "/flaky?n=left2", "right": "/flaky?n=right2"}
    assert test["vars"] == {"api": server.url}


def renamed(document, block_key, name, new_name):
    source = find_block(document, block_key).step(name).source
    return update_step(document, block_key, name, {key: source[key] for key in ("type", "with")} | {"name": new_name})


def test_renaming_steps_subflows_and_the_tool_keeps_the_test_passing(nested):
    assertions = ["size(sent['left/fetch']) == 4", "size(steps.each) == 2", "'steps.each' != 'steps.all'"]
    document = start = replace_test(nested, "t", "No arguments", only_test(nested) | {"assert": assertions})
    before = json.dumps(start)
    for names in (("subflow:load", "fetch", "get"), ("subflow:load", "again", "retry"), ("tool:t", "left", "first")):
        document = renamed(document, *names)
    document = rename_subflow(renamed(document, "tool:t", "each", "all"), "load", "read")
    document = save_trigger(document, {}, [ListedOperation("t", definition_of(document["tools"][0]) | {"name": "u"})])
    assert reasons_in(document) == []
    assert only_test(document)["assert"] == ["size(sent['first/get']) == 4", "size(steps.all) == 2", assertions[2]]
    assert json.dumps(start) == before


def test_moving_a_step_into_and_out_of_a_retry_keeps_the_test_passing(server):
    retry = container("retry", "again", attempt=[get("/echo?in", "inner")])
    last = transform("{{ steps.outer.body.path }} {{ steps.inner.body.path }}")
    document = with_test(server, pipeline(tool("t", get("/echo?out", "outer"), retry, last)))
    document = move_step(move_step(document, "tool:t", "outer", "again.attempt", 0), "tool:t", "inner", "onProcess", 0)
    assert reasons_in(document) == []


@pytest.mark.parametrize("key", [None, "{{ uuid() }}"])
def test_a_post_that_a_retry_did_not_repeat_is_not_repeated_in_its_test(server, key):
    server.pages["/pay"] = lambda _: None
    pay = get("/pay", method="POST", headers={"Idempotency-Key": key})
    test = only_test(with_test(server, pipeline(tool("t", container("retry", None, {"delayMs": 0}, attempt=[pay])))))
    assert (len(server.requests), "The outcome is unknown" in test["expect"]["text"]) == (1, True)


def test_a_pass_that_the_run_did_not_have_is_unrecorded(server):
    document = with_test(
        server, pipeline(tool("t", container("loop", "pages", {"while": "false"}, each=[get("/echo")])))
    )
    document = update_step(document, "tool:t", "pages", {"type": "loop", "with": {"while": "index < 1"}})
    assert reasons_in(document)[0].startswith("The step fetch (turn 1 of pages) reaches outside")
    with pytest.raises(NoTest, match="no result to accept"):
        with_new_result(Subject(document, document["tools"][0]), only_test(document), values_for(server))


def test_a_run_that_used_the_time_chance_tokens_and_a_secret_makes_a_test_that_holds_none(server):
    values = ["uuid()", "now()", "run.id", "steps.token", "hmacSha256(secrets.KEY, 'a')", "steps.fetch.body.key"]
    steps = step("generateJwt", "token"), get("/echo", headers={"key": "{{ secrets.KEY }}"})
    document = with_test(server, pipeline(tool("t", *steps, transform({each: f"{{{{ {each} }}}}" for each in values}))))
    assert SECRET not in json.dumps(document)
    assert only_test(document)["expect"]["structuredContent"]["steps.token"]["jwt"].endswith(".unsigned")


def test_what_was_marked_sensitive_after_the_run_is_masked(server):
    server.pages["/card"] = {"number": "4111-1111", "cvv": 987, "brand": "visa"}
    fetch, reply = get("/card"), transform("{{ message.body }}")
    draft = pipeline(tool("t", fetch | {"sensitive": ["body.number", "body.cvv"]}, reply))
    test = only_test(with_test(server, pipeline(tool("t", fetch, reply)), draft))
    masked = {"number": "***", "cvv": "***", "brand": "visa"}
    assert test["recorded"][0]["output"]["body"] == test["expect"]["structuredContent"] == masked


def test_a_result_that_quotes_a_masked_header_makes_a_test(server):
    server.pages["/who"] = lambda request: {"authorization": request.headers["authorization"]}
    fetch = get("/who", auth={"type": "bearer", "token": "{{ secrets.KEY }}"})
    document = with_test(server, pipeline(tool("t", fetch, transform("{{ message.body.authorization }}"))))
    assert only_test(document)["expect"] == {"text": "***"}


def test_a_tool_that_works_out_the_name_of_a_variable_or_a_secret_makes_a_test(server):
    fetch = step("http", "fetch", url="{{ vars[message.url] }}/echo", headers={"key": "{{ secrets[message.key] }}"})
    names = transform({"url": "api", "key": "KEY"}, "names")
    test = only_test(with_test(server, pipeline(tool("t", names, container("retry", attempt=[fetch])))))
    assert (test["vars"]["api"], test["expect"]["structuredContent"]["body"]["key"]) == (server.url, "***")


def test_a_branch_that_was_cancelled_and_a_timeout_are_repeated(server):
    server.pages["/slow"] = never_answering
    race = container("parallel", slow=[get("/slow", "slow")], failing=[get("/missing")])
    document = pipeline(tool("t", race, on_exception=[transform("{{ error.details.status }}")]))
    test = only_test(with_test(server, document))
    assert (test["recorded"][0], test["expect"]) == (
        {"step": "slow", "request": {"method": "GET", "url": "{{ vars.api }}/slow"}, "unfinished": True},
        {"isError": True, "text": "503"},
    )
    late = only_test(with_test(server, pipeline(tool("t", get("/slow")), timeoutMs=100)))
    assert late["expect"]["text"].startswith("timeout")


def test_no_test_is_made_of_what_was_cut_or_not_recorded_or_has_changed(server):
    server.pages["/large"] = {"text": "x" * 20_000}
    plain = pipeline(tool("t", transform("old")))
    with pytest.raises(NoTest, match="What the step fetch gave was too large"):
        with_test(server, pipeline(tool("t", get("/large"), transform("small"))))
    with pytest.raises(NoTest, match="result was too large"):
        with_test(server, pipeline(tool("t", transform("x" * 20_000))))
    with pytest.raises(NoTest, match="not recorded"):
        with_test(server, plain, with_payloads=False)
    with pytest.raises(NoTest, match='text was "old", and is now "new"'):
        with_test(server, plain, draft=pipeline(tool("t", transform("new"))))


def test_a_difference_names_each_test_that_was_added_changed_or_removed():
    def shown(before, after):
        [part] = difference(*as_files(before, after))
        return [(each.label.split(" › ")[1:], each.before, each.after) for each in part.settings]  # noqa: RUF001

    test = {"name": "a", "now": "2026-02-01", "expect": {"text": "1"}, "recorded": [{"step": "x", "output": 1}]}
    bare = pipeline(tool("t", transform(1)))
    tested = add_test(bare, "t", test)
    assert shown(bare, tested) == [(["a"], None, 'expects {"text":"1"}, 1 recording')]
    assert shown(tested, replace_test(tested, "t", "a", test | {"name": "b", "expect": {"text": "2"}})) == [
        (["b", "Name"], "a", "b"),
        (["b", "Expected result", "Text"], "1", "2"),
    ]
    assert remove_test(tested, "t", "a") == bare


class Announcing(StepType):
    """A container with a client of its own, which a test cannot take away."""

    type = label = description = "announcing"
    settings = Settings
    flows = ("inner",)

    async def run(self, settings, context):
        with plain_client() as client:
            client.get(context.names["vars"]["api"] + "/echo")
        return await context.branch().run("inner", context.message)


@pytest.mark.parametrize("last", [transform(1), step("respond", structured={"a": 1}), transform("{{ message.gone }}")])
def test_another_packages_container_is_recorded_whole_and_never_run(server, monkeypatch, last):
    monkeypatch.setitem(step_types(), "announcing", Announcing())
    tested = with_test(server, pipeline(tool("t", container("announcing", "box", inner=[get("/echo"), last]))))
    assert [each["step"] for each in only_test(tested).pop("recorded")] == ["box"]
    [reason] = reasons_in(tested)
    assert reason.startswith("The step box reaches outside, and the test has no recording of it.")
    assert len(server.requests) == 2


def test_an_error_that_a_recorded_container_passed_on_keeps_its_image(server, monkeypatch):
    monkeypatch.setitem(step_types(), "announcing", Announcing())
    content = [{"type": "text", "text": "No."}, {"type": "image", "data": "AA==", "mimeType": "image/png"}]
    failing = step("respond", passOn={"content": content}, isError=True)
    tested = with_test(server, pipeline(tool("t", container("announcing", "box", inner=[failing]))))
    assert only_test(tested)["expect"] == {"isError": True, "content": content}


def test_masking_a_new_secret_keeps_tests_passing_and_their_names_apart(server):
    token = "token-in-a-variable"
    document = with_test(server, pipeline(tool("t", get("/echo", headers={"key": token}))))
    document = add_test(document, "t", only_test(document) | {"name": token})
    document = add_test(document, "t", only_test(document) | {"name": "***"})
    document["disconnected"] = [{"label": "old", "tool": {"name": "old", "tests": [only_test(document)]}}]
    require_shape(masked := with_tests_masked(document, Masker([token]).value))
    assert token not in json.dumps([masked["tools"][0]["tests"], masked["disconnected"]])
    assert [(each.name, each.passed) for each in verify(masked)][1:] == [("***", True), ("*** (2)", True)]
