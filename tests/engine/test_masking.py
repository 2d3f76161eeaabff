import base64
import html
import json
import re
from unittest.mock import patch
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.access.caller import Caller
from runtime.engine.masking import marks
from runtime.engine.masking.masker import Masker
from runtime.history.calls import entry_of
from runtime.history.entry import Origin
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import Engine, call, text_of
from tests.support.upstream import web_server

SECRET = 'sk-live "é/+ ' + "x" * 100
SAID = "It said: {{ error.message }}"


def caught(failing, handler=None):
    return container("block", onProcess=[failing], onException=[handler or transform(SAID)])


@pytest.mark.parametrize(
    "leak",
    [
        transform("key={{ secrets.api }}"),
        transform({"nested": [{"key": "{{ secrets.api }}"}]}),
        transform("{{ {secrets.api: toJson(secrets)} }}"),
        transform("https://example.com/?key={{ urlEncode(secrets.api) }}"),
        transform("{{ args[secrets.api] }}"),
        step("throw", code="{{ secrets.api }}"),
        step("respond", content=[{"type": "resource", "resource": {"uri": "a:b", "text": "{{ secrets.api }}"}}]),
        step("respond", structured={"key": "{{ secrets.api }}"}),
    ],
)
def test_a_secret_reaches_neither_the_client_nor_the_log(leak, caplog):
    document = pipeline(tool("t", step("log", text="{{ secrets }}", level="error"), leak))
    result, trace = call(document, secrets={"api": SECRET, "shorter": "live"})
    for place in (repr(result), repr(trace.logs), caplog.text):
        assert "***" in place
        assert "xxx" not in place


def test_the_flow_itself_sees_the_real_value():
    result, _ = call(
        pipeline(tool("t", transform("{{ secrets.api }}"), transform("{{ size(message) }}"))), secrets={"api": SECRET}
    )
    assert result.content[0]["text"] == str(len(SECRET))


def test_a_secret_that_was_pasted_with_spaces_is_masked_without_them_too():
    masker = Masker([" hunter/2-hunter\t", " ab "])
    assert masker.text("Bearer hunter/2-hunter, ?key=hunter%2F2-hunter, about") == "Bearer ***, ?key=***, about"


def test_a_short_secret_with_a_quote_is_masked_in_markup_and_in_json_within_json():
    masker = Masker(['a"b&c1'])
    assert masker.value(['<password>a"b&amp;c1</password>']) == ["<password>***</password>"]
    assert masker.value(r"password=a\\\"b&c1") == "password=***"


def test_a_number_is_masked_only_if_it_equals_a_secret():
    masker = Masker([" 482913482913 "])
    assert masker.value({"n": 482913482913, "all": [482913482913.0, 7]}) == {"n": "***", "all": ["***", 7]}
    others = [1482913482913, 4829134829130, 482913482913.5, -482913482913, True, None]
    assert masker.value(others) is others
    link = {"type": "resource_link", "uri": "a:b", "name": "b", "size": 482913482913}
    assert masker.content(link) == link


ORDINARY = {"A": "test", "B": "admin", "C": "2024"}
DATA = {"id": 2024, "status": "latest", "test": 1, "admin": 2, "role": "admin", "note": "a test in 2024"}


@pytest.fixture
def api():
    with web_server() as server:
        server.pages["/data"] = DATA
        server.pages["/echo"] = lambda request: {"got": dict(request.headers), "path": request.path}
        yield server


def result_of(*steps, secrets, arguments=None):
    with Engine(secrets=secrets) as engine:
        done = engine.call(*steps, arguments=arguments, inputSchema={"type": "object"})
    return done.reply, entry_of(done, Origin(1, "shop", 1, "", "", "", ""), Caller()).detail


@pytest.mark.parametrize("headers", [{}, {f"X-{name}": f"{{{{ secrets.{name} }}}}" for name in ORDINARY}])
def test_short_secrets_leave_data_alone_whether_or_not_the_run_read_them(api, headers):
    fetch = step("http", url=f"{api.url}/data", headers=headers)
    reply, detail = result_of(fetch, transform("{{ message.body }}"), secrets=ORDINARY)
    stored = json.loads(detail)
    assert reply.structured == stored["reply"]["structuredContent"] == DATA
    assert stored["steps"][0]["settings"]["headers"] == dict.fromkeys(headers, "***")


