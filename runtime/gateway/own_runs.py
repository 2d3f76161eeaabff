"""The durable runs that one request's caller may follow."""

import asyncio
import time
from contextlib import suppress

from runtime.access.caller import Caller
from runtime.access.identity import PERSON_PREFIX
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten
from runtime.durable.runs import DurableRuns, Owner, Refused, RunView, Unavailable
from runtime.gateway.admission import Admission
from runtime.gateway.elicitation import answer_in, asks_of
from runtime.gateway.refusals import Refusal
from runtime.steps.waiting import Answer

_OUTAGE_SECONDS = 45  # that a response waits for the database to come back
RETRY_SECONDS = 1


class OwnRuns:
    """Its methods may raise Unavailable."""

    def __init__(self, store: DurableRuns, admission: Admission, public_url: str) -> None:
        caller = admission.environment.caller
        self.store = store
        self.owner = Owner(admission.release.pipeline_id, _owner_id(caller))
        # Only a person who has signed in can prove, on a page, that the question is theirs.
        self.can_open_links = admission.release.trigger.sign_in and self.owner.caller_id.startswith(PERSON_PREFIX)
        self._admission = admission
        self._public_url = public_url

    async def find(self, run_id: str, kind: str | None = "tool") -> RunView | None:
        """Raises a Refusal if the caller no longer holds the scopes that it began the run with."""
        run = await self.store.view(run_id, self.owner)
        if run is None or kind not in (None, run.kind):
            return None
        self._admission.require_scopes(run.scopes)
        return run

    def links_of(self, run: RunView) -> list[JsonObject]:
        """For a client that shows no forms."""
        asks = asks_of(run) if self.can_open_links else []
        return [{"message": ask.question.text, "url": f"{self._public_url}/auth/approvals/{ask.id}"} for ask in asks]

    async def take_response(self, run_id: str, question_id: str, response: JsonObject) -> None:
        """An older client's response to a request on its call's stream. Raises a Refusal unless it counts."""
        # The client does not send it again, so a short outage would leave the call waiting for nothing.
        gives_up_at = time.monotonic() + _OUTAGE_SECONDS
        while time.monotonic() < gives_up_at:
            with suppress(Unavailable):
                return await self._record_response(run_id, question_id, response)
            await asyncio.sleep(RETRY_SECONDS)
        raise Refusal(503, "Toolrail's database cannot be reached. Send the answer again.", {"Retry-After": "5"})

    async def _record_response(self, run_id: str, question_id: str, response: JsonObject) -> None:
        run = await self.find(run_id, kind=None)
        ask = next((each for each in asks_of(run) if each.id == question_id), None) if run else None
        if ask is None:
            raise _not_open()
        # The stream may be on another replica, which learns of nothing but the run. So a fault ends the step.
        if isinstance(error := response.get("error"), dict):
            cause = shorten(str(error.get("message", "")))
            answer = Answer("undecidable", comment=f"The client could not show the question: {cause}")
        else:
            try:
                answer = answer_in(response.get("result"), ask)
            except ValueError as fault:
                answer = Answer("undecidable", comment=str(fault))
        try:
            await self.store.answer(run_id, self.owner, question_id, answer)
        except Refused:
            raise _not_open() from None


def _owner_id(caller: Caller) -> str:
    """A calling pipeline acts for many people with one credential, and a run may use its person's linked accounts."""
    own = f"test {caller.id}" if caller.is_test else caller.id
    if caller.outer_person and not own.startswith(PERSON_PREFIX):
        return f"for {caller.outer_person.subject} {own}"
    return own


def _not_open() -> Refusal:
    return Refusal(400, "That question is not open, so the answer was not used.", reason="not_open")
