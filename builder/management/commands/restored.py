from typing import Any

from django.db import connection

from builder.management.base import DatabaseCommand
from builder.pipelines.backups import pause_as_restored


class Command(DatabaseCommand):
    help = "Pauses the pipelines that have waiting runs. Run it after restoring a snapshot, before starting Toolrail."

    def handle(self, *args: Any, **options: Any) -> None:
        lines = [f"{slug}: paused" for slug in pause_as_restored()]
        # Without the server's settings this is another database, and the restored runs would still go on.
        name = connection.settings_dict["NAME"]
        nothing = f"No pipeline in the database {name} has a waiting run, so none was paused."
        self.stdout.write("\n".join(lines) or nothing)
