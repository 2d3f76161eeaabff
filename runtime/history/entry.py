"""What history keeps of one call, ready to store."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, get_args

from runtime.document.jsontext import Json, JsonObject, compact_json, encodable
from runtime.document.problems import shorten
from runtime.engine.masking.masker import Masker

Status = Literal["running", "waiting", "ok", "error", "refused", "cancelled", "interrupted"]
STATUSES: tuple[Status, ...] = get_args(Status)
LABEL_LENGTH = 128
_SEARCHED_LENGTH = 300
_SEARCHED_NAMES = 100


@dataclass
class Origin:
    """Where a call came from, and what it reached. `client` and `protocol` are the client's own words."""

    project_id: int
    slug: str
    release: int
    gateway: str
    address: str
    client: str
    protocol: str


@dataclass(slots=True)
class Entry:
    id: str
    project_id: int
    slug: str
    release: int
    gateway: str
    address: str
    client: str
    protocol: str
    caller: str
    tool: str
    is_tool: bool  # False if the pipeline has no tool of that name
    status: Status
    code: str
    started_at: float
    duration_ms: float | None
    detail: str  # JSON text
    words: str  # what a search looks through
    count: int = 1  # more, where one entry stands for a flood of refusals
    tally: int = 1  # how many calls it adds to the charts; none while a later version of it is still to come
    stale_at: float | None = None  # when a running call's silence means that its process has died
    waited_ms: float = 0  # the part of a durable run's duration that it spent waiting

    @property
    def latency_ms(self) -> float | None:
        """For charts and metrics, where one approval that took days would hide every other call."""
        return None if self.duration_ms is None else max(0, self.duration_ms - self.waited_ms)


def label(text: str, masker: Masker) -> str:
    """A caller's text, fit for a column. PostgreSQL refuses a NUL."""
    if len(text) <= LABEL_LENGTH and text.isascii() and text.isprintable():
        return masker.text(text)[:LABEL_LENGTH]
    masked = masker.message(shorten(text, LABEL_LENGTH))[:LABEL_LENGTH]
    return encodable(masked.replace("\0", "\ufffd"))


def labels_of(origin: Origin, masker: Masker) -> JsonObject:
    client, protocol, address = (
        label(origin.client, masker),
        label(origin.protocol, masker),
        label(origin.address, masker),
    )
    return {**vars(origin), "client": client, "protocol": protocol, "address": address}


def detail_text(detail: JsonObject) -> str:
    return encodable(compact_json(detail))


def folded(text: str) -> str:
    """Without letter case and accents, so that a search finds a word however it was typed."""
    if text.isascii():
        return text.lower().replace("\0", " ")
    letters = unicodedata.normalize("NFKD", encodable(text).casefold().replace("\0", " "))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def words_of(labels: Iterable[str], arguments: Json, reply: Json = None) -> str:
    """The labels, the first of the arguments' names, and the start of each payload's values."""
    parts = [*labels, " ".join(dict.fromkeys(islice(_names_in(arguments), _SEARCHED_NAMES)))[:_SEARCHED_LENGTH]]
    for payload in (arguments, reply):
        room = _SEARCHED_LENGTH
        for value in _values_in(payload):
            parts.append(value[:room])
            if (room := room - len(value) - 1) <= 0:
                break
    return folded(" ".join(filter(None, parts)))


def _names_in(payload: Json) -> Iterator[str]:
    """An object's own names come before those inside it."""
    if isinstance(payload, dict):
        yield from payload
        payload = payload.values()
    elif not isinstance(payload, list):
        return
    for member in payload:
        if isinstance(member, (dict, list)):
            yield from _names_in(member)


def _values_in(payload: Json) -> Iterator[str]:
    if isinstance(payload, (dict, list)):
        for member in payload.values() if isinstance(payload, dict) else payload:
            yield from _values_in(member)
    elif payload is not None:
        yield str(payload)
