"""What docker-compose.yml runs, as processes on loopback behind the same nginx configuration."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

import psycopg
from prometheus_client.parser import text_string_to_metric_families

from tests.support.installation import ROOT, Installation, plain_client
from tests.support.processes import free_port, is_listening, require, stop, wait_until
from tests.support.services import running_postgres, running_redis


def metric(installation, name, **labels):
    """The sum of the samples that have those labels."""
    with plain_client() as client:
        families = text_string_to_metric_families(
            client.get(f"{installation.internal}/metrics").raise_for_status().text
        )
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Topology:
    def __init__(self, folder, postgres, redis, **extra_settings):
        self.postgres, self.redis, self.database_url = postgres, redis, postgres.new_database()
        self.ports = {name: free_port() for name in ("builder", "external", "internal")}
        self.builder_url, self.external, self.internal = (f"http://127.0.0.1:{port}" for port in self.ports.values())
        settings = {
            "DATABASE_URL": self.database_url,
            "REDIS_URL": redis.url,
            "TOOLRAIL_SECRET_KEY": "k" * 64,
            "TOOLRAIL_BUILDER_URL": self.builder_url,
            "TOOLRAIL_EXTERNAL_URL": self.external,
            "TOOLRAIL_INTERNAL_URL": self.internal,
            "TOOLRAIL_TRUSTED_PROXIES": "127.0.0.1",
            "TOOLRAIL_EGRESS_ALLOW": "127.0.0.1",
            "TOOLRAIL_LOG_FORMAT": "json",
            # Empty is the default.
            "TOOLRAIL_STOP_DELAY_SECONDS": "",
            "TOOLRAIL_STOP_GRACE_SECONDS": "",
        }
        self.builder, *self.replicas = (Installation(folder, **settings | extra_settings) for _ in range(3))

    def launch(self, member):
        member.launch_server("--role", "builder" if member is self.builder else "runtime")

    def start(self, member):
        self.launch(member)
        member.wait_for_start()

    def deploy(self, document):
        """Returns its URL behind nginx, once both replicas serve it."""
        self.builder.deploy(document)
        self.wait_for_replicas(document["slug"])
        return f"{self.external}/mcp/{document['slug']}"

    def states(self, slug):
        return [replica["state"] for replica in self.builder.api.get(f"pipelines/{slug}/replicas").json()["results"]]

    def wait_for_replicas(self, slug):
        live = self.builder.api.get(f"pipelines/{slug}/releases").json()["results"][0]["number"]
        wait_until(lambda: all(metric(each, "toolrail_release", pipeline=slug) == live for each in self.replicas))

    def connection(self):
        return psycopg.connect(self.database_url)

    def rows(self, query, *parameters):
        with self.connection() as connection:
            return connection.execute(query, parameters).fetchall()

    def nginx_settings(self):
        """With the names that docker-compose.yml gives."""
        settings = {f"{name.upper()}_LISTEN": f"127.0.0.1:{port}" for name, port in self.ports.items()}
        settings["BUILDER"] = f"127.0.0.1:{self.builder.ports['builder']}"
        for number, replica in enumerate(self.replicas, 1):
            for gateway in ("external", "internal"):
                settings[f"{gateway.upper()}_{number}"] = f"127.0.0.1:{replica.ports[gateway]}"
        return settings


@contextmanager
def _running_nginx(topology):
    program = require(shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"), "nginx")
    with tempfile.TemporaryDirectory(prefix="toolrail-nginx-") as folder:
        Path(folder).chmod(0o755)  # Started by root, its workers run as another user.
        template = Template((ROOT / "deploy/nginx.conf").read_text())
        (file := Path(folder, "nginx.conf")).write_text(
            template.safe_substitute(topology.nginx_settings(), WORK_FOLDER=folder)
        )
        with (topology.builder.folder / "nginx.log").open("w") as log:
            process = subprocess.Popen([program, "-e", "stderr", "-c", file, "-g", "daemon off;"], stderr=log)
        try:
            wait_until(lambda: is_listening(topology.ports["external"]))
            yield
        finally:
            stop(process)


@contextmanager
def running_topology(folder, **settings):
    """The three Toolrail processes start together, on an empty database."""
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(running_postgres()), stack.enter_context(running_redis())
        topology = Topology(folder, postgres, redis, **settings)
        members = [topology.builder, *topology.replicas]
        for member in members:
            topology.launch(member)
            stack.callback(lambda member=member: (member.process.kill(), member.process.wait()))
        stack.enter_context(_running_nginx(topology))
        for member in members:
            member.wait_for_start()
        topology.builder.api = stack.enter_context(topology.builder.admin_client(topology.builder_url))
        yield topology
