from tests.support.documents import step
from tests.support.engine import output, step_problems


def test_each_value_is_a_bare_expression():
    values = {"total": "args.n * 2", "label": "'{{ text }}'", "unsent": "args.?other"}
    assert output(step("resolveVariables", values=values), arguments={"n": 2}) == {"total": 4, "label": "{{ text }}"}
    [problem] = step_problems(step("resolveVariables", values={"a": "1 +"}))
    assert problem.startswith("error onProcess[0].with.values.a")
