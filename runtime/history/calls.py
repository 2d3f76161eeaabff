"""Turns a call, finished or not, into its entry."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from runtime.access.caller import Caller
from runtime.document.kinds import qualified_name
from runtime.engine.call import Call
from runtime.engine.plan import FlowPlans, StepPlan
from runtime.history.details import milliseconds, stored_detail_of
from runtime.history.entry import LABEL_LENGTH, Entry, Origin, Status, label, labels_of, words_of
from runtime.history.later_credentials import may_sign_in_with_earlier_data

logger = logging.getLogger(__name__)


def entry_of(
    call: Call, origin: Origin, caller: Caller, stale_at: float | None = None, with_payloads: bool = True
) -> Entry:
    """With `stale_at`, the entry is provisional. Without it, a call that has not replied was interrupted."""
    try:
        return _entry(call, origin, caller, stale_at, with_payloads)
    except (TypeError, ValueError, RecursionError) as error:
        # A step from another package can return what is not JSON. The call is still recorded.
        logger.error("The payloads of run %s are not JSON (%s).", call.trace.id, type(error).__name__)
        return _entry(call, origin, caller, stale_at, with_payloads=False)


def unfinished_entry_of(call: Call, origin: Origin, caller: Caller, status: Status) -> Entry:
    """For a durable run, which outlives its process and so never goes stale."""
    entry = entry_of(call, origin, caller, stale_at=math.inf)
    return replace(entry, status=status, code="", duration_ms=None, stale_at=None)


def _entry(call: Call, origin: Origin, caller: Caller, stale_at: float | None, with_payloads: bool) -> Entry:
    # Read first: the call goes on in another thread. A suspended call's task is done, and it has steps to come.
    is_done, reply, failure = call.task.done() and not stale_at, call.reply, call.failure
    trace, masker = call.trace, call.trace.masker
    status: Status = "running" if stale_at else "interrupted"
    if reply:
        status = "cancelled" if call.was_cancelled else "error" if reply.is_error else "ok"
    # Until a call ends, a step may yet declare a value sensitive, or use it as a token, that an earlier one has shown.
    to_come = [] if is_done else _steps_within_reach(call)
    with_payloads &= call.pipeline.trigger.record_payloads and not any(step.sensitive for step in to_come)
    with_payloads &= call.has_hidden_arguments
    may_fetch_token = any(map(may_sign_in_with_earlier_data, to_come))

    tool = qualified_name(call.operation.kind, call.operation.name or label(call.name, masker))[:LABEL_LENGTH]
    code = label(failure.code, masker) if failure and status in ("error", "cancelled") else ""
    detail, text = stored_detail_of(call, caller, with_payloads, with_steps_payloads=not may_fetch_token)
    labels, who = labels_of(origin, masker.base), label(caller.subject, masker.base)
    answered = [block.get("text") for block in (detail.get("reply") or {}).get("content", ())]
    named = (tool, who, label(caller.consumer or "", masker.base), labels["client"], labels["address"], code)
    return Entry(
        id=trace.id,
        **labels,
        caller=who,
        tool=tool,
        is_tool=bool(call.operation.name),
        status=status,
        code=code,
        started_at=trace.started_at,
        duration_ms=milliseconds(trace.started_at, call.replied_at) if reply and call.replied_at else None,
        detail=text,
        words=words_of((*named, detail.get("askedFor", "")), detail.get("arguments"), answered),
        tally=0 if stale_at or caller.is_test else 1,
        stale_at=stale_at,
    )


def _steps_within_reach(call: Call) -> list[StepPlan]:
    blocks = (call.operation.block, *call.pipeline.subflows.values())
    return [step for each in blocks for step in _steps_in(each.flows)]


def _steps_in(flows: FlowPlans) -> Iterator[StepPlan]:
    for step in chain(*flows.values()):
        yield step
        yield from _steps_in(step.flows)
