"""Which tools a description gives, what they are called and where they send."""

from contextlib import suppress
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.ids.documents import DocumentWithIds
from builder.importers.common.documents import Decisions, ImportRefused, with_tools
from builder.importers.openapi.existing import to_fit
from builder.importers.openapi.importing import make_tools
from builder.importers.openapi.outcomes import Choices
from tests.support.documents import pipeline, tool, transform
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
    settings_of,
    source_of,
    swagger,
    tool_of,
)


def names_in(made):
    return [each["name"] for each in made.tools]


def test_names_are_safe_distinct_and_the_same_whichever_are_chosen():
    ids = ["pets/list", "pets_list", "pets_list", "créer un chat", "x" * 80, "x" * 81, "猫", None]
    description = api({f"/v{n}/{{id}}": {"get": {"operationId": each}} for n, each in enumerate(ids)})
    assert names_in(imported(description)) == [
        "pets_list_2",
        "pets_list",
        "pets_list_3",
        "creer_un_chat",
        "x" * (64 - len("mcp__shop__")),
        "x" * 51 + "_2",
        "get_v6_by_id",
        "get_v7_by_id",
    ]
    assert names_in(imported(description, operations=("get /v2/{id}", "creer_un_chat"))) == [
        "pets_list_3",
        "creer_un_chat",
    ]


def test_annotations_follow_the_method_and_the_description_has_the_summary():
    item = {"get": {"summary": "List", "description": "All of them."}, "post": {"deprecated": True}, "delete": {}}
    reads, adds, deletes = imported(api({"/pets": item})).tools
    assert (reads["title"], reads["description"], adds["description"]) == (
        "List",
        "List\n\nAll of them.",
        "Deprecated. POST /pets",
    )
    hints = [
        [each["annotations"].get(f"{hint}Hint") for hint in ("readOnly", "destructive", "idempotent")]
        for each in (reads, adds, deletes)
    ]
    assert hints == [[True, False, True], [False, None, False], [False, True, True]]


def test_one_bad_operation_does_not_stop_the_rest():
    bad = {
        "leads to nothing": {"parameters": [{"$ref": "#/nowhere"}]},
        "leads back to itself": {"requestBody": {"$ref": "#/components/requestBodies/Loop"}},
        "not a list": {"parameters": "id"},
        'no "name"': {"parameters": [{"in": "query"}]},
        "name of a header": {"parameters": [parameter("a b", "header")]},
        "multipart/mixed": {"requestBody": content({}, "multipart/mixed")},
        "digest": {"security": [{"old": []}]},
    }
    components = {
        "requestBodies": {"Loop": bad["leads back to itself"]["requestBody"]},
        "securitySchemes": {"old": {"type": "http", "scheme": "digest"}},
    }
    paths = {"/ok": {"get": {}, "trace": {}, "put": None}} | {
        f"/{n}": {"post": each} for n, each in enumerate(bad.values())
    }
    description = api(paths, components=components, webhooks={"paid": {}})
    made = imported(description)
    assert names_in(made) == ["get_ok"]
    for cause, remark in zip(["TRACE", "not an object", "webhook", *bad], made.skipped, strict=True):
        assert cause in remark.reason
    assert listed(description).skipped == made.skipped
    chosen = imported(description, operations=("get_ok", "TRACE /ok", "POST /0"))
    assert [remark.operation for remark in chosen.skipped] == ["TRACE /ok", "POST /0"]


REGIONAL = {
    "url": "https://{region}.shop.test/{version}/",
    "variables": {"region": {"default": "eu"}, "version": {"default": 2}},
}


@pytest.mark.parametrize(
    ("description", "given_url", "url"),
    [
        (one(root={"servers": [REGIONAL]}), "", "https://eu.shop.test/2/things"),
        (one(root={"servers": [REGIONAL]}), " http://test.test:81/ ", "http://test.test:81/things"),
        (one(root={"servers": [{"url": "/v3"}]}), "https://a.test", "https://a.test/v3/things"),
        (one(root={"servers": [{"url": "/v3"}]}), "https://a.test/v3", "https://a.test/v3/things"),
        (one(servers=[{"url": "https://files.test"}]), "https://shop.test", "https://files.test/things"),
        (one(servers=[{"url": "https://files.test"}]), "https://staging.test", "https://staging.test/things"),
        (
            swagger(root={"host": "a.test", "basePath": "/v2", "schemes": ["http", "https"]}),
            "",
            "https://a.test/v2/things",
        ),
    ],
)
def test_the_base_url(description, given_url, url):
    assert settings_of(tool_of(description, base_url=given_url))["url"] == url


