"""Each person's last test run of each block. It is kept by id, so it follows a rename."""

import json
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from builder.ids.documents import DocumentWithIds, Ids
from builder.models import Trial, User
from builder.pipelines.parsed import draft_of
from builder.testing.waiting import TrialProgress
from runtime.document.jsontext import JsonObject, load_json
from runtime.history.details import with_decimals_restored
from runtime.history.entry import detail_text
from runtime.history.recorder import TEST_WAITING_SECONDS
from runtime.store.models import Pipeline
from runtime.store.vault import WrongSecretKey, open_vault

LONGEST_WAIT = timedelta(seconds=TEST_WAITING_SECONDS)


def keep_trial(
    pipeline: Pipeline, user: User, block_key: str, record: JsonObject, progress: TrialProgress | None = None
) -> None:
    """With `progress`, it is waiting. Either way it replaces one that was."""
    draft = draft_of(pipeline)
    reached = {block_key, *(step["block"] for step in record["steps"])}
    text = detail_text(record | {"ids": {key: draft.block_ids(key) for key in reached}})
    kept = {"record": text, "progress": open_vault().encrypt(progress.as_text()) if progress else ""}
    Trial.objects.update_or_create(pipeline=pipeline, user=user, block=draft.block_id(block_key), defaults=kept)
    if progress:
        Trial.objects.filter(ran_at__lt=timezone.now() - LONGEST_WAIT).exclude(progress="").update(progress="")


class WaitingTrial:
    def __init__(self, row: QuerySet[Trial], progress: TrialProgress) -> None:
        self._row = row
        self.progress = progress

    def take(self) -> bool:
        """True for only one of those who try, so that no step runs twice. It stays taken if that process dies."""
        return self._row.update(progress="") > 0


def waiting_trial(pipeline: Pipeline, user: User, block_key: str) -> WaitingTrial | None:
    rows = Trial.objects.filter(pipeline=pipeline, user=user, block=draft_of(pipeline).block_id(block_key))
    found = rows.filter(ran_at__gte=timezone.now() - LONGEST_WAIT).exclude(progress="")
    for ciphertext, ran_at in found.values_list("progress", "ran_at"):
        with suppress(WrongSecretKey):  # The key has been rotated since.
            return WaitingTrial(found.filter(ran_at=ran_at), TrialProgress.from_text(open_vault().decrypt(ciphertext)))
    return None


def last_trial(pipeline: Pipeline, user: User, block_key: str) -> JsonObject | None:
    """With the names that its blocks and steps have now.

    A subflow is tested through the tools that call it, so its last run is the last that reached it.
    """
    draft = draft_of(pipeline)
    trials = Trial.objects.filter(pipeline=pipeline, user=user).order_by("-ran_at")
    if block_key.startswith("subflow:"):
        trials = trials.filter(record__contains=f'"id":{json.dumps(draft.block_id(block_key))}')
    else:
        trials = trials.filter(block=draft.block_id(block_key))
    if not (text := trials.values_list("record", flat=True).first()):
        return None
    record = with_decimals_restored(load_json(text, parse_constant=str))
    _rename_steps(record["steps"], record.pop("ids", {}), draft)
    return record


def trial_with_id(pipeline: Pipeline, user: User, run_id: UUID) -> JsonObject | None:
    trials = Trial.objects.filter(pipeline=pipeline, user=user, record__contains=f'"id":"{run_id}"')
    records = (load_json(text, parse_constant=str) for text in trials.values_list("record", flat=True))
    return next((record for record in records if record["id"] == str(run_id)), None)


def _rename_steps(steps: list[JsonObject], ids_then: Ids, draft: DocumentWithIds) -> None:
    keys = {ids["id"]: key for key, ids in draft.ids.items()}
    for step in steps:
        if then := ids_then.get(step["block"]):
            step["block"] = key = keys.get(then["id"]) or step["block"]
            block_now, name_now = draft.step_addresses.get(then["steps"].get(step["name"], ""), ("", ""))
            if block_now == key:
                step["name"] = name_now
            elif step["name"] in draft.block_ids(key)["steps"]:  # Another step has taken the name.
                step["name"] += " (removed)"
