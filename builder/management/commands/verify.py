from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from builder.edits.saved_tests import replace_test, require_test
from builder.management.base import DatabaseCommand
from builder.management.files import read_file, report_line
from builder.management.reports import failure_lines, junit_xml, note_lines
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument
from runtime.document.shape import write_document
from runtime.engine.compile import compile_document
from runtime.saved_tests.verdicts import Verdict, accepted, failures_in, verify


class Command(BaseCommand):
    help = "Runs the saved tests of pipeline documents. Needs no server, database or secret."
    requires_system_checks = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument("--junit", metavar="FILE", help="Also write the results there, as JUnit XML.")
        parser.add_argument(
            "--accept", action="store_true", help="Write each result that has changed into its test, in the file."
        )

    def handle(self, *args: Any, files: list[str], junit: str | None, accept: bool, **options: Any) -> None:
        if junit and Path(junit).suffix.lower() == ".json":
            raise CommandError(f"--junit would overwrite {junit} with XML. Name the report, such as --junit tests.xml.")
        if accept and "-" in files:
            raise CommandError("--accept writes to the file, so it cannot take standard input.")
        verdicts: dict[str, list[Verdict]] = {}
        errors: dict[str, str] = {}
        for name in dict.fromkeys(files):
            try:
                verdicts[name] = self._verify(name, accept)
            except InvalidDocument as invalid:
                verdicts[name], errors[name] = [], "\n".join(report_line(name, each) for each in invalid.problems)
                self.stdout.write(errors[name])
        if junit:
            _write(junit, junit_xml(verdicts, errors))
        if errors:
            raise CommandError(next(iter(errors.values())).partition("\n")[0])
        every = [verdict for own in verdicts.values() for verdict in own]
        if failures := failures_in(every):
            hint = " If the new results are right, pass --accept." * any(map(_is_acceptable, failures))
            if any(each.skips_a_person for each in failures):
                hint += " If a person need no longer answer first, accept that in the editor or edit the test."
            raise CommandError(f"{len(failures)} of {len(every)} test{'s' * (len(every) > 1)} failed.{hint}")

    def _verify(self, name: str, accept: bool) -> list[Verdict]:
        document = read_file(name)
        compile_document(document).require_plan()
        verdicts = verify(document)
        if accept and (changed := list(filter(_is_acceptable, verdicts))):
            verdicts = verify(self._accept(name, document, changed))
        failures = failures_in(verdicts)
        for verdict in failures:
            self.stdout.write("\n".join(failure_lines(name, verdict)))
        for line in note_lines(name, verdicts):
            self.stdout.write(line)
        tally = f"{len(verdicts) - len(failures)} passed" + (f", {len(failures)} failed" if failures else "")
        self.stdout.write(f"{name}: {tally if verdicts else 'no tests'}")
        return verdicts

    def _accept(self, name: str, document: JsonObject, changed: list[Verdict]) -> JsonObject:
        for verdict in changed:
            test = accepted(require_test(document, verdict.tool, verdict.name), verdict)
            document = replace_test(document, verdict.tool, verdict.name, test)
        _write(name, write_document(document).encode())
        for verdict in changed:
            self.stdout.write(f"{name}: accepted: {verdict.tool}: {verdict.name}")
        return document


def _is_acceptable(verdict: Verdict) -> bool:
    return verdict.can_be_accepted and not verdict.skips_a_person


def _write(name: str, content: bytes) -> None:
    try:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    except OSError as error:
        raise CommandError(f"Cannot write {name}: {error.strerror}.") from error
