from typing import Any

from django.core.management import CommandParser

from builder.accounts import keys
from builder.management.base import ProjectCommand, pipeline_in, project_named, time_text
from builder.models import COMMAND_LINE


class Command(ProjectCommand):
    help = "Makes, lists and revokes API keys."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="Print a new key. It cannot be shown again.")
        create.add_argument("name", metavar="NAME")
        create.add_argument("--pipeline", action="append", required=True, metavar="SLUG", help="May be repeated.")
        create.add_argument("--scope", action="append", default=[], help="May be repeated. With none, it holds all.")
        create.add_argument("--expires", default="", metavar="DATE", help="Such as 2030-12-31.")
        actions.add_parser("revoke", help="Shut a key out at once.").add_argument("name", metavar="NAME")
        actions.add_parser("list", help="Name, status, pipelines, scopes and last use.")

    def handle(self, *args: Any, action: str, **given: Any) -> None:
        project = project_named(given["project"])
        if action == "create":
            for slug in given["pipeline"]:
                pipeline_in(project, slug.strip().lower())  # says which project to pass, if the pipeline is in another
            opened = keys.chosen_pipelines(project, given["pipeline"])
            self.stdout.write(keys.create(given["name"], opened, given["scope"], given["expires"], COMMAND_LINE))
        elif action == "revoke":
            keys.revoke(project, given["name"], COMMAND_LINE)
        else:
            for key in project.keys.all():
                slugs = ",".join(key.pipelines.values_list("slug", flat=True))
                self.write_row(key.name, key.status, slugs, key.scopes or "(all scopes)", time_text(key.last_used_at))
