import pytest

from tests.support.documents import step, transform
from tests.support.engine import failure, output, step_problems


def test_it_passes_the_message_on_or_names_each_fault():
    check = step("validate", schema={"type": "array", "items": {"required": ["id"], "description": "{{ literal"}})
    assert output(transform([{"id": 1}]), check) == [{"id": 1}]
    error = failure(transform([{"id": 1}, {}]), check)
    assert (error.code, error.message.splitlines()[1:]) == ("validation_failed", ["- [1].id: is required"])


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "https://example.com/a.json"}])
def test_a_bad_schema_is_refused_on_save(schema):
    [problem] = step_problems(step("validate", schema=schema))
    assert problem.startswith("error onProcess[0].with.schema")
