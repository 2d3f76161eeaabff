from concurrent.futures import ThreadPoolExecutor

import pytest

from runtime.access.caller import Caller
from runtime.engine.idempotency_keys import compile_key, key_digest
from runtime.outbound.connections.accounts import Owner
from runtime.steps.base import StepError
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.engine import problems_of
from tests.support.history import wait_for_runs
from tests.support.waiting_calls import Rounds, text_in

ORDER = schema("id", id="integer", note="string")


def test_a_repeat_gets_the_first_result_and_nobody_else_does(toolrail):
    pay = step("store", action="increment", key="paid", scope="pipeline"), transform("{{ message.value }}")
    document = pipeline(*(tool(name, *pay, inputSchema=ORDER, idempotencyKey="args.id") for name in "tu"), apiKey=True)
    url = toolrail.deploy(document)
    mine, theirs = (Rounds(url, {}, toolrail.key_for(document)) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: text_in(mine.call(id=1)), range(4))) == ["1"] * 4
    assert [text_in(each) for each in (theirs.call(id=1), mine.call("u", id=1), mine.call(id=2))] == ["2", "3", "4"]
    refused = [mine.call(id=1, note="More."), mine.call(id="one")]
    codes = ["idempotency_conflict", "invalid_arguments"]
    assert [text_in(each).partition(":")[0] for each in refused] == codes
    assert [run["code"] for run in wait_for_runs(toolrail, document, 2, status="error")] == codes
    assert [each["name"] for each in mine.send("tools/list")["tools"]] == ["t", "u"]


@pytest.mark.parametrize(
    ("key", "trigger", "severity", "words"),
    [
        ("args.id +", {}, "error", ""),
        ("{{ args.id }}", {}, "error", "without {{ }}"),
        ("caller.id", {}, "error", "caller"),
        ("[args.id, uuid()]", {}, "error", "uuid() differs"),
        ("string(now()) + args.note", {}, "error", "now() differs"),
        ("'orders'", {}, "error", "the same in every call"),
        ("args.idd", {}, "warning", "not in the input schema"),
        ("args.note", {}, "warning", "Make it required"),
        ("args.id", {"allowAnonymous": True}, "error", "asks for no credential"),
        ("args.id", {"internalApi": True}, "error", "asks for no credential"),
    ],
)
def test_save_checks_the_key(key, trigger, severity, words):
    problems = problems_of(pipeline(tool("t", transform(1), inputSchema=ORDER, idempotencyKey=key), **trigger))
    [problem] = (each for each in problems if each.path == ("tools", 0, "idempotencyKey"))
    assert problem.severity == severity
    assert words in problem.message


def digest(source, arguments, person=None):
    return key_digest(compile_key(source, {}, []), "t", arguments, Caller(outer_person=person))


@pytest.mark.parametrize("source", ["args.id", "args.?id"])
@pytest.mark.parametrize("arguments", [{}, {"id": None}, {"id": " "}, {"id": []}])
def test_a_call_with_no_key_is_refused(source, arguments):
    with pytest.raises(StepError, match="invalid_arguments: This tool recognises a repeated call by id"):
        digest(source, arguments)


def test_a_key_is_the_same_however_it_is_written_and_differs_for_each_person():
    assert len({digest("args.id", {"id": each}) for each in (0, 0.0, "0")}) == 1
    assert digest("args", {"a": 1, "b": 2}) == digest("args", {"b": 2, "a": 1}) != digest("args", {"a": 2, "b": 1})
    assert digest("args.id", {"id": 1}, Owner("ann")) != digest("args.id", {"id": 1}, Owner("bob"))
