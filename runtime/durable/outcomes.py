"""Steps whose code a replay must not run again: how their outcomes enter the journal, and come back out of it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, cast

from runtime.document.jsontext import Json, JsonObject
from runtime.durable import effects, entries
from runtime.durable.effects import Replay
from runtime.durable.journal import line_of
from runtime.engine.trace import LogLine
from runtime.expressions.values import ABSENT, ExpressionError
from runtime.outbound import writes
from runtime.steps.base import Reply, Responded, Settings, StepError
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.steps.waiting import Suspended, only_replays

if TYPE_CHECKING:
    from runtime.durable.journaled_step import JournaledStep


async def run_once(step: "JournaledStep") -> Json | Reply:
    settings = await step.checked_settings()
    if write := effects.possible_write(step, settings):
        try:
            await announce_write(step, write)
        except asyncio.CancelledError:
            step.entry["writes"] = []  # A Retry around it has seen no write, and must see none on a replay.
            raise
    elif step.plan.type.reaches_outside:
        # The step before it is then on record, and a process that has lost the run goes no further.
        await step.executor.save()
    return await _run_for_real(step, settings)


async def follow_again(step: "JournaledStep") -> Json | Reply:
    """Of a step that has sent its call and kept the task. It only polls from here on, so a crash loses nothing."""
    step.journal.has_replayed(step.address)
    await step.executor.go_live()
    return await _run_for_real(step, await step.checked_settings())


async def _run_for_real(step: "JournaledStep", settings: Settings) -> Json | Reply:
    with writes.watch() as made:
        try:
            output = await _run_in_time(step, settings, made)
        finally:
            step.entry["writes"] = [entries.write_entry(each) for each in made.writes]
    if output is not step.message and not step.plan.type.gives_flows_output:
        is_reply = isinstance(output, Reply)
        value = [output.content, output.structured, output.is_error] if is_reply else output
        step.journal.add(await step.compute(partial(line_of, _output_key(step), value), value))
        step.entry["gives"] = "reply" if is_reply else "output"
    return output


async def _run_in_time(step: "JournaledStep", settings: Settings, made: writes.WriteLog) -> Json | Reply:
    """A background tool with no timeout of its own has 30 days, which a server that hangs must not take."""
    seconds = step.run.operation.step_seconds
    try:
        async with asyncio.timeout(seconds) as limit:
            return await step.plan.type.run(settings, step)
    except TimeoutError:
        if not limit.expired():
            raise
        message = f"The step did not finish within {seconds:.0f} s. To give it longer, set the tool's timeout."
        error = StepError("timeout", message)
        raise (error.with_unknown_outcome() if made.has("unknown") else error) from None


async def announce_write(step: "JournaledStep", write: JsonObject) -> None:
    """If the process dies from here on, neither the step nor a transaction around it is repeated."""
    if (atomic := step.atomic) and "mayWrite" not in atomic.entry:
        atomic.entry["mayWrite"] = effects.UNKNOWN_WRITE
        step.journal.put_step(atomic.address, atomic.entry)
    step.entry["mayWrite"] = write
    step.journal.put_step(step.address, step.entry)
    await step.executor.save()


def record(step: "JournaledStep", has_finished: bool) -> None:
    """Journals how a step ended. One that was cancelled has not finished, and so gets no status."""
    record, entry, executor = step.record, step.entry, step.executor
    entry["end"] = record.finished_at
    if has_finished:
        entry["status"] = record.status
        entry.pop("task", None)
    if has_finished and (error := record.error):
        first = executor.error_addresses.setdefault(error, step.address)
        entry |= {"error": entries.error_entry(error)} if first == step.address else {"errorOf": first}
    elif record.error:
        entry["cancelledBy"] = entries.error_entry(record.error)
    if step.replay is not Replay.COMPUTED:
        entry |= {name: value for name, value in _side_results(step, has_finished).items() if value}
    step.journal.put_step(step.address, entry)
    if step.replay is not Replay.COMPUTED and (step.plan.type.reaches_outside or step.flows):
        executor.start_saving()


def _side_results(step: "JournaledStep", has_finished: bool) -> JsonObject:
    """What the step's code left behind, besides its output."""
    record, sessions, names = step.record, step.outer.sessions, step.plan.type.names_in_flows
    messages = {flow: step.first_messages.get(branch, step.message) for flow, branch in step.last_branches.items()}
    results = {
        "logs": [[line.level, line.text, line.at] for line in step.logs],
        "outgoing": [entries.outgoing_entry(call) for call in record.outgoing],
        "causedRun": record.caused_run,
        "branches": [
            [flow, branch.turn, {name: branch.names[name] for name in names if name in branch.names}]
            for flow, branch in step.last_branches.items()
        ],
        "messages": {flow: message for flow, message in messages.items() if message is not step.message},
        "repeats": {address: count for address, count in step.inner_addresses.items() if count > 1},
    }
    # Only a transaction's last attempt is replayed, so what outlasts an attempt goes in the transaction's entry.
    if has_finished and not step.atomic:
        results["masks"] = _masks_of(step).take_notes()
        results["sql"] = sessions.saved() if sessions and (step.plan.secrets_named or step.flows) else None
    return results


