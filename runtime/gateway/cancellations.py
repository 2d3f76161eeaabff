"""Finds the call that an older client's `notifications/cancelled` names, in this process or another."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from mcp.shared.dispatcher import as_request_id, coerce_request_id

from runtime.document.jsontext import Json, compact_json
from runtime.engine.call import Call
from runtime.gateway.body import SENDING_SECONDS
from runtime.gateway.rate_limits import who_is
from runtime.gateway.request_recorder import RequestRecorder

CANCELLED = "notifications/cancelled"
_MOST_REMEMBERED = 10_000


class Cancel(NamedTuple):
    key: str  # a digest of the client and its request's id
    has_session: bool
    sent_at: float


@dataclass(slots=True, eq=False)
class Cancellable:
    """A plain call, or a request's durable run."""

    ended: asyncio.Future[None]
    started_at: float
    cancel: Callable[[], None]
    has_replied: Callable[[], object]


@dataclass(slots=True)
class _Remembered:
    cancel: Cancel
    until: float
    awaits_call: bool


class Cancellations:
    def __init__(self, tell_others: Callable[[Cancel], Awaitable[None]]) -> None:
        self._tell_others = tell_others
        self._calls: dict[str, list[Cancellable]] = {}
        self._remembered = OrderedDict[str, _Remembered]()  # the oldest first

    def follow(self, recorder: RequestRecorder, call: Call) -> None:
        """Until its flow ends, since a client may hang up first and cancel afterwards."""
        self.follow_work(recorder, Cancellable(call.task, call.trace.started_at, call.cancel, lambda: call.reply))

    def follow_work(self, recorder: RequestRecorder, call: Cancellable) -> None:
        if not (key := _key_of(recorder, recorder.message.get("id"))):
            return
        self._calls.setdefault(key, []).append(call)
        call.ended.add_done_callback(lambda _: self._forget(key, call))
        if (early := self._remembered.get(key)) and early.awaits_call and time.monotonic() < early.until:
            early.awaits_call = False
            call.cancel()

    async def cancel(self, recorder: RequestRecorder) -> None:
        """The protocol says to ignore a cancel that is malformed or names no call."""
        params = recorder.message.get("params")
        if isinstance(params, dict) and (key := _key_of(recorder, params.get("requestId"))):
            cancel = Cancel(key, bool(_session_of(recorder)), time.time())
            is_settled = cancel.has_session and key in self._calls
            self.apply(cancel)
            if not is_settled:
                await self._tell_others(cancel)

    def apply(self, cancel: Cancel) -> None:
        """The same cancel can arrive by several ways, and counts once."""
        if (known := self._remembered.get(cancel.key)) and known.cancel == cancel:
            return
        calls = [call for call in self._calls.get(cancel.key, ()) if not call.has_replied()]
        if not cancel.has_session:
            # Without a session, request ids repeat. A call that began after the cancel was sent is not the one meant.
            # If several calls match, they are from different clients and any could be the one, so none is cancelled.
            calls = [call for call in calls if call.started_at <= cancel.sent_at]
            calls = calls if len(calls) == 1 else []
        for call in calls:
            call.cancel()
        self._remember(cancel, awaits_call=cancel.has_session and not calls)

    def _remember(self, cancel: Cancel, awaits_call: bool) -> None:
        """For as long as the call that it names could still be on its way."""
        self._remembered[cancel.key] = _Remembered(cancel, time.monotonic() + SENDING_SECONDS, awaits_call)
        self._remembered.move_to_end(cancel.key)
        if len(self._remembered) > _MOST_REMEMBERED:
            self._remembered.popitem(last=False)

    def _forget(self, key: str, call: Cancellable) -> None:
        self._calls[key].remove(call)
        if not self._calls[key]:
            del self._calls[key]


def _session_of(recorder: RequestRecorder) -> str:
    return recorder.headers.get("mcp-session-id", "")


def _key_of(recorder: RequestRecorder, sent_id: Json) -> str | None:
    if (request_id := as_request_id(sent_id)) is None:
        return None
    return client_key(recorder, coerce_request_id(request_id))


def client_key(recorder: RequestRecorder, subject: Json) -> str:
    """A digest of `subject` and an older client, which is the same on every replica."""
    assert recorder.caller
    caller = [who_is(recorder.caller, ""), recorder.caller.consumer]
    # A session outlasts a change of address. Without one, this is all that tells apart the clients that share a key.
    client = _session_of(recorder) or [recorder.address, recorder.headers.get("user-agent")]
    named = [recorder.release.pipeline_id, recorder.gateway, caller, client, subject]
    return hashlib.sha256(compact_json(named).encode(errors="replace")).hexdigest()
