"""Stores a new run, unless its idempotency key has one already or its pipeline has no room."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Count, Q, Sum
from django.utils import timezone

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, sorted_json
from runtime.document.numbers import as_decimal, as_number, with_leaves
from runtime.durable.runs import NewRun, Refused
from runtime.store.durable import control, history
from runtime.store.durable.encryption import RunCipher, StoredCall, moment
from runtime.store.durable.models import UNFINISHED, DurableRun, JournalPage
from runtime.store.durable.stretches import Hold
from runtime.store.models import Pipeline
from runtime.store.transactions import short_transaction
from runtime.store.values import digest_of
from runtime.store.vault import hold_off_rotation, open_vault

_RECOUNT_SECONDS = 2
_SHARE_OF_TIME_COUNTING = 0.01
_TRIES = 3
_OTHER_ARGUMENTS = (
    "An earlier call had the same idempotency key and other arguments, so this one was not run. "
    "Repeat that call exactly to get its result."
)


@dataclass
class _Totals:
    unfinished: int
    size: int
    recount_at: float


class Starts:
    def __init__(self) -> None:
        # By the pipeline's id. Exact totals would need a lock that every write of every run of the pipeline took.
        self._totals: dict[int, _Totals] = {}
        self._counting = threading.Lock()

    def store(self, run: NewRun, hold: Hold, started_at: float, tries: int = _TRIES) -> UUID:
        """Returns the id of the run that the call is to follow, which is `hold`'s if it is new. Raises Refused."""
        page, row = hold.cipher.encrypt(StoredCall.of(run).as_json()), _row_of(run, hold, started_at)
        row.size = len(page)
        try:
            with short_transaction():
                hold_off_rotation()
                if row.key_digest and (joined := _join(row.key_digest, run.arguments)):
                    return joined
                with self._counting:
                    self._take_room(row)
                row.ciphertext = open_vault().encrypt(hold.cipher.key)
                row.save(force_insert=True)
                JournalPage.objects.create(run=row, number=0, ciphertext=page)
                history.record(history.first_entry(str(hold.run_id), run, started_at))
        except IntegrityError:
            if not Pipeline.objects.filter(pk=row.pipeline_id).exists():
                raise Refused("not_found", "This server has just been deleted. Nothing was run.") from None
            if not tries:
                raise
            return self.store(run, hold, started_at, tries - 1)  # Another call with the same key came first.
        return hold.run_id

    def _take_room(self, row: DurableRun) -> None:
        totals = self._totals.get(row.pipeline_id)
        if totals is None or time.monotonic() >= totals.recount_at:
            totals = self._totals[row.pipeline_id] = _count(row.pipeline_id)
        if totals.unfinished >= limits.UNFINISHED_RUNS:
            held = f"{limits.UNFINISHED_RUNS:,} calls that have not finished"
        elif totals.size + row.size > limits.DURABLE_BYTES:
            held = f"{limits.DURABLE_BYTES // limits.MEGABYTE:,} MB of waiting calls and their results"
        else:
            totals.unfinished, totals.size = totals.unfinished + 1, totals.size + row.size
            return
        raise Refused("too_many_runs", f"This server holds {held}, which is its limit. Nothing was run: try later.")


def _count(pipeline_id: int) -> _Totals:
    began_at, runs = time.monotonic(), DurableRun.objects.filter(pipeline=pipeline_id)
    found = runs.aggregate(unfinished=Count("status", filter=Q(status__in=UNFINISHED)), bytes=Sum("size", default=0))
    seconds = max(_RECOUNT_SECONDS, (time.monotonic() - began_at) / _SHARE_OF_TIME_COUNTING)
    return _Totals(found["unfinished"], found["bytes"], began_at + seconds)


def _row_of(run: NewRun, hold: Hold, started_at: float) -> DurableRun:
    operation, owner = run.operation, run.owner
    row = DurableRun(
        id=hold.run_id,
        pipeline_id=owner.pipeline_id,
        release_id=run.release_id,
        kind=operation.kind,
        operation=operation.name,
        gateway=control.portal_gateway(operation),
        caller_digest=digest_of(owner.caller_id),
        status="running",
        created_at=moment(started_at),
        updated_at=moment(started_at),
        worker=hold.worker,
        heading=hold.cipher.encrypt({"name": run.name, "scopes": list(operation.scopes)}),
    )
    if run.idempotency_key is not None:
        scope: list[Json] = [owner.pipeline_id, owner.caller_id, operation.kind, operation.name, run.idempotency_key]
        row.key_digest, row.arguments_digest = digest_of(sorted_json(scope)), _digest(run.arguments, hold.cipher)
    return row


def _join(key_digest: str, arguments: JsonObject) -> UUID | None:
    rows = DurableRun.objects.filter(key_digest=key_digest)
    if (first := rows.select_for_update().defer("result").first()) is None:
        return None
    if not first.is_unfinished and timezone.now() - first.updated_at >= timedelta(seconds=limits.IDEMPOTENCY_SECONDS):
        rows.update(key_digest=None)
        return None
    if first.arguments_digest != _digest(arguments, RunCipher.of(first)):
        raise Refused("idempotency_conflict", _OTHER_ARGUMENTS)
    if not first.is_joined:
        rows.update(is_joined=True)
    return first.pk


def _digest(arguments: JsonObject, cipher: RunCipher) -> str:
    """With the run's key, or short arguments could be found by trying them all."""
    return cipher.digest(sorted_json(with_leaves(arguments, _by_value)).encode(errors="surrogatepass")).hex()


def _by_value(leaf: Json) -> Json:
    """10, 10.0 and 1e1 are one amount."""
    if not isinstance(leaf, float):
        return leaf
    digits = format(as_decimal(leaf), "f")
    return as_number(Decimal(digits.rstrip("0") if "." in digits else digits))
