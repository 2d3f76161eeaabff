"""The portable form accepts whatever the full schema does, and has nothing that a client is reported to refuse."""

import json
import random

import jsonschema_rs
import pytest

from runtime.document.compatibility.findings import traits_of
from runtime.document.compatibility.portable import portable_schema
from runtime.document.schemas import check_schema
from tests.support.documents import schema

DRAFTS = [
    *[None] * 4,
    *["http://json-schema.org/draft-07/schema#"] * 2,
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-04/schema#",
    "https://json-schema.org/draft/2019-09/schema",
]
NAMES = ["a", "b", "c"]
SCALARS = [None, True, False, 0, 1, 1.0, 1.5, 2, -1, "", "a", "bb"]
TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"]


def any_value(chance, depth=2):
    kind = chance.random() if depth else 0
    if kind < 0.6:
        return chance.choice(SCALARS)
    return (
        any_object(chance, depth) if kind < 0.8 else [any_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    )


def any_object(chance, depth=3):
    return {name: any_value(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(4))}


def any_schema(chance, depth, only=None):
    if not only and chance.random() < 0.08:
        return chance.random() < 0.7

    def one():
        return any_schema(chance, depth - 1)

    def several():
        return [any_schema(chance, depth - 1, only) for _ in range(chance.randint(1, 3))]

    def by_name():
        return {name: one() for name in chance.sample(NAMES, chance.randint(1, 3))}

    keywords = {
        "type": lambda: chance.choice([chance.choice(TYPES), chance.sample(TYPES, chance.randint(1, 3))]),
        "enum": lambda: chance.choices(SCALARS, k=4),
        "const": lambda: chance.choice(SCALARS),
        "$ref": lambda: chance.choice(["#/definitions/x", "#/definitions/y", "#/definitions/z", "#"]),
        "required": lambda: chance.sample(NAMES, 1),
        "dependentRequired": lambda: {"a": ["b"]},
        "dependencies": lambda: {"a": ["b"]},
        "exclusiveMinimum": lambda: chance.choice([0, 1, 0.5, -1]),
        "exclusiveMaximum": lambda: chance.choice([0, 1, 1.5]),
        "minimum": lambda: chance.choice([0, 1]),
        "minLength": lambda: 1,
        "additionalProperties": lambda: False,
    }
    if depth > 0:
        single = ("not", "items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames")
        keywords |= dict.fromkeys(single, one) | dict.fromkeys(("allOf", "anyOf", "oneOf", "prefixItems"), several)
        keywords |= dict.fromkeys(("properties", "patternProperties", "dependentSchemas"), by_name)
    made = {
        key: keywords[key]() for key in chance.sample([k for k in only or keywords if k in keywords], 1 + (depth > 0))
    }
    together = [
        lambda: {"if": one(), "then": one(), "else": one()},
        lambda: {"contains": one(), "minContains": chance.randrange(2), "maxContains": 1},
        lambda: {"items": several(), "additionalItems": one()},
        lambda: {"properties": by_name()},
        lambda: {"properties": by_name(), "additionalProperties": False},
        lambda: {"type": keywords["type"]()},
    ]
    return made | (chance.choice(together)() if depth > 0 and chance.random() < 0.4 else {})


def any_root(chance):
    of_objects = ["properties", "required", "allOf", "anyOf", "oneOf", "not", "$ref", "additionalProperties"]
    root = any_schema(chance, 2, of_objects) if chance.random() < 0.5 else {"properties": {"a": any_schema(chance, 2)}}
    draft = chance.choice(DRAFTS)
    definitions = {name: any_schema(chance, 1) for name in "xyz"}
    return root | {"type": "object", "definitions": definitions} | ({"$schema": draft} if draft else {})


def loops_in_place(part, root, trail=()):
    """A schema that refers to itself for the same value has no defined meaning."""
    if not isinstance(part, dict):
        return False
    inner = [part.get(key) for key in ("not", "if", "then", "else")] + [*part.get("dependentSchemas", {}).values()]
    inner += [member for key in ("allOf", "anyOf", "oneOf") for member in part.get(key, [])]
    inner += [root["definitions"].get(part["$ref"][-1], root)] if "$ref" in part else []
    return id(part) in trail or any(loops_in_place(member, root, (*trail, id(part))) for member in inner)


@pytest.mark.parametrize(("seed", "count"), [(7, 2000)])
def test_whatever_the_full_schema_accepts_the_portable_one_accepts_and_no_client_refuses_it(seed, count):
    chance, accepted, refused = random.Random(seed), 0, 0
    values = [any_object(chance) for _ in range(150)]
    for _ in range(count):
        full = any_root(chance)
        if any(loops_in_place(part, full) for part in (full, *full["definitions"].values())):
            continue
        if (enforced := check_schema(full).validator) is None:
            continue
        portable = portable_schema(full, is_output=chance.random() < 0.2)
        advertised = check_schema(portable).validator
        assert advertised, (full, portable)
        assert list(traits_of(portable)) == [], (full, portable)
        for value in values:
            assert advertised.is_valid(value) or not enforced.is_valid(value), json.dumps([full, portable, value])
            accepted += enforced.is_valid(value)
            refused += not advertised.is_valid(value)
    assert min(accepted, refused) > 10 * count


def portable_property(member, **root):
    return portable_schema(schema(a=member) | root)["properties"]["a"]


def test_an_ordinary_schema_is_advertised_as_it_is_written():
    ordinary = schema(
        "q",
        q={"description": "What to find.", "type": "string", "pattern": "^a", "x-mcp-header": "Q"},
        n={"type": "integer", "minimum": 1, "default": 5},
        when={"type": "string", "format": "date"},
        either={"oneOf": [{"type": "string"}, {"type": "array", "items": {"not": {"enum": [1]}}}]},
    ) | {"additionalProperties": False}
    assert json.dumps(portable_schema(ordinary)) == json.dumps(ordinary)


@pytest.mark.parametrize(
    ("full", "portable"),
    [
        (
            {"type": ["string", "null"], "description": "d", "enum": ["a", None], "minLength": 1},
            {"description": "d", "anyOf": [{"type": "string", "minLength": 1, "enum": ["a"]}, {"type": "null"}]},
        ),
        ({"type": ["array"]}, {"type": "array", "items": {}}),
        ({"type": "integer", "exclusiveMinimum": 0}, {"type": "integer", "minimum": 1}),
        ({"type": "number", "exclusiveMinimum": 0}, {"type": "number", "description": "Greater than 0.", "minimum": 0}),
        (
            {"type": ["integer", "null"], "exclusiveMinimum": 0},
            {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        ),
        (
            {"type": ["string", "integer"], "enum": ["a", 1]},
            {"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "integer", "enum": [1]}]},
        ),
        ({"const": "a"}, {"type": "string", "enum": ["a"]}),
        ({"enum": [1, True, 1.0, "1"]}, {"enum": [1, True, "1"]}),
        ({"not": {"const": 1}}, {"not": {"enum": [1]}}),
        ({"type": "number", "not": {"exclusiveMinimum": 0}}, {"type": "number"}),
        (
            {"oneOf": [{"maximum": 0}, {"exclusiveMinimum": 0}]},
            {"anyOf": [{"maximum": 0}, {"description": "Greater than 0.", "minimum": 0}]},
        ),
        ({"$ref": "#/$defs/a~1b", "description": "mine"}, {"description": "mine", "type": "string", "maxLength": 3}),
        ({"$ref": "#short"}, {"type": "string", "maxLength": 3, "description": "theirs"}),
    ],
)
def test_the_portable_form_keeps_what_it_can(full, portable):
    short = {"$anchor": "short", "type": "string", "maxLength": 3, "description": "theirs"}
    assert portable_property(full, **{"$defs": {"a/b": short}}) == portable


def test_the_switch_of_draft_4_is_a_bound():
    full = {"type": "integer", "minimum": 0, "exclusiveMinimum": True}
    assert portable_property(full, **{"$schema": DRAFTS[-2]}) == {"type": "integer", "minimum": 1}


def test_alternatives_at_the_root_become_properties_and_words():
    full = {"type": "object", "oneOf": [schema("id", "v", id="integer", v="string"), schema("v", "to", v="string")]}
    assert portable_schema(full) == {
        "type": "object",
        "properties": {"id": {"anyOf": [{"type": "integer"}, {}]}, "v": {"type": "string"}},
        "required": ["v"],
        "description": "Needs exactly one of: id and v; v and to.",
    }


def test_a_recursive_reference_is_cut_where_it_comes_round():
    node = schema(name="string", children={"type": "array", "items": {"$ref": "#/$defs/node"}})
    children = portable_property({"$ref": "#/$defs/node"}, **{"$defs": {"node": node}})["properties"]["children"]
    assert children == {"type": "array", "items": {"type": "object", "properties": {}}}


def test_references_that_multiply_are_written_out_only_as_far_as_there_is_room():
    levels = {f"n{n}": schema(**{name: {"$ref": f"#/$defs/n{n + 1}"} for name in "abcdefgh"}) for n in range(30)}
    portable = portable_property({"$ref": "#/$defs/n0"}, **{"$defs": levels | {"n30": {"type": "string"}}})
    assert len(json.dumps(portable)) < 100_000
    assert list(portable["properties"]["h"]["properties"]) == list("abcdefgh")


def test_the_deepest_schema_stays_within_the_depth_limit():
    deep = {"type": "string"}
    for _ in range(58):
        deep = {"type": ["array", "null"], "items": deep}
    assert check_schema(schema(a=deep)).validator
    assert check_schema(portable_schema(schema(a=deep))).validator


def test_a_reference_inside_a_schema_with_its_own_address_is_not_taken_for_the_roots():
    inner = {"$id": "urn:inner", "$defs": {"x": {"type": "integer"}}, "$ref": "#/$defs/x"}
    full = schema(a=inner) | {"$defs": {"x": {"type": "string"}}}
    assert check_schema(full).validator.is_valid({"a": 1})
    assert jsonschema_rs.is_valid(portable_schema(full), {"a": 1})


def test_a_header_annotation_is_not_copied_or_moved_to_where_it_is_not_allowed():
    marked = {"type": "string", "x-mcp-header": "Region"}
    maybe = schema(zone=marked | {"x-mcp-header": "Zone"}) | {"type": ["object", "null"]}
    portable = portable_schema(schema(a=marked, b={"$ref": "#/properties/a"}, c=maybe))
    assert check_schema(portable).problems == ()
    assert portable["properties"]["a"] == marked
