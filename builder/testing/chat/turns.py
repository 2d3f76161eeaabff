"""One message and its answer. It runs as a flow of ordinary steps: connect to each server, then Agent."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync
from django.db import transaction

from builder.edits import EditRefused
from builder.models import ChatModel, Conversation
from builder.pipelines.status import Status
from builder.testing.callers import made_up_caller
from builder.testing.chat.questions import ChatAttendant
from builder.testing.excerpts import excerpt_of
from builder.testing.following import environment_for, follow
from runtime.access.caller import Caller
from runtime.document.blocks import Names
from runtime.document.jsontext import JsonObject, compact_json, encodable, load_json
from runtime.document.problems import errors_in, shorten
from runtime.engine.call import Call
from runtime.engine.operation import Operation
from runtime.engine.pausable_call import PausableCall
from runtime.engine.run_environment import RunEnvironment
from runtime.history.details import detail_of
from runtime.history.entry import Origin
from runtime.operations.excerpts import bare_flow
from runtime.outbound.mcp.addresses import slug_in_path
from runtime.steps.agent_loop import FEWER_TOOLS, MORE_TIME, MORE_TOKENS
from runtime.store import notices

CHAT_GATEWAY = "chat"
LONGEST_MESSAGE = 20_000
_TIMEOUT_MS = 300_000
_MOST_TURNS = 50
_MOST_CHARACTERS = 2_000_000
# In place of advice on the Agent step's settings, which Chat does not have.
_ADVICE = {
    FEWER_TOOLS: "Remove a server from the conversation, or choose another provider's model.",
    MORE_TIME: "Check its server, or choose a faster model.",
    MORE_TOKENS: "Ask for less at a time.",
}


def say(conversation: Conversation, message: str, ticket: str = "") -> JsonObject:
    """Returns the new turn. One that failed or was stopped is kept too, but the model is not reminded of it."""
    model, message = conversation.model, message.replace("\r\n", "\n").strip()
    if model is None:
        raise EditRefused("Choose a model first.")
    if not 0 < len(message) <= LONGEST_MESSAGE:
        raise EditRefused(f"A message has 1 to {LONGEST_MESSAGE:,} characters.")
    history = [
        {"role": role, "content": turn[key]}
        for turn in load_json(conversation.turns)
        if turn["text"]
        for role, key in (("user", "message"), ("assistant", "text"))
    ]
    # As arguments, so that nothing that was typed is read as an expression.
    arguments = {"message": message, "model": model.model, "baseUrl": model.base_url, "history": history}
    project = conversation.pipeline.project
    claims, trigger = load_json(conversation.claims), Status(conversation.pipeline).live_trigger
    caller = made_up_caller(project, trigger, claims) if trigger else Caller(claims=claims, is_test=True)
    caller = replace(caller, tester=conversation.user.subject)
    origin = Origin(project.pk, conversation.pipeline.slug, 0, CHAT_GATEWAY, "", f"Chat by {conversation.user}", "")
    operation, attendant = _operation(conversation, model), ChatAttendant(conversation, ticket)
    # With no ticket there is no page, so nobody could answer.
    present = attendant if ticket else None
    environment = environment_for(project.pk, caller, stand_ins={origin.slug: caller}, attendant=present)
    try:
        call = async_to_sync(_run)(operation, arguments, environment, origin, conversation.user_id, ticket, attendant)
    finally:
        attendant.clean_up()
    turn = _turn_of(call, caller, message) | {"questions": call.trace.masker.value(attendant.answered)}
    _remember(conversation, turn)
    if call.was_cancelled:
        async_to_sync(notices.tell_person)(conversation.user_id, origin.slug, {"progress": {"chatStopped": True}})
    return turn


def _operation(conversation: Conversation, model: ChatModel) -> Operation:
    slug, trigger = conversation.pipeline.slug, Status(conversation.pipeline).live_trigger
    if trigger is None:
        raise EditRefused("The agent uses the live release, and there is none yet. Press Save first.")
    taken = {"agent"}
    steps = []
    for server in [{"url": f"/mcp/{slug}"}, *load_json(conversation.servers)]:
        host = server.get("connection") or urlsplit(server["url"]).hostname or ""
        name = Names(taken).new(slug_in_path(server["url"]) or (host if host[:1].isalpha() else "server"))
        taken.add(name)
        settings = {"url": server["url"], "headers": _headers(server)}
        settings |= {"connection": server["connection"]} if server.get("connection") else {}
        steps.append({"type": "connectMcpServer", "name": name, "with": settings, "continueOnError": True})
    agent = {key: f"{{{{ args.{key} }}}}" for key in ("model", "baseUrl", "history")}
    agent |= {"provider": model.provider, "prompt": "{{ args.message }}"}
    if model.connection:
        agent["connection"] = model.connection
    if model.secret:
        agent["apiKey"] = f"{{{{ secrets.{model.secret} }}}}"
    steps.append({"type": "agent", "name": "agent", "with": agent})
    own = {"timeoutMs": _TIMEOUT_MS, "recordPayloads": trigger.record_payloads}
    excerpt = excerpt_of(conversation.pipeline.project, {"slug": slug, "trigger": own}, bare_flow("chat", steps))
    for problem in errors_in(excerpt.compiled.problems):
        raise EditRefused(f"{steps[int(problem.path[1])]['name']}: {problem.message}")
    return excerpt.operation()


def _headers(server: JsonObject) -> list[JsonObject]:
    if not server.get("secret"):
        return []
    value = f"secrets.{server['secret']}"
    if server["header"].lower() == "authorization":
        value = f"{value}.contains(' ') ? {value} : 'Bearer ' + {value}"
    return [{"key": f"'{server['header']}'", "value": value}]


async def _run(
    operation: Operation,
    arguments: JsonObject,
    environment: RunEnvironment,
    origin: Origin,
    user_id: int,
    ticket: str,
    attendant: ChatAttendant,
) -> Call:
    call = attendant.call = PausableCall(operation, operation.name, arguments, environment)

    def progress() -> JsonObject:
        under_way = [each for record in call.trace.steps for each in record.outgoing if not each.finished_at]
        names, note = [each.name for each in under_way], shorten(call.trace.masker.text(attendant.task_note), 300)
        return {"waitingFor": call.trace.masker.value(names), "note": note, "questions": attendant.open_ids}

    try:
        await follow(call, origin, environment.caller, user_id, ticket, progress)
    except asyncio.CancelledError:
        # Its tool calls were real, and whoever did not see them would ask for them again.
        await call.task
    return call


def _turn_of(call: Call, caller: Caller, message: str) -> JsonObject:
    detail, masker = detail_of(call, caller, with_payloads=True), call.trace.masker
    calls = [each for step in detail["steps"] for each in step.get("calls", [])]
    unconnected = [step for step in detail["steps"] if step["status"] == "failed" and step["name"] != "agent"]
    answer = call.reply.structured if call.reply else None
    return {
        "runId": call.trace.id,
        "message": masker.text(message),
        "text": masker.text(answer["text"]) if answer else "",
        "error": masker.message(_error_of(call)) or None,
        "warnings": [f"Going on without {step['name']}. {step['error'].get('message')}" for step in unconnected]
        + [line["text"] for line in detail["logs"]],
        "toolCalls": [each for each in calls if each["kind"] == "tool"],
        "tokens": sum(
            each["usage"]["inputTokens"] + each["usage"]["outputTokens"] for each in calls if "usage" in each
        ),
    }


def _error_of(call: Call) -> str:
    if call.was_cancelled or call.failure is None:
        return "Stopped." if call.was_cancelled else ""
    message = str(call.failure)
    for for_a_step, for_chat in _ADVICE.items():
        message = message.replace(for_a_step, for_chat)
    with suppress(LookupError, TypeError):
        said = call.failure.details["body"]["error"]
        reason = call.trace.masker.text(str(said if isinstance(said, str) else said["message"]))
        return f"{message} It said: {shorten(reason, 500)}"
    return message


@transaction.atomic
def _remember(conversation: Conversation, turn: JsonObject) -> None:
    # Read again, since another tab may have added a turn while the model was answering.
    stored = Conversation.objects.select_for_update().filter(pk=conversation.pk)
    turns = [*load_json(stored.values_list("turns", flat=True).first() or "[]"), turn][-_MOST_TURNS:]
    while len(text := compact_json(turns)) > _MOST_CHARACTERS and len(turns) > 1:
        del turns[0]
    conversation.turns = encodable(text)
    stored.update(turns=conversation.turns)
