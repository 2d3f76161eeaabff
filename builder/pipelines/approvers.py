"""The people and groups that an Approval step can name."""

from collections.abc import Iterator

from builder.models import User
from builder.pipelines.sign_in_checks import group_names
from runtime.document.blocks import blocks_of, steps_within
from runtime.document.jsontext import JsonObject
from runtime.document.problems import Problem
from runtime.document.wording import suggestion
from runtime.steps.approval import GROUP_PREFIX, Approval
from runtime.store.models import Project

_MOST_PEOPLE = 2_000


def approver_names(user: User, project: Project) -> list[str]:
    """To offer. Only an admin of the installation may list the people outside the project."""
    people = User.objects.all() if user.is_admin else User.objects.filter(memberships__project=project)
    usernames = people.order_by("username").values_list("username", flat=True)[:_MOST_PEOPLE]
    return [*(GROUP_PREFIX + name for name in group_names()), *usernames]


def approver_problems(document: JsonObject) -> Iterator[Problem]:
    """Only warnings, because the person or the group may be the next one made."""
    named = [
        ((*step.path, "with", "approvers"), name.strip())
        for block in blocks_of(document)
        if block.kind != "disconnected"
        and any(step["type"] == Approval.type for lane in block.lanes for step in steps_within(block.flow(lane)))
        for step in block.steps
        if step.source["type"] == Approval.type
        and isinstance(names := step.source.get("with", {}).get("approvers"), list)
        for name in names
        if isinstance(name, str) and name.strip() and name.isprintable() and "{{" not in name
    ]
    if not named:
        return
    groups = [GROUP_PREFIX + name for name in group_names()]
    wanted = {User.normalize_username(name) for _, name in named}
    people = set(User.objects.filter(username__in=wanted).values_list("username", flat=True))
    for path, name in named:
        if name.startswith(GROUP_PREFIX):
            if name not in groups:
                yield Problem(path, f"Nobody is in {name} yet.{suggestion(name, groups)}", "warning")
        elif User.normalize_username(name) not in people:
            hint = f" For the group, write {GROUP_PREFIX}{name}." * (GROUP_PREFIX + name in groups)
            yield Problem(path, f"Nobody has the username {name} yet.{hint}", "warning")
