"""What the API and `apply` say of changes that can break clients or weaken a safeguard, on each database."""

from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, schema, tool, transform
from tests.support.durable import approval
from tests.support.history import wait_for_runs

SEARCH = tool("search", transform("found"))


def test_a_deploy_reports_each_change_with_its_callers_and_a_strict_one_changes_nothing(store):
    live = pipeline(SEARCH, ECHO, apiKey=True)
    slug, url, path = live["slug"], store.deploy(live), f"pipelines/{live['slug']}"
    keys = {name: {"apikey": store.key_for(live, name=f"{name}-{slug}")} for name in ("busy", "rare")}
    for headers in (keys["busy"], keys["rare"], keys["busy"], {}):
        call_tool(url, "search", headers=headers)
    store.api.post(f"{path}/test", json={"tool": "search"}).raise_for_status()
    wait_for_runs(store, live, 5)
    store.put(live | {"tools": [ECHO | {"inputSchema": schema("q")}, SEARCH | {"name": "find"}]})

    foretold = store.api.get(f"{path}/difference").json()["breakingChanges"]
    assert [(each["tool"], each["kind"], each["path"], each["newName"], each["calls"]) for each in foretold] == [
        ("search", "tool_renamed", "", "find", 3),
        ("echo", "argument_required", "q", None, 0),
    ]
    assert [caller.split()[0] for caller in foretold[0]["callers"]] == [f"busy-{slug}", f"rare-{slug}"]
    assert [bool(each["lastCalledAt"]) for each in foretold] == [True, False]
    for strictly in ({"json": {"strict": True}}, {"params": {"strict": "true"}}):
        refused = store.api.post(f"{path}/deploy", **strictly)
        assert (refused.status_code, refused.json()["breakingChanges"]) == (409, foretold)
    assert store.api.post(f"{path}/deploy", params={"strict": "maybe"}).status_code == 400
    deployed = store.api.post(f"{path}/deploy").json()
    assert (deployed["release"], deployed["breakingChanges"]) == (2, foretold)

    draft = store.draft(slug)
    assert store.api.post(f"{path}/releases/1/restore", json={"strict": True}).status_code == 409
    assert (store.draft(slug), text_of(call_tool(url, "find", headers=keys["rare"]))) == (draft, "found")
    store.put(draft | {"tools": [*draft["tools"], tool("more")]})
    assert store.api.post(f"{path}/deploy", json={"strict": True}).json()["breakingChanges"] == []


def test_apply_lists_the_changes_and_goes_on_unless_it_is_strict(toolrail):
    live, other = pipeline(SEARCH), pipeline(ECHO)
    call_tool(toolrail.deploy(live), "search")
    wait_for_runs(toolrail, live)
    files = toolrail.file(other), toolrail.file(live | {"tools": []})
    line = f"{files[1]}: breaking: search: The tool is removed. 1 call in the last 30 days, by anonymous"

    refused = toolrail.run("apply", "--strict", *files, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert line in refused.stderr
    assert refused.stderr.endswith(f"Nothing was deployed, because of breaking changes to {live['slug']}.\n")
    assert toolrail.draft(live["slug"]) == live
    assert toolrail.api.get(f"pipelines/{other['slug']}").status_code == 404

    done = toolrail.run("apply", *files)
    assert line in done.stderr
    assert f"{live['slug']}: deployed, release 2" in done.stdout


def test_the_api_deploys_or_restores_a_weaker_safeguard_only_when_told_to(toolrail):
    unguarded = pipeline(tool("pay", transform("paid")))
    guarded = unguarded | {"tools": [tool("pay", approval("boss", approvers=["admin"]), transform("paid"))]}
    path, said = f"pipelines/{guarded['slug']}", ["In the tool pay, the Approval boss is removed or disabled."]
    toolrail.deploy(unguarded)
    toolrail.put(guarded)
    toolrail.api.post(f"{path}/deploy").raise_for_status()

    refused = toolrail.api.post(f"{path}/releases/1/restore")
    assert (refused.status_code, refused.json()["weakenedSafeguards"]) == (409, said)
    assert toolrail.draft(guarded["slug"]) == guarded
    toolrail.put(unguarded)
    refused = toolrail.api.post(f"{path}/deploy")
    assert (refused.status_code, refused.json()["weakenedSafeguards"]) == (409, said)
    assert "allowWeakerSafeguards" in refused.json()["detail"]

    deployed = toolrail.api.post(f"{path}/deploy", json={"allowWeakerSafeguards": True}).json()
    assert (deployed["release"], deployed["loosensAccess"]) == (3, said)
    toolrail.api.post(f"{path}/releases/2/restore").raise_for_status()
    assert toolrail.api.post(f"{path}/releases/1/restore?allowWeakerSafeguards=true").json()["release"] == 5


def test_apply_deploys_a_weaker_safeguard_only_when_told_to(toolrail):
    live, other = pipeline(tool("pay", approval("boss", approvers=["admin"]))), pipeline(ECHO)
    toolrail.deploy(live)
    wider = live | {"tools": [tool("pay", approval("boss", approvers=["admin", "bo"]))]}
    files = toolrail.file(other), toolrail.file(wider)
    line = f"{files[1]}: weaker: In the tool pay, bo may now decide the Approval boss."

    refused = toolrail.run("apply", "--force", *files, check=False)
    assert (refused.returncode, refused.stdout, line in refused.stderr) == (1, "", True)
    assert toolrail.draft(live["slug"]) == live
    assert toolrail.api.get(f"pipelines/{other['slug']}").status_code == 404

    done = toolrail.run("apply", "--allow-weaker-safeguards", *files)
    assert line in done.stderr
    assert f"{live['slug']}: deployed, release 2" in done.stdout
