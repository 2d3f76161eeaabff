"""The people of an installation: adding, finding, changing and removing them."""

from collections.abc import Iterable

from axes.utils import reset
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Prefetch, Q, QuerySet

from builder.accounts import changes, groups, projects
from builder.approvals.approvers import watching_departure_of
from builder.models import MEMBER, Membership, Role, User
from builder.portal.oauth import consents
from runtime.store.models import DEFAULT_PROJECT, Project

ROLES = [MEMBER, *Role.values]
REMOVED = "removed person"


def find(username: str) -> User:
    try:
        return User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise ValidationError(f"There is no user {username}.") from None


def listed(search: str = "", group: str = "", role: str = "", project: Project | None = None) -> QuerySet[User]:
    """By username, with their groups and roles loaded. Each filter that is given must match."""
    roles = Prefetch("memberships", Membership.objects.select_related("project").order_by("project__name"))
    found = User.objects.select_related("provider_account").prefetch_related("groups", roles).order_by("username")
    for word in search.replace("\0", "").split()[:10]:
        # A username is in lower case, and SQLite ignores case only in ASCII.
        found = found.filter(Q(username__contains=word.lower()) | Q(name__icontains=word) | Q(email__icontains=word))
    if name := groups.group_name(group):
        found = found.filter(groups__name=name) if groups.is_valid(name) else found.none()
    if project:
        found = found.filter(Q(is_admin=True) | Q(pk__in=project.memberships.values("user")))
    if role == MEMBER:
        return found.filter(is_admin=False, memberships=None)
    if role in Role.values:
        holders = Membership.objects.filter(role=role, user__is_admin=False).values("user")
        return found.filter(Q(pk__in=holders) | Q(is_admin=True) if role == Role.ADMIN else Q(pk__in=holders))
    return found


@transaction.atomic
def add(
    username: str,
    password: str,
    role: str,
    actor: str,
    *,
    project: Project | None = None,
    group_names: Iterable[str] = (),
    name: str = "",
    email: str = "",
) -> User:
    """With no project, an admin is one of the installation, and a viewer or an editor is in the default project."""
    role = _checked_role(role)
    user = User(username=User.normalize_username(username), is_admin=role == Role.ADMIN and project is None)
    if not user.username:
        raise ValidationError("Give the person a username.")
    user.name, user.email = _checked_name(name), email.strip()
    validate_password(password, user)
    user.set_password(password)
    user.full_clean()
    try:
        user.save()
    except IntegrityError:
        raise ValidationError("User with this Username already exists.") from None
    if role != MEMBER and not user.is_admin:
        project = project or _default_project()
        user.memberships.create(project=project, role=role)
    changes.record(actor, "added person", user.username, role, None if role == MEMBER else project)
    groups.change(user, actor, add=group_names)
    return user


@transaction.atomic
def describe(
    user: User, actor: str, name: str | None = None, email: str | None = None, *, by_provider: bool = False
) -> None:
    """Sets the name and email that flows are given. None leaves one as it is."""
    changes.lock(user)
    before = {"name": user.name, "email": user.email}
    user.name = user.name if name is None else _checked_name(name)
    user.email = user.email if email is None else email.strip()
    if not (changed := [field for field, value in before.items() if getattr(user, field) != value]):
        return
    if user.uses_single_sign_on and not by_provider:
        raise ValidationError(f"The name and email of {user} come from single sign-on. Change them at the provider.")
    user.clean_fields(exclude=["username", "password"])
    user.save(update_fields=changed)
    detail = ", ".join(f"{field}: {getattr(user, field) or 'none'}" for field in changed)
    changes.record(actor, "changed person", user.username, detail)


@transaction.atomic
def set_role(user: User, role: str, actor: str, project: Project | None = None) -> None:
    """With no project, as in `add`; a member then loses the roles in every project."""
    role = _checked_role(role)
    if project:
        return projects.revoke(project, user, actor) if role == MEMBER else projects.grant(project, user, role, actor)
    admins = _locked_admins()
    changes.lock(user)
    if user.is_admin != (role == Role.ADMIN):
        _require_another_admin(user, admins)
        changes.record(actor, "changed role", user.username, f"from {user.role} to {role}")
        user.is_admin = role == Role.ADMIN
        user.save(update_fields=["is_admin"])
        # No page shows an admin's roles in projects, so none is kept to come back when they step down.
        Membership.objects.filter(user=user).delete()
        if role not in (MEMBER, Role.ADMIN):
            user.memberships.create(project=_default_project(), role=role)
    elif role == MEMBER:
        for each in Project.objects.filter(memberships__user=user):
            projects.revoke(each, user, actor)
    elif role != Role.ADMIN:
        projects.grant(_default_project(), user, role, actor)
    return None


@transaction.atomic
def set_password(user: User, password: str, actor: str) -> None:
    """Ends the person's logins and consents, and lifts a lock on their name."""
    if user.uses_single_sign_on:
        # A password would go on working after the company has shut them out.
        raise ValidationError(f"{user} logs in with single sign-on, and cannot have a password here.")
    validate_password(password, user)
    user.set_password(password)
    user.save(update_fields=["password"])
    reset(username=user.username)
    consents.end(consents.live().filter(user=user), "Their password was changed.")
    changes.record(actor, "changed password", user.username)


@transaction.atomic
def remove(user: User, actor: str) -> None:
    _require_another_admin(user, _locked_admins())
    changes.lock(user)
    with watching_departure_of(user, actor):
        user.delete()
    changes.record(actor, REMOVED, user.username)


def _default_project() -> Project:
    return Project.objects.get(name=DEFAULT_PROJECT)


def _checked_role(role: str) -> str:
    if (role := role.strip().lower()) not in ROLES:
        raise ValidationError(f"The role must be one of {', '.join(ROLES)}.")
    return role


def _checked_name(name: str) -> str:
    if len(name := " ".join(name.split())) > 200 or not name.isprintable():
        raise ValidationError("A name is plain text of at most 200 characters.")
    return name


def _locked_admins() -> list[User]:
    # Locked, so that two admins cannot step down at once and leave no admin.
    return list(User.objects.select_for_update().filter(is_admin=True).order_by("pk"))


def _require_another_admin(leaving: User, admins: list[User]) -> None:
    if admins == [leaving]:
        raise ValidationError(f"{leaving} is the only admin. Make someone else an admin first.")
