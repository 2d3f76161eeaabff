"""Values and completions, from the records of real test runs."""

import copy
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.editor.assist.caret import caret_in, open_placeholder
from builder.editor.assist.completion import complete
from builder.editor.assist.functions import FUNCTIONS, METHODS
from builder.editor.assist.replay import Replay
from builder.editor.assist.scope import Scope, StoredValues
from builder.editor.assist.values import values_in
from runtime.document.blocks import find_block
from runtime.engine.references import Viewpoint
from runtime.expressions.expression import compile_expression
from tests.support.documents import container, pipeline, prompt, resource, schema, step, throw, tool, transform

STORED = StoredValues({"region": "eu"}, ["BILLING"], "external")
ORDER = {"rows": [{"total": "149.90", "content-type": "a", "in": 1}, {"total": "5"}], "id": 7}
INPUTS = schema("id", id="string", limit={"type": "integer", "default": 5}, address={"$ref": "#/$defs/address"})
INPUTS["$defs"] = {"address": schema("city", city="string")}


def probe(name, *names):
    """A step whose output is what it sees."""
    return transform("{{ [" + ", ".join(("args", "message", *names)) + "] }}", name)


IN_LOOP = ("item", "index", "previous")
FLOW = [
    probe(
        "p_first", "tool", "run", "run.sentArgs", "caller.claims", "caller.scopes", "caller.consumer", "caller.gateway"
    ),
    transform(ORDER, "order"),
    transform(1, "quiet", when="false"),
    throw("busy", "risky", continueOnError=True),
    probe("p_after", "steps", "workflow.step(1).id", "workflow.step(2)", "workflow.step(3).executionContext.safeError"),
    container(
        "forEach",
        "each",
        {"items": "steps.order.rows"},
        each=[
            probe("p_item", *IN_LOOP),
            transform("{{ item.total }}", "total"),
            transform("{{ [item, index, previous, steps.total] }}", "p_second_turn", when="index == 1"),
            container("loop", "again", {"while": "index < 1"}, each=[probe("p_loop", *IN_LOOP, "steps.total")]),
        ],
    ),
    container("parallel", "both", left=[probe("p_left")], right=[transform(2, "two"), probe("p_right", "steps.two")]),
    container("block", "guard", onProcess=[throw("inner")], onException=[probe("p_caught", "error")]),
    step("call", "shared", subflow="sub", input={"n": 1}),
    container("retry", "tries", {"attempts": 2, "delayMs": 0, "on": "error.code == 'last'"}, attempt=[throw("last")]),
    probe("unreached"),
]
DOCUMENT = pipeline(tool("t", *FLOW, on_exception=[probe("p_failed", "error", "steps.order")], inputSchema=INPUTS))
DOCUMENT["subflows"] = {"sub": {"flows": {"onProcess": [transform(3, "order"), probe("p_sub", "steps")]}}}


def run_test(toolrail, document, **arguments):
    toolrail.put(document).raise_for_status()
    sent = {"tool": "t", "arguments": arguments, "claims": {"sub": "u-1"}}
    return toolrail.api.post(f"pipelines/{document['slug']}/test", json=sent).raise_for_status().json()


@pytest.fixture(scope="module")
def record(toolrail):
    return run_test(toolrail, DOCUMENT, id="A-1")


def scope_at(name, record, document=DOCUMENT, block_key="tool:t", deferred=False):
    block = find_block(document, block_key)
    placed = block.step(name)
    return Scope(block, Viewpoint.of(placed, deferred), Replay(record, block, placed), STORED, document)


def values_at(name, record, document=DOCUMENT):
    placed = find_block(document, "tool:t").step(name)
    scopes = {deferred: scope_at(name, record, document, deferred=deferred) for deferred in (False, True)}
    return [(value.kind, value.text, value.note) for value in values_in(placed, scopes.get)]


def with_step(position, source):
    document = copy.deepcopy(DOCUMENT)
    document["tools"][0]["flows"]["onProcess"].insert(position, source)
    return document


def test_each_step_is_shown_what_the_engine_gave_it(record):
    probes = {ran["name"]: ran for ran in reversed(record["steps"]) if ran["name"].startswith("p_") and "output" in ran}
    assert len(probes) == 10
    for name, ran in probes.items():
        scope = scope_at(name, record, block_key=ran["block"])
        source = scope.viewpoint.step.source["with"]["value"][2:-2]
        assert compile_expression(source).evaluate(scope.values) == ran["output"], name


