"""Against real PostgreSQL, MariaDB and SQLite."""

import asyncio
import json
import socket
import tracemalloc

import pytest

from runtime.outbound.sql.databases import Databases
from runtime.outbound.sql.queries import Query
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import Engine, step_problems, text_of
from tests.support.processes import free_port, wait_until
from tests.support.sql import ENDLESS, RUNNING, only, sql, transaction, write

UUID = "0b9f6c0e-7a0d-4c55-9d6b-2f1c8a3e5d47"
MANY_ROWS = {
    "postgresql": "SELECT generate_series(1, 10000000000) AS n",
    "mysql": "SELECT seq AS n FROM seq_1_to_10000000000",
    "sqlite": "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c",
}


async def start(work):
    return asyncio.create_task(work)


def test_json_values_bind_without_casts_and_come_back_exact(db):
    row = {
        "big": "9007199254740993",
        "total": "1000.10",
        "code": UUID,
        "day": "2026-02-03",
        "at": "2026-02-03T04:05:06",
    }
    insert = "INSERT INTO orders (id, big, total, code, day, at) VALUES (9, :big, :total, :code, :day, :at)"
    assert db.write(insert, **row) == {"rows": [], "rowCount": 1, "truncated": False}
    matching = " AND ".join(f"{name} = :{name}" for name in row)
    assert db.rows(f"SELECT id, {', '.join(row)} FROM orders WHERE {matching}", **row) == [{"id": 9} | row]


@only("postgresql")
def test_postgresqls_own_types(db):
    db.write("CREATE TABLE t (tags text[], doc jsonb, list jsonb, total numeric)")
    values = {"tags": ['a,"b\\', None], "doc": {"a": [1]}, "list": [1, "x"], "total": 19.99}
    db.write("INSERT INTO t VALUES (:tags, :doc, :list, :total)", **values)
    assert db.rows("SELECT * FROM t WHERE total = :total AND 2 = ANY(:ids)", total=19.99, ids=[1, 2]) == [
        values | {"total": "19.99"}
    ]
    others = (
        "SELECT 'infinity'::date AS a, '1 month 2 hours'::interval AS b, 'NaN'::float AS c, '\\x0001'::bytea AS d, "
        "1e-9::numeric AS e, concat(:text, '!') AS f, :text::text AS g, (ARRAY[1,2,3])[2:2] AS h, $$:no$$ AS i"
    )
    [row] = db.rows(others, text="x")
    assert list(row.values()) == ["infinity", "P1MT2H", "NaN", "AAE=", "0.000000001", "x!", "x", [2], ":no"]
    [zoned] = db.rows("SELECT set_config('TimeZone', 'Etc/GMT-2', true), '2026-02-03 04:05:06.5Z'::timestamptz AS at")
    assert zoned["at"] == "2026-02-03T06:05:06.5+02:00"


@only("postgresql")
@pytest.mark.parametrize("moment", ["2026-01-02T03:04:05Z", "2026-01-02 08:04:05.000+05:00"])
def test_a_time_with_an_offset_is_the_same_instant_in_a_column_without_a_zone(db, moment):
    insert = write("INSERT INTO orders (id, note, at) VALUES (9, :text, :t)", {"text": moment, "t": moment})
    query = "SELECT note, at FROM orders WHERE at = :t AND at IN (:list) AND at = ANY(:list) AND at::timestamptz = :z"
    found = sql(query, {"t": "2026-01-01T23:04:05-04:00", "list": [moment, None], "z": moment})
    rows = db.output(sql("SET TimeZone = 'Etc/GMT+3'"), insert, found)["rows"]
    assert rows == [{"note": moment, "at": "2026-01-02T00:04:05"}]


@only("mysql")
def test_a_column_of_one_bit_is_a_boolean(db):
    db.write("CREATE TABLE flags (a BIT(1), b BIT(1), c BIT(1), d BIT(8))")
    db.write("INSERT INTO flags VALUES (:a, :b, NULL, 1)", a=True, b=False)
    assert db.rows("SELECT * FROM flags") == [{"a": 1, "b": 0, "c": None, "d": "AQ=="}]
    assert db.rows("SELECT max(a) AS a, coalesce(c, b) AS b FROM flags") == [{"a": 1, "b": 0}]


@only("mysql")
def test_mysqls_own_types(db):
    [row] = db.rows(r"SELECT TIME('26:03:04') AS a, x'0001' AS b, 18446744073709551615 AS c, 'it\'s :no' AS d # :no")
    assert list(row.values()) == ["26:03:04", "AAE=", "18446744073709551615", "it's :no"]


