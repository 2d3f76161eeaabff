import hashlib
import os
import sqlite3
import subprocess
from contextlib import closing

import psycopg

from tests.support.clients import call_tool, message_of, text_of
from tests.support.documents import pipeline, step, tool, transform
from tests.support.identity import bearer
from tests.support.installation import MANAGE_PY, Installation, plain_client
from tests.support.processes import wait_until
from tests.support.web import submit, visitor

OLD_KEY, NEW_KEY = "o" * 40, "n" * 40


def hashing(name, slug=None):
    return pipeline(tool("t", transform(f"{{{{ sha256(secrets.{name}) }}}} {{{{ secrets.{name} }}}}")), slug=slug)


def answer_for(value):
    return f"{hashlib.sha256(value.encode()).hexdigest()} ***"


def stored_secrets(installation):
    url = installation.environment.get("DATABASE_URL")
    with closing(
        psycopg.connect(url) if url else sqlite3.connect(installation.folder / "data/toolrail.sqlite3")
    ) as database:
        return [database.execute(f"SELECT * FROM store_{table}").fetchall() for table in ("secret", "keyring")]


def test_leaving_the_prompt_with_ctrl_d_is_said_in_one_line_and_stores_nothing(toolrail):
    keyboard, terminal = os.openpty()
    command = [*MANAGE_PY, "secret", "set", "never_typed"]
    # In a session of its own, or it would ask on the terminal that runs these tests.
    settings = {"env": toolrail.environment, "cwd": toolrail.folder, "start_new_session": True}
    with (
        os.fdopen(keyboard, "wb", buffering=0) as keys,
        os.fdopen(terminal, "rb") as stdin,
        subprocess.Popen(command, stdin=stdin, stderr=subprocess.PIPE, **settings) as process,
    ):
        said = b""
        while not said.endswith(b"Value: ") and (more := process.stderr.read1()):
            said += more
        keys.write(b"\x04")
        [line] = process.stderr.read().decode().strip().splitlines()
    assert (process.returncode, line.endswith("Cancelled, as no answer was given.")) == (1, True)
    assert "never_typed" not in toolrail.api.get("secrets").text


def test_a_secret_is_needed_to_deploy_changes_live_and_cannot_be_deleted_while_in_use(store):
    document = hashing("billing")
    store.put(document)
    assert "The secret billing is not set." in store.api.post(f"pipelines/{document['slug']}/deploy").text
    store.run("secret", "set", "billing", stdin="\ufeffpäss word\r\n".encode())
    url = store.deploy(document)
    assert text_of(call_tool(url, "t")) == answer_for("päss word")
    store.run("secret", "set", "billing", stdin=b"second")
    wait_until(lambda: text_of(call_tool(url, "t")) == answer_for("second"))

    listed = store.api.get("secrets").json()["results"]
    assert {"name": "billing", "uses": [{"pipeline": document["slug"], "block": "t", "live": True}]} in listed
    assert "live release" in store.api.delete("secrets/billing").json()["detail"]
    assert text_of(call_tool(url, "t")) == answer_for("second")
    store.api.delete(f"pipelines/{document['slug']}")
    assert store.api.delete("secrets/billing").status_code == 204


def test_the_wrong_key_destroys_nothing_and_a_rotation_keeps_everything(fresh):
    fresh.environment["TOOLRAIL_SECRET_KEY"] = OLD_KEY
    fresh.migrated().run("secret", "set", "api", stdin=b"plain-value")
    fresh.run("apply", fresh.file(hashing("api", "s")))
    before = stored_secrets(fresh)
    assert "plain-value" not in repr(before)

    def serves():
        with fresh.serving(), plain_client() as client:
            assert text_of(call_tool(f"{fresh.external}/mcp/s", "t")) == answer_for("plain-value")
            return client.get(f"{fresh.external}/.well-known/jwks.json").json()

    for command in ("serve", "secret set api", "secret rotate-key"):
        refused = fresh.run(*command.split(), stdin=b"x" * 40, check=False, TOOLRAIL_SECRET_KEY=NEW_KEY)
        [cause] = refused.stderr.splitlines()
        assert (refused.returncode, "TOOLRAIL_SECRET_KEY is not the key" in cause) == (1, True)
    assert stored_secrets(fresh) == before
    signing_keys = serves()

    fresh.run("secret", "rotate-key", stdin=f"{NEW_KEY}\n".encode())
    assert fresh.run("serve", check=False).returncode == 1
    fresh.environment["TOOLRAIL_SECRET_KEY"] = NEW_KEY
    assert serves() == signing_keys
    fresh.run("secret", "rotate-key", "--new-signing-key", stdin=NEW_KEY.encode())
    assert serves() != signing_keys


