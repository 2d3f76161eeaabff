"""Asks for a query, and makes a tool of it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from builder.editor.forms.fields import Group
from builder.editor.forms.inputs import Posted
from builder.editor.forms.operation_form import attach_once
from builder.importers.sql_columns import catalogue_for
from builder.importers.sql_tool import guessed_arguments, sql_settings, tool_definition
from runtime.document.blocks import Names
from runtime.document.jsontext import JsonObject
from runtime.document.problems import Problem, shorten
from runtime.document.shape import part_problems
from runtime.outbound.sql.statements import DIALECTS, code_of, outline_of, read_statement
from runtime.steps.sql import SqlSettings
from runtime.store.models import Project

LONGEST_QUERY = 100_000
MOST_PARAMETERS = 200
# How other drivers write a parameter. After a column, ? is one of PostgreSQL's JSON operators.
_OTHER_MARK = re.compile(r"(?:[=<>(,]|\b(?:LIKE|LIMIT))\s*(\?|\$\d+|%s|%\(\w+\)s)", re.IGNORECASE)
_OTHER_NAME = re.compile(r"(?<![\w@<$])[@$]([A-Za-z_]\w*+)(?!\$)")
_QUOTED_NAME = re.compile(r"([%_+-]*)(:[^\W\d]\w*+)((?!:).*)", re.DOTALL)


@dataclass(frozen=True)
class SqlTool:
    definition: JsonObject
    settings: JsonObject  # of its step, without `params`
    notes: list[str]
    mistake: str  # why the database would refuse the query; it is the first note too


class SqlToolForm:
    def __init__(self, values: JsonObject, posted: Posted | None = None) -> None:
        self.group = Group("sql", SqlSettings, values, posted, only=("connection", "query"))

    @property
    def is_blank(self) -> bool:
        return not self.group.members.get("query", "").strip()

    def show_problems(self) -> None:
        attach_once(self.group, sql_problems(self.group.members))

    def tool(self, project: Project, taken_names: Collection[str]) -> SqlTool | None:
        """Makes the tool. If the form is invalid, attaches the errors to its fields and returns None."""
        self.show_problems()
        members = self.group.members
        if self.group.any_invalid:
            return None
        made = sql_tool(project, members["connection"], members["query"], taken_names)
        if made.mistake:
            self.group.attach(Problem(("query",), made.mistake))
        return None if made.mistake else made


def sql_problems(sent: JsonObject) -> list[Problem]:
    if problems := part_problems(SqlSettings, sent):
        return problems
    return [Problem(("query",), fault)] if (fault := _fault_in(sent["query"])) else []


def sql_tool(project: Project, connection: str, query: str, taken_names: Collection[str]) -> SqlTool:
    settings = sql_settings(connection, query.removeprefix("\ufeff").replace("\r\n", "\n").strip())
    catalogue = catalogue_for(project, connection, settings["query"])
    definition = tool_definition(settings, catalogue.dialect, catalogue.columns)
    notes = [catalogue.mistake] if catalogue.mistake else []
    if catalogue.failure:
        notes.append(f"The types are guessed from names, as the database did not say. {catalogue.failure}")
    elif guessed := guessed_arguments(settings["query"], catalogue.dialect, catalogue.columns):
        notes.append(f"The type of :{', :'.join(guessed)} is a guess. Check it, as the wrong one may match no rows.")
    notes += ["The query changes data, so its step is not read-only."] * ("readOnly" in settings)
    return SqlTool(
        definition | {"name": Names(taken_names).new(definition["name"])}, settings, notes, catalogue.mistake
    )


def _fault_in(query: str) -> str | None:
    if len(query) > LONGEST_QUERY:
        return f"The query is longer than {LONGEST_QUERY:,} characters, which is the limit here."
    if "{{" in query:
        return "A query cannot hold {{ }}. Write :name where a value goes."
    readings = [read_statement(query, dialect) for dialect in DIALECTS]
    if all(reading.has_more for reading in readings):
        return "Write one statement. You can add a step for each of the others afterwards."
    if any(len(reading.names) > MOST_PARAMETERS for reading in readings):
        return f"The query has more than {MOST_PARAMETERS} parameters, which is the limit here."
    marks = [_OTHER_MARK.search(code_of(query, dialect)) for dialect in DIALECTS]
    if marks[0] and all(marks):
        return f"Write :name in place of {marks[0][1]}, such as id = :id. Each name becomes an argument."
    # The database is not known here, so a fault counts only if it is one in every dialect.
    faults = [_other_name_in(query, dialect) or _quoted_name_in(query, dialect) for dialect in DIALECTS]
    return faults[0] if all(faults) else None


def _other_name_in(query: str, dialect: str) -> str | None:
    code = code_of(query, dialect, quoted="x")
    # A MySQL variable that the query itself sets is no parameter.
    assigned = {"".join(names) for names in re.findall(r"(?i)@(\w+)\s*:=|\bINTO\s+@(\w+)", code)}
    found = next((found for found in _OTHER_NAME.finditer(code) if found[1] not in assigned), None)
    return found and f"Write :{found[1]} in place of {found[0]}. Each :name becomes an argument."


def _quoted_name_in(query: str, dialect: str) -> str | None:
    for quoted in re.finditer("'_*'", outline_of(query, dialect)):
        if found := _QUOTED_NAME.fullmatch(query, quoted.start() + 1, quoted.end() - 1):
            before, name, after = found.groups()
            terms = [term for term in (f"'{before}'", name, f"'{shorten(after, 40)}'") if term != "''"]
            advice = f"Write {' || '.join(terms)}, or in MySQL CONCAT({', '.join(terms)})."
            return (
                f"Inside quotes, {name} is plain text and no argument. {advice if terms[1:] else 'Remove the quotes.'}"
            )
    return None
