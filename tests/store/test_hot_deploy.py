import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.clients import ERAS, call_tool, notification_stream, official_client, request_for, text_of
from tests.support.documents import ECHO, pipeline, schema, step, tool, transform
from tests.support.installation import Installation, plain_client
from tests.support.processes import free_port, wait_until


def versioned(slug, version, pause_ms=1):
    steps = [
        transform(version),
        step("log", text="began"),
        step("wait", ms=pause_ms),
        transform(f"{{{{ message }}}}={version}"),
    ]
    # The slower the deploys, the more calls are made meanwhile, and the rate limit is not what is tested.
    return pipeline(tool("t", *steps), slug=slug, rateLimitPerMinute=0)


def test_redeploys_under_continuous_calls_fail_no_call(store, soak):
    versions = range(51 if soak else 11)
    url = store.deploy(versioned("busy", 0))
    finished, answers = threading.Event(), []

    def keep_calling(era):
        with plain_client() as client:
            while not finished.is_set():
                answers.append(text_of(client.post(url, **request_for("tools/call", {"name": "t"}, era))))

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_calling, era) for era in ERAS * 2]
        try:
            for version in versions[1:]:
                store.deploy(versioned("busy", version))
                wait_until(lambda expected=f"{version}={version}": expected in answers)
        finally:
            finished.set()
    assert [caller.exception() for caller in callers] == [None] * 4
    assert set(answers) <= {f"{version}={version}" for version in versions}


def test_a_call_finishes_on_the_release_that_it_began_on(store):
    url = store.deploy(versioned("midway", 1, pause_ms=1500))
    with ThreadPoolExecutor() as pool:
        early = pool.submit(call_tool, url, "t")
        store.wait_for_log("midway run=")
        store.deploy(versioned("midway", 2))
        assert text_of(call_tool(url, "t")) == "2=2"
        assert text_of(early.result()) == "1=1"


@pytest.mark.parametrize("era", ERAS)
def test_listening_clients_are_told_of_each_change_to_the_list(store, era):
    document = pipeline(ECHO)
    with official_client(store.deploy(document), era) as client, client.listening() as wait_until_told:
        client.tools()
        for name in ("second", "third"):
            document["tools"].append(tool(name))
            store.deploy(document)
            wait_until_told()
            assert client.tools()[-1].name == name


@pytest.mark.parametrize("era", ERAS)
def test_a_stream_ends_when_its_pipeline_leaves_the_gateway(store, era):
    document = pipeline(ECHO)
    with notification_stream(store.deploy(document), era) as stream:
        assert stream.status_code == 200
        store.deploy(document | {"trigger": {"externalApi": False}, "tools": []})
        assert b"notifications/tools/list_changed" not in stream.read()


@pytest.mark.parametrize("bad", [schema(a="strng"), {"type": "string"}, schema(a={"$ref": "https://example.com/a"})])
def test_a_bad_schema_is_refused_and_the_live_release_keeps_serving(store, bad):
    document = pipeline(ECHO)
    url = store.deploy(document)
    document["tools"].append(tool("bad", inputSchema=bad))
    store.put(document)
    refused = store.api.post(f"pipelines/{document['slug']}/deploy")
    assert refused.status_code == 422
    assert refused.json()["problems"][0]["path"].startswith("tools[1].inputSchema")
    assert store.draft(document["slug"]) == document
    assert text_of(call_tool(url, "echo")) == "{}"


def test_a_variable_applies_without_a_redeploy(store):
    store.run("var", "set", "greeting", "olá")
    url = store.deploy(pipeline(tool("t", transform("{{ vars.greeting }}"))))
    assert text_of(call_tool(url, "t")) == "olá"
    store.run("var", "set", "greeting", "{{ hej }}")
    wait_until(lambda: text_of(call_tool(url, "t")) == "{{ hej }}")


