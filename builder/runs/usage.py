"""Who has called the operations that a deploy would break. Its cost does not grow with the number of runs."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Sum

from builder.differences.contracts.operations import BrokenOperation
from builder.pipelines.permissions import all_pipelines, runs_of
from builder.runs.traffic import PERIODS
from builder.runs.waits import unfinished_by_operation
from runtime.document.problems import first_few
from runtime.engine.trace import run_id_at
from runtime.store.models import Tally

_PERIOD = PERIODS["month"]
# Call counts come from the tallies, which do not record callers. Callers come from a sample of the newest runs.
_RUNS_IN_ALL = 10_000
_RUNS_AT_LEAST = 20
_MOST_NAMED = 5


@dataclass
class Usage:
    tool: BrokenOperation
    calls: int = 0
    calls_by_caller: Counter[str] = field(default_factory=Counter)
    last_called_at: datetime | None = None
    is_sampled: bool = False  # True if older calls may have had other callers
    unfinished: int = 0  # durable runs, which the tallies count only once they have ended

    days = _PERIOD.buckets

    @property
    def callers(self) -> list[str]:
        """The busiest first."""
        return sorted(self.calls_by_caller, key=lambda caller: (-self.calls_by_caller[caller], caller))

    @property
    def summary(self) -> str:
        if not self.unfinished:
            return self._calls_in_words
        runs = (
            "A run is waiting, and goes on with its"
            if self.unfinished == 1
            else f"{self.unfinished:,} runs are waiting, and go on with their"
        )
        return f"{self._calls_in_words}. " * bool(self.calls) + f"{runs} own release"

    @property
    def _calls_in_words(self) -> str:
        if not self.calls:
            return f"No calls in the last {self.days} days"
        text = f"{self.calls:,} call{'' if self.calls == 1 else 's'} in the last {self.days} days"
        if not (callers := self.callers):
            return text
        by = "the latest by" if self.is_sampled else "by"
        return f"{text}, {by} {first_few(callers, _MOST_NAMED)}"


def usage_of(slug: str, tools: list[BrokenOperation]) -> list[Usage]:
    """The recent usage of each tool, busiest first. Refused requests and the editor's tests are left out."""
    if not tools or (pipeline := all_pipelines().only("slug", "project").filter(slug=slug).first()) is None:
        return []
    usages, since = [Usage(tool) for tool in tools], _PERIOD.starts()[0]
    # History has a tool under the name that it had at the time, which may now be an alias.
    by_name = {name: usage for usage in usages for name in (usage.tool.name, *usage.tool.aliases)}
    for name, count in unfinished_by_operation(pipeline).items():
        if name in by_name:
            by_name[name].unfinished += count
    tallies = Tally.objects.filter(slug=slug, span=_PERIOD.span, start__gte=since, tool__in=by_name)
    counts = list(tallies.exclude(status="refused").values_list("tool", "status").annotate(sum=Sum("calls")))
    # Query each status separately, so that a flood of refused runs is never scanned.
    for name, status, calls in counts:
        usage, most = by_name[name], max(_RUNS_IN_ALL // len(counts), _RUNS_AT_LEAST)
        usage.calls += int(calls)
        usage.is_sampled |= calls > most
        runs = runs_of(pipeline).filter(tool=name, status=status, id__gte=run_id_at(since)).order_by("-id")
        # Editor tests have no release. They are filtered out here, because a SQL filter could scan any number of rows.
        served = [row for row in runs.values_list("release", "started_at", "caller", "client")[:most] if row[0]]
        usage.calls_by_caller.update(f"{caller} ({client})" if client else caller for *_, caller, client in served)
        if served:
            usage.last_called_at = max(served[0][1], usage.last_called_at or served[0][1])
    return sorted(usages, key=lambda usage: -usage.calls)
