import ast
import json
from pathlib import Path

import pytest

from tests.conftest import DATABASES
from tests.support.installation import ROOT, Installation

_SOURCE = ast.parse(Path(__file__).with_name("keeper_scenarios.py").read_text())
SCENARIOS = [node.name for node in _SOURCE.body if isinstance(node, ast.AsyncFunctionDef)]


@pytest.fixture(scope="module", params=DATABASES)
def failures(request, tmp_path_factory):
    """All the scenarios share one process, which takes longer to start than they do to run."""
    database = {"DATABASE_URL": request.getfixturevalue("postgres").new_database()} if request.param != "sqlite" else {}
    installation = Installation(tmp_path_factory.mktemp("keeper"), **database)
    installation.admin_client(installation.builder).close()
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.durable.keeper_scenarios import main"
    done = installation.run("shell", "--no-imports", "-c", f"{code}; main({SCENARIOS})")
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_keeper_of_runs(failures, scenario):
    assert failures[scenario] is None, failures[scenario]
