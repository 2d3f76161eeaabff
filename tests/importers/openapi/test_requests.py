"""What an imported tool sends, as it arrives."""

import base64
import json
from email import message_from_bytes
from urllib.parse import parse_qsl, unquote

import pytest

from tests.support.openapi import (
    INTEGER,
    TEXT,
    TEXTS,
    content,
    one,
    parameter,
    record,
    ref,
    schemas,
    swagger,
    tool_of,
)

COLOUR = record(R=INTEGER, G=INTEGER)
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
PNG = b"\x89PNG\r\n\x00\xff"
ENCODED = base64.b64encode(PNG).decode()


def parts_of(request):
    message = message_from_bytes(f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.body)
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message.get_payload()
    ]


def test_a_ref_in_a_parameter_list_is_resolved_and_the_operations_own_parameter_wins(sent):
    shared = {
        "parameters": {"Page": {"$ref": "#/components/parameters/a~1b"}, "a/b": parameter("page", schema=INTEGER)}
    }
    description = one(
        path="/things/{id}",
        parameters=[{"$ref": "#/components/parameters/Page"}, parameter("id", "path")],
        root={"components": shared},
    )
    description["paths"]["/things/{id}"]["parameters"] = [
        parameter("id", "path", INTEGER),
        parameter("X-Team", "header"),
    ]
    request = sent(description, {"id": "a/b?c", "page": 2, "X-Team": "red"})
    assert (request.path, request.headers["x-team"]) == ("/things/a%2Fb%3Fc?page=2", "red")


def test_optional_arguments_that_were_not_sent_are_left_out_even_with_a_default(sent):
    parameters = [
        parameter("limit", schema=INTEGER | {"default": 20}, description="How many"),
        parameter("ids", schema=TEXTS, explode=False),
        parameter("X-Tags", "header", TEXTS),
        parameter("theme", "cookie"),
        parameter("version", schema=TEXT | {"default": "2"}, required=True),
    ]
    body = record(public={"type": "boolean", "default": True}, owner=record(role=TEXT | {"default": "admin"}))
    description = one("put", parameters=parameters, requestBody=content(body))
    request = sent(description, {"owner": {}})
    assert (request.path, json.loads(request.body)) == ("/things?version=2", {"owner": {}})
    assert not {"x-tags", "cookie"} & {name.lower() for name in request.headers}
    assert tool_of(description)["inputSchema"]["properties"]["limit"]["description"] == "How many. Default: 20"


def test_awkward_and_clashing_names_become_safe_ones_and_are_mapped_back(sent):
    names = ["filter[name]", "$top", "top", "in", "größe", "名前", "it's \\ {{x}}"]
    parameters = [*map(parameter, names), parameter("id", "path"), parameter("id"), parameter("id", "header")]
    description = one(
        "post", "/things/{id}", parameters=parameters, requestBody=content(record(id=TEXT, **{"@type": TEXT}))
    )
    safe = list(tool_of(description)["inputSchema"]["properties"])
    assert safe == [
        "id",
        "filter_name",
        "top_query",
        "top",
        "in",
        "gro_e",
        "query",
        "it_s_x",
        "id_query",
        "id_header",
        "id_body",
        "type",
    ]
    request = sent(description, {name: name for name in safe})
    path, _, query = request.path.partition("?")
    assert (path, request.headers["id"]) == ("/things/id", "id_header")
    assert parse_qsl(query) == list(zip([*names, "id"], safe[1:9], strict=True))
    assert json.loads(request.body) == {"id": "id_body", "@type": "type"}


def test_names_that_differ_by_a_sign_say_which_is_which(sent):
    parameters = [*map(parameter, ["Sent", "Sent<", "Sent>", "名前"]), parameter("price>=", schema=INTEGER)]
    properties = tool_of(one(parameters=parameters))["inputSchema"]["properties"]
    assert list(properties) == ["Sent", "Sent_before", "Sent_after", "query", "price_at_least"]
    assert properties["query"]["description"] == "The API calls this 名前."
    assert unquote(sent(one(parameters=parameters), {"Sent_before": "b", "Sent_after": "a"}).path).endswith(
        "?Sent<=b&Sent>=a"
    )


def test_a_patch_is_sent_in_a_form_that_fits_its_media_type(sent):
    thing = record("name", "state", name=TEXT, state=TEXT | {"default": "new"})
    json_patch, merge_patch = "application/json-patch+json", "application/merge-patch+json"
    both = {"content": content(thing, json_patch)["content"] | content(thing, merge_patch)["content"]}
    request = sent(one("patch", requestBody=both), {"name": "a"})
    assert (request.headers["content-type"], json.loads(request.body)) == (merge_patch, {"name": "a"})
    edits = [{"op": "replace", "path": "/name", "value": "a"}]
    request = sent(one("patch", requestBody=content(thing, json_patch)), {"body": edits})
    assert (request.headers["content-type"], json.loads(request.body)) == (json_patch, edits)


