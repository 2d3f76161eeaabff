"""A throw-away PostgreSQL, MariaDB and Redis."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pymysql
import trustme
from redis import Redis as RedisClient

from tests.support.processes import free_port, is_listening, require, stop, wait_until

# For TLS, the databases have this authority's certificate for 127.0.0.1. Their user `guarded` has this password.
AUTHORITY = trustme.CA()
PASSWORD = "p@ss/w:rd?#é€ 100%&+"


def write_certificate(file, user=None):
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(file)
    file.chmod(0o600)
    if user:
        shutil.chown(file, user)


def postgres_programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    candidates = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) + on_path
    return candidates[-1].parent if candidates else None


def is_empty_postgres(url):
    if not url.startswith("postgres"):
        return False
    with psycopg.connect(url) as connection:
        return not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchone()


class Postgres:
    def __init__(self, programs, quietly, options):
        self._options = options
        self.programs, self._quietly, self.port = programs, quietly, free_port()
        self._url = f"postgres://toolrail@127.0.0.1:{self.port}"

    def start(self):
        listen = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", *self._options]
        self.process = subprocess.Popen(
            [self.programs / "postgres", *listen], stderr=subprocess.DEVNULL, **self._quietly
        )
        wait_until(self.is_ready)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait()

    def execute(self, statement):
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def is_ready(self):
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return f"{self._url}/{name}"


@contextmanager
def running_postgres(tls=False):
    programs = require(postgres_programs(), "PostgreSQL")
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="toolrail-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        quietly = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        create = ["--pgdata=data", "--username=toolrail", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", *create], check=True, **quietly)
        write_certificate(Path(folder, "data/tls.pem"), user)
        rules = Path(folder, "data/pg_hba.conf")
        rules.write_text(f"host all guarded 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        postgres = Postgres(programs, quietly, ["-l", "--ssl-cert-file=tls.pem", "--ssl-key-file=tls.pem"] * tls)
        try:
            postgres.start()
            postgres.execute(f"CREATE USER guarded PASSWORD '{PASSWORD}'")
            yield postgres
        finally:
            postgres.stop()


@contextmanager
def running_pgbouncer(postgres):
    """In transaction mode, which hands a server connection to another client after each transaction. Gives its port."""
    program = require(shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "PgBouncer")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="toolrail-pgbouncer-") as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "users").write_text('"toolrail" ""\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\nserver_idle_timeout = 1\n"
        )
        process = subprocess.Popen([program, "ini"], user=user, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            process.kill()
            process.wait()


class MariaDb:
    def __init__(self, port, process):
        self._port, self.process = port, process

    def execute(self, statement):
        with (
            pymysql.connect(host="127.0.0.1", port=self._port, user="root") as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute(statement)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        return f"mysql://root@127.0.0.1:{self._port}/{name}"


@contextmanager
def running_mariadb():
    program = require(shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin"), "MariaDB")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="toolrail-mariadb-") as folder:
        # A starting server deletes every temporary table in its tmpdir, even those of another that is running.
        options = ["--no-defaults", f"--datadir={folder}", f"--tmpdir={folder}", "--innodb-log-file-size=4M"]
        options += ["--user=root"] * (os.geteuid() == 0)
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        create = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(["mariadb-install-db", *options, *create], check=True, **quietly)
        listen = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        write_certificate(Path(folder, "tls.pem"))
        listen += [f"--ssl-cert={folder}/tls.pem", f"--ssl-key={folder}/tls.pem"]
        process = subprocess.Popen([program, *options, *listen], **quietly)
        try:
            wait_until(lambda: is_listening(port))
            server = MariaDb(port, process)
            server.execute(f"GRANT ALL ON *.* TO guarded@localhost IDENTIFIED BY '{PASSWORD}'")
            yield server
        finally:
            stop(process)


class Redis:
    def __init__(self):
        self._port = free_port()
        self.url = f"redis://:secret@127.0.0.1:{self._port}/0"

    def start(self):
        program = require(shutil.which("redis-server"), "Redis")
        command = [program, "--bind", "127.0.0.1", "--port", str(self._port), "--save", "", "--requirepass", "secret"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self._port))

    def stop(self):
        stop(self.process)

    def client(self):
        return RedisClient.from_url(self.url)


@contextmanager
def running_redis():
    redis = Redis()
    redis.start()
    try:
        yield redis
    finally:
        redis.stop()
