"""The schemas of an imported tool, and what it makes of a reply."""

import json

import jsonschema_rs
import pytest

from tests.support.openapi import (
    INTEGER,
    TEXT,
    TEXTS,
    api,
    content,
    imported,
    listed,
    one,
    parameter,
    record,
    ref,
    schemas,
    tool_of,
)
from tests.support.upstream import JSON

PET = record(
    "id",
    "password",
    id=INTEGER,
    password=TEXT | {"writeOnly": True},
    state=TEXT | {"enum": ["new"], "format": "email", "maxLength": 3},
    owner={"oneOf": [record(a=TEXT), record(b=TEXT)]},
) | {"additionalProperties": False}


def converted(schema, **named):
    return tool_of(one(parameters=[parameter("v", schema=schema)], root=schemas(**named)))["inputSchema"]["properties"][
        "v"
    ]


@pytest.mark.parametrize(
    ("written", "schema"),
    [
        (TEXT | {"nullable": True, "enum": ["a", "a"]}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"allOf": [TEXT | {"enum": ["a"]}], "nullable": True}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"anyOf": [TEXT | {"const": "a"}, {"type": "null"}]}, {"type": ["string", "null"], "enum": ["a", None]}),
        ({"oneOf": [TEXT, INTEGER], "nullable": True}, {"anyOf": [TEXT, INTEGER, {"type": "null"}]}),
        (
            INTEGER | {"minimum": 0, "exclusiveMinimum": True, "maximum": "9"},
            INTEGER | {"exclusiveMinimum": 0, "maximum": 9},
        ),
        (TEXT | {"enum": [200, True]}, TEXT | {"enum": ["200", "true"]}),
        (TEXT | {"pattern": "([", "maxLength": -1, "required": True, "xml": {}, "x-mcp-header": 1}, TEXT),
        ({"type": "Array"}, {"type": "array", "items": {}}),
        ({"type": "datetime"}, {}),
    ],
)
def test_a_schema_is_converted(written, schema):
    assert converted(written) == schema


def test_a_circular_schema_is_cut_at_the_cycle(sent):
    root = schemas(Node=record("name", name=TEXT, parent=ref("Node"), children={"type": "array", "items": ref("Node")}))
    description = one("post", requestBody=content(ref("Node")), responses={"200": content(ref("Node"))}, root=root)
    assert tool_of(description)["inputSchema"]["properties"] == {
        "name": TEXT,
        "parent": {"type": "object"},
        "children": {"type": "array", "items": {"type": "object"}},
    }
    tree = {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}
    assert json.loads(sent(description, tree, answer=tree).body) == tree


def test_children_that_inherit_from_a_parent_which_lists_them():
    named = {
        "Pet": record("kind", kind=TEXT) | {"oneOf": [ref("Cat"), ref("Dog")]},
        "Cat": {"allOf": [ref("Pet"), record("lives", lives=INTEGER)]},
        "Dog": {"allOf": [ref("Pet"), record("bark", bark=TEXT)]},
    }
    accepts = jsonschema_rs.validator_for(converted(ref("Pet"), **named)).is_valid
    assert accepts({"kind": "cat", "lives": 9})
    assert not accepts({"kind": "cat", "lives": "nine"})


def fanning_out(levels=30):
    named = {f"L{n}": record(**{f"p{each}": ref(f"L{n + 1}") for each in range(10)}) for n in range(levels)}
    return schemas(**named, **{f"L{levels}": TEXT})


def test_references_that_fan_out_are_cut_and_that_is_said():
    made = imported(
        one("post", requestBody=content(ref("L0")), responses={"200": content(ref("L0"))}, root=fanning_out())
    )
    assert len(json.dumps(made.tools)) < 100_000
    assert "expands too far" in made.notes[0].reason


def test_schemas_give_way_to_the_limit_on_a_document():
    operation = {"post": {"requestBody": content(ref("L0"))}}
    description = api({f"/{n}": operation for n in range(5)}, **fanning_out())
    assert len(json.dumps(imported(description).tools, separators=(",", ":"))) > 60_000
    assert len(json.dumps(imported(description, free_bytes=60_000).tools, separators=(",", ":"))) < 60_000


