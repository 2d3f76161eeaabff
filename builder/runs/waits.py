"""What a durable run waits for or has waited for, and cancelling it."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Case, Count, QuerySet, When
from django.utils import timezone

from builder.pipelines import audit
from builder.pipelines.permissions import pipelines_in
from builder.runs.waterfall import LONG_MS
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.kinds import qualified_name
from runtime.document.problems import shorten
from runtime.history.idle import WAITING_TYPES
from runtime.store.durable import control, questions
from runtime.store.durable.encryption import RunCipher
from runtime.store.durable.models import UNFINISHED, DurableRun, StoredQuestion
from runtime.store.models import Pipeline, Project, Run
from runtime.store.vault import WrongSecretKey

NOT_CANCELLED = "Nothing was cancelled: the run has ended, is being cancelled already, or is not one that can wait."
MOST_SHOWN = 50
_BY_ERROR = {"declined": "declined", "rejected": "declined", "expired": "expired"}
_WORDS = {
    "open": "Waiting",
    "expired": "Expired",
    "withdrawn": "No longer needed",
    ("approval", "accepted"): "Approved",
    ("approval", "declined"): "Rejected",
    ("ask", "accepted"): "Accepted",
    ("ask", "declined"): "Declined",
    ("wait", "accepted"): "Over",
}


@dataclass(frozen=True)
class Wait:
    kind: str  # ask, approval or wait
    step: str
    status: str  # open, accepted, declined, expired or withdrawn
    since: datetime
    until: datetime | None  # when it ended, or while it is open, when it will at the latest
    position: int | None = None  # in the run's list of steps
    address: str = ""  # as in a question's key, such as each/2:boss
    question_id: str | None = None
    text: str = ""
    approvers: tuple[str, ...] = ()
    by: str = ""
    comment: str = ""
    answers: tuple[tuple[str, str], ...] = ()  # by field

    @property
    def outcome(self) -> str:
        return _WORDS.get((self.kind, self.status)) or _WORDS[self.status]

    @property
    def milliseconds(self) -> float:
        end = self.until if self.until and self.status != "open" else timezone.now()
        return (end - self.since) / timedelta(milliseconds=1)


def waits_of(run: Run, detail: JsonObject, state: DurableRun | None) -> list[Wait]:
    """The open ones first. Texts and answers come only from history, which hides more than a question does."""
    steps = detail.get("steps", [])
    recorded = [(position, _recorded(run, position, step)) for position, step in enumerate(steps)]
    waits = [replace(wait, address=_address_of(steps, position)) for position, wait in recorded if wait]
    if state:
        rows = questions.all_questions().filter(run=state)
        for row in rows.order_by(Case(When(status="open", then=0), default=1), "asked_at")[: MOST_SHOWN + 1]:
            _merge(waits, row, with_comment=bool(detail.get("payloads")))
        # History may not show a Wait's settings yet. If nothing else is open, the run wakes when that ends.
        still_open = [wait for wait in waits if wait.status == "open"]
        if len(still_open) == 1 and not still_open[0].until and not state.problem:
            waits[waits.index(still_open[0])] = replace(still_open[0], until=state.wake_at)
    return sorted(waits, key=lambda wait: (wait.status != "open", wait.since))


def problem_of(state: DurableRun | None) -> str:
    """Why the run cannot go on. A replica notes a missing key only once the run is due, which may be days away."""
    if state is None or not state.is_unfinished:
        return ""
    try:
        RunCipher.of(state)
    except WrongSecretKey:
        return control.NO_KEY
    return state.problem


def bring_up_to_now(run: Run, detail: JsonObject) -> None:
    """A waiting step was recorded when it began to wait. Changes `detail` in place."""
    age = (timezone.now() - run.started_at) / timedelta(milliseconds=1)
    for step in (step for step in detail.get("steps", []) if step["status"] == "waiting"):
        if run.status in UNFINISHED:
            step["durationMs"] = max(step["durationMs"], round(age - step["startMs"], 3))
        else:
            step["status"] = "cancelled"  # in a test that was abandoned


def _recorded(run: Run, position: int, step: JsonObject) -> Wait | None:
    """All that is known once the run's questions have been forgotten."""
    kind, error, settings = step["type"], step.get("error") or {}, _members(step.get("settings"))
    status = {"completed": "accepted", "waiting": "open", "cancelled": "withdrawn"}.get(step["status"])
    status = status or _BY_ERROR.get(error.get("code", ""))
    if kind not in WAITING_TYPES or not status or step.get("pinned"):
        return None
    since = run.started_at + timedelta(milliseconds=step["startMs"])
    wait = Wait(kind, step["name"], status, since, since + timedelta(milliseconds=step["durationMs"]), position)
    if status == "open":
        planned = settings.get("ms")
        until = since + timedelta(milliseconds=planned) if isinstance(planned, int | float) else None
        wait = replace(wait, until=until)
    if kind == "wait":
        return wait if status == "open" or step["durationMs"] > LONG_MS else None
    wait = replace(wait, text=shorten(as_text(settings.get("title") or settings.get("message") or ""), 300))
    if kind == "ask":
        return replace(
            wait, answers=tuple((name, as_text(each)) for name, each in _members(step.get("output")).items())
        )
    decision = _members(step.get("output") or error.get("details"))
    approvers = tuple(map(as_text, named)) if isinstance(named := settings.get("approvers"), list) else ()
    return replace(
        wait, approvers=approvers, by=as_text(decision.get("by", "")), comment=as_text(decision.get("comment", ""))
    )


