import pytest

from tests.support.documents import container, transform
from tests.support.engine import failure, output

COUNT = transform({"n": "{{ previous.?n.orValue(0) + 1 }}", "index": "{{ index }}"}, "count")


@pytest.mark.parametrize("condition", ["message.n < 3", "steps.count.n < 3", "index < 2"])
def test_the_condition_is_tested_on_each_passs_output(condition):
    outputs = output(container("loop", None, {"while": condition, "max": 3}, each=[COUNT]))
    assert outputs == [{"n": n + 1, "index": n} for n in range(3)]


def test_it_runs_at_least_once_and_fails_past_its_limit():
    assert len(output(container("loop", None, {"while": "false"}, each=[COUNT]))) == 1
    assert failure(container("loop", None, {"while": "true", "max": 5}, each=[COUNT])).code == "loop_limit"


def test_loops_of_instant_steps_give_way_to_the_timeout():
    inner = container("loop", None, {"while": "index < 9999", "max": 10_000}, each=[])
    outer = container("loop", None, {"while": "true", "max": 10_000}, each=[inner])
    assert failure(outer, trigger={"timeoutMs": 50}).code == "timeout"


@pytest.mark.parametrize("doubled", [["{{ message }}", "{{ message }}"], "{{ message }}{{ message }}"])
def test_a_value_that_doubles_on_each_pass_meets_a_limit(doubled):
    error = failure(container("loop", None, {"while": "index < 60"}, each=[transform(doubled)]))
    assert "larger than 64 MB" in error.message
