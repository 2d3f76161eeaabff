from tests.support.documents import pipeline, step, tool
from tests.support.engine import call, run, text_of


def test_it_waits_at_least_as_long_as_a_variable_says():
    result, trace = call(pipeline(tool("t", step("wait", ms="{{ vars.pause }}"))), "t", {"a": 1}, {"pause": "50"})
    assert trace.steps[0].finished_at - trace.steps[0].started_at > 0.045
    assert result.structured == {"a": 1}


def test_a_computed_time_is_checked_when_the_step_runs():
    assert text_of(run(step("wait", ms="{{ 0 - 1 }}"))) == "expression_error: Step wait: ms: Must be at least 0."
