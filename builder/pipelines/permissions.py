"""Who may do what in which project. Pages, API routes and WebSockets get every project, pipeline and run from here.

The permission is checked inside the lookup, so a view cannot forget it. What belongs to a project in which the user
has no role is answered like something that does not exist.
"""

from enum import Enum
from uuid import UUID

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404

from builder.models import Role, User
from runtime.store.models import Pipeline, Project, Run


class Permission(Enum):
    """Each value is the lowest role that has the permission."""

    VIEW = Role.VIEWER
    EDIT = Role.EDITOR  # also to test, deploy, pause and delete
    ADMINISTER = Role.ADMIN  # to make keys, store secrets, manage members and read the audit entries


# A page answers these with its 404 page, and the API with the name of what is missing.
class NoSuchProject(Project.DoesNotExist, Http404):
    pass


class NoSuchPipeline(Pipeline.DoesNotExist, Http404):
    pass


class NoSuchRun(Run.DoesNotExist, Http404):
    pass


def project_for(user: User, name: str, permission: Permission) -> Project:
    """Raises PermissionDenied (403) or NoSuchProject (404)."""
    if (project := named(projects_for(user), name)) is None:
        raise NoSuchProject
    require(user, project, permission)
    return project


def projects_for(user: User, permission: Permission = Permission.VIEW) -> QuerySet[Project]:
    """Ordered by name."""
    if user.is_admin:
        return Project.objects.all()
    return Project.objects.filter(memberships__user=user, memberships__role__in=_roles_with(permission))


def named(projects: QuerySet[Project], name: str) -> Project | None:
    """`name` is as someone typed it."""
    return projects.filter(name=name.strip().lower()).first() if name.isprintable() else None


def pipeline_for(user: User, slug: str, permission: Permission, *, load_draft: bool = True) -> Pipeline:
    """Raises PermissionDenied (403) or NoSuchPipeline (404). A draft can be megabytes, so polls leave it unloaded."""
    if (pipeline := find_pipeline(user, slug, permission, load_draft=load_draft)) is None:
        raise NoSuchPipeline
    return pipeline


def find_pipeline(user: User, slug: str, permission: Permission, *, load_draft: bool = True) -> Pipeline | None:
    """Like `pipeline_for`, but None if there is no such pipeline, for a route that can create it."""
    pipelines = pipelines_for(user) if load_draft else without_documents(pipelines_for(user))
    if pipeline := pipelines.select_related("project").filter(slug=slug).first():
        require(user, pipeline, permission)
    return pipeline


def pipelines_for(user: User, permission: Permission = Permission.VIEW) -> QuerySet[Pipeline]:
    """Those of all the user's projects, ordered by slug."""
    return all_pipelines() if user.is_admin else all_pipelines().filter(project__in=projects_for(user, permission))


def pipelines_in(project: Project) -> QuerySet[Pipeline]:
    """Ordered by slug. Whoever has the project has checked the permission."""
    return all_pipelines().filter(project=project)


def run_for(user: User, run_id: UUID, permission: Permission = Permission.VIEW) -> Run:
    """A run outlives its pipeline, so it is found even if that was deleted."""
    runs = Run.objects.filter(project__in=projects_for(user)).select_related("project")
    if (run := runs.filter(id=run_id).first()) is None:
        raise NoSuchRun
    require(user, run.project, permission)
    return run


def runs_of(pipeline: Pipeline) -> QuerySet[Run]:
    """With those of a deleted pipeline of the same slug, if that was in the same project."""
    return Run.objects.filter(project=pipeline.project_id, slug=pipeline.slug)


def runs_that_asked(run_ids: list[UUID]) -> dict[UUID, Run]:
    """For approvers, who need no role in the project. Whoever has the ids has checked who may see each approval."""
    return Run.objects.only("tool", "client").in_bulk(run_ids)


def visible_slugs(user: User, earlier: set[str]) -> set[str]:
    """The pipelines that a WebSocket may tell this user about. One of `earlier` stays when it is deleted."""
    owners = dict(all_pipelines().values_list("slug", "project"))
    return {slug for slug, project_id in owners.items() if user.role_in(project_id)} | (earlier - owners.keys())


def may(user: User, owner: Project | Pipeline, permission: Permission) -> bool:
    return user.role_in(owner.pk if isinstance(owner, Project) else owner.project_id) in _roles_with(permission)


def require(user: User, owner: Project | Pipeline, permission: Permission) -> None:
    """For one action of a page that was opened with a lower permission, such as Save in the editor."""
    if not may(user, owner, permission):
        raise PermissionDenied(f"This needs the role {permission.value}.")


def all_pipelines() -> QuerySet[Pipeline]:
    """Checks nothing. It is for commands, which have the database anyway, and for installation-wide rules."""
    return Pipeline.objects.order_by("slug")


def is_slug_taken(slug: str) -> bool:
    """Slugs are unique in the installation, so this also counts pipelines that the user cannot see."""
    return all_pipelines().filter(slug=slug).exists()


def without_documents(pipelines: QuerySet[Pipeline]) -> QuerySet[Pipeline]:
    return pipelines.select_related("live").defer("draft", "draft_ids", "live__text", "live__ids")


def _roles_with(permission: Permission) -> list[str]:
    return Role.values[Role.values.index(permission.value) :]
