"""Whether the builder's navigation offers Approvals to a person, and how many wait for them."""

from builder.approvals import inbox
from builder.models import User
from builder.pipelines.permissions import Permission, pipelines_for
from runtime.document.blocks import blocks_of
from runtime.steps.approval import Approval
from runtime.store.models import Release

# By the release's id. A release never changes, and can be megabytes, so no page reads one a second time.
_has_the_step: dict[int, bool] = {}


def waiting_count(user: User) -> int | None:
    """None if this person has no use for the inbox. It counts no further than 100, since every page asks."""
    if (seen := inbox.seen_in_builder(user)).exists():
        return inbox.waiting_for(user, seen).order_by()[:100].count()
    pipelines = pipelines_for(user, Permission.EDIT)
    live = set(pipelines.exclude(live=None).values_list("live", flat=True))
    if unknown := live - _has_the_step.keys():
        likely = pipelines.filter(live__in=unknown, live__text__contains=f'"{Approval.type}"')
        releases = (each.live for each in likely.select_related("live").only("live__text").iterator(1))
        _has_the_step.update(dict.fromkeys(unknown, False) | {each.pk: _asks(each) for each in releases if each})
    return 0 if any(_has_the_step[each] for each in live) else None


def _asks(release: Release) -> bool:
    return any(step.source["type"] == Approval.type for block in blocks_of(release.document) for step in block.steps)
