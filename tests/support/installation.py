"""A real Toolrail installation: its commands, its server process and its API."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.support.processes import free_port, stop, wait_until

ROOT = Path(__file__).resolve().parents[2]
PASSWORD = "correct horse battery"
UVICORN = ("-m", "uvicorn", "--no-access-log", "--no-proxy-headers")


class Installation:
    def __init__(self, folder, command=(sys.executable, ROOT / "manage.py"), **settings):
        self.folder = folder
        self._command = command
        self.ports = {name: free_port() for name in ("builder", "external", "internal")}
        self.builder, self.external, self.internal = (f"http://127.0.0.1:{port}" for port in self.ports.values())
        ours = ("TOOLRAIL_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
            **{f"TOOLRAIL_{name.upper()}_BIND": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            "TOOLRAIL_DATA_DIR": str(folder / "data"),
            "TOOLRAIL_STOP_DELAY_SECONDS": "0",
            "TOOLRAIL_STOP_GRACE_SECONDS": "0",
            "PYTHONFAULTHANDLER": "1",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            **settings,
        }
        self._log_file = folder / f"serve-{self.ports['builder']}.log"
        self.api = None

    @property
    def log(self):
        return self._log_file.read_text()

    def run(self, *arguments, check=True, stdin=b"", **settings):
        command = [*self._command, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.environment | settings, cwd=self.folder, input=stdin, capture_output=True, timeout=120
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert not check or done.returncode == 0, done.stderr
        return done

    def file(self, document):
        path = self.folder / f"{uuid.uuid4().hex}.json"
        path.write_text(json.dumps(document))
        return path

    def launch(self, *command, folder=None):
        with self._log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, env=self.environment, cwd=folder or self.folder, stdout=log, stderr=log
            )

    def launch_server(self, *options):
        self.launch(*self._command, "serve", *options)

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
        self.launch(sys.executable, *UVICORN, *options, folder=ROOT)
        try:
            self.wait_for_start("Application startup complete", workers)
            self.wait_for_start("Uvicorn running")
            yield self
        finally:
            stop(self.process)

    def admin_client(self, url):
        self.run("createsuperuser", "--noinput", "--username", "admin")
        headers = {"Authorization": f"Bearer {self.run('token', 'create', 'admin').stdout.strip()}"}
        return plain_client(base_url=f"{url}/api/v1/", headers=headers)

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
        deployed = self.api.post(f"pipelines/{document['slug']}/deploy")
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
        return wait_until(lambda: [line for line in self.log.splitlines() if text in line])


def plain_client(**options):
    # Loading the certificate store takes longer than most requests, and nothing here uses TLS.
    return httpx2.Client(trust_env=False, verify=False, timeout=60, **options)
