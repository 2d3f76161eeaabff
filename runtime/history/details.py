"""What a call did: its arguments, steps, logs and reply, masked and within their room."""

import time
from collections.abc import Iterable
from itertools import chain, islice
from urllib.parse import quote

from runtime.access.caller import Caller
from runtime.document import limits
from runtime.document.decimal_paths import decimal_paths, with_decimals
from runtime.document.jsontext import Json, JsonObject, encodable
from runtime.engine.call import Call
from runtime.engine.masking.masker import MASK
from runtime.engine.trace import StepRecord, Trace
from runtime.expressions.values import ABSENT
from runtime.history.entry import detail_text, label
from runtime.history.payloads import AsTheyAre, Payloads, size_of
from runtime.steps.base import Outgoing, StepError

_SPARE_BYTES = 1024
_FEW = 16  # steps and lines of log
_CUT_MARK_BYTES = len(',"cut":["error","output","input","settings","outputDecimals","inputDecimals"]')
# As JSON a decimal is text like any other, so a step also says where its decimals are.
_DECIMALS = {"output": "outputDecimals", "input": "inputDecimals"}
# The shares of a run's room. The steps' payloads get what is left.
_LOGS_SHARE = 1 / 6
_OUTLINES_SHARE = 1 / 2


def detail_of(
    call: Call, caller: Caller, with_payloads: bool, scale: int = 1, with_steps_payloads: bool = True
) -> JsonObject:
    """`scale` multiplies history's limits."""
    trace, room = call.trace, scale * limits.RUN_BYTES
    trace.hide_credentials()
    # Who called was verified, and no value that the caller sends may hide it.
    detail = _heading(call, caller, with_payloads, Payloads(trace.masker.base))
    left = room - size_of(detail) - _SPARE_BYTES
    payloads = Payloads(trace.masker, trace.masks.too_short, left, scale * limits.PAYLOAD_BYTES)
    return _filled(detail, call, payloads, room, with_payloads, with_steps_payloads)


def stored_detail_of(
    call: Call, caller: Caller, with_payloads: bool, with_steps_payloads: bool
) -> tuple[JsonObject, str]:
    """What `detail_of` gives, and its text."""
    trace = call.trace
    if len(trace.steps) + len(trace.logs) <= _FEW and not trace.masks.too_short:
        unchecked = AsTheyAre(trace.masker)
        heading = _heading(call, caller, with_payloads, unchecked)
        detail = _filled(heading, call, unchecked, limits.RUN_BYTES, with_payloads, with_steps_payloads)
        if text := unchecked.text_if_harmless(detail):
            return detail, encodable(text)
    detail = detail_of(call, caller, with_payloads, with_steps_payloads=with_steps_payloads)
    return detail, detail_text(detail)


def with_decimals_restored(detail: JsonObject) -> JsonObject:
    """For a detail that has been read from its text. Changes it in place."""
    for step in detail.get("steps", ()):
        for key, paths_key in _DECIMALS.items():
            if key in step and paths_key in step:
                step[key] = with_decimals(step[key], step[paths_key])
    return detail


def _heading(call: Call, caller: Caller, with_payloads: bool, payloads: Payloads) -> JsonObject:
    notes = [call.trace.masker.message(note)[:500] for note in call.trace.notes] if with_payloads else []
    detail: JsonObject = {"payloads": with_payloads, "notes": notes}
    if call.operation.kind == "tool" and call.operation.name not in ("", call.name):
        detail["askedFor"] = call.name
    payloads.put(detail, "credentials", credentials_of(caller, with_payloads))
    return detail


def _filled(
    detail: JsonObject, call: Call, payloads: Payloads, room: int, with_payloads: bool, with_steps_payloads: bool
) -> JsonObject:
    trace, reply = call.trace, call.reply
    if call.failure and reply and reply.is_error:
        payloads.put(detail, "error", _error(call.failure, trace, with_payloads))
    if with_payloads:
        payloads.put(detail, "arguments", call.arguments)
        if call.operation.kind == "resource" and isinstance(arguments := detail.get("arguments"), dict):
            # A URI holds the arguments, so it is written anew from those that were kept, with the same parts hidden.
            payloads.put(detail, "askedFor", call.operation.name_for(arguments).replace(quote(MASK), MASK))
        if reply and not call.was_cancelled:
            payloads.put(detail, "reply", received := reply.as_json())
            if _hides_more(detail.get("reply"), received):
                detail["replyHidesMore"] = True
        if with_steps_payloads:
            detail |= _logs(trace, payloads, room * _LOGS_SHARE)
        else:
            detail["stepValuesWithheld"] = True
    return detail | _steps(trace, payloads, room * _OUTLINES_SHARE, with_payloads and with_steps_payloads)


def _hides_more(kept: Json, received: Json) -> bool:
    """Whether history has masked anything that the client got. `kept` may have been cut."""
    if kept is received:
        return False
    if isinstance(kept, dict) and isinstance(received, dict):
        kept, received = [*chain(*kept.items())], [*chain(*islice(received.items(), len(kept)))]
    if isinstance(kept, list) and isinstance(received, list):
        return any(map(_hides_more, kept, received))
    return isinstance(kept, str) and MASK in kept and not str(received).startswith(kept.removesuffix("…"))


