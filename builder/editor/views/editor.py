"""The canvas and the inspector. Each button posts the whole editor, with an action such as `select|@step:4f…`."""

from collections.abc import Callable
from contextlib import suppress
from inspect import signature

from django.core.exceptions import BadRequest
from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST, require_safe
from pydantic import NonNegativeInt, StrictStr, TypeAdapter, ValidationError

from builder.editor.forms.operation_form import CONTENT
from builder.editor.views import (
    applying,
    curl_import,
    inspector,
    mapping,
    saving,
    step_actions,
    targets,
    undoing,
    view_memory,
)
from builder.editor.views.trigger import open_trigger_form
from builder.editor.views.workspace import Notice, SubflowPane, Workspace, version_of
from builder.edits import EditRefused, subflows, tools
from builder.edits.clipboard import copy_step
from builder.edits.lookup import require_block
from builder.pipelines import first_visit
from builder.pipelines.drafts import StaleDraft
from builder.pipelines.parsed import draft_of
from builder.pipelines.permissions import Permission, pipeline_for
from builder.testing.views import saved_tests
from builder.web.access import user_of
from runtime.document.blocks import blocks_of, subflow_key
from runtime.document.jsontext import pretty_json
from runtime.document.problems import InvalidDocument

_OPEN_AT_FIRST = 3
_PATH = TypeAdapter(tuple[StrictStr | NonNegativeInt, ...])


@require_safe
@ensure_csrf_cookie
def page(request: HttpRequest, slug: str) -> HttpResponse:
    workspace = Workspace(request, pipeline_for(user_of(request), slug, Permission.VIEW))
    blocks = [block for block in blocks_of(workspace.document) if block.is_operation or block.kind == "main"]
    selected, open_keys = view_memory.recall(request) or (("", ""), {block.key for block in blocks[:_OPEN_AT_FIRST]})
    workspace.select_step(*selected)
    workspace.open_keys = open_keys & {block.key for block in blocks_of(workspace.document)}
    if first_visit.take(request, slug):
        open_trigger_form(workspace)
    return workspace.render("editor/page.html")


@require_POST
def act(request: HttpRequest, slug: str) -> HttpResponse:
    workspace = Workspace(request, pipeline_for(user_of(request), slug, Permission.VIEW))
    verb, *arguments = request.POST.get("action", "apply").split("|")
    if verb not in _ACTIONS | _FORM_ACTIONS:
        raise BadRequest("Unknown action.")
    try:
        inspector.read_forms(workspace)
        if verb in _FORM_ACTIONS:
            _perform(_FORM_ACTIONS[verb], workspace, arguments)
        elif _removes_open_step(workspace, verb, arguments) or applying.apply_forms(workspace):
            _perform(_ACTIONS[verb], workspace, arguments)
    except BadSignature:
        raise BadRequest("That is not a step's form.") from None
    except StaleDraft as stale:
        workspace.adopt(stale.pipeline)
        text = (
            f"That was not done, because {stale.pipeline.edited_by} changed this draft after you loaded it. "
            "The canvas now shows the latest draft: check it, then try again."
        )
        workspace.refuse(Notice(text), 409)
    except (EditRefused, InvalidDocument) as refusal:
        workspace.refuse(Notice(str(refusal)), 422)
    return workspace.render()


@require_POST
def sync(request: HttpRequest, slug: str) -> HttpResponse:
    """Draws the editor again if someone else has changed the pipeline. It applies nothing that is typed."""
    workspace = Workspace(request, pipeline_for(user_of(request), slug, Permission.VIEW))
    pipeline = workspace.pipeline
    if request.POST.get("version") == version_of(pipeline, etag := pipeline.etag):
        return HttpResponse(status=204)
    if workspace.etag != etag:
        who = "You" if pipeline.edited_by == str(request.user) else pipeline.edited_by
        workspace.news = f"{who} edited this draft{' elsewhere' if who == 'You' else ''}"
    elif pipeline.live and str(pipeline.live_id) not in request.POST.get("version", "").split():
        workspace.news = f"{pipeline.live.created_by} deployed release {pipeline.live.number}"
    inspector.read_forms(workspace)
    form = workspace.step_form
    workspace.reopen_inspector()
    if gap := request.POST.get("gap"):
        with suppress(EditRefused):
            _perform(step_actions.choose_type, workspace, [gap])
    if block_id := request.POST.get("reconnecting"):
        with suppress(EditRefused):
            workspace.reconnecting = targets.block_with_id(workspace.draft, block_id)
    # The toasts that wait in the session are for the page that the user's own request leads to.
    response = workspace.render(messages=())
    same_step = form and workspace.step_form and workspace.step_form.base == form.base
    if workspace.etag != etag and not (same_step or workspace.gap or workspace.subflow or workspace.reconnecting):
        response.headers["Toolrail-Inspector-Stale"] = "true"
    return response


@require_safe
def copy(request: HttpRequest, slug: str) -> HttpResponse:
    draft = draft_of(pipeline_for(user_of(request), slug, Permission.VIEW))
    try:
        block, step = targets.step_with_id(draft, request.GET.get("step", ""))
        clipping = copy_step(draft.document, block.key, step.name)
    except EditRefused as refusal:
        return HttpResponse(str(refusal), "text/plain; charset=utf-8", 409)
    return HttpResponse(pretty_json(clipping), "application/json")


