import pytest

from builder.differences.contracts.operations import broken_operations
from tests.support.documents import pipeline, schema, tool, transform
from tests.support.engine import call
from tests.support.ids import as_files

CLOSED = {"additionalProperties": False}
NULL = {"type": "null"}


def told(before, after):
    found = broken_operations(*as_files(pipeline(*before), pipeline(*after)))
    return [f"{each.name}: {change.message}" for each in found for change in each.breaks]


def about(key, old, new):
    return [line.removeprefix("t: ") for line in told([tool("t", **{key: old})], [tool("t", **{key: new})])]


def typed(name, **rules):
    return {"type": name, **rules}


def tagged(tag, **properties):
    return schema("kind", kind={"const": tag}, **properties)


def by_reference(member):
    return schema(x={"$ref": "#/$defs/it"}) | {"$defs": {"it": member}}


def named(name, **keys):
    return tool(name, transform("the same flow"), **keys)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([named("a", aliases=["b"])], [], ["a: The tool is removed."]),
        ([named("a")], [tool("b", transform("other"))], ["a: The tool is removed."]),
        ([named("a")], [named("b")], ["a: The tool is renamed to b, so calls by the old name fail."]),
        ([named("a")], [named("b", aliases=["a"])], []),
        ([named("a", aliases=["b"])], [named("b", aliases=["a"])], []),
        ([named("a", aliases=["b"])], [named("a")], ["a: The alias b is removed."]),
        ([named("a")], [named("b", aliases=["a"], scopes=["w"])], ["a: Callers now need the scope w."]),
        ([named("a", scopes=["r", "w"])], [named("new"), named("a", scopes=["w"], description="Other")], []),
        ([named("a")], [named("b"), tool("a", scopes=["w"])], ["a: Callers now need the scope w."]),
        (
            [named("a", aliases=["b"])],
            [named("a"), tool("b", scopes=["w"])],
            ["a: The alias b now calls b. Callers now need the scope w."],
        ),
    ],
)
def test_each_name_is_compared_with_the_tool_that_now_answers_to_it(before, after, expected):
    assert told(before, after) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (schema(), schema("a", a="string"), "x.a is new and required"),
        (typed("array", items=schema(a="string")), typed("array", items=schema("a")), "x[].a is now required"),
        (schema(a="string"), schema() | CLOSED, "x.a is removed, and a call that sends it is refused"),
        ("number", "integer", "x must now be an integer, where it took a number"),
        ({"anyOf": [typed("string"), NULL]}, "string", "x must now be a string, where it took a string or null"),
        ("string", typed("string", enum=["a", "b"]), 'x now takes only "a", "b"'),
        ({"enum": ["a", "b", "c"]}, {"enum": ["b", "d"]}, 'x no longer takes "a", "c"'),
        ({"enum": [{"a": 1}, {"b": 1}]}, schema("b"), 'x no longer takes {"a":1}'),
        ({"enum": ["a", "bb"]}, typed("string", maxLength=1), 'x no longer takes "bb"'),
        (typed("integer", minimum=1, maximum=9), typed("integer", maximum=5), "x must now be at most 5"),
        (typed("number", minimum=0), typed("number", exclusiveMinimum=0), "x must now be more than 0"),
        ("string", typed("string", pattern="^a"), 'x must now match "^a"'),
        ("array", typed("array", minItems=1), "x must now have at least 1 item"),
        ("object", typed("object", maxProperties=2), "x must now have at most 2 properties"),
        ("array", typed("array", prefixItems=[NULL]), "x[0] must now be null, where it took any value"),
        (
            typed("object", additionalProperties=typed("number")),
            typed("object", additionalProperties=typed("number", multipleOf=2)),
            "x.* must now be a multiple of 2",
        ),
        (
            {"oneOf": [tagged("a", n="string"), tagged("b", m="string")]},
            {"oneOf": [tagged("a", n="string"), tagged("b", m=typed("string", minLength=2))]},
            "x.m must now have at least 2 characters",
        ),
        ("string", typed("string", **{"not": {"const": "a"}}), 'x has a new or changed "not" rule'),
        ("number", {"oneOf": [typed("number"), typed("integer")]}, 'x has a new or changed "oneOf" rule'),
    ],
)
def test_a_narrowed_argument_is_named_with_its_path_also_behind_a_reference(old, new, expected):
    old, new = (typed(each) if isinstance(each, str) else each for each in (old, new))
    said = about("inputSchema", schema(x=old), schema(x=new))
    assert said[0].startswith(f"The argument {expected}")
    assert about("inputSchema", by_reference(old), by_reference(new)) == said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, schema(a="string")),
        (schema("a", a="string"), None),
        (schema(a="string") | CLOSED, schema(a="string", b="integer") | CLOSED),
        (schema("a", "b", a="string", b="string"), schema("b", b="string")),
        (schema(x="integer"), schema(x=typed(["number", "null"], description="New", default=3))),
        (schema(x="string"), schema(x=typed("string", format="email", minLength=0))),
        (schema(x={"enum": ["a", "b"]}), schema(x={"oneOf": [{"const": "b"}, {"const": "c"}, {"const": "a"}]})),
        (schema(x=typed("integer", minimum=1, maximum=3)), schema(x={"enum": [1, 2, 3]})),
        (schema(x=typed("integer", exclusiveMinimum=0)), schema(x=typed("integer", minimum=1))),
        (schema(x=typed("number", multipleOf=0.3)), schema(x=typed("number", multipleOf=0.1))),
        (schema(x=schema("a", a="string")), by_reference({"allOf": [schema(a="string"), {"required": ["a"]}]})),
        (schema(x={"oneOf": [tagged("a")]}), schema(x={"oneOf": [tagged("b"), tagged("a", n="string")]})),
        (schema(x={"not": NULL}), schema(x={"not": NULL | {"description": "Nothing"}})),
        (schema(next={"$ref": "#"}), schema(next={"$ref": "#"}, more="string")),
    ],
)
def test_a_harmless_change_to_the_arguments_is_silent(old, new):
    assert about("inputSchema", old, new) == []


