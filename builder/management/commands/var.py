from typing import Any

from django.core.management import CommandParser

from builder.management.base import DatabaseCommand
from builder.variables import set_variable


class Command(DatabaseCommand):
    help = "Sets a variable, which flows read as vars.NAME. It applies without a redeploy."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["set"])
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("value", metavar="VALUE")

    def handle(self, *args: Any, name: str, value: str, **options: Any) -> None:
        set_variable(name, value)