def test_a_long_secret_that_the_run_did_not_read_is_hidden_in_history_alone():
    unread = transform("{{ secrets.S }}", when="false")
    reply, detail = result_of(unread, transform("{{ args }}"), secrets={"S": SECRET}, arguments={"a": SECRET})
    assert (reply.structured, "xxx" in detail, json.loads(detail)["replyHidesMore"]) == ({"a": SECRET}, False, True)


@pytest.mark.parametrize(
    "after",
    [
        [],
        [transform("{{ message }}")],
        [step("respond", structured="{{ message }}")],
        [step("respond", content=[{"type": "text", "text": "{{ message }}"}])],
        [transform({"a": "{{ steps.first.a }}", "b": "x{{ '' + steps.first.a }}", "year": "{{ args.year }}"})],
        [
            container("forEach", None, {"items": "[1]"}, each=[transform("{{ steps.first }}")]),
            transform("{{ message[0] }}"),
        ],
    ],
)
def test_a_short_secret_is_masked_where_an_expression_put_it_and_nowhere_else(after):
    first = transform({"a": "{{ secrets.C }}", "b": "x{{ secrets.C }}", "year": "{{ args.year }}"}, "first")
    reply, detail = result_of(first, *after, secrets=ORDINARY, arguments={"year": "2024"})
    assert json.loads(text_of(reply)) == {"a": "***", "b": "x***", "year": "2024"}
    assert json.loads(detail)["steps"][0]["output"] == {"a": "***", "b": "x***", "year": "2024"}


@pytest.mark.parametrize(
    "steps",
    [
        [transform("{{ int(secrets.C) }}")],
        [transform("{{ secrets }}")],
        [transform(["{{ args.?absent }}", {"a": "{{ secrets.C }}"}])],
        [transform("{{ secrets.C }}"), step("script", code="[message]")],
        [transform({"a": "pin{{ secrets.C }}"}), step("script", code="message")],
        [transform("x{{ secrets.C }}y"), step("script", code="f'It is {message}z.'")],
        [transform("{{ secrets.C }}"), step("script", code="'pin' + message")],
        [transform("x{{ secrets.C }}", "a"), transform(1), step("script", code="steps['a'].upper()")],
        [transform("x{{ secrets.C }}"), step("script", code="print(message)\nraise ValueError(message)")],
        [transform("{{ secrets.C }}"), step("script", code="print('a' + message)\nraise ValueError('b' + message)")],
        [transform("{{ secrets.C }}"), caught(step("script", code="raise ValueError('pin' + message)"))],
        [transform("{{ secrets.C }} x{{ secrets.C }}")],
        [transform("{{ ['x' + secrets.C] }}")],
        [transform("{{ secrets.C }}"), transform("{{ workflow.step(0).value + '' }}")],
        [step("throw", message="No access with {{ secrets.C }}.")],
        [step("assert", that="false", message="No access with {{ secrets.C }}.")],
        [step("log", text="{{ secrets.C }}"), transform("***")],
        [step("parse", format="csv", data="a,b\n{{ secrets.C }},1")],
        [transform("<a>x{{ secrets.C }}</a>"), step("parse", format="xml", data="{{ message }}")],
        [caught(step("assert", that="false", message="No access with {{ secrets.C }}."))],
        [caught(step("assert", that="false", message="x{{ secrets.C }}"))],
        [transform("{{ secrets.C }}"), caught(step("assert", that="false", message="Not {{ message }}."))],
        [caught(step("throw", message="No access with {{ secrets.C }}."))],
        [caught(caught(step("assert", that="false", message="{{ secrets.C }}"), step("throw", message=SAID)))],
    ],
)
def test_a_short_secret_that_the_flow_hands_on_reaches_nobody(steps):
    reply, detail = result_of(*steps, secrets={"C": "739184"})
    assert "***" in text_of(reply)
    assert "739184" not in text_of(reply) + detail


