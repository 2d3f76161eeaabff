import pytest

from tests.support.documents import container, transform
from tests.support.engine import failure, output, step_problems

CASES = {"cases": [{"when": "args.n < 10", "flow": "small"}, {"when": "100 / args.n > 1", "flow": "medium"}]}


@pytest.mark.parametrize(("n", "result"), [(0, "small"), (20, "medium"), (500, {"n": 500})])
def test_the_first_match_runs_and_later_conditions_are_not_tested(n, result):
    assert (
        output(
            container("choice", None, CASES, small=[transform("small")], medium=[transform("medium")]),
            arguments={"n": n},
        )
        == result
    )


def test_steps_are_numbered_by_case_and_only_those_that_ran_can_be_read():
    choice = container(
        "choice", None, CASES, otherwise=[transform(3, "c")], medium=[transform(2, "b")], small=[transform(1, "a")]
    )
    after = transform("{{ [workflow.step(2).value, workflow.step(1).executionContext.status, has(steps.c)] }}")
    assert output(choice, after, arguments={"n": 20}) == [2, "skipped", False]


def test_a_condition_must_be_true_or_false():
    choice = container("choice", None, {"cases": [{"when": "args.n", "flow": "a"}]})
    assert failure(choice, arguments={"n": 1}).code == "expression_error"


def test_a_flow_with_no_case_and_a_read_across_branches_are_refused():
    problems = step_problems(
        container("choice", None, CASES, small=[transform(1, "a")], medium=[transform("{{ steps.a }}")], large=[])
    )
    stray, across = (problem for problem in problems if problem.startswith("error"))
    assert "runs a flow named large" in stray
    assert "steps.a is in another branch" in across
