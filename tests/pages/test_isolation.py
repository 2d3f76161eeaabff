"""Nothing crosses from one project to another. test_roles.py tries every route as an outsider."""

import html
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from tests.pages.test_live import next_frame, upgrading
from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, step, tool, transform
from tests.support.identity import bearer
from tests.support.installation import Installation, plain_client
from tests.support.mcp_servers import connect
from tests.support.models import model_api
from tests.support.processes import wait_until
from tests.support.projects import people
from tests.support.web import admin_cookies, submit

PAY, HR = {"project": "pay"}, {"project": "hr"}
HR_SECRET = "hr-0nly-s3cret-value"
GREET = tool("greet", transform("Hello"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    roles = {"ann": {"pay": "admin"}, "bob": {"hr": "admin"}, "both": {"pay": "admin", "hr": "editor"}}
    installation = Installation(tmp_path_factory.mktemp("projects"), TOOLRAIL_EGRESS_ALLOW="127.0.0.1")
    with installation.serving_with_admin() as site, people(site, **roles, leaver=roles["both"]) as found:
        vars(site).update(found)
        for person, project in ((site.ann, PAY), (site.bob, HR)):
            person.api.put("variables/team", params=project, json={"value": project["project"]}).raise_for_status()
            person.api.put("secrets/TOKEN", params=project, json={"value": project["project"] * 10}).raise_for_status()
        site.bob.api.put("secrets/HR_DATABASE", params=HR, json={"value": HR_SECRET}).raise_for_status()
        yield site
    assert "Traceback" not in site.log


def deployed(site, project, *tools, **trigger):
    document = pipeline(*tools, **trigger)
    (site.ann if project == "pay" else site.bob).deploy(document, project)
    return document["slug"]


def call(site, slug, name, arguments=None, headers=None):
    return call_tool(f"{site.external}/mcp/{slug}", name, arguments, headers=headers)


def runs_of(person, project, slug):
    return person.api.get("runs", params=project | {"pipeline": slug, "status": "ok"}).json()["results"]


def csrf_of(person):
    return {"X-CSRFToken": person.browser.cookies["toolrail_csrf"]}


def names_in(response):
    return [each["name"] for each in response.json()["results"]]


def test_a_call_and_a_test_read_the_values_of_their_own_project(site):
    reads = tool("read", transform("{{ vars.team }} {{ size(secrets.TOKEN) }} {{ has(secrets.HR_DATABASE) }}"))
    for project, person, expected in (("pay", site.ann, "pay 30 false"), ("hr", site.bob, "hr 20 true")):
        slug = deployed(site, project, reads)
        assert text_of(call(site, slug, "read")) == expected
        tried = person.api.post(f"pipelines/{slug}/test", json={"tool": "read"}).json()
        assert tried["reply"]["content"][0]["text"] == expected


def test_problems_suggest_nothing_of_another_project(site):
    theirs = deployed(site, "hr", GREET, slug="hr-salaries")
    steps = step("sql", connection="HR_DATABASES", query="SELECT 1"), step("generateJwt", audience=["hr-salarie"])
    document = pipeline(tool("t", *steps, connect("/mcp/hr-salarie")))
    site.ann.api.put(f"pipelines/{document['slug']}", params=PAY, json=document).raise_for_status()
    problems = site.ann.api.get(f"pipelines/{document['slug']}/problems").text
    assert "toolrail secret set HR_DATABASES --project pay" in problems
    assert problems.count("There is no pipeline hr-salarie") == 2
    for shown in (problems, site.ann.browser.get(f"/pipelines/{document['slug']}").raise_for_status().text):
        assert not re.search(rf"HR_DATABASE\b|{theirs}", shown)
    guessed = site.ann.api.post("imports/sql", params=PAY, json={"connection": "HR_DATABASE", "query": "SELECT 1"})
    assert "The secret HR_DATABASE is not set." in guessed.text


def test_completion_offers_only_the_secrets_of_the_pipelines_project(site):
    def offered(project):
        editor = f"/pipelines/{deployed(site, project, tool('t', step('log', 'note', text='Hi')))}"
        form = submit(site.both.browser, f"{editor}/edit", action="select|tool:t|note").text
        state = html.unescape(re.search(r'name="step_state" value="([^"]+)"', form)[1])
        typed = {"step_state": state, "field": "with.text", "before": "{{ secrets."}
        return set(
            re.findall("TOKEN|HR_DATABASE", submit(site.both.browser, f"{editor}/assist/complete", **typed).text)
        )

    assert (offered("pay"), offered("hr")) == ({"TOKEN"}, {"TOKEN", "HR_DATABASE"})


def test_nothing_tells_whether_a_text_is_another_projects_secret(site):
    test = {"name": "guess", "arguments": {"guess": HR_SECRET}, "assert": ["true"]}
    echo = ECHO | {"inputSchema": {"type": "object"}, "tests": [test]}
    slug = deployed(site, "pay", echo)
    assert site.bob.api.put("pipelines/guess", params=HR, json=pipeline(echo, slug="guess")).status_code == 422
    call(site, slug, "echo", test["arguments"])
    [run] = wait_until(lambda: runs_of(site.ann, PAY, slug))
    assert site.ann.api.get(f"runs/{run['id']}").json()["arguments"] == test["arguments"]
    site.bob.api.put("secrets/AGAIN", params=HR, json={"value": HR_SECRET}).raise_for_status()
    assert site.ann.api.get(f"pipelines/{slug}").json()["tools"][0]["tests"] == [test]


def test_a_value_that_another_project_reads_under_the_same_name_can_be_deleted(site):
    for person, project in ((site.ann, PAY), (site.bob, HR)):
        person.api.put("variables/limit", params=project, json={"value": "1"}).raise_for_status()
    slug = deployed(site, "hr", tool("t", transform("{{ vars.limit }}")))
    assert site.ann.api.delete("variables/limit", params=PAY).status_code == 204
    assert slug in site.bob.api.delete("variables/limit", params=HR).json()["detail"]


def test_a_token_opens_only_pipelines_of_the_project_that_minted_it(site):
    ours, theirs = (deployed(site, project, GREET, tokenJwt=True) for project in ("pay", "hr"))
    mint = tool("mint", step("generateJwt", subject="u", audience=[ours, theirs]), transform("{{ message.jwt }}"))
    token = text_of(call(site, deployed(site, "pay", mint), "mint"))
    assert [call(site, slug, "greet", headers=bearer(token)).status_code for slug in (ours, theirs)] == [200, 401]
    assert theirs not in jwt.decode(token, options={"verify_signature": False})["aud"]


def test_keys_of_one_name_are_different_callers_and_stay_in_their_projects(site):
    who = tool("who", transform("{{ caller.id }}"))
    ours, theirs = (deployed(site, project, who, apiKey=True) for project in ("pay", "hr"))
    spanning = site.api.post("keys", params=PAY, json={"name": "bot", "pipelines": [ours, theirs]})
    assert spanning.json() == {"detail": f"There is no pipeline {theirs}."}
    our_key, their_key = (
        {"apikey": site.api.post("keys", params=project, json={"name": "bot", "pipelines": [slug]}).json()["key"]}
        for project, slug in ((PAY, ours), (HR, theirs))
    )
    ids = {text_of(call(site, slug, "who", headers=key)) for slug, key in ((ours, our_key), (theirs, their_key))}
    assert [bool(re.fullmatch(r"key:bot/\d+", each)) for each in ids] == [True, True]
    assert call(site, theirs, "who", headers=our_key).status_code == 401
    site.ann.api.delete("keys/bot", params=PAY).raise_for_status()
    assert call(site, theirs, "who", headers=their_key).status_code == 200


def calling(url, **options):
    use = step("callMcpTool", server="remote", tool="greet")
    return tool("t", connect(url, **options), use, transform("{{ message.text }}"))


@pytest.mark.parametrize("trigger", [{}, {"externalApi": False, "internalApi": True}], ids=["external", "internal"])
def test_a_pipeline_with_no_switch_on_serves_only_the_flows_of_its_own_project(site, trigger):
    theirs = deployed(site, "hr", GREET, **trigger)
    assert text_of(call(site, deployed(site, "hr", calling(f"/mcp/{theirs}")), "t")) == "Hello"
    for url in (f"/mcp/{theirs}", f"{site.external}/mcp/{theirs}"):
        refusal = text_of(call(site, deployed(site, "pay", calling(url)), "t"))
        assert ("There is no MCP server at this address" if trigger else "401") in refusal


@pytest.mark.parametrize(("gateway", "refusal"), [("external", "401"), ("internal", "404")])
def test_that_holds_over_http_too_where_the_gateways_are_allowed_addresses(site, gateway, refusal):
    url = f"{getattr(site, gateway)}/mcp/{deployed(site, 'hr', GREET, internalApi=True)}"
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    post = step(
        "http", method="POST", url=url, json=listing, headers={"accept": "application/json"}, allowStatus=[401, 404]
    )
    asks = tool("t", post, transform("{{ message.status }}"))
    assert [text_of(call(site, deployed(site, project, asks), "t")) for project in ("hr", "pay")] == ["200", refusal]


def test_another_projects_flow_is_let_in_by_a_key_and_gets_no_link_to_the_run(site):
    theirs = deployed(site, "hr", GREET, externalApi=False, internalApi=True, apiKey=True)
    key = site.bob.api.post("keys", params=HR, json={"name": "for pay", "pipelines": [theirs]}).json()["key"]
    site.ann.api.put("secrets/THEIR_KEY", params=PAY, json={"value": key}).raise_for_status()
    ours = deployed(site, "pay", calling(f"/mcp/{theirs}", headers={"apikey": "secrets.THEIR_KEY"}))
    assert text_of(call(site, ours, "t")) == "Hello"
    [run] = wait_until(lambda: runs_of(site.ann, PAY, ours))
    assert "runId" not in site.ann.api.get(f"runs/{run['id']}").text
    assert ours not in site.bob.browser.get(f"/pipelines/{theirs}/delete").raise_for_status().text


def test_chat_has_only_its_projects_models_secrets_and_servers(site):
    ours, theirs = deployed(site, "pay", ECHO, apiKey=True), deployed(site, "hr", GREET)
    with model_api("openai") as model:
        model.will("Done.")
        described = {"model": "small", "baseUrl": model.base_url}
        their_model = site.bob.api.post("models", params=HR, json=described | {"secret": "HR_DATABASE"}).json()["id"]
        assert site.ann.api.post("models", params=PAY, json=described | {"secret": "HR_DATABASE"}).status_code == 400
        chat = f"pipelines/{ours}/chat"
        assert site.both.api.post(chat, json={"message": "Hi", "model": their_model}).status_code == 404
        site.ann.api.post("models", params=PAY, json=described).raise_for_status()
        turn = site.ann.api.post(chat, json={"message": "Hi", "servers": [{"url": f"/mcp/{theirs}"}]}).json()
        assert (turn["text"], list(model.offered)) == ("Done.", ["echo"])
        assert "401" in turn["warnings"][0]


def test_a_slug_that_changes_project_leaves_its_runs_and_counts_behind(site):
    slug = deployed(site, "hr", tool("list_salaries", transform(1)))
    call(site, slug, "list_salaries")
    [run] = wait_until(lambda: runs_of(site.bob, HR, slug))
    taken = site.ann.api.put(f"pipelines/{slug}", params=PAY, json=pipeline(slug=slug))
    assert taken.status_code == 409
    assert taken.json() == {"detail": f"There is already a pipeline at /mcp/{slug}. Choose another slug."}
    assert "list_salaries" in site.bob.browser.get(f"/pipelines/{slug}/charts").text
    site.bob.api.delete(f"pipelines/{slug}").raise_for_status()
    deployed(site, "pay", GREET, slug=slug)

    for path in ("/runs", f"/pipelines/{slug}", f"/pipelines/{slug}/runs", f"/pipelines/{slug}/charts"):
        assert "list_salaries" not in site.ann.browser.get(path).raise_for_status().text
    assert runs_of(site.ann, PAY, slug) == []
    assert site.ann.api.get(f"runs/{run['id']}").status_code == 404
    assert "does not have that run" in site.both.api.post(f"pipelines/{slug}/tests", json={"run": run["id"]}).text
    assert runs_of(site.bob, HR, slug) == [run]
    assert f"/pipelines/{slug}" not in site.bob.browser.get(f"/runs/{run['id']}").raise_for_status().text


def test_a_call_that_ends_after_its_slug_has_changed_project_is_not_in_the_new_charts(site):
    def ended():
        runs = site.bob.api.get("runs", params=HR | {"pipeline": slug}).json()["results"]
        return [run for run in runs if run["status"] != "running"]

    with ThreadPoolExecutor(1) as pool, socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(60)
        slow = step("http", url=f"http://127.0.0.1:{upstream.getsockname()[1]}")
        slug = deployed(site, "hr", tool("list_salaries", slow))
        pool.submit(call, site, slug, "list_salaries")
        with upstream.accept()[0]:
            site.bob.api.delete(f"pipelines/{slug}").raise_for_status()
            deployed(site, "pay", GREET, slug=slug)
            upstream.close()
    wait_until(ended)
    assert "list_salaries" not in site.ann.browser.get(f"/pipelines/{slug}/charts").raise_for_status().text


def test_only_an_admin_of_the_installation_names_a_file_of_the_machine(site):
    file = site.folder / "unclaimed.db"
    for url in (
        f"sqlite:///{file}",
        f"URL='SQLite3:///{site.folder}/data/toolrail.sqlite3-wal'",
        "file:relative.db?mode=ro",
        f"postgres://hr@db.example.com/staff?sslcert={file}&sslkey={file}",
        f"postgres://hr@db.example.com/staff?passfile={file}",
        f"mysql://hr@db.example.com/staff?ssl-cert={file}",
    ):
        refused = site.ann.api.put("secrets/FILE", params=PAY, json={"value": url})
        assert (refused.status_code, "admin of the installation" in refused.text) == (400, True), url
    typed = PAY | {"kind": "sqlite", "path": str(file), "action": "test"}
    tried = site.ann.browser.post("/secrets/database", data=typed, headers=csrf_of(site.ann)).json()
    assert (tried["field"], "admin of the installation" in tried["message"]) == ("path", True)
    for url in ("sqlite://", "postgres://pay:secret@db.example.com/orders?sslrootcert=system"):
        assert site.ann.api.put("secrets/FILE", params=PAY, json={"value": url}).status_code == 204
    assert site.api.put("secrets/FILE", params=PAY, json={"value": f"sqlite:///{file}"}).status_code == 204


def test_the_openapi_page_offers_to_import_only_into_a_pipeline_of_its_project(site):
    def refusal(slug):
        sent = {"action": "import", "operation": "GET /a", "slug": slug} | PAY
        return site.ann.browser.post(
            "/import/openapi", data=sent, files={"file": b"{}"}, headers=csrf_of(site.ann)
        ).text

    assert refusal(deployed(site, "pay", GREET)).endswith("or import into that one.")
    assert refusal(deployed(site, "hr", GREET)).endswith("Type another slug.")


def test_a_grant_is_checked_against_the_groups_that_someone_is_in(site):
    site.api.patch("people/bob", json={"groups": ["layoffs-2027"]}).raise_for_status()
    site.api.patch("people/bob", json={"groups": []}).raise_for_status()
    slug = deployed(site, "pay", GREET, signIn=True, signInGrants=[{"group": "layoffs-2027", "scopes": []}])
    assert "There is no group layoffs-2027" in site.ann.api.get(f"pipelines/{slug}/problems").text


def test_a_form_writes_to_the_project_of_its_own_page_whatever_another_tab_has_opened(site):
    browser = site.both.browser
    [field] = set(re.findall(r'name="project" value="(\w+)"', browser.get("/secrets?project=pay").text))
    assert "HR_DATABASE" not in browser.get("/secrets").text
    browser.get(f"/pipelines/{deployed(site, 'hr', GREET)}")
    assert "HR_DATABASE" in browser.get("/secrets").text

    done = submit(browser, "/variables/set", project=field, name="from_tab", value="1")
    assert done.headers["location"] == "/secrets?project=pay"
    assert submit(browser, "/variables/set", name="from_tab", value="1").status_code == 403
    assert submit(browser, "/secrets/set", project="hr", name="A", value="1234").status_code == 403
    holds_it = ["from_tab" in names_in(site.api.get("variables", params=each)) for each in (PAY, HR, {})]
    assert holds_it == [True, False, False]


def test_the_api_names_a_persons_own_projects_when_they_have_no_role_in_default(site):
    refused = site.both.api.get("pipelines")
    assert (refused.status_code, refused.json()["detail"].endswith("?project=: hr, pay.")) == (404, True)
    assert site.both.api.get(f"pipelines/{deployed(site, 'hr', GREET)}", params=PAY).status_code == 404


def test_audit_entries_are_for_the_admins_of_their_project(site):
    def projects_seen(api, **query):
        return {event["project"] for event in api.get("audit", params=query).json()["results"]}

    assert projects_seen(site.both.api) == projects_seen(site.api, **PAY) == {"pay"}
    assert site.both.api.get("audit", params=HR).status_code == 403
    submit(site.ann.browser, "/tokens")
    assert projects_seen(site.api) >= {"pay", "hr", None}


def next_news(socket):
    """Topics or a close code. A replica reports a deploy in its own time, so that topic is passed over."""
    frame = next_frame(socket)
    return frame if isinstance(frame, int) else set(frame["changed"]) - {"replicas"} or next_news(socket)


def test_a_socket_hears_only_of_its_persons_projects_and_closes_when_a_role_is_taken_away(site):
    def socket_of(person):
        cookie = f"toolrail_session={person.browser.cookies['toolrail_session']}"
        return upgrading(site, {"Cookie": cookie, "Origin": site.builder}, f"/live?pipeline={ours}&pipeline={theirs}")

    ours, theirs = deployed(site, "pay", GREET), deployed(site, "hr", GREET)
    with socket_of(site.ann) as outsider, socket_of(site.leaver) as leaver:
        site.api.delete("projects/hr/members/leaver").raise_for_status()
        site.bob.api.delete(f"pipelines/{theirs}").raise_for_status()
        assert next_news(leaver) == 4401
        call(site, ours, "greet")
        assert next_news(outsider) == {"runs"}


def test_commands_act_in_the_project_that_they_name(site):
    site.run("var", "set", "region", "-eu", "--project", "pay")
    site.run("secret", "--project", "PAY", "set", "BY_COMMAND", stdin=b"a value")
    file = site.file(pipeline(tool("t", transform("{{ vars.region }} {{ size(secrets.BY_COMMAND) }}")), slug="applied"))
    assert "is not set" in site.run("apply", file, check=False).stderr
    site.run("apply", file, "--project", "pay")
    site.run("key", "create", "by command", "--pipeline", "applied", "--project=pay")
    assert "by command" in names_in(site.ann.api.get("keys", params=PAY))
    assert site.run("export", "applied", "--project", "pay").stdout == site.ann.api.get("pipelines/applied").text
    assert "applied is in the project pay, not hr." in site.run("apply", file, "--project", "hr", check=False).stderr
    assert "Pass --project pay." in site.run("key", "create", "k", "--pipeline", "Applied", check=False).stderr
    assert "There is no project nope." in site.run("var", "list", "--project", "nope", check=False).stderr


def test_with_one_project_no_page_mentions_projects(toolrail):
    slug = toolrail.deploy(pipeline(GREET)).rpartition("/")[2]
    paths = ["/secrets", "/keys", "/import", "/import/openapi", "/?q=none", "/runs?tool=none", f"/audit?q={slug}"]
    with plain_client(base_url=toolrail.builder, cookies=admin_cookies(toolrail)) as browser:
        for path in paths + [f"/pipelines/{slug}{tab}" for tab in ("", "/runs", "/releases", "/connect", "/delete")]:
            assert "project" not in browser.get(path).raise_for_status().text.lower(), path
