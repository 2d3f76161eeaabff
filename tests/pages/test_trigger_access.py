"""The Access section of the trigger's form, and the Connect tab that follows from it."""

import html
import re

import pytest

from tests.support.documents import pipeline, tool, transform
from tests.support.identity import AUDIENCE, Provider
from tests.support.installation import plain_client
from tests.support.trigger_form import PostedForm
from tests.support.upstream import web_server
from tests.support.web import admin_cookies, submit

PROVIDER = Provider()
TOOLS = [tool(name, transform(name), scopes=[f"{name}:orders"]) for name in ("read", "write")]
GRANTS = [{"group": "night-shift", "scopes": ["read:orders"]}, {"group": "auditors"}]
APP = "33333333-dddd-4eee-8fff-444444444444"


@pytest.fixture
def admin(toolrail):
    with plain_client(base_url=toolrail.builder, cookies=admin_cookies(toolrail)) as client:
        yield client


@pytest.fixture
def slug(toolrail):
    """Its pipeline is deleted afterwards: while one has Sign-in, the shared gateway has OAuth metadata."""
    yield (slug := pipeline()["slug"])
    toolrail.api.delete(f"pipelines/{slug}").raise_for_status()


@pytest.fixture
def open_form(admin, toolrail, slug):
    def open_form(**trigger):
        toolrail.put(pipeline(*TOOLS, slug=slug, **trigger))
        form = PostedForm(admin, slug)
        form.saved = lambda: toolrail.draft(slug)["trigger"]
        return form

    return open_form


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def groups_in(form):
    return [form.fields[f"trigger.signInGrants.{row}.group"][0] for row in form.fields.get("trigger.signInGrants", [])]


def test_saving_an_untouched_form_keeps_every_access_key(open_form):
    trigger = {
        "signIn": True,
        "signInGrants": GRANTS,
        "accessMode": "any",
        "scopeClaims": ["roles"],
        "scopePrefix": "a/",
    }
    form = open_form(**trigger | PROVIDER.trigger)
    before = form.saved()
    form.press("Save")
    assert (form.is_open, form.saved()) == (False, before)


def test_grants_are_added_removed_undone_and_named_by_cancel(open_form):
    form = open_form(signIn=True, signInGrants=GRANTS)
    form.press("Remove grant 1", "Add a group", "Add a group")
    last = f"trigger.signInGrants.{form.fields['trigger.signInGrants'][-1]}"
    form.fill(f"{last}.group", "auditors")
    form.fill(f"{last}.scopes", "write:order")
    messages = {name: text_of(markup) for name, markup in form.post("check").json()["messages"].items()}
    assert "auditors has a grant already" in messages[f"{last}.group"]
    assert "There is no group auditors yet" in messages[f"{last}.group"]
    assert "Nothing in this pipeline asks for write:order. Did you mean write:orders?" in messages[f"{last}.scopes"]

    form.press(*["Undo"] * 5)
    assert groups_in(form) == ["night-shift", "auditors"]
    form.press(*["Redo"] * 5, "Cancel")
    assert groups_in(form) == ["auditors", "", "auditors"]
    assert "Discard the change to Who may sign in?" in form.text
    form.press("Keep editing", "Save")
    assert form.saved()["signInGrants"] == [GRANTS[1], {"group": "auditors", "scopes": ["write:order"]}]


def test_sign_in_with_a_jwt_is_not_saved_until_one_switch_is_enough(open_form):
    form = open_form(tokenJwt=True)
    form.fill("trigger.signIn", "on")
    form.press("Save")
    assert "has no second token to send" in form.text
    form.fill("trigger.accessMode", "any")
    form.press("Save")
    assert (form.saved()["signIn"], form.saved()["accessMode"]) == (True, "any")


def test_a_preset_replaces_the_former_providers_fields_in_one_step_of_undo(open_form):
    form = open_form(**PROVIDER.trigger)
    form.fill("preset", "entra")
    form.send("refresh")
    form.fill("preset.entra.place", APP)
    form.press("Fill in the fields")
    assert (form.response.status_code, form.fields["trigger.audience"]) == (422, [AUDIENCE])
    form.fill("preset.entra.api", f"api://{APP}")
    form.press("Fill in the fields", "Undo")
    assert form.fields["trigger.audience"] == [AUDIENCE]
    form.press("Redo", "Save")
    assert {key: value for key, value in form.saved().items() if key != "serverName"} == {
        "externalJwt": True,
        "issuer": f"https://login.microsoftonline.com/{APP}/v2.0",
        "audience": APP,
        "scopeClaims": ["roles"],
        "scopePrefix": f"api://{APP}/",
    }


