import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from getpass import getpass
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import Error, connection

from builder.host.database import prepare_database
from builder.host.environment import SHORTEST_SECRET_KEY, environment
from builder.pipelines.permissions import all_pipelines, named
from runtime.store.models import DEFAULT_PROJECT, Pipeline, Project

_SHORT_KEY = (
    f"Warning: TOOLRAIL_SECRET_KEY has fewer than {SHORTEST_SECRET_KEY} characters, so it may be guessed. "
    "Make one with `openssl rand -hex 32`, and change to it with `toolrail secret rotate-key`.\n"
)


@contextmanager
def database_in_use(warn_of_short_key: bool = True) -> Iterator[None]:
    """Creates the database on first use, and turns a failure into one line."""
    try:
        prepare_database()
        yield
        # Afterwards, so that a failure stays one line.
        if warn_of_short_key and 0 < len(environment().given_secret_key) < SHORTEST_SECRET_KEY:
            sys.stderr.write(_SHORT_KEY)
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from error
    except UnicodeError as error:
        raise CommandError("The input is not UTF-8 text.") from error
    except EOFError as error:  # Ctrl+D at a prompt
        raise CommandError("Cancelled, as no answer was given.") from error
    except Error as error:
        raise CommandError(f"Cannot use the database: {' '.join(str(error).split())}") from error
    except PermissionError as error:
        raise CommandError(f"Cannot use {error.filename}: {error.strerror}.") from error
    finally:
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]


def read_hidden(prompt: str) -> str:
    """From standard input, so that it is in neither the shell's history nor the list of processes."""
    return getpass(f"{prompt}: ") if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")


def time_text(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else "never"


class DatabaseCommand(BaseCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        with database_in_use(warn_of_short_key=not self.replaces_secret_key(options)):
            return super().execute(*args, **options)

    def replaces_secret_key(self, options: dict[str, Any]) -> bool:
        return False

    def write_row(self, *cells: str) -> None:
        self.stdout.write("\t".join(cells))


class ProjectCommand(DatabaseCommand):
    """Takes --project, before or after its action. `handle` gets the name as `project`."""

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **options)
        add_project_argument(parser)
        for group in parser._actions:
            if isinstance(group, argparse._SubParsersAction):
                for action in group.choices.values():
                    # An action's own default would overwrite a name that was given before the action.
                    add_project_argument(action, argparse.SUPPRESS)
        return parser


def add_project_argument(parser: argparse.ArgumentParser, default: str = DEFAULT_PROJECT) -> None:
    parser.add_argument("--project", default=default, metavar="NAME", help=f"Default: {DEFAULT_PROJECT}.")


def project_named(name: str) -> Project:
    if (project := named(Project.objects.all(), name)) is None:
        names = ", ".join(Project.objects.values_list("name", flat=True))
        raise CommandError(f"There is no project {name}. The projects are: {names}.")
    return project


def pipeline_in(project: Project, slug: str) -> Pipeline | None:
    """Refuses a slug of another project. Whoever runs a command has the database, so that project is named."""
    pipeline = all_pipelines().filter(slug=slug).first()
    if pipeline and pipeline.project != project:
        raise CommandError(
            f"{slug} is in the project {pipeline.project}, not {project}. Pass --project {pipeline.project}."
        )
    return pipeline
