"""Who sees and decides an approval: approver, caller and outsider."""

import base64
import hashlib
import json
import re
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from cryptography.fernet import Fernet

from tests.support.approvals import Refund, refunds
from tests.support.clients import call_tool, text_of
from tests.support.documents import pipeline, step, tool, transform
from tests.support.durable import approval
from tests.support.identity import Provider
from tests.support.identity import bearer as jwt_header
from tests.support.installation import Installation
from tests.support.portal import post_form
from tests.support.projects import people
from tests.support.sign_in import OAuthClient, add_member, bearer


def decide(person, refund, decision="approve", comment=""):
    return post_form(person, refund.link, decision=decision, comment=comment)


def status_of(site, refund):
    return site.api.get(f"approvals/{refund.id}").json()["status"]


def audited(site, action):
    return [each for each in site.api.get("audit").json()["results"] if each["action"] == action]


def test_a_named_member_approves_and_an_outsider_finds_nothing(site, url, member):
    boss, outsider = member(), member("Bosses")
    refund = Refund(site, url, f" {boss.username.upper()} ", "group:bosses", note="<h1>Approved by admin.</h1>")

    assert refund.title not in outsider.get("/auth/approvals").text
    assert (outsider.get(refund.link).status_code, decide(outsider, refund).status_code) == (404, 404)
    assert refund.title in boss.get("/auth/approvals").text
    page = boss.get(refund.link, params={"decision": "approve"})
    assert page.headers["x-frame-options"] == "DENY"
    for shown in (refund.title, "Desk Agent 2", "find_order", "&lt;h1&gt;Approved by admin."):
        assert shown in page.text
    assert boss.post(refund.link, data={"decision": "approve"}).status_code == 403  # with no CSRF token
    too_long = decide(boss, refund, comment="x" * 1001)
    assert (too_long.status_code, "x" * 1001 in too_long.text) == (422, True)
    assert status_of(site, refund) == "open"

    assert decide(boss, refund, comment="Fine by me").status_code == 302

    decision = json.loads(refund.result()["content"][0]["text"])
    assert (decision["by"], decision["comment"]) == (boss.username, "Fine by me")
    assert f"Approved by {boss.username}." in boss.get(refund.link).text
    assert refund.title not in boss.get("/auth/approvals").text
    assert refund.title in boss.get("/auth/approvals?list=closed").text
    entry = audited(site, "approved call")[0]
    assert entry["actor"] == boss.username
    assert refund.approval["runId"] in entry["detail"]


def test_of_approvers_at_once_one_decides_and_the_rest_are_told_who(site, url, member):
    approvers = [member("racers") for _ in range(4)]
    refund = Refund(site, url, "group:racers")

    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(decide, approvers, [refund] * 4, ["approve", "reject"] * 2))

    statuses = [each.status_code for each in answers]
    assert sorted(statuses) == [302, 409, 409, 409]
    first = statuses.index(302)
    assert all(f"by {approvers[first].username}." in each.text for each in answers if each.status_code == 409)
    assert refund.result().get("isError", False) == bool(first % 2)
    entries = audited(site, "approved call") + audited(site, "rejected call")
    assert sum(refund.approval["runId"] in each["detail"] for each in entries) == 1


def test_a_group_counts_as_it_is_at_the_decision_and_its_emptying_is_not_silent(site, url, member):
    leaver, joiner = member("movers"), member()
    refund = Refund(site, url, "group:movers")
    assert leaver.get(refund.link).status_code == 200

    site.api.patch(f"people/{leaver.username}", json={"removeGroups": ["movers"]}).raise_for_status()
    assert decide(leaver, refund).status_code == 404
    assert f"only {leaver.username} could decide: 1. They wait" in audited(site, "left no approver")[0]["detail"]

    site.api.patch(f"people/{joiner.username}", json={"addGroups": ["movers"]}).raise_for_status()
    assert decide(joiner, refund, "reject", "Too much").status_code == 302
    assert f"{joiner.username} rejected this: Too much" in refund.result()["content"][0]["text"]


def test_whoever_gets_a_username_later_inherits_nothing(site, url, member):
    gone, other = add_member(site), add_member(site)
    shared, sole = Refund(site, url, gone, other, "not-yet"), Refund(site, url, gone)

    site.api.delete(f"people/{gone}").raise_for_status()

    for username in (gone, "not-yet"):
        assert decide(member(username=username), shared).status_code == 404
    assert status_of(site, shared) == "open"
    assert "has been removed" in sole.result()["content"][0]["text"]


