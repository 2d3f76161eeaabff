import os
import sys
from argparse import SUPPRESS
from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.core.management import CommandError, CommandParser

from builder.accounts.password_rules import NotTheUsername
from builder.management.base import DatabaseCommand, database_in_use
from builder.models import User

_HELP = {
    "username": "The admin's name.",
    "interactive": "Ask nothing. It needs --username, and takes the password from DJANGO_SUPERUSER_PASSWORD.",
    "email": "Optional.",
    "database": SUPPRESS,
}


class Command(createsuperuser.Command):
    help = "Makes an admin."
    requires_system_checks = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        for action in parser._actions:
            action.help = _HELP.get(action.dest, action.help)

    def execute(self, *args: Any, **options: Any) -> Any:
        if options["interactive"] and not sys.stdin.isatty():  # Django would make nobody, and exit with 0.
            raise CommandError(
                "This asks questions, so it needs a terminal. "
                "Without one, pipe the password to `toolrail user create USERNAME --role admin`."
            )
        with database_in_use():
            # Django checks only a password that is typed.
            if not options["interactive"] and (password := os.environ.get("DJANGO_SUPERUSER_PASSWORD")):
                username = options["username"] or os.environ.get("DJANGO_SUPERUSER_USERNAME", "")
                NotTheUsername().validate(password, User(username=username))
            return super().execute(*args, **options | {"email": options.get("email") or ""})
