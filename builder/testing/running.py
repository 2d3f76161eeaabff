"""Runs one block of a draft in the engine that serves releases, as a caller that the user makes up."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from asgiref.sync import async_to_sync
from mcp_types.version import LATEST_PROTOCOL_VERSION

from builder.edits import EditRefused
from builder.edits.lookup import require_block
from builder.models import User
from builder.pipelines.pins import pins_of
from builder.testing.answers import PreparedAnswers
from builder.testing.callers import made_up_caller
from builder.testing.credentials import ACCEPTED, refusal_of
from builder.testing.draft_call import DraftCall, Reaction, surroundings_for
from builder.testing.excerpts import excerpt_of, trigger_of
from builder.testing.fingerprints import fingerprint_of
from builder.testing.listing import offered_tools
from builder.testing.records import WaitingTrial, keep_trial
from builder.testing.sizes import with_size_noted
from builder.testing.waiting import TrialProgress
from runtime.access.caller import Caller
from runtime.document.blocks import Block, find_block, subflow_key
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import qualified_name
from runtime.engine.call import Call
from runtime.engine.operation import Operation
from runtime.engine.trace import time_text
from runtime.gateway.oauth import lacks_scopes
from runtime.gateway.refusals import Refusal
from runtime.history.details import detail_of, milliseconds
from runtime.operations.excerpts import Excerpt
from runtime.operations.matching import Operations
from runtime.operations.tools import DefaultRoute, unknown_tool
from runtime.outbound.transport import denied_addresses
from runtime.store.models import Pipeline, Project

NOT_WAITING = "That test is no longer waiting: it has gone on elsewhere, been stopped, or waited for over a day."
_ROOM = 4  # times history's, since only the last test of a block is kept


@dataclass(frozen=True)
class TrialRequest:
    block_key: str
    arguments: JsonObject = field(default_factory=dict)
    name: str = ""  # that the default route is asked for
    claims: JsonObject = field(default_factory=dict)
    scopes: frozenset[str] = frozenset()
    consumer: str = ""
    ticket: str = ""  # tells this run's progress from that of another tab's
    pins_shown: frozenset[tuple[str, str]] = frozenset()  # the steps that the user takes to be pinned
    credential: str = ACCEPTED

    @classmethod
    def from_json(cls, kept: JsonObject) -> Self:
        return replace(cls(**kept), scopes=frozenset(kept["scopes"]))

    def as_json(self) -> JsonObject:
        """What a test that waits must remember of it."""
        kept = {name: getattr(self, name) for name in ("block_key", "arguments", "name", "claims", "consumer")}
        return kept | {"scopes": sorted(self.scopes)}

    def caller(self, project: Project, draft: JsonObject) -> Caller:
        trigger = trigger_of(draft)
        scopes = None if trigger.is_open and not self.scopes else self.scopes
        gateway = "internal" if trigger.internal_api and not trigger.external_api else "external"
        return replace(made_up_caller(project, trigger, self.claims, scopes, self.consumer), gateway=gateway)


def usual_scopes(draft: JsonObject, block: Block) -> list[str]:
    """Those of a caller that is just let in. Nobody has any on an open server."""
    return [] if not block.is_operation or trigger_of(draft).is_open else list(block.source.get("scopes", []))


def run_trial(
    pipeline: Pipeline, user: User, request: TrialRequest, prepared: PreparedAnswers | None = None
) -> JsonObject:
    """The record of the run. Unlike the one that is kept, its `reply` is whole and holds any token that it minted."""
    draft = pipeline.document
    excerpt = excerpt_of(pipeline.project, draft, require_block(draft, request.block_key))
    caller = request.caller(pipeline.project, draft)
    operation = excerpt.operation()
    if refusal := _refusal(draft, operation, request, caller):
        return {"steps": [], "logs": [], "notes": [], **refusal}
    pinned = pins_of(pipeline)
    _require_none_reached(draft, excerpt, request.pins_shown - pinned.keys())
    name = operation.name_for(request.arguments) or request.name
    key, surroundings = excerpt.block.key, surroundings_for(pipeline, user, caller)
    call = DraftCall(
        pipeline, user, key, operation, name, request.arguments, caller, pinned, surroundings, request.ticket
    )
    progress = TrialProgress(request.as_json(), fingerprint_of(draft, excerpt.block, pinned))
    return _run_and_keep(call, progress, Reaction(prepared=prepared))


def continue_trial(
    pipeline: Pipeline, user: User, block_key: str, waiting: WaitingTrial, reaction: Reaction, ticket: str = ""
) -> JsonObject:
    """Gives what `run_trial` does."""
    draft, pinned, progress = pipeline.document, pins_of(pipeline), waiting.progress
    block = require_block(draft, block_key)
    # Whoever has pinned or disabled a step since must not see it run.
    if fingerprint_of(draft, block, pinned) != progress.fingerprint:
        raise EditRefused("The draft or a pin has changed since this test began, so it cannot go on. Run it again.")
    request = TrialRequest.from_json(progress.request)
    operation, caller = excerpt_of(pipeline.project, draft, block).operation(), request.caller(pipeline.project, draft)
    name = operation.name_for(request.arguments) or request.name
    surroundings = surroundings_for(pipeline, user, caller)
    if not waiting.take():
        raise EditRefused(NOT_WAITING)
    call = DraftCall(
        pipeline, user, block_key, operation, name, request.arguments, caller, pinned, surroundings, ticket
    )
    return _run_and_keep(call, progress, reaction)


def _run_and_keep(test: DraftCall, progress: TrialProgress, reaction: Reaction) -> JsonObject:
    with denied_addresses() as denied:
        call = async_to_sync(test.run)(progress, reaction)
    record = _record_of(call, test.caller)
    if denied:
        record["deniedAddresses"] = [call.trace.masker.text(address) for address in denied]
    keep = partial(keep_trial, test.pipeline, test.user, test.block_key)
    if call.reply is None:
        keep(record | {"fingerprint": progress.fingerprint}, progress)
        return record | _waiting_for(progress, reaction.prepared)
    sent = _as_sent(call)
    if contents := sent.get("response", {}).get("result", {}).get("contents"):
        record["mimeType"] = call.trace.masker.text(contents[0].get("mimeType", ""))
    # A document or a file is meant to be read whole, and has no fields to leave out.
    is_document = call.operation.kind == "resource" and call.reply.structured is None
    kept = record if is_document else with_size_noted(record, call.reply, call.trace.masker.message)
    keep(kept | {"fingerprint": progress.fingerprint})
    return record | sent | {"cut": [key for key in record.get("cut", []) if key != "reply"]}


def _waiting_for(progress: TrialProgress, prepared: PreparedAnswers | None) -> JsonObject:
    """`missing` says it in words."""
    faults, questions = prepared.faults if prepared else {}, progress.questions
    missing = [f"The step {each['step']} needs an answer. {faults.get(each['id'], '')}".strip() for each in questions]
    if progress.wake_at is not None:
        missing.append(f"The step {progress.sleeper} waits until {time_text(progress.wake_at)}.")
    return {"questions": questions, "missing": missing}


def _as_sent(call: Call) -> JsonObject:
    """A `reply` has one shape for every kind, which is a tool's. The others also have the protocol's `response`."""
    assert call.reply
    operation, sent = call.operation, {"reply": call.reply.as_json()}
    if operation.kind == "tool":
        return sent
    [kind] = (each for each in Operations(call.pipeline).by_method.values() if each.name == operation.kind)
    code = call.failure.code if call.failure else ""
    return sent | {"response": kind.outcome(call.reply, code, LATEST_PROTOCOL_VERSION, operation, call.name)}


def record_of_call(test: DraftCall, prepared: PreparedAnswers) -> JsonObject:
    """Of a real call that nobody watches. It is in history, and is not the person's last test."""
    call = async_to_sync(test.run)(progress := TrialProgress(), Reaction(prepared=prepared))
    if call.reply:
        return _record_of(call, test.caller)
    waiting = _waiting_for(progress, prepared)
    call = async_to_sync(test.run)(progress, Reaction(ends_it=True))
    return _record_of(call, test.caller) | waiting


