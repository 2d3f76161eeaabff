"""Keeps a request open while its durable run goes on, until there is something to tell the client."""

import asyncio
import math
import time
from dataclasses import dataclass
from enum import Enum, auto

from runtime.document.jsontext import JsonObject, compact_json
from runtime.durable.runs import RunView, Unavailable
from runtime.engine import call
from runtime.engine.operation import Operation
from runtime.gateway.body import until_disconnect
from runtime.gateway.cancellations import CANCELLED
from runtime.gateway.catalog import Catalog
from runtime.gateway.elicitation import asks_of, elicitation, request_id_for
from runtime.gateway.negotiation import KEEP_ALIVE, KEEP_ALIVE_SECONDS, Responder, event
from runtime.gateway.own_runs import RETRY_SECONDS, OwnRuns
from runtime.gateway.request import GatewayRequest
from runtime.operations import run_result
from runtime.operations.run_result import may_answer_waiting, outlasts_its_call

_STOPPING_POLL_SECONDS = 0.25
_STORING_SECONDS = 0.5  # for the result of a flow that has just ended


@dataclass(frozen=True)
class Wishes:
    """What the request is for, and what its client can take."""

    operation: Operation
    may_stream: bool
    forms_in_rounds: bool  # by `input_required`
    forms_on_stream: bool
    task: bool
    has_links: bool  # of the questions that are open already, so they are no reason to answer at once

    @property
    def shows_forms(self) -> bool:
        return self.forms_in_rounds or self.forms_on_stream


class Pause(Enum):
    """Why a request ends before its run does."""

    QUESTIONS = auto()
    TASK = auto()
    WAITING = auto()
    CLIENT_LEFT = auto()


class RunWatch:
    def __init__(
        self, runs: OwnRuns, wishes: Wishes, request: GatewayRequest, responder: Responder, catalog: Catalog
    ) -> None:
        self._runs = runs
        self._wishes = wishes
        self._request = request
        self._responder = responder
        self._catalog = catalog
        self._on_stream: dict[str, str] = {}  # the requests that await a response, by the question's id
        self._answer_by = time.monotonic() + run_result.WAIT_SECONDS
        self._leave_at = math.inf

    async def until_answerable(self, run: RunView) -> tuple[RunView, Pause | None]:
        """With no Pause, the run has ended."""
        linked = {ask.id for ask in asks_of(run)} if self._wishes.has_links else set()
        keep_alive_at = time.monotonic() + KEEP_ALIVE_SECONDS
        gone = asyncio.create_task(until_disconnect(self._request))
        stopping = asyncio.create_task(self._until_stopping())
        try:
            while True:
                await self._update_stream(run)
                if run.result:
                    return run, None
                if pause := Pause.CLIENT_LEFT if gone.done() else self._pause_for(run, linked):
                    return run, pause
                if (now := time.monotonic()) >= keep_alive_at:
                    keep_alive_at = now + KEEP_ALIVE_SECONDS
                    if self._wishes.may_stream:
                        await self._responder.send_ahead(KEEP_ALIVE)
                wake_at = min(keep_alive_at, self._answer_by if self._answer_by > now else math.inf)
                seconds = _STOPPING_POLL_SECONDS if stopping.done() else wake_at - now
                run = await self._next(run, seconds, [gone] if stopping.done() else [gone, stopping])
        finally:
            gone.cancel()
            stopping.cancel()

    def _pause_for(self, run: RunView, linked: set[str]) -> Pause | None:
        wishes, operation, now = self._wishes, self._wishes.operation, time.monotonic()
        if wishes.task and operation.is_background:
            return Pause.TASK
        later = Pause.TASK if wishes.task else Pause.WAITING
        asks = asks_of(run)
        if run.status == "waiting" and asks:
            if wishes.forms_in_rounds:
                return Pause.QUESTIONS
            if not wishes.forms_on_stream and any(ask.id not in linked for ask in asks):
                return later
        needs_approval = len(asks) < len(run.questions)
        if wishes.task and run.status == "waiting" and needs_approval:
            return Pause.TASK
        if now >= self._answer_by and (outlasts_its_call(operation) or needs_approval) and not self._on_stream:
            return later
        if self._catalog.may_be_watched:
            return None
        # The process is stopping. A call that can only answer with its result stays while any flow still runs.
        self._leave_at = now + _STORING_SECONDS if call.running else min(self._leave_at, now + _STORING_SECONDS)
        return later if may_answer_waiting(operation) or now >= self._leave_at else None

    async def _update_stream(self, run: RunView) -> None:
        """Puts the run's new questions to an older client, and takes back those that have lapsed."""
        if not self._wishes.forms_on_stream:
            return
        asks = {ask.id: ask for ask in asks_of(run)}
        for question_id in self._on_stream.keys() - asks.keys():
            request_id = self._on_stream.pop(question_id)
            self._answer_by = time.monotonic() + run_result.WAIT_SECONDS
            if question_id not in run.answered:
                await self._send({"method": CANCELLED, "params": {"requestId": request_id}})
        for ask in asks.values():
            if ask.id not in self._on_stream:
                self._on_stream[ask.id] = request_id_for(run, ask)
                await self._send({"id": self._on_stream[ask.id], **elicitation(ask)})

    async def _send(self, message: JsonObject) -> None:
        await self._responder.send_ahead(event(compact_json({"jsonrpc": "2.0", **message}).encode(errors="replace")))

    async def _next(self, run: RunView, seconds: float, others: list[asyncio.Task[None]]) -> RunView:
        """The run once it has changed, or as it was if one of the `others` ends first."""
        changed = asyncio.create_task(self._changed(run, seconds))
        try:
            await asyncio.wait([changed, *others], return_when=asyncio.FIRST_COMPLETED)
            return changed.result() if changed.done() else run
        finally:
            changed.cancel()

    async def _changed(self, run: RunView, seconds: float) -> RunView:
        try:
            return await self._runs.store.changed(run, seconds)
        except Unavailable:
            await asyncio.sleep(RETRY_SECONDS)  # The run outlasts an outage, so its request does too.
            return run

    async def _until_stopping(self) -> None:
        with self._catalog.watch() as changed:
            while self._catalog.may_be_watched:
                await changed.wait()
                changed.clear()
