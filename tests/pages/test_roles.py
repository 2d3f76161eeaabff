"""Every route of the builder and the API by every role, and by an outsider from another project."""

import html
import json
import re
from uuid import UUID

import pytest

from tests.support.clients import call_tool
from tests.support.documents import ECHO, pipeline
from tests.support.history import only_run
from tests.support.installation import Installation
from tests.support.projects import Person, people
from tests.support.web import visitor

# An admin is one of the project `default`, which has the pipeline `s`.
ROLES = ["anonymous", "member", "viewer", "editor", "admin", "installation admin"]
UNSEEN = "unseen"  # in the name of each thing that `default` has
DOCUMENT = pipeline(ECHO | {"description": UNSEEN}, slug="s", serverName=UNSEEN)
# The routes that concern the person who asks, and no project.
PERSONAL = {
    "tokens",
    "revoke_token",
    "password",
    "logout",
    "link_callback",
    "api:tokens",
    "api:token",
    "projects",
    "api:projects",
    # An approval is shown to those whom it names, whatever their projects.
    *("approvals", "approval", "api:approval", "api:approve", "api:reject"),
}

# Route name, method, path, the lowest role that may, and what to send. A run's id of zeros stands for a real one.
TABLE = [
    ("login", "GET", "/login", "anonymous"),
    ("setup", "GET", "/setup/used", "anonymous"),
    ("sso", "GET", "/sso", "anonymous"),
    ("sso_callback", "GET", "/sso/callback", "anonymous"),
    ("pipelines", "GET", "/", "viewer"),
    ("create_pipeline", "POST", "/pipelines", "editor"),
    ("editor", "GET", "/pipelines/s", "viewer"),
    ("edit", "POST", "/pipelines/s/edit", "viewer", {"action": "select|tool:echo|transform"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "add|default|onProcess|0|log"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "remove-block|disconnected:0"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "save"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "undo"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "duplicate|tool:echo|transform"}),
    ("sync", "POST", "/pipelines/s/sync", "viewer"),
    ("copy_step", "GET", "/pipelines/s/copy?block=tool:echo&step=transform", "viewer"),
    ("find", "GET", "/pipelines/s/find?q=echo", "viewer"),
    ("trigger", "POST", "/pipelines/s/trigger", "viewer", {"action": "add-entry|tool"}),
    ("trigger", "POST", "/pipelines/s/trigger", "editor", {"action": "save"}),
    ("trigger", "POST", "/pipelines/s/trigger", "admin", {"action": "make-key"}),
    ("check_step", "POST", "/pipelines/s/assist/check", "editor"),
    ("complete", "POST", "/pipelines/s/assist/complete", "editor"),
    ("remote_tools", "POST", "/pipelines/s/assist/tools", "editor"),
    ("remote_arguments", "POST", "/pipelines/s/assist/arguments", "editor"),
    ("fields", "POST", "/pipelines/s/assist/fields", "editor"),
    ("problems", "POST", "/pipelines/s/assist/problems", "editor"),
    ("export_pipeline", "GET", "/pipelines/s/export", "viewer"),
    ("delete_pipeline", "POST", "/pipelines/s/delete", "editor", {"id": "0"}),
    ("releases", "GET", "/pipelines/s/releases", "viewer"),
    ("restore", "POST", "/pipelines/s/releases/1/restore", "editor"),
    ("confirm_restore", "GET", "/pipelines/s/releases/1/confirm", "editor"),
    ("replicas", "GET", "/pipelines/s/replicas", "viewer"),
    ("difference", "GET", "/pipelines/s/difference", "viewer"),
    ("discard", "POST", "/pipelines/s/discard", "editor"),
    ("pause", "POST", "/pipelines/s/pause", "editor"),
    ("resume", "POST", "/pipelines/s/resume", "editor"),
    ("duplicate_pipeline", "POST", "/pipelines/s/duplicate", "editor"),
    ("import_pipeline", "GET", "/import", "editor"),
    ("import_pipeline", "POST", "/import", "editor"),
    ("import_openapi", "GET", "/import/openapi", "editor"),
    ("import_openapi", "POST", "/import/openapi", "editor"),
    ("import_mcp", "GET", "/import/mcp", "editor"),
    ("import_mcp", "POST", "/import/mcp", "editor"),
    ("connect", "GET", "/pipelines/s/connect", "viewer"),
    ("pipeline_runs", "GET", "/pipelines/s/runs", "viewer"),
    ("stored_values", "GET", "/pipelines/s/store", "editor"),
    ("clear_stored_values", "GET", "/pipelines/s/store/clear", "editor"),
    ("clear_stored_values", "POST", "/pipelines/s/store/clear", "editor"),
    ("api:stored_values", "GET", "/api/v1/pipelines/s/store", "editor"),
    ("api:stored_values", "DELETE", "/api/v1/pipelines/s/store", "editor"),
    ("charts", "GET", "/pipelines/s/charts", "viewer"),
    ("test", "POST", "/pipelines/s/test", "editor"),
    ("test_link", "GET", "/test-approval/s", "anonymous"),
    ("pin", "POST", "/pipelines/s/pin", "editor"),
    ("saved_tests", "POST", "/pipelines/s/saved-tests", "viewer"),
    ("saved_tests", "POST", "/pipelines/s/saved-tests", "editor", {"action": "run"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": f"make-test|{UUID(int=0)}"}),
    *(
        ("edit", "POST", "/pipelines/s/edit", "editor", {"action": f"{verb}-test"})
        for verb in ("accept", "change", "remove")
    ),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "record-test|none|a"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "give-test-arguments"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "give-test-variables"}),
    ("run_to_test", "POST", f"/runs/{UUID(int=0)}/test", "editor"),
    ("document_schema", "GET", "/pipeline.schema.json", "anonymous"),
    ("chat", "POST", "/pipelines/s/chat", "editor"),
    ("run_canvas", "GET", f"/runs/{UUID(int=0)}/canvas", "viewer"),
    ("cancel_run", "POST", f"/runs/{UUID(int=0)}/cancel", "editor"),
    ("runs", "GET", "/runs", "viewer"),
    ("run", "GET", f"/runs/{UUID(int=0)}", "viewer"),
    ("approvals", "GET", "/approvals", "viewer"),
    ("approval", "POST", "/approvals/none", "viewer"),
    ("api:approvals", "GET", "/api/v1/approvals", "viewer"),
    ("api:approval", "GET", "/api/v1/approvals/none", "viewer"),
    ("api:approve", "POST", "/api/v1/approvals/none/approve", "viewer"),
    ("api:reject", "POST", "/api/v1/approvals/none/reject", "viewer"),
    ("keys", "GET", "/keys", "admin"),
    ("keys", "POST", "/keys", "admin"),
    ("revoke_key", "POST", "/keys/revoke", "admin"),
    ("connections", "GET", "/connections", "viewer"),
    ("connection_form", "GET", f"/connections/form?name={UNSEEN}", "viewer"),
    ("set_connection", "POST", "/connections/set", "admin"),
    ("test_connection", "POST", "/connections/test", "editor"),
    ("delete_connection", "POST", "/connections/delete", "admin"),
    ("link_account", "GET", "/connections/link", "editor"),
    ("link_account", "POST", "/connections/link", "editor"),
    ("link_callback", "GET", "/connections/callback", "viewer"),
    ("unlink_account", "POST", "/connections/unlink", "editor"),
    ("unlink_account", "POST", "/connections/unlink", "admin", {"shared": ""}),
    ("values", "GET", "/secrets", "viewer"),
    ("set_secret", "POST", "/secrets/set", "admin"),
    ("database_secret", "GET", "/secrets/database", "admin"),
    ("database_secret", "POST", "/secrets/database", "admin"),
    ("delete_secret", "POST", "/secrets/delete", "admin"),
    ("set_variable", "POST", "/variables/set", "editor"),
    ("delete_variable", "POST", "/variables/delete", "editor"),
    ("people", "GET", "/people", "installation admin"),
    ("people", "POST", "/people", "installation admin"),
    ("person", "GET", "/people/1", "installation admin"),
    ("person", "POST", "/people/1", "installation admin"),
    ("person_tokens", "GET", "/people/1/tokens", "installation admin"),
    ("projects", "GET", "/projects", "admin"),
    ("projects", "POST", "/projects", "installation admin"),
    ("project", "GET", "/projects/default", "admin"),
    ("project", "POST", "/projects/default", "admin"),
    ("delete_project", "POST", "/projects/default/delete", "installation admin"),
    ("egress", "GET", "/addresses", "installation admin"),
    ("egress", "POST", "/addresses", "installation admin"),
    ("allow_address", "POST", "/addresses/allow", "installation admin"),
    ("remove_address", "POST", "/addresses/remove", "installation admin"),
    ("edit", "POST", "/pipelines/s/edit", "installation admin", {"action": "allow|"}),
    ("edit", "POST", "/pipelines/s/edit", "editor", {"action": "deploy"}),
    ("api:egress", "GET", "/api/v1/egress", "installation admin"),
    ("api:allowed_address", "PUT", "/api/v1/egress/none", "installation admin"),
    ("api:allowed_address", "DELETE", "/api/v1/egress/none", "installation admin"),
    ("audit", "GET", "/audit", "admin"),
    ("tokens", "GET", "/tokens", "viewer"),
    ("tokens", "POST", "/tokens", "viewer"),
    ("revoke_token", "POST", "/tokens/999/revoke", "viewer"),
    ("password", "GET", "/password", "viewer"),
    ("password", "POST", "/password", "viewer"),
    ("api:description", "GET", "/api/v1/openapi.json", "anonymous"),
    ("api:pipelines", "GET", "/api/v1/pipelines", "viewer"),
    ("api:draft", "GET", "/api/v1/pipelines/s", "viewer"),
    ("api:draft", "PUT", "/api/v1/pipelines/s", "editor"),
    ("api:draft", "DELETE", "/api/v1/pipelines/s", "editor"),
    ("api:problems", "GET", "/api/v1/pipelines/s/problems", "viewer"),
    ("api:compatibility", "GET", "/api/v1/pipelines/s/compatibility", "viewer"),
    ("api:deploy", "POST", "/api/v1/pipelines/s/deploy", "editor"),
    ("api:discard", "POST", "/api/v1/pipelines/s/discard", "editor"),
    ("api:undo", "POST", "/api/v1/pipelines/s/undo", "editor"),
    ("api:redo", "POST", "/api/v1/pipelines/s/redo", "editor"),
    ("api:duplicate", "POST", "/api/v1/pipelines/s/duplicate", "editor"),
    ("api:pause", "POST", "/api/v1/pipelines/s/pause", "editor"),
    ("api:resume", "POST", "/api/v1/pipelines/s/resume", "editor"),
    ("api:replicas", "GET", "/api/v1/pipelines/s/replicas", "viewer"),
    ("api:difference", "GET", "/api/v1/pipelines/s/difference", "viewer"),
    ("api:tool", "DELETE", "/api/v1/pipelines/s/tools/none", "editor"),
    ("api:releases", "GET", "/api/v1/pipelines/s/releases", "viewer"),
    ("api:release", "GET", "/api/v1/pipelines/s/releases/1", "viewer"),
    ("api:restore", "POST", "/api/v1/pipelines/s/releases/1/restore", "editor"),
    ("api:test", "POST", "/api/v1/pipelines/s/test", "editor"),
    ("api:test_tools", "POST", "/api/v1/pipelines/s/test/tools", "editor"),
    ("api:pins", "GET", "/api/v1/pipelines/s/pins", "viewer"),
    ("api:pin", "PUT", "/api/v1/pipelines/s/pins/default/none", "editor"),
    ("api:pin", "DELETE", "/api/v1/pipelines/s/pins/default/none", "editor"),
    ("api:chat", "GET", "/api/v1/pipelines/s/chat", "editor"),
    ("api:chat", "POST", "/api/v1/pipelines/s/chat", "editor"),
    ("api:chat", "DELETE", "/api/v1/pipelines/s/chat", "editor"),
    ("api:import_openapi", "POST", "/api/v1/pipelines/s/openapi", "editor"),
    ("api:openapi_operations", "POST", "/api/v1/openapi/operations", "editor"),
    ("api:import_mcp", "POST", "/api/v1/pipelines/s/mcp", "editor"),
    ("api:mcp_tools", "POST", "/api/v1/mcp/tools", "editor"),
    ("api:import_curl", "POST", "/api/v1/imports/curl", "editor"),
    ("api:import_sql", "POST", "/api/v1/imports/sql", "editor"),
    ("api:models", "GET", "/api/v1/models", "viewer"),
    ("api:models", "POST", "/api/v1/models", "editor"),
    ("api:model", "DELETE", "/api/v1/models/999", "editor"),
    ("api:verify", "POST", "/api/v1/pipelines/s/verify", "editor"),
    ("api:saved_tests", "GET", "/api/v1/pipelines/s/tests", "viewer"),
    ("api:saved_tests", "POST", "/api/v1/pipelines/s/tests", "editor"),
    ("api:saved_test", "PUT", "/api/v1/pipelines/s/tools/none/tests/a", "editor"),
    ("api:record", "POST", "/api/v1/pipelines/s/tools/none/record/a", "editor"),
    ("api:saved_test", "DELETE", "/api/v1/pipelines/s/tools/none/tests/a", "editor"),
    ("api:accept", "POST", "/api/v1/pipelines/s/tools/none/accept/a", "editor"),
    ("api:runs", "GET", "/api/v1/runs", "viewer"),
    ("api:run", "GET", f"/api/v1/runs/{UUID(int=0)}", "viewer"),
    ("api:cancel_run", "POST", f"/api/v1/runs/{UUID(int=0)}/cancel", "editor"),
    ("api:keys", "GET", "/api/v1/keys", "admin"),
    ("api:keys", "POST", "/api/v1/keys", "admin"),
    ("api:key", "DELETE", "/api/v1/keys/none", "admin"),
    ("api:connections", "GET", "/api/v1/connections", "viewer"),
    ("api:connection", "GET", "/api/v1/connections/a", "viewer"),
    ("api:connection", "PUT", "/api/v1/connections/a", "admin"),
    ("api:connection", "DELETE", "/api/v1/connections/a", "admin"),
    ("api:secrets", "GET", "/api/v1/secrets", "viewer"),
    ("api:secret", "PUT", "/api/v1/secrets/a", "admin"),
    ("api:secret", "DELETE", "/api/v1/secrets/a", "admin"),
    ("api:variables", "GET", "/api/v1/variables", "viewer"),
    ("api:variable", "PUT", "/api/v1/variables/a", "editor"),
    ("api:variable", "DELETE", "/api/v1/variables/a", "editor"),
    ("api:people", "GET", "/api/v1/people", "installation admin"),
    ("api:people", "POST", "/api/v1/people", "installation admin"),
    ("api:person", "PATCH", "/api/v1/people/admin", "installation admin"),
    ("api:person", "DELETE", "/api/v1/people/none", "installation admin"),
    ("api:person", "GET", "/api/v1/people/admin", "installation admin"),
    ("api:groups", "GET", "/api/v1/groups", "installation admin"),
    ("api:projects", "GET", "/api/v1/projects", "viewer"),
    ("api:projects", "POST", "/api/v1/projects", "installation admin"),
    ("api:project", "DELETE", "/api/v1/projects/default", "installation admin"),
    ("api:members", "GET", "/api/v1/projects/default/members", "admin"),
    ("api:member", "PUT", "/api/v1/projects/default/members/none", "admin"),
    ("api:member", "DELETE", "/api/v1/projects/default/members/none", "admin"),
    ("api:tokens", "GET", "/api/v1/tokens", "viewer"),
    ("api:token", "DELETE", "/api/v1/tokens/999", "viewer"),
    ("api:audit", "GET", "/api/v1/audit", "admin"),
    ("logout", "POST", "/logout", "member"),  # last, since it ends the login
]

