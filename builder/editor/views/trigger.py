"""The MCP Server Trigger's form, which opens over the canvas."""

from dataclasses import asdict

from django.core.exceptions import BadRequest, ValidationError
from django.core.signing import BadSignature
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from builder.accounts import keys
from builder.editor.assist.completion import complete
from builder.editor.assist.scope import ArgumentsScope
from builder.editor.assist.token_check import TokenVerdict, check_token
from builder.editor.forms.form_history import FormHistory
from builder.editor.forms.provider_presets import PresetForm
from builder.editor.forms.resource_form import ResourceForm
from builder.editor.forms.state import text_of
from builder.editor.forms.trigger_form import TriggerForm
from builder.editor.forms.uploads import Uploads
from builder.editor.views import saving, step_actions, trigger_commands
from builder.editor.views.workspace import Notice, Question, Workspace
from builder.edits.contents import set_content
from builder.edits.tools import save_trigger
from builder.pipelines.drafts import StaleDraft
from builder.pipelines.parsed import draft_of
from builder.pipelines.permissions import Permission, pipeline_for
from builder.web.access import user_of
from runtime.document.blocks import ON_PROCESS, blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import split_name
from runtime.document.model import Trigger
from runtime.document.problems import InvalidDocument, Path
from runtime.document.shape import part_problems

_MOST_NAMED = 5  # of the changes that Cancel asks about


def open_trigger_form(workspace: Workspace, operation: str = "", path: Path = ()) -> None:
    """`operation` is the key of the block whose tool, resource or prompt to open, or a tool's name."""
    pipeline = workspace.pipeline
    form = workspace.trigger_form = TriggerForm.open(draft_of(pipeline), pipeline.etag, workspace.status.name)
    workspace.close_inspector()
    kind, name = split_name(operation)
    if entry := next((each for each in form.operations.of_kind(kind) if form.operations.origin(each) == name), None):
        workspace.focus = form.open_entry(entry).reveal(path)
    elif workspace.document.get("trigger") is None and workspace.may(Permission.EDIT):
        # Most tools take an argument, and a row that is left blank is ignored.
        inputs = form.open_entry(form.operations.add("tool")).schemas["inputSchema"]
        assert inputs.root
        inputs.add_property(inputs.root)
        workspace.focus = "tool.name"
    else:
        workspace.focus = form.parameters.locate(path)[0].name
    form.show_problems()


@sensitive_post_parameters("token")
@require_POST
def act(request: HttpRequest, slug: str) -> HttpResponse:
    workspace = Workspace(request, pipeline_for(user_of(request), slug, Permission.VIEW))
    verb, *arguments = request.POST.get("action", "refresh").split("|")
    try:
        if verb == "check":
            return _check(workspace)
        if verb == "complete":
            return _complete_key(workspace)
        if verb == "check-token":
            return _check_token(workspace)
        if verb != "discard":
            _act(workspace, verb, arguments)
    except BadSignature:
        raise BadRequest("That is not the trigger's form.") from None
    if workspace.trigger_form:
        workspace.trigger_form.show_problems()
    if workspace.trigger_form is None or workspace.http_status == 409:
        return workspace.render()
    context = {"workspace": workspace, "pickable": workspace.pickable}
    return render(request, "trigger/dialog.html", context, status=workspace.http_status)


def _check(workspace: Workspace) -> HttpResponse:
    """The messages for the form as it is being typed in, by the place that shows them. It changes nothing."""
    form = workspace.trigger_form = TriggerForm.from_post(draft_of(workspace.pipeline), workspace.posted)
    messages = {
        name: render_to_string("trigger/problem_lines.html", {"problems": problems})
        for name, problems in form.problems().items()
    }
    for key, findings in workspace.findings.items():
        messages[f"findings.{key}"] = render_to_string("trigger/findings.html", {"findings": findings})
    if isinstance(form.opened, ResourceForm):
        messages["variables"] = render_to_string("trigger/variables.html", {"variables": form.opened.variables})
    return JsonResponse({"messages": messages})


def _complete_key(workspace: Workspace) -> HttpResponse:
    """For the open tool's idempotency key, over its input schema as it is now, saved or not."""
    opened = TriggerForm.from_post(draft_of(workspace.pipeline), workspace.posted).opened
    scope = ArgumentsScope(opened.definition.get("inputSchema") if opened else None)
    return JsonResponse(asdict(complete("cel", text_of(workspace.posted, "before"), scope)))


def _check_token(workspace: Workspace) -> HttpResponse:
    """Against the form as it is now, saved or not."""
    workspace.require(Permission.EDIT)
    form = TriggerForm.from_post(draft_of(workspace.pipeline), workspace.posted)
    members = form.parameters.members
    if problems := part_problems(Trigger, members):
        verdict = TokenVerdict(f"The form has an error, so it would not be saved. {problems[0]}")
    else:
        pasted, trigger = text_of(workspace.posted, "token"), Trigger.model_validate(members)
        verdict = check_token(pasted, workspace.pipeline, trigger, form.scopes_by_operation)
    html = render_to_string("trigger/token_verdict.html", {"verdict": verdict}, workspace.request)
    return JsonResponse({"html": html})


