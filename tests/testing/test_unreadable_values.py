"""A test of a draft is refused while the stored values cannot be read, and that must lose nothing."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.support.documents import pipeline, tool
from tests.support.durable import ask
from tests.support.upstream import web_server
from tests.testing.test_recording_again import Saved
from tests.testing.test_waiting import ACCEPTED, DONE, paths, post, start


@pytest.fixture
def server():
    with web_server() as running:
        running.pages["/pay"] = lambda request: {"ok": True}
        yield running


def change_database(toolrail, statement):
    with closing(sqlite3.connect(toolrail.folder / "data" / "toolrail.sqlite3", timeout=30)) as database:
        database.execute(statement)


@contextmanager
def unreadable_values(toolrail):
    """The catalog's poll fails, while the queries of a request work."""
    change_database(toolrail, "ALTER TABLE store_changemarker RENAME TO out_of_reach")
    try:
        yield
    finally:
        change_database(toolrail, "ALTER TABLE out_of_reach RENAME TO store_changemarker")


def test_a_test_that_waits_takes_its_answer_once_the_values_can_be_read_again(toolrail, server):
    test = start(toolrail, post(server, "pay"), ask("q"), DONE)
    run = test()["id"]
    with unreadable_values(toolrail):
        assert "cannot use its database" in test(run=run, answers={"q": ACCEPTED})["detail"]
    assert test(run=run, answers={"q": ACCEPTED}).get("status") == "ok"
    assert paths(server) == ["/pay"]


def test_a_recording_is_kept_if_the_values_become_unreadable_during_its_write(toolrail, browser_of_admin, server):
    made = Saved(toolrail, browser_of_admin, pipeline(tool("t", post(server, "pay"), DONE)))
    made.change(post(server, "refund"), DONE)
    with ExitStack() as outage:
        server.pages["/refund"] = lambda request: outage.enter_context(unreadable_values(toolrail)) or {"ok": True}
        assert made.record(allowWrites=True).status_code == 200
    assert (made.verdict["passed"], paths(server)) == (True, ["/pay", "/refund"])
