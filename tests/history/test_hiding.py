"""What must not be stored, and what must not be hidden, checked on the entry that the recorder makes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.access.caller import Caller
from runtime.engine.trace import LET_GO
from runtime.history.calls import entry_of, unfinished_entry_of
from runtime.history.details import detail_of, stored_detail_of
from runtime.history.entry import Origin, detail_text
from tests.support.documents import container, schema, step, throw, transform
from tests.support.durable import MemoryRun, approval
from tests.support.engine import Engine, failure, output
from tests.support.upstream import web_server

TOKEN = transform({"body": {"pass": "t0ps3cret-{{ args.n }}"}})


def entry(*steps, secrets=None, arguments=None, schema=None):
    with Engine(secrets=secrets) as engine:
        call = engine.call(*steps, arguments=arguments or {"n": 1}, inputSchema=schema or {"type": "object"})
    return entry_of(call, Origin(1, "shop", 1, "external", "10.0.0.7", "", ""), Caller(consumer="mallory"))


@pytest.mark.parametrize(
    "marked",
    [
        container("forEach", None, {"items": "[1, 2]"}, each=[TOKEN, throw()]) | {"sensitive": ["*.body.pass"]},
        container("retry", None, {"delayMs": 0}, attempt=[TOKEN, throw()]) | {"sensitive": ["body.pass"]},
        container("parallel", login=[TOKEN, throw()]) | {"sensitive": ["login.body.pass"]},
        container("block", onProcess=[TOKEN, step("respond")]) | {"sensitive": ["body.pass"]},
        step("respond", None, {"sensitive": ["pass"]}, structured={"pass": "t0ps3cret-{{ args.n }}"}),
        step("respond", None, {"sensitive": ["structured.pass"]}, structured={"pass": "t0ps3cret-{{ args.n }}"}),
    ],
    ids=lambda marked: marked["type"],
)
def test_sensitive_paths_hold_on_a_step_that_ends_without_an_output(marked):
    stored = entry(marked)
    assert '"pass":"***"' in stored.detail
    assert "t0ps3cret" not in stored.detail + stored.words


@pytest.mark.parametrize("secret", ['{"key": "t0ps3cret\n"}', "it's t0ps3cret\t", "'t0ps3cret\" \\"])
def test_a_secret_that_a_script_prints_or_quotes_is_hidden(secret):
    script = step("script", code="print(message)\nint(message['s'])")
    stored = entry(transform({"s": "{{ secrets.S }}"}), script, secrets={"S": secret})
    assert stored.code == "script_error"
    assert "t0ps3cret" not in stored.detail + stored.words


def test_a_value_under_a_credentials_name_is_hidden_without_being_marked():
    stored = entry(
        transform({"headers": {"Set-Cookie": "t0ps3cret"}, "body": {"access_token": "t0ps3cret", "id": "7"}})
    )
    assert json.loads(stored.detail)["reply"]["structuredContent"]["body"] == {"access_token": "***", "id": "7"}
    assert "t0ps3cret" not in stored.detail + stored.words


@pytest.mark.parametrize("token", ["t0ps3cret", "t0ps3cret-and-much-longer"])
def test_a_value_under_a_credentials_key_stays_hidden_for_the_rest_of_the_run(token, caplog):
    bind = step("sql", connection="DB", query="SELECT :r AS kept", params={"r": "{{ message.body.refresh_token }}"})
    with web_server() as upstream:
        upstream.pages["/"] = {"refresh_token": token}
        for first in (step("http", url=f"{upstream.url}/"), transform({"body": {"refresh_token": token}})):
            stored = entry(first, bind, step("log", text="{{ message }}", level="error"), secrets={"DB": "sqlite://"})
            assert (stored.status, json.loads(stored.detail)["replyHidesMore"]) == ("ok", True)
            assert "t0ps3cret" not in stored.detail + stored.words + caplog.text


def test_a_number_under_a_credentials_key_stays_hidden_too():
    assert "48213377" not in entry(transform({"password": 48213377}), transform({"p": "{{ message.password }}"})).detail


CARD = "4111111111111111"


@pytest.mark.parametrize(
    ("card", "options"),
    [
        ("string", {"sensitive": ["payment.card"]}),
        ({"type": "string", "writeOnly": True}, {}),
        ({"anyOf": [{"$ref": "#/$defs/hidden"}, {"type": "null"}]}, {}),
    ],
)
@pytest.mark.parametrize(
    "arguments",
    [
        {"card": CARD, "n": "many"},
        {"card": CARD, "n": 1},
        {"card": [int(CARD)]},
        {"cards": CARD},
        {"a": f'{{"card": "{CARD}"}}'},
    ],
)
def test_a_sensitive_argument_is_hidden_from_the_start(card, options, arguments, caplog):
    shape = schema(card=card, n="integer") | {"$defs": {"hidden": {"type": "string", "format": "password"}}}
    steps = (step("log", text="{{ args }}", level="error"), throw(), transform({"payment": "{{ args }}"}, **options))
    stored = entry(*steps, arguments=arguments, schema=shape)
    assert "***" in stored.detail
    assert CARD not in stored.detail + stored.words + caplog.text


def test_history_says_nothing_of_hiding_more_where_the_reply_was_masked_too():
    assert "replyHidesMore" not in entry(transform(["{{ secrets.S }}", "x" * 20_000]), secrets={"S": CARD}).detail


def test_a_caller_cannot_hide_who_it_is_by_sending_that_as_a_sensitive_value():
    stored = entry(
        transform("{{ args }}", sensitive=["*"]), arguments={"a": "mallory", "b": "10.0.0.7", "c": "content"}
    )
    detail = json.loads(stored.detail)
    assert (stored.caller, stored.address, detail["credentials"]["key"]) == ("mallory", "10.0.0.7", "mallory")
    assert (list(detail["reply"]), detail["arguments"]["a"]) == (["content", "structuredContent", "isError"], "***")


def test_a_loop_lets_go_of_large_values_and_can_still_read_them():
    with web_server() as upstream, Engine() as engine:
        upstream.pages["/"] = "x" * 1_000_000
        each = [step("http", "get", url=f"{upstream.url}/"), transform("{{ size(workflow.step(1).body) }}")]
        call = engine.call(container("forEach", None, {"items": str(list(range(30)))}, each=each))
    assert call.trace.steps[0].output == [1_000_000] * 30
    assert sum(record.output is not LET_GO for record in call.trace.steps if record.step.name == "get") <= 5
    last_get = json.loads(entry_of(call, Origin(1, "shop", 1, "", "", "", ""), Caller()).detail)["steps"][-2]
    assert ("output" in last_get, last_get["cut"]) == (False, ["output"])


def test_no_client_is_sent_a_reply_that_it_could_not_read():
    with web_server() as upstream:
        upstream.pages["/odd"] = (200, {"Content-Type": "text/plain; charset=unicode_escape"}, rb"\ud800")
        upstream.pages["/hex"] = (500, {"Content-Type": "text/plain; charset=hex"}, b"zz")
        assert output(step("http", url=f"{upstream.url}/odd"))["body"] == r"\ud800"
        assert failure(step("http", url=f"{upstream.url}/hex")).code == "http_error"
    assert failure(transform("{{ args.half }}"), arguments={"half": "\ud800"}).code == "output_invalid"


_SECRET = 'sé"cret-0123'
_TEXTS = st.sampled_from(["plain", _SECRET, f"a {_SECRET}", "Cookie", '{"id_token":"x"}', "7391", "é" * 9000, "…"])
_VALUES = st.recursive(
    st.none() | st.sampled_from([1, 7391, 0.5]) | _TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXTS, inner, max_size=3),
    max_leaves=4,
)


def test_checking_a_small_run_as_a_whole_stores_what_checking_each_value_would():
    with Engine(secrets={"WORD": _SECRET, "PIN": "7391"}) as engine:

        @given(_VALUES, _VALUES, st.sampled_from([[], [throw()], [step("log", text="{{ message }}")]]))
        def check(argument, claim, last):
            call = engine.call(
                transform("{{ args.a }}"), *last, arguments={"a": argument}, inputSchema={"type": "object"}
            )
            caller = Caller(claims={"claim": claim})
            assert stored_detail_of(call, caller, True, True)[1] == detail_text(detail_of(call, caller, True))

        check()


@pytest.mark.parametrize(
    ("sent", "is_shown"),
    [
        ({"json": {"order": "{{ steps.read.value }}"}, "headers": {"Idempotency-Key": "{{ run.id }}"}}, True),
        ({"json": "{{ steps.read }}", "auth": {"type": "bearer", "token": "{{ secrets.S }}"}}, True),
        ({"auth": {"type": "bearer", "token": "{{ steps.read.value }}"}}, False),
        ({"headers": {"Cookie": "a={{ steps.read.value }}"}}, False),
        ({"headers": {"Private-Token": "{{ steps.read.value }}"}}, False),
        ({"headers": "{{ steps.read }}"}, False),
        ({"json": "{{ {'password': steps.read.value} }}"}, False),
    ],
)
def test_a_waiting_run_shows_its_steps_unless_a_later_one_may_sign_in_with_their_data(sent, is_shown):
    pay = step("http", "pay", method="POST", url="https://pay.invalid/", **sent)
    with Engine(secrets={"S": "a-long-secret-value"}) as engine:
        run = MemoryRun(engine, transform({"value": "what-was-read"}, "read"), approval(title="Refund it"), pay)
        run.advance()
    origin = Origin(1, "shop", 1, "external", "", "", "")
    detail = unfinished_entry_of(run.call, origin, Caller(), "waiting").detail
    assert ("what-was-read" in detail, "Refund it" in detail) == (is_shown, is_shown)
    assert ("stepValuesWithheld" in detail) != is_shown
