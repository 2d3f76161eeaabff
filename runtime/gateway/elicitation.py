"""An Ask on the wire: MCP's elicitation, and the `requestState` that ties an answer to its run."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import mcp_types as types
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from mcp.server.request_state import AESGCMRequestStateCodec, InvalidRequestState

from runtime.document.blocks import ON_PROCESS
from runtime.document.jsontext import Json, JsonObject, compact_json, load_json, sorted_json
from runtime.document.question_forms import answered_fields
from runtime.durable.runs import RunView
from runtime.engine.operation import Operation
from runtime.engine.questions import OpenQuestion
from runtime.gateway.refusals import Refusal
from runtime.steps.waiting import Answer

_ID_PREFIX = "ask:"


def asks_of(run: RunView) -> list[OpenQuestion]:
    return [each for each in run.questions if each.question.kind == "ask"]


def elicitation(ask: OpenQuestion, fault: str = "") -> JsonObject:
    """Without `mode`, which 2025-06-18 does not know and which later revisions take to be a form."""
    message = f"{ask.question.text}\n\n{fault}" if fault else ask.question.text
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": ask.question.schema}}


def answer_in(response: Json, ask: OpenQuestion) -> Answer:
    """Raises ValueError for a response that is malformed, or does not fit the form."""
    action = response.get("action") if isinstance(response, dict) else None
    if action == "accept":
        return Answer("accepted", answered_fields(ask.question.schema, response.get("content")))
    if action in ("decline", "cancel"):
        return Answer("declined")
    raise ValueError("The answer's action must be accept, decline or cancel.")


def fixed_opening_form(operation: Operation) -> str | None:
    """The name of the flow's first step, if that is an Ask with a required field and no placeholder.

    A client can know such a question before it is put. Any other may say something new, or is a confirmation.
    """
    first = next((step for step in operation.block.flows.get(ON_PROCESS, ()) if not step.disabled), None)
    if first is None or first.type.type != "ask" or "{{" in compact_json(first.written):
        return None
    return first.name if (first.written.get("schema") or {}).get("required") else None


def request_id_for(run: RunView, ask: OpenQuestion) -> str:
    """For a request on an older client's stream. Its response may reach any replica, so the id says where it goes."""
    return f"{_ID_PREFIX}{run.id}:{ask.id}"


def question_answered_by(message: JsonObject) -> tuple[str, str] | None:
    """The ids of the run and the question, if the message is the response to such a request."""
    if "method" in message or not isinstance(sent := message.get("id"), str) or not sent.startswith(_ID_PREFIX):
        return None
    run_id, _, question_id = sent.removeprefix(_ID_PREFIX).partition(":")
    return run_id, question_id


@dataclass(frozen=True)
class RequestState:
    run_id: str
    question_ids: dict[str, str]  # of those that were put, by their keys


class StateSeal:
    """Seals a state for one caller's request, so that it opens only when the same caller repeats that request.

    A state needs no expiry: it is of use only while its questions are open.
    """

    def __init__(self, signing_key: EllipticCurvePrivateKey, request: Json) -> None:
        self._codec = _codec(signing_key.private_numbers().private_value)
        self._binding = hashlib.sha256(sorted_json(request).encode(errors="replace")).hexdigest()

    def sealed(self, state: RequestState) -> str:
        return self._codec.seal(compact_json([self._binding, state.run_id, state.question_ids]).encode())

    def opened(self, sealed: str) -> RequestState:
        try:
            binding, run_id, question_ids = load_json(self._codec.unseal(sealed))
        except InvalidRequestState:
            raise invalid_state() from None
        if binding != self._binding:
            raise invalid_state()
        return RequestState(run_id, question_ids)


def invalid_state() -> Refusal:
    """In the words of the SDK's server, which clients may look for."""
    reason, message = "invalid_request_state", "Invalid or expired requestState"
    return Refusal(200, message, code=types.INVALID_PARAMS, reason=reason, data={"reason": reason})


@lru_cache(2)
def _codec(secret: int) -> AESGCMRequestStateCodec:
    """Every replica has the signing key, and a new TOOLRAIL_SECRET_KEY keeps it. The SDK derives its own key."""
    return AESGCMRequestStateCodec([secret.to_bytes(32)])
