import json

import pytest

from runtime.operations import run_result
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.durable import approval, ask
from tests.support.engine import Engine
from tests.support.memory_gateway import gateway_for
from tests.support.waiting_calls import ScriptedRuns, listening

DOUBLE = tool(
    "double",
    step("throw", None, {"when": "args.n < 0"}, code="negative", message="No."),
    step("progress", progress=1, total=2),
    step("wait", ms=100),
    transform({"n": "{{ args.n * 2 }}", "padding": "{{ args.padding }}"}),
    inputSchema=schema("n", n="integer", padding={"type": "string", "default": ""}),
    outputSchema=schema("n", n="integer"),
)


@pytest.mark.parametrize(("major", "protocol"), [("1", "2025-11-25"), ("2", "2026-07-28")])
def test_the_typescript_sdk_lists_and_calls_with_a_key(toolrail, node, major, protocol):
    document = pipeline(DOUBLE, apiKey=True)
    done = node("call.js", major, toolrail.deploy(document), toolrail.key_for(document))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "protocol": protocol,
        "tools": ["double"],
        "result": {"n": 42, "padding": ""},
        "failure": [True, "negative: No."],
        "progress": [1],
        "large": [2_000_000, 2_000_000],
    }


@pytest.mark.parametrize("major", ["1", "2"])
def test_a_client_that_tries_to_sign_in_on_any_401_still_reports_a_refused_key(toolrail, node, major):
    url, with_sign_in = toolrail.deploy(pipeline(DOUBLE, apiKey=True)), pipeline(DOUBLE, signIn=True)
    alone = node("wrong_key.js", major, url)
    toolrail.deploy(with_sign_in)
    beside_sign_in = node("wrong_key.js", major, url)
    toolrail.api.delete(f"pipelines/{with_sign_in['slug']}").raise_for_status()
    for done in (alone, beside_sign_in):
        assert "API key is missing or was refused" in done.stdout, done.stderr


@pytest.mark.parametrize("major", ["1", "2"])
def test_the_typescript_sdk_answers_a_question_and_accepts_the_waiting_answer(toolrail, node, monkeypatch, major):
    monkeypatch.setattr(run_result, "WAIT_SECONDS", 0.05)
    shape = schema("n", n="integer") | {"additionalProperties": False}
    asking = toolrail.deploy(pipeline(tool("t", ask(schema=shape), outputSchema=shape)))
    with Engine() as engine:
        waiting = pipeline(tool("t", approval(), outputSchema=shape))
        with listening(gateway_for(waiting, engine.environment, runs=ScriptedRuns())) as url:
            done = node("wait.js", major, asking, url)
    assert done.returncode == 0, done.stderr
    answered, unfinished = json.loads(done.stdout)
    assert (answered, unfinished["status"], unfinished["runId"]) == ({"n": 7}, "waiting", "run-1")


def test_portable_schemas_mend_what_the_first_typescript_sdk_refuses(toolrail, node):
    result = {"at": "2026-01-02T03:04:05", "note": None}
    shape = schema(at={"type": "string", "format": "date-time"}, note={"type": ["string", "null"]})
    zoneless = tool("when", transform(result), outputSchema=shape)
    anything = tool("anything", transform(1), inputSchema=schema(value=True))
    documents = [pipeline(zoneless, anything), pipeline(zoneless), pipeline(zoneless, anything, portableSchemas=True)]
    done = node("list_and_call.js", "when", *map(toolrail.deploy, documents))
    assert done.returncode == 0, done.stderr
    unlisted, unchecked, portable = json.loads(done.stdout)
    assert "inputSchema" in unlisted
    assert 'must match format "date-time"' in unchecked
    assert portable == result
