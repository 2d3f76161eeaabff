"""Every way of naming a part of the same schema leads there, in everything that follows a `$ref`."""

import pytest

from builder.differences.contracts.operations import broken_operations
from builder.editor.forms.remote_tools import fields_of
from builder.editor.forms.wizard import Node
from builder.testing.argument_fields import fields_for
from runtime.document.compatibility.portable import portable_schema
from runtime.document.schemas import check_schema
from tests.support.documents import pipeline, schema, tool, transform
from tests.support.engine import run, text_of
from tests.support.ids import as_files

SIZE = {"type": "integer", "default": 5}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))


def referring(reference, target, **root):
    return schema(size={"$ref": reference}) | {"definitions": {"a/b c": target, "n": {"type": "string"}}} | root


@pytest.fixture(
    params=[
        referring("https://example.com/size", SIZE | {"$id": "https://example.com/size"}),
        referring("urn:example:size", SIZE | {"$id": "urn:example:size"}),
        referring("size.json", SIZE | {"$id": "size.json"}),
        referring("../size", SIZE | {"$id": "/size"}, **{"$id": "https://example.com/tools/t"}),
        referring("https://example.com/t#/definitions/a~1b%20c", SIZE, **{"$id": "https://example.com/t"}),
        referring("#size", SIZE | {"$anchor": "size"}),
        referring("urn:all#size", {"$id": "urn:all", "$defs": {"n": SIZE | {"$anchor": "size"}}}),
        referring("urn:inner", {"$id": "urn:inner", "$ref": "#/definitions/n", "definitions": {"n": SIZE}}),
        referring("#/definitions/a~1b%20c/anyOf/0", {"anyOf": [SIZE]}),
        referring("#size", SIZE | {"$id": "#size"}, **{"$schema": DRAFT_7}),
        referring("urn:size", SIZE | {"id": "urn:size"}, **{"$schema": DRAFT_4}),
    ],
    ids=lambda inputs: inputs["properties"]["size"]["$ref"],
)
def inputs(request):
    return request.param


def test_a_call_is_validated_and_gets_its_default(inputs):
    assert run(transform("{{ args }}"), inputSchema=inputs).structured == {"size": 5}
    refused = run(transform("{{ args }}"), inputSchema=inputs, arguments={"size": "big"})
    assert 'size: "big" is not of type "integer"' in text_of(refused)


def test_the_portable_form_writes_it_out(inputs):
    assert portable_schema(inputs)["properties"] == {"size": SIZE}


def test_the_comparison_of_releases_follows_it(inputs):
    same, other = (pipeline(tool("t", inputSchema=schema(size=kind))) for kind in ("integer", "number"))
    after = pipeline(tool("t", inputSchema=inputs))
    assert not broken_operations(*as_files(same, after))
    assert [change.path for each in broken_operations(*as_files(other, after)) for change in each.breaks] == ["size"]


def test_forms_follow_it_and_the_wizard_keeps_it(inputs):
    assert [field["types"] for field in fields_of(inputs)] == [["integer"]]
    assert [field.schema["type"] for field in fields_for(inputs)] == ["integer"]
    assert Node.from_schema(inputs).to_schema() == inputs


@pytest.mark.parametrize("reference", ["https://example.com/other", "other.json", "urn:other#size"])
def test_an_address_that_no_part_has_is_refused(reference):
    [problem] = check_schema(referring(reference, SIZE | {"$id": "https://example.com/size"})).problems
    assert problem.path == ("properties", "size", "$ref")
    assert "never fetched" in problem.message


@pytest.mark.parametrize("broken", [{"$id": 5}, {"$id": "http://["}, {"allOf": 5}, {"$anchor": []}, {"$defs": [1]}])
def test_a_malformed_schema_is_still_read_and_refused(broken):
    inputs = referring("urn:size", broken)
    assert [field["name"] for field in fields_of(inputs)] == ["size"]
    assert check_schema(inputs).validator is None
