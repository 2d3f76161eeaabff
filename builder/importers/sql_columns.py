"""Asks a database for the types of the columns that a query may name, and whether it can read the query.

The query itself is not run.
"""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from asgiref.sync import async_to_sync

from builder.host.services import get_services
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten
from runtime.document.wording import suggestion
from runtime.engine.run_environment import RunEnvironment
from runtime.outbound.sql.effects import effects_of
from runtime.outbound.sql.queries import Query, SqlFailed
from runtime.outbound.sql.statements import read_statement
from runtime.outbound.sql.urls import read_url
from runtime.store.models import Project

_TIMEOUT_MS = 5_000
_MOST_WORDS = 500
_MOST_COLUMNS = 5_000
_MOST_UNTYPED = 10
_CATALOGUES = {
    "postgresql": (
        "SELECT attname AS name, format_type(atttypid, NULL) AS type FROM pg_attribute "
        "JOIN pg_class ON pg_class.oid = attrelid WHERE attnum > 0 AND NOT attisdropped "
        "AND relkind IN ('r', 'v', 'm', 'p', 'f') AND lower(relname) IN (:words) "
        "AND relnamespace::regnamespace::text <> 'information_schema'"
    ),
    "mysql": (
        "SELECT column_name AS name, CAST(column_type AS CHAR) AS type FROM information_schema.columns "
        "WHERE (table_schema = DATABASE() OR lower(table_schema) IN (:words)) AND lower(table_name) IN (:words)"
    ),
    "sqlite": (
        "SELECT c.name, c.type, t.name AS owner FROM sqlite_master AS t, pragma_table_xinfo(t.name) AS c "
        "WHERE lower(t.name) IN (:words)"
    ),
}
_TABLES = {
    "postgresql": "SELECT relname AS name FROM pg_class WHERE reltype <> 0 AND pg_table_is_visible(oid)",
    "mysql": "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = DATABASE()",
    "sqlite": "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')",
}
# A table, a column or the syntax. Any other refusal may be due to the stand-ins for the values.
_MISTAKES = ("42P01", "42S02", "42703", "42S22", "42702", "42601")
# These have no state of their own in SQLite, nor has a syntax error in MySQL.
_MISTAKE_WORDS = re.compile("no such (table|column|function)|no column named|ambiguous|syntax|incomplete input")
_UNKNOWN_NAME = re.compile(r"""(?i)(?:table|relation|column)(?::| named)? ["']?(?:\w+\.)*(\w+)""")
_WRITTEN_TABLE = re.compile(r"(?i)\s*(?:(?:INSERT|REPLACE)\s+INTO|UPDATE|DELETE\s+FROM)\s+(?!IGNORE\b)([\w.`]+)\s")

_Ask = Callable[[str, JsonObject], Awaitable[list[JsonObject]]]


@dataclass(frozen=True)
class Catalogue:
    dialect: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # types, by lower-case name
    failure: str = ""
    mistake: str = ""  # why the database would refuse the query


def catalogue_for(project: Project, connection: str, query: str) -> Catalogue:
    return async_to_sync(_catalogue_in)(get_services().catalog.environment_of(project.pk), connection, query)


async def _catalogue_in(environment: RunEnvironment, connection: str, query: str) -> Catalogue:
    if not (url := environment.secrets.get(connection)):
        return Catalogue(failure=f"The secret {connection} is not set.")

    async def ask(text: str, values: JsonObject) -> list[JsonObject]:
        asked = Query(text, values, max_rows=_MOST_COLUMNS, timeout_ms=_TIMEOUT_MS)
        return list((await environment.outside.databases.execute(url, asked))["rows"])

    dialect = None
    try:
        dialect = read_url(url).dialect
        columns = await _columns(ask, dialect, query)
        return Catalogue(
            dialect, columns, mistake=environment.masker.text(await _mistake(ask, dialect, query, columns))
        )
    except SqlFailed as failure:
        return Catalogue(dialect, failure=environment.masker.text(str(failure)))


async def _columns(ask: _Ask, dialect: str, query: str) -> dict[str, str]:
    words = list(dict.fromkeys(re.findall(r"\w+", query.lower())))[:_MOST_WORDS]
    rows = await ask(_CATALOGUES[dialect], {"words": words})
    # SQLite declares no type for what a view computes, so one of its values has to show it.
    for row in [row for row in rows if not row["type"] and row["name"].lower() in words][:_MOST_UNTYPED]:
        column, table = ('"{}"'.format(row[key].replace('"', '""')) for key in ("name", "owner"))
        try:
            sample = await ask(f"SELECT typeof({column}) AS type FROM {table} WHERE {column} IS NOT NULL LIMIT 1", {})
        except SqlFailed:
            break
        row["type"] = "".join(each["type"] for each in sample).replace("integer", "numeric")
    types: dict[str, set[str]] = {}
    for row in rows:
        types.setdefault(row["name"].lower(), set()).add(row["type"])
    # Leave out a column name that has different types in different tables.
    return {name: min(kinds) for name, kinds in types.items() if len(kinds) == 1}


async def _mistake(ask: _Ask, dialect: str, query: str, columns: Collection[str]) -> str:
    if not effects_of(query, dialect).is_about_rows:
        return ""
    # MySQL plans no write in a read-only session, so there only the table is looked up.
    if dialect == "mysql" and (written := _WRITTEN_TABLE.match(query)):
        query = f"SELECT 1 FROM {written[1]}"
    # MySQL takes no NULL after LIMIT, and PostgreSQL no number for a text.
    values = dict.fromkeys(read_statement(query, dialect).names, 1 if dialect == "mysql" else None)
    try:
        await ask(f"EXPLAIN {query}", values)
    except SqlFailed as failure:
        message = shorten(str(failure), 300).rstrip(".")
        if failure.state in _MISTAKES or (failure.state in ("HY000", "42000") and _MISTAKE_WORDS.search(message)):
            hint = ""
            if unknown := _UNKNOWN_NAME.search(message):
                is_column = "column" in message.lower()
                known = columns if is_column else [row["name"] for row in await ask(_TABLES[dialect], {})]
                hint = suggestion(unknown[1], known)
            return f"The database cannot run this query: {message}.{hint}"
    return ""
