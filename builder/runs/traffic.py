"""Calls, errors and latency, by tool and over time."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet, Sum

from runtime.history.tallies import DAY, HOUR, MINUTE, percentile
from runtime.store.models import Tally


@dataclass(frozen=True)
class Period:
    label: str
    span: int
    buckets: int

    def starts(self) -> range:
        """The start time of each bucket. The last bucket contains the present moment."""
        end = int(time.time()) // self.span * self.span + self.span
        return range(end - self.buckets * self.span, end, self.span)


PERIODS = {
    "hour": Period("Last hour", MINUTE, 60),
    "day": Period("24 hours", HOUR, 24),
    "week": Period("7 days", DAY, 7),
    "month": Period("30 days", DAY, 30),
}
TODAY = Period("Today", DAY, 1)


@dataclass
class Traffic:
    by_status: Counter[str] = field(default_factory=Counter)
    by_latency: Counter[int] = field(default_factory=Counter)

    def add(self, status: str, latency_bin: int, calls: int) -> None:
        self.by_status[status] += calls
        self.by_latency[latency_bin] += calls

    @property
    def calls(self) -> int:
        return self.by_status.total()

    @property
    def errors(self) -> int:
        return self.by_status["error"]

    @property
    def refused(self) -> int:
        return self.by_status["refused"]

    @property
    def stopped(self) -> int:
        return self.by_status["cancelled"] + self.by_status["interrupted"]

    @property
    def median_ms(self) -> float | None:
        return percentile(self.by_latency, 0.5)

    @property
    def p95_ms(self) -> float | None:
        return percentile(self.by_latency, 0.95)


def by_tool(slug: str, period: Period) -> dict[str, Traffic]:
    """By qualified name, busiest first. Requests that named no operation of the pipeline are under the empty name."""
    traffic = _grouped(_within([slug], period), "tool")
    return dict(sorted(traffic.items(), key=lambda pair: (-pair[1].calls, pair[0])))


def by_pipeline(slugs: Collection[str], period: Period) -> dict[str, Traffic]:
    return _grouped(_within(slugs, period), "slug")


def over_time(slug: str, period: Period, tool: str | None = None) -> dict[int, Traffic]:
    """Every bucket of the period, by its start."""
    tallies = _within([slug], period)
    traffic = _grouped(tallies if tool is None else tallies.filter(tool=tool), "start")
    return {start: traffic.get(start) or Traffic() for start in period.starts()}


def _within(slugs: Collection[str], period: Period) -> QuerySet[Tally]:
    return Tally.objects.filter(slug__in=slugs, span=period.span, start__gte=period.starts()[0])


def _grouped(tallies: QuerySet[Tally], column: str) -> dict[Any, Traffic]:
    traffic = defaultdict[Any, Traffic](Traffic)
    for group, status, latency_bin, calls in tallies.values_list(column, "status", "bin").annotate(sum=Sum("calls")):
        traffic[group].add(status, latency_bin, calls)
    return dict(traffic)
