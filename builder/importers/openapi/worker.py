"""Runs an import in a process of its own.

Parsing 30 MB holds the interpreter's lock for seconds, which would stop the gateways, and the memory that it took
would stay with the server.
"""

import gc
import os
import pickle
import resource
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import cast

from builder.importers.openapi.outcomes import MOST_BYTES, TOO_LARGE, Choices, Imported, ImportRefused, Listing, Source
from runtime.document.limits import MEGABYTE

_SECONDS = 60
_MEMORY_MEGABYTES = 1024
_TURNS = threading.BoundedSemaphore(2)


def list_operations(source: Source) -> Listing:
    return cast(Listing, _ask(source, None))


def make_tools(source: Source, choices: Choices) -> Imported:
    return cast(Imported, _ask(source, choices))


def _ask(source: Source, choices: Choices | None) -> object:
    if len(source.content) > MOST_BYTES:
        raise ImportRefused(TOO_LARGE)
    # A checkout that is run through manage.py is on no path that the new process knows.
    paths = [str(Path(__file__).resolve().parents[3]), *filter(None, [os.environ.get("PYTHONPATH")])]
    if not _TURNS.acquire(timeout=_SECONDS):
        raise ImportRefused("Other descriptions are being read. Try again in a minute.")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((source, choices)),
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ImportRefused(f"Reading the description took more than {_SECONDS} s, which is the limit.") from None
    finally:
        _TURNS.release()
    if done.returncode:
        raise ImportRefused(f"The process that reads the description stopped with status {done.returncode}.")
    answer = pickle.loads(done.stdout)
    if isinstance(answer, ImportRefused):
        raise answer
    return answer


def _answer() -> bytes:
    # Here, so that the server never loads the parsers.
    from builder.importers.openapi import importing

    source, choices = pickle.load(sys.stdin.buffer)
    try:
        return pickle.dumps(importing.make_tools(source, choices) if choices else importing.list_operations(source))
    except ImportRefused as refusal:
        return pickle.dumps(refusal)


def _serve() -> None:
    # The limit on time ends a worker whose server has gone. macOS refuses the one on memory.
    for limit, most in ((resource.RLIMIT_CPU, _SECONDS + 5), (resource.RLIMIT_AS, _MEMORY_MEGABYTES * MEGABYTE)):
        with suppress(ValueError):
            resource.setrlimit(limit, (most, most))
    # A description is millions of objects with no cycles, which the collector would scan again and again.
    gc.disable()
    answer = pickle.dumps(ImportRefused("Reading the description took more than 1 GB of memory, which is the limit."))
    with suppress(MemoryError):
        answer = _answer()
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    _serve()
