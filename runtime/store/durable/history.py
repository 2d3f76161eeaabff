"""A durable run's entry in history.

It is written in the transaction that changes the run, and not behind the reply as other calls' are. So a crash cannot
leave the two apart, a process that has lost the run cannot record anything, and the run is counted exactly once.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from runtime.document.jsontext import load_json
from runtime.document.kinds import qualified_name
from runtime.durable.runs import NewRun
from runtime.history.backlog import Batch
from runtime.history.details import credentials_of, milliseconds
from runtime.history.entry import LABEL_LENGTH, Entry, Origin, Status, detail_text, label, labels_of, words_of
from runtime.history.idle import idle_spans
from runtime.history.reporting import report
from runtime.history.tallies import in_every_span, minute_of
from runtime.steps.base import StepError
from runtime.store import runs
from runtime.store.durable.models import UNFINISHED, DurableRun
from runtime.store.models import Run, RunDetail

_SHORTEST_WAIT_MS = 50  # A shorter gap between steps is the engine's own work.
_NOT_IN_BACKUP = "This run came from a backup without history, so its caller and earlier steps are not shown."
_LABELS = ("project_id", "slug", "release", "gateway", "address", "client", "protocol", "caller", "tool", "words")


def first_entry(run_id: str, run: NewRun, started_at: float) -> Entry:
    """It shows nothing that the caller sent, since the run has yet to learn what must be hidden."""
    masker, caller = run.environment.masker, run.environment.caller
    tool, who = qualified_name(run.operation.kind, run.operation.name)[:LABEL_LENGTH], label(caller.subject, masker)
    credentials = masker.value(credentials_of(caller, with_claims=False))
    return Entry(
        id=run_id,
        **labels_of(run.origin, masker),
        caller=who,
        tool=tool,
        is_tool=bool(run.operation.name),
        status="running",
        code="",
        started_at=started_at,
        duration_ms=None,
        detail=detail_text(
            {"payloads": False, "notes": [], "credentials": credentials, "steps": [], "stepsDropped": 0}
        ),
        words=words_of((tool, who), None),
        tally=0,
    )


def record_missing() -> None:
    """A backup may leave history out, and an unfinished run can be found and cancelled only through its entry."""
    rows = DurableRun.objects.filter(status__in=UNFINISHED).exclude(Exists(Run.objects.filter(pk=OuterRef("pk"))))
    detail = detail_text({"payloads": False, "notes": [_NOT_IN_BACKUP], "steps": [], "stepsDropped": 0})
    columns = "pk", "pipeline__project", "pipeline__slug", "release__number", "gateway", "kind", "operation"
    entries = [
        Entry(
            id=str(run_id),
            **vars(Origin(project_id, slug, release, gateway, address="", client="", protocol="")),
            caller="",
            tool=qualified_name(kind, name)[:LABEL_LENGTH],
            is_tool=bool(name),
            status="waiting" if status == "waiting" else "running",
            code="",
            started_at=created_at.timestamp(),
            duration_ms=None,
            detail=detail,
            words=words_of([name], None),
            tally=0,
        )
        for run_id, project_id, slug, release, gateway, kind, name, status, created_at in rows.values_list(
            *columns, "status", "created_at"
        )
    ]
    record(*entries)


def record(*entries: Entry) -> None:
    counted = [replace(entry, waited_ms=_waited_ms(entry)) for entry in entries if entry.tally]
    runs.put(Batch(list(entries), in_every_span(Counter(map(minute_of, counted)))))
    for entry in counted:
        transaction.on_commit(partial(report, entry), robust=True)


def _waited_ms(entry: Entry) -> float:
    steps = load_json(entry.detail, parse_constant=str)["steps"]
    return sum(end - start for start, end in idle_spans(steps, entry.duration_ms or 0, _SHORTEST_WAIT_MS))


def set_status(run_id: UUID, status: Status) -> None:
    Run.objects.filter(pk=run_id).update(status=status)


def end(ids: Collection[UUID], status: Status, error: StepError) -> set[str]:
    """Ends these entries as they stand. Returns their pipelines' slugs."""
    details = dict(RunDetail.objects.filter(pk__in=ids).values_list("pk", "text"))
    now = timezone.now().timestamp()
    entries = [_ended(row, details[row.pk], status, error, now) for row in Run.objects.filter(pk__in=list(details))]
    record(*entries)
    return {entry.slug for entry in entries}


def _ended(row: Run, text: str, status: Status, error: StepError, now: float) -> Entry:
    detail, started_at = load_json(text), row.started_at.timestamp()
    detail["error"] = {"code": error.code, "step": None, "message": error.message}
    for step in detail["steps"]:
        if step["status"] in ("running", "waiting"):
            step["status"] = "cancelled"
            step["durationMs"] = milliseconds(started_at + step["startMs"] / 1000, now)
    return Entry(
        id=str(row.pk),
        **{name: getattr(row, name) for name in _LABELS},
        is_tool=bool(row.tool),
        status=status,
        code=error.code,
        started_at=started_at,
        duration_ms=milliseconds(started_at, now),
        detail=detail_text(detail),
    )
