"""Finds, reads and decides the questions of durable runs. Who may see or decide one is for the caller to check."""

from dataclasses import dataclass, replace
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from runtime.access.caller import Caller
from runtime.durable.runs import Refused
from runtime.engine.questions import OpenQuestion
from runtime.steps.waiting import Answer
from runtime.store.durable import control
from runtime.store.durable.encryption import RunCipher, caller_in, caller_json, moment, question_in, question_json
from runtime.store.durable.models import DurableRun, StoredQuestion, approval_stored
from runtime.store.transactions import short_transaction
from runtime.store.vault import Vault

_SHOWN_CLAIMS = ("sub", "iss", "name", "email", "preferred_username")  # those that say who asked
_ALREADY_ANSWERED = "This has already been answered, and the first answer stands."
_CLOSED = {
    "accepted": _ALREADY_ANSWERED,
    "declined": _ALREADY_ANSWERED,
    "expired": "This has expired, so it can no longer be answered.",
    "withdrawn": "The call no longer waits for this answer.",
    "undecidable": "Nobody could decide this, so its step has failed.",
}


@dataclass(frozen=True)
class Asked:
    """A question with what is encrypted of it."""

    row: StoredQuestion
    status: str
    opened: OpenQuestion
    caller: Caller  # without its headers
    answer: Answer | None


def all_questions(kind: str | None = None) -> QuerySet[StoredQuestion]:
    """The newest first. Filter further by `run`, `run__pipeline`, `run__pipeline__project` or `run__gateway`."""
    rows = StoredQuestion.objects.filter(**{"kind": kind} if kind else {}).select_related("run__pipeline__project")
    return rows.defer("run__result", "run__pipeline__draft", "run__pipeline__draft_ids").order_by("-asked_at", "pk")


def is_open() -> Q:
    """For `filter`, or with `exclude` for those that are past."""
    return Q(status="open", expires_at__gt=timezone.now())


def find(question_id: str, among: QuerySet[StoredQuestion] | None = None) -> StoredQuestion | None:
    """`question_id` may be anyone's text."""
    pk = control.parsed_id(question_id)
    return (all_questions() if among is None else among).filter(pk=pk).first() if pk else None


def status_of(row: StoredQuestion) -> str:
    return "expired" if row.status == "open" and row.expires_at <= timezone.now() else row.status


def read(row: StoredQuestion, vault: Vault | None = None) -> Asked:
    """For a list, open the vault once and pass it. Raises WrongSecretKey."""
    cipher = RunCipher.of(row.run, vault)
    stored, answer = cipher.decrypt(row.ciphertext), Answer(**cipher.decrypt(row.answer)) if row.answer else None
    return Asked(row, status_of(row), question_in(stored["opened"]), caller_in(stored["caller"]), answer)


@short_transaction()
def decide(question_id: UUID | str, answer: Answer) -> None:
    """Joins the caller's transaction. Raises Refused, whose code is the question's status, unless it is open."""
    rows = StoredQuestion.objects.filter(pk=question_id)
    run = control.locked(run_id) if (run_id := rows.values_list("run", flat=True).first()) else None
    # Read after the lock is held, so that a decision that came first is seen.
    row = rows.defer("ciphertext").first()
    status = status_of(row) if row else "withdrawn"
    if run is None or status != "open":
        raise Refused(status, _CLOSED[status])
    now = timezone.now()
    ciphertext = RunCipher.of(run).encrypt(vars(replace(answer, at=answer.at or now.timestamp())))
    control.close_questions(rows, status=answer.outcome, closed_at=now, decided_by=answer.by, answer=ciphertext)
    control.wake(run)


def without_payloads(opened: OpenQuestion) -> OpenQuestion:
    """Leaves names, status and timing, as history does."""
    return replace(opened, question=replace(opened.question, text="", schema=None, details=None), arguments=None)


def store(
    run_id: UUID, opened: OpenQuestion, caller: Caller, cipher: RunCipher, *, is_wanted: bool, records_payloads: bool
) -> int:
    """Returns its size. The question of a run that is being cancelled is not wanted."""
    caller, bare = replace(caller, headers={}), None
    if not records_payloads:
        names = {name: value for name, value in caller.claims.items() if name in _SHOWN_CLAIMS}
        bare = _encrypted(without_payloads(opened), replace(caller, claims=names, tokens=()), cipher)
    row = StoredQuestion.objects.create(
        id=opened.id,
        run_id=run_id,
        kind=opened.question.kind,
        status="open" if is_wanted else "withdrawn",
        asked_at=moment(opened.asked_at),
        expires_at=moment(opened.expires_at),
        closed_at=None if is_wanted else timezone.now(),
        is_test=caller.is_test,
        caller_subject=caller.person.subject if caller.person else "",
        ciphertext=bare if bare and not is_wanted else _encrypted(opened, caller, cipher),
        without_payloads=bare,
    )
    if row.kind == "approval" and not row.is_test:
        approval_stored.send(None, row=row, approvers=opened.question.approvers, caller=caller)
    return len(row.ciphertext) + len(bare or "")


def _encrypted(opened: OpenQuestion, caller: Caller, cipher: RunCipher) -> str:
    return cipher.encrypt({"opened": question_json(opened), "caller": caller_json(caller)})


def answers_for(run: DurableRun, cipher: RunCipher) -> dict[str, Answer]:
    """By the question's id. Also closes those that have expired, so call it with the run locked."""
    control.expire_questions(run)
    closed = run.questions.exclude(status__in=("open", "withdrawn")).values_list("pk", "answer")
    return {str(pk): Answer(**cipher.decrypt(answer)) if answer else Answer("expired") for pk, answer in closed}
