"""Two versions of one pipeline, side by side. A version is a release's number, `live` or `draft`."""

import re
from dataclasses import dataclass
from functools import cached_property

from builder.differences.access import loosenings
from builder.differences.contracts.operations import BrokenOperation, broken_operations
from builder.differences.parts import PartChange, difference
from builder.differences.summary import summary_of
from builder.ids.documents import DocumentWithIds
from builder.pipelines.parsed import draft_of, release_of
from runtime.store.models import Pipeline, Release

DRAFT = "draft"
LIVE = "live"
NOTHING = "0"  # what the first release is compared with


@dataclass(frozen=True)
class Side:
    key: str
    content: DocumentWithIds

    def __str__(self) -> str:
        return {DRAFT: "the draft", NOTHING: "an empty pipeline"}.get(self.key, f"release {self.key}")


@dataclass(frozen=True)
class Comparison:
    slug: str
    before: Side
    after: Side

    @cached_property
    def changes(self) -> list[PartChange]:
        return difference(self.before.content, self.after.content)

    @cached_property
    def loosenings(self) -> list[str]:
        return loosenings(self.before.content, self.after.content)

    @cached_property
    def broken(self) -> list[BrokenOperation]:
        return broken_operations(self.before.content, self.after.content)

    @property
    def summary(self) -> str:
        return summary_of(self.changes)


def compare(pipeline: Pipeline, before: str | None, after: str | None) -> Comparison:
    """By default, what Save would deploy. Raises Release.DoesNotExist."""
    return Comparison(pipeline.slug, _side(pipeline, before or LIVE), _side(pipeline, after or DRAFT))


def _side(pipeline: Pipeline, version: str) -> Side:
    version = version.strip().lower()
    if version == DRAFT:
        return Side(DRAFT, draft_of(pipeline))
    if version == NOTHING or (version == LIVE and pipeline.live is None):
        return Side(NOTHING, release_of(None))
    if version == LIVE and pipeline.live:
        return Side(str(pipeline.live.number), release_of(pipeline.live))
    if not re.fullmatch(r"[0-9]{1,9}", version):
        raise Release.DoesNotExist
    release = pipeline.releases.get(number=int(version))
    return Side(str(release.number), release_of(release))