def test_a_template_in_a_description_a_default_or_a_body_stays_text(sent):
    text = "{{ secrets.X }}"
    field = {"type": "string", "default": text, "description": text, "enum": [text]}
    description = one(
        "post",
        "/a}}{{/{id}",
        description=text,
        parameters=[parameter(text, schema=field, required=True), parameter("id", "path")],
        requestBody=content(record(text, **{text: field}), f"application/json; v={text}"),
        responses={"200": content(record(), f"application/json; v={text}")},
    )
    request = sent(description, {"id": text})
    assert unquote(request.path) == f"/a}}}}{{{{/{text}?{text}={text}"
    assert json.loads(request.body) == {text: text}
    assert "never-to-be-sent" not in str(request.headers)
    assert tool_of(description)["description"] == text


@pytest.mark.parametrize(
    ("style", "schema", "value", "query"),
    [
        ({}, TEXTS, ["a", "b c"], "v=a&v=b%20c"),
        ({"explode": False}, TEXTS, ["a", "b,c"], "v=a,b%2Cc"),
        ({"style": "spaceDelimited"}, TEXTS, ["a", "b"], "v=a%20b"),
        ({"style": "pipeDelimited", "explode": False}, TEXTS, ["a", "b"], "v=a%7Cb"),
        ({}, COLOUR, {"R": 1, "G": 2}, "R=1&G=2"),
        ({"explode": False}, COLOUR, {"R": 1, "G": 2}, "v=R,1,G,2"),
        ({"style": "deepObject"}, record(), {"R": True, "x": {"y": [1]}}, "v%5BR%5D=true&v%5Bx%5D%5By%5D%5B%5D=1"),
        ({"schema": None} | content(TEXTS), None, ["a"], "v=%5B%22a%22%5D"),
    ],
)
def test_arrays_and_objects_in_the_query_follow_their_style(sent, style, schema, value, query):
    assert sent(one(parameters=[parameter("v", schema=schema) | style]), {"v": value}).path == f"/things?{query}"


@pytest.mark.parametrize(
    ("collection", "query"),
    [(None, "v=1,2"), ("multi", "v=1&v=2"), ("tsv", "v=1%092"), ("ssv", "v=1%202"), ("pipes", "v=1%7C2")],
)
def test_swaggers_collection_formats(sent, collection, query):
    written = {"name": "v", "in": "query", "type": "array", "items": INTEGER, "collectionFormat": collection}
    assert sent(swagger(parameters=[written], root={"basePath": "/v2"}), {"v": [1, 2]}).path == f"/v2/things?{query}"


def test_arrays_and_objects_in_the_path_headers_and_cookies(sent):
    parameters = [
        parameter("ids", "path", {"type": "array", "items": INTEGER}),
        parameter("kind", "path", style="label"),
        parameter("at", "path", style="matrix"),
        parameter("X-Colour", "header", COLOUR, explode=True),
        parameter("a", "cookie", INTEGER),
        parameter("b", "cookie"),
    ]
    arguments = {
        "ids": [1, 2],
        "kind": "json",
        "at": "x",
        "undeclared": "u",
        "X-Colour": {"R": 1, "G": 2},
        "a": 1,
        "b": "x; y",
    }
    request = sent(one(path="/{ids}{kind}/{at}/{undeclared}#second", parameters=parameters), arguments)
    assert unquote(request.path) == "/1,2.json/;at=x/u"
    assert (request.headers["x-colour"], request.headers["cookie"]) == ("G=2,R=1", "a=1; b=x%3B%20y")


def test_a_json_body_is_flat_and_keeps_its_media_type_and_nulls(sent):
    root = schemas(Base=record("id", id=INTEGER | {"readOnly": True}, note=TEXT | {"nullable": True}))
    body = content({"allOf": [ref("Base"), record("name", name=TEXT)]}, "application/merge-patch+json")
    description = one("put", requestBody=body, root=root)
    request = sent(description, {"name": "é", "note": None})
    assert (json.loads(request.body), request.headers["content-type"]) == (
        {"name": "é", "note": None},
        "application/merge-patch+json",
    )
    schema = tool_of(description)["inputSchema"]
    assert (list(schema["properties"]), schema["required"]) == (["note", "name"], ["name"])


@pytest.mark.parametrize(
    ("schema", "value"),
    [(TEXTS, ["a"]), ({"type": "object"}, {"any": 1}), ({"oneOf": [record(a=TEXT), record(b=TEXT)]}, {"b": "x"})],
)
def test_a_body_with_no_fixed_fields_is_one_argument(sent, schema, value):
    description = one("post", requestBody=content(schema))
    assert json.loads(sent(description, {"body": value}).body) == value
    assert sent(description).body == b""


