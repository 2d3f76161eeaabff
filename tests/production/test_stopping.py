"""SIGTERM, under both servers."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.clients import ERAS, call_tool, notification_stream, official_client, text_of
from tests.support.documents import ECHO, pipeline, step, tool, transform
from tests.support.history import stored_statuses
from tests.support.installation import Installation, plain_client
from tests.support.load import call_unread, read_rest
from tests.support.processes import is_listening, wait_until
from tests.support.topology import metric
from tests.support.upstream import web_server


@pytest.fixture
def upstream():
    """It holds each request to /slow until `may_answer` is set."""
    with web_server() as server:
        server.may_answer = threading.Event()
        server.pages["/slow"] = lambda _: server.may_answer.wait(60) and {"said": "at last"}
        yield server
        server.may_answer.set()


def installed(folder, upstream, **settings):
    toolrail = Installation(folder, TOOLRAIL_EGRESS_ALLOW="127.0.0.1", TOOLRAIL_STOP_GRACE_SECONDS="60", **settings)
    slow = tool("slow", step("http", url=f"{upstream.url}/slow"), transform("{{ message.body.said }}"))
    toolrail.migrated().run("apply", toolrail.file(pipeline(ECHO, slow, slug="p", internalApi=True)))
    return toolrail


def pipelines_in_each_worker(database_url):
    with psycopg.connect(database_url) as connection:
        return [len(releases) for (releases,) in connection.execute("SELECT releases FROM store_replica")]


@pytest.mark.parametrize("server", ["daphne", "uvicorn"])
def test_a_stop_reports_not_ready_finishes_the_calls_ends_the_streams_and_writes_history(tmp_path, upstream, server):
    toolrail = installed(tmp_path, upstream, TOOLRAIL_STOP_DELAY_SECONDS="60")
    url = f"{toolrail.external}/mcp/p"
    running = toolrail.serving() if server == "daphne" else toolrail.under_uvicorn("external")
    with running, plain_client(base_url=toolrail.external) as probe, ThreadPoolExecutor() as pool:
        assert probe.get("/readyz").json() == {"status": "ready"}
        calls = [pool.submit(call_tool, url, "slow", era=era) for era in ERAS]
        wait_until(lambda: len(upstream.requests) == 2)
        with notification_stream(url, ERAS[0]) as older, notification_stream(url, ERAS[1]) as newer:
            toolrail.process.terminate()
            wait_until(lambda: probe.get("/readyz").status_code == 503)
            assert probe.get("/healthz").status_code == 200
            assert text_of(call_tool(url, "echo")) == "{}"
            # A second signal cuts the delay short.
            toolrail.process.terminate()
            older.read(), newer.read()
        wait_until(lambda: not is_listening(toolrail.ports["external"]))
        upstream.may_answer.set()
        assert [text_of(call.result()) for call in calls] == ["at last"] * 2
        toolrail.process.wait(60)
    assert stored_statuses(toolrail) == ["ok"] * 3
    assert "Traceback" not in toolrail.log
    assert "POST /mcp/p" not in toolrail.log, "A URL can hold a secret, and no access log was asked for."


def test_a_stop_waits_for_a_reply_that_is_read_slowly(tmp_path, upstream):
    upstream.pages["/slow"] = lambda _: {"said": "x" * 9_000_000}
    toolrail = installed(tmp_path, upstream)
    with toolrail.serving(), call_unread(f"{toolrail.external}/mcp/p", "slow") as client:
        toolrail.process.terminate()
        time.sleep(4)  # longer than a stop waits for an idle connection
        assert read_rest(client).count(b"x") >= 9_000_000
        assert toolrail.process.wait(60) == 0


def test_a_call_that_outlasts_the_grace_is_recorded_as_interrupted(tmp_path, upstream):
    toolrail = installed(tmp_path, upstream)
    toolrail.environment["TOOLRAIL_STOP_GRACE_SECONDS"] = "1"
    with toolrail.serving(), ThreadPoolExecutor() as pool:
        pool.submit(call_tool, f"{toolrail.external}/mcp/p", "slow")
        wait_until(lambda: upstream.requests)
        toolrail.process.terminate()
        assert toolrail.process.wait(60) == 0
    assert stored_statuses(toolrail) == ["interrupted"]
    assert "Interrupting 1 calls" in toolrail.log


def test_both_gateways_run_under_uvicorn_with_several_workers(tmp_path, postgres, redis_url):
    (shared_metrics := tmp_path / "metrics").mkdir()
    settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_url, "TOOLRAIL_SECRET_KEY": "k" * 64}
    outer, inner = (Installation(tmp_path, PROMETHEUS_MULTIPROC_DIR=str(shared_metrics), **settings) for _ in range(2))
    # On an empty database, which the workers race to migrate.
    with outer.under_uvicorn("external", workers=2), inner.under_uvicorn("internal", workers=2):
        documents = [pipeline(ECHO, slug="outer"), pipeline(ECHO, slug="inner", externalApi=False, internalApi=True)]
        outer.run("apply", *map(outer.file, documents))
        # The gauge alone would not do: it shows a new pipeline as soon as the first worker has it.
        wait_until(lambda: pipelines_in_each_worker(settings["DATABASE_URL"]) == [2] * 4)
        wait_until(lambda: metric(inner, "toolrail_release") == 2 and len(list(shared_metrics.glob("*livemin*"))) >= 4)
        for era in ERAS:
            for url in (f"{outer.external}/mcp/outer", f"{inner.internal}/mcp/inner"):
                with official_client(url, era) as client:
                    assert client.text("echo") == "{}"
        assert call_tool(f"{outer.external}/mcp/inner", "echo").status_code == 404
        assert call_tool(f"{outer.external}/mcp/outer", "echo", {"a": "x" * 6_000_000}).status_code == 413
        wait_until(lambda: metric(inner, "toolrail_calls_total", status="ok") == 4)

        # The gauges of workers that have ended must not hold the figure back.
        outer.process.terminate()
        outer.process.wait(60)
        inner.run("apply", inner.file(documents[1] | {"tools": [ECHO, tool("second")]}))
        wait_until(lambda: metric(inner, "toolrail_release", pipeline="inner") == 2)
    assert "Traceback" not in outer.log + inner.log