def _perform(action: Callable[..., None], workspace: Workspace, arguments: list[str]) -> None:
    names = targets.resolve(arguments, workspace.draft, workspace.renamed_flows)
    try:
        signature(action).bind(workspace, *names)
    except TypeError:
        raise BadRequest("That action takes other arguments.") from None
    action(workspace, *names)


def _removes_open_step(workspace: Workspace, verb: str, arguments: list[str]) -> bool:
    """Then a mistake in its form must not stand in the way."""
    form = workspace.step_form
    return verb == "remove" and form is not None and arguments == [f"@step:{form.step_id}"] and not form.validate()


def _toggle(workspace: Workspace, block_key: str) -> None:
    workspace.open_keys ^= {block_key}


def _show_block(workspace: Workspace, block_key: str) -> None:
    workspace.open_keys.add(block_key)
    workspace.focus = f"toggle-{block_key}"


def _collapse_all(workspace: Workspace) -> None:
    workspace.close_inspector()
    workspace.open_keys.clear()


def _discard(workspace: Workspace) -> None:
    if workspace.subflow:
        _open_subflow(workspace, targets.block_with_id(workspace.draft, workspace.subflow.id).label)
    else:
        workspace.reopen_inspector()


def _open_subflow(workspace: Workspace, name: str) -> None:
    key = require_block(workspace.document, subflow_key(name)).key
    workspace.close_inspector()
    workspace.subflow, workspace.focus = SubflowPane(workspace.draft.block_id(key), name, name), "subflow_name"
    workspace.open_keys.add(key)


def _open_called_subflow(workspace: Workspace, input_name: str) -> None:
    if not (name := workspace.request.POST.get(input_name)):
        raise EditRefused("Choose a subflow first.")
    _open_subflow(workspace, name)


def _add_subflow(workspace: Workspace) -> None:
    workspace.edit(subflows.add_subflow, "adding a subflow")
    _open_subflow(workspace, list(workspace.document["subflows"])[-1])


def _remove_subflow(workspace: Workspace, name: str) -> None:
    workspace.edit(lambda draft: subflows.remove_subflow(draft, name), f"deleting {name}")
    workspace.close_inspector()


def _choose_target(workspace: Workspace, block_key: str) -> None:
    workspace.close_inspector()
    workspace.reconnecting = require_block(workspace.document, block_key)


def _reconnect(workspace: Workspace, block_key: str) -> None:
    target = workspace.request.POST.get("target", "")
    workspace.edit(lambda draft: tools.reconnect(draft, block_key, target), "reconnecting a block")
    workspace.open_keys.add(target.removeprefix(tools.IN_PLACE_OF))


def _remove_block(workspace: Workspace, block_key: str) -> None:
    workspace.edit(lambda draft: tools.remove_disconnected(draft, block_key), "deleting a block")


def _open_content(workspace: Workspace, block_key: str) -> None:
    open_trigger_form(workspace, block_key, (CONTENT,))


def _go_to_problem(workspace: Workspace, *path_pieces: str) -> None:
    try:
        location = workspace.canvas().locate(_PATH.validate_json("|".join(path_pieces)))
    except ValidationError:
        raise BadRequest("That is not the path of a problem.") from None
    if location.block and location.step:
        workspace.select_step(location.block.key, location.step.name)
        workspace.focus = workspace.step_form.locate(location.rest).name if workspace.step_form else ""
    elif location.block and location.lane:
        step_actions.choose_type(workspace, location.block.key, location.lane, "0")
    elif location.block and location.block.kind == "subflow":
        _open_subflow(workspace, location.block.label)
    elif location.block:
        open_trigger_form(workspace, location.block.key if location.block.is_operation else "", location.rest)
    else:
        open_trigger_form(workspace, "", location.rest[1:])


_ACTIONS: dict[str, Callable[..., None]] = {
    "apply": lambda workspace: None,
    "save": saving.save,
    "deploy": saving.deploy,
    "allow": saving.allow_addresses,
    "allow-and-save": saving.allow_and_save,
    "choose-callers": saving.choose_callers,
    "accept-results": saving.accept_results,
    "keep-names": saving.keep_names,
    "close": Workspace.close_inspector,
    "toggle": _toggle,
    "show-block": _show_block,
    "collapse-all": _collapse_all,
    "select": step_actions.select,
    "show": step_actions.show,
    "open": step_actions.open_form,
    "choose-type": step_actions.choose_type,
    "add": step_actions.add,
    "move": step_actions.move,
    "duplicate": step_actions.duplicate,
    "paste": step_actions.paste,
    "disable": step_actions.disable_or_enable,
    "remove": step_actions.remove,
    "undo": undoing.undo,
    "redo": undoing.redo,
    "choose-target": _choose_target,
    "reconnect": _reconnect,
    "remove-block": _remove_block,
    "add-subflow": _add_subflow,
    "subflow": _open_subflow,
    "called-subflow": _open_called_subflow,
    "trigger": open_trigger_form,
    "content": _open_content,
    "problem": _go_to_problem,
    "import-curl": curl_import.import_command,
    **saved_tests.ACTIONS,
    **mapping.ACTIONS,
}
# These work on the step's form as it stands, without applying it first.
_FORM_ACTIONS: dict[str, Callable[..., None]] = {
    "discard": _discard,
    "settle": applying.settle_conflict,
    "remove-subflow": _remove_subflow,
    "add-row": inspector.add_row,
    "raise-row": inspector.raise_row,
    "remove-row": inspector.remove_row,
    "switch-view": inspector.switch_view,
    "probe": inspector.probe,
    "open-curl": curl_import.open_box,
    "close-curl": curl_import.close_box,
}
