"""What this installation lacks for a trigger's Sign-in to work as its author means."""

from collections.abc import Collection, Iterator

from builder.models import Group
from runtime.document.model import Trigger
from runtime.document.problems import Problem
from runtime.document.wording import suggestion
from runtime.outbound.addresses import host_and_port
from runtime.outbound.mcp.addresses import Reach


def group_names() -> list[str]:
    """A group's row stays when its last person leaves."""
    return list(Group.objects.filter(people__isnull=False).distinct().values_list("name", flat=True))


def grant_problems(trigger: Trigger, asked_for: Collection[str]) -> Iterator[Problem]:
    """Only warnings, because the group or the tool may be the next one made. Paths are relative to the trigger."""
    grants = trigger.sign_in_grants if trigger.sign_in else []
    groups = set(group_names()) if grants else set()
    for position, grant in enumerate(grants):
        if grant.group and grant.group not in groups:
            hint = suggestion(grant.group, groups) or " It comes from the People page, or from single sign-on."
            message = f"There is no group {grant.group} yet.{hint}"
            yield Problem(("signInGrants", position, "group"), message, "warning")
        for scope in grant.scopes:
            if scope not in asked_for:
                message = f"Nothing in this pipeline asks for {scope}.{suggestion(scope, asked_for)}"
                yield Problem(("signInGrants", position, "scopes"), message, "warning")


def hosted_clients_can_reach(url: str) -> bool:
    """claude.ai and ChatGPT call from their own servers, and only over https. Judged by the URL alone."""
    address = host_and_port(url) if url.startswith("https://") else None
    return address is not None and not Reach().plainly_refuses(*address)
