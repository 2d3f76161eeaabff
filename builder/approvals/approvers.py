"""Who may decide an approval: those whom it names, by username or by group, unless the call is their own.

A username is tied to its person when the approval is asked, so whoever gets that name later inherits nothing. A group
is kept by name, so its members are those of the moment of the decision.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Lower

from builder.approvals.models import Approver, Requester
from builder.host.environment import environment
from builder.models import Group, User
from builder.pipelines import audit
from builder.pipelines.permissions import all_pipelines
from runtime.access.caller import Caller
from runtime.durable.runs import Refused
from runtime.steps.approval import GROUP_PREFIX
from runtime.steps.waiting import Answer
from runtime.store.durable import questions
from runtime.store.durable.models import StoredQuestion

_NOBODY_LEFT = "Everyone who could have decided it has been removed."


def names(user: User) -> Q:
    """The approvals that name this person, or a group that they are in."""
    rows = Approver.objects.filter(Q(person=user) | Q(group__in=Group.objects.filter(people=user).values("name")))
    return Q(pk__in=rows.values("question"))


def is_call_of(user: User) -> Q:
    """Also by name, for someone who first logs in after the call was made."""
    account = getattr(user, "provider_account", None)
    known_as = _normalized([user.subject, user.username, user.email, account.subject if account else ""])
    return Q(Exists(Requester.objects.filter(question=OuterRef("pk"), identity__in=known_as)))


def has_decider(but: User | None = None) -> Q:
    """The approvals that somebody could decide at this moment."""
    requesters = Requester.objects.filter(question=OuterRef(OuterRef(OuterRef("pk")))).values("identity")
    others = User.objects.exclude(subject__in=requesters).exclude(pk__in=[but.pk] if but else [])
    named, in_group = others.filter(pk=OuterRef("person")), others.filter(groups__name=OuterRef("group"))
    return Q(Exists(Approver.objects.filter(Exists(named) | Exists(in_group), question=OuterRef("pk"))))


def pin(row: StoredQuestion, approvers: Collection[str], caller: Caller) -> None:
    """Runs in the transaction that stores the approval. One that nobody could decide fails its step at once."""
    groups = {name.removeprefix(GROUP_PREFIX).strip() for name in approvers if name.startswith(GROUP_PREFIX)}
    groups = {name for name in groups if name.isprintable() and 0 < len(name) <= 200}
    people = User.objects.filter(username__in=_normalized(n for n in approvers if not n.startswith(GROUP_PREFIX)))
    Approver.objects.bulk_create(
        [*(Approver(question=row, person=each) for each in people), *(Approver(question=row, group=g) for g in groups)]
    )
    Requester.objects.bulk_create(Requester(question=row, identity=each) for each in _requesters_of(caller))
    this = StoredQuestion.objects.filter(pk=row.pk)
    if row.status != "open" or this.filter(has_decider()).exists():
        return
    # Single sign-on puts a person in their groups when they first log in, which may be through this approval's link.
    if groups and environment().openid:
        detail = f"Approval {row.pk} waits until someone joins {', '.join(sorted(groups))}."
        audit.record("Toolrail", "found no approver", row.run.pipeline.slug, detail, project=row.run.pipeline.project)
    elif people or Group.objects.filter(name__in=groups, people__isnull=False).exists():
        _give_up(row.pk, "Its only approvers are behind the call, and nobody decides their own.")
    else:
        _give_up(row.pk, "Its approvers do not exist, or are groups with nobody in them.")


@contextmanager
def watching_departure_of(user: User, actor: str) -> Iterator[None]:
    """Goes around removing a person, or taking them out of groups, inside that transaction.

    An approval that is left with nobody waits on if it names a group, which someone else can join. Otherwise it fails.
    """
    username, still_open = user.username, StoredQuestion.objects.filter(questions.is_open(), kind="approval")
    theirs = set(still_open.filter(names(user), has_decider()).values_list("pk", flat=True))
    yield
    if not theirs:
        return
    names_a_group = Exists(Approver.objects.filter(question=OuterRef("pk"), person=None))
    stranded = still_open.exclude(has_decider()).annotate(names_a_group=names_a_group).order_by("run")
    counts = Counter[tuple[int, bool]]()
    for pk, pipeline_id, waits_on in stranded.values_list("pk", "run__pipeline", "names_a_group"):
        if pk in theirs:
            counts[pipeline_id, waits_on] += 1
            if not waits_on:
                _give_up(pk, _NOBODY_LEFT)
    for (pipeline_id, waits_on), count in counts.items():
        pipeline = all_pipelines().only("slug", "project").get(pk=pipeline_id)
        fate = "They wait until someone joins their group." if waits_on else "Their calls have failed."
        detail = f"Approvals that only {username} could decide: {count:,}. {fate}"
        audit.record(actor, "left no approver", pipeline.slug, detail, project=pipeline.project)


def decided_only_by(user: User) -> int:
    """How many open approvals would be left with nobody if this person went."""
    mine = StoredQuestion.objects.filter(questions.is_open(), names(user), kind="approval")
    return mine.filter(has_decider()).exclude(has_decider(but=user)).count()


def _give_up(question_id: UUID, cause: str) -> None:
    with suppress(Refused):  # It has closed meanwhile.
        questions.decide(question_id, Answer("undecidable", comment=cause))


def _requesters_of(caller: Caller) -> set[str]:
    """The names that point to whoever is behind the call, and the subjects of the people who have those names now."""
    known_as = _normalized(each.partition(":")[2] for each in caller.identities)
    people = User.objects.alias(address=Lower("email"), at_provider=Lower("provider_account__subject")).filter(
        Q(username__in=known_as) | Q(address__in=known_as) | Q(at_provider__in=known_as)
    )
    return known_as | set(people.values_list("subject", flat=True))


def _normalized(texts: Iterable[str]) -> set[str]:
    """As a login reads a username. What no person could be known as is left out."""
    return {name for name in map(User.normalize_username, texts) if 0 < len(name) <= 255 and name.isprintable()}
