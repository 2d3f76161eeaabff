"""Who is asking for a page, and which project it is about."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlencode

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from builder.models import User
from builder.pipelines.permissions import NoSuchProject, Permission, may, project_for, projects_for, require
from runtime.store.models import DEFAULT_PROJECT, Project

if TYPE_CHECKING:
    from rest_framework.request import Request

View = Callable[..., HttpResponse]

NOT_INSTALLATION_ADMIN = "This needs the role admin of the whole installation."
_REMEMBERED = "project"
_NAMES_NO_PROJECT = "Nothing was changed, because that page was out of date. Go back, reload it and try again."


def user_of(request: "HttpRequest | Request") -> User:
    """Anonymous requests are refused before they reach a view."""
    return cast(User, request.user)


class Rights:
    """A page's project, and what the user may do in it. Templates have it as `rights`."""

    def __init__(self, request: HttpRequest) -> None:
        self._request = request
        self.is_in_project = False  # not so for a page of the installation or of the person, such as People
        self.needed: Permission | None = None  # by a page that every project has

    @property
    def _user(self) -> User:
        """Not read sooner, because an error page can be drawn before the request has a user."""
        return user_of(self._request)

    @cached_property
    def projects(self) -> list[Project]:
        return list(projects_for(self._user))

    @property
    def has_several_projects(self) -> bool:
        return len(self.projects) > 1

    @cached_property
    def project(self) -> Project:
        """`in_project` sets it. Any other page is in its pipeline's project, or where the user was last."""
        match = self._request.resolver_match
        slug = match.kwargs.get("slug") if match and self.has_several_projects else None
        if slug and (owner := projects_for(self._user).filter(pipelines__slug=slug).first()):
            self.enter(owner)
            return owner
        return self._last_visited()

    def enter(self, project: Project) -> None:
        self.project, self.is_in_project, request = project, True, self._request
        # A page that refreshes itself in another tab is not where the user is.
        is_visit = request.method == "GET" and not (
            "HX-Request" in request.headers or "Toolrail-Part" in request.headers
        )
        if is_visit and self.has_several_projects and request.session.get(_REMEMBERED) != project.pk:
            request.session[_REMEMBERED] = project.pk

    def asked_for(self) -> Project:
        """The project that the form or the address names."""
        request = self._request
        if name := request.POST.get("project") or request.GET.get("project"):
            return project_for(self._user, name, Permission.VIEW)
        project = self._last_visited()
        # The last visit may have been in another tab, so it never decides where a form writes.
        if request.method == "POST" and self.has_several_projects and project.name != DEFAULT_PROJECT:
            raise PermissionDenied(_NAMES_NO_PROJECT)
        return project

    @property
    def can_edit(self) -> bool:
        return may(self._user, self.project, Permission.EDIT)

    @property
    def can_administer(self) -> bool:
        return may(self._user, self.project, Permission.ADMINISTER)

    @property
    def administers_any(self) -> bool:
        return any(may(self._user, project, Permission.ADMINISTER) for project in self.projects)

    @property
    def switches(self) -> list[tuple[Project, str]]:
        """Each project, with the address of this page in it. Where it has no such page, that of its pipelines."""
        request, found = self._request, []
        names_a_thing = request.resolver_match and request.resolver_match.kwargs
        needed = None if names_a_thing or request.method != "GET" else self.needed
        for project in self.projects:
            path = request.path if needed and may(self._user, project, needed) else reverse("pipelines")
            found.append((project, f"{path}?{urlencode({'project': project.name})}"))
        return found

    @property
    def parameters(self) -> dict[str, str]:
        """What a link or a form must carry to stay in the project."""
        is_plain = not self.has_several_projects and self.project.name == DEFAULT_PROJECT
        return {} if is_plain else {"project": self.project.name}

    def url(self, route: str, /, **query: str) -> str:
        return f"{reverse(route)}?{urlencode(self.parameters | query)}".removesuffix("?")

    def _last_visited(self) -> Project:
        if not self.projects:
            raise NoSuchProject
        last = self._request.session.get(_REMEMBERED)
        return min(self.projects, key=lambda each: (each.pk != last, each.name != DEFAULT_PROJECT))


def rights_of(request: HttpRequest) -> Rights:
    rights: Rights = vars(request).setdefault("rights", Rights(request))
    return rights


def template_context(request: HttpRequest) -> dict[str, Rights]:
    return {"rights": rights_of(request)}


def in_project(permission: Permission) -> Callable[[View], View]:
    """For a page that names no pipeline. The view gets the project after the request."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
            rights = rights_of(request)
            require(user_of(request), project := rights.asked_for(), permission)
            rights.enter(project)
            rights.needed = permission
            return view(request, project, **arguments)

        return guarded

    return decorate


def redirect_in_project(request: HttpRequest, route: str) -> HttpResponse:
    return redirect(rights_of(request).url(route))


def installation_admin_only(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not user_of(request).is_admin:
            raise PermissionDenied(NOT_INSTALLATION_ADMIN)
        return view(request, **arguments)

    return guarded
