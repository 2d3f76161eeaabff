"""Files as people save them, and files that are not descriptions."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import MOST_BYTES
from builder.importers.openapi.yaml_values import parse_yaml
from tests.support.openapi import imported, listed, tool_of

YAML = """\
openapi: 3.0
info: {title: Café, version: 2024-01-31}
servers:
  - url: https://shop.test
x-text: &text {type: string, description: Shared}
paths:
  /things:
    get:
      operationId: t
      description: |
        Two
        lines
      parameters:
        - name: on
          in: query
          required: yes
          schema:
            <<: *text
            enum: [no, on, 2024-01-31, 010, 1e3, 1.10, 12:30, 200, 2024-13-45]
        - {name: 404, in: query, schema: {type: number, maximum: 1e3}, example: {{ unquoted }}}
      responses:
        200:
          content:
            application/json:
              schema: {properties: {null: *text, 1: *text}}
"""
CHOICES = ["no", "on", "2024-01-31", "010", "1e3", "1.10", "12:30", "200", "2024-13-45"]
BOMB = "openapi: 3.0.0\na0: &a0 [lol]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


def test_yaml_is_read_as_its_author_meant():
    tool = tool_of(YAML)
    assert tool["inputSchema"]["properties"] == {
        "on": {"type": "string", "description": "Shared", "enum": CHOICES},
        "404": {"type": "number", "maximum": 1000},
    }
    assert tool["inputSchema"]["required"] == ["on"]
    assert list(tool["outputSchema"]["properties"]) == ["null", "1"]


@pytest.mark.parametrize(
    "clean", [YAML, json.dumps(parse_yaml(YAML), indent=1, ensure_ascii=False)], ids=["yaml", "json"]
)
def test_a_file_as_people_save_it_imports_like_a_clean_one(clean):
    saved = [
        clean.encode("utf-8-sig"),
        clean.encode("utf-16"),
        clean.replace("\n", "\r\n"),
        f"\n\n{clean}\n",
        f"```yaml\n{clean}\n```",
    ]
    assert [imported(each) for each in saved] == [imported(clean)] * len(saved)
    assert imported(clean).trigger == {"serverName": "Café", "portableSchemas": True}


REFUSED = {
    "is empty": " \n",
    "a web page": "<!doctype html><title>Swagger UI</title>",
    'no "openapi" or "swagger" key': "name,price\ntea,3\n",
    "a Postman collection": '{"info": {}, "item": []}',
    '"swagger" is 1.2': "swagger: 1.2",
    "no operations": "openapi: 3.1.0",
    "Not valid JSON at line 2, column 1": '{"openapi": "3.0.0",\n}',
    "Not valid YAML at line 3.*not tabs": "openapi: 3.0.0\npaths:\n\t/a: {}",
    "several YAML documents": "openapi: 3.0.0\n---\nopenapi: 3.0.0",
    "not UTF-8": YAML.encode("cp1252"),
    "control characters": "openapi: \x01",
    "aliases expand to more than 30 MB": BOMB,
    "expands without end": "openapi: 3.0.0\na: &a [*a]",
    "has no anchor": "openapi: *a",
    "levels deep, which": "a: " + "[" * 300 + "]" * 300,
    "nested more than": "[" * 100_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(cause):
    with pytest.raises(ImportRefused, match=cause):
        listed(REFUSED[cause])


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(ImportRefused, match="larger than 30 MB"):
        listed(bytes(MOST_BYTES + 1))


def test_json_with_infinity_or_half_a_character_still_imports():
    parameter = '{"name": "n", "in": "query", "description": "\\ud83d", "schema": {"maximum": Infinity}}'
    tool = tool_of(
        f'{{"openapi": "3.0.0", "paths": {{"/a": {{"get": {{"parameters": [{parameter}]}}}}}}}}',
        base_url="https://a.test",
    )
    assert tool["inputSchema"]["properties"] == {"n": {"description": "?"}}


TEXTS = st.text(st.characters(codec="utf-8"), max_size=8) | st.sampled_from(["<<", "null", "no", "1.5", "~", ""])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
# PyYAML does not quote these, since its YAML 1.1 has no such numbers.
VALUES = st.recursive(
    SCALARS | TEXTS.filter(lambda text: "e" not in text.lower() and not text.startswith(("+.", "-."))),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)


@given(VALUES, st.sampled_from([True, False]))
def test_any_value_written_as_yaml_reads_back(value, is_flow):
    assert parse_yaml(yaml.safe_dump([value, value], default_flow_style=is_flow)) == [value, value]