@pytest.mark.parametrize(
    ("elsewhere", "keys"),
    [
        (transform(1), ["id"]),
        (transform("{{ run.sentArgs }}", disabled=True), ["id"]),
        (transform("{{ run.sentArgs }}"), ["id", "sentArgs"]),
        (step("call", "shared", subflow="sub"), ["id", "sentArgs"]),
    ],
)
def test_the_whole_of_run_is_shown_as_the_engine_gave_it(toolrail, elsewhere, keys):
    document = pipeline(tool("t", transform("{{ run }}", "whole"), elsewhere))
    document["subflows"] = {"sub": {"flows": {"onProcess": [transform("{{ run.sentArgs }}")]}}}
    record = run_test(toolrail, document)
    [(_, text, _)] = values_at("whole", record, document)
    assert json.loads(text) == record["steps"][0]["output"]
    assert list(json.loads(text)) == keys
    [(_, without_subflows, _)] = values_at("whole", record, document | {"subflows": {}})
    assert json.loads(without_subflows)["id"] == record["id"]


def test_a_text_body_is_shown_as_it_would_be_sent(record):
    request = step("http", "send", url="https://a.example", text="{{ '&' }}<a/>", headers={"content-type": "text/xml"})
    assert values_at("send", record, with_step(2, request)) == [("value", '"&amp;<a/>"', "")]


def test_conditions_that_follow_a_flow_see_its_end(record):
    assert values_at("again", record) == values_at("tries", record) == [("value", "true", "")]


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("{{ message.id + args.limit }} in {{ vars.region }}", ("value", '"12 in eu"', "")),
        ("Bearer {{ secrets.BILLING }}", ("value", '"Bearer ***"', "Secrets are masked.")),
        ("{{ args.?address }}", ("unknown", "Absent in the last test run, so it is left out.", "")),
        ("{{ steps.quiet }}", ("unknown", "The last test run had no steps.quiet here.", "")),
        ("{{ message.idd }}", ("fails", 'Fails on the last test run: There is no field "idd". (in message.idd)', "")),
        ("{{ steps.each }}", None),
        ("{{ 1 + }}", None),
        ("{{ vars.unset }}", None),
    ],
)
def test_a_step_added_since_the_run_has_values(record, template, shown):
    assert values_at("new", record, with_step(3, transform(template, "new"))) == ([shown] if shown else [])


def test_a_step_added_since_the_run_has_no_output(record):
    assert "message" not in scope_at("quiet", record, with_step(2, transform(1, "new"))).values


def test_the_first_step_put_in_a_for_each_sees_an_item(toolrail):
    each = container("forEach", "each", {"items": "[{'n': 4}]"}, each=[])
    record = run_test(toolrail, document := pipeline(tool("t", each)))
    each["flows"]["each"].append(transform("{{ item.n + index }}", "new"))
    assert values_at("new", record, document) == [("value", "4", "")]


def test_large_values_are_cut_and_say_so(toolrail):
    reader = transform(["{{ steps.long }}", "{{ lists.range(9000).map(n, lists.range(9000).map(m, m)) }}"], "reader")
    document = pipeline(tool("t", step("script", "long", code="list(range(100_000))"), reader))
    (kind, text, note), (endless, *_) = values_at("reader", run_test(toolrail, document), document)
    assert (kind, len(text), note) == ("value", 300, "The test run kept only the start of this data.")
    assert endless != "value"


def offered(scope, before, language="template"):
    return {option.label: option.detail for option in complete(language, before, scope).options}


def test_only_what_is_in_scope_is_offered(record):
    outside, inside = (set(offered(scope_at(name, record), "{{ ")) for name in ("p_after", "p_item"))
    assert inside - outside == set(IN_LOOP)
    assert set(offered(scope_at("p_failed", record), "", "cel")) - outside == {"error"}
    steps = ["two", "each", "p_after", "risky", "quiet", "order", "p_first"]
    assert list(offered(scope_at("p_right", record), "{{ steps.")) == steps
    assert list(offered(scope_at("p_item", record), "x = ", "python")) == ["args", "message", "steps", "item", "vars"]


def test_the_schema_is_offered_before_any_test_run():
    scope = scope_at("p_first", None)
    arguments = {"id": "string", "limit": "integer", "address": "object, optional"}
    assert offered(scope, "{{ args.") == offered(scope, "{{ message.") == arguments
    assert offered(scope, "{{ args.?address.") == {"city": "string"}


def test_a_signed_in_persons_claims_are_offered_before_any_test_run():
    scope = scope_at("p_first", None)
    assert offered(scope, "{{ caller.claims.") == {}
    with_sign_in = replace(scope, stored=replace(STORED, has_sign_in=True))
    assert {"name", "email", "groups"} < set(offered(with_sign_in, "{{ caller.claims."))


def test_the_keys_of_a_fixed_output_are_offered_before_any_test_run():
    document = pipeline(tool("t", step("sql", "q"), step("http", "h"), transform(1, "next"), transform(2, "last")))
    scope = scope_at("next", None, document)
    for before in ("steps.h.", "message.", "workflow.step(1)."):
        assert offered(scope, before, "cel") == {"status": "integer", "headers": "object", "body": ""}
    assert offered(scope, "{{ steps.") == {"h": "HTTP Request", "q": "SQL"}
    assert "take(n)" in offered(scope, "{{ steps.q.rows.")
    assert offered(scope_at("last", None, document), "{{ message.") == {}


