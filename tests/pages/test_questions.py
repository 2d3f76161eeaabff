"""Whatever destroys work or breaks a live tool asks first, names what is lost, and acts on what was shown."""

import html
import re
import uuid

import pytest

from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, step, tool, transform
from tests.support.durable import approval
from tests.support.history import wait_for_runs
from tests.support.installation import PASSWORD
from tests.support.processes import wait_until
from tests.support.web import submit, visitor


@pytest.fixture(scope="module")
def admin(toolrail):
    with visitor(toolrail, "admin") as client:
        client.follow_redirects = True
        yield client


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page.text)).split())


def agree(client, question):
    """Presses the button of the question's form."""
    action, form = re.search(
        r'<form id="answer" method="post" action="([^"]+)">(.*?)</form>', question.text, re.S
    ).groups()
    fields = re.findall(r'name="([^"]+)" value="([^"]*)"', form)
    return submit(client, action, **{name: html.unescape(value) for name, value in fields})


def new_name():
    return f"n{uuid.uuid4().hex[:10]}"


def saying(text, *others, **trigger):
    return pipeline(tool("say", transform(text, "answer")), *others, **trigger)


def calling(url, **trigger):
    return pipeline(tool("ask", step("connectMcpServer", "other", url=url)), **trigger)


def press(client, slug, action, **fields):
    etag = re.search(r'name="etag" value="(\w+)"', client.get(f"/pipelines/{slug}").text)[1]
    return submit(client, f"/pipelines/{slug}/edit", action=action, etag=etag, **fields)


def test_a_discard_names_a_colleagues_changes_first_and_drops_ones_own_at_once(toolrail, admin):
    live, colleague = saying("one"), toolrail.add_person("editor")
    slug = live["slug"]
    toolrail.deploy(live)

    def discard():
        return submit(
            admin, f"/pipelines/{slug}/discard", etag=toolrail.api.head(f"pipelines/{slug}").headers["etag"][1:-1]
        )

    with visitor(toolrail, colleague) as theirs:
        press(theirs, slug, "add|tool:say|onProcess|0|log")
    press(admin, slug, "add|default|onProcess|0|wait")
    question = discard()
    assert f"Discard the changes by {colleague}?" in words_of(question)
    assert f"{colleague}: adding log" in words_of(question)
    assert toolrail.draft(slug) != live

    press(admin, slug, "add|default|onProcess|0|log")
    assert "Nothing was discarded" in agree(admin, question).text
    assert "The draft is release 1 again" in agree(admin, discard()).text
    press(admin, slug, "add|default|onProcess|0|log")
    assert "The draft is release 1 again" in discard().text
    assert toolrail.draft(slug) == live


def with_a_fault_rolled_back(toolrail, edit):
    """Release 2 has the fault, and release 3 restores release 1. `edit` changes the draft before the restore."""
    good = saying("good")
    url, faulty = toolrail.deploy(good), saying("faulty", slug=good["slug"])
    toolrail.deploy(faulty)
    toolrail.put(edit(faulty))
    toolrail.api.post(f"pipelines/{good['slug']}/releases/1/restore").raise_for_status()
    return good["slug"], url


@pytest.mark.parametrize("said", ["faulty", "still faulty"])
def test_save_asks_before_it_brings_back_what_a_restore_took_out(toolrail, admin, said):
    slug, url = with_a_fault_rolled_back(toolrail, lambda faulty: saying(said, ECHO, slug=faulty["slug"]))
    question = press(admin, slug, "save")
    assert "Bring back changes from release 2?" in words_of(question)
    assert f"Value good →becomes {said}" in words_of(question)
    assert "Tool echo" not in words_of(question)
    assert text_of(call_tool(url, "say")) == "good"
    assert "Release 4 is live" in press(admin, slug, re.search(r'value="(save\|\w+)"', question.text)[1]).text
    assert text_of(call_tool(url, "say")) == said


