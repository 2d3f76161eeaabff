"""The list of people, and each person's page."""

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods

from builder.accounts import groups, people, tokens
from builder.approvals.approvers import decided_only_by
from builder.host.environment import environment
from builder.models import MEMBER, Role, User
from builder.pipelines.permissions import Permission, project_for
from builder.web.access import installation_admin_only, user_of
from builder.web.outcomes import reported
from runtime.store.models import Project

_INSTALLATION_ADMIN = "installation admin"
_MOST_GROUPS_OFFERED = 500


@require_http_methods(["GET", "POST"])
@installation_admin_only
def index(request: HttpRequest) -> HttpResponse:
    errors = []
    if request.method == "POST":
        try:
            user = _add(request)
        except ValidationError as refusal:
            errors = refusal.messages
        else:
            messages.success(request, f"Added {user} as {user.role}.")
            return redirect("people")
    filters = {name: request.GET.get(name, "") for name in ("q", "group", "role")}
    found = people.listed(filters["q"], filters["group"], filters["role"])
    context = {
        "page": Paginator(found, 50).get_page(request.GET.get("page")),
        "filters": filters,
        "is_filtered": any(filters.values()),
        "roles": people.ROLES,
        "group_names": _group_names(),
        "has_single_sign_on": environment().openid is not None,
        "typed": request.POST,
        "typed_groups": request.POST.getlist("groups"),
        "errors": errors,
    }
    return render(request, "people/index.html", context, status=422 if errors else 200)


@require_http_methods(["GET", "POST"])
@installation_admin_only
def page(request: HttpRequest, person_id: int) -> HttpResponse:
    person, errors = get_object_or_404(people.listed(), pk=person_id), []
    if "email" in request.POST:
        try:
            people.describe(person, str(request.user), request.POST.get("name"), request.POST["email"])
        except ValidationError as refusal:
            errors = refusal.messages
        else:
            messages.success(request, f"Saved the name and email of {person}.")
            return redirect("person", person.pk)
    elif request.method == "POST":
        return _change(request, person)
    memberships = [] if person.is_admin else list(person.memberships.all())
    context = {
        "person": person,
        "roles": people.ROLES,
        "project_roles": Role.values,
        "memberships": memberships,
        "other_projects": Project.objects.exclude(pk__in=[each.project_id for each in memberships]),
        "is_project_admin": any(each.role == Role.ADMIN for each in memberships),
        "provided": groups.provided_to(person),
        "group_names": _group_names(),
        "openid": environment().openid,
        "sole_approver_of": decided_only_by(person),
        "token_count": person.api_tokens.count(),
        "typed": request.POST or {"name": person.name, "email": person.email},
        "errors": errors,
    }
    return render(request, "people/person.html", context, status=422 if errors else 200)


@require_http_methods(["GET", "POST"])
@installation_admin_only
def revoke_tokens(request: HttpRequest, person_id: int) -> HttpResponse:
    person = get_object_or_404(User, pk=person_id)
    if request.method == "POST":
        count = tokens.revoke_each(person.api_tokens.all(), str(request.user))
        messages.success(request, f"Revoked {count} API token{pluralize(count)} of {person}.")
    elif theirs := list(person.api_tokens.all()):
        return render(request, "questions/revoke_tokens.html", {"person": person, "tokens": theirs})
    return redirect("person", person.pk)


def _add(request: HttpRequest) -> User:
    typed = request.POST
    role, project = _role_and_project(request)
    return people.add(
        typed.get("username", ""),
        typed.get("password", ""),
        role,
        str(request.user),
        project=project,
        group_names=typed.getlist("groups"),
        name=typed.get("name", ""),
        email=typed.get("email", ""),
    )


def _change(request: HttpRequest, person: User) -> HttpResponse:
    sent, actor, person_id = request.POST, str(request.user), person.pk
    if "remove" in sent:
        with reported(request, f"Removed {person}."):
            people.remove(person, actor)
    elif "password" in sent:
        with reported(request, f"Set a new password for {person}."):
            people.set_password(person, sent["password"], actor)
            update_session_auth_hash(request, person)
            return redirect("person_tokens", person_id)
    elif "add_group" in sent:
        with reported(request, f"Added {person} to the group."):
            groups.change(person, actor, add=[sent["add_group"]])
    elif "remove_group" in sent:
        with reported(request, f"Removed {person} from the group."):
            groups.change(person, actor, remove=[sent["remove_group"]])
    else:
        role, project = _role_and_project(request)
        with reported(request, f"Set the role of {person}."):
            people.set_role(person, MEMBER if "revoke" in sent else role, actor, project)
    if not User.objects.filter(pk=user_of(request).pk, is_admin=True).exists():
        return redirect("pipelines")
    return redirect("person", person_id) if person.pk else redirect("people")


def _role_and_project(request: HttpRequest) -> tuple[str, Project | None]:
    role, name = request.POST.get("role", ""), request.POST.get("project")
    if role == _INSTALLATION_ADMIN:
        return Role.ADMIN, None
    return role, project_for(user_of(request), name, Permission.ADMINISTER) if name else None


def _group_names() -> list[str]:
    return list(groups.in_use().values_list("name", flat=True)[:_MOST_GROUPS_OFFERED])
