"""Tells the metrics and the log of a call that has ended, from its entry, so off the event loop and masked."""

import logging
from functools import lru_cache

from prometheus_client import Counter, Histogram

from runtime.history.entry import Entry
from runtime.telemetry import metrics

_log = logging.getLogger("toolrail.calls")


def report(entry: Entry) -> None:
    if not entry.tally:
        return
    # A caller can make up any number of names that no tool has.
    tool = entry.tool if entry.is_tool else ""
    calls, seconds = _series(entry.slug, tool, entry.status)
    calls.inc()
    if (milliseconds := entry.latency_ms) is not None:
        seconds.observe(milliseconds / 1000)
    if _log.isEnabledFor(logging.INFO):
        fields = {"run": entry.id, "pipeline": entry.slug, "release": entry.release, "tool": tool}
        fields |= {"status": entry.status, "code": entry.code, "caller": entry.caller, "durationMs": entry.duration_ms}
        _log.info("%s run=%s tool=%s %s", entry.slug, entry.id, tool, entry.status, extra=fields)


@lru_cache(4096)
def _series(slug: str, tool: str, status: str) -> tuple[Counter, Histogram]:
    return metrics.calls.labels(slug, tool, status), metrics.call_seconds.labels(slug, tool)