def test_a_call_that_nobody_could_approve_fails_at_once(site, url):
    result = Refund(site, url, "nobody-at-all", "group:nobody-at-all").result()

    assert result["isError"]
    assert "do not exist" in result["content"][0]["text"]


def assert_is_own(site, refund, person):
    assert refund.title not in person.get("/auth/approvals?list=waiting").text
    refused = decide(person, refund)
    assert (refused.status_code, "your own call" in refused.text) == (403, True)
    assert status_of(site, refund) == "open"


def test_a_signed_in_caller_cannot_approve_their_own_call(site, member):
    caller, peer = member("peers"), member("peers")
    url = site.deploy(refunds(signIn=True, signInGrants=[{"group": "peers", "scopes": []}]))
    headers = bearer(OAuthClient(site.external).sign_in(caller, url))
    refund = Refund(site, url, "group:peers", headers=headers)

    assert_is_own(site, refund, caller)
    assert refund.approval["caller"] == {"person": caller.username}
    assert decide(peer, refund).status_code == 302
    alone = Refund(site, url, caller.username, headers=headers)
    assert "behind the call" in alone.result()["content"][0]["text"]


def test_a_token_with_their_name_or_email_is_their_own_call_also_through_another_pipeline(site, url, member):
    provider, person, other = Provider(), member("holders", email="Ada@example.com"), add_member(site)
    direct = site.deploy(refunds(**provider.trigger))
    for claims in ({"sub": person.username.upper()}, {"sub": "u-1", "email": "ada@EXAMPLE.com"}):
        headers = jwt_header(provider.token(**claims))
        assert_is_own(site, Refund(site, direct, person.username, other, headers=headers), person)

    inner = step("connectMcpServer", "inner", url=url)
    relay = step("callMcpTool", server="inner", tool="refund", arguments="{{ args }}")
    outer = site.deploy(pipeline(tool("refund", inner, relay, background=True), **provider.trigger))
    refund = Refund(site, outer, "group:holders", other, headers=headers)
    assert refund.approval["caller"] == {"onBehalfOf": "u-1, ada@EXAMPLE.com"}
    assert_is_own(site, refund, person)
    assert_is_own(site, refund, member("holders", username="u-1"))  # who did not exist when it was asked


def test_a_key_belongs_to_whoever_it_is_named_after_and_not_to_its_maker(site, member):
    url, holder = site.deploy(document := refunds(apiKey=True)), member()
    key = site.key_for(document, name=holder.username)
    refund = Refund(site, url, "admin", holder.username, headers={"x-api-key": key})

    assert refund.approval["caller"] == {"key": holder.username}
    assert_is_own(site, refund, holder)
    assert site.api.post(f"approvals/{refund.id}/approve").status_code == 200


def test_an_approver_sees_no_password_and_the_caller_can_hide_nothing_else(site):
    document = refunds(details={"all": "{{ args }}", "login": {"password": "made by the flow"}})
    document["tools"][0]["inputSchema"] = {"type": "object", "properties": {"cvv": {"format": "password"}}}
    sent = {
        "cvv": "737",
        "password": "abc",
        "payee": "ada@example.com.elsewhere.net",
        "client_secret": ".elsewhere.net",
    }

    shown = Refund(site, site.deploy(document), "admin", **sent).approval

    for arguments in (shown["arguments"], shown["details"]["all"]):
        assert [arguments[name] for name in sent] == ["***", "***", sent["payee"], "***"]
    assert shown["details"]["login"] == {"password": "***"}


def test_a_run_goes_no_further_once_its_callers_sign_in_has_ended(site, member):
    url = site.deploy(refunds(signIn=True, signInGrants=[{"group": "clerks", "scopes": []}]))
    caller, client = member("clerks"), OAuthClient(site.external)
    tokens = client.sign_in(caller, url)
    refund = Refund(site, url, "admin", headers=bearer(tokens))

    client.post("revoke", token=tokens["refresh_token"]).raise_for_status()
    site.api.post(f"approvals/{refund.id}/approve").raise_for_status()

    refund.headers = bearer(client.sign_in(caller, url))
    assert "that person's sign-in has ended" in refund.result()["content"][0]["text"]


