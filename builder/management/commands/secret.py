from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction

from builder import audit
from builder.administration import values
from builder.management.base import DatabaseCommand, read_hidden
from builder.models import COMMAND_LINE
from runtime.store import vault
from runtime.store.models import Secret

_SHORTEST_KEY = 32


class Command(DatabaseCommand):
    help = "Manages secrets, which flows read as secrets.NAME."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("set", help="Read the value from standard input.").add_argument("name", metavar="NAME")
        actions.add_parser("delete").add_argument("name", metavar="NAME")
        actions.add_parser("list", help="Names, and the pipelines that read them.")
        rotate = actions.add_parser("rotate-key", help="Re-encrypt with a new TOOLRAIL_SECRET_KEY from standard input.")
        rotate.add_argument("--new-signing-key", action="store_true", help="Also void every JWT issued so far.")

    def handle(self, *args: Any, action: str, **given: Any) -> None:
        if action == "set":
            values.set_secret(given["name"], read_hidden("Value"), COMMAND_LINE)
        elif action == "delete":
            values.delete(Secret, given["name"], COMMAND_LINE)
        elif action == "rotate-key":
            self._rotate(read_hidden("New key").strip(), given["new_signing_key"])
        else:
            uses = values.uses()
            for name in Secret.objects.values_list("name", flat=True):
                self.write_row(name, ",".join(sorted({use.slug for use in uses["secrets", name]})))

    @transaction.atomic
    def _rotate(self, new_key: str, new_signing_key: bool) -> None:
        if len(new_key) < _SHORTEST_KEY or not new_key.isprintable():
            raise CommandError(f"The new key must be one line of at least {_SHORTEST_KEY} characters.")
        vault.rotate(new_key, new_signing_key)
        audit.record(
            COMMAND_LINE, "rotated key", "TOOLRAIL_SECRET_KEY", "and the signing key" if new_signing_key else ""
        )
        self.stdout.write("Done. Set TOOLRAIL_SECRET_KEY to the new key and restart every process.")