@pytest.mark.parametrize("before", ["x", "REV", "1"])
def test_a_script_leaves_data_alone_that_only_contains_a_short_secret(before):
    data = ["INV2024", "REV20245", 120245, "in 2024", base64.b64encode(b"<a>INV2024 in 2024</a>").decode()]
    steps = (
        transform(before + "{{ secrets.C }}", "a"),
        step("serialize", format="xml", data={"a": "{{ secrets.C }}"}),
        step("script", code="[f'({steps[\"a\"]})', *args['data'], args['data'][1].lower()]"),
    )
    reply, _ = result_of(*steps, secrets={"C": "2024"}, arguments={"data": data})
    assert json.loads(text_of(reply)) == [f"({before}***)", *data, "rev20245"]


def test_a_script_s_own_word_is_masked_though_data_holds_the_same_characters():
    code = "print('a' + message, args['id'])\n['pin' + message, 'x' + args['id'].lower(), args['id'] + 'A']"
    steps = transform("{{ secrets.C }}"), step("script", code=code)
    reply, detail = result_of(*steps, secrets={"C": "2024"}, arguments={"id": "INV2024"})
    assert json.loads(text_of(reply)) == ["pin***", "xinv2024", "INV2024A"]
    assert "a*** INV2024" in detail


def test_a_script_may_reshape_data_in_which_a_short_secret_s_value_is_a_word():
    code = "[message, args['day'].replace('-', ''), 'FY' + str(args['year'])]"
    steps = transform("{{ secrets.C }}"), step("script", code=code)
    reply, _ = result_of(*steps, secrets={"C": "2024"}, arguments={"day": "2024-01-05", "year": 2024})
    assert json.loads(text_of(reply))[1:] == ["20240105", "FY2024"]


@pytest.mark.parametrize("other", ["hunter2", "582047", "sk-live-abcdefghijklmnop"])
def test_a_script_s_word_is_masked_though_another_secret_is_part_of_it(other):
    code = "word = 'x'.join(message) + 'y'\nprint(word)\nword"
    steps = transform(["{{ secrets.A }}", "{{ secrets.B }}"]), step("script", code=code)
    reply, detail = result_of(*steps, secrets={"A": other, "B": "739184"})
    assert (text_of(reply), "739184" in detail, other in detail) == ("***x***y", False, False)


def test_a_word_that_only_holds_a_short_secret_stays_whole_beside_it():
    for steps in (
        [transform("{{ secrets.A }} latest"), step("script", code="message + ''")],
        [transform("{{ secrets.A }} {{ args.word.lowerAscii() }}")],
    ):
        assert text_of(result_of(*steps, secrets=ORDINARY, arguments={"word": "LATEST"})[0]) == "*** latest"


def test_a_loop_does_not_search_the_same_rows_for_a_short_secret_in_every_turn():
    def searches_in(turns):
        each = [transform("{{ args.rows[index] }}")]
        with Engine(secrets=ORDINARY) as engine, patch.object(marks, "_leaves_in", wraps=marks._leaves_in) as search:
            steps = transform("{{ secrets.C }}"), container("forEach", None, {"items": str([0] * turns)}, each=each)
            assert engine.output(*steps, arguments={"rows": list(range(500))}) == list(range(turns))
        return search.call_count

    assert searches_in(20) < 2 * searches_in(1)


def test_a_script_that_reads_no_short_secret_gives_only_data():
    steps = transform("{{ secrets.C }}"), step("script", code="[2000 + 24, f'In {2000 + 24}']")
    assert json.loads(text_of(result_of(*steps, secrets={"C": "2024"})[0])) == [2024, "In 2024"]


def test_a_short_secret_that_a_script_encodes_is_masked_in_base64():
    encode = step("script", code="import base64\nbase64.b64encode(f'u:{message}'.encode()).decode()")
    assert base64.b64decode(text_of(result_of(transform("{{ secrets.C }}"), encode, secrets=ORDINARY)[0])) == b"u:***"


