"""How many calls a process holds at once, and how its pipelines share that."""

from collections import Counter

from runtime.gateway.refusals import Refusal

OVERLOADED = "overloaded"
# A request takes a place for each such part of its body, so that the limit bounds memory too.
BYTES_PER_PLACE = 64 * 1024


class Capacity:
    def __init__(self, places: int) -> None:
        self._places = places
        self._held = Counter[str]()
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

    def shrink(self, slug: str, places: int, body_bytes: int) -> int:
        """For a body that turned out smaller than it might have been. Returns what is still to give back."""
        self.give_back(slug, spare := max(0, places - self._places_for(body_bytes)))
        return places - spare

    def _places_for(self, body_bytes: int) -> int:
        return min(1 + body_bytes // BYTES_PER_PLACE, self._places // 4)
