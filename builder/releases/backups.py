"""Notices that PostgreSQL has been restored from a dump, and keeps the runs that were waiting from acting twice.

A dump holds such a run as it was then. If it has paid since, nothing in the restored database says so.
"""

import logging

from django.db import connection, transaction
from django.utils import timezone

from builder.models import DatabaseMark
from builder.pipelines import audit
from builder.pipelines.permissions import all_pipelines
from builder.pipelines.status import RESTORE_ACTOR
from runtime.store.durable.models import UNFINISHED, DurableRun
from runtime.store.notices import announce_change

logger = logging.getLogger(__name__)

_ADVICE = (
    "Its waiting runs may have gone on since. Cancel those that did, or they will repeat their steps. Then resume."
)

# The row holds the ids of its own table and of the transaction that wrote it. A restore gives it new ones, while a
# restart, a vacuum and a failover to a standby do not.
_HAS_MOVED = "SELECT value <> concat(tableoid, '/', xmin) FROM builder_databasemark"
_MARK = "UPDATE builder_databasemark SET value = concat(tableoid, '/', pg_current_xact_id()::xid)"


@transaction.atomic
def pause_if_restored() -> None:
    """Call it in one process at a time, before that serves, and outside any transaction."""
    with connection.cursor() as cursor:
        cursor.execute(_HAS_MOVED)
        if (row := cursor.fetchone()) is None:
            DatabaseMark.objects.create()
        elif row[0]:
            _pause_those_with_runs()
        else:
            return
        cursor.execute(_MARK)


def _pause_those_with_runs() -> None:
    with_runs = DurableRun.objects.filter(status__in=UNFINISHED).values("pipeline")
    for pipeline in all_pipelines().filter(pk__in=with_runs, paused_at=None):
        pipeline.paused_at, pipeline.paused_by = timezone.now(), RESTORE_ACTOR
        pipeline.save(update_fields=["paused_at", "paused_by"])
        audit.record(RESTORE_ACTOR, "paused", pipeline.slug, _ADVICE, project=pipeline.project)
        logger.warning("The database was restored from a backup, so %s is paused. %s", pipeline.slug, _ADVICE)
        announce_change()
