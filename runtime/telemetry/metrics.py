"""The Prometheus metrics. `docs/monitoring.md` describes them."""

import os
from contextlib import suppress
from pathlib import Path

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from prometheus_client import disable_created_metrics as _disable_created_metrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)

_disable_created_metrics()  # type: ignore[no-untyped-call]

calls = Counter("toolrail_calls", "Calls that ran a flow.", ["pipeline", "tool", "status"])
call_seconds = Histogram("toolrail_call_seconds", "Time until the reply.", ["pipeline", "tool"], buckets=_SECONDS)
refusals = Counter("toolrail_refusals", "Requests that ran no flow.", ["pipeline", "reason"])
runs_dropped = Counter("toolrail_history_dropped_runs", "Runs that history has lost.")
slots_in_use = Gauge("toolrail_calls_in_flight", "Slots in use, of TOOLRAIL_MAX_CALLS.", multiprocess_mode="livesum")
backlog_bytes = Gauge("toolrail_history_backlog_bytes", "History that waits in memory.", multiprocess_mode="livesum")
release = Gauge("toolrail_release", "The release being served, or 0.", ["pipeline"], multiprocess_mode="livemin")
# Every replica reports the installation's own count of these three.
waiting_runs = Gauge("toolrail_waiting_runs", "Durable runs that wait.", ["pipeline"], multiprocess_mode="livemax")
stuck_runs = Gauge("toolrail_stuck_runs", "Runs that could not be loaded.", ["pipeline"], multiprocess_mode="livemax")
open_approvals = Gauge("toolrail_open_approvals", "Undecided approvals.", ["pipeline"], multiprocess_mode="livemax")
reachable = Gauge("toolrail_reachable", "1 if the service answers.", ["service"], multiprocess_mode="livemin")


def exposition() -> bytes:
    if (shared_folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")) is None:
        return generate_latest(REGISTRY)
    _forget_ended_processes(Path(shared_folder))
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)


def _forget_ended_processes(folder: Path) -> None:
    """Removes the gauges of dead workers and keeps their counters. A killed worker cannot do that itself."""
    for process_id in {int(file.stem.rpartition("_")[2]) for file in folder.glob("gauge_live*.db")}:
        try:
            os.kill(process_id, 0)
        except OSError:
            with suppress(FileNotFoundError):
                multiprocess.mark_process_dead(process_id)  # type: ignore[no-untyped-call]
