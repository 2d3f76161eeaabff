"""Which HTTP requests are writes, what an answer says of one, and whether its Idempotency-Key protects it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from runtime.outbound import writes
from runtime.outbound.transport import OutboundError

KEY_HEADER = "idempotency-key"
READING_METHODS = ("GET", "HEAD", "OPTIONS")
_REPEATABLE_METHODS = ("PUT", "DELETE")
# Any other 4xx may come after part of the work, as a declined payment's does.
_TURNED_AWAY = (307, 308, 401, 429, 503)
# A gateway lost its connection to the server behind it, or gave up waiting.
_LOST_BEHIND_GATEWAY = (502, 504, 520, 524)

_Lane = tuple[str | int, ...]


class KeyChanged(OutboundError):
    def __init__(self) -> None:
        super().__init__("The request was not sent again, because its Idempotency-Key is not the last attempt's.")


class KeyReused(OutboundError):
    def __init__(self) -> None:
        super().__init__(
            "The request was not sent, because this run has sent its Idempotency-Key to the same URL with another "
            "body, and the API would drop it as a repeat. Give each write a key of its own, such as "
            "{{ run.id }}-{{ index }} in a For Each."
        )


class AttemptKeys:
    """The keys that a step's attempts have sent. Only the next attempt can show whether a key stays the same."""

    def __init__(self, refuses_change: bool = True) -> None:
        self.has_changed = False
        self._refuses_change = refuses_change
        self._number = 0
        self._sent: list[tuple[str, _Lane, writes.Write]] = []
        self._earlier: set[str] = set()
        # The keys that may have taken effect, and that this attempt has not sent yet.
        self._awaited: dict[str, _Lane] = {}

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self._number += 1
        self._earlier = {key for key, _, _ in self._sent}
        self._awaited = {key: lane for key, lane, write in self._sent if key and write.state != "none"}
        token = _attempts.set({**_attempts.get({}), self: self._number})
        try:
            yield
        finally:
            _attempts.reset(token)

    def admit(self, key: str, write: writes.Write) -> None:
        # Within a lane the order is fixed, so a new key there stands in place of an awaited one.
        if self._refuses_change and key not in self._earlier and _lane.get() in self._awaited.values():
            self.has_changed = True
            raise KeyChanged
        self._awaited.pop(key, None)
        self._sent.append((key, _lane.get(), write))


_attempts = ContextVar[dict[AttemptKeys, int]]("attempts")  # the number of each attempt that a request is inside
_lane = ContextVar[_Lane]("lane", default=())


@contextmanager
def lane(name: str | int) -> Iterator[None]:
    """Around a branch that runs beside others, whose requests may come before or after theirs."""
    token = _lane.set((*_lane.get(), name))
    try:
        yield
    finally:
        _lane.reset(token)


def begin_write(method: str, key: str, url: str = "", body: object = None) -> writes.Write:
    """Enters a request in the run's ledger. Raises KeyChanged or KeyReused."""
    write, key = writes.begin(is_idempotent(method, key)), key.strip()
    digest = hashlib.sha256(repr(body).encode()).hexdigest() if key else ""
    check_request(write, writes.Request(method, url if key else "", key, digest))
    return write


def check_request(write: writes.Write, request: writes.Request) -> None:
    """Raises KeyChanged if it would repeat a write under a new key, and KeyReused if its key is another write's."""
    write.request = request
    if request.method not in _REPEATABLE_METHODS:
        for keys in _attempts.get({}):
            keys.admit(request.key, write)
    _require_one_body(request)


def _require_one_body(request: writes.Request) -> None:
    """Only a later attempt may send a key with another body, which may hold a new timestamp."""
    if not request.key or not (log := writes.current.get()):
        return
    while log.outer:
        log = log.outer
    digest, attempts = request.body, _attempts.get({})
    sent = log.keyed_bodies.setdefault((request.method, request.url, request.key), [])
    for earlier_digest, earlier_attempts in sent:
        is_repeat = any(earlier_attempts.get(keys, number) != number for keys, number in attempts.items())
        if earlier_digest != digest and not is_repeat:
            raise KeyReused
    if (entry := (digest, dict[object, int](attempts.items()))) not in sent:
        sent.append(entry)


def is_idempotent(method: str, key: str) -> bool:
    return method in _REPEATABLE_METHODS or bool(key.strip())


def state_after(status: int) -> writes.State:
    return "none" if status in _TURNED_AWAY else "unknown" if status in _LOST_BEHIND_GATEWAY else "done"


def note_answer(write: writes.Write, status: int) -> None:
    write.state = state_after(status)
    write.was_rejected = status >= 400