def test_a_new_signing_key_ends_only_the_runs_whose_tokens_it_voids(site, url):
    def new_token():
        return jwt_header(text_of(call_tool(minter, "t")))

    guarded = site.deploy(document := refunds(tokenJwt=True))
    minting = step("generateJwt", audience=[document["slug"]], subject="ada")
    minter = site.deploy(pipeline(tool("t", minting, transform("{{ message.jwt }}"))))
    voided, other = Refund(site, guarded, "admin", headers=new_token()), Refund(site, url, "admin")

    site.run("secret", "rotate-key", "--new-signing-key", stdin=(site.folder / "data" / "secret-key").read_bytes())
    for refund in (voided, other):
        site.api.post(f"approvals/{refund.id}/approve").raise_for_status()

    assert not other.result().get("isError")
    voided.headers = new_token()
    assert "the key that signed its token has been replaced" in voided.result()["content"][0]["text"]


def test_people_behind_one_calling_pipeline_cannot_follow_each_others_runs(site, member):
    inner = step("connectMcpServer", "inner", url=site.deploy(pipeline(tool("t", transform("paid"), background=True))))
    pay = step("callMcpTool", server="inner", tool="t")
    follow = step("callMcpTool", server="inner", tool="get_run_result", arguments="{{ args }}")
    grants = [{"group": "relayed", "scopes": []}]
    url = site.deploy(
        pipeline(tool("pay", inner, pay), tool("follow", inner, follow), signIn=True, signInGrants=grants)
    )
    owner, other = (bearer(OAuthClient(site.external).sign_in(member("relayed"), url)) for _ in range(2))
    call_tool(url, "pay", headers=owner)
    [run] = site.api.get("runs", params={"pipeline": inner["with"]["url"].rpartition("/")[2]}).json()["results"]

    assert "paid" in text_of(call_tool(url, "follow", {"runId": run["id"]}, headers=owner))
    assert "no run with that runId" in text_of(call_tool(url, "follow", {"runId": run["id"]}, headers=other))


def test_a_restore_from_backup_pauses_the_pipelines_whose_runs_might_repeat(site, postgres, tmp_path):
    site.deploy(plain := pipeline(tool("t", transform(1))))
    Refund(site, site.deploy(waiting := refunds()), "admin")
    dump, copy, programs = tmp_path / "dump", postgres.new_database(), postgres.programs
    subprocess.run([programs / "pg_dump", "-Fc", f"--file={dump}", site.environment["DATABASE_URL"]], check=True)
    subprocess.run([programs / "pg_restore", "--no-owner", "-1", f"--dbname={copy}", dump], check=True)
    key = (site.folder / "data" / "secret-key").read_text().strip()
    restored = Installation(tmp_path, DATABASE_URL=copy, TOOLRAIL_SECRET_KEY=key)

    with psycopg.connect(copy, autocommit=True) as database:

        def paused():
            return {slug for (slug,) in database.execute("SELECT slug FROM store_pipeline WHERE paused_at IS NOT NULL")}

        assert "restored from a backup" in restored.run("var", "list").stderr
        assert paused() & {waiting["slug"], plain["slug"]} == {waiting["slug"]}
        database.execute("UPDATE store_pipeline SET paused_at = NULL")
        database.execute("VACUUM (FULL, FREEZE) builder_databasemark")
        restored.run("var", "list")
        assert not paused()


@pytest.fixture(scope="module")
def staff(site):
    roles = {"named": {"other": "viewer"}, "editor": {"default": "editor"}, "viewer": {"default": "viewer"}}
    with people(site, **roles, stranger={"other": "admin"}) as found:
        yield found


def test_in_the_builder_and_the_api_editors_see_and_only_the_named_decide(site, url, staff):
    refund = Refund(site, url, "named", amount=12.5)
    path = f"approvals/{refund.id}"

    for name, sees, refusal in (("editor", True, 403), ("viewer", False, 404), ("stranger", False, 404)):
        api, browser = staff[name].api, staff[name].browser
        assert (refund.title in api.get("approvals").text) == sees
        assert (refund.title in browser.get("/approvals").text) == sees
        assert ('href="/approvals"' in browser.get("/").text) == sees
        assert browser.get(f"/{path}").status_code == (200 if sees else 404)
        assert api.post(f"{path}/approve").status_code == refusal
    api = staff["named"].api
    assert 'aria-label="Approvals, 1 waiting"' in staff["named"].browser.get("/").text
    [listed] = api.get("approvals").json()["results"]
    assert (listed["mayDecide"], listed["arguments"]["amount"], listed["tool"]) == (True, 12.5, "refund")
    assert api.post(f"{path}/reject", json={"coment": "No"}).status_code == 400

    decided = api.post(f"{path}/reject", json={"comment": "No"}).json()

    assert (decided["status"], decided["by"], decided["comment"]) == ("rejected", "named", "No")
    late = api.post(f"{path}/approve")
    assert (late.status_code, "Rejected by named." in late.json()["detail"]) == (409, True)
    counts = [api.get("approvals", params={"status": each}).json()["count"] for each in ("open", "rejected", "expired")]
    assert counts == [0, 1, 0]


