"""Prints the slowest test files after a run. pytest's `--durations` does so only for single tests."""

from collections import Counter

import psutil


class SlowestFiles:
    def __init__(self, count):
        self._count, self._seconds = count, Counter()
        self._processors_before = psutil.cpu_times()

    def pytest_runtest_logreport(self, report):
        self._seconds[report.nodeid.partition("::")[0]] += report.duration

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section(f"slowest files, of {self._seconds.total():.0f}s on all workers")
        for file, seconds in self._seconds.most_common(self._count or None):
            terminalreporter.line(f"{seconds:6.1f}s {file}")
        # iowait is time lost to the disk, and steal is time lost to other machines on the same host.
        before, now = self._processors_before._asdict(), psutil.cpu_times()._asdict()
        spent = (f"{seconds:.0f}s {state}" for state in now if (seconds := now[state] - before[state]) >= 1)
        terminalreporter.line(f"The machine's processors: {', '.join(spent)}.")
