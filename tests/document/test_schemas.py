import socket

import pytest

from runtime.document.schemas import check_schema
from tests.support.documents import schema


def nested(depth):
    return schema(inner=nested(depth - 1)) if depth else {"type": "string"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"type": "array"}, 'type: The root of a tool\'s schema must have "type": "object".'),
        ({}, "must have"),
        (schema(a="strng"), 'properties.a.type: "strng" is not a type.'),
        (schema(a={"required": True}), "properties.a.required: Must be a list of names"),
        (schema(a={"pattern": "("}), "properties.a.pattern"),
        (schema(a={"$ref": "#/$defs/gone"}), "/$defs/gone"),
        (schema(a={"minimum": "1"}), "properties.a.minimum"),
        (schema() | {"properties": []}, "properties"),
        (nested(40), "more than 64 levels"),
    ],
)
def test_a_bad_schema_is_refused(given, message):
    checked = check_schema(given)
    assert checked.validator is None
    assert message in str(checked.problems[0])


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
def test_nothing_remote_is_fetched(keyword):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        checked = check_schema(schema() | {keyword: f"http://127.0.0.1:{server.getsockname()[1]}/s.json"})
        with pytest.raises(BlockingIOError):
            server.accept()
    assert checked.validator is None


def test_data_that_looks_like_a_remote_reference_is_allowed():
    given = schema(**{"$ref": {"type": "object", "default": {"$ref": "https://example.com/a"}}})
    assert check_schema(given).problems == ()


def test_a_default_that_does_not_fit_is_a_warning():
    checked = check_schema(schema(limit={"type": "integer", "default": "5"}))
    assert [problem.severity for problem in checked.problems] == ["warning"]
    assert checked.validator


def test_a_part_that_the_schemas_draft_ignores_may_hold_anything():
    assert check_schema(schema() | {"additionalItems": {"type": "foo", "default": 1}}).problems == ()


def test_an_enum_that_no_value_can_fit_is_a_warning():
    [problem] = check_schema(schema(v={"type": "string", "enum": [1, 2]})).problems
    assert (problem.severity, problem.path) == ("warning", ("properties", "v", "enum"))
