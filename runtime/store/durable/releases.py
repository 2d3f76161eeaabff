"""Finds the operation that a waiting run began on, in a release that may no longer be live."""

import threading
from functools import lru_cache

from runtime.engine.operation import Operation
from runtime.engine.stored_release import compile_release
from runtime.gateway.catalog import LiveRelease
from runtime.operations.matching import Operations
from runtime.store.durable.models import DurableRun
from runtime.store.models import Release

_RELEASES_KEPT = 8


class CannotLoad(Exception):
    """This process cannot go on with the run. Its text is for the pipeline's editors."""


class Releases:
    def __init__(self) -> None:
        self._compiled = lru_cache(_RELEASES_KEPT)(_compile)
        self._compiling = threading.Lock()

    def operation(self, run: DurableRun, name: str, live: LiveRelease) -> Operation:
        """`name` is what the caller asked for."""
        if live.id == run.release_id and live.server:
            operations = live.server.operations
        else:
            with self._compiling:
                compiled = self._compiled(run.release_id)
            if isinstance(compiled, str):
                raise CannotLoad(compiled)
            operations = compiled
        operation = next(each for each in operations.by_method.values() if each.name == run.kind).match(name)
        if operation is None or operation.name != run.operation:
            raise CannotLoad(f"Its release has no such {run.kind} on this replica.")
        return operation


def _compile(release_id: int) -> Operations | str:
    """Returns a failure too, so that it is remembered: only a restart can bring a missing package."""
    release = Release.objects.get(pk=release_id)
    try:
        return Operations(compile_release(release.document)[0])
    except Exception as error:
        return f"Release {release.number} cannot be loaded on this replica. A step's package may be missing: {error}"
