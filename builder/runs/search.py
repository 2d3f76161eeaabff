"""Finds runs, newest first. No query counts or skips rows, so a page costs the same however many are stored."""

import re
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import F, Q, QuerySet

from runtime.document.jsontext import JsonObject, load_json
from runtime.document.kinds import split_name
from runtime.engine.trace import run_id_at
from runtime.history.entry import folded
from runtime.store.models import Project, Run, RunDetail

# Text search has no index, so each request scans only this many runs and returns where to continue.
SEARCHED_AT_ONCE = 25_000
_MOST_WORDS = 8
_START_OF_ID = re.compile(r"[0-9a-f]{6,32}")


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    before: UUID | None  # where the next page begins, if there may be one

    @property
    def has_only_tools(self) -> bool:
        return all(split_name(run.tool)[0] == "tool" for run in self.runs)


@dataclass(frozen=True)
class RunSearch:
    pipeline: str = ""
    tool: str = ""
    status: str = ""
    search: str = ""
    since: datetime | None = None
    until: datetime | None = None
    before: UUID | None = None

    def find(self, project: Project, limit: int) -> Found:
        among = Run.objects.filter(project=project)
        # A tool's runs are indexed in order within each pipeline, so each is read by itself.
        slugs = _slugs_with(among, self.tool) if self.tool and not self.pipeline else [self.pipeline]
        sources, wanted, window_end = [self._filtered(project, slug) for slug in slugs], Q(), None
        if by_id := _ids_meant(among, self.search):
            wanted = by_id
        elif sources and (words := folded(self.search).split()[:_MOST_WORDS]):
            last = SEARCHED_AT_ONCE // len(sources)
            ends = [end for runs in sources for end in runs.values_list("id", flat=True)[last : last + 1]]
            window_end = max(ends, default=None)
            wanted = Q(*(Q(words__contains=word) for word in words), id__gte=window_end or UUID(int=0))
        matches = (run for runs in sources for run in runs.filter(wanted).defer("words")[: limit + 1])
        found = sorted(matches, key=lambda run: run.id, reverse=True)
        return Found(found[:limit], found[limit - 1].id if len(found) > limit else window_end)

    def _filtered(self, project: Project, slug: str) -> QuerySet[Run]:
        # Adding 0 keeps SQLite from choosing the project's index where the pipeline's has fewer rows to read.
        owner = F("project") + 0 if slug and not self.tool else F("project")
        runs = Run.objects.alias(owner=owner).filter(owner=project.pk).order_by("-id")
        if slug:
            runs = runs.filter(slug=slug)
        if self.tool:
            runs = runs.filter(tool=self.tool)
        if self.status:
            runs = runs.filter(status=self.status)
        if self.since:
            runs = runs.filter(id__gte=run_id_at(self.since.timestamp()))
        if ends := [end for end in (self.before, self.until and run_id_at(self.until.timestamp())) if end]:
            runs = runs.filter(id__lt=min(ends))
        return runs


def detail_of(run: Run) -> JsonObject:
    text = RunDetail.objects.filter(id=run.id).values_list("text", flat=True).first()
    # A step from another package can output NaN, which no JSON reply can carry.
    detail: JsonObject = load_json(text or "{}", parse_constant=str)
    return detail


def _ids_meant(among: QuerySet[Run], text: str) -> Q | None:
    """For a run's id, or its start. Callers have ids of their own, so one that is no run's is a word like any other."""
    digits = text.strip().lower().removeprefix("urn:uuid:").strip("{}").replace("-", "")
    if not _START_OF_ID.fullmatch(digits):
        return None
    ids = Q(id__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))
    return ids if among.filter(ids).exists() else None


def _slugs_with(among: QuerySet[Run], tool: str) -> list[str]:
    """By one index lookup for each. DISTINCT would read every run of the tool."""
    slugs = [""]
    later = among.filter(tool=tool).order_by("slug").values_list("slug", flat=True)
    while slug := later.filter(slug__gt=slugs[-1]).first():
        slugs.append(slug)
    return slugs[1:]
