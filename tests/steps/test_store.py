"""The Store step through a running installation, and the page and the API that show its values."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.clients import call_tool, text_of
from tests.support.documents import container, pipeline, step, throw, tool
from tests.support.engine import failure
from tests.support.installation import Installation
from tests.support.upstream import web_server
from tests.support.web import admin_visitor, submit

ACTIONS = ("get", "set", "add", "increment", "delete")


def shop(*more, scope="pipeline", **trigger):
    def one(action):
        value = {} if action in ("get", "delete") else {"value": "{{ args.?value }}"}
        scoped = {"scope": scope} if scope else {}
        return tool(action, step("store", action=action, key="k:{{ args.key }}", **value, **scoped))

    return pipeline(*map(one, ACTIONS), *more, **trigger)


def do(url, action, key="a", headers=None, **arguments):
    text = text_of(call_tool(url, action, {"key": key, **arguments}, headers=headers))
    return tuple(json.loads(text).values()) if text.startswith("{") else text


def listed(site, document, **filters):
    found = site.api.get(f"pipelines/{document['slug']}/store", params=filters).raise_for_status().json()
    return {row["key"]: row["value"] for row in found["results"]}


def test_each_action_and_calls_that_race(store):
    url = store.deploy(document := shop())
    assert do(url, "get") == (None, False)
    assert do(url, "set", value={"a": ["\0é"]}) == ({"a": ["\0é"]}, False)
    assert do(url, "add", value=2) == ({"a": ["\0é"]}, True)
    assert "not a number" in do(url, "increment", value=1)
    assert do(url, "delete") == ({"a": ["\0é"]}, True)
    assert do(url, "delete") == (None, False)
    assert do(url, "increment", "\0", value="10.10") == ("10.10", False)
    assert do(url, "increment", "\0", value=0.2) == ("10.30", True)
    with ThreadPoolExecutor(10) as threads:
        added = list(threads.map(lambda number: do(url, "add", "once", value=number), range(10)))
        sums = list(threads.map(lambda _: do(url, "increment", "sum", value=0.1)[0], range(20)))
    [winner] = [value for value, found in added if not found]
    assert {value for value, _ in added} == {winner}
    assert sorted(sums) == [tenths / 10 for tenths in range(1, 21)]

    etag = store.api.head(path := f"pipelines/{document['slug']}").headers["etag"]
    store.api.delete(path, headers={"If-Match": etag}).raise_for_status()
    assert do(store.deploy(document), "get", "sum") == (None, False)


def test_what_is_refused_stores_nothing(toolrail):
    url = toolrail.deploy(document := shop())
    for key in (None, ""):
        assert "The key needs args.key" in do(url, "set", key, value=1)
    assert "over 512 characters" in do(url, "set", "k" * 512, value=1)
    assert "over 256 KB" in do(url, "set", value="v" * 256 * 1024)
    assert "missing" in do(url, "set")
    assert "missing" in do(url, "increment")
    assert listed(toolrail, document) == {}
    for trigger in ({"allowAnonymous": True}, {"internalApi": True}):
        assert "asks for no credential" in do(toolrail.deploy(shop(scope=None, **trigger)), "set", value=1)


def test_a_server_for_this_machine_alone_needs_no_scope(toolrail):
    url = toolrail.deploy(shop(scope=None))
    do(url, "set", value=1)
    assert do(url, "get") == (1, True)


def test_callers_and_tests_have_values_of_their_own(toolrail):
    url = toolrail.deploy(document := shop(scope=None, apiKey=True))
    ann, bob = ({"X-API-Key": toolrail.key_for(document)} for _ in range(2))
    do(url, "set", headers=ann, value="hers")
    assert do(url, "get", headers=bob) == (None, False)
    assert do(url, "get", headers=ann) == ("hers", True)

    toolrail.put(draft := shop())
    path, trial = f"pipelines/{draft['slug']}", {"tool": "set", "arguments": {"key": "a", "value": "tried"}}
    run = toolrail.api.post(f"{path}/test", json=trial).json()
    assert run["status"] == "ok", run
    assert do(toolrail.deploy(draft), "get") == (None, False)
    assert listed(toolrail, draft, test="true") == {"k:a": "tried"}

    toolrail.api.post(f"{path}/tests", json={"run": run["id"], "name": "stores"}).raise_for_status()
    toolrail.api.delete(f"{path}/store?test=true").raise_for_status()
    assert "stores" in (verified := toolrail.api.post(f"{path}/verify")).text
    assert verified.json()["passed"], verified.text
    assert listed(toolrail, draft, test="true") == {}


def test_retry_does_not_repeat_an_increment(toolrail):
    count = step("store", action="increment", key="k:a", scope="pipeline")
    url = toolrail.deploy(shop(tool("flaky", container("retry", None, {"delayMs": 0}, attempt=[count, throw()]))))
    assert "boom" in do(url, "flaky")
    assert do(url, "get") == (1, True)


def test_values_are_masked_searched_and_cleared(toolrail):
    url = toolrail.deploy(document := shop())
    slug, secret = document["slug"], "stored-before-it-was-a-secret"
    for key, value in {"a": "<b>", "b": {"password": "hunter2"}, "c": f"is {secret}"}.items():
        do(url, "set", key, value=value)
    toolrail.api.put("secrets/STORED", json={"value": secret}).raise_for_status()
    assert listed(toolrail, document) == {"k:a": "<b>", "k:b": "***", "k:c": "is ***"}
    toolrail.api.delete("secrets/STORED").raise_for_status()
    for mistake in ("key=a", "q=", "q=%20"):
        assert toolrail.api.delete(f"pipelines/{slug}/store?{mistake}").status_code == 400
    assert toolrail.api.delete(f"pipelines/{slug}/store?q=K:B").json() == {"deleted": 1}
    with admin_visitor(toolrail) as browser:
        assert "&lt;b&gt;" in browser.get(f"/pipelines/{slug}/store").text
        assert f"/{slug}/store" in browser.get(f"/pipelines/{slug}/connect").text
        toolrail.put(plain := pipeline())
        assert "/store" not in browser.get(f"/pipelines/{plain['slug']}/connect").text
        assert "Clear 2 live values?" in browser.get(f"/pipelines/{slug}/store/clear").text
        assert submit(browser, f"/pipelines/{slug}/store/clear").status_code == 302
        assert browser.get(f"/pipelines/{slug}/store/clear").status_code == 302
    assert listed(toolrail, document) == {}
    event = toolrail.api.get("audit").json()["results"][0]
    assert (event["action"], event["detail"]) == ("cleared stored values", "2 live values")


def test_a_sensitive_value_stays_out_of_the_history_of_the_call_that_reads_it(toolrail):
    keep = step(
        "store", None, {"sensitive": ["*"]}, action="set", key="k:a", value="{{ args.value }}", scope="pipeline"
    )
    toolrail.put(document := shop(tool("keep", keep)))
    path = f"pipelines/{document['slug']}/test"
    toolrail.api.post(path, json={"tool": "keep", "arguments": {"value": "a diagnosis"}})
    run = toolrail.api.post(path, json={"tool": "get", "arguments": {"key": "a"}}).json()
    assert "a diagnosis" in run["reply"]["content"][0]["text"]
    assert run["steps"][0]["output"] == {"value": "***", "found": True}


def test_a_stored_secret_is_masked_in_the_reply_of_the_call_that_gets_it(toolrail):
    toolrail.api.put("secrets/KEPT", json={"value": "a-secret-that-is-stored"}).raise_for_status()
    keep = step("store", action="set", key="k:a", value="is {{ secrets.KEPT }}", scope="pipeline")
    url = toolrail.deploy(shop(tool("keep", keep)))
    do(url, "keep")
    toolrail.deploy(shop() | {"slug": url.rpartition("/")[2]})
    toolrail.api.delete("secrets/KEPT").raise_for_status()
    assert [do(url, "get"), do(url, "add", value=1), do(url, "delete")] == [("is ***", True)] * 3


def test_a_token_that_was_fetched_with_a_secret_and_stored_stays_out_of_later_replies(toolrail):
    toolrail.api.put("secrets/CLIENT", json={"value": "the-secret-of-a-client"}).raise_for_status()
    with web_server() as service:
        toolrail.run("egress", "allow", f"127.0.0.1:{service.port}")
        service.pages["/token"] = {"access_token": "k9x2m4p7Q1w8Z3r6T5y0"}
        fetch = step("http", url=f"{service.url}/token", headers={"x-api-key": "{{ secrets.CLIENT }}"})
        keep = step("store", action="set", key="k:a", value="{{ message.body.access_token }}", scope="pipeline")
        url = toolrail.deploy(shop(tool("keep", fetch, keep)))
        assert [do(url, "keep"), do(url, "get")] == [("***", False), ("***", True)]
    toolrail.deploy(shop() | {"slug": url.rpartition("/")[2]})
    toolrail.api.delete("secrets/CLIENT").raise_for_status()


def test_a_write_that_times_out_behind_a_lock_is_not_made_later(sqlite_store):
    count = step("store", action="increment", key="k:a", scope="pipeline")
    url = sqlite_store.deploy(shop(tool("hasty", count, timeoutMs=200)))
    with closing(sqlite3.connect(sqlite_store.folder / "data" / "toolrail.sqlite3", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert do(url, "hasty") == "timeout: The tool did not finish within 200 ms."
        assert do(url, "get") == (None, False)
    assert do(url, "increment", value=1) == (1, False)


EXPIRY_LIMITS_AND_ROTATION = """
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from runtime.document import limits
from runtime.outbound.stored_values import Owner, Request, StoreFailed
from runtime.store import values, vault
from runtime.store.models import Pipeline, StoredValue, ValueSpace

