from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from builder.management.base import database_in_use


class Command(createsuperuser.Command):
    help = "Makes an admin."
    requires_system_checks = []

    def execute(self, *args: Any, **options: Any) -> Any:
        with database_in_use():
            return super().execute(*args, **options | {"email": options.get("email") or ""})
