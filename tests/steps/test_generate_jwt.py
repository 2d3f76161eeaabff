import jwt
import pytest

from tests.support.clients import call_tool, official_client, text_of
from tests.support.documents import pipeline, step, tool, transform
from tests.support.engine import call, failure, output, run, step_problems
from tests.support.identity import bearer


def test_one_pipelines_login_opens_another_but_not_its_successor(store):
    orders = pipeline(
        tool("mine", transform("{{ caller.claims.sub }} of {{ caller.claims.team }}"), scopes=["read"]), tokenJwt=True
    )
    settings = {
        "subject": "{{ args.user }}",
        "scopes": ["read"],
        "audience": [orders["slug"]],
        "claims": {"team": "ops"},
    }
    login_url, url = store.deploy(pipeline(tool("login", step("generateJwt", **settings)))), store.deploy(orders)
    with official_client(login_url) as client:
        issued = client.call("login", {"user": "ada"}).structured_content
    assert issued["expiresAt"].endswith("Z")
    assert text_of(call_tool(url, "mine", headers=bearer(issued["jwt"]))) == "ada of ops"

    store.api.delete(f"pipelines/{orders['slug']}")
    assert call_tool(store.deploy(orders), "mine", headers=bearer(issued["jwt"])).status_code == 401


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"claims": {"exp": "{{ 1 }}"}}, "The step sets exp itself"),
        ({"claims": {"permissions": []}}, "The step sets permissions itself"),
        ({"subject": ""}, "subject: The subject is empty"),
        ({"expiresInSeconds": 86_401}, "Must be at most 86400"),
        ({"audience": ["{{ args.slug }}"]}, "audience[0]: Use 1 to 64"),
    ],
)
def test_it_is_refused_on_save(settings, message):
    assert message in step_problems(step("generateJwt", **settings))[0]


@pytest.mark.parametrize(
    ("settings", "value"),
    [({"claims": "{{ args.v }}"}, {"scope": "admin"}), ({"scopes": ["{{ args.v }}"]}, "read admin")],
)
def test_a_caller_cannot_smuggle_a_scope_in(settings, value):
    assert (
        run(step("generateJwt", **settings), arguments={"v": value}).content[0]["text"].startswith("expression_error")
    )


def test_a_token_is_masked_everywhere_but_in_a_successful_reply():
    both = "{{ message.jwt }} {{ caller.scopedToken }}"
    result, trace = call(pipeline(tool("t", step("generateJwt"), step("log", text=both), step("throw", message=both))))
    assert (trace.logs[0].text, result.content[0]["text"]) == ("*** ***", "error: *** ***")


@pytest.mark.parametrize(
    ("user", "message"), [(None, "is null"), ("", "is empty"), (" \n", "is empty"), ([], "must be"), (False, "must be")]
)
def test_a_subject_that_names_nobody_fails(user, message):
    error = failure(step("generateJwt", subject="{{ args.user }}"), arguments={"user": user})
    assert (error.code, f"The subject {message}" in error.message) == ("expression_error", True)


def test_a_numeric_subject_becomes_text_and_one_left_out_gives_no_claim():
    tokens = [output(step("generateJwt", **settings))["jwt"] for settings in ({"subject": "{{ 0 }}"}, {})]
    assert [jwt.decode(token, options={"verify_signature": False}).get("sub") for token in tokens] == ["0", None]


def test_an_audience_that_is_no_pipeline_is_a_warning_until_it_is_one(toolrail):
    orders = pipeline(tokenJwt=True)
    login = pipeline(tool("login", step("generateJwt", audience=["own-login", orders["slug"]])), slug="own-login")
    warning = f"onProcess[0].with.audience[1]: There is no pipeline {orders['slug']}"
    [line] = toolrail.run("apply", toolrail.file(login)).stderr.splitlines()
    assert warning in line
    assert toolrail.run("apply", toolrail.file(login), toolrail.file(orders)).stderr == ""