def test_a_parameter_is_one_value_whatever_it_holds(db):
    note = "a, 'b'); DROP TABLE orders; -- \\' %s :id é😀"
    db.write("UPDATE orders SET note = :note WHERE id = 1", note=note)
    query = "SELECT note, ':id %s' AS text /* :id */ FROM orders WHERE note = :note AND note LIKE 'a%' -- :id"
    assert db.rows(query, note=note) == [{"note": note, "text": ":id %s"}]


def test_a_list_fills_in_and_an_argument_that_was_not_sent_is_null(db):
    def ids(condition, **params):
        return [row["id"] for row in db.rows(f"SELECT id FROM orders WHERE {condition} ORDER BY id", **params)]

    assert ids("note IN (:notes)", notes=["one", "three", "one,two"]) == [1, 3]
    assert (ids("id in ( :ids )", ids=[]), ids("id NOT IN (:ids)", ids=[])) == ([], [1, 2, 3])
    optional = ":id IS NULL OR id = :id"
    assert (ids(optional, id="{{ args.?id }}"), ids(optional, id=2.0)) == ([1, 2, 3], [2])


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "SELECT 1; DELETE FROM orders",
        "SET SESSION TRANSACTION READ WRITE; DELETE FROM orders",
        "SET STATEMENT tx_read_only=0 FOR DELETE FROM orders",
        "/*!SET STATEMENT tx_read_only=0 FOR*/ DELETE FROM orders",
        "BEGIN NOT ATOMIC SET SESSION tx_read_only = 0; START TRANSACTION READ WRITE; DELETE FROM orders; COMMIT; END",
        "EXECUTE IMMEDIATE 'SET STATEMENT tx_read_only=0 FOR DELETE FROM orders'",
        "DO $$ BEGIN PERFORM set_config('transaction_read_only', NULL, true); DELETE FROM orders; END $$",
        "WITH gone AS (UPDATE orders SET note = 'x' RETURNING id) SELECT * FROM gone",
        "WITH ids AS (SELECT 1) UPDATE orders SET note = 'x'",
        "DROP TABLE orders",
    ],
)
def test_the_database_refuses_to_write_for_a_read_only_step(db, query):
    loosening = ["SET SESSION TRANSACTION READ WRITE", "SET TRANSACTION READ WRITE", "PRAGMA query_only = OFF"]
    steps = [*(sql(each) | {"continueOnError": True} for each in loosening), sql(query), sql("SELECT 1")]
    assert db.failure(*steps).code == "sql_error"
    assert db.failure(transaction(*steps)).code == "sql_error"
    assert [row["note"] for row in db.rows("SELECT note FROM orders ORDER BY id")] == ["one", "two", "three"]


def test_a_write_counts_its_rows_and_commits_by_itself(db):
    assert db.write("UPDATE orders SET note = 'one' WHERE id < 3")["rowCount"] == 2
    returning = sql("DELETE FROM orders RETURNING id", readOnly=False, maxRows=2)
    done = db.call(returning, step("throw"))
    output = done.trace.steps[0].output
    assert (len(output["rows"]), output["rowCount"], output["truncated"]) == (2, 3, True)
    assert db.rows("SELECT id FROM orders") == []


def test_an_error_has_its_sql_state(db):
    error = db.failure(sql("INSERT INTO orders (id) VALUES (1)", readOnly=False))
    assert (error.code, error.details["sqlState"][:2]) == ("sql_error", "23")
    assert "Two columns are named id" in db.failure(sql("SELECT id, id FROM orders")).message


def test_rows_are_streamed_up_to_the_cap(db):
    output = db.output(sql(MANY_ROWS[db.kind], maxRows=1200))
    assert (output["rows"][-1], output["rowCount"], output["truncated"]) == ({"n": 1200}, 1200, True)
    assert db.output(sql("SELECT id FROM orders", maxRows=3))["truncated"] is False


def test_a_later_step_gets_every_row_and_the_client_the_first_thousand(db):
    ones = sql(f"SELECT 1 AS one FROM ({MANY_ROWS[db.kind]} LIMIT 5000) AS many")
    assert db.output(ones, step("script", code="sum(row['one'] for row in message['rows'])")) == 5000
    assert db.output(container("block", onProcess=[ones]), transform("{{ message.rowCount }}")) == 5000
    assert db.output(container("forEach", None, {"items": "[1]"}, each=[ones]))[0]["rowCount"] == 5000
    respond = step("respond", content=[{"type": "text", "text": "{{ message }}"}])
    for last in ([ones], [container("retry", attempt=[ones]), transform(1, disabled=True)], [ones, respond]):
        shown = json.loads(text_of(db.call(*last).reply))
        assert (shown["rowCount"], shown["truncated"]) == (1000, True)


