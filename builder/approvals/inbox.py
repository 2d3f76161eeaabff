"""Lists, reads and decides approvals, for the portal, the builder and the API alike."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.http import Http404

from builder.approvals import approvers
from builder.approvals.readable import visible
from builder.models import User
from builder.pipelines import audit
from builder.pipelines.permissions import Permission, projects_for, runs_that_asked
from runtime.access.caller import NAME_IDENTITY, Caller
from runtime.access.identity import PERSON_PREFIX, subject_in
from runtime.durable.runs import Refused
from runtime.engine.questions import OpenQuestion
from runtime.steps.waiting import Answer
from runtime.store.durable import questions
from runtime.store.durable.models import UNFINISHED, StoredQuestion
from runtime.store.vault import open_vault

Status = Literal["open", "approved", "rejected", "expired", "cancelled", "undecidable"]
STATUSES: tuple[Status, ...] = get_args(Status)
LONGEST_COMMENT = 1000
_STATUS_OF = {"accepted": "approved", "declined": "rejected", "withdrawn": "cancelled"}
_NOT_NAMED = "Only the approvers that it names can decide it."
_OWN_CALL = (
    "This counts as your own call, so someone else must decide it. It came with your name or your email, "
    "or with an API key that is named after you."
)

Rows = QuerySet[StoredQuestion]


class NoSuchApproval(Http404):
    def __init__(self) -> None:
        super().__init__("There is no such approval.")


class AlreadyClosed(Exception):
    """Its text says who decided, or what else became of the approval."""


@dataclass(frozen=True)
class ShownApproval:
    row: StoredQuestion
    status: Status
    opened: OpenQuestion
    caller: Caller
    answer: Answer | None
    tool: str
    client: str  # its own word for itself
    objection: str  # why this person may not decide it, if they may not
    has_decider: bool

    @property
    def may_decide(self) -> bool:
        return self.status == "open" and not self.objection

    @property
    def shows_payloads(self) -> bool:
        """With Record payloads off, they are only for someone who has to decide on them."""
        return self.row.records_payloads or self.may_decide

    @property
    def is_paused(self) -> bool:
        """Whether the call stands still, whatever is decided, until its pipeline is resumed."""
        run = self.row.run
        return run.pipeline.paused_at is not None and run.status in UNFINISHED

    @property
    def asked_by(self) -> dict[str, str]:
        """Those of `person`, `name`, `subject`, `email`, `issuer`, `key` and `onBehalfOf` that the caller has."""
        caller, claims = self.caller, self.caller.claims
        if caller.known_id.startswith(PERSON_PREFIX):
            name = claims.get("name")  # their username, if they have no other
            found = {"person": caller.subject, "name": None if name == caller.subject else name}
        else:
            found = {"subject": subject_in(claims), "email": claims.get("email"), "issuer": claims.get("iss")}
        found |= {"key": caller.consumer, "onBehalfOf": _outer_names(caller)}
        return {name: value for name, value in found.items() if value and isinstance(value, str)}

    @property
    def outcome(self) -> str:
        """In Toolrail's own words."""
        if self.status in ("approved", "rejected"):
            return f"{self.status.capitalize()} by {self.row.decided_by}."
        if self.status == "undecidable" and self.answer:
            return f"Nobody could decide it. {self.answer.comment}"
        if self.status == "expired":
            return "It expired before anyone decided."
        return "The call was cancelled or has ended, so it needs no decision."


def named_for(user: User, gateway: str) -> Rows:
    """For a portal. The external one does not show what a pipeline that is only internal asks."""
    rows = questions.all_questions("approval").filter(approvers.names(user))
    return rows if gateway == "internal" else rows.filter(run__gateway=gateway)


def seen_in_builder(user: User) -> Rows:
    """Also those of the projects that this person edits."""
    edited = Q(run__pipeline__project__in=projects_for(user, Permission.EDIT))
    return questions.all_questions("approval").filter(approvers.names(user) | edited, is_test=False)


def is_for(user: User) -> Q:
    """The approvals that this person may decide while they are open."""
    return approvers.names(user) & ~approvers.is_call_of(user)


