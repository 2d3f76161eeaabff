"""Runs an import in a separate process.

Parsing 30 MB holds the GIL for seconds, which would stall the gateways, and the server would never give the memory
back.
"""

import gc
import pickle
import resource
import subprocess
import sys
import threading
from contextlib import suppress
from typing import cast

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import (
    MOST_BYTES,
    MOST_FILES,
    TOO_LARGE,
    TOO_MANY_FILES,
    Choices,
    Imported,
    Listing,
    Source,
)
from runtime import processes
from runtime.document.limits import MEGABYTE

_SECONDS = 60
_MEMORY_MEGABYTES = 1024
_WORKER_SLOTS = threading.BoundedSemaphore(2)


def list_operations(source: Source, choices: Choices | None = None) -> Listing:
    """With the choices for a draft, it also tells which operations that has tools for."""
    return cast(Listing, _run_worker("list_operations", source, choices or Choices("")))


def measure_tools(source: Source) -> dict[str, tuple[int, int]]:
    return cast(dict[str, tuple[int, int]], _run_worker("measure_tools", source))


def make_tools(source: Source, choices: Choices) -> Imported:
    return cast(Imported, _run_worker("make_tools", source, choices))


def _run_worker(function: str, source: Source, *choices: Choices) -> object:
    if len(source.content) + sum(map(len, (source.files or {}).values())) > MOST_BYTES:
        raise ImportRefused(TOO_LARGE)
    if len(source.files or {}) > MOST_FILES:
        raise ImportRefused(TOO_MANY_FILES)
    if not _WORKER_SLOTS.acquire(timeout=_SECONDS):
        raise ImportRefused("Other descriptions are being read. Try again in a minute.")
    try:
        done = subprocess.run(
            processes.command_for(__name__),
            input=pickle.dumps((function, source, *choices)),
            stdout=subprocess.PIPE,
            env=processes.environment(),
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ImportRefused(f"Reading the description took more than {_SECONDS} s, which is the limit.") from None
    finally:
        _WORKER_SLOTS.release()
    if done.returncode:
        raise ImportRefused(f"The process that reads the description stopped with status {done.returncode}.")
    answer = pickle.loads(done.stdout)
    if isinstance(answer, ImportRefused):
        raise answer
    return answer


def _answer() -> bytes:
    # Imported here, so that the server never loads the parsers.
    from builder.importers.openapi import importing

    function, *arguments = pickle.load(sys.stdin.buffer)
    try:
        return pickle.dumps(getattr(importing, function)(*arguments))
    except ImportRefused as refusal:
        return pickle.dumps(refusal)


def _serve() -> None:
    # The CPU limit ends a worker whose server has died.
    processes.set_limits({resource.RLIMIT_CPU: _SECONDS + 5, resource.RLIMIT_AS: _MEMORY_MEGABYTES * MEGABYTE})
    # A description is millions of objects with no cycles, which the collector would scan again and again.
    gc.disable()
    answer = pickle.dumps(ImportRefused("Reading the description took more than 1 GB of memory, which is the limit."))
    with suppress(MemoryError):
        answer = _answer()
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    _serve()
