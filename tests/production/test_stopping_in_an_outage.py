"""History that the database cannot take at a stop is kept on disk, and written later, once."""

import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import psycopg
import pytest

from tests.support.clients import call_tool
from tests.support.documents import ECHO, pipeline
from tests.support.installation import Installation
from tests.support.processes import wait_until
from tests.support.services import running_postgres


@pytest.fixture(scope="module")
def postgres():
    """Not the session's, whose other users would notice the outages."""
    with running_postgres() as server:
        yield server


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


@contextmanager
def frozen(postgres):
    """What was sent to it meanwhile is carried out afterwards."""
    (parent := psutil.Process(postgres.process.pid)).suspend()
    processes = [parent, *parent.children()]
    try:
        for process in processes:
            process.suspend()
        yield
    finally:
        for process in processes:
            process.resume()


class Replicas:
    """They share a data folder and a database."""

    def __init__(self, folder, postgres):
        self._folder, self.url = folder, postgres.new_database()
        self.kept = folder / "data" / "unwritten-history"
        self.new().migrated().run("apply", self.new().file(pipeline(ECHO, slug="p")))

    def new(self):
        return Installation(self._folder, DATABASE_URL=self.url)

    def counts(self):
        """Of the runs, their details, and the calls in the charts."""
        tallied = "SELECT coalesce(sum(calls), 0) FROM store_tally WHERE span = 86400"
        with psycopg.connect(self.url) as connection:
            queries = ("SELECT count(*) FROM store_run WHERE status = 'ok'", "SELECT count(*) FROM store_rundetail")
            return [connection.execute(query).fetchone()[0] for query in (*queries, tallied)]

    def wait_until_written(self):
        wait_until(lambda: not list(self.kept.glob("*.runs")), 60)


@pytest.fixture
def replicas(tmp_path, postgres):
    return Replicas(tmp_path, postgres)


def make_calls(replica, count):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: call_tool(f"{replica.external}/mcp/p", "echo").is_success, range(count)))


def call_and_stop(*replicas, calls=20):
    """Returns their exit statuses."""
    for replica in replicas:
        make_calls(replica, calls)
        replica.process.terminate()
    return [replica.process.wait(60) for replica in replicas]


@contextmanager
def under_both_servers(replicas):
    with ExitStack() as stack:
        yield [
            stack.enter_context(each) for each in (replicas.new().serving(), replicas.new().under_uvicorn("external"))
        ]


@pytest.mark.parametrize("outage", [stopped, frozen])
def test_runs_outlive_a_stop_while_postgresql_is_down(replicas, postgres, outage, soak):
    if outage is frozen and not soak:
        pytest.skip("The other outage is its short form.")
    with under_both_servers(replicas) as both, outage(postgres):
        # uvicorn always ends by raising the signal again.
        assert call_and_stop(*both) == [0, -signal.SIGTERM]
    files = list(replicas.kept.glob("*"))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (replicas.kept, *files)] == [0o700, 0o600, 0o600]
    copies = shutil.copytree(replicas.kept, replicas.kept.with_name("copies"))

    with replicas.new().serving() as later:
        replicas.wait_until_written()
        assert replicas.counts() == [40, 40, 40]
        # As if a process had written them and died before it deleted them, or two had read them at once.
        for copy in list(copies.iterdir()):
            copy.rename(replicas.kept / copy.name)
        replicas.wait_until_written()
        assert replicas.counts() == [40, 40, 40]
    assert "Traceback" not in both[0].log + both[1].log + later.log


def test_a_running_process_writes_what_another_left_and_all_that_is_whole_in_a_damaged_file(replicas, postgres):
    with replicas.new().serving() as leaving, replicas.new().serving() as staying:
        with stopped(postgres):
            # Or it could read the start of the file before the damage, and the rest after it.
            staying.process.send_signal(signal.SIGSTOP)
            call_and_stop(leaving)
            [file] = replicas.kept.iterdir()
            first, *others = file.read_bytes().splitlines(keepends=True)
            file.write_bytes(b"".join([first.replace(b"echo", b"ohce"), b"\xff\x00\n", first, *others, first[:90]]))
            staying.process.send_signal(signal.SIGCONT)
        replicas.wait_until_written()
        assert replicas.counts() == [20, 20, 20]
        assert str(file.with_suffix(".damaged")) in staying.wait_for_log("damaged")[0]
    with psycopg.connect(replicas.url) as connection:
        assert connection.execute("SELECT DISTINCT tool FROM store_run").fetchall() == [("echo",)]


def test_a_stop_that_can_keep_its_runs_nowhere_says_so_and_fails(replicas, postgres):
    replicas.kept.parent.mkdir(exist_ok=True)
    replicas.kept.touch()
    with under_both_servers(replicas) as both, stopped(postgres):
        assert call_and_stop(*both, calls=3) == [1, 1]
    for replica in both:
        assert "3 runs are lost" in replica.log
        assert str(replicas.kept) in replica.log