owner = Owner(Pipeline.objects.create(project_id=1, slug="s", draft="{}").pk, False, "")
def do(action, key, value=None, ttl=None):
    try:
        with transaction.atomic():
            outcome = (values.read if action == "get" else values.change)(Request(owner, action, key, value, ttl))
        return outcome.value, outcome.found
    except StoreFailed as failure:
        return str(failure)
def expire(key):
    StoredValue.objects.filter(key=key).update(expires_at=timezone.now())

do("increment", "a", 1, 60)
first = StoredValue.objects.get().expires_at
assert do("increment", "a", 1, 600) == (2, True) and StoredValue.objects.get().expires_at == first
expire("a")
assert do("get", "a") == (None, False) and do("add", "a", 5) == (5, False)
limits.STORED_VALUES = 2
do("set", "b", 1)
assert "is full" in do("set", "c", 1) and do("set", "b", 2) == (2, True)
expire("b")
assert do("set", "c", "private text") == ("private text", False)
expire("a")
values.sweep()
row, space = StoredValue.objects.get(), ValueSpace.objects.get()
assert (space.count, space.size) == (1, row.size) and "private" not in row.ciphertext
vault.rotate("n" * 40, False)
settings.SECRET_KEY = "n" * 40
assert do("get", "c") == ("private text", True) and StoredValue.objects.get().ciphertext != row.ciphertext
"""


def test_expiry_limits_and_rotation(tmp_path):
    site = Installation(tmp_path)
    site.admin_template.copy_to(tmp_path / "data")
    site.run("shell", "--no-imports", "--command", EXPIRY_LIMITS_AND_ROTATION)


@pytest.mark.parametrize(("own", "of_trigger"), [(20, 5000), (40, 1)])
def test_a_tools_timeout_replaces_the_triggers(own, of_trigger):
    error = failure(step("wait", ms=4000), timeoutMs=own, trigger={"timeoutMs": of_trigger})
    assert error.message == f"The tool did not finish within {own} ms."
