"""The schemas of an imported tool, and what it makes of a reply."""

import gzip
import json

import jsonschema_rs
import pytest

from builder.editor.mapping.input_tree import schema_shape
from builder.edits.references import rewrite_references
from builder.importers.common.documents import document_of
from builder.importers.openapi.importing import measure_tools
from runtime.document.compatibility.portable import portable_schema
from runtime.document.described_types import with_types_declared
from runtime.operations.tools import Tools
from tests.support.engine import Engine, plan_of, text_of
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
    source_of,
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


def test_the_output_schema_tells_names_and_types():
    properties = tool_of(one(responses={"200": content(PET)}))["outputSchema"]["properties"]
    assert (list(properties), properties["id"]) == (["id", "state", "owner"], {"description": "(integer)"})


PRICED = record("price", "id", price={"type": "number"}, id=INTEGER, lines={"items": record(n=INTEGER)})


@pytest.mark.parametrize(
    ("described", "answer", "structured"),
    [
        (PRICED, {"price": "-0.0025", "id": None, "lines": {"n": [1]}}, None),
        (PRICED, [1], {"result": [1]}),
        (PRICED, (200, {}, b""), {}),
        (PRICED, (201, {"Content-Type": "text/plain"}, b"Created"), {"result": "Created"}),
        (PRICED, (201, JSON, b"Created"), {"result": "Created"}),
        (PRICED, (200, JSON, b'{"id": "\\ud83d"}'), {"id": "\ufffd"}),
        ({"items": PRICED}, {"price": 1}, {"result": {"price": 1}}),
        ({"type": "array", "items": {"oneOf": [PET, INTEGER]}}, ["a", None], {"result": ["a", None]}),
    ],
)
def test_a_success_that_is_not_as_described_is_still_the_data(call, described, answer, structured):
    description = one("post", responses={"200": content(described)})
    reply = call(description, answer=answer)[1]
    assert (reply.is_error, reply.structured) == (False, answer if structured is None else structured)
    assert jsonschema_rs.is_valid(portable_schema(tool_of(description)["outputSchema"], True), reply.structured)


def test_a_write_that_succeeded_says_so_when_its_reply_is_too_large(call):
    answer = (201, JSON | {"Content-Encoding": "gzip"}, gzip.compress(bytes(11 * 2**20), 1))
    write, read = (call(one(how, responses={"201": content(PRICED)}), answer=answer)[1] for how in ("post", "get"))
    assert (write.is_error, read.is_error) == (False, True)
    assert write.structured["result"].startswith("The server accepted the POST, so do not send it again. The answer is")


def test_fields_shows_the_described_types():
    schema = tool_of(one(responses={"200": content({"items": PRICED})}))["outputSchema"]
    [result] = schema_shape(with_types_declared(schema))["children"]
    assert [each["type"] for each in result["item"]["children"]] == ["number", "integer", "array"]


def test_output_schemas_can_be_left_out_and_the_measured_size_is_that_of_the_list():
    description = one("post", requestBody=content(PET), responses={"200": content(PRICED)})
    [(without, output)] = measure_tools(source_of(description)).values()
    for has_schemas, size in ((True, without + output), (False, without)):
        document = document_of(imported(description, output_schemas=has_schemas), "shop", False)
        [tool] = Tools(plan_of(document)).listed.values()
        assert bool(tool.output_schema) == has_schemas
        assert len(tool.model_dump_json(by_alias=True, exclude_none=True)) + len(",") == size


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
        ({"200": content({}, "image/png")}, (202, JSON, b'{"job":1}'), {"type": "text", "text": '{"job":1}'}),
        ({"200": content({}, "image/png")}, (204, {}, b""), {"type": "text", "text": '{"status":204}'}),
    ],
)
def test_a_reply_that_is_not_described_json_has_no_output_schema(call, responses, answer, block):
    assert "outputSchema" not in tool_of(one(responses=responses))
    assert call(one(responses=responses), answer=answer)[1].content == [block]


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ((422, JSON, b'{"error": "due must be YYYY-MM-DD"}'), ' It said: {"error":"due must be YYYY-MM-DD"}'),
        ((400, {"Content-Type": "text/plain"}, b"No such due"), " It said: No such due"),
        ((404, {}, b""), "404 Not Found."),
        ((500, JSON, b'{"at": "http://inner.test"}'), "500 Internal Server Error."),
    ],
)
def test_the_model_is_told_why_a_request_was_refused_but_not_why_the_server_failed(call, answer, ending):
    reply = call(one(responses={"200": content(PET)}), answer=answer)[1]
    [text] = [block["text"] for block in reply.content]
    assert (reply.is_error, text.startswith("http_error: The server answered"), text.endswith(ending)) == (True,) * 3


@pytest.mark.parametrize("padding", [0, 3945, 100_000])
def test_an_explanation_is_short_and_holds_no_part_of_a_credential(call, padding):
    def echo(request):
        said = {"why": ("word " * padding)[:padding], "got": request.headers["authorization"]}
        return 401, JSON, json.dumps(said | {"access_token": "issued-0123456789"}).encode()

    root = {"security": [{"a": []}], "components": {"securitySchemes": {"a": {"type": "http", "scheme": "bearer"}}}}
    text = call(one(root=root), answer=echo)[1].content[0]["text"]
    assert ('{"why":' in text, "value-of" in text, "issued-" in text, len(text) < 4200) == (True, False, False, True)


def test_only_the_imported_request_is_explained_whatever_it_is_renamed_to(upstream):
    upstream.pages = {"/things": (422, JSON, b'"the reason"'), "/inner": (403, JSON, b'"private"')}
    document = document_of(imported(one(), base_url=upstream.url), "shop", False)
    flows = document["tools"][0]["flows"]
    flows["onProcess"][0]["name"] = "ask"
    for step in flows["onException"]:
        rewrite_references(step, {"request": "ask"}, {})
    with Engine() as engine:
        assert "the reason" in text_of(engine.wait_for(engine.finished(document)).reply)
        flows["onProcess"].insert(0, {"type": "http", "with": {"url": f"{upstream.url}/inner"}})
        assert text_of(engine.wait_for(engine.finished(document)).reply).endswith("403 Forbidden.")
