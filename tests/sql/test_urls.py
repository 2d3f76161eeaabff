"""Database URLs as providers and libraries print them, TLS, and what each failure to connect says."""

import asyncio
import gc
import os
import signal
import socket
import sqlite3
import threading
from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest

from builder.host.environment import _database
from tests.support.engine import Engine
from tests.support.processes import free_port
from tests.support.services import AUTHORITY, PASSWORD, running_postgres
from tests.support.sql import sql, transaction

IS_ENCRYPTED = {
    "postgres": "SELECT ssl AS value FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    "mariadb": (
        "SELECT variable_value <> '' AS value FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'"
    ),
}


@pytest.fixture(scope="module")
def engine():
    with Engine(secrets={"DB": "none"}) as engine:
        yield engine


@pytest.fixture(scope="module")
def fill(mariadb):
    """Fills in a URL. The user `guarded` needs a password."""

    def fill(url):
        for mark, place in places.items():
            url = url.replace(f"{mark}PORT", place.partition(":")[2].partition("/")[0]).replace(mark, place)
        url = url.replace("LOGIN", "guarded:PHRASE").replace("CLOSED", str(free_port()))
        return url.replace("PHRASE", quote(PASSWORD, safe="")).replace("PEM", quote(AUTHORITY.cert_pem.bytes()))

    with running_postgres(tls=True) as postgres:
        places = {"PG": postgres.new_database().partition("@")[2], "MY": mariadb.new_database().partition("@")[2]}
        yield fill


def value_from(engine, url, query="SELECT 1 AS value"):
    engine.change_secret("DB", url)
    return engine.output(sql(query))["rows"][0]["value"]


def failure_of(engine, url):
    engine.change_secret("DB", url)
    return engine.failure(sql("SELECT 1"))


@pytest.mark.parametrize(
    ("url", "is_encrypted"),
    [
        ("postgresql://LOGIN@PG?sslmode=disable&pgbouncer=true&connection_limit=1&pool_timeout=0", False),
        ("postgres://LOGIN@PG?sslmode=require&supa=base-pooler.x", True),
        ("postgresql+asyncpg://LOGIN@PG?ssl=require", True),
        ("postgres://LOGIN@PG?ssl-mode=REQUIRED", True),
        ("postgres://LOGIN@PG?sslmode=no-verify&application_name=me@work", True),
        ("postgres://LOGIN@127.0.0.1:CLOSED,PG?target_session_attrs=read-write", True),
        ("postgres://LOGIN@/postgres?host=127.0.0.1:CLOSED&host=127.0.0.1:PGPORT", True),
        (
            "jdbc:postgresql://PG?user=guarded&password=PHRASE&ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory",
            True,
        ),
        ('DATABASE_URL="postgres://LOGIN@PG?sslmode=verify-full&sslrootcert=PEM"\r\n', True),
        ("\ufeffpsql 'postgresql://LOGIN@PG?sslmode=disable'", False),
        (f"postgres://guarded:{PASSWORD}@PG?sslmode=disable", False),
        (f"mysql://guarded:{PASSWORD}@MY", False),
        ("mysql://LOGIN@MY?ssl-mode=REQUIRED", True),
        ("mysql://LOGIN@MY?ssl-mode=PREFERRED&reconnect=true", True),
        ("mysql2://LOGIN@MY?ssl-mode=DISABLED&serverVersion=8.0&charset=utf8mb4", False),
        ("mysql://LOGIN@MY?ssl-mode=VERIFY_IDENTITY&ssl-ca=PEM", True),
        ('mysql://LOGIN@MY?ssl={"rejectUnauthorized":false}', True),
        (
            "jdbc:mysql://MY?user=guarded&password=PHRASE&useSSL=false&serverTimezone=UTC&allowPublicKeyRetrieval=true",
            False,
        ),
        ("jdbc:mariadb://127.0.0.1:CLOSED,MY?user=guarded&password=PHRASE&sslMode=trust", True),
    ],
)
def test_a_url_works_as_it_was_printed(engine, fill, url, is_encrypted):
    assert value_from(engine, fill(url), IS_ENCRYPTED["postgres" if "PG" in url else "mariadb"]) == is_encrypted


@pytest.mark.parametrize(
    "url",
    [
        "postgres://LOGIN@PG?sslmode=verify-full",
        "postgres://LOGIN@PG?sslmode=verify-ca",
        "postgres://LOGIN@PG?sslrootcert=system",
        "postgres://LOGIN@PG?ssl=true",
        "mysql://LOGIN@MY?ssl=true",
        "mysql://LOGIN@MY?sslmode=verify-full",
        "mysql://LOGIN@MY?ssl-mode=VERIFY_CA",
        "mysql://LOGIN@MY?sslaccept=strict",
        'mysql://LOGIN@MY?ssl={"rejectUnauthorized":true}',
    ],
)
def test_the_certificate_and_its_name_are_checked_against_the_systems_roots(engine, fill, url, monkeypatch, tmp_path):
    assert "certificate is not signed by" in failure_of(engine, fill(url)).message
    AUTHORITY.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    assert "for another name" in failure_of(engine, fill(url).replace("127.0.0.1", "localhost")).message
    assert value_from(engine, fill(url)) == 1


