import pytest

from tests.support.documents import container, pipeline, step, throw, tool, transform
from tests.support.engine import call, problems_of, text_of


def with_subflows(*steps, **subflows):
    flows = {
        name: {"flows": value if isinstance(value, dict) else {"onProcess": value}} for name, value in subflows.items()
    }
    return pipeline(tool("t", *steps)) | {"subflows": flows}


def test_a_subflow_has_its_input_as_args_and_its_own_steps():
    double = [transform("{{ args.n * 2 }}", "own"), transform("{{ [message, size(steps), workflow.step(0).value] }}")]
    steps = (
        transform({"n": 2}, "own"),
        step("call", "a", subflow="double"),
        step("call", subflow="double", input={"n": 5}),
    )
    result, _ = call(with_subflows(*steps, transform("{{ [steps.own.n, steps.a, message] }}"), double=double))
    assert text_of(result) == "[2,[4,1,4],[10,1,10]]"


def test_it_ends_like_a_nested_block():
    handled = {"onProcess": [throw()], "onException": [transform("{{ error.code }} handled")]}
    assert text_of(call(with_subflows(step("call", subflow="s"), s=handled))[0]) == "boom handled"
    assert call(with_subflows(step("call", subflow="s"), s=[throw()]))[0].is_error


@pytest.mark.parametrize(
    ("subflows", "message"),
    [
        ({"other": []}, "There is no subflow named s"),
        ({"s": [step("call", subflow="b")], "b": [container("block", onProcess=[step("call", subflow="s")])]}, "cycle"),
        ({"s" * n: [step("call", subflow="s" * (n + 1))] for n in range(1, 70)} | {"s" * 70: []}, "more than 64 deep"),
        ({"s": [transform("{{ steps.call }}")]}, "no step named call"),
    ],
)
def test_what_is_refused_on_save(subflows, message):
    [problem] = problems_of(with_subflows(step("call", subflow="s"), **subflows))
    assert message in problem.message