@pytest.mark.parametrize(
    ("language", "before", "label", "detail", "after"),
    [
        ("template", "{{ 1 }} {{ steps.order.rows[1].", "total", '"5"', "{{ 1 }} {{ steps.order.rows[1].total"),
        ("cel", "steps.order.", "rows", "2 items", "steps.order.rows"),
        ("cel", "steps.order.rows.", "[1]", '{"total":"5"}', "steps.order.rows[1]"),
        ("cel", "steps.order.rows.", "take(n)", "the first n", "steps.order.rows.take("),
        ("cel", "message.rows.", "sum(field?)", "the total, or 0", "message.rows.sum("),
        ("cel", "args.id.", "extractAll(pattern)", "every match or its (group)", "args.id.extractAll("),
        ("cel", "1 + ", "div(a, b)", "divides, and drops the fraction", "1 + div("),
        ("cel", "message.rows[0].", "content-type", '"a"', "message.rows[0]['content-type']"),
        ("cel", "message.rows[0].?", "in", "1", "message.rows[0][?'in']"),
        ("cel", "message.rows[0]['content-", "content-type", '"a"', "message.rows[0]['content-type']"),
        ("cel", "message.rows.map(r, size(r.", "total", '"149.90"', "message.rows.map(r, size(r.total"),
        ("cel", "workflow.", "step(1)", "order", "workflow.step(1)"),
        ("cel", "workflow.step(1).", "id", "7", "workflow.step(1).id"),
        ("cel", "'a.' + secrets.", "BILLING", '"***"', "'a.' + secrets.BILLING"),
        ("json", '{"a": "{{ vars[\\"', "region", '"eu"', '{"a": "{{ vars[\\"region\\"]'),
        ("python", "args.", "limit", "5", 'args["limit"]'),
        ("python", "args.get('", "id", '"A-1"', "args.get('id')"),
        ("python", "for r in message['rows']:\n  r['", "in", "1", "for r in message['rows']:\n  r['in']"),
    ],
)
def test_a_member_comes_with_its_sample_and_is_written_as_the_language_needs(
    record, language, before, label, detail, after
):
    [option] = (each for each in complete(language, before, scope_at("quiet", record)).options if each.label == label)
    assert (option.detail, before[: len(before) - option.back] + option.insert) == (detail, after)


@pytest.mark.parametrize(
    ("language", "before"),
    [("template", "{{ 1 }} args."), ("cel", "'args."), ("cel", "1."), ("python", "# args."), ("python", "secrets.")],
)
def test_nothing_is_offered_in_plain_text(record, language, before):
    assert offered(scope_at("quiet", record), before, language) == {}


def test_every_function_that_is_offered_exists():
    methods = (f"message.{signature}" for signatures in METHODS.values() for signature in signatures)
    for call in (*FUNCTIONS, *methods):
        call = re.sub(r"(?<=[( ])(?!x\b|true)\w+\??(?=[,)])", "x", call)
        assert compile_expression(f"[message, cel.bind(x, message, {call})]").reads


keys = st.sampled_from(["a", "é_1", "a b", "x.y", "it's", 0, 12])


@given(st.lists(keys, max_size=4), st.sampled_from(["", "1 + ", "size('a.(') > f(", "{'k': [x, "]))
def test_a_chain_is_read_back_whatever_stands_before_it(path, lead):
    links = (f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in path)
    code = open_placeholder("a {{ '}}' }} b {{" + f"{lead}steps{''.join(links)}.")
    assert caret_in(code).path == ("steps", *path)


@given(st.lists(st.sampled_from([*"{}[]().?'\"\\\n,0² ", "{{", "args", "steps", "map(r,", "for r in ", "r"])))
def test_no_text_breaks_completion(record, pieces):
    for language in ("cel", "template", "json", "python", "sql"):
        options = complete(language, before := "".join(pieces), scope_at("quiet", record)).options
        assert all(option.insert and option.back <= len(before) for option in options)


@pytest.mark.parametrize(("key", "inserted"), [("resource:t", ["id", "page"]), ("prompt:t", ["topic", "tone"])])
def test_a_uris_variables_and_a_prompts_arguments_are_offered_as_args(key, inserted):
    arguments = [{"name": "topic", "required": True}, {"name": "tone"}]
    document = DOCUMENT | {"resources": [resource("t", "orders://{id}{?page}", transform(1))]}
    document["prompts"] = [prompt("t", transform(1)) | {"arguments": arguments}]
    scope = scope_at("transform", None, document, key)
    assert [option.insert for option in complete("cel", "args.", scope).options][:2] == inserted
