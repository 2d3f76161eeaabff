"""Lists an MCP server's tools for a project, and stores those that are chosen in a draft."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from uuid import uuid4

from asgiref.sync import async_to_sync

from builder.edits.tools import new_document
from builder.host.services import get_services
from builder.importers import storing
from builder.importers.common.documents import Decisions, ImportRefused, Outcome, origin_of, with_tools
from builder.importers.mcp.comparing import Comparison, Draft, Entry, Past, compare, servers_in
from builder.importers.mcp.server import Listed, NeedsCredentials, Server, list_tools, server_at, whole_url
from builder.models import ToolImport, User
from builder.pipelines import parsed
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten
from runtime.engine.run_environment import RunEnvironment
from runtime.outbound.connections.accounts import Owner
from runtime.outbound.connections.credentials import parse_connection
from runtime.outbound.connections.named import NamedConnection
from runtime.outbound.connections.settings import HttpConnection
from runtime.store.models import Pipeline, Project

Connection = NamedConnection[HttpConnection]


@dataclass(frozen=True)
class Remote:
    server: Server
    connection: Connection | None = None

    @property
    def has_credentials(self) -> bool:
        """A client certificate counts, and so does a connection's base URL, which may hold a key."""
        return self.connection is not None

    @property
    def switch(self) -> str:
        """The trigger's switch that suits it. Only someone who has signed in has an account of their own."""
        return "signIn" if self.connection and self.connection.settings.is_per_user else "apiKey"


class Remotes:
    """The servers that one project can reach."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _environment(self) -> RunEnvironment:
        catalog = get_services().catalog
        catalog.refresh()  # A connection may have been made, or an address allowed, a moment ago.
        assert catalog.snapshot
        return catalog.snapshot.environment_of(self._project.pk)

    def named(self, connection: str, url: str) -> Remote:
        found = self._connection(connection) if connection else None
        return Remote(server_at(url, found), found)

    def of(self, server: Server) -> Remote:
        """For one that a draft already names."""
        return Remote(server, self._connection(server.connection) if server.connection else None)

    def unsaved(self, source: JsonObject) -> Remote:
        """Through a connection that the import will make, and so has no name yet."""
        settings = parse_connection(source)
        assert isinstance(settings, HttpConnection)
        return Remote(Server(), NamedConnection(uuid4(), "", settings))

    def used_by(self, pipeline: Pipeline | None, url: str) -> Remote | None:
        """The server at this URL that the pipeline has tools of, whether or not it goes through a connection."""
        at_url = [Server(url=whole_url(url)), *map(Server, self._leading_to(url))]
        return next((self.of(each) for each in servers_of(pipeline) if each in at_url), None) if pipeline else None

    def listed(self, remote: Remote, person: User | None, advice: str) -> Listed:
        """`advice` says how to give credentials, for a server that turns out to need them."""
        owner = Owner(person.subject) if person else None
        try:
            return async_to_sync(list_tools)(remote.server, remote.connection, self._environment, owner)
        except NeedsCredentials as refusal:
            if remote.server.connection:
                advice = f"The connection {remote.server.connection} has none. An admin adds them under Connections."
            elif names := self._leading_to(
                remote.connection.settings.base_url if remote.connection else remote.server.url
            ):
                advice = f"The connection {names[0]} leads there, so choose it. Or else: {advice}"
            raise ImportRefused(f"{refusal} {advice}") from None

    def _connection(self, name: str) -> Connection:
        found = self._environment.connections.get(name)
        if found is None or not isinstance(found.settings, HttpConnection):
            raise ImportRefused(f"The project {self._project} has no HTTP connection {shorten(name, 64)}.")
        return NamedConnection(found.id, name, found.settings, found.accounts)

    def _leading_to(self, url: str) -> list[str]:
        bases = {name: getattr(each.settings, "base_url", "") for name, each in self._environment.connections.items()}
        return sorted(name for name, base in bases.items() if base.rstrip("/") == whole_url(url).rstrip("/"))


def servers_of(pipeline: Pipeline) -> list[Server]:
    return servers_in(parsed.draft_of(pipeline).document, _imports_of(pipeline)[1])


def compared(server: Server, listed: Listed, pipeline: Pipeline | None, slug: str) -> Comparison:
    if pipeline is None:
        return compare(server, listed, Draft(new_document(slug)))
    in_use, recorded = _imports_of(pipeline)
    past = next((Past(**each["past"]) for each in in_use if each["server"] == asdict(server)), None)
    bases = {name: base for name, base in storing.bases_of(pipeline).items() if name in recorded}
    return compare(server, listed, Draft(parsed.draft_of(pipeline).marked, bases, past))


def outcome_of(comparison: Comparison, chosen: list[Entry], decisions: Decisions, output_schemas: bool) -> Outcome:
    """Stores nothing. A chosen tool that is gone is deleted."""
    generated = comparison.generated(chosen, output_schemas)
    decisions = replace(decisions, removes=frozenset(generated.gone))
    return with_tools(comparison.draft.document, generated, comparison.bases, decisions)


def store(
    comparison: Comparison,
    chosen: list[Entry],
    decisions: Decisions,
    output_schemas: bool,
    destination: Pipeline | Project,
    author: str,
) -> tuple[Pipeline, Outcome]:
    """Into the pipeline that the comparison was made with, or a new one in the project."""
    past = Past(comparison.listed, output_schemas and (comparison.draft.past or Past()).output_schemas)
    choices = {"server": asdict(comparison.server), "past": asdict(past)}
    record = storing.Record(ToolImport.Source.MCP, comparison.title, choices, "the import from an MCP server")
    if isinstance(destination, Project):
        generated, slug = comparison.generated(chosen, output_schemas), comparison.draft.document["slug"]
        return storing.create(destination, generated, record, slug, decisions, author)
    outcome = outcome_of(comparison, chosen, decisions, output_schemas)
    return storing.store(outcome, record, destination, destination.etag, author), outcome


def _imports_of(pipeline: Pipeline) -> tuple[list[JsonObject], set[str]]:
    """The choices of each import from a server that the draft has tools of, the latest first, and those tools."""
    draft, stored = parsed.draft_of(pipeline), storing.choices_of(pipeline, ToolImport.Source.MCP)
    digests = {tool["name"]: origin_of(draft, tool["name"])[0] for tool in draft.document.get("tools", [])}
    in_use = [choices for digest, choices in stored.items() if digest in digests.values()]
    return in_use, {name for name, digest in digests.items() if digest in stored}