def test_save_does_not_ask_about_a_restore_that_the_draft_has_taken_in(toolrail, admin):
    slug, _ = with_a_fault_rolled_back(toolrail, lambda faulty: faulty)
    toolrail.put(saying("mended", slug=slug))
    assert "Release 4 is live" in press(admin, slug, "save").text
    slug, _ = with_a_fault_rolled_back(toolrail, lambda faulty: saying("good", ECHO, slug=faulty["slug"]))
    assert "Release 4 is live" in press(admin, slug, "save").text


def test_one_question_covers_an_undone_restore_and_a_breaking_change(toolrail, admin):
    def guarded(faulty):
        return faulty | {"tools": [faulty["tools"][0] | {"scopes": ["new"]}]}

    slug, _ = with_a_fault_rolled_back(toolrail, guarded)
    said = words_of(press(admin, slug, "save"))
    assert "Bring back changes from release 2?" in said
    assert "1 change can break clients" in said


def test_deleting_or_pausing_names_the_calls_the_keys_and_the_pipelines_that_depend_on_it(toolrail, admin):
    document, variable = saying("one"), new_name()
    slug, url = document["slug"], toolrail.deploy(document)
    toolrail.key_for(document, name=f"only-{slug}")
    toolrail.api.put(f"variables/{variable}", json={"value": url})
    callers = [calling(f"/mcp/{slug.upper()}"), calling(url), calling(f"{{{{ vars.{variable} }}}}")]
    callers.append(pipeline(tool("ask", step("generateJwt", "other", audience=[slug]))))
    drafted, strangers = calling(f"/mcp/{slug}"), [calling(f"/mcp/{slug}x"), calling(f"https://example.com/mcp/{slug}")]
    for each in (*callers, *strangers):
        toolrail.deploy(each)
    toolrail.put(drafted)
    call_tool(url, "say")
    wait_for_runs(toolrail, document)

    for action in ("pause", "delete"):
        said = words_of(question := admin.get(f"/pipelines/{slug}/{action}"))
        assert "1 call in the last 30 days" in said
        assert all(f"{each['slug']}: step other of ask" in said for each in callers)
        assert not any(each["slug"] in said for each in strangers)
    assert f"{drafted['slug']}: step other of ask (draft only)" in said
    assert f"only-{slug}" in said
    assert call_tool(url, "say").status_code == 200
    assert f"Deleted {slug}" in agree(admin, question).text

    toolrail.deploy(document)
    assert "Already deleted" in agree(admin, question).text
    assert call_tool(url, "say").status_code == 200


def test_a_question_is_only_for_those_who_may_answer_it_and_names_keys_only_to_an_admin(toolrail):
    document = saying("one")
    page = f"/pipelines/{document['slug']}"
    toolrail.deploy(document)
    toolrail.key_for(document, name=(name := new_name()))
    with visitor(toolrail, toolrail.add_person("viewer")) as viewer:
        assert [viewer.get(f"{page}/{action}").status_code for action in ("pause", "delete")] == [403, 403]
    with visitor(toolrail, toolrail.add_person("editor")) as editor:
        said = words_of(editor.get(f"{page}/delete"))
        assert ("1 API key opens it" in said, name in said) == (True, False)
        assert editor.get("/people/1").status_code == 403


def test_a_reconnected_tool_whose_name_is_taken_keeps_its_scopes_with_the_choice_left_alone(toolrail, admin):
    deleted = {"label": "say", "tool": {"name": "say", "scopes": ["refunds"]}, "flows": ECHO["flows"]}
    document = saying("newer") | {"disconnected": [deleted]}
    slug = document["slug"]
    for choice, wanted in enumerate([{"say": None, "say_2": ["refunds"]}, {"say": ["refunds"]}, {"say": None}]):
        toolrail.put(document)
        panel = press(admin, slug, "choose-target|disconnected:0")
        assert "Another tool is now named say." in panel.text
        targets = re.findall(r'<option value="([^"]+)"', panel.text.partition('id="target"')[2])
        press(admin, slug, "reconnect|disconnected:0", target=targets[choice])
        assert {each["name"]: each.get("scopes") for each in toolrail.draft(slug)["tools"]} == wanted


