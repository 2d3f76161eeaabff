"""The canvas and the inspector. Each button posts the whole editor, with an action such as `select|tool:greet|log`."""

import json
from collections.abc import Callable

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST, require_safe

from builder.edits import EditRefused, steps, tools
from builder.edits.lookup import require_block, require_step
from builder.forms.step_form import StepForm, named_source
from builder.pipelines.drafts import StaleDraft
from builder.views.trigger import open_trigger_form
from builder.views.workspace import Gap, Notice, Workspace
from runtime.document.blocks import blocks_of, find_block
from runtime.document.jsontext import pretty_json
from runtime.document.model import Step
from runtime.document.problems import InvalidDocument, Problem
from runtime.document.shape import part_problems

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
    if "step_state" in request.POST:
        workspace.step_form = StepForm.from_post(workspace.posted)
    try:
        if verb in _FORM_ACTIONS:
            _FORM_ACTIONS[verb](workspace, *arguments)
        elif _apply_step_form(workspace):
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


def _apply_step_form(workspace: Workspace) -> bool:
    """Runs before every other action, so that a click elsewhere loses no typing. False stops that action."""
    if (form := workspace.step_form) is None:
        return True
    for problem in part_problems(Step, form.step):
        form.attach(problem)
    if form.invalid:
        workspace.refuse(None, 422)
        return False
    if form.changed:
        try:
            _write_step(workspace, form)
        except StaleDraft:
            _offer_step_again(workspace, form)
            return False
        except EditRefused as refusal:
            form.attach(Problem(("name",), str(refusal)))
            workspace.refuse(None, 422)
            return False
    workspace.select_step(form.block_key, form.step["name"])
    return True


def _write_step(workspace: Workspace, form: StepForm) -> None:
    # The page's ETag moves on with each reply, while a form with errors in it may be older.
    block = find_block(workspace.document, form.block_key)
    current = block.step(form.name) if block else None
    if current is None or named_source(current) != form.base:
        raise StaleDraft(workspace.pipeline)
    workspace.edit(lambda draft: steps.update_step(draft, form.block_key, form.name, form.step))


def _offer_step_again(workspace: Workspace, form: StepForm) -> None:
    who = workspace.pipeline.edited_by
    block = find_block(workspace.document, form.block_key)
    if theirs := block and block.step(form.name):
        workspace.step_form, conflicts = form.rebased_on(theirs)
        text = (
            f"Not applied, because {who} changed this draft after you loaded it. "
            "The form now has their changes and yours: check it, then press Apply."
        )
        workspace.refuse(Notice(text, conflicts), 409)
    else:
        workspace.close_inspector()
        text = f"Not applied, because {who} removed or renamed {form.name}. Here is your version, to copy from."
        workspace.refuse(Notice(text, unsaved=pretty_json(form.step)), 409)


def _current_name(workspace: Workspace) -> tuple[str, str]:
    if workspace.step_form is None:
        raise EditRefused("That step is no longer in the draft.")
    return workspace.step_form.block_key, workspace.step_form.name


def _toggle(workspace: Workspace, block_key: str) -> None:
    workspace.open_keys ^= {block_key}


def _select(workspace: Workspace, block_key: str, name: str) -> None:
    # A click on the card of a step that this same request renamed still carries the old name.
    former = StepForm.from_post(workspace.posted) if workspace.step_form else None
    if not former or (former.block_key, former.name) != (block_key, name):
        workspace.select_step(block_key, name)


def _choose_type(workspace: Workspace, block_key: str, lane: str, position: str) -> None:
    workspace.close_inspector()
    workspace.gap = Gap(require_block(workspace.document, block_key), lane, int(position))
    workspace.open_keys.add(block_key)
    workspace.focus = "palette"


def _add(workspace: Workspace, block_key: str, lane: str, position: str, type_name: str) -> None:
    workspace.edit(lambda draft: steps.add_step(draft, block_key, lane, int(position), type_name))
    flow = require_block(workspace.document, block_key).flow(lane)
    workspace.select_step(block_key, flow[min(int(position), len(flow) - 1)]["name"])
    workspace.focus = "with"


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
    workspace.select_step(*_current_name(workspace))


def _add_row(workspace: Workspace, name: str, tag: str) -> None:
    if workspace.step_form:
        workspace.focus = workspace.step_form.rows(name).add(tag).name


def _remove_row(workspace: Workspace, name: str, row_id: str) -> None:
    if workspace.step_form:
        del workspace.step_form.rows(name).rows[row_id]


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
    "trigger": open_trigger_form,
    "problem": _go_to_problem,
}
# These work on the step's form as it stands, without applying it first.
_FORM_ACTIONS: dict[str, Callable[..., None]] = {
    "discard": _discard,
    "remove": _remove,
    "add-row": _add_row,
    "remove-row": _remove_row,
}
