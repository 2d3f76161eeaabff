"""Counts of calls by time and latency. Charts read these, so their cost does not grow with the number of runs."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from runtime.history.entry import Entry

MINUTE, HOUR, DAY = 60, 3600, 86_400
SPANS = (MINUTE, HOUR, DAY)
NO_LATENCY = -1
_BINS_PER_DOUBLING = 4  # so a percentile is within 9% of the true one
_SHORTEST_MS = 0.125


class TallyKey(NamedTuple):
    slug: str
    span: int  # in seconds
    start: int  # in seconds since 1970
    tool: str  # empty for a name that no tool has, since a caller can make up any number of those
    status: str
    bin: int
    project_id: int  # not a column: it only decides whether the counts are stored


def minute_of(entry: Entry) -> TallyKey:
    tool, second = entry.tool if entry.is_tool else "", int(entry.started_at)
    latency = NO_LATENCY if (milliseconds := entry.latency_ms) is None else bin_of(milliseconds)
    return TallyKey(entry.slug, MINUTE, second - second % MINUTE, tool, entry.status, latency, entry.project_id)


def in_every_span(minutes: Counter[TallyKey]) -> Counter[TallyKey]:
    tallies = Counter[TallyKey]()
    for (slug, _, start, tool, status, latency, project_id), calls in minutes.items():
        for span in SPANS:
            tallies[TallyKey(slug, span, start - start % span, tool, status, latency, project_id)] += calls
    return tallies


def bin_of(milliseconds: float) -> int:
    return round(math.log2(max(milliseconds, _SHORTEST_MS) / _SHORTEST_MS) * _BINS_PER_DOUBLING)


def percentile(calls_by_bin: Mapping[int, int], share: float) -> float | None:
    """In milliseconds."""
    bins = sorted(latency for latency in calls_by_bin if latency != NO_LATENCY)
    remaining = share * sum(calls_by_bin[latency] for latency in bins)
    for latency in bins:
        if (remaining := remaining - calls_by_bin[latency]) <= 0:
            return float(_SHORTEST_MS * 2 ** (latency / _BINS_PER_DOUBLING))
    return None
