from tests.support.documents import container, pipeline, step, throw, tool, transform
from tests.support.engine import call, output, step_problems, text_of

FOREVER = step("wait", "forever", ms=900_000)


def statuses(*steps, **keys):
    result, trace = call(pipeline(tool("t", *steps), **keys))
    return text_of(result), {record.step.name: record.status for record in trace.steps}


def test_the_output_is_by_flow_name_and_later_steps_read_every_branch():
    both = container(
        "parallel", "both", slow=[step("wait", ms=10), transform(1, "a")], quick=[transform(2, "b")], idle=[]
    )
    assert output(both, transform(["{{ steps.both }}", "{{ steps.a + steps.b }}"])) == [
        {"slow": 1, "quick": 2, "idle": {}},
        3,
    ]


def test_a_branch_never_sees_another():
    peek = [step("wait", ms=10), transform("{{ steps }}")]
    assert "theirs" not in output(container("parallel", other=[transform(1, "theirs")], peek=peek))["peek"]
    [problem] = step_problems(container("parallel", a=[transform(1)], b=[transform("{{ workflow.step(1) }}")]))
    assert "another branch" in problem


def test_a_failure_cancels_the_others():
    assert statuses(container("parallel", a=[FOREVER], b=[throw()])) == (
        "boom",
        {"parallel": "failed", "forever": "cancelled", "throw": "failed"},
    )


def test_respond_ends_the_call_and_cancels_the_others():
    text, seen = statuses(container("parallel", a=[FOREVER], b=[transform("first"), step("respond")]), throw())
    assert (text, seen["forever"], "throw" in seen) == ("first", "cancelled", False)


def test_a_timeout_stops_every_branch_before_on_exception_runs():
    branches = container("parallel", a=[FOREVER], b=[step("wait", ms=900_000)])
    look = step("log", text="{{ error.code }} {{ workflow.step(1).executionContext.status }}")
    _, trace = call(pipeline(tool("t", branches, on_exception=[look]), timeoutMs=50))
    assert [line.text for line in trace.logs] == ["timeout failed"]