@pytest.mark.parametrize("redis", ["up", "down"])
def test_a_deploy_reaches_a_separate_runtime_process(request, tmp_path, postgres, redis):
    redis_url = request.getfixturevalue("redis_url") if redis == "up" else f"redis://127.0.0.1:{free_port()}"
    shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_url, "TOOLRAIL_SECRET_KEY": "k" * 50}
    builder, runtime = Installation(tmp_path, **shared), Installation(tmp_path, **shared)
    with builder.serving_with_admin("--role", "builder"), runtime.serving("--role", "runtime"):
        builder.deploy(pipeline(ECHO, slug="far"))
        wait_until(lambda: call_tool(f"{runtime.external}/mcp/far", "echo").status_code == 200)
    assert ("were not notified" in builder.log) == (redis == "down")
    causes = [line for line in (builder.log + runtime.log).splitlines() if "poll" in line or "Redis does not" in line]
    assert all(redis_url.removeprefix("redis://") in line for line in causes)
    assert "Traceback" not in builder.log + runtime.log


def test_a_test_of_a_draft_sees_at_once_what_another_process_has_changed(tmp_path):
    builder, file = Installation(tmp_path, TOOLRAIL_SECRET_KEY="k" * 50), tmp_path / "data" / "toolrail.sqlite3"
    document = pipeline(tool("t", transform("{{ vars.rate }}")))
    with builder.serving_with_admin("--role", "builder"), closing(sqlite3.connect(file)) as database:
        builder.put(document).raise_for_status()
        builder.api.put("variables/rate", json={"value": "0"}).raise_for_status()
        # An import loads the catalog too, which must not keep the process from following changes.
        assert builder.api.post("mcp/tools", json={"connection": "none"}).status_code == 422
        for rate in "12345":
            with database:  # Directly, since a command takes about as long to end as the next poll takes to come.
                database.execute("UPDATE store_variable SET value = ?", [rate])
                database.execute("UPDATE store_changemarker SET value = ?", [uuid.uuid4().hex])
            tested = builder.api.post(f"pipelines/{document['slug']}/test", json={"tool": "t"}).json()
            assert tested["reply"]["content"][0]["text"] == rate

        # While the change cannot be read, a test must not go on with the value from before it.
        with database:
            database.execute("UPDATE store_variable SET value = '6'")
            database.execute("UPDATE store_changemarker SET value = ?", [uuid.uuid4().hex])
            database.execute("ALTER TABLE store_changemarker RENAME TO out_of_reach")
        refused = builder.api.post(f"pipelines/{document['slug']}/test", json={"tool": "t"})
        assert (refused.status_code, "cannot use its database" in refused.text) == (503, True)
        database.execute("ALTER TABLE out_of_reach RENAME TO store_changemarker")
        tested = builder.api.post(f"pipelines/{document['slug']}/test", json={"tool": "t"}).json()
        assert tested["reply"]["content"][0]["text"] == "6"


TESTERS_WAIT = """
import asyncio
from asgiref.sync import async_to_sync
from django.db import connection
from builder.host.services import get_services

async def main(catalog):
    with catalog._refreshing:
        testers = asyncio.gather(*(catalog.after_next_poll() for _ in range(40)))
        await asyncio.sleep(0.1)
        await asyncio.wait_for(asyncio.to_thread(print, "free"), 5)
    await testers

catalog = get_services().catalog
async_to_sync(main)(catalog)
connection.ensure_connection()
catalog.environment_of(1)
assert connection.connection is None, 'The poll may need it.'
"""


def test_testers_that_wait_for_the_database_hold_neither_a_thread_nor_a_connection(toolrail):
    assert "free" in toolrail.run("shell", "-c", f"exec({TESTERS_WAIT!r}, {{}})").stdout


TESTER_GIVES_UP = """
from builder.host.services import get_services
from runtime.store import live

catalog = get_services().catalog
catalog.refresh()
live._LOAD_SECONDS = 0.1
with catalog._refreshing:
    catalog.environment_of(1)
"""


def test_a_tester_gets_no_older_values_when_the_database_is_slow(toolrail):
    failed = toolrail.run("shell", "-c", f"exec({TESTER_GIVES_UP!r}, {{}})", check=False)
    assert "OperationalError: The database did not answer" in failed.stderr