@pytest.mark.parametrize(
    "servers", [None, [{"url": "/v3"}], [{"url": "https://{tenant}.shop.test"}], [{"url": "{{ secrets.X }}"}]]
)
def test_with_no_whole_server_it_asks_for_a_base_url(servers):
    assert listed(one(root={"servers": servers})).base_url == ""
    with pytest.raises(ImportRefused, match="Give a base URL"):
        imported(one(root={"servers": servers}))


def test_the_listing_says_where_requests_will_go():
    assert (
        listed(one(root={"servers": [{"url": "/v3"}]}), "https://a.test/docs/api.json?key=1").base_url
        == "https://a.test/v3"
    )
    assert listed(one(servers=[{"url": "https://files.test"}])).operations[0].notes == [
        "It has a server of its own, https://files.test."
    ]


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({}, "501 operations. The limit is 500 tools"),
        ({"tags": ("Few",), "free_tools": 1}, "room for 1 more"),
        ({"tags": ("few",), "free_bytes": 8_100}, "larger than 5 MB"),
        ({"tags": ("many",)}, "No operation has the tag many"),
        ({"operations": ("GET /none",)}, "no operation GET /none"),
        ({"base_url": "shop.test"}, "starts with http"),
        ({"base_url": "https://me:password@shop.test"}, "no query or password"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(choices, cause):
    with pytest.raises(ImportRefused, match=cause):
        imported(api({f"/{n}": {"get": {"tags": ["few"] if n < 2 else []}} for n in range(501)}), **choices)


def test_tools_are_added_beside_those_that_a_document_has():
    document = pipeline(tool("t", transform(1), aliases=["t_2"]), apiKey=False)
    before = deepcopy(document)
    made = make_tools(source_of(one()), to_fit(Choices("shop"), DocumentWithIds(document), {}))
    added = with_tools(document, made, {}, Decisions(protects=True)).document
    assert [each["name"] for each in added["tools"]] == ["t", "t_3"]
    assert (added["trigger"], document) == (before["trigger"] | {"portableSchemas": True}, before)


THING = record(
    "id",
    id=INTEGER | {"minimum": 1, "default": 1},
    kind=TEXT | {"enum": ["a"], "pattern": "a", "nullable": True},
    parts={"oneOf": [TEXTS, {"allOf": [ref("Thing")]}]},
)
RICH = [
    one(
        "post",
        "/things/{id}",
        parameters=[
            parameter("id", "path", TEXTS, style="label"),
            parameter("q", schema=ref("Thing"), explode=True),
            parameter("c", "cookie"),
        ],
        requestBody=content(
            ref("Thing"), "multipart/form-data", encoding={"parts": {"contentType": "application/json"}}
        ),
        responses={"200": content(ref("Thing"))},
        security=[{"key": [], "auth": ["read"]}],
        root={
            "servers": [REGIONAL],
            "components": {
                "schemas": {"Thing": THING},
                "securitySchemes": {
                    "key": {"type": "apiKey", "in": "header", "name": "k"},
                    "auth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/t"}}},
                },
            },
        },
    ),
    swagger(
        "post",
        parameters=[
            {"name": "f", "in": "formData", "type": "array", "items": {"type": "file"}},
            {"name": "h", "in": "header", "type": "integer"},
        ],
        responses={"200": {"schema": TEXTS}},
        root={
            "host": "a.test",
            "consumes": ["multipart/form-data"],
            "security": [{"b": []}],
            "securityDefinitions": {"b": {"type": "basic"}},
        },
    ),
]
ODD = [
    None,
    True,
    0,
    -1.5,
    10**30,
    "",
    "{{",
    "'\\\n\0",
    "object",
    [],
    [None],
    [[]],
    ["string", "null"],
    {},
    {"": {}},
    {"$ref": "#"},
    {"$ref": 1},
    ref("Thing"),
]


def places_in(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, member in members for place in [(*path, key), *places_in(member, (*path, key))]]


@given(st.data())
def test_a_damaged_description_is_refused_or_gives_tools_that_deploy(data):
    description = deepcopy(data.draw(st.sampled_from(RICH)))
    for _ in range(data.draw(st.integers(1, 3))):
        *path, key = data.draw(st.sampled_from(places_in(description)))
        reduce(getitem, path, description)[key] = deepcopy(data.draw(st.sampled_from(ODD)))
    with suppress(ImportRefused):
        assert names_in(imported(description)) == [each.name for each in listed(description).operations]
