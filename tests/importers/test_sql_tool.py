import uuid

import pytest

from builder.importers.sql_tool import sql_settings, tool_definition, tool_flows
from tests.support.clients import call_tool, message_of
from tests.support.documents import pipeline, step
from tests.support.engine import Engine, problems_of
from tests.support.processes import wait_until

COLUMNS = {"n": "INTEGER", "price": "numeric", "code": "uuid", "day": "date", "ok": "tinyint(1)", "span": "interval"}
TEXT, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
DATE, INTEGERS = TEXT | {"format": "date"}, {"type": "array", "items": INTEGER}


def definition_for(query, dialect="postgresql"):
    return tool_definition(sql_settings("DB", query), dialect, COLUMNS)


@pytest.mark.parametrize(
    ("query", "properties"),
    [
        ("t.n = :a AND :b < t.price AND ok <> :c", {"a": INTEGER, "b": NUMBER, "c": {"type": "boolean"}}),
        ('"day" BETWEEN :a AND :b OR span > :c', {"a": DATE, "b": DATE, "c": TEXT}),
        ("n NOT IN (:a) OR n = ANY(:b)", {"a": INTEGERS, "b": INTEGERS}),
        ("n LIKE '%' || :n || '%' OR x = :a::int OR x = CAST(:b AS date)", {"n": TEXT, "a": INTEGER, "b": DATE}),
        (
            "x = :id AND y = :max_total AND z = :is_new",
            {"id": TEXT, "max_total": NUMBER, "is_new": {"type": "boolean"}},
        ),
        ("x LIMIT :a OFFSET :b", {"a": INTEGER | {"minimum": 1}, "b": INTEGER | {"minimum": 0, "default": 0}}),
        ("day > current_date - :a AND day + :b > now()", {"a": INTEGER, "b": INTEGER}),
        ("n IN (:a, 5, :b) AND EXTRACT(YEAR FROM day) = :c", {"a": INTEGER, "b": INTEGER, "c": INTEGER}),
        ("x = ':a' /* :b */ AND y::text = $$ :c $$ -- :d", {}),
    ],
)
def test_each_parameter_gets_the_type_that_its_place_suggests(query, properties):
    assert definition_for(f"SELECT * FROM t WHERE {query}")["inputSchema"]["properties"] == properties


@pytest.mark.parametrize(
    ("query", "name", "reads"),
    [
        ("SELECT 'delete' AS \"update\", :insert FROM shop.Orders -- update", "find_orders", True),
        ('insert into "audit" (n) values (:a)', "add_audit", False),
        ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", "delete_t", False),
        ("INSERT OR REPLACE INTO t VALUES (1)", "add_t", False),
        ("SELECT EXTRACT(YEAR FROM day) FROM t FOR UPDATE SKIP LOCKED", "find_t", False),
        ("SELECT 1", "run_query", True),
    ],
)
def test_only_a_query_that_writes_may_write(query, name, reads):
    definition = definition_for(query)
    assert (definition["name"], definition["annotations"]) == (name, {"readOnlyHint": reads})
    assert sql_settings("DB", query).get("readOnly", True) == reads


def test_an_inserted_value_has_its_columns_type_whatever_stands_before_it():
    made = definition_for("INSERT INTO t (day, code, n) VALUES (coalesce(NULL, now()), 'a,)', :a) RETURNING (n)")
    assert made["inputSchema"]["properties"] == {"a": INTEGER}


def test_any_name_is_bound_and_an_optional_one_may_be_left_out(tmp_path):
    (tmp_path / "db").touch()
    settings = sql_settings("DB", "SELECT :in AS a, :preço AS b, COALESCE(:null, 'none') AS c, :size IS NULL AS d")
    definition = tool_definition(settings, None, {})
    assert definition["inputSchema"]["required"] == ["in", "preço"]
    document = pipeline(definition | {"flows": tool_flows(settings, definition)})
    assert problems_of(document) == []
    with Engine(secrets={"DB": f"sqlite:///{tmp_path}/db"}) as engine:
        done = engine.wait_for(engine.finished(document, "run_query", {"in": "x", "preço": "y"}))
    assert done.reply.structured["rows"] == [{"a": "x", "b": "y", "c": "none", "d": 1}]


@pytest.mark.parametrize("server", ["postgres", "mariadb", None])
def test_the_types_come_from_the_database_and_the_tools_work_at_once(toolrail, request, tmp_path, server):
    url = request.getfixturevalue(server).new_database() if server else f"sqlite:///{tmp_path}/shop.db"
    table = "CREATE TABLE Orders (id INTEGER, count VARCHAR(9), due DATE, cost DECIMAL(9,2), paid BOOLEAN)"
    with Engine(secrets={"DB": url}) as engine:
        engine.output(step("sql", connection="DB", query=table, readOnly=False))
    secret = f"DB_{uuid.uuid4().hex}"
    toolrail.api.put(f"secrets/{secret}", json={"value": url}).raise_for_status()

    def made(query):
        return toolrail.api.post("imports/sql", json={"connection": secret, "query": query}).raise_for_status().json()

    query = "\ufeffSELECT id FROM Orders\r\nWHERE id IN (:ids) AND (:since IS NULL OR due >= :since) LIMIT :most;\r\n"
    wait_until(lambda: made(query)["notes"] == [])
    adding = made("INSERT INTO Orders (id, count, due, cost, paid) VALUES (:a, :b, :c, :d, :e)")["tool"]
    types = [member["type"] for member in adding["inputSchema"]["properties"].values()]
    assert types == ["integer", "string", "string", "number", "boolean"]
    served = toolrail.deploy(document := pipeline(adding, made(query)["tool"]))
    assert toolrail.api.get(f"pipelines/{document['slug']}/problems").json()["results"] == []

    def result(name, **arguments):
        return message_of(call_tool(served, name, arguments))["result"]["structuredContent"]

    assert result("add_orders", a=7, b="two", c="2026-03-01", d=9.5, e=True)["rowCount"] == 1
    assert result("find_orders", ids=[7, 8], most=5)["rows"] == [{"id": 7}]
    assert result("find_orders", ids=[7], since="2026-03-02", most=5)["rows"] == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT {{ args.a }}", "cannot hold {{ }}"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT * FROM t WHERE id = ?", "in place of ?"),
        ("SELECT * FROM t WHERE id = $1", "in place of $1"),
    ],
)
def test_a_query_that_could_not_work_is_refused(toolrail, query, cause):
    refusal = toolrail.api.post("imports/sql", json={"connection": "DB", "query": query})
    assert refusal.status_code == 422
    assert cause in refusal.json()["detail"]


def test_without_the_database_the_types_are_guessed_and_a_note_says_so(toolrail):
    made = toolrail.api.post("imports/sql", json={"connection": "UNSET", "query": "SELECT :year"}).json()
    assert made["tool"]["inputSchema"]["properties"] == {"year": INTEGER}
    assert "The secret UNSET is not set." in made["notes"][0]
