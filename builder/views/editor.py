"""The canvas and the inspector. Each button posts the whole editor, with an action such as `select|tool:greet|log`."""

import json
from collections.abc import Callable

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST, require_safe

from builder.edits import EditRefused, steps, subflows, tools
from builder.edits.lookup import require_block, require_step
from builder.pipelines.drafts import StaleDraft
from builder.views import inspector
from builder.views.trigger import open_trigger_form
from builder.views.workspace import Gap, Notice, SubflowPane, Workspace
from runtime.document.blocks import blocks_of, subflow_key
from runtime.document.problems import InvalidDocument

_OPEN_AT_FIRST = 3


@require_safe
@ensure_csrf_cookie
def page(request: HttpRequest, slug: str) -> HttpResponse:
    workspace = Workspace(request, slug)
    blocks = [block for block in blocks_of(workspace.document) if block.kind in ("main", "tool")]
    workspace.open_keys = {block.key for block in blocks[:_OPEN_AT_FIRST]}
    return workspace.render("editor/page.html")


@require_POST
def act(request: HttpRequest, slug: str) -> HttpResponse:
    workspace = Workspace(request, slug)
    verb, *arguments = request.POST.get("action", "apply").split("|")
    if verb not in _ACTIONS | _FORM_ACTIONS:
        raise BadRequest("Unknown action.")
    inspector.read_forms(workspace)
    try:
        if verb in _FORM_ACTIONS:
            _FORM_ACTIONS[verb](workspace, *arguments)
        elif inspector.apply_forms(workspace):
            _ACTIONS[verb](workspace, *arguments)
    except StaleDraft as stale:
        text = (
            f"That was not done, because {stale.pipeline.edited_by} changed this draft after you loaded it. "
            "The canvas now shows the latest draft: check it, then try again."
        )
        workspace.refuse(Notice(text), 409)
    except (EditRefused, InvalidDocument) as refusal:
        workspace.refuse(Notice(str(refusal)), 422)
    return workspace.render()


def _current_name(workspace: Workspace) -> tuple[str, str]:
    if workspace.step_form is None:
        raise EditRefused("That step is no longer in the draft.")
    return workspace.step_form.block_key, workspace.step_form.name


def _toggle(workspace: Workspace, block_key: str) -> None:
    workspace.open_keys ^= {workspace.renamed_blocks.get(block_key, block_key)}


def _select(workspace: Workspace, block_key: str, name: str) -> None:
    workspace.select_step(*workspace.place_now(block_key, name))


def _choose_type(workspace: Workspace, block_key: str, lane: str, position: str) -> None:
    block_key, lane = workspace.place_now(block_key, lane)
    workspace.close_inspector()
    workspace.gap = Gap(require_block(workspace.document, block_key), lane, int(position))
    workspace.open_keys.add(block_key)
    workspace.focus = "palette"


def _add(workspace: Workspace, block_key: str, lane: str, position: str, type_name: str) -> None:
    block_key, lane = workspace.place_now(block_key, lane)
    workspace.edit(lambda draft: steps.add_step(draft, block_key, lane, int(position), type_name))
    flow = require_block(workspace.document, block_key).flow(lane)
    workspace.select_step(block_key, flow[min(int(position), len(flow) - 1)]["name"])
    form = workspace.step_form
    workspace.focus = "with" if form and form.settings and form.settings.layout else "step.name"


def _move(workspace: Workspace, by: str) -> None:
    block_key, name = _current_name(workspace)
    step = require_step(require_block(workspace.document, block_key), name)
    workspace.edit(lambda draft: steps.move_step(draft, block_key, name, step.lane, step.position + int(by)))
    workspace.select_step(block_key, name)


def _remove(workspace: Workspace) -> None:
    block_key, name = _current_name(workspace)
    workspace.edit(lambda draft: steps.remove_step(draft, block_key, name))
    workspace.close_inspector()


def _discard(workspace: Workspace) -> None:
    if workspace.subflow:
        _open_subflow(workspace, workspace.subflow.name)
    else:
        workspace.select_step(*_current_name(workspace))


def _open_subflow(workspace: Workspace, name: str) -> None:
    key = workspace.renamed_blocks.get(subflow_key(name), subflow_key(name))
    name = require_block(workspace.document, key).label
    workspace.close_inspector()
    workspace.subflow, workspace.focus = SubflowPane(name, name), "subflow_name"
    workspace.open_keys.add(key)


def _open_called_subflow(workspace: Workspace, input_name: str) -> None:
    if not (name := workspace.request.POST.get(input_name)):
        raise EditRefused("Choose a subflow first.")
    _open_subflow(workspace, name)


def _add_subflow(workspace: Workspace) -> None:
    workspace.edit(subflows.add_subflow)
    workspace.renamed_blocks.clear()
    _open_subflow(workspace, list(workspace.document["subflows"])[-1])


def _remove_subflow(workspace: Workspace, name: str) -> None:
    workspace.edit(lambda draft: subflows.remove_subflow(draft, name))
    workspace.close_inspector()


def _choose_target(workspace: Workspace, block_key: str) -> None:
    workspace.close_inspector()
    workspace.reconnecting = require_block(workspace.document, block_key)


def _reconnect(workspace: Workspace, block_key: str) -> None:
    target = workspace.request.POST.get("target", "")
    workspace.edit(lambda draft: tools.reconnect(draft, block_key, target))
    workspace.open_keys = {key for key in workspace.open_keys if not key.startswith("disconnected:")} | {target}


def _remove_block(workspace: Workspace, block_key: str) -> None:
    workspace.edit(lambda draft: tools.remove_disconnected(draft, block_key))
    workspace.open_keys = {key for key in workspace.open_keys if not key.startswith("disconnected:")}


def _go_to_problem(workspace: Workspace, *path_pieces: str) -> None:
    location = workspace.canvas().locate(tuple(json.loads("|".join(path_pieces))))
    if location.block and location.step:
        workspace.select_step(location.block.key, location.step.name)
        workspace.focus = workspace.step_form.locate(location.rest).name if workspace.step_form else ""
    elif location.block and location.lane:
        _choose_type(workspace, location.block.key, location.lane, "0")
    elif location.block and location.block.kind == "subflow":
        _open_subflow(workspace, location.block.label)
    elif location.block:
        open_trigger_form(workspace, location.block.label, location.rest)
    else:
        open_trigger_form(workspace, None, location.rest[1:])


_ACTIONS: dict[str, Callable[..., None]] = {
    "apply": lambda workspace: None,
    "save": Workspace.deploy,
    "close": Workspace.close_inspector,
    "toggle": _toggle,
    "select": _select,
    "choose-type": _choose_type,
    "add": _add,
    "move": _move,
    "choose-target": _choose_target,
    "reconnect": _reconnect,
    "remove-block": _remove_block,
    "add-subflow": _add_subflow,
    "subflow": _open_subflow,
    "called-subflow": _open_called_subflow,
    "trigger": open_trigger_form,
    "problem": _go_to_problem,
}
# These work on the step's form as it stands, without applying it first.
_FORM_ACTIONS: dict[str, Callable[..., None]] = {
    "discard": _discard,
    "remove": _remove,
    "remove-subflow": _remove_subflow,
    "add-row": inspector.add_row,
    "raise-row": inspector.raise_row,
    "remove-row": inspector.remove_row,
    "probe": inspector.probe,
}
