"""How many calls a process holds at once, and how its pipelines share that."""

import gc
from collections import Counter
from contextlib import suppress
from functools import cached_property

from runtime.gateway.refusals import Refusal

OVERLOADED = "overloaded"
# A request takes a slot for each such part of its body and of what its tool usually fetches, so that the limit
# bounds memory too.
BYTES_PER_SLOT = 64 * 1024
_SLOTS_PER_COLLECTION = 2048
_STANDBY_SLOTS = 8192


class Capacity:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._held = Counter[str]()
        self._freed = 0
        self.taken = 0

    def take(self, slug: str, size: int, held: int = 0, is_inside: bool = False) -> int:
        """Brings a request from the slots that it holds to those for `size` bytes, and returns what to give back.

        One pipeline can use at most half of the slots that the others leave, so that some are always left for the
        rest. A request from a flow may go on to three quarters, because refusing it fails a call
        that is half done.
        """
        more = min(1 + size // BYTES_PER_SLOT, self._slots // 4) - held
        if more > 0 and self._held.get(slug, 0) + more > (self._slots - self.taken - more) * (3 if is_inside else 1):
            message = "This server has too many calls in flight. Nothing was run: try again in 1 s."
            raise Refusal(503, message, {"Retry-After": "1"}, reason=OVERLOADED)
        self._held[slug] += more
        self.taken += more
        return held + more

    @cached_property
    def standby(self) -> "Capacity":
        """For the requests that only wait for a durable run, so that they never crowd out a call."""
        return Capacity(_STANDBY_SLOTS)

    def give_back(self, slug: str, slots: int) -> None:
        self.taken -= slots
        self._held[slug] -= slots
        # The collector goes by the number of objects, so a few that hold large bodies in a cycle could stay for long.
        self._freed += max(0, slots - 1)
        if self._freed >= _SLOTS_PER_COLLECTION:
            self._freed = 0
            gc.collect()


class Slots:
    """Those that one request holds."""

    def __init__(self, capacity: Capacity, slug: str, is_inside: bool) -> None:
        self._capacity = capacity
        self._slug = slug
        self._is_inside = is_inside
        self._held = 0
        self._is_standing_by = False

    def take_for(self, size: int) -> None:
        self._held = self._capacity.take(self._slug, size, self._held, self._is_inside)

    def stand_by(self) -> None:
        """Once the request only waits. If too many do, it keeps its slots, so that new calls are refused in the end."""
        if not self._is_standing_by:
            with suppress(Refusal):
                held = self._capacity.standby.take(self._slug, (self._held - 1) * BYTES_PER_SLOT)
                self.give_back()
                self._capacity, self._held, self._is_standing_by = self._capacity.standby, held, True

    def give_back(self) -> None:
        held, self._held = self._held, 0
        self._capacity.give_back(self._slug, held)
