"""Turns a call, finished or not, into its entry."""

import time
from collections.abc import Iterable
from itertools import chain

from runtime.access.caller import Caller
from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.engine.call import Call
from runtime.engine.expressions.values import ABSENT
from runtime.engine.plan import FlowPlans
from runtime.engine.trace import StepRecord, Trace
from runtime.history.entry import Entry, Origin, Status, detail_text, label, labels_of, words_of
from runtime.history.payloads import Payloads, size_of
from runtime.steps.base import StepError

# The shares of a run's room. The steps' payloads get what is left.
_LOGS_BYTES = limits.RUN_BYTES // 6
_OUTLINES_BYTES = limits.RUN_BYTES // 2
_SPARE_BYTES = 1024
_CUT_MARK_BYTES = len(',"cut":["error","output","input","settings"]')


def entry_of(
    call: Call, origin: Origin, caller: Caller, stale_at: float | None = None, with_payloads: bool = True
) -> Entry:
    """With `stale_at`, the entry is provisional. Without it, a call that has not replied was interrupted."""
    # Read first: the call goes on in another thread.
    is_done, reply, failure = call.task.done(), call.reply, call.failure
    trace, masker = call.trace, call.trace.masker
    status: Status = "running" if stale_at else "interrupted"
    if reply:
        status = "cancelled" if call.was_cancelled else "error" if reply.is_error else "ok"
    # Until a call ends, a step may yet declare a value sensitive that an earlier one has shown.
    with_payloads &= call.pipeline.trigger.record_payloads and (is_done or not _may_hide_more(call))

    tool = call.tool.definition.name if call.tool else label(call.name, masker)
    code = label(failure.code, masker) if failure and status in ("error", "cancelled") else ""
    notes = [masker.message(note)[:500] for note in trace.notes] if with_payloads else []
    detail: JsonObject = {"payloads": with_payloads, "notes": notes}
    if call.tool and call.name != tool:
        detail["askedFor"] = call.name
    payloads = Payloads(masker, trace.short_secrets, limits.RUN_BYTES - size_of(detail) - _SPARE_BYTES)
    payloads.put(detail, "credentials", credentials_of(caller, with_payloads))
    if failure and code:
        payloads.put(detail, "error", _error(failure, trace, with_payloads))
    if with_payloads:
        payloads.put(detail, "arguments", call.arguments)
        if reply and not call.was_cancelled:
            payloads.put(detail, "reply", reply.as_json())
        detail |= _logs(trace, payloads)
    detail |= _steps(trace, payloads, with_payloads)

    labels, who = labels_of(origin, masker), label(caller.subject, masker)
    answered = [block.get("text") for block in (detail.get("reply") or {}).get("content", ())]
    named = (tool, who, label(caller.consumer or "", masker), labels["client"], labels["address"], code)
    return Entry(
        id=trace.id,
        **labels,
        caller=who,
        tool=tool,
        is_tool=call.tool is not None,
        status=status,
        code=code,
        started_at=trace.started_at,
        duration_ms=_milliseconds(trace.started_at, call.replied_at) if reply and call.replied_at else None,
        detail=detail_text(detail),
        words=words_of(named, detail.get("arguments"), answered),
        tally=0 if stale_at else 1,
        stale_at=stale_at,
    )


def credentials_of(caller: Caller, with_claims: bool) -> JsonObject:
    scopes = None if caller.scopes is None else sorted(caller.scopes)
    return {"key": caller.consumer, "scopes": scopes, **({"claims": caller.claims} if with_claims else {})}


def _may_hide_more(call: Call) -> bool:
    block = call.tool.block if call.tool else call.pipeline.default_route
    return any(_has_sensitive_step(each.flows) for each in (block, *call.pipeline.subflows.values()))


def _has_sensitive_step(flows: FlowPlans) -> bool:
    return any(step.sensitive or _has_sensitive_step(step.flows) for step in chain(*flows.values()))


def _milliseconds(start: float, end: float) -> float:
    return round(max(0, end - start) * 1000, 3)


def _error(error: StepError, trace: Trace, with_payloads: bool) -> JsonObject:
    described: JsonObject = {"code": label(error.code, trace.masker), "step": error.step}
    if with_payloads:
        described["message"] = trace.masker.message(error.message[: 2 * limits.PAYLOAD_BYTES])
        if error.details:
            described["details"] = error.details
    return described


def _logs(trace: Trace, payloads: Payloads) -> JsonObject:
    lines, kept, used = list(trace.logs), list[JsonObject](), 0
    for line in lines:
        # Masked again, for what the run has learned to hide since.
        text, at = trace.masker.message(line.text), _milliseconds(trace.started_at, line.at)
        described = {"atMs": at, "level": line.level, "step": line.step, "text": text}
        if used + (size := size_of(described) + 1) > _LOGS_BYTES:
            break
        kept.append(described)
        used += size
    payloads.room -= used
    return {"logs": kept, "logsDropped": trace.logs_dropped + len(lines) - len(kept)}


def _steps(trace: Trace, payloads: Payloads, with_payloads: bool) -> JsonObject:
    records, now = list(trace.steps), time.time()
    outlines: dict[StepRecord, JsonObject] = {}
    used = 0
    for record in _by_importance(records):
        outline = _outline(record, trace.started_at, now)
        if (used := used + size_of(outline) + _CUT_MARK_BYTES + len(',"parent":0000,')) > _OUTLINES_BYTES:
            break
        outlines[record] = outline
    payloads.room -= used

    for record, outline in outlines.items():
        if record.error:
            payloads.put(outline, "error", _error(record.error, trace, with_payloads))
        if with_payloads and record.status != "skipped":
            if record.output is not ABSENT:
                payloads.put(outline, "output", record.output)
            payloads.put(outline, "input", record.input)
            if record.settings and not record.step.type.only_passes_values:
                payloads.put(outline, "settings", record.settings)

    positions = {record: position for position, record in enumerate(each for each in records if each in outlines)}
    for record in positions:
        outlines[record]["parent"] = positions[record.container] if record.container else None
    dropped = trace.steps_dropped + len(records) - len(positions)
    return {"steps": [outlines[record] for record in positions], "stepsDropped": dropped}


def _by_importance(records: list[StepRecord]) -> Iterable[StepRecord]:
    """The latest failures, then each step's first turn, then the rest. A container comes before its steps."""
    failures = [record for record in records if record.status == "failed"][-50:]
    first_turns = {id(record.step): record for record in reversed(records)}
    ordered: dict[StepRecord, None] = {}

    def add(record: StepRecord) -> None:
        if record not in ordered:
            if record.container:
                add(record.container)
            ordered[record] = None

    for record in chain(reversed(failures), reversed(first_turns.values()), records):
        add(record)
    return ordered


def _outline(record: StepRecord, run_started_at: float, now: float) -> JsonObject:
    step = record.step
    return {
        "name": step.name,
        "type": step.type.type,
        "block": step.block,
        "number": step.number,
        "flow": step.flow,
        "turn": record.turn,
        "status": record.status,
        "startMs": _milliseconds(run_started_at, record.started_at),
        "durationMs": _milliseconds(record.started_at, record.finished_at or now),
    }
