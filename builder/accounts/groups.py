"""The groups that people are in.

`User.groups` holds them all. Those that a person is in only because their provider says so are also in
`ProviderAccount.groups`, and the next login replaces just those.
"""

import unicodedata
from collections.abc import Collection, Iterable
from contextlib import nullcontext

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count, QuerySet

from builder.accounts import changes
from builder.approvals.approvers import watching_departure_of
from builder.models import Group, User

LONGEST_NAME = 200


def group_name(text: str) -> str:
    """Names match letter for letter once trimmed: a provider's `Admins` and `admins` may be different groups."""
    return text.strip()


def is_valid(name: str) -> bool:
    return 0 < len(name) <= LONGEST_NAME and not any(unicodedata.category(each) in ("Cc", "Cs") for each in name)


def in_use() -> QuerySet[Group]:
    """Each has its `size`."""
    return Group.objects.annotate(size=Count("people")).filter(size__gt=0).order_by("name")


def names_of(user: User) -> set[str]:
    return set(Group.objects.filter(people=user).values_list("name", flat=True))


def provided_to(user: User) -> set[str]:
    return set(Group.objects.filter(provided_to__user=user).values_list("name", flat=True))


@transaction.atomic
def change(user: User, actor: str, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    """A group that an admin adds stays, whatever the provider says later."""
    added, removed = _checked(add), _checked(remove)
    held, provided = _locked(user)
    if missing := sorted(removed - held):
        raise ValidationError(f"{user} is not in the group {missing[0]}. Names match exactly, capitals too.")
    _store(user, (held - removed) | added, provided - removed - added, actor)


@transaction.atomic
def replace(user: User, names: Iterable[str], actor: str) -> None:
    """A program that sends back the list that it read does not turn the provider's groups into lasting ones."""
    wanted = _checked(names)
    _, provided = _locked(user)
    _store(user, wanted, provided & wanted, actor)


@transaction.atomic
def set_provided(user: User, names: Collection[str], actor: str) -> None:
    held, provided = _locked(user)
    own = held - provided
    _store(user, own | set(names), set(names) - own, actor)


def _checked(texts: Iterable[str]) -> set[str]:
    names = set(map(group_name, texts))
    if not all(map(is_valid, names)):
        raise ValidationError(f"A group's name is plain text of 1 to {LONGEST_NAME} characters.")
    return names


def _locked(user: User) -> tuple[set[str], set[str]]:
    changes.lock(user)
    return names_of(user), provided_to(user)


def _store(user: User, names: set[str], provided: set[str], actor: str) -> None:
    held, was_provided = names_of(user), provided_to(user)
    # Recording comes first, because its lock makes logins that bring the same new group take turns, and not deadlock.
    if added := (names - held) | ((was_provided - provided) & names):
        changes.record(actor, "added to groups", user.username, ", ".join(sorted(added)))
    if removed := held - names:
        changes.record(actor, "removed from groups", user.username, ", ".join(sorted(removed)))
    if names != held:
        Group.objects.bulk_create([Group(name=name) for name in names - held], ignore_conflicts=True)
        with watching_departure_of(user, actor) if removed else nullcontext():
            user.groups.set(Group.objects.filter(name__in=names))
    if provided != was_provided:
        user.provider_account.groups.set(Group.objects.filter(name__in=provided))