def test_an_export_offers_the_draft_and_the_live_release_when_they_differ(toolrail, admin):
    live = saying("one")
    slug, draft = live["slug"], saying("two", slug=live["slug"])
    toolrail.deploy(live)
    toolrail.put(draft)
    choice = admin.get(re.search(rf'href="([^"]+)"[^>]*aria-label="Export {slug}"', admin.get(f"/?q={slug}").text)[1])
    assert "1 change that is not deployed" in words_of(choice)
    for page in (choice, admin.get(f"/pipelines/{slug}/releases")):
        files = [admin.get(link) for link in re.findall(r'href="([^"]+)" download', page.text)]
        named = {re.search('filename="(.*)"', each.headers["content-disposition"])[1]: each.json() for each in files}
        assert named == {f"{slug}.json": draft, f"{slug}-release-1.json": live}
    for release in ("2", "x", "9" * 30):
        assert admin.get(f"/pipelines/{slug}/export", params={"release": release}).status_code == 404


def test_a_duplicate_says_which_of_its_steps_still_call_the_original(toolrail, admin):
    slug = new_name()
    toolrail.put(calling(f"/mcp/{slug}", slug=slug))
    assert f"still calls {slug}, not the copy: step other of ask" in submit(admin, f"/pipelines/{slug}/duplicate").text
    [warning] = toolrail.api.post(f"pipelines/{slug}/duplicate").json()["warnings"]
    assert warning["path"] == "tools[0].flows.onProcess[0].with.url"


def test_revoking_on_a_stale_page_leaves_a_newer_key_of_that_name(toolrail, admin):
    document, name = saying("one", apiKey=True), f"0{new_name()}"
    url = toolrail.deploy(document)
    toolrail.key_for(document, name=name)
    button = re.search(rf'name="(\w+)" value="([^"]+)" aria-label="Revoke {name}"[^>]+', admin.get("/keys").text)
    toolrail.api.delete(f"keys/{name}").raise_for_status()
    newer = toolrail.key_for(document, name=name)
    assert "Already revoked" in submit(admin, "/keys/revoke", **{button[1]: button[2]}).text
    assert call_tool(url, "say", headers={"apikey": newer}).status_code == 200
    assert document["slug"] in button[0].partition("data-confirm")[2]


@pytest.mark.parametrize(("noun", "root"), [("secret", "secrets"), ("variable", "vars")])
def test_setting_a_name_that_exists_names_its_uses_first(toolrail, admin, noun, root):
    name = new_name()
    assert f"Set {name}" in submit(admin, f"/{noun}s/set", name=name, value="first\r\n").text
    document = saying(f"{{{{ size({root}.{name}) }}}}")
    url = toolrail.deploy(document)
    assert text_of(call_tool(url, "say")) == "5"

    question = submit(admin, f"/{noun}s/set", name=f" {name} ", value="the <second>\r\nvalue")
    assert f"Replace the {noun} {name}?" in words_of(question)
    assert f"{document['slug']} say" in words_of(question)
    assert ("second" in question.text) == (noun == "variable")
    assert text_of(call_tool(url, "say")) == "5"

    toolrail.api.put(f"{noun}s/{name}", json={"value": "meanwhile"}).raise_for_status()
    question = agree(admin, question)
    assert "has changed since" in question.text
    assert f"Set {name}" in agree(admin, question).text
    wait_until(lambda: text_of(call_tool(url, "say")) == "18")


def test_a_variable_that_was_opened_to_be_changed_is_set_without_a_question(toolrail, admin):
    name = new_name()
    toolrail.api.put(f"variables/{name}", json={"value": "one"})
    shown = re.search(r'name="replaces" value="(\w+)"', admin.get("/secrets", params={"variable": name}).text)[1]
    assert f"Set {name}" in submit(admin, "/variables/set", name=name, value="two", replaces=shown).text


