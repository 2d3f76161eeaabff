"""Notices that the database has been restored from a backup, and keeps the runs that were waiting from acting twice.

A backup holds such a run as it was then. If it has paid since, nothing in the restored database says so.
"""

import logging

from django.db import connection
from django.utils import timezone

from builder.models import DatabaseMark
from builder.pipelines import audit
from builder.pipelines.permissions import all_pipelines
from builder.pipelines.status import RESTORE_ACTOR
from builder.pipelines.witnesses import PostgresWitness, SqliteWitness
from runtime.store.durable import history
from runtime.store.durable.models import UNFINISHED, DurableRun
from runtime.store.notices import announce_change
from runtime.store.transactions import short_transaction

logger = logging.getLogger(__name__)

_ADVICE = (
    "Its waiting runs may have gone on since. Cancel those that did, or they will repeat their steps. Then resume."
)


def pause_if_restored(runs_go_on: bool = False) -> None:
    """With `runs_go_on`, every backup made so far is known for one from now on. Call it outside any transaction."""
    witness, mark = _witness(), DatabaseMark.objects.first()
    is_in_order = bool(mark and mark.witness and not witness.shows_restore(mark))
    if mark and is_in_order:
        witness.remember(mark)
        if not runs_go_on:
            return
    with short_transaction():
        # Another process may have been renewing the mark, so only a look under the lock counts.
        mark = DatabaseMark.objects.select_for_update(skip_locked=is_in_order).first()
        if mark is None and is_in_order:
            return  # That process does it for both.
        mark = mark or DatabaseMark.objects.create()
        if is_restored := witness.shows_restore(mark):
            _pause_those_with_runs()
        witness.renew(mark, is_restored)


def pause_as_restored() -> list[str]:
    """For a restore that cannot be noticed. Returns the pipelines' slugs."""
    with short_transaction():
        mark = DatabaseMark.objects.select_for_update().get()
        slugs = _pause_those_with_runs()
        _witness().renew(mark, is_restored=True)
    return slugs


def _witness() -> PostgresWitness | SqliteWitness:
    return PostgresWitness() if connection.vendor == "postgresql" else SqliteWitness()


def _pause_those_with_runs() -> list[str]:
    """Also those that were paused in the backup, or nothing would warn whoever resumes them."""
    history.record_missing()
    with_runs = DurableRun.objects.filter(status__in=UNFINISHED).values("pipeline")
    pipelines = list(all_pipelines().filter(pk__in=with_runs))
    for pipeline in (each for each in pipelines if each.paused_by != RESTORE_ACTOR):
        pipeline.paused_at, pipeline.paused_by = timezone.now(), RESTORE_ACTOR
        pipeline.save(update_fields=["paused_at", "paused_by"])
        audit.record(RESTORE_ACTOR, "paused", pipeline.slug, _ADVICE, project=pipeline.project)
        logger.warning("The database was restored from a backup, so %s is paused. %s", pipeline.slug, _ADVICE)
        announce_change()
    return [each.slug for each in pipelines]
