"""A real Toolrail installation: its commands, its server process and its API."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import httpx2
from filelock import FileLock

from tests.support.processes import free_port, stop, wait_until
from tests.support.services import is_empty_postgres, postgres_programs

ROOT = Path(__file__).resolve().parents[2]
PASSWORD = "correct horse battery"
UVICORN = ("-m", "uvicorn", "--no-access-log", "--no-proxy-headers")
MANAGE_PY = (sys.executable, ROOT / "manage.py")


def inherited_environment():
    ours = ("TOOLRAIL_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {"PYTHONFAULTHANDLER": "1"}


class Installation:
    # Set for a run of the tests. Benchmarks, and a test that gives its own `command`, start each process afresh.
    fork_server = None
    admin_template = None

    def __init__(self, folder, command=None, **settings):
        self.folder = folder
        self._command = command
        self.ports = {name: free_port() for name in ("builder", "external", "internal")}
        self.builder, self.external, self.internal = (f"http://127.0.0.1:{port}" for port in self.ports.values())
        self.environment = {
            **inherited_environment(),
            **{f"TOOLRAIL_{name.upper()}_BIND": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            "TOOLRAIL_DATA_DIR": str(folder / "data"),
            "TOOLRAIL_STOP_DELAY_SECONDS": "0",
            "TOOLRAIL_STOP_GRACE_SECONDS": "0",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            **settings,
        }
        self._log_file = folder / f"serve-{self.ports['builder']}.log"
        self.api = None
        self.admin_cookies = None  # of a login that browser tests share

    @property
    def log(self):
        return self._log_file.read_text()

    def run(self, *arguments, check=True, stdin=b"", **settings):
        with TemporaryFile() as given, TemporaryFile() as stdout, TemporaryFile() as stderr:
            given.write(stdin)
            given.seek(0)
            process = self._start(arguments, self.environment | settings, given, stdout, stderr)
            try:
                process.wait(120)
            finally:
                process.kill()
            done = subprocess.CompletedProcess(arguments, process.returncode, _text_of(stdout), _text_of(stderr))
        assert not check or done.returncode == 0, done.stderr
        return done

    def _start(self, arguments, environment, stdin, stdout, stderr):
        arguments = [str(each) for each in arguments]
        if not self._command and self.fork_server and self.fork_server.can_start(environment):
            return self.fork_server.start(arguments, environment, self.folder, stdin, stdout, stderr)
        command = [*(self._command or MANAGE_PY), *arguments]
        return subprocess.Popen(command, env=environment, cwd=self.folder, stdin=stdin, stdout=stdout, stderr=stderr)

    def file(self, document):
        path = self.folder / f"{uuid.uuid4().hex}.json"
        path.write_text(json.dumps(document))
        return path

    def launch(self, log_file, *arguments):
        with TemporaryFile() as nothing, log_file.open("w") as log:
            return self._start(arguments, self.environment, nothing, log, log)

    def launch_server(self, *options):
        self.process = self.launch(self._log_file, "serve", *options)

    def wait_for_start(self, greeting="Toolrail is running", times=1):
        wait_until(lambda: self.log.count(greeting) >= times or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.log

    @contextmanager
    def serving(self, *options):
        self.launch_server(*options)
        try:
            self.wait_for_start()
            yield self
        finally:
            stop(self.process)

    @contextmanager
    def under_uvicorn(self, gateway, workers=1):
        options = [f"builder.asgi:{gateway}", f"--port={self.ports[gateway]}", f"--workers={workers}"]
        with self._log_file.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, *UVICORN, *options], env=self.environment, cwd=ROOT, stdout=log, stderr=log
            )
        try:
            self.wait_for_start("Application startup complete", workers)
            self.wait_for_start("Uvicorn running")
            yield self
        finally:
            stop(self.process)

    def create_admin(self):
        """Returns an API token of theirs."""
        self.run("createsuperuser", "--noinput", "--username", "admin")
        return self.run("token", "create", "admin").stdout.strip()

    def migrated(self):
        """For a test that is not about the first start, whose migrations take seconds. It has an admin too."""
        self._admin_token()
        return self

    def admin_client(self, url):
        return plain_client(base_url=f"{url}/api/v1/", headers={"Authorization": f"Bearer {self._admin_token()}"})

    def _admin_token(self):
        data, database = self.folder / "data", self.environment.get("DATABASE_URL")
        may_copy = self.admin_template and not self._command
        if may_copy and database is None and self.environment["TOOLRAIL_DATA_DIR"] == str(data) and not data.exists():
            return self.admin_template.copy_to(data)
        if may_copy and database and is_empty_postgres(database):
            return self.admin_template.fill_postgres(self)
        return self.create_admin()

    @contextmanager
    def serving_with_admin(self, *options):
        with self.admin_client(self.builder) as self.api, self.serving(*options):
            yield self

    def put(self, document):
        path = f"pipelines/{document['slug']}"
        etag = self.api.head(path).headers.get("etag")
        return self.api.put(path, json=document, headers={"If-Match": etag} if etag else {})

    def draft(self, slug):
        return self.api.get(f"pipelines/{slug}").json()

    def deploy(self, document):
        """Returns the pipeline's external URL."""
        stored = self.put(document)
        assert stored.is_success, stored.text
        deployed = self.api.post(f"pipelines/{document['slug']}/deploy", params={"allowWeakerSafeguards": True})
        assert deployed.is_success, deployed.text
        return f"{self.external}/mcp/{document['slug']}"

    def key_for(self, *documents, name=None, **options):
        sent = {"name": name or uuid.uuid4().hex, "pipelines": [document["slug"] for document in documents], **options}
        return self.api.post("keys", json=sent).raise_for_status().json()["key"]

    def add_person(self, role):
        username = f"{role}-{uuid.uuid4().hex[:8]}"
        self.api.post("people", json={"username": username, "password": PASSWORD, "role": role}).raise_for_status()
        return username

    def wait_for_log(self, text):
        """Only whole lines, since the last one may be half written."""
        return wait_until(lambda: [line for line in self.log.split("\n")[:-1] if text in line])


class AdminTemplate:
    """A migrated database with an admin, made once and copied. Several processes may share the folder."""

    def __init__(self, folder):
        self._folder = folder

    def copy_to(self, data_folder):
        """Returns the admin's API token."""
        token = self._folder / "sqlite-token"
        with FileLock(f"{token}.lock"):
            if not token.exists():
                token.write_text(Installation(self._folder).create_admin())
        shutil.copytree(self._folder / "data", data_folder)
        return token.read_text()

    def fill_postgres(self, installation):
        """Returns the admin's API token. The first database is migrated, and the others get its dump."""
        url, dump, programs = installation.environment["DATABASE_URL"], self._folder / "dump.sql", postgres_programs()
        token = self._folder / "postgres-token"
        with FileLock(f"{token}.lock"):
            if not token.exists():
                made = installation.create_admin()
                subprocess.run([programs / "pg_dump", "--no-owner", f"--file={dump}", url], check=True)
                token.write_text(made)
                return made
        restore = [programs / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction"]
        subprocess.run([*restore, f"--file={dump}", url], check=True, stdout=subprocess.DEVNULL)
        return token.read_text()


def plain_client(**options):
    # Loading the certificate store takes longer than most requests, and nothing here uses TLS.
    return httpx2.Client(trust_env=False, verify=False, timeout=60, **options)


def _text_of(file):
    file.seek(0)
    return file.read().decode()