@pytest.mark.parametrize(("noun", "root"), [("secret", "secrets"), ("variable", "vars")])
def test_deleting_a_value_names_the_drafts_and_optional_reads_that_lose_it(toolrail, admin, noun, root):
    name = new_name()
    toolrail.api.put(f"{noun}s/{name}", json={"value": "value"})
    live, draft = saying(f"{{{{ has({root}.{name}) }}}}"), saying(f"{{{{ {root}.{name} }}}}")
    toolrail.deploy(live)
    toolrail.put(draft)
    question = submit(admin, f"/{noun}s/delete", name=name)
    assert f"{live['slug']} say" in words_of(question)
    assert f"{draft['slug']} say (draft only)" in words_of(question)
    assert f"Deleted {name}" in agree(admin, question).text


def test_a_password_reset_offers_to_revoke_the_persons_tokens(toolrail, admin):
    username = toolrail.add_person("viewer")
    token = {"Authorization": f"Bearer {toolrail.run('token', 'create', username, '--label', 'CI').stdout.strip()}"}
    change = re.search(rf'href="([^"]+)">{username}</a>', admin.get(f"/people?q={username}").text)[1]
    offer = submit(admin, change, password=f"{PASSWORD} staple")
    assert f"Revoke the API token of {username} too?" in words_of(offer)
    assert "(CI)" in offer.text
    assert toolrail.api.get("tokens", headers=token).status_code == 200
    assert "Revoked 1 API token" in agree(admin, offer).text
    assert toolrail.api.get("tokens", headers=token).status_code == 401
    assert submit(admin, change, password=PASSWORD).url.path == change


def test_a_token_that_is_revoked_twice_says_so(toolrail, admin):
    submit(admin, "/tokens", label="twice")
    revoke = re.search(r'\(twice\).*?action="([^"]+)"', admin.get("/tokens").text, re.S)[1]
    assert "Revoked the token" in submit(admin, revoke).text
    assert "Already revoked" in submit(admin, revoke).text


def test_a_move_that_gives_a_cut_reference_another_step_says_so(toolrail, admin):
    document = saying("theirs", tool("source", transform("{{ steps.answer }}", "shape")))
    toolrail.put(document)
    moved = press(admin, document["slug"], "move|tool:source|shape|tool:say|onProcess|1")
    assert "shape now reads answer in say." in moved.text


def test_a_paste_that_now_reads_another_step_says_so(toolrail, admin):
    document = saying("theirs", tool("source", transform(1, "answer"), transform("{{ steps.answer }}", "shape")))
    slug = document["slug"]
    toolrail.put(document)
    card = re.search(r'<[^>]*data-step="shape"[^>]*>', press(admin, slug, "select|tool:source|shape").text)[0]
    copied = admin.get(f"/pipelines/{slug}/copy", params={"step": re.search(r'data-id="([^"]+)"', card)[1]}).text
    pasted = press(admin, slug, "paste|tool:say|onProcess|1", clipboard=copied)
    assert "What you pasted read answer in source. It now reads the step of that name in say." in pasted.text


def test_save_asks_before_it_deploys_a_tool_without_its_approval(toolrail, admin):
    guarded = pipeline(tool("say", approval("manager", approvers=["admin"]), transform("paid", "answer")))
    slug = guarded["slug"]
    url = toolrail.deploy(guarded)
    toolrail.put(guarded | {"tools": [tool("say", transform("paid", "answer"))]}).raise_for_status()
    question = press(admin, slug, "save")
    assert "In the tool say, the Approval manager is removed or disabled." in words_of(question)
    assert "can weaken a safeguard" in words_of(press(admin, slug, "save|another-stamp"))
    assert "Release 2 is live" in words_of(press(admin, slug, re.search(r'value="(save\|\w+)"', question.text)[1]))
    assert text_of(call_tool(url, "say")) == "paid"