def waiting_for(user: User, among: Rows) -> Rows:
    return among.filter(questions.is_open(), is_for(user))


def with_status(rows: Rows, status: str) -> Rows:
    """Also takes `all`, and `closed` for all but the open ones. Of those, the last to close come first."""
    if status in ("all", "open"):
        return rows if status == "all" else rows.filter(questions.is_open())
    rows = rows.exclude(questions.is_open()).order_by(Coalesce("closed_at", "expires_at").desc(), "pk")
    # One that is still stored as open has expired, and its run has yet to notice.
    stored = [name for name, word in (_STATUS_OF | {"open": "expired"}).items() if word == status]
    return rows if status == "closed" else rows.filter(status__in=[status, *stored])


def find(user: User, approval_id: str, among: Rows) -> ShownApproval:
    if (row := questions.find(approval_id, among)) is None:
        raise NoSuchApproval
    return shown(user, [row])[0]


def shown(user: User, page: Iterable[StoredQuestion]) -> list[ShownApproval]:
    if not (rows := list(page)):
        return []
    vault, these = open_vault(), StoredQuestion.objects.filter(pk__in=[row.pk for row in rows])
    named, own, decidable = (
        set(these.filter(condition).values_list("pk", flat=True))
        for condition in (approvers.names(user), approvers.is_call_of(user), approvers.has_decider())
    )
    history = runs_that_asked([row.run_id for row in rows])
    found = []
    for row in rows:
        asked, call = questions.read(row, vault), history.get(row.run_id)
        found.append(
            ShownApproval(
                row=row,
                status=cast(Status, _STATUS_OF.get(asked.status, asked.status)),
                opened=asked.opened,
                caller=asked.caller,
                answer=asked.answer,
                tool=row.run.operation or (call.tool if call else ""),
                client=call.client if call else "",
                objection=_NOT_NAMED if row.pk not in named else _OWN_CALL if row.pk in own else "",
                has_decider=row.pk in decidable,
            )
        )
    return [each if each.shows_payloads else _without_payloads(each) for each in found]


def _without_payloads(approval: ShownApproval) -> ShownApproval:
    answer = approval.answer if approval.status == "undecidable" else None  # That one is in Toolrail's own words.
    return replace(approval, opened=questions.without_payloads(approval.opened), answer=answer)


@transaction.atomic
def decide(user: User, approval_id: str, among: Rows, approves: bool, comment: str) -> ShownApproval:
    """Raises NoSuchApproval, PermissionDenied or AlreadyClosed."""
    # A change to the person's groups takes the same lock, so it comes wholly before the decision or after it.
    if (current := User.objects.select_for_update().filter(pk=user.pk).first()) is None:
        raise NoSuchApproval
    approval = find(current, approval_id, among)
    if approval.objection:
        raise PermissionDenied(approval.objection)
    answer = Answer("accepted" if approves else "declined", by=current.username, comment=comment)
    try:
        questions.decide(approval.row.pk, answer)
    except Refused:
        raise AlreadyClosed(f"Your decision was not recorded. {find(current, approval_id, among).outcome}") from None
    run = approval.row.run
    # Not the title or the details: they may hold private data, and audit entries are kept for ever, unencrypted.
    kept = comment if approval.row.records_payloads else ""
    detail = f"{approval.tool} for {visible(approval.caller.subject[:200])}, in run {run.pk}. {kept}".strip()
    action = "approved call" if approves else "rejected call"
    audit.record(current.username, action, run.pipeline.slug, detail, project=run.pipeline.project)
    return find(current, approval_id, among)


def _outer_names(caller: Caller) -> str:
    """Of whoever called the pipeline that made this call."""
    outer = caller.outer_identities
    subjects = [each.removeprefix(PERSON_PREFIX) for each in outer if each.startswith(PERSON_PREFIX)]
    people = list(User.objects.filter(subject__in=subjects).values_list("username", flat=True))
    return ", ".join(people or [each.removeprefix(NAME_IDENTITY) for each in outer if each.startswith(NAME_IDENTITY)])
