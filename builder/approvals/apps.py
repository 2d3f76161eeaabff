from typing import Any

from django.apps import AppConfig


class Approvals(AppConfig):
    name = "builder.approvals"

    def ready(self) -> None:
        from runtime.store.durable.models import approval_stored

        approval_stored.connect(_pin)


def _pin(row: Any, approvers: Any, caller: Any, **_: Any) -> None:
    # Imported late, so that commands which run no flow do not load the engine.
    from builder.approvals.approvers import pin

    pin(row, approvers, caller)
