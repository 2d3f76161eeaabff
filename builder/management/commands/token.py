from typing import Any

from django.core.management import CommandError, CommandParser

from builder.management.base import DatabaseCommand
from builder.models import ApiToken, User


class Command(DatabaseCommand):
    help = "Makes an API token for a user and prints it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["create"])
        parser.add_argument("username", metavar="USERNAME")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        try:
            user = User.objects.get_by_natural_key(username)
        except User.DoesNotExist:
            raise CommandError(f"There is no user {username}. Make one with: toolrail createsuperuser") from None
        self.stdout.write(ApiToken.issue(user))
