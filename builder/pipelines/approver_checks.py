"""The approvers that a document names and this installation lacks."""

from collections.abc import Iterator

from builder.models import User
from builder.pipelines.sign_in_checks import group_names
from runtime.document.blocks import blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.problems import Path, Problem
from runtime.document.wording import suggestion
from runtime.steps.approval import GROUP_PREFIX, Approval


def approver_problems(document: JsonObject) -> Iterator[Problem]:
    """Only warnings, because the person or the group may be the next one made."""
    if not (named := list(_literal_approvers(document))):
        return
    groups = set(group_names())
    wanted = {User.normalize_username(name) for _, name in named if name.isprintable()}
    usernames = set(User.objects.filter(username__in=wanted).values_list("username", flat=True))
    for path, name in named:
        if name.startswith(GROUP_PREFIX):
            if (group := name.removeprefix(GROUP_PREFIX).strip()) and group not in groups:
                hint = suggestion(group, groups) or " People join it on the People page, or through single sign-on."
                yield Problem(path, f"Nobody is in the group {group}.{hint}", "warning")
        elif User.normalize_username(name) not in usernames:
            hint = f"For the group, write {GROUP_PREFIX}{name}." if name in groups else "The People page lists them."
            yield Problem(path, f"Nobody has the username {name}. {hint}", "warning")


def _literal_approvers(document: JsonObject) -> Iterator[tuple[Path, str]]:
    for block in blocks_of(document):
        for step in block.steps if block.kind != "disconnected" else ():
            if step.source["type"] != Approval.type or any(each.source.get("disabled") for each in step.lineage):
                continue
            names = step.source.get("with", {}).get("approvers")
            for name in names if isinstance(names, list) else ():
                if isinstance(name, str) and name.strip() and "{{" not in name:
                    yield (*step.path, "with", "approvers"), name.strip()