def _record_of(call: Call, caller: Caller) -> JsonObject:
    ended = "cancelled" if call.was_cancelled else "error" if call.reply and call.reply.is_error else "ok"
    return detail_of(call, caller, with_payloads=True, scale=_ROOM) | {
        "id": call.trace.id,
        "tool": qualified_name(call.operation.kind, call.operation.name or call.trace.masker.text(call.name)),
        "status": ended if call.reply else "waiting",
        "durationMs": milliseconds(call.trace.started_at, call.replied_at or time.time()),
    }


def _require_none_reached(draft: JsonObject, excerpt: Excerpt, unpinned: frozenset[tuple[str, str]]) -> None:
    reached = {excerpt.block.key, *map(subflow_key, excerpt.plan.subflows)}
    for key, name in sorted(unpinned):
        if key in reached and (block := find_block(draft, key)) and block.step(name):
            raise EditRefused(f"{name} is no longer pinned, so nothing was run. Pin it again, or run it for real.")


def _refusal(draft: JsonObject, operation: Operation, request: TrialRequest, caller: Caller) -> JsonObject | None:
    """What the gateway would answer in place of running the flow."""
    if turned_away := refusal_of(request.credential, trigger_of(draft), request.claims):
        return _refused(turned_away)
    if isinstance(operation, DefaultRoute):
        if any(request.name in (tool["name"], *tool.get("aliases", ())) for tool in draft.get("tools", [])):
            raise EditRefused(f"A tool is named {request.name}, so the default route would not run.")
        if not operation.block.on_process:
            error = unknown_tool(request.name, offered_tools(draft, caller))
            return {"status": "error", "reply": {"error": error.model_dump(exclude_none=True)}}
    elif not trigger_of(draft).is_open and not caller.holds(operation.scopes):
        return _refused(lacks_scopes(list(operation.scopes)))
    return None


def _refused(refusal: Refusal) -> JsonObject:
    return {"status": "refused", "httpStatus": refusal.status, "reply": {"error": refusal.body["error"]}}