async def restore(step: "JournaledStep") -> Json | Reply:
    """Also of a step that was cancelled, or that a crash cut short while it may have been writing."""
    entry, is_closed = step.entry, only_replays.get()
    with suppress(ExpressionError):
        await step.fill_in_settings()  # for the trace and the masks
    _masks_of(step).restore(entry.get("masks", []))
    if not is_closed or ("writes" not in entry and "mayWrite" in entry):
        entry["writes"] = [entry["mayWrite"]]
    for write in () if step.atomic else entry.get("writes", []):
        entries.restore_write(write)
    for level, text, at in entry.get("logs", []):
        step.run.trace.add_log(LogLine(level, text, step.plan.name, at))
    step.record.outgoing = tuple(map(entries.outgoing_in, entry.get("outgoing", [])))
    step.record.caused_run = entry.get("causedRun")
    output = await _replay_flows(step) if step.replay is Replay.ATOMIC else ABSENT
    if "sql" in entry:
        step.sql_sessions.restore(entry["sql"])

    if not step.had_finished:
        if is_closed:
            raise Suspended
        step.journal.has_replayed(step.address)
        await step.executor.go_live()
        raise effects.cut_short(step.plan.type)
    if entry["status"] == "failed":
        raise error_of(step)
    if isinstance(step.plan.type, ConnectMcpServer):
        await _connect_again(step)
    if step.plan.type.gives_flows_output:
        # A copy from the journal would have lost the masks that go by a value's identity.
        return await step.executor.abandon(has_diverged=True) if output is ABSENT else output
    if "gives" not in entry:
        return step.message
    value = step.journal.earlier[_output_key(step)]
    return Reply(*value) if entry["gives"] == "reply" else value


async def _replay_flows(step: "JournaledStep") -> Json:
    """So that history shows the steps inside, and later steps can read them. Gives the last flow's output, if any."""
    # Where a flow ran several times with no turn to tell them apart, it is the last time that is replayed.
    step.inner_addresses.update({address: count - 1 for address, count in step.entry.get("repeats", {}).items()})
    messages, output, token = step.entry.get("messages", {}), ABSENT, only_replays.set(True)
    try:
        for flow, turn, names in step.entry.get("branches") or [(flow, None, {}) for flow in step.flows]:
            try:
                output = await step.branch(turn, **names).run(flow, messages.get(flow, step.message))
            except (StepError, Suspended):
                output = ABSENT
            except Responded:
                if step.entry.get("status") == "completed" and "responds" in step.entry:
                    raise
    finally:
        only_replays.reset(token)
    return output


async def _connect_again(step: "JournaledStep") -> None:
    """With today's credentials, since a token in its headers may have expired. It sends nothing yet."""
    try:
        settings = await step.fresh_settings()
        await step.plan.type.run(settings.model_copy(update={"discover": "later"}), step)
    except (StepError, ExpressionError) as error:
        step.run.log("warning", f"The server could not be connected again after the wait. {error}", step.plan.name)


def error_of(step: "JournaledStep") -> StepError:
    holder = step.journal.earlier[step.entry["errorOf"]] if "errorOf" in step.entry else step.entry
    return entries.error_in(holder["error"])


def _output_key(step: "JournaledStep") -> str:
    return f"{step.address}#output"


def _masks_of(step: "JournaledStep") -> entries.NotedMasks:
    return cast(entries.NotedMasks, step.run.masks)
