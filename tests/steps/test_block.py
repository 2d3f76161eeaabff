import pytest

from runtime.document.problems import InvalidDocument
from tests.support.documents import container, step, throw, transform
from tests.support.engine import failure, output, run


def test_an_on_exception_that_finishes_has_handled_the_error():
    block = container(
        "block",
        onProcess=[transform(1, "first"), throw(name="bad")],
        onException=[transform("{{ [message.code, error.step, steps.first] }}")],
    )
    assert output(block, transform("{{ message + [has(steps.bad)] }}")) == ["boom", "bad", 1, False]


@pytest.mark.parametrize(("on_exception", "code"), [([], "boom"), ([throw("again")], "again")])
def test_the_error_moves_outward_if_on_exception_is_empty_or_fails(on_exception, code):
    assert failure(container("block", onProcess=[throw()], onException=on_exception)).code == code


def test_a_timeout_is_not_caught_and_respond_is_no_error_here():
    slow = container("block", onProcess=[step("wait", ms=900_000)], onException=[transform("caught")])
    assert failure(slow, trigger={"timeoutMs": 20}).code == "timeout"
    assert not run(container("block", onProcess=[throw()], onException=[step("respond")]), throw()).is_error


def test_containers_nest_16_deep_and_no_deeper():
    nested = transform("deep")
    for _ in range(16):
        nested = container("block", onProcess=[nested])
    assert output(nested) == "deep"
    with pytest.raises(InvalidDocument, match="more than 16 deep"):
        output(container("block", onProcess=[nested]))
