import sys
from argparse import BooleanOptionalAction
from typing import Any

from django.core.management import CommandError, CommandParser

from builder.importers import mcp_drafts
from builder.importers.common.documents import AddressRefused, ImportRefused, document_of
from builder.importers.mcp.comparing import Comparison
from builder.importers.mcp.wording import change_of
from builder.importers.mcp_drafts import Remote, Remotes
from builder.management.base import ProjectCommand, pipeline_in, project_named
from builder.management.printing import one_line, print_text
from builder.models import User
from runtime.document.problems import InvalidDocument
from runtime.document.shape import require_shape, write_document
from runtime.store.models import Pipeline

_ADVICE = "Keep them in a connection (`toolrail connection set NAME`), and pass --connection NAME."


class Command(ProjectCommand):
    help = "Prints a pipeline document whose tools call those of an MCP server, or checks a pipeline for changes."

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        return super().create_parser(prog_name, "mcp-import", **options)

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("url", metavar="URL", nargs="?", default="", help="With a connection, it may be left out.")
        parser.add_argument("--connection", metavar="NAME", default="", help="Has the server's credentials.")
        wanted = parser.add_mutually_exclusive_group(required=True)
        wanted.add_argument("--slug", metavar="S", help="The pipeline's slug.")
        wanted.add_argument("--list", action="store_true", dest="only_list", help="List the tools instead.")
        wanted.add_argument(
            "--check", metavar="S", help="Show what has changed since that pipeline's import, and exit with 3 if any."
        )
        parser.add_argument("--tool", action="append", default=[], help="Import only this one. May be repeated.")
        parser.add_argument("--user", metavar="NAME", help="Whose linked account to ask with.")
        parser.add_argument(
            "--no-output-schemas", action="store_true", help="Leave them out, for a smaller tools/list."
        )
        parser.add_argument(
            "--api-key",
            action=BooleanOptionalAction,
            help="Make callers send an API key, or sign in if each has an account. The default with a connection.",
        )

    def handle(self, *args: Any, **given: Any) -> None:
        project = project_named(given["project"])
        self._remotes, self._person = Remotes(project), _user_named(given["user"])
        try:
            if given["check"] is not None:
                self._check(pipeline_in(project, given["check"].strip().lower()), given)
            elif given["only_list"]:
                self._list(self._remotes.named(given["connection"], given["url"]))
            else:
                self._import(self._remotes.named(given["connection"], given["url"]), given)
        except (ImportRefused, InvalidDocument) as refusal:
            message = one_line(str(refusal))
            if isinstance(refusal, AddressRefused):
                message += f" To allow it, run `toolrail egress allow {refusal.address}`."
            raise CommandError(message) from None

    def _compared(self, remote: Remote, pipeline: Pipeline | None = None, slug: str = "") -> Comparison:
        if remote.switch == "signIn" and self._person is None:
            raise ImportRefused(
                "That connection uses each person's own account. Pass --user with one who has linked it."
            )
        listed = self._remotes.listed(remote, self._person, _ADVICE)
        comparison = mcp_drafts.compared(remote.server, listed, pipeline, slug)
        _report(*comparison.skipped)
        return comparison

    def _list(self, remote: Remote) -> None:
        for each in self._compared(remote).entries:
            assert each.remote
            effect = "reads" if each.remote.is_read_only else "may write"
            _print_row(each.remote_name, effect, each.remote.definition.get("description", ""))

    def _import(self, remote: Remote, given: dict[str, Any]) -> None:
        require_shape({"slug": (slug := given["slug"].strip().lower())})
        comparison = self._compared(remote, slug=slug)
        chosen = comparison.named(given["tool"])
        protects = remote.has_credentials if given["api_key"] is None else given["api_key"]
        generated = comparison.generated(chosen, not given["no_output_schemas"])
        require_shape(document := document_of(generated, slug, protects, remote.switch))
        print_text(write_document(document))
        _report(*(f"Note on {each.name}: {note}" for each in chosen for note in each.notes))
        _report(*(f"Renamed {each.remote_name} to {each.name}." for each in chosen if each.name != each.remote_name))
        if protects and remote.switch == "apiKey":
            _report(f"Callers need a key. After `toolrail apply`, run `toolrail key create NAME --pipeline {slug}`.")
        elif remote.has_credentials and not protects:
            _report("Warning: with no key, any program on this machine can act through the connection.")

    def _check(self, pipeline: Pipeline | None, given: dict[str, Any]) -> None:
        if given["url"] or given["connection"]:
            raise ImportRefused("--check asks the servers that the pipeline names. Leave out the URL and --connection.")
        if pipeline is None or not (servers := mcp_drafts.servers_of(pipeline)):
            raise ImportRefused(
                f"There is no pipeline {given['check']} with tools that name an MCP server "
                "by a connection or a written-out URL."
            )
        comparisons = [self._compared(self._remotes.of(server), pipeline) for server in servers]
        found = [each for one in comparisons for each in one.entries if each.state in ("changed", "gone", "new")]
        for entry in found:
            _print_row(entry.state, entry.name)
            for change in map(change_of, entry.changes):
                _print_row("", change.place, change.before or "", change.after or "")
        if found:
            raise CommandError("To take these, use Check for changes in the editor.", returncode=3)
        if unchecked := sorted({name for each in comparisons for name in each.unchecked}):
            raise ImportRefused(f"Could not check {', '.join(unchecked)}. Nothing has changed in the other tools.")
        _report("Nothing has changed.")


def _user_named(username: str | None) -> User | None:
    user = User.objects.filter(username__iexact=username.strip()).first() if username else None
    if username and user is None:
        raise CommandError(f"There is no user {username}.")
    return user


def _print_row(*cells: str) -> None:
    print_text("\t".join(map(one_line, cells)) + "\n")


def _report(*lines: str) -> None:
    sys.stderr.writelines(f"{one_line(line)}\n" for line in lines)
