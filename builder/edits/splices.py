"""The difference between two texts, as the one stretch that was replaced. Most edits change a few lines of a draft."""

import json
import zlib
from dataclasses import astuple, dataclass
from typing import Self


@dataclass(frozen=True)
class Splice:
    start: int
    removed: str
    inserted: str

    @classmethod
    def between(cls, before: str, after: str) -> Self:
        start = _shared_start(before, after)
        end = _shared_start(before[start:][::-1], after[start:][::-1])
        return cls(start, before[start : len(before) - end], after[start : len(after) - end])

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*json.loads(zlib.decompress(packed)))

    def pack(self) -> bytes:
        return zlib.compress(json.dumps(astuple(self)).encode(), 1)

    def apply(self, before: str) -> str:
        return before[: self.start] + self.inserted + before[self.start + len(self.removed) :]

    def revert(self, after: str) -> str:
        return after[: self.start] + self.removed + after[self.start + len(self.inserted) :]


def _shared_start(one: str, other: str) -> int:
    # By halves, because comparing slices runs in C and a loop over a megabyte of characters does not.
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low