def test_parse_leaves_data_alone_that_only_looks_like_a_short_secret():
    steps = transform("{{ secrets.C }}"), step("parse", format="xml", data="<year>2024</year>")
    assert "2024" in text_of(result_of(*steps, secrets={"C": "2024"})[0])


@pytest.mark.parametrize("secret", ["hunter", "a long pass/word+1"])
@pytest.mark.parametrize(
    "sending",
    [
        {"auth": {"type": "basic", "username": "ann", "password": "{{ secrets.S }}"}},
        {"headers": {"Authorization": "Basic {{ toBase64('ann:' + secrets.S) }}"}},
        {"auth": {"type": "bearer", "token": "{{ secrets.S }}"}},
        {"headers": {"X-Api-Key": "{{ secrets.S }}"}},
        {"query": {"api_key": "{{ secrets.S }}"}},
    ],
)
def test_a_credential_that_an_api_echoes_is_masked_for_the_caller_and_in_history(api, sending, secret):
    reply, detail = result_of(step("http", url=f"{api.url}/echo", **sending), secrets={"S": secret})
    assert "***" in text_of(reply)
    for form in (secret, quote(secret, safe=""), base64.b64encode(f"ann:{secret}".encode()).decode()[4:]):
        assert form not in text_of(reply) + detail


def test_a_fetched_token_is_masked_and_a_minted_one_or_the_callers_own_is_not(api):
    api.pages["/token"] = {"access_token": "tok-1"}
    api.pages["/who"] = lambda request: {"saw": request.headers["authorization"].split()[1]}

    def saw(*before, **auth):
        steps = (*before, step("http", url=f"{api.url}/who?k={{{{ secrets.S }}}}", auth=auth))
        return result_of(*steps, secrets={"S": SECRET}, arguments={"own": "caller-0123456789"})[0].structured["body"][
            "saw"
        ]

    assert saw(type="oauth2", tokenUrl=f"{api.url}/token", clientId="a", clientSecret="{{ secrets.S }}") == "***"
    assert saw(step("http", url=f"{api.url}/token"), type="bearer", token="{{ message.body.access_token }}") == "***"
    assert saw(step("generateJwt"), type="bearer", token="{{ message.jwt }}").startswith("eyJ")
    assert saw(type="bearer", token="{{ args.own }}") == "caller-0123456789"


@pytest.mark.parametrize(
    "sending",
    [
        {"query": {"t": "{{ message.body.access_token }}"}},
        {"headers": {"X-Vault-Token": "{{ message.body.token }}"}},
        {"query": {"appid": "{{ secrets.SHORT }}"}},
    ],
)
def test_a_token_is_masked_wherever_it_was_sent(api, sending):
    api.pages["/token"] = {"access_token": "f3tch3d/first-token", "token": "f3tch3d-second-token"}
    fetch = step("http", url=f"{api.url}/token?k={{{{ secrets.S }}}}")
    reply, _ = result_of(
        fetch, step("http", url=f"{api.url}/echo", **sending), secrets={"S": SECRET, "SHORT": "f3tch3d9"}
    )
    assert ("***" in text_of(reply), "f3tch3d" in text_of(reply)) == (True, False)


def test_data_that_one_expression_sends_beside_a_secret_is_not_masked(api):
    body = "{{ {'api_key': secrets.S, 'issueKey': steps.issue.key} }}"
    steps = transform({"key": "PROJECT-12345"}, "issue"), step("http", method="POST", url=f"{api.url}/data", json=body)
    assert result_of(*steps, transform("{{ steps.issue }}"), secrets={"S": SECRET})[0].structured == {
        "key": "PROJECT-12345"
    }


@pytest.mark.parametrize("session", ["8f14e45fceea167a5a36", "k3j9x2"])
def test_each_cookie_of_a_secret_is_masked_but_not_a_preference(api, session):
    api.pages["/me"] = {"id": session, "theme": "dark"}
    fetch = step("http", url=f"{api.url}/me", headers={"Cookie": "{{ secrets.S }}"})
    reply, detail = result_of(fetch, secrets={"S": f"theme=dark; sessionid={session}"})
    assert (reply.structured["body"], session in detail) == ({"id": "***", "theme": "dark"}, False)