def credentials_of(caller: Caller, with_claims: bool) -> JsonObject:
    scopes = None if caller.scopes is None else sorted(caller.scopes)
    return {
        "key": caller.consumer,
        "scopes": scopes,
        **({"id": caller.id, "claims": caller.claims} if with_claims else {}),
    }


def milliseconds(start: float, end: float) -> float:
    return round(max(0, end - start) * 1000, 3)


def _error(error: StepError, trace: Trace, with_payloads: bool) -> JsonObject:
    described: JsonObject = {"code": label(error.code, trace.masker), "step": error.step}
    if with_payloads:
        described["message"] = trace.masker.message(error.message[: 2 * limits.PAYLOAD_BYTES])
        if error.details:
            described["details"] = error.details
    return described


def _logs(trace: Trace, payloads: Payloads, room: float) -> JsonObject:
    lines, kept, used = list(trace.logs), list[JsonObject](), 0
    for line in lines:
        # Masked again, for what the run has learned to hide since.
        text, at = trace.masker.message(line.text), milliseconds(trace.started_at, line.at)
        described = {"atMs": at, "level": line.level, "step": line.step, "text": text}
        if used + (size := payloads.size_of(described) + 1) > room:
            break
        kept.append(described)
        used += size
    payloads.room -= used
    return {"logs": kept, "logsDropped": trace.logs_dropped + len(lines) - len(kept)}


def _steps(trace: Trace, payloads: Payloads, room: float, with_payloads: bool) -> JsonObject:
    records, now = list(trace.steps), time.time()
    outlines: dict[StepRecord, JsonObject] = {}
    used = 0
    for record in _by_importance(records) if len(records) > 1 else records:
        outline = _outline(record, trace.started_at, now)
        if (used := used + payloads.size_of(outline) + _CUT_MARK_BYTES + len(',"parent":0000,')) > room:
            break
        outlines[record] = outline
    calls: dict[Outgoing, JsonObject] = {}
    calls_dropped = 0
    for record, outline in outlines.items():
        for call in record.outgoing:
            described = _outgoing(call, trace, now)
            if used + (size := payloads.size_of(described) + _CUT_MARK_BYTES + len(',"calls":[]')) > room:
                calls_dropped += 1
            else:
                used += size
                outline.setdefault("calls", []).append(described)
                calls[call] = described
    payloads.room -= used

    for record, outline in outlines.items():
        if record.error:
            payloads.put(outline, "error", _error(record.error, trace, with_payloads))
        if with_payloads and record.status != "skipped":
            if record.output is not ABSENT:
                payloads.put(outline, "output", record.output)
            payloads.put(outline, "input", record.input)
            for key, paths_key in _DECIMALS.items():
                if paths := decimal_paths(outline.get(key)):
                    payloads.put(outline, paths_key, paths)
            if record.settings and not record.step.type.only_passes_values:
                settings = record.settings
                shown = record.step.type.as_recorded(settings) if isinstance(settings, dict) else settings
                payloads.put(outline, "settings", shown)
    for call, described in calls.items():
        if call.error:
            payloads.put(described, "error", _error(call.error, trace, with_payloads))
        if with_payloads:
            payloads.put(described, "input", call.input)
            if call.output is not None:
                payloads.put(described, "output", call.output)

    positions = {record: position for position, record in enumerate(each for each in records if each in outlines)}
    for record in positions:
        outlines[record]["parent"] = positions[record.container] if record.container else None
    dropped = trace.steps_dropped + calls_dropped + len(records) - len(positions)
    return {"steps": [outlines[record] for record in positions], "stepsDropped": dropped}


def _by_importance(records: list[StepRecord]) -> Iterable[StepRecord]:
    """The latest failures, then each step's first turn, then the rest. A container comes before its steps."""
    failures = [record for record in records if record.status == "failed"][-50:]
    first_turns = {id(record.step): record for record in reversed(records)}
    ordered: dict[StepRecord, None] = {}
    for record in chain(reversed(failures), reversed(first_turns.values()), records):
        missing: list[StepRecord] = []
        while record not in ordered:
            missing.append(record)
            if not record.container:
                break
            record = record.container
        ordered |= dict.fromkeys(reversed(missing))
    return ordered


def _outgoing(call: Outgoing, trace: Trace, now: float) -> JsonObject:
    ended = "completed" if call.error is None else "cancelled" if call.error.code == "cancelled" else "failed"
    return {
        "kind": call.kind,
        "name": label(call.name, trace.masker),
        "status": ended if call.finished_at else "running",
        "startMs": milliseconds(trace.started_at, call.started_at),
        "durationMs": milliseconds(call.started_at, call.finished_at or now),
        **({"usage": call.usage} if call.usage else {}),
        **({"runId": call.run_id} if call.run_id else {}),
    }


def _outline(record: StepRecord, run_started_at: float, now: float) -> JsonObject:
    step, ended_at = record.step, record.finished_at or now
    waits = [[milliseconds(run_started_at, at or ended_at) for at in wait] for wait in record.task_waits]
    return {
        "name": step.name,
        "type": step.type.type,
        "block": step.block,
        "number": step.number,
        "flow": step.flow,
        "turn": record.turn,
        "status": record.status,
        **({"pinned": True} if record.pinned else {}),
        **({"runId": record.caused_run} if record.caused_run else {}),
        "startMs": milliseconds(run_started_at, record.started_at),
        "durationMs": milliseconds(record.started_at, ended_at),
        **({"taskWaitsMs": waits} if waits else {}),
    }