def test_an_external_ref_is_never_fetched(upstream):
    outside = {"$ref": f"{upstream.url}/parts.json#/Thing"}
    paths = {
        "/a": {"get": {"parameters": [outside]}},
        "/b": {"post": {"requestBody": content(record(thing=outside))}},
        "/c": outside,
    }
    before = len(upstream.requests)
    made = imported(api(paths))
    assert made.tools[0]["inputSchema"]["properties"] == {"thing": {}}
    assert [remark.operation for remark in made.skipped + made.notes] == ["/c", "GET /a", "POST /b"]
    assert all("never fetched" in remark.reason for remark in made.skipped + made.notes)
    assert listed(api(paths)).operations[0].notes == [made.notes[0].reason]
    assert len(upstream.requests) == before


def test_a_broken_ref_is_noted_for_every_operation_that_reaches_it_and_no_other():
    named = schemas(A=record(b=ref("B")), B=record(a=ref("A"), lost=ref("Lost")), C=record(a=ref("A")), D=record())
    paths = {
        f"/{name}": {"get": {"responses": {"200": content(ref(name)), "404": content(ref("A"))}}} for name in "BACD"
    }
    note = "The $ref #/components/schemas/Lost leads to nothing. Any value is allowed in its place."
    assert [each.notes for each in listed(api(paths, **named)).operations] == [[note], [note], [note], []]


@pytest.mark.parametrize(
    ("responses", "answer", "structured"),
    [
        ({"200": content(PET)}, {"id": 1, "state": "newer", "owner": {}, "added": 2**70}, None),
        ({"200": content(PET)}, {"state": None, "owner": None}, None),
        ({"200": content(PET), "204": {}}, (204, {}, b""), {}),
        ({"200": content(PET), "202": content(record(id=TEXT))}, (202, JSON, b'{"id": "job"}'), {"id": "job"}),
        ({"200": content(PET | {"nullable": True})}, (200, JSON, b"null"), {}),
        ({"200": content(TEXTS)}, ["a"], {"result": ["a"]}),
        ({"200": content(TEXTS), "204": {}}, (204, {}, b""), {"result": None}),
        ({"200": content(TEXTS)}, (200, JSON, b"null"), {"result": None}),
        ({"2XX": content({"oneOf": [PET, TEXTS]})}, ["a"], {"result": ["a"]}),
    ],
)
def test_an_ordinary_reply_fits_the_output_schema(call, responses, answer, structured):
    description = one(responses=responses)
    request, reply = call(description, answer=answer)
    assert "outputSchema" in tool_of(description)
    assert (reply.is_error, reply.structured) == (False, answer if structured is None else structured)
    assert request.headers["accept"] == "application/json"


def test_the_output_schema_has_names_and_types_and_is_enforced(call):
    description = one(responses={"200": content(PET)})
    properties = tool_of(description)["outputSchema"]["properties"]
    assert (list(properties), properties["id"]) == (["id", "state", "owner"], INTEGER)
    assert "output schema" in call(description, answer={"id": "seven"})[1].content[0]["text"]


@pytest.mark.parametrize(
    ("responses", "answer", "block"),
    [
        ({"204": {}}, (204, {}, b""), {"type": "text", "text": '{"status":204}'}),
        ({"200": {}, "default": content(PET)}, [1], {"type": "text", "text": "[1]"}),
        (
            {"200": content(TEXT, "text/csv")},
            (200, {"Content-Type": "text/csv"}, b"a,b"),
            {"type": "text", "text": "a,b"},
        ),
        (
            {"200": content({}, "image/png")},
            (200, {"Content-Type": "image/png"}, b"hi"),
            {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        ),
    ],
)
def test_a_reply_that_is_not_described_json_has_no_output_schema(call, responses, answer, block):
    assert "outputSchema" not in tool_of(one(responses=responses))
    assert call(one(responses=responses), answer=answer)[1].content == [block]


def test_a_refusal_shows_the_client_its_status_and_not_its_body(call):
    reply = call(one(responses={"200": content(PET)}), answer=(422, JSON, b'{"at": "http://inner.test"}'))[1]
    assert reply.is_error
    assert "422" in reply.content[0]["text"]
    assert "inner.test" not in reply.content[0]["text"]