def test_a_pasted_token_is_tried_against_the_unsaved_form_and_is_not_kept(open_form, toolrail):
    def verdict(pasted):
        form.fill("token", pasted)
        return text_of(form.post("check-token").json()["html"])

    form = open_form(**PROVIDER.trigger | {"audience": "other", "apiKey": True})
    token = PROVIDER.token(name="<b>Ada</b>", scope="read:orders", roles=["write:orders"])
    assert f'Refused. Its aud is "{AUDIENCE}", but the trigger\'s Audience is "other".' in verdict(token)
    form.fill("trigger.audience", AUDIENCE)
    said = verdict(f'"Bearer {token[:70]}\n{token[70:]}"')
    assert "Accepted. A call must also pass API key. It opens read. write needs write:orders." in said
    assert "in its claim roles" in said
    assert "name <b>Ada</b>" in said
    form.fill("trigger.scopeClaims", "roles")
    assert "It opens read, write." in verdict(token)
    assert "It has expired." in verdict(PROVIDER.token(exp=1))
    assert "not a well-formed signed JWT" in verdict("opaque")
    with web_server() as private:
        form.fill("trigger.jwksUrl", f"{private.url}/keys")
        assert f"127.0.0.1:{private.port} is a private address" in verdict(token)
    assert private.requests == []
    assert token.rpartition(".")[2] not in toolrail.log + said


def test_the_connect_tab_has_a_set_up_for_each_way_in(admin, toolrail, slug):
    document = pipeline(*TOOLS, slug=slug, signIn=True, apiKey=True, accessMode="any", signInGrants=GRANTS)
    toolrail.deploy(document)
    people, bots = (admin.get(f"/pipelines/{document['slug']}/connect{query}").text for query in ("", "?with=api_key"))
    assert ['aria-label="ChatGPT"' in page for page in (people, bots)] == [True, False]
    assert ["YOUR_API_KEY" in page for page in (people, bots)] == [False, True]
    assert "cannot reach this URL" in people
    assert "have not been run against Toolrail" in people


def test_save_asks_before_sign_in_shuts_out_the_bots(admin, toolrail, slug):
    document = pipeline(*TOOLS, slug=slug, apiKey=True)
    toolrail.deploy(document)
    form = PostedForm(admin, document["slug"])
    form.fill("trigger.signIn", "on")
    assert "Callers must now pass Sign-in and API Key together, and not API Key alone." in form.post("save").text


def test_a_deploy_warns_of_a_group_that_does_not_exist(toolrail, slug):
    toolrail.put(pipeline(*TOOLS, slug=slug, signIn=True, signInGrants=GRANTS[:1]))
    warnings = toolrail.api.post(f"pipelines/{slug}/deploy").json()["warnings"]
    assert [warning["path"] for warning in warnings] == ["trigger.signInGrants[0].group"]


def test_a_test_runs_caller_stands_for_a_signed_in_person_or_a_bot(admin, toolrail, slug):
    def run(name, **typed):
        sent = {"block": f"tool:{name}", "scopes": "read:orders write:orders", "action": "run"} | typed
        return text_of(submit(admin, f"/pipelines/{slug}/test", **sent).text)

    who = transform("is {{ caller.id }} {{ caller.claims.?email.orValue('-') }} {{ caller.scopes.join('+') }}")
    tools = [tool("who", who), *TOOLS]
    toolrail.put(pipeline(*tools, slug=slug, signIn=True, apiKey=True, accessMode="any", signInGrants=GRANTS))
    assert "is person:test test@example.com read:orders+write:orders" in run("who")
    assert "is key:bot - read:orders+write:orders" in run("who", consumer="bot")
    on_nights = '{"sub": "7", "groups": ["night-shift"]}'
    assert "is person:7 test@example.com read:orders" in run("who", claims=on_nights)
    assert "this request needs write:orders" in run("write", claims=on_nights)
    assert "A valid token is required." in run("who", claims='{"groups": ["sales"]}')
    assert "A valid token is required." in run("who", credential="none")
    assert "The API key was refused." in run("who", credential="wrong-key")
