"""Compares each pair of schemas once, however they refer to each other."""

from collections.abc import Hashable, Iterator

from builder.differences.contracts.findings import Finding, distinct
from runtime.document import limits


class Descent:
    def __init__(self) -> None:
        self._found: dict[Hashable, list[Finding]] = {}
        self._depth = 0

    def into(self, pair: Hashable, comparison: Iterator[Finding]) -> list[Finding]:
        """`comparison` is a generator, which is started only for a pair that is new."""
        if self._depth > limits.JSON_DEPTH:
            return []
        if pair not in self._found:
            self._found[pair] = []  # for a schema that holds itself, whose faults are told where it is first met
            self._depth += 1
            self._found[pair] = distinct(comparison)
            self._depth -= 1
        return self._found[pair]
