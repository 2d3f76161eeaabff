"""Reads the inspector's forms, and serves the buttons inside them."""

from asgiref.sync import async_to_sync

from builder.editor.forms.curl_form import CurlForm
from builder.editor.forms.fields import Rows
from builder.editor.forms.pairs import Pair
from builder.editor.forms.step_form import StepForm
from builder.editor.views.workspace import SubflowPane, Workspace
from builder.pipelines.permissions import Permission
from builder.pipelines.pins import pins_of
from builder.testing.following import environment_for
from builder.web.access import user_of
from runtime.access.caller import Caller
from runtime.document.blocks import find_block
from runtime.document.problems import Problem
from runtime.operations.probe import probe_step
from runtime.steps.base import StepError


def read_forms(workspace: Workspace) -> None:
    posted = workspace.request.POST
    if "step_state" in posted:
        form = workspace.step_form = StepForm.from_post(workspace.posted)
        # Someone may have renamed its block, or moved the step to another.
        form.block_key = workspace.draft.step_addresses.get(form.step_id, ("",))[0]
        if "curl.command" in posted:
            workspace.curl = CurlForm(workspace.project, form.step_id, workspace.posted)
    elif "subflow" in posted:
        typed = posted.get("subflow_name", "").strip()
        workspace.subflow = SubflowPane(posted["subflow"], posted.get("subflow_was", ""), typed)


def add_row(workspace: Workspace, name: str, tag: str) -> None:
    if workspace.step_form and (rows := workspace.step_form.rows(name)):
        workspace.focus = rows.add(tag).name


def remove_row(workspace: Workspace, name: str, row_id: str) -> None:
    if workspace.step_form and (rows := workspace.step_form.rows(name)) and row_id in rows.rows:
        position = list(rows.rows).index(row_id)
        del rows.rows[row_id]
        following = [row.key if isinstance(row, Pair) else row for row in rows.rows.values()][position:]
        workspace.focus = following[0].name if following else f"{name}-add"


def raise_row(workspace: Workspace, name: str, row_id: str) -> None:
    if workspace.step_form and isinstance(rows := workspace.step_form.rows(name), Rows):
        rows.move_up(row_id)


def switch_view(workspace: Workspace, name: str) -> None:
    if workspace.step_form and (field := workspace.step_form.switchables.get(name)):
        field.switch()
        workspace.focus = f"{name}-switch"


def probe(workspace: Workspace) -> None:
    workspace.require(Permission.EDIT)
    form = workspace.step_form
    if form and form.step_type and (block := find_block(workspace.document, form.block_key)):
        slug, pins, written = workspace.pipeline.slug, pins_of(workspace.pipeline), form.outline.get("with", {})
        caller = Caller(is_test=True, tester=user_of(workspace.request).subject)
        if step := block.step(form.name):
            environment = environment_for(workspace.pipeline.project_id, caller)
            try:
                form.probe = async_to_sync(probe_step)(slug, block, step, written, environment, pins)
            except StepError as error:
                form.probe = Problem((), error.message)