def test_toolrails_own_database_is_checked_against_them_too(fill, monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", fill("postgres://toolrail@PG?sslmode=verify-full"))

    def connect():
        database = _database(tmp_path)
        del database["OPTIONS"]["pool"]
        psycopg.connect(os.environ["DATABASE_URL"], **database["OPTIONS"]).close()

    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        connect()
    AUTHORITY.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    connect()


@pytest.mark.parametrize("option", ["schema=My%20'Shop", "currentSchema=%22My%20'Shop%22,public"])
def test_the_urls_schema_holds_behind_a_pooler_and_reaches_no_other_client(engine, postgres, pgbouncer, option):
    url, asked = (
        postgres.new_database().replace(str(postgres.port), str(pgbouncer), 1),
        "SELECT current_schema AS value",
    )
    engine.change_secret("DB", url)
    engine.output(sql('CREATE SCHEMA "My \'Shop"', readOnly=False))
    for _ in range(2):
        assert value_from(engine, f"{url}?pgbouncer=true&{option}", asked) == "My 'Shop"
        assert engine.output(transaction(sql(asked)))["rows"] == [{"value": "My 'Shop"}]
        assert engine.output(sql("SET search_path = public"), sql(asked))["rows"] == [{"value": "public"}]
        assert value_from(engine, url, asked) == "public"


@pytest.mark.parametrize("start", ["sqlite:///", "sqlite://", "sqlite:/", "jdbc:sqlite:", "file:", "sqlite3://"])
def test_a_sqlite_file_is_found_behind_any_number_of_slashes(engine, tmp_path, start):
    with closing(sqlite3.connect(tmp_path / "a.db")) as file:
        file.execute("CREATE VIEW t AS SELECT 7 AS value")
    assert value_from(engine, f"{start}{tmp_path}/a.db", "SELECT * FROM t") == 7


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://guarded:wrong@PG", "user name or password"),
        ("postgres://guarded@PG", "user name or password"),
        ("postgres://nobody@PG", "user name or password"),
        ("mysql://guarded:wrong@MY", "user name or password"),
        ("postgres://LOGIN@PG_gone", "no database of that name"),
        ("mysql://LOGIN@MY_gone", "no database of that name"),
        ("postgres://LOGIN@127.0.0.1:CLOSED/a", "Check the port"),
        ("mysql://LOGIN@127.0.0.1:CLOSED/a", "Check the port"),
        ("postgres://LOGIN@127.0.0.1:MYPORT/a", "another kind of server"),
        ("postgres://LOGIN@PG?sslmod=require", "option sslmod. Did you mean sslmode?"),
        ("mysql://LOGIN@MY?ssl-mod=REQUIRED", "option ssl-mod."),
        ("mysql://LOGIN@MY?ssl-mode=REQUIERD", "TLS mode"),
        ("mysql://LOGIN@MY?ssl_ca=/no/such.pem", "certificate file"),
        ("postgres://LOGIN@PG?sslmode=verify-full&sslrootcert=/no/such.pem", "certificate file"),
        ("postgres://guarded:[YOUR-PASSWORD]@PG", "stand-in"),
        ("postgres://LOGIN@127.0.0.1:99999/a", "port"),
        ("prisma+postgres://127.0.0.1:CLOSED/?api_key=k", "direct"),
        ("sqlite:////no/such/file.db", "file does not exist"),
        (f"sqlite:///{__file__}", "not a SQLite database"),
    ],
)
def test_a_failure_names_its_cause_but_not_the_server_or_the_password(engine, fill, url, cause):
    error = failure_of(engine, fill(url))
    assert cause in error.message
    assert "127.0.0.1" not in error.message
    assert PASSWORD not in f"{error.message} {error.details}"


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
def test_an_unknown_host_is_named_as_the_cause(engine, monkeypatch, scheme):
    def unknown(*arguments, **keys):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert "host was not found" in failure_of(engine, f"{scheme}://me@db.invalid/shop").message


@pytest.mark.parametrize("option", ["ssl=true", "ssl-mode=REQUIRED"])
def test_no_login_is_sent_to_a_mysql_server_that_lacks_the_tls_asked_for(engine, option):
    greeting = b"\x0a8.0.0\0" + bytes(4) + b"12345678\0\xff\xf7\x2d\x02\0\xff\0\x15" + bytes(10) + b"123456789012\0"
    greeting += b"mysql_clear_password\0"
    received = []

    def greet():
        with server.accept()[0] as client:
            client.sendall(len(greeting).to_bytes(4, "little") + greeting)
            received.append(client.recv(1000))

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=greet)).start()
        error = failure_of(engine, f"mysql://me:hidden@127.0.0.1:{server.getsockname()[1]}/a?{option}")
        thread.join()
    assert received == [b""]
    assert "does not offer TLS" in error.message


def test_an_encrypted_connection_is_closed_even_if_mysql_is_slow_to_say_goodbye(mariadb, fill, recwarn):
    with Engine() as engine:
        assert value_from(engine, fill("mysql://LOGIN@MY?ssl-mode=REQUIRED"), IS_ENCRYPTED["mariadb"])
        engine.wait_for(asyncio.sleep(0.1))  # for the reset, which would otherwise wait for the server too
        mariadb.process.send_signal(signal.SIGSTOP)
        (thaw := threading.Timer(0.2, mariadb.process.send_signal, [signal.SIGCONT])).start()
    thaw.join()
    del engine
    gc.collect()
    assert [str(each.message) for each in recwarn] == []
