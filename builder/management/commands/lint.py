from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from builder.environment import environment
from builder.management.base import DatabaseCommand
from builder.management.files import read_file, report_line
from runtime.document.compatibility.findings import MOST_LISTED, as_warnings, findings_in
from runtime.document.problems import InvalidDocument, errors_in
from runtime.engine.compile import compile_document


class Command(BaseCommand):
    help = "Checks pipeline documents. Needs no database, so it does not check that variables are set."
    requires_system_checks = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument(
            "--all", action="store_true", help="List every place that a client is reported to refuse, however many."
        )

    def handle(self, *args: Any, files: list[str], **options: Any) -> None:
        errors: list[str] = []
        for name in files:
            try:
                document = read_file(name)
                problems = compile_document(document, reach=environment().reach).problems
                problems += as_warnings(findings_in(document), None if options["all"] else MOST_LISTED)
            except InvalidDocument as invalid:
                problems = invalid.problems
            for problem in problems:
                self.stdout.write(report_line(name, problem))
            errors += (report_line(name, problem) for problem in errors_in(problems))
            if not errors_in(problems):
                self.stdout.write(f"{name}: ok")
        if errors:
            raise CommandError(errors[0] + (f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""))