LIST_ROUTES = """
import json
from django.urls import get_resolver
def walk(patterns, prefix):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from walk(pattern.url_patterns, f"{pattern.namespace}:")
        else:
            view = getattr(pattern.callback, "cls", None)
            methods = [name.upper() for name in ("get", "post", "put", "patch", "delete") if hasattr(view, name)]
            yield f"{prefix}{pattern.name}", methods
print(json.dumps(list(walk(get_resolver("builder.host.api_urls").url_patterns, ""))))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("roles")).serving_with_admin() as installation:
        call_tool(installation.deploy(DOCUMENT), "echo", {"word": UNSEEN})
        installation.run_id = only_run(installation, DOCUMENT)["id"]
        installation.deploy(other := pipeline(ECHO, slug=UNSEEN))
        installation.key_for(other, name=UNSEEN)
        for kind in ("secrets", "variables"):
            installation.api.put(f"{kind}/{UNSEEN}", json={"value": f"{UNSEEN} {kind}"}).raise_for_status()
        connection = {"type": "http", "baseUrl": f"https://{UNSEEN}.example"}
        installation.api.put(f"connections/{UNSEEN}", json=connection).raise_for_status()
        installation.api.post("models", json={"model": UNSEEN}).raise_for_status()
        roles = {f"{UNSEEN}-{role}": {"default": role} for role in ("viewer", "editor", "admin")}
        with people(
            installation, **roles, member={}, root=None, reader={"default": "viewer"}, outsider={"other": "admin"}
        ) as found:
            installation.people = {name.removeprefix(f"{UNSEEN}-"): person for name, person in found.items()}
            installation.people["installation admin"] = found["root"]
            with visitor(installation) as stranger:
                installation.people["anonymous"] = Person(stranger, stranger)
                yield installation


def test_every_route_and_api_method_has_a_row(site):
    routes = json.loads(site.run("shell", "--no-imports", "--command", LIST_ROUTES).stdout)
    assert sorted(name for name, _ in routes) == sorted({row[0] for row in TABLE})
    assert {(name, method) for name, methods in routes for method in methods} <= {row[:2] for row in TABLE}


def trigger_state(client):
    opened = client.post(
        "/pipelines/s/edit", data={"action": "trigger"}, headers={"X-CSRFToken": client.cookies["toolrail_csrf"]}
    )
    return html.unescape(re.search(r'name="trigger_state" value="([^"]+)"', opened.text)[1])


def send(site, person, row, project=""):
    name, method, path, lowest, *sent = row
    url, fields = site.builder + path.replace(str(UUID(int=0)), site.run_id), dict(*sent)
    if project:
        url += f"{'&' if '?' in url else '?'}project={project}"
    if name == "trigger":
        fields["trigger_state"] = trigger_state(site.people["reader"].browser)
    if name.startswith("api:") and lowest != "anonymous":
        return person.api.request(method, url, headers={"If-Match": "stale"})
    token = {"X-CSRFToken": person.browser.cookies["toolrail_csrf"]}
    return person.browser.request(method, url, data=fields, headers=token)


def changes_to_default(site):
    return site.api.get("audit", params={"project": "default"}).json()["count"]


@pytest.mark.parametrize("role", ROLES)
def test_a_role_reaches_its_routes_and_no_others(site, role):
    changes_before = changes_to_default(site)
    for row in TABLE:
        response = send(site, site.people[role], row)
        logged_out = response.status_code == 401 or response.headers.get("location", "").startswith("/login?")
        outcome = "log in" if logged_out else "forbidden" if response.status_code == 403 else "allowed"
        refusal = "log in" if role == "anonymous" else "forbidden"
        assert outcome == ("allowed" if ROLES.index(role) >= ROLES.index(row[3]) else refusal), row
        assert response.status_code < 500, (row, site.log)
        if role == "member" and outcome == "forbidden":
            assert "a member" in response.text, row
    if role in ("anonymous", "member", "viewer"):
        assert changes_to_default(site) == changes_before


def test_an_admin_of_another_project_finds_nothing_of_this_one(site):
    changes_before, outsider = changes_to_default(site), site.people["outsider"]
    for row in TABLE:
        name, _, path, lowest, *_ = row
        here, at_home = (send(site, outsider, row, project) for project in ("default", "other"))
        names_a_thing = re.search(r"/(pipelines/s|runs/0+-)", path)
        if lowest == "installation admin" and not names_a_thing:
            assert (here.status_code, at_home.status_code) == (403, 403), row
        elif lowest != "anonymous" and name not in PERSONAL:
            assert here.status_code == 404, row
        if names_a_thing and name not in ("api:import_openapi", "api:import_mcp"):
            assert at_home.status_code == (400 if row[:2] == ("api:draft", "PUT") else 404), row
        assert at_home.status_code < 500, (row, site.log)
        assert UNSEEN not in here.text + at_home.text, row
    assert changes_to_default(site) == changes_before
