import pytest

from tests.support.clients import LEGACY, official_client
from tests.support.documents import ECHO, pipeline, schema, tool, transform

A = "inputSchema.properties.a"
LISTS = ["Cursor", "Gemini", "Copilot Studio"]
# By the tool's name: its input schema, the place that is reported, and for which clients.
MENDABLE = {
    **{
        key: (schema() | {key: [schema(a="string")]}, f"inputSchema.{key}", ["Claude"])
        for key in ("anyOf", "oneOf", "allOf")
    },
    "draft": (schema() | {"$schema": "http://json-schema.org/draft-07/schema#"}, "inputSchema.$schema", ["Claude"]),
    "bare_root": ({"type": "object"}, "inputSchema", ["OpenAI"]),
    "bare_object": (schema(a="object"), A, ["OpenAI"]),
    "bare_array": (schema(a="array"), A, ["VS Code"]),
    "repeats": (schema(a={"enum": ["x", "x"]}), f"{A}.enum", ["VS Code"]),
    "types": (schema(a={"type": ["string", "null"]}), f"{A}.type", LISTS),
    "bound": (schema(a={"type": "number", "exclusiveMinimum": 0}), f"{A}.exclusiveMinimum", ["Gemini"]),
    "constant": (schema(a={"const": "x"}), f"{A}.const", ["Gemini"]),
    "refers": (schema(a={"$ref": "#/$defs/x"}) | {"$defs": {"x": {"type": "string"}}}, f"{A}.$ref", ["Copilot Studio"]),
    "anything": (schema(a=True), A, ["TypeScript SDK 1.x"]),
}
NAMES = {
    "n" * 50: (schema(), "name", ["Claude"]),
    "odd": (schema(**{"$top[é]": "integer"}), 'inputSchema.properties["$top[é]"]', ["Claude"]),
}


def tools_of(cases):
    return [tool(name, transform("{{ args }}"), inputSchema=case[0]) for name, case in cases.items()]


def listed(toolrail, document, route):
    return toolrail.api.get(f"pipelines/{document['slug']}/{route}").json()["results"]


@pytest.mark.parametrize(("is_portable", "expected"), [(False, MENDABLE | NAMES), (True, NAMES)])
def test_problems_name_the_tool_the_field_and_the_clients(toolrail, is_portable, expected):
    document = pipeline(*tools_of(MENDABLE | NAMES), portableSchemas=is_portable)
    toolrail.deploy(document)
    findings = listed(toolrail, document, "compatibility")
    assert [(each["tool"], each["path"], each["clients"]) for each in findings] == [
        (name, path, clients) for name, (_, path, clients) in expected.items()
    ]
    places = list(MENDABLE | NAMES)
    for finding, problem in zip(findings, listed(toolrail, document, "problems"), strict=True):
        assert problem["path"] == f"tools[{places.index(finding['tool'])}].{finding['path']}"
        assert problem["severity"] == "warning"
        assert all(words in problem["message"] for words in ("reported to refuse", *finding["clients"]))
        assert finding["mendable"] == (finding["tool"] in MENDABLE) == ("Portable schemas" in problem["message"])


def test_an_ordinary_tool_has_no_finding_even_with_properties_named_like_keywords(toolrail):
    arguments = schema(const="string", anyOf={"type": "array", "items": schema(), "default": [{"type": ["a"]}]})
    longest = tool("n" * 45, transform(1), inputSchema=arguments, outputSchema=schema(**{"@id": "string"}))
    document = pipeline(ECHO, longest)
    toolrail.deploy(document)
    assert listed(toolrail, document, "problems") == []


def test_what_is_advertised_has_no_finding_and_the_full_schema_is_enforced(toolrail):
    result = schema("a", a={"type": "number", "exclusiveMinimum": 0})
    document = pipeline(
        *tools_of(MENDABLE), tool("zero", transform({"a": 0}), outputSchema=result), portableSchemas=True
    )
    with official_client(toolrail.deploy(document), LEGACY) as client:
        advertised = [each.model_dump(by_alias=True, exclude_none=True) for each in client.tools()]
        assert client.call("types", {"a": None}).structured_content == {"a": None}
        assert client.call("bound", {"a": 0.5}).structured_content == {"a": 0.5}
        assert client.text("bound", {"a": 0}).startswith("invalid_arguments")
        assert client.text("zero").startswith("output_invalid")
    assert toolrail.draft(document["slug"]) == document
    assert toolrail.api.post(f"pipelines/{document['slug']}/test/tools", json={}).json()["tools"] == advertised
    copy = pipeline(*advertised)
    toolrail.deploy(copy)
    assert listed(toolrail, copy, "compatibility") == []


def test_a_finding_that_many_tools_share_is_counted_and_listed_ten_times(toolrail):
    arguments = schema(a={"const": 1}, b={"const": 2})
    document = pipeline(*(tool(f"t{number}", transform(1), inputSchema=arguments) for number in range(40)))
    toolrail.put(document)
    count, *each = listed(toolrail, document, "problems")
    assert len(each) == 10
    assert count["path"] == "trigger.portableSchemas"
    assert "Gemini is reported to refuse const: 80 places in 40 tools," in count["message"]
    assert toolrail.api.get(f"pipelines/{document['slug']}/compatibility").json()["count"] == 80
    lines = toolrail.run("lint", "--all", toolrail.file(document)).stdout
    assert lines.count(": warning: tools[") == lines.count("Gemini is reported to refuse const") == 80