def test_a_default_does_not_excuse_a_required_argument_in_the_runtime_or_here():
    new = schema("n", n=typed("integer", default=5))
    assert call(pipeline(tool("t", transform("ran"), inputSchema=new)), arguments={})[0].is_error
    [said] = about("inputSchema", schema(), new)
    assert said == "The argument n is new and required, so a call without it is refused in spite of its default."


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (schema(), None, ["The output schema is removed, so no field of the result is promised any more."]),
        (schema(a="string", b="string"), schema(a="string"), ["The output field b is removed."]),
        (
            by_reference(typed("array", items=schema("id", "n", id="integer", n="integer"))),
            schema(x=typed("array", items=schema("n", id="integer", n="string"))),
            [
                "The output field x[].id was always there, and may now be missing.",
                "The output field x[].n is now a string, where it was an integer.",
            ],
        ),
        (
            schema(a="string"),
            schema(a=typed(["string", "null"])),
            ["The output field a may now be a string or null, where it was a string."],
        ),
        (None, schema("a", a="string"), []),
        (schema(a="number", next={"$ref": "#"}), schema("a", a="integer", b="string", next={"$ref": "#"}), []),
        (schema(a={"enum": ["x"]}), schema(a={"enum": ["x", "y"]}), []),
    ],
)
def test_an_output_may_promise_more_but_not_less(old, new, expected):
    assert about("outputSchema", old, new) == expected


def test_a_schema_that_multiplies_or_has_errors_ends_the_comparison_and_a_long_list_is_cut():
    doubling = {"allOf": [{"anyOf": [{"minLength": n}, {"maxLength": n}]} for n in range(40)]}
    assert about("inputSchema", schema(x="string"), schema(x=doubling)) == [
        "The input schema has changed, and is too intricate to compare."
    ]
    assert about("inputSchema", schema(x="string"), schema(x={"type": "text", "required": True})) == []
    said = about("inputSchema", schema(), schema(*(f"a{n}" for n in range(900))))
    assert said[50:] == ["The input schema has more breaking changes than these 50."]


SEARCH = schema(q="string", limit="integer")
RENAMED = schema(q="string", max="integer")
OLD_CALL = {"q": "a", "limit": 1}
OPEN = {"additionalProperties": True}


@pytest.mark.parametrize(
    ("old", "new", "sent", "expected"),
    [
        (SEARCH, RENAMED, OLD_CALL, "The argument limit is removed"),
        (SEARCH, schema(q="string"), {"limit": 1}, "The argument limit is removed"),
        (schema(x=SEARCH), by_reference(RENAMED), {"x": OLD_CALL}, "The argument x.limit is removed"),
        (schema(x={"items": SEARCH}), schema(x={"items": RENAMED}), {"x": [OLD_CALL]}, "The argument x[].limit is"),
        (SEARCH | OPEN, SEARCH, {"other": 1}, "The input now refuses properties that it does not list"),
        (schema(x="object"), schema(x=SEARCH), {"x": {"other": 1}}, "The argument x now refuses properties"),
        (SEARCH, RENAMED | OPEN, OLD_CALL, None),
        (SEARCH | {"required": ["q"]}, schema(q="string"), OLD_CALL, None),
    ],
)
def test_what_the_runtime_would_refuse_as_unknown_is_reported(old, new, sent, expected):
    result, _ = call(pipeline(tool("t", transform("ran"), inputSchema=new)), arguments=sent)
    assert result.is_error == bool(expected)
    assert [said[: len(expected or said)] for said in about("inputSchema", old, new)] == [expected] * bool(expected)