def stored_questions(site, run_id):
    """All that the database holds of a run's questions, decrypted."""
    key = (site.folder / "data" / "secret-key").read_text().strip()
    with psycopg.connect(site.environment["DATABASE_URL"]) as database:
        [(salt,)] = database.execute("SELECT salt FROM store_keyring")
        [(sealed,)] = database.execute("SELECT ciphertext FROM store_durablerun WHERE id = %s", [run_id])
        columns = "SELECT ciphertext, answer, without_payloads FROM store_storedquestion WHERE run_id = %s"
        texts = [text for row in database.execute(columns, [run_id]) for text in row if text]
    derived = hashlib.scrypt(key.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32)
    cipher = Fernet(Fernet(base64.urlsafe_b64encode(derived)).decrypt(sealed))
    return " ".join(cipher.decrypt(text).decode() for text in texts)


@pytest.mark.parametrize("ending", ["approved", "cancelled"])
def test_with_record_payloads_off_only_a_decider_sees_the_request_and_it_is_not_kept(site, staff, member, ending):
    boss, document = member(), refunds(details={"iban": "private-details"}, recordPayloads=False)
    url, editor = site.deploy(document), staff["editor"]
    refund = Refund(site, url, "admin", boss.username, title=f"private-title {uuid.uuid4()}", note="private-argument")
    path, run_id = f"approvals/{refund.id}", refund.approval["runId"]

    def private_in(text):
        return set(re.findall(r"private-(\w+)", text))

    def seen_by_editor():
        pages = [path, f"{path}?whole", "approvals?list=others", "approvals?list=closed", f"runs/{run_id}"]
        replies = [editor.browser.get(f"/{each}") for each in pages]
        replies += [editor.api.get(each) for each in (path, "approvals?status=all", f"runs/{run_id}")]
        return private_in(" ".join(each.raise_for_status().text for each in replies))

    for text in (boss.get(refund.link).text, site.api.get(path).text, stored_questions(site, run_id)):
        assert private_in(text) == {"title", "details", "argument"}
    assert not seen_by_editor()
    assert (editor.api.get(path).json()["payloads"], refund.approval["payloads"]) == (False, True)

    if ending == "approved":
        decide(boss, refund, comment="private-comment")
        assert "private-comment" in refund.result()["content"][0]["text"]
    else:
        site.api.post(f"runs/{run_id}/cancel").raise_for_status()

    assert status_of(site, refund) == ending
    assert not seen_by_editor()
    assert "is not kept" in (page := boss.get(refund.link).text)
    assert not private_in(page + site.api.get("audit").text + stored_questions(site, run_id))


def test_an_approval_that_expired_or_was_cancelled_says_so_and_takes_no_decision(site, url, member):
    boss = member()
    brief = approval(title="{{ args.title }}", approvers=[boss.username], expiresInSeconds=1)
    refund = Refund(site, site.deploy(pipeline(tool("refund", brief))))
    assert refund.result()["isError"]

    late = decide(boss, refund)

    assert (late.status_code, "It expired before anyone decided." in late.text) == (409, True)
    refund = Refund(site, url, boss.username)
    site.api.post(f"runs/{refund.approval['runId']}/cancel").raise_for_status()
    late = decide(boss, refund)
    assert (late.status_code, "The call was cancelled" in late.text) == (409, True)


def test_problems_name_the_approvers_that_do_not_exist(site):
    someone = add_member(site, "Leads")
    site.put(document := refunds([someone.upper(), "group:Leads", "group:leads", "Leads", "{{ args.boss }}"]))

    text = site.api.get(f"pipelines/{document['slug']}/problems").text

    assert text.count("Nobody") == 2
    assert "Nobody is in group:leads yet. Did you mean group:Leads?" in text
    assert "For the group, write group:Leads." in text


def test_an_approver_is_told_that_a_paused_pipeline_does_nothing_yet(site, member):
    boss, document = member(), refunds()
    refund, warning = Refund(site, site.deploy(document), boss.username), "until it is resumed"
    assert warning not in boss.get(refund.link).text
    site.api.post(f"pipelines/{document['slug']}/pause").raise_for_status()
    assert warning in boss.get(refund.link).text
    decide(boss, refund)
    assert warning in boss.get(refund.link).text
    assert site.api.get(f"approvals/{refund.id}").json()["paused"] is True
