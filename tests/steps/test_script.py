import asyncio

import pytest

from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import step_problems, text_of


def script(code):
    return step("script", code=code)


def test_it_sees_the_runs_values_and_gives_its_last_expression(engine, upstream):
    code = "print('seen', item)\r\n[args['n'], message, steps['first'], vars['api'], item, '{{ text }}', 2**70]"
    each = container("forEach", None, {"items": "[7]"}, each=[script(code)])
    done = engine.call(transform("one", "first"), each, arguments={"n": 1})
    assert done.trace.steps[-1].output == [1, 7, "one", upstream.url, 7, "{{ text }}", 2**70]
    assert [line.text for line in done.trace.logs] == ["seen 7"]


def test_it_changes_nothing_that_other_steps_see(engine):
    assert engine.output(script("args['list'].append(2)"), transform("{{ args }}"), arguments={"list": [1]}) == {
        "list": [1]
    }


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def half(n):\n    return 1 / n\n\nhalf(0)", "Line 2: ZeroDivisionError"),
        ("a = 1\nsecrets['KEY']", "Line 2: NameError"),
        ("import socket\n1", "Line 1: ModuleNotFoundError"),
        ("open('pyproject.toml').read()", "Line 1: "),
        ("import os\nos.environ['PATH']", "Line 2: "),
        ("while True:\n    pass\n1", "more than 5 s"),
        ("a = []\nwhile True:\n    a.append('x' * 10**6 + str(len(a)))\na", "128 MB"),
        ("float('nan')", "JSON cannot hold"),
    ],
    ids=["division", "secrets", "network", "files", "environment", "endless", "memory", "nan"],
)
def test_a_failure_gives_the_line_and_the_next_script_runs(engine, code, message):
    error = engine.failure(script(code))
    assert (error.code, message in error.message) == ("script_error", True), error
    assert engine.output(script("1 + 1")) == 2


def test_a_runaway_script_holds_up_no_other(engine):
    async def scenario():
        runaway = asyncio.create_task(engine.finished(pipeline(tool("t", script("while True:\n    pass\n1")))))
        assert text_of((await engine.finished(pipeline(tool("t", script("2"))))).reply) == "2"
        assert not runaway.done()
        runaway.cancel()
        await asyncio.wait([runaway])

    engine.wait_for(scenario())
    assert engine.failure(script("while True:\n    pass\n1"), trigger={"timeoutMs": 100}).code == "timeout"


def test_a_timeout_in_a_parallel_block_frees_every_worker(engine):
    # As many as one script may have, so that the last call would wait for a worker that was not freed.
    spin = script("while args['spin']:\n    pass\n'done'")
    branches = container("parallel", **{f"branch {number}": [spin] for number in range(8)})
    assert engine.failure(branches, arguments={"spin": True}, trigger={"timeoutMs": 500}).code == "timeout"
    assert engine.output(spin, arguments={"spin": False}, trigger={"timeoutMs": 4000}) == "done"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("a = 1\nb = (", "error onProcess[0].with.code: Line 2"),
        ("a = 1", "warning"),
        ("steps['gone']", "no step named gone"),
    ],
)
def test_what_is_reported_on_save(code, message):
    [problem] = step_problems(script(code))
    assert message in problem
