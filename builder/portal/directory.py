"""Reads the people and the ended consents that a snapshot holds for Sign-in."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from builder.models import Group, Membership, Role, User
from builder.portal.models import Consent
from runtime.access.sign_in import Person

# Far past an access token's life, in case the replicas' clocks differ.
_ENDED_MATTERS_FOR = timedelta(hours=1)


class StoredDirectory:
    def people(self) -> dict[str, Person]:
        return _people_in(User.objects.all())

    def ended_consents(self) -> frozenset[str]:
        ended = Consent.objects.filter(ended_at__gt=timezone.now() - _ENDED_MATTERS_FOR)
        return frozenset(each.hex for each in ended.values_list("pk", flat=True))

    def is_live_consent(self, consent_id: str) -> bool:
        # This loads the OAuth toolkit, which only an installation with Sign-in should pay for.
        from builder.portal.oauth import consents

        return consents.live().filter(pk=consent_id).exists()


def person_of(user: User) -> Person:
    """As the database has them now, which a snapshot may be a moment behind."""
    return _people_in(User.objects.filter(pk=user.pk))[user.subject]


def _people_in(users: QuerySet[User]) -> dict[str, Person]:
    """Reads plain rows, because making a model of each takes ten times as long."""
    in_groups: QuerySet[Any] = User.groups.through.objects.filter(user__in=users)
    names = dict(Group.objects.filter(pk__in=in_groups.values("group")).values_list("pk", "name"))
    groups, projects = defaultdict(list), defaultdict(list)
    for user_id, group_id in in_groups.values_list("user", "group"):
        if name := names.get(group_id):
            groups[user_id].append(name)
    editing = Membership.objects.filter(user__in=users, role__in=[Role.EDITOR, Role.ADMIN])
    for user_id, project_id in editing.values_list("user", "project"):
        projects[user_id].append(project_id)
    rows = users.values_list("pk", "subject", "username", "name", "email", "is_admin")
    return {
        subject: Person(subject, username, name, email, is_admin, groups.get(pk, ()), projects.get(pk, ()))
        for pk, subject, username, name, email, is_admin in rows
    }
