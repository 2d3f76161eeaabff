"""The Chat tab under the canvas."""

from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from builder.edits import EditRefused
from builder.models import ChatModel, Conversation
from builder.pipelines.documentation import as_html
from builder.pipelines.permissions import Permission, pipeline_for
from builder.testing.answers import posted_answer, with_form
from builder.testing.chat import conversations, questions, turns
from builder.testing.chat.setup import ChatModelForm, ServerForm, remove_model
from builder.web.access import user_of
from runtime.document.jsontext import BadJson, load_json, parse_json
from runtime.outbound.transport import denied_addresses
from runtime.store.models import Project


class _BadClaims(EditRefused):
    pass


@require_POST
def panel(request: HttpRequest, slug: str) -> HttpResponse:
    conversation = conversations.conversation_of(
        pipeline_for(user_of(request), slug, Permission.EDIT), user_of(request)
    )
    if request.POST.get("action") in ("questions", "answer"):
        return _questions(request, conversation)
    try:
        with denied_addresses() as denied:
            context = _act(request, conversation)
    except EditRefused as refusal:
        context = {"refusal": str(refusal), "is_of_claims": isinstance(refusal, _BadClaims)}
        return render(request, "dock/chat_refusal.html", context)
    if "form" in context:
        context["secrets"] = conversation.pipeline.project.secret_names()
        return render(request, "dock/chat_dialog.html", context)
    context |= {
        "conversation": conversation,
        "private_addresses": denied,
        "models": conversation.pipeline.project.chat_models.all(),
        "servers": [conversations.label_of(each) for each in conversations.servers_of(conversation)],
        "turns": [turn | {"html": as_html(turn["text"])} for turn in load_json(conversation.turns, parse_constant=str)],
    }
    return render(request, "dock/chat.html", context)


def _questions(request: HttpRequest, conversation: Conversation) -> HttpResponse:
    """Those of the turn under way that are open after any answer that was posted."""
    posted, ticket, still_open = request.POST, request.POST.get("ticket", "")[:64], []
    for question in questions.open_questions(conversation, ticket):
        is_meant = question["id"] == posted.get("question")
        if is_meant and (answer := posted_answer(question, posted, user_of(request).username)):
            questions.give_answer(conversation, ticket, question["id"], answer)
        else:
            still_open.append(with_form(question, posted))
    return render(request, "dock/chat_questions.html", {"questions": still_open})


def _act(request: HttpRequest, conversation: Conversation) -> dict[str, Any]:
    """Returns the dialog's form, while that is to be shown."""
    posted, actor, servers = request.POST, str(request.user), conversations.servers_of(conversation)
    project = conversation.pipeline.project
    match posted.get("action", "open"):
        case "open":
            pass
        case "say":
            if "claims" in posted:
                _set_claims(conversation, posted["claims"])
            turns.say(conversation, posted.get("message", ""), posted.get("ticket", "")[:64])
        case "start-again":
            conversations.start_again(conversation)
        case "choose-model":
            conversations.choose_model(conversation, _model_in(request, project))
        case "set-claims":
            _set_claims(conversation, posted.get("claims", ""))
        case "new-model":
            return {"form": ChatModelForm(project), "noun": "model"}
        case "add-model":
            if not (model := ChatModelForm(project, posted)).is_valid():
                return {"form": model, "noun": "model"}
            conversations.choose_model(conversation, model.add(actor))
        case "edit-model":
            return {"form": ChatModelForm(project, instance=_model_in(request, project)), "noun": "model"}
        case "change-model":
            if not (model := ChatModelForm(project, posted, instance=_model_in(request, project))).is_valid():
                return {"form": model, "noun": "model"}
            model.change(actor)
            conversations.choose_model(conversation, model.instance)
        case "remove-model":
            remove_model(_model_in(request, project), actor)
            conversation.model = project.chat_models.first()
        case "new-server":
            return {"form": ServerForm(project), "noun": "server"}
        case "add-server":
            if not (server := ServerForm(project, posted)).is_valid():
                return {"form": server, "noun": "server"}
            conversations.set_servers(conversation, [*servers, server.cleaned_data])
        case "remove-server":
            others = [each for each in servers if conversations.label_of(each) != posted.get("url")]
            conversations.set_servers(conversation, others)
        case _:
            raise BadRequest("Unknown action.")
    return {}


def _set_claims(conversation: Conversation, typed: str) -> None:
    try:
        conversations.set_claims(conversation, parse_json(typed.strip().encode() or b"{}"))
    except (BadJson, EditRefused) as refusal:
        raise _BadClaims(str(refusal)) from None


def _model_in(request: HttpRequest, project: Project) -> ChatModel:
    chosen = request.POST.get("chosen", "")
    if model := next((each for each in project.chat_models.all() if str(each.pk) == chosen), None):
        return model
    raise EditRefused("Somebody has removed that model. Reload the page.")
