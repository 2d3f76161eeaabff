import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import pytest

from runtime.document.shape import write_document
from tests.support.clients import call_tool, text_of
from tests.support.documents import ECHO, pipeline, tool, transform
from tests.support.installation import ROOT, Installation
from tests.support.processes import free_port, wait_until
from tests.support.web import visitor


def cause_of(done):
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    return line


def test_commands_started_together_create_the_database_and_export_gives_the_same_bytes(fresh):
    documents = [pipeline(ECHO, serverName="Café") for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        applied = list(pool.map(lambda document: fresh.run("apply", fresh.file(document)), documents))
    slug = documents[0]["slug"]
    assert applied[0].stdout == f"{slug}: deployed, release 1\n"
    exported = fresh.run("export", slug, LC_ALL="C", PYTHONUTF8="0").stdout
    assert exported == write_document(documents[0])
    (fresh.folder / "again.json").write_text(exported)
    assert fresh.run("apply", "again.json").stdout == f"{slug}: unchanged, release 1\n"


def test_apply_reaches_a_running_server_and_needs_force_to_overwrite_a_draft(store):
    document = pipeline(tool("t", transform("edited")))
    store.put(document)
    file = store.file(pipeline(tool("t", transform("from the file")), slug=document["slug"]))
    assert "--force" in cause_of(store.run("apply", file, check=False))
    assert store.draft(document["slug"]) == document
    store.run("apply", file, "--force")
    url = f"{store.external}/mcp/{document['slug']}"
    wait_until(lambda: call_tool(url, "t").status_code == 200)
    assert text_of(call_tool(url, "t")) == "from the file"


def test_apply_deploys_all_its_files_or_none(store):
    good, bad = pipeline(ECHO), pipeline(tool("t", transform("{{ vars.unset }}")))
    cause = cause_of(store.run("apply", store.file(good), store.file(bad), check=False))
    assert "tools[0].flows.onProcess[0].with.value: The variable unset is not set." in cause
    assert store.api.get(f"pipelines/{good['slug']}").status_code == 404


def test_lint_needs_no_database_and_reports_each_problem(tmp_path):
    toolrail = Installation(tmp_path)
    examples = sorted((ROOT / "examples").glob("*.json"))
    piped = toolrail.file(pipeline(tool("t", transform("{{ vars.unset }} {{ size(message) / 2 }}")))).read_bytes()
    passed = toolrail.run("lint", *examples, "-", stdin=piped)
    assert passed.stdout.count(": ok\n") == len(examples) + 1
    assert [line for line in passed.stdout.splitlines() if ": note: " in line] == [
        "-: note: tools[0].flows.onProcess[0].with.value: size(message) / 2 keeps any fraction. "
        "For a whole number, write div(size(message), 2)"
    ]
    failed = toolrail.run(
        "lint", toolrail.file(pipeline(tool("t", transform("{{ 1 + }}")))), "absent.json", check=False
    )
    assert "onProcess[0].with.value" in cause_of(failed)
    assert "absent.json: error: Cannot read the file" in failed.stdout
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("command", "settings", "cause"),
    [
        ("export nothing", {}, "There is no pipeline nothing."),
        ("token create nobody", {}, "There is no user nobody."),
        ("createsuperuser", {}, "toolrail user create USERNAME --role admin"),
        ("var set 1x value", {}, "A name is"),
        ("serve --role runtime", {}, "needs TOOLRAIL_SECRET_KEY"),
        ("serve", {"TOOLRAIL_EXTERNAL_BIND": "8001"}, "TOOLRAIL_EXTERNAL_BIND must be host:port"),
        ("export a", {"DATABASE_URL": "mysql://localhost/db"}, "DATABASE_URL must look like"),
        ("export a", {"DATABASE_URL": "postgres://u@127.0.0.1:FREE/db"}, "Connection refused"),
    ],
)
def test_a_command_fails_with_a_one_line_cause(tmp_path, command, settings, cause):
    settings = {name: value.replace("FREE", str(free_port())) for name, value in settings.items()}
    assert cause in cause_of(Installation(tmp_path, **settings).run(*command.split(), check=False))


def test_serve_says_when_a_port_is_taken(tmp_path):
    toolrail = Installation(tmp_path).migrated()
    with socket.create_server(("127.0.0.1", toolrail.ports["external"])):
        assert "Address already in use" in cause_of(toolrail.run("serve", check=False))


def test_serve_stops_while_pages_are_being_drawn(tmp_path):
    drawn = []

    def keep_asking(client):
        with suppress(httpx2.TransportError):
            while True:
                drawn.append(client.get("/pipelines/large").status_code)

    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        with Installation(tmp_path).serving_with_admin() as toolrail:
            toolrail.put(pipeline(*(tool(f"t{number}", transform(1)) for number in range(300)), slug="large"))
            client = stack.enter_context(visitor(toolrail, "admin"))
            for _ in range(4):
                pool.submit(keep_asking, client)
            wait_until(lambda: drawn.count(200) > 8)
        assert toolrail.process.returncode == 0


def test_the_help_of_createsuperuser_has_only_flags_that_concern_toolrail(toolrail):
    flags = re.findall(r"(?m)^  (--[\w-]+)", toolrail.run("createsuperuser", "--help").stdout)
    assert flags == ["--username", "--noinput", "--email"]
