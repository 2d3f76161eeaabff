import gc
import shutil
import subprocess
from contextlib import closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

from builder.cli import OBJECTS_PER_COLLECTION
from tests.support.durations import SlowestFiles
from tests.support.fork_server import MODEL_LIBRARIES, ForkServer
from tests.support.installation import ROOT, AdminTemplate, Installation, inherited_environment
from tests.support.openid_provider import running_openid_provider
from tests.support.processes import require
from tests.support.services import running_mariadb, running_postgres, running_redis

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")

_SHARED_FOLDER = pytest.StashKey[str]()
DATABASES = ["sqlite", "postgresql"]
# Long files go first, so that no worker is left with one at the end. The browser's are over before the tests that
# put a server under load begin.
ORDER = [
    "test_packaging.py",
    "production/test_stopping_in_an_outage.py",  # It mostly waits, while the browser's need the processor.
    "browser/",
    "conformance/",
    "sql/",
    "steps/",
    "production/",
    "store/",
    "history/",
    "upgrade/",
]


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="Run the fault tests at their full length.")
    parser.addoption("--installed", metavar="COMMAND", help="Run the refund journey with this toolrail command.")


def pytest_configure(config):
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    if config.getoption("durations") is not None:
        config.pluginmanager.register(SlowestFiles(config.getoption("durations")))


def pytest_xdist_setupnodes(config):
    """The workers share one fork server and one template. The server does its imports while they collect."""
    folder = TemporaryDirectory(prefix="toolrail-tests-")
    config.add_cleanup(folder.cleanup)
    config.stash[_SHARED_FOLDER] = folder.name
    fork_server = ForkServer(Path(folder.name), ROOT, inherited_environment())
    fork_server.launch(*MODEL_LIBRARIES)
    config.add_cleanup(fork_server.close)


def pytest_configure_node(node):
    node.workerinput["shared_folder"] = node.config.stash[_SHARED_FOLDER]


def pytest_collection_modifyitems(items):
    def position(item):
        path = item.nodeid.removeprefix("tests/")
        return next((number for number, start in enumerate(ORDER) if path.startswith(start)), len(ORDER))

    items.sort(key=position)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # The modules and the tests stay to the end, so no collection needs to scan them again.


@pytest.fixture(scope="session", autouse=True)
def quick_starts(request):
    shared = getattr(request.config, "workerinput", {}).get("shared_folder")
    # Not under pytest's own folder, whose path can be too long for a socket.
    with nullcontext(shared) if shared else TemporaryDirectory(prefix="toolrail-tests-") as folder:
        Installation.admin_template = AdminTemplate(Path(folder))
        Installation.fork_server = ForkServer(Path(folder), ROOT, inherited_environment(), is_launched=bool(shared))
        with closing(Installation.fork_server):
            yield


@pytest.fixture(scope="session")
def soak(request):
    """True under `scripts/soak`. Only there are the faults of full length, and times asserted."""
    return request.config.getoption("soak")


@pytest.fixture
def node():
    """Runs Node.js in the folder that has the official TypeScript clients and the conformance suite."""
    program, folder = require(shutil.which("node"), "Node.js"), ROOT / "tests" / "conformance"
    require((folder / "node_modules").is_dir(), "the MCP conformance suite")
    return lambda *arguments: subprocess.run(
        [program, *arguments], cwd=folder, capture_output=True, text=True, timeout=300
    )


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def redis_url():
    with running_redis() as server:
        yield server.url


@pytest.fixture(scope="session")
def openid_provider():
    with running_openid_provider() as provider:
        yield provider


@pytest.fixture(scope="session")
def toolrail(tmp_path_factory):
    """A running server with an admin, shared by the tests that do not depend on the kind of database."""
    with Installation(tmp_path_factory.mktemp("toolrail")).serving_with_admin() as installation:
        yield installation


@pytest.fixture(scope="session")
def sqlite_store(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("store")).serving_with_admin() as installation:
        yield installation


@pytest.fixture(scope="session")
def postgresql_store(tmp_path_factory, postgres):
    with Installation(
        tmp_path_factory.mktemp("store"), DATABASE_URL=postgres.new_database()
    ).serving_with_admin() as installation:
        yield installation


@pytest.fixture(params=DATABASES)
def store(request):
    """The same, once on each database. Both keep running: pytest would restart one fixture at each change of param."""
    return request.getfixturevalue(f"{request.param}_store")


@pytest.fixture(params=DATABASES)
def fresh(request, tmp_path):
    """An installation that has never run, once on each database."""
    if request.param == "sqlite":
        return Installation(tmp_path)
    return Installation(tmp_path, DATABASE_URL=request.getfixturevalue("postgres").new_database())
