"""The queries that find what needs doing: runs that are due, and processes that have died."""

from collections.abc import Collection
from datetime import timedelta
from itertools import chain, zip_longest
from typing import NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from runtime.store.durable import control
from runtime.store.durable.models import UNFINISHED, DurableRun, RunWorker, StoredQuestion
from runtime.store.durable.questions import is_open
from runtime.store.models import Pipeline
from runtime.store.transactions import short_transaction

# No pipeline has more than this in the queue, so another's run never stands behind thousands.
QUEUED_PER_PIPELINE = 16
_QUEUED_FOR = timedelta(seconds=3)
_RETRY_PROBLEM_SECONDS = 1, 60
_CHUNK = 500
# It runs five times a second for ever, and having the ORM compile it would cost more than running it.
_PIPELINES_WITH_DUE_RUNS = f"""
    SELECT id FROM {Pipeline._meta.db_table} AS pipeline WHERE paused_at IS NULL
    AND EXISTS (SELECT 1 FROM {DurableRun._meta.db_table} WHERE pipeline_id = pipeline.id AND wake_at <= %s)
"""


class Running(NamedTuple):
    id: UUID
    epoch: int
    worker: UUID


class Counts(NamedTuple):
    """Each by slug."""

    waiting: dict[str, int]
    stuck: dict[str, int]
    approvals: dict[str, int]


def has_unfinished_runs() -> bool:
    return DurableRun.objects.filter(status__in=UNFINISHED).exists()


def take_due() -> list[UUID]:
    """Marks some as queued, and returns them with their pipelines taking turns."""
    now = timezone.now()
    with connection.cursor() as cursor:
        cursor.execute(_PIPELINES_WITH_DUE_RUNS, [connection.ops.adapt_datetimefield_value(now)])
        if not (pipelines := cursor.fetchall()):
            return []
    due, by_pipeline = DurableRun.objects.filter(wake_at__lte=now), []
    for (pipeline_id,) in pipelines:
        first = due.filter(pipeline=pipeline_id).order_by("wake_at").values_list("pk", "queued_until")
        by_pipeline.append([pk for pk, until in first[:QUEUED_PER_PIPELINE] if until is None or until <= now])
    if not (found := [pk for pk in chain(*zip_longest(*by_pipeline)) if pk][:_CHUNK]):
        return []
    with short_transaction():
        free = due.filter(Q(queued_until=None) | Q(queued_until__lte=now), pk__in=found)
        taken = set(free.select_for_update(skip_locked=True).values_list("pk", flat=True))
        DurableRun.objects.filter(pk__in=taken).update(queued_until=now + _QUEUED_FOR)
    return [pk for pk in found if pk in taken]


def put_off(run_id: UUID, seconds: float) -> None:
    """It keeps its place among its pipeline's due runs."""
    until = timezone.now() + timedelta(seconds=seconds)
    DurableRun.objects.filter(pk=run_id, status="waiting").update(queued_until=until)


def note_problem(run_id: UUID, problem: str) -> None:
    """Another replica may be able to run it, so it is offered again, less and less often."""
    with short_transaction():
        if (run := control.locked(run_id)) and run.status == "waiting":
            now, (shortest, longest) = timezone.now(), _RETRY_PROBLEM_SECONDS
            pause = timedelta(seconds=min(max(shortest, (now - run.updated_at).total_seconds() / 4), longest))
            DurableRun.objects.filter(pk=run_id).update(problem=problem, wake_at=now + pause, queued_until=None)


def retry_problems() -> None:
    """For a process that has just started, perhaps with what the others lacked."""
    DurableRun.objects.filter(status="waiting").exclude(problem="").update(wake_at=timezone.now())


def interruptions_for(worker: UUID) -> list[tuple[UUID, str]]:
    return list(DurableRun.objects.filter(worker=worker).exclude(interruption="").values_list("pk", "interruption"))


def versions_of(run_ids: list[UUID]) -> dict[UUID, int]:
    versions: dict[UUID, int] = {}
    for start in range(0, len(run_ids), _CHUNK):
        versions.update(DurableRun.objects.filter(pk__in=run_ids[start : start + _CHUNK]).values_list("pk", "version"))
    return versions


def beat(worker: UUID) -> tuple[dict[UUID, int], list[Running]]:
    """Returns every process's count of beats, and the runs that are under way."""
    if not RunWorker.objects.filter(pk=worker).update(beats=F("beats") + 1):
        RunWorker.objects.create(id=worker)
    return dict(RunWorker.objects.values_list("pk", "beats")), running()


def running() -> list[Running]:
    rows = DurableRun.objects.filter(status="running").values_list("pk", "epoch", "worker")
    return [Running(pk, epoch, worker) for pk, epoch, worker in rows if worker]


def forget_workers(workers: Collection[UUID]) -> None:
    RunWorker.objects.filter(pk__in=workers).delete()


def counts() -> Counts:
    waiting = DurableRun.objects.filter(status="waiting")
    approvals = StoredQuestion.objects.filter(is_open(), kind="approval", is_test=False)
    return Counts(
        _by(waiting, "pipeline__slug"),
        _by(waiting.exclude(problem=""), "pipeline__slug"),
        _by(approvals, "run__pipeline__slug"),
    )


def _by(rows: QuerySet[DurableRun] | QuerySet[StoredQuestion], column: str) -> dict[str, int]:
    return dict(rows.values_list(column).annotate(Count("pk")).order_by())
