import ast
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.conftest import DATABASES
from tests.support.clients import call_tool, text_of
from tests.support.documents import pipeline, schema, step, tool
from tests.support.history import runs_of
from tests.support.installation import ROOT, Installation
from tests.support.processes import wait_until
from tests.support.upstream import never_answering, web_server

_SOURCE = ast.parse(Path(__file__).with_name("keeper_scenarios.py").read_text())
SCENARIOS = [node.name for node in _SOURCE.body if isinstance(node, ast.AsyncFunctionDef)]


@pytest.fixture(scope="module", params=DATABASES)
def failures(request, tmp_path_factory):
    """All the scenarios share one process, which takes longer to start than they do to run."""
    database = {"DATABASE_URL": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    installation = Installation(tmp_path_factory.mktemp("a keeper 100%"), **database)
    installation.admin_client(installation.builder).close()
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.durable.keeper_scenarios import main"
    done = installation.run("shell", "--no-imports", "-c", f"{code}; main({SCENARIOS})")
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_keeper_of_runs(failures, scenario):
    assert failures[scenario] is None, failures[scenario]


def test_a_killed_process_goes_on_after_its_restart_and_repeats_no_write(tmp_path):
    # Far longer than the test may take, so the restart must find for itself that the old process has ended.
    installation = Installation(tmp_path, TOOLRAIL_TAKEOVER_SECONDS="3600")
    with web_server() as bank, installation.admin_client(installation.builder) as installation.api:
        bank.pages = {"/reserve": {}, "/pay": never_answering}
        payments = [step("http", method="POST", url=f"{bank.url}{path}") for path in bank.pages]
        document = pipeline(tool("t", *payments, inputSchema=schema(order="integer"), idempotencyKey="args"))
        with installation.serving(), ThreadPoolExecutor() as threads:
            installation.run("egress", "allow", f"127.0.0.1:{bank.port}")
            url = installation.deploy(document)
            threads.submit(call_tool, url, "t", {"order": 1})
            wait_until(lambda: len(bank.requests) == 2)
            assert not list((tmp_path / "data").glob("*-queue")), "A tool that never waits needs no queue."
            installation.process.kill()
        with installation.serving():
            assert "The outcome is unknown" in text_of(call_tool(url, "t", {"order": 1}))
            assert [run["status"] for run in runs_of(installation, document)] == ["error"]
        assert [request.path for request in bank.requests] == ["/reserve", "/pay"]
