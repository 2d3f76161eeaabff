from typing import Any

from builder.management.base import DatabaseCommand
from builder.pipelines.backups import pause_as_restored


class Command(DatabaseCommand):
    help = "Pauses the pipelines that have waiting runs. Run it after restoring a snapshot, before starting Toolrail."

    def handle(self, *args: Any, **options: Any) -> None:
        lines = [f"{slug}: paused" for slug in pause_as_restored()]
        self.stdout.write("\n".join(lines) or "No pipeline has a waiting run, so none was paused.")
