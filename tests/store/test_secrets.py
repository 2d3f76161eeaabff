import hashlib
import sqlite3
from contextlib import closing

import psycopg

from tests.support.clients import call_tool, text_of
from tests.support.documents import pipeline, tool, transform
from tests.support.installation import plain_client
from tests.support.processes import wait_until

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
    fresh.run("secret", "set", "api", stdin=b"plain-value")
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