def test_a_rotation_replaces_the_key_file_and_takes_full_effect_at_the_restart(fresh):
    file = fresh.folder / "data/secret-key"
    with fresh.serving_with_admin(), visitor(fresh, "admin") as browser:
        fresh.run("secret", "set", "api", stdin=b"plain-value")
        guarded = hashing("api") | {"trigger": {"tokenJwt": True}}
        url = fresh.deploy(guarded)
        login = fresh.deploy(pipeline(tool("t", step("generateJwt", audience=[guarded["slug"]]))))

        def sign_in():
            return bearer(message_of(call_tool(login, "t"))["result"]["structuredContent"]["jwt"])

        before = sign_in()
        said = fresh.run("secret", "rotate-key", "--new-signing-key", stdin=NEW_KEY.encode()).stdout
        assert f"The new key is in {file}" in said
        assert "old signing key until it restarts" in said
        assert (file.read_text(), file.stat().st_mode & 0o777) == (f"{NEW_KEY}\n", 0o600)
        fresh.wait_for_log("has been rotated")

        by_api = fresh.api.put("secrets/api", json={"value": "changed"})
        by_page = submit(browser, "/secrets/set", name="api", value="changed")
        assert (by_api.status_code, by_page.status_code) == (400, 422)
        assert all("restart Toolrail with the new one" in refused.text for refused in (by_api, by_page))
        between = sign_in()
        assert [call_tool(url, "t", headers=old).status_code for old in (before, between)] == [200, 200]
    with fresh.serving():
        assert [call_tool(url, "t", headers=old).status_code for old in (before, between)] == [401, 401]
        latest = sign_in()
        assert text_of(call_tool(url, "t", headers=latest)) == answer_for("plain-value")
        said = fresh.run("secret", "rotate-key", "--new-signing-key", stdin=NEW_KEY.encode()).stdout
        assert "nothing needs a restart" in said
        wait_until(lambda: call_tool(url, "t", headers=latest).status_code == 401)


def test_a_rotation_that_cannot_store_its_key_changes_nothing(tmp_path):
    site = Installation(tmp_path)
    site.migrated().run("secret", "set", "api", stdin=b"plain-value")
    before = stored_secrets(site), (tmp_path / "data/secret-key").read_text()
    (tmp_path / "data/secret-key.new").mkdir()
    assert "Cannot write" in site.run("secret", "rotate-key", stdin=NEW_KEY.encode(), check=False).stderr
    assert (stored_secrets(site), (tmp_path / "data/secret-key").read_text()) == before


def test_no_key_is_made_up_for_a_database_that_has_one(fresh):
    fresh.migrated().run("secret", "set", "api", stdin=b"plain-value", TOOLRAIL_SECRET_KEY=OLD_KEY)
    for command in ("serve", "secret set api"):
        refused = fresh.run(*command.split(), stdin=b"changed", check=False)
        [cause] = refused.stderr.splitlines()
        assert (refused.returncode, "is missing. Set TOOLRAIL_SECRET_KEY" in cause) == (1, True)
    assert not (fresh.folder / "data/secret-key").exists()


def test_a_short_key_is_a_warning_until_it_is_rotated(tmp_path):
    site = Installation(tmp_path, TOOLRAIL_SECRET_KEY="changeme")
    with site.serving():
        assert "TOOLRAIL_SECRET_KEY has fewer than 32 characters" in site.log
    assert site.run("secret", "rotate-key", stdin=NEW_KEY.encode()).stderr == ""
    assert site.run("secret", "list", TOOLRAIL_SECRET_KEY=NEW_KEY).stderr == ""
    assert not (tmp_path / "data/secret-key").exists()
