import os
import shlex
import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from builder.importers.common.documents import ImportRefused, document_of
from builder.importers.openapi import worker
from builder.importers.openapi.outcomes import (
    MOST_BYTES,
    MOST_FILES,
    Choices,
    Remark,
    RootNeeded,
    Source,
    is_part_of_description,
)
from builder.management.base import DatabaseCommand
from builder.management.printing import one_line, print_text
from runtime.document.problems import InvalidDocument
from runtime.document.shape import require_shape, write_document


class Command(BaseCommand):
    help = "Prints a pipeline document made from an OpenAPI description. Needs no database."
    requires_system_checks = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="JSON, YAML, a folder or a zip. With -, standard input.")
        parser.add_argument("--root", metavar="PATH", default="", help="The file to start in, of a folder or a zip.")
        wanted = parser.add_mutually_exclusive_group(required=True)
        wanted.add_argument("--slug", metavar="S", help="The pipeline's slug.")
        wanted.add_argument("--list", action="store_true", dest="only_list", help="List the operations instead.")
        parser.add_argument("--base-url", metavar="URL", default="", help="Replaces the description's servers.")
        parser.add_argument(
            "--operation",
            action="append",
            default=[],
            help="Import only this one: a name from --list, or such as 'GET /pets'. May be repeated.",
        )
        parser.add_argument("--tag", action="append", default=[], help="Import those with this tag. May be repeated.")
        parser.add_argument("--bearer", action="store_true", help="Send a token where the description names none.")
        parser.add_argument(
            "--no-output-schemas", action="store_true", help="Leave them out, for a smaller tools/list."
        )
        parser.add_argument("--api-key", action="store_true", help="Make callers of the pipeline send an API key.")
        parser.add_argument("--project", metavar="NAME", help="Where it will be applied, for the advice on secrets.")

    def handle(self, *args: Any, file: str, only_list: bool, **options: Any) -> None:
        try:
            source = _source(file, options["root"])
            if only_list:
                self._list(source)
            else:
                self._import(source, options)
        except RootNeeded as refusal:
            raise CommandError(f"{file}: {one_line(str(refusal))} Name one with --root.") from None
        except (ImportRefused, InvalidDocument) as refusal:
            raise CommandError(f"{file}: {one_line(str(refusal))}") from None

    def _list(self, source: Source) -> None:
        listing = worker.list_operations(source)
        for each in listing.operations:
            print_text("\t".join(map(one_line, (each.name, each.key, ", ".join(each.tags), each.summary))) + "\n")
        _report("Skipped", listing.skipped)

    def _import(self, source: Source, options: dict[str, Any]) -> None:
        slug = options["slug"].strip().lower()
        require_shape({"slug": slug})
        operations, tags = tuple(options["operation"]), tuple(options["tag"])
        choices = Choices(
            slug,
            options["base_url"],
            operations,
            tags,
            bearer=options["bearer"],
            output_schemas=not options["no_output_schemas"],
        )
        imported = worker.make_tools(source, choices)
        document = document_of(imported, slug, options["api_key"])
        require_shape(document)
        print_text(write_document(document))
        _report("Skipped", imported.skipped)
        _report("Note on", imported.notes)
        where = f" --project {shlex.quote(options['project'])}" if options["project"] else ""
        for name, credential in imported.secrets.items():
            sys.stderr.write(f"Needs `toolrail secret set {name}{where}`: {one_line(credential.purpose)}\n")
        if imported.secrets and not options["api_key"]:
            sys.stderr.write(
                "Warning: with no key, any program on this machine can use those credentials. See --api-key.\n"
            )


def _source(name: str, root: str) -> Source:
    if name not in ("", "-") and Path(name).is_dir():
        return Source(files=_files_in(Path(name).resolve()), root=root)
    return Source(_read(name), root=root)


def _files_in(folder: Path) -> dict[str, bytes]:
    """Stops once a limit is passed, for the worker to refuse. A link that leads out of the folder is not followed."""
    files, size = dict[str, bytes](), 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if is_part_of_description(f"{each}/any.json")]
        for path in (Path(parent, each) for each in names if is_part_of_description(each)):
            if path.is_file() and path.resolve().is_relative_to(folder):
                files[path.relative_to(folder).as_posix()] = content = _read(str(path))
                if (size := size + len(content)) > MOST_BYTES or len(files) > MOST_FILES:
                    return files
    return files


def _read(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        hint = " Download it first, or give the URL on the import page." if "://" in name else ""
        raise ImportRefused(f"Cannot read {Path(name).name}: {error.strerror}.{hint}") from None


def _report(label: str, remarks: list[Remark]) -> None:
    for remark in remarks:
        sys.stderr.write(one_line(f"{label} {remark.operation}: {remark.reason}") + "\n")
