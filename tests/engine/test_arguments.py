import json

import pytest

from tests.support.documents import pipeline, schema, tool, transform
from tests.support.engine import call, text_of


def received(input_schema, arguments):
    return call(pipeline(tool("t", transform("{{ args }}"), inputSchema=input_schema)), arguments=arguments)


@pytest.mark.parametrize(
    ("rule", "sent", "expected"),
    [
        ("number", "890", 890),
        ("integer", " 890 ", 890),
        ("number", "19.99", 19.99),
        ("integer", "5.0", 5),
        (schema(**{"007": "integer"}), {"007": "4"}, {"007": 4}),
        ("boolean", "True", True),
        ("array", "[1,2]", [1, 2]),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "5", 5),
        (schema(**{"1": "integer"}), {"1": "4"}, {"1": 4}),
        (schema(**{"": "integer"}), {"": "4"}, {"": 4}),
        (schema(**{"7": "string", "007": "integer"}), {"7": "4", "007": "4"}, {"7": "4", "007": 4}),
        ("integer", "12345678901234567890123", 12345678901234567890123),
    ],
)
def test_a_value_that_is_invalid_only_as_a_string_is_converted_and_noted(rule, sent, expected):
    result, trace = received(schema(v=rule), {"v": sent})
    assert json.dumps(result.structured) == json.dumps({"v": expected})
    assert trace.notes[0].startswith("Converted v")


def test_a_value_that_two_rules_refuse_is_converted_once():
    result, trace = received(schema(v={"type": "integer", "enum": [1, 2]}), {"v": "2"})
    assert result.structured == {"v": 2}
    assert trace.notes == ["Converted v from a string."]


@pytest.mark.parametrize("rule", ["string", {"type": ["string", "number"]}, {}])
def test_a_valid_value_is_never_touched(rule):
    result, trace = received(schema(v=rule, other="integer"), {"v": "890", "other": "1"})
    assert result.structured == {"v": "890", "other": 1}
    assert trace.notes == ["Converted other from a string."]


@pytest.mark.parametrize(
    ("rule", "sent"),
    [
        ("integer", "1.5"),
        ("integer", "007"),
        ("number", "0.12345678901234567890123"),
        ("number", "NaN"),
        ("number", "0e99999999999999999999"),
        ("string", 5),
    ],
)
def test_a_conversion_that_would_lose_something_is_not_made(rule, sent):
    result, _ = received(schema(v=rule), {"v": sent})
    assert result.is_error
    assert "\n- v: " in text_of(result)


def test_a_failure_names_each_path():
    inputs = schema("query", query="string", rows={"items": schema(n={"minimum": 1})}) | {"additionalProperties": False}
    result, trace = received(inputs, {"rows": [{"n": 1}, {"n": 0}], "extra": 1})
    lines = text_of(result).splitlines()
    assert lines[0].startswith("invalid_arguments")
    assert sorted(line.split(":")[0] for line in lines[1:]) == ["- extra", "- query", "- rows[1].n"]
    assert trace.steps == []


@pytest.mark.parametrize("key", ["", "1", "007", "+1", "a/b", "a~b"])
def test_a_failure_names_an_odd_key_as_it_was_sent(key):
    result, _ = received(schema(v=schema(**{key: "integer"})), {"v": {key: "x"}})
    assert result.is_error
    assert text_of(result).splitlines()[1:] == [f'- v["{key}"]: "x" is not of type "integer"']


def test_a_huge_invalid_value_gives_a_short_message():
    result, _ = received(schema(v={"items": {"type": "integer"}}), {"v": ["x" * 1000] * 1000})
    assert len(text_of(result)) < 10_000


def test_defaults_are_filled_in_at_every_level():
    row = schema(size={"default": 1})
    inputs = schema(limit={"default": 5}, kept={"default": 5}, rows={"items": {"$ref": "#/$defs/row"}}, absent=row)
    result, _ = received(inputs | {"$defs": {"row": row}}, {"kept": None, "rows": [{}, {"size": 2}]})
    assert result.structured == {"limit": 5, "kept": None, "rows": [{"size": 1}, {"size": 2}]}
