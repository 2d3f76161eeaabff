from typing import Any

from django.core.management import BaseCommand

from builder.document_schema import schema_text
from builder.management.base import DatabaseCommand


class Command(BaseCommand):
    help = "Prints the JSON Schema of pipeline documents, with every step type that is installed."
    requires_system_checks = []
    suppressed_base_arguments = DatabaseCommand.suppressed_base_arguments

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(schema_text(), ending="")
