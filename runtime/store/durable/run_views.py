"""A run as its caller sees it."""

import json
from uuid import UUID

from django.db.models import QuerySet

from runtime.durable.runs import Owner, RunView
from runtime.engine.results import Result
from runtime.store.durable.encryption import RunCipher, question_in
from runtime.store.durable.models import DurableRun
from runtime.store.durable.questions import status_of
from runtime.store.values import digest_of


def runs_of(owner: Owner) -> QuerySet[DurableRun]:
    return DurableRun.objects.filter(pipeline=owner.pipeline_id, caller_digest=digest_of(owner.caller_id))


def view_of(run_id: UUID, owner: Owner | None = None) -> RunView | None:
    if (run := (runs_of(owner) if owner else DurableRun.objects).filter(pk=run_id).first()) is None:
        return None
    cipher = RunCipher.of(run)
    heading, rows = cipher.decrypt(run.heading), list(run.questions.order_by("asked_at", "pk").defer("answer"))
    return RunView(
        id=str(run.pk),
        kind=run.kind,
        name=heading["name"],
        status=run.status,  # type: ignore[arg-type]
        version=run.version,
        created_at=run.created_at.timestamp(),
        updated_at=run.updated_at.timestamp(),
        questions=tuple(
            question_in(cipher.decrypt(row.ciphertext)["opened"]) for row in rows if status_of(row) == "open"
        ),
        result=_result_in(run.result, cipher) if run.result else None,
        code=run.code,
        scopes=tuple(heading["scopes"]),
        is_joined=run.is_joined,
        answered=frozenset(str(row.pk) for row in rows if row.kind == "ask" and row.status in ("accepted", "declined")),
    )


def _result_in(stored: str, cipher: RunCipher) -> Result:
    """It is plain JSON if the process that ended the run lacked the key."""
    return Result(**json.loads(stored) if stored.startswith("{") else cipher.decrypt(stored))
