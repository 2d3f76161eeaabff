"""A backup holds a run that is waiting. The run then pays, and the backup is restored."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.approvals import Refund
from tests.support.documents import pipeline, step, tool
from tests.support.durable import approval
from tests.support.installation import Installation
from tests.support.processes import wait_until
from tests.support.upstream import web_server

NOTICED = "restored from a backup"


@pytest.fixture
def bank():
    with web_server() as server:
        server.pages["/pay"] = {}
        yield server


def leave_waiting(site, bank):
    pay = step("http", method="POST", url=f"{bank.url}/pay")
    document = pipeline(tool("refund", approval(title="{{ args.title }}", approvers=["admin"]), pay))
    with site.serving():
        site.api.put(f"egress/127.0.0.1:{bank.port}").raise_for_status()
        refund = Refund(site, site.deploy(document))
        wait_until(lambda: status_of(site, refund) == "waiting")
    refund.pipeline = f"pipelines/{document['slug']}"
    return refund


def status_of(site, refund):
    return site.api.get(f"runs/{refund.approval['runId']}").json()["status"]


def approve(site, refund):
    """Returns whether its pipeline is paused."""
    return site.api.post(f"approvals/{refund.id}/approve").raise_for_status().json()["paused"]


def the_database_alone(backup, data):
    """Into the same file, as `sqlite3 .restore` does."""
    with (
        closing(sqlite3.connect(backup / "toolrail.sqlite3")) as source,
        closing(sqlite3.connect(data / "toolrail.sqlite3")) as target,
    ):
        source.backup(target)


def over_the_folder(backup, data):
    shutil.copytree(backup, data, dirs_exist_ok=True)


def test_a_sqlite_backup_is_told_from_a_restart_however_it_is_put_back(tmp_path, bank):
    site, data, backup = Installation(tmp_path), tmp_path / "data", tmp_path / "backup"
    with site.admin_client(site.builder) as site.api:
        refund = leave_waiting(site, bank)
        shutil.copytree(data, backup)
        for file in data.glob("toolrail.sqlite3*"):  # as Kubernetes does to a volume at each start
            file.chmod(0o660)
        with site.serving():
            assert not approve(site, refund)
            assert not refund.result().get("isError")

        for put_back in (over_the_folder, the_database_alone):
            put_back(backup, data)
            assert NOTICED in site.run("var", "list").stderr, put_back
        shutil.rmtree(data)
        shutil.copytree(backup, data)
        with closing(sqlite3.connect(data / "toolrail.sqlite3")) as database:  # as in a dump that omits history
            database.executescript("DELETE FROM store_run; DELETE FROM store_rundetail")
        with site.serving():
            assert [run["id"] for run in site.api.get("runs?status=waiting").json()["results"]] == [
                refund.approval["runId"]
            ]
            assert approve(site, refund)
            site.api.post(f"runs/{refund.approval['runId']}/cancel").raise_for_status()
            site.api.post(f"{refund.pipeline}/resume").raise_for_status()
            wait_until(lambda: status_of(site, refund) == "cancelled")
    assert len(bank.requests) == 1


def test_a_postgresql_that_has_gone_back_is_noticed_by_the_data_folder_or_else_by_command(tmp_path, postgres, bank):
    site = Installation(tmp_path, DATABASE_URL=postgres.new_database(), TOOLRAIL_SECRET_KEY="k" * 40)
    server, _, name = site.environment["DATABASE_URL"].rpartition("/")
    with site.admin_client(site.builder) as site.api:
        refund = leave_waiting(site, bank)
        # Like a physical backup, and unlike a dump, this copies the database's files as they are.
        postgres.execute(f"CREATE DATABASE {name}_backup TEMPLATE {name}")
        postgres.execute(f"CREATE DATABASE {name}_other TEMPLATE {name}")
        with site.serving():
            assert not approve(site, refund)
            assert not refund.result().get("isError")

            postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")
            postgres.execute(f"ALTER DATABASE {name}_backup RENAME TO {name}")

            wait_until(lambda: site.api.post(f"approvals/{refund.id}/approve").is_success)
            site.wait_for_log(NOTICED)
            assert site.api.get(f"approvals/{refund.id}").json()["paused"]
    assert len(bank.requests) == 1

    elsewhere = {"DATABASE_URL": f"{server}/{name}_other", "TOOLRAIL_DATA_DIR": str(tmp_path / "new")}
    done = site.run("restored", **elsewhere)
    assert (done.stdout, NOTICED in done.stderr) == (f"{refund.pipeline.partition('/')[2]}: paused\n", True)


def test_the_command_names_a_database_in_which_it_found_nothing_since_that_may_be_the_wrong_one(tmp_path):
    assert str(tmp_path / "data" / "toolrail.sqlite3") in Installation(tmp_path).migrated().run("restored").stdout