def test_an_optional_body_with_required_fields_can_be_left_out(sent):
    description = one("post", requestBody=content(record("reason", reason=TEXT)) | {"required": False})
    assert sent(description).body == b""
    assert json.loads(sent(description, {"body": {"reason": "r"}}).body) == {"reason": "r"}


def test_a_form_follows_its_encoding(sent):
    form = record(name=TEXT, tags=TEXTS, ids=TEXTS, card=record(), meta=record(), unsent=TEXT)
    encoding = {"ids": {"explode": False}, "card": {"style": "deepObject"}, "meta": {"contentType": "application/json"}}
    arguments = {"name": "a&b", "tags": ["x", "y"], "ids": ["1", "2"], "card": {"lines": [{"n": 1}]}, "meta": {"k": 1}}
    request = sent(one("post", requestBody=content(form, FORM, encoding=encoding)), arguments)
    assert request.headers["content-type"] == FORM
    assert parse_qsl(request.body.decode()) == [
        ("name", "a&b"),
        ("tags", "x"),
        ("tags", "y"),
        ("ids", "1,2"),
        ("card[lines][0][n]", "1"),
        ("meta", '{"k":1}'),
    ]


def test_multipart_sends_fields_objects_and_files(sent):
    file = {"type": "string", "format": "binary"}
    form = record(title=TEXT, meta=record(), photo=file, extras={"type": "array", "items": file}, unsent=file)
    description = one("post", requestBody=content(form, MULTIPART, encoding={"photo": {"contentType": "image/png"}}))
    arguments = {
        "title": "Cat",
        "meta": {"k": 1},
        "photo": {"filename": "cat.png", "data": ENCODED},
        "extras": [{"filename": "a.txt", "data": "aGk=", "mimeType": "text/plain"}],
    }
    assert parts_of(sent(description, arguments)) == [
        ("title", None, None, b"Cat"),
        ("meta", None, "application/json", b'{"k":1}'),
        ("photo", "cat.png", "image/png", PNG),
        ("extras", "a.txt", "text/plain", b"hi"),
    ]


def test_raw_bodies_arrive_intact(sent):
    binary = sent(one("put", requestBody=content({"format": "binary"}, "image/png")), {"body": ENCODED})
    text = sent(one("put", requestBody=content(record(a=TEXT), "application/xml")), {"body": "<a>é</a>"})
    assert (binary.headers["content-type"], binary.body) == ("image/png", PNG)
    assert (text.headers["content-type"], text.body.decode()) == ("application/xml", "<a>é</a>")


def test_swaggers_bodies(sent):
    body = {"name": "pet", "in": "body", "schema": {"$ref": "#/definitions/Pet"}}
    name, file = {"name": "name", "in": "formData", "type": "string"}, {"name": "f", "in": "formData", "type": "file"}
    as_json = swagger("post", parameters=[body], root={"definitions": {"Pet": record(name=TEXT)}})
    assert sent(as_json, {"name": "Rex"}).body == b'{"name":"Rex"}'
    assert sent(swagger("post", parameters=[name]), {"name": "R x"}).body == b"name=R+x"
    upload = sent(swagger("post", parameters=[name, file]), {"f": {"filename": "a", "data": ENCODED}})
    assert parts_of(upload) == [("f", "a", "application/octet-stream", PNG)]


@pytest.mark.parametrize("number", [1, 2**53])
def test_an_integer_that_came_with_a_fraction_of_zero_goes_out_without_it(sent, number):
    integers = {"type": "array", "items": INTEGER}
    parameters = [
        *(parameter(place, place, INTEGER) for place in ("path", "query", "header", "cookie")),
        *(parameter(f"{place}s", place, integers) for place in ("path", "query", "header")),
        parameter("deep", schema=COLOUR, style="deepObject"),
        parameter("ratio", schema={"type": "number"}),
    ]

    def request_with(n, media_type):
        body = content(record(field=INTEGER), media_type)
        arguments = dict.fromkeys(("path", "query", "header", "cookie", "field"), n)
        arguments |= {key: [n, n] for key in ("paths", "querys", "headers")} | {"deep": {"R": n}, "ratio": 0.5}
        request = sent(one("post", "/{path}/{paths}", parameters=parameters, requestBody=body), arguments)
        headers = [request.headers[name] for name in ("header", "headers", "cookie")]
        return request.path, headers, request.body if media_type == FORM else parts_of(request)

    for media_type in (FORM, MULTIPART):
        assert request_with(float(number), media_type) == request_with(number, media_type)