def test_more_rows_than_the_limit_fail_the_step(db):
    assert "more than 100,000 rows" in db.failure(sql(MANY_ROWS[db.kind]), transform("{{ message.rowCount }}")).message


def test_large_rows_are_refused_as_the_limit_is_passed(db):
    megabyte = "printf('%.1000000c', 'x')" if db.kind == "sqlite" else "repeat('x', 1000000)"
    db.rows("SELECT 1")
    tracemalloc.start()
    try:
        error = db.failure(sql(f"SELECT n, {megabyte} AS text FROM ({MANY_ROWS[db.kind]} LIMIT 500) AS many"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ("larger than 64 MB" in error.message, peak < 100_000_000) == (True, True)


@only("sqlite")
def test_sqlite_refuses_a_row_that_breaks_a_foreign_key(db):
    db.write("CREATE TABLE lines (order_id INTEGER REFERENCES orders (id))")
    assert db.failure(sql("INSERT INTO lines VALUES (99)", readOnly=False)).details["sqlState"] == "23000"
    assert db.rows("SELECT * FROM lines") == []


@only("sqlite")
def test_a_read_only_step_cannot_change_the_files_mode(db):
    assert db.failure(sql("PRAGMA journal_mode /* faster */ = wal")).code == "sql_error"
    assert db.column("PRAGMA journal_mode") == ["delete"]


def test_a_read_only_step_makes_no_sqlite_file(tmp_path):
    with Engine(secrets={"DB": f"sqlite:///{tmp_path}/missing.db"}) as engine:
        assert engine.failure(sql("SELECT 1")).details["sqlState"] == "08001"
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize("whose", ["step", "tool"])
def test_a_timeout_stops_the_statement_and_frees_its_connection(db, whose):
    endless = sql(ENDLESS[db.kind], **({"timeoutMs": 300} if whose == "step" else {}))
    # More than the pool holds, so that a connection which is not freed would leave none.
    many = container("forEach", None, {"items": "lists.range(24)", "concurrency": 24}, each=[endless])
    error = db.failure(many, trigger={"timeoutMs": 300} if whose == "tool" else {})
    assert error.code == ("sql_error" if whose == "step" else "timeout")
    assert db.rows("SELECT 1 AS one") == [{"one": 1}]
    if db.kind in RUNNING:
        wait_until(lambda: not db.rows(RUNNING[db.kind]))


@only("postgresql", "mysql")
def test_connections_are_pooled_and_one_that_died_is_replaced(db):
    own_id, kill = (
        ("pg_backend_pid()", "SELECT pg_terminate_backend(:id, 5000)")
        if db.kind == "postgresql"
        else ("CONNECTION_ID()", "KILL :id")
    )
    [first], [second] = (db.rows(f"SELECT {own_id} AS id") for _ in range(2))
    assert first == second
    db.change_secret("SAME_DB", f"{db.url} ")  # so that it gets a pool of its own
    db.output(step("sql", connection="SAME_DB", query=kill, params=first, readOnly=False))
    assert db.rows(f"SELECT {own_id} AS id") != [first]


@only("postgresql", "mysql")
def test_a_connection_that_dies_during_a_statement_fails_that_call_alone(db):
    column, kill = ("pid", "SELECT pg_terminate_backend(:id)") if db.kind == "postgresql" else ("id", "KILL :id")
    doomed = db.wait_for(start(db.finished(pipeline(tool("t", sql(ENDLESS[db.kind]))))))
    wait_until(lambda: db.rows(RUNNING[db.kind]))
    [running] = db.rows(RUNNING[db.kind].replace("SELECT 1", f"SELECT {column} AS id"))
    db.write(kill, **running)
    assert db.wait_for(asyncio.wait_for(doomed, 60)).failure.code == "sql_error"
    assert db.rows("SELECT 1 AS one") == [{"one": 1}]


@only("postgresql")
def test_statements_share_ten_connections(db):
    own_id = sql("SELECT pg_backend_pid() AS id, pg_sleep(0.05)")
    outputs = db.output(container("forEach", None, {"items": "lists.range(30)", "concurrency": 30}, each=[own_id]))
    assert 1 < len({output["rows"][0]["id"] for output in outputs}) <= 10


@pytest.mark.parametrize("scheme", ["postgres", "mysql"])
def test_a_dead_or_silent_database_fails_that_call_alone_without_naming_the_host(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = {"DB": silent.getsockname()[1], "CLOSED": free_port()}
        with Engine(
            secrets={name: f"{scheme}://me:word@127.0.0.1:{port}/shop" for name, port in ports.items()}
        ) as engine:

            async def scenario():
                waiting = asyncio.create_task(engine.finished(pipeline(tool("t", sql("SELECT 1", timeoutMs=500)))))
                assert text_of((await engine.finished(pipeline(tool("t", transform("fine"))))).reply) == "fine"
                return await waiting

            assert text_of(engine.wait_for(scenario()).reply) == "sql_error: The query did not finish within 500 ms."
            error = engine.failure(step("sql", connection="CLOSED", query="SELECT 1"))
    assert error.message == (
        "Nothing answers at the database's address. Check the port, and that the database is running."
    )
    assert (error.details["sqlState"], "127.0.0.1" in error.details["cause"]) == ("08001", True)


@only("sqlite")
@pytest.mark.parametrize("query", ["ATTACH :file AS other", "VACUUM INTO :file"])
@pytest.mark.parametrize("read_only", [True, False])
def test_sqlite_reaches_no_other_file(db, tmp_path, query, read_only):
    assert db.failure(sql(query, {"file": str(tmp_path / "other.db")}, readOnly=read_only)).code == "sql_error"
    assert not (tmp_path / "other.db").exists()


def test_toolrails_own_database_is_refused_under_any_name(fresh):
    fresh.migrated().run("var", "set", "a", "b")
    (fresh.folder / "link").symlink_to(fresh.folder / "data/toolrail.sqlite3")
    url = fresh.environment.get("DATABASE_URL", f"sqlite:///{fresh.folder}/link").replace(
        "postgres:", "PostgreSQL+other:"
    )
    with Engine(secrets={"DB": url}) as engine:
        assert "Toolrail's own database" in engine.failure(sql("SELECT * FROM store_secret")).message


@pytest.mark.parametrize("url", ["not a url", "oracle://host/name", "mysql://host:port/name"])
def test_a_secret_that_is_no_database_url_says_so(url):
    with Engine(secrets={"DB": url}) as engine:
        assert "is not a database URL" in engine.failure(sql("SELECT 1")).message


def test_a_decimal_is_compared_with_a_number_as_it_is(db):
    db.write("UPDATE orders SET total = '1000.00'")
    tests = transform("{{ [message.rows[0].total <= 200, minorUnits(message.rows[0].total, 2)] }}")
    assert db.output(sql("SELECT total FROM orders"), tests) == [False, 100_000]


@pytest.mark.parametrize(
    ("sql_step", "message"),
    [
        (sql("SELECT '{{ args.q }}'"), "error onProcess[0].with.query: A query cannot hold {{ }}"),
        *(
            (sql(query, readOnly=False), "error onProcess[0].with.query: A SQL step cannot begin or end a transaction.")
            for query in ("BEGIN", "/* go */ start  transaction", "COMMIT; DELETE FROM t", "rollback", "SAVEPOINT a")
        ),
        (sql("SELECT :id"), "error onProcess[0].with.query: Parameters has no value for :id"),
        (sql("SELECT ':id'", {"id": 1}), "warning onProcess[0].with.params.id: The query has no :id outside quotes"),
        (sql("SELECT 1; SELECT 2"), "warning onProcess[0].with.query: The database refuses a second statement"),
        (step("sql", connection="{{ secrets.DB }}", query="SELECT 1; -- end"), "Write just the name of a secret"),
    ],
)
def test_what_is_reported_on_save(sql_step, message):
    [problem] = step_problems(sql_step)
    assert message in problem


def test_a_query_gets_a_connection_after_others_were_cancelled_while_opening_theirs(tmp_path):
    url, query = f"sqlite:///{tmp_path}/shop.sqlite3", Query("SELECT 1 AS one", {}, False, timeout_ms=15_000)

    async def after_cancelling():
        databases = Databases()
        await databases.pool(url)
        opening = [asyncio.create_task(databases.execute(url, query)) for _ in range(24)]
        for _ in range(2):  # A turn of the loop to start, and one to ask the pool.
            await asyncio.sleep(0)
        for task in opening:
            task.cancel()
        try:
            return await databases.execute(url, query)
        finally:
            await databases.aclose()

    assert asyncio.run(after_cancelling())["rows"] == [{"one": 1}]