def _address_of(steps: list[JsonObject], position: int) -> str:
    step = steps[position]
    own: str = step["name"] if step["turn"] is None else f"{step['turn']}:{step['name']}"
    return own if step["parent"] is None else f"{_address_of(steps, step['parent'])}/{own}"


def _merge(waits: list[Wait], row: StoredQuestion, with_comment: bool) -> None:
    """The question is newer than history's record of its step, and is there even if that is not."""
    try:
        asked = questions.read(row)
    except WrongSecretKey:
        return  # `problem_of` says so.
    # The counts tell apart repeats that came one after another, which their times do too.
    address = re.sub(r"[~!]\d+", "", asked.opened.key)
    alike = [each for each in waits if (each.address, each.question_id) == (address, None)]
    if wait := min(alike, key=lambda each: abs(each.since - row.asked_at), default=None):
        waits.remove(wait)
    wait = wait or Wait(row.kind, re.split("[/:]", address)[-1], asked.status, row.asked_at, None)
    comment = asked.answer.comment if asked.answer and with_comment and wait.status == "open" else wait.comment
    wait = replace(wait, status=asked.status, until=row.closed_at or row.expires_at, question_id=str(row.pk))
    waits.append(replace(wait, approvers=asked.opened.question.approvers, by=row.decided_by, comment=comment))


def _members(value: Json) -> JsonObject:
    """History may have cut or masked a value as a whole."""
    return value if isinstance(value, dict) else {}


def waiting_count(project: Project, slug: str = "") -> int:
    pipelines = pipelines_in(project).filter(slug=slug) if slug else pipelines_in(project)
    return DurableRun.objects.filter(pipeline__in=pipelines, status="waiting").count()


def unfinished_by_operation(pipeline: Pipeline) -> dict[str, int]:
    """By qualified name."""
    runs: QuerySet[DurableRun] = control.unfinished(pipeline).order_by()
    counts = runs.values_list("kind", "operation").annotate(count=Count("pk"))
    return {qualified_name(kind, name): count for kind, name, count in counts}


@transaction.atomic
def cancel_run(run: Run, actor: str) -> bool:
    """False if it has ended, has been cancelled already, or is no durable run."""
    if is_cancelled := control.cancel(run.id, "An editor of this server cancelled the run."):
        audit.record(actor, "cancelled run", run.slug, f"{run.tool}, run {run.id}", project=run.project)
        control.tell_pages(run.slug)
    return is_cancelled