def _act(workspace: Workspace, verb: str, arguments: list[str]) -> None:
    posted, history = workspace.posted, FormHistory.from_post(workspace.posted)
    # A browser does not post disabled fields.
    is_disabled = "fields_disabled" in posted
    if not is_disabled:
        history.record_typing(posted)
    change = history.undo() if verb == "undo" else history.redo() if verb == "redo" else None
    fields = history.present.posted if change or is_disabled else posted
    form = workspace.trigger_form = TriggerForm.from_post(draft_of(workspace.pipeline), fields)
    form.history, form.preset, form.uploads = history, PresetForm(posted), Uploads(posted)
    match verb:
        case "undo" | "redo":
            workspace.focus = f"trigger-{verb}"
            if change:
                form.outcome, form.reveal = f"{'Undid' if verb == 'undo' else 'Redid'} {change.label}.", change.place
        case "save":
            _save(workspace, form)
        case "settle":
            _settle_conflict(workspace, form, arguments)
        case "cancel":
            form.to_discard = _in_words(list(form.unsaved()))
            if form.to_discard:
                workspace.focus = "cancel"
            else:
                workspace.trigger_form = None
        case "make-key":
            _make_key(workspace)
        case "refresh":
            pass
        case _:
            if change := trigger_commands.run(workspace, form, verb, arguments):
                history.record(change)


def _in_words(changes: list[str]) -> str:
    if len(changes) > _MOST_NAMED + 1:
        changes = [*changes[:_MOST_NAMED], f"{len(changes) - _MOST_NAMED} more changes"]
    return " and ".join(filter(None, [", ".join(changes[:-1]), *changes[-1:]]))


def _make_key(workspace: Workspace) -> None:
    workspace.require(Permission.ADMINISTER)
    if workspace.new_key:
        return  # A second key would take the first off the screen.
    try:
        workspace.new_key = keys.create(workspace.key_name, [workspace.pipeline], [], "", str(workspace.request.user))
    except ValidationError as refusal:
        workspace.key_errors = refusal.messages
        workspace.refuse(None, 422)
    else:
        workspace.focus = "new-key"


def _save(workspace: Workspace, form: TriggerForm) -> None:
    if not form.validate():
        workspace.refuse(None, 422)
        return
    listed, is_first_save = form.operations.listed, workspace.document.get("trigger") is None
    contents = form.operations.changed_contents(form.uploads)

    def write(draft: JsonObject) -> JsonObject:
        draft = save_trigger(draft, form.parameters.members, listed)
        for block_key, content in contents.items():
            draft = set_content(draft, block_key, content)
        return draft

    workspace.etag = form.etag
    try:
        workspace.require(Permission.EDIT)
        if form.operations.is_behind:
            raise StaleDraft(workspace.pipeline)
        workspace.edit(write)
        saving.save(workspace)
    except StaleDraft:
        if not _asks_about_conflicts(workspace, form):
            form.rebase(workspace.draft, workspace.pipeline.etag, mine_wins=True)
            text = (
                f"Not saved, because {workspace.pipeline.edited_by} changed this draft after you opened the form. "
                "It now has their changes and yours: check it, then press Save."
            )
            workspace.refuse(Notice(text), 409)
    except InvalidDocument as invalid:
        workspace.refuse(Notice(str(invalid)), 422)
    else:
        workspace.trigger_form = None
        workspace.open_keys |= {each.key for each in listed if each.origin is None}
        if is_first_save:
            _offer_first_step(workspace)


def _asks_about_conflicts(workspace: Workspace, form: TriggerForm) -> bool:
    """The form stays on its old draft until there is an answer, so every Save asks again."""
    if rows := form.conflicts_with(workspace.draft):
        context = {"who": workspace.pipeline.edited_by, "name": "the trigger", "rows": rows}
        workspace.ask(Question("editor/conflict.html", context))
    return bool(rows)


def _settle_conflict(workspace: Workspace, form: TriggerForm, arguments: list[str]) -> None:
    if arguments not in (["mine"], ["theirs"]):
        raise BadRequest("Unknown answer.")
    if not form.validate():
        workspace.refuse(None, 422)
    # An answer is only to the conflict that was shown. If the draft has changed again, the user is asked again.
    elif workspace.etag == workspace.pipeline.etag or not _asks_about_conflicts(workspace, form):
        form.rebase(workspace.draft, workspace.pipeline.etag, mine_wins=arguments == ["mine"])
        workspace.notice = Notice("Nothing is saved yet. The form has your choice and their other changes: press Save.")
        workspace.focus = "trigger-save"


def _offer_first_step(workspace: Workspace) -> None:
    """Opens the palette on the first operation, unless the pipeline has steps or Save has a question."""
    first = next(blocks_of(workspace.document))
    if first.is_operation and not (first.step_count or workspace.question or workspace.document.get("disconnected")):
        step_actions.choose_type(workspace, first.key, ON_PROCESS, "0")