@pytest.mark.parametrize(
    "after",
    [
        [],
        [transform({"answer": "{{ [message][0] }}"})],
        [step("respond", content=[{"type": "text", "text": "Got {{ message }}"}])],
    ],
)
def test_an_answers_credential_headers_stay_in_the_flow_and_do_not_reach_the_client(api, after):
    api.pages["/in"] = (
        200,
        {"Set-Cookie": "sid=s3ss10n; HttpOnly", "X-Auth-Token": "t0k3n", "X-Next-Token": "p2"},
        b"",
    )
    login = step("http", "login", url=f"{api.url}/in")
    text = repr(result_of(login, *after, secrets={})[0])
    assert ("p2" in text, "set-cookie" in text, "t0k3n" in text) == (True, False, False)
    by_name = transform("{{ steps.login.headers['set-cookie'] }}")
    assert text_of(result_of(login, by_name, secrets={})[0]) == "sid=s3ss10n; HttpOnly"


def test_keys_that_are_masked_alike_stay_apart():
    secrets = {"A": "first-secret-key", "B": "second-secret-key"}
    value = "{{ {secrets.A: 1, secrets.B: 2, '***': 3} }}"
    reply, detail = result_of(transform(value), secrets=secrets)
    for masked in (reply.structured, json.loads(detail)["steps"][0]["output"]):
        assert (sorted(masked.values()), masked["***"], "secret-key" in repr(masked)) == ([1, 2, 3], 3, False)


_ENCODERS = [
    str,
    html.escape,
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode().replace("/", "&#x2F;").replace('"', "&#34;"),
    lambda text: json.dumps(text).replace("/", "\\/").replace("<", "\\u003C"),
    lambda text: json.dumps(json.dumps(text)),
    quote_plus,
    lambda text: re.sub("%..", lambda found: found[0].lower(), quote(text)),
    lambda text: quote(quote(text, safe="")),
    lambda text: base64.b64encode(text.encode()).decode(),
    lambda text: base64.urlsafe_b64encode(text.encode()).decode(),
]


@given(st.text("aZ9 /+=<>&'\"\\\né😀", max_size=10), st.sampled_from(_ENCODERS), st.text("user:", max_size=5))
def test_a_secret_is_masked_in_the_usual_encodings(awkward, encode, before):
    secret = f"kkkkkkkk{awkward}wwwwwwww"
    masked = Masker([secret]).text(encode(f"{before}{secret}!"))
    assert "***" in masked
    assert len(masked) <= len(encode(before + "!")) + 9


_WORDS = [
    *ORDINARY.values(),
    "latest",
    "admins",
    "12024",
    "unread-long-value",
    "dark",
    "assessment",
    "token count",
    "***",
    "é…",
    "a=b",
    "",
]
_TEXTS = st.lists(st.sampled_from(_WORDS), max_size=3).map(" ".join)
_RESULTS = st.recursive(
    st.none() | st.booleans() | st.sampled_from([2024, 2024.0, 20245, -1]) | _TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXTS, inner, max_size=4),
    max_leaves=8,
)


def test_masking_changes_nothing_in_a_result_that_holds_no_secret_of_its_run(api):
    secrets = ORDINARY | {"UNREAD": "unread-long-value", "LONG": SECRET, "JAR": "theme=dark; sid=0123456789abc"}
    readable = st.lists(st.sampled_from(sorted(secrets.keys() - {"UNREAD"})), unique=True)
    with Engine(secrets=secrets) as engine:

        @given(_RESULTS, readable, st.booleans())
        def check(data, read, responds):
            api.pages["/any"] = {"data": data}
            names = {"JAR": "Cookie", "A": "Authorization", "B": "X-Api-Key"}
            headers = {names.get(name, f"X-{name}"): f"{{{{ secrets.{name} }}}}" for name in read}
            last = step("respond", structured="{{ message.body }}") if responds else transform("{{ message.body }}")
            reply = engine.call(step("http", url=f"{api.url}/any", headers=headers), last).reply
            assert json.dumps(reply.structured) == json.dumps(json.loads(text_of(reply))) == json.dumps({"data": data})

        check()
