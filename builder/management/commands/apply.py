import shlex
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction

from builder.management.base import ProjectCommand, pipeline_in, project_named
from builder.management.files import read_file, report_line
from builder.management.reports import failure_lines
from builder.models import COMMAND_LINE
from builder.pipelines.checks import check
from builder.pipelines.drafts import SlugTaken
from builder.pipelines.leaks import require_no_secret_in_tests
from builder.releases import deploying
from builder.releases.deploy_gate import FailingTests
from builder.runs.usage import usage_of
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument
from runtime.saved_tests.verdicts import verify
from runtime.store.models import Project


class Command(ProjectCommand):
    help = "Deploys pipeline documents: all of them, or none if any is refused."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument("--force", action="store_true", help="Overwrite a draft that has undeployed changes.")
        parser.add_argument("--strict", action="store_true", help="Change nothing if a change can break clients.")
        parser.add_argument(
            "--allow-weaker-safeguards",
            action="store_true",
            help="Deploy even if an Ask, an Approval or an idempotency key is removed or weakened.",
        )

    def handle(self, *args: Any, files: list[str], force: bool, strict: bool, **options: Any) -> None:
        project = project_named(options["project"])
        applied: dict[str, tuple[str, deploying.Deployment]] = {}
        documents = {name: _read(project, name) for name in dict.fromkeys(files)}
        # Tests can take seconds, so they run before the database is locked.
        verdicts = {name: verify(document) for name, document in documents.items()}
        with transaction.atomic():
            for name, document in documents.items():
                try:
                    if (slug := document["slug"]) in applied:
                        raise CommandError(f"{applied[slug][0]} and {name} have the same slug, {slug}.")
                    applied[slug] = name, deploying.apply(project, document, COMMAND_LINE, force, verdicts[name])
                except (InvalidDocument, SlugTaken) as error:
                    raise CommandError(f"{name}: {' '.join(str(error).splitlines())}") from error
                except FailingTests as error:
                    for verdict in error.failures:
                        self.stderr.write("\n".join(failure_lines(name, verdict)))
                    hint = f" If the new results are right: toolrail verify --accept {shlex.quote(name)}"
                    hint *= any(verdict.differences for verdict in error.failures)
                    raise CommandError(f"{name}: {error} Nothing was deployed.{hint}") from error
                except deploying.UndeployedDraft as error:
                    raise CommandError(f"{name}: {error} Pass --force to overwrite them.") from error
            # Only once all are applied, so that one run lists the changes of every file.
            self._refuse_risks(applied, strict, options["allow_weaker_safeguards"])
        for slug, (name, deployment) in applied.items():
            # Again, because a warning may be about a pipeline that a later file has made.
            for warning in deployment.warnings and check(project, deployment.release.document).problems:
                self.stderr.write(report_line(name, warning))
            self._report_risks(name, deployment)
            outcome = "deployed" if deployment.created else "unchanged"
            self.stdout.write(f"{slug}: {outcome}, {deployment.release}{', still paused' if deployment.paused else ''}")

    def _refuse_risks(
        self, applied: dict[str, tuple[str, deploying.Deployment]], strict: bool, may_weaken: bool
    ) -> None:
        breaking = [slug for slug, (_, each) in applied.items() if strict and each.broken]
        weaker = [slug for slug, (_, each) in applied.items() if not may_weaken and each.weakened]
        causes = []
        if breaking:
            causes.append(f"breaking changes to {', '.join(breaking)}")
        if weaker:
            causes.append(f"weaker safeguards in {', '.join(weaker)}")
        if causes:
            for slug in dict.fromkeys(breaking + weaker):
                self._report_risks(*applied[slug])
            hint = " If weaker safeguards are meant, pass --allow-weaker-safeguards." if weaker else ""
            raise CommandError(f"Nothing was deployed, because of {' and '.join(causes)}.{hint}")

    def _report_risks(self, name: str, deployment: deploying.Deployment) -> None:
        lines = [f"weaker: {each}" for each in deployment.weakened]
        for usage in usage_of(deployment.slug, deployment.broken):
            lines += (f"breaking: {usage.tool.name}: {each.message} {usage.summary}." for each in usage.tool.breaks)
        for line in lines:
            # Callers choose their clients' names, and a terminal would obey control characters in one.
            self.stderr.write("".join(letter if letter.isprintable() else " " for letter in f"{name}: {line}"))


def _read(project: Project, name: str) -> JsonObject:
    try:
        document = read_file(name)
        require_no_secret_in_tests(project, document, pipeline_in(project, document["slug"]))
    except (InvalidDocument, CommandError) as error:
        raise CommandError(f"{name}: {' '.join(str(error).splitlines())}") from error
    return document
