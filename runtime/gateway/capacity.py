"""How many calls a process holds at once, and how its pipelines share that."""

import gc
from collections import Counter

from runtime.gateway.refusals import Refusal

OVERLOADED = "overloaded"
# A request takes a place for each such part of its body, so that the limit bounds memory too.
BYTES_PER_PLACE = 64 * 1024
_PLACES_PER_COLLECTION = 2048


class Capacity:
    def __init__(self, places: int) -> None:
        self._places = places
        self._held = Counter[str]()
        self._freed = 0
        self.taken = 0

    def take(self, slug: str, body_bytes: int) -> int:
        """Returns what to give back.

        A pipeline may hold no more than it leaves free. Alone it can have half, and when several are overloaded, some
        is still left for the rest.
        """
        places = self._places_for(body_bytes)
        if self._held.get(slug, 0) + places > self._places - self.taken - places:
            message = "This server has too many calls in flight. Nothing was run: try again in 1 s."
            raise Refusal(503, message, {"Retry-After": "1"}, reason=OVERLOADED)
        self._held[slug] += places
        self.taken += places
        return places

    def give_back(self, slug: str, places: int) -> None:
        self.taken -= places
        self._held[slug] -= places
        # The collector goes by the number of objects, so a few that hold large bodies in a cycle could stay for long.
        self._freed += max(0, places - 1)
        if self._freed >= _PLACES_PER_COLLECTION:
            self._freed = 0
            gc.collect()

    def shrink(self, slug: str, places: int, body_bytes: int) -> int:
        """For a body that turned out smaller than it might have been. Returns what is still to give back."""
        spare = max(0, places - self._places_for(body_bytes))
        self.taken -= spare
        self._held[slug] -= spare
        return places - spare

    def _places_for(self, body_bytes: int) -> int:
        return min(1 + body_bytes // BYTES_PER_PLACE, self._places // 4)
