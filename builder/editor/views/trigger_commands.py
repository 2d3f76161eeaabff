"""The buttons that change the trigger's form and not yet the draft.

A command can wait in the browser's queue, so it names its entry and property by id. If that is gone, nothing happens.
"""

from django.core.exceptions import BadRequest

from builder.editor.forms.form_history import Change
from builder.editor.forms.operation_list import Entry
from builder.editor.forms.prompt_form import PromptForm
from builder.editor.forms.resource_form import ResourceForm
from builder.editor.forms.schema_editor import SchemaEditor
from builder.editor.forms.sql_tool_form import SqlToolForm
from builder.editor.forms.tool_form import ToolForm
from builder.editor.forms.trigger_form import TriggerForm
from builder.editor.views.workspace import Notice, Workspace
from builder.edits import EditRefused
from builder.pipelines.permissions import Permission
from runtime.document.blocks import blocks_of
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS

_ON_AN_ENTRY = ("open-entry", "delete-entry", "keep-entry", "move-entry")
_ON_A_RESOURCE = ("upload", "remove-file")
_ON_A_PROMPT = ("add-argument", "remove-argument", "raise-argument")
_ON_A_SCHEMA = ("tab", "example", "add-property", "remove-property")


def run(workspace: Workspace, form: TriggerForm, verb: str, arguments: list[str]) -> Change | None:
    """Returns what Undo would take back."""
    match arguments:
        case []:
            return _on_the_list(workspace, form, verb)
        case [kind] if verb in ("add-entry", "show-list") and kind in KINDS:
            return _on_a_kind(workspace, form, verb, kind)
        case [form.grants.name, row_id] if verb in ("add-row", "remove-row"):
            return _on_the_grants(workspace, form, verb, row_id)
        case [entry_id, *rest] if verb in _ON_AN_ENTRY:
            entry = form.operations.find(entry_id)
            if entry and entry.is_deleted == (verb == "keep-entry"):
                return _on_an_entry(workspace, form, entry, verb, rest)
        case [entry_id, "inputSchema" | "outputSchema" as schema, argument] if verb in _ON_A_SCHEMA:
            if isinstance(form.opened, ToolForm) and _is_open(form, entry_id):
                return _on_a_schema(workspace, form, form.opened.schemas[schema], verb, argument)
        case [entry_id] if verb in _ON_A_RESOURCE:
            if isinstance(form.opened, ResourceForm) and _is_open(form, entry_id):
                return _on_a_resource(workspace, form, form.opened, verb)
        case [entry_id, row_id] if verb in _ON_A_PROMPT:
            if isinstance(form.opened, PromptForm) and _is_open(form, entry_id):
                return _on_a_prompt(workspace, form, form.opened, verb, row_id)
        case _:
            raise BadRequest("Unknown action.")
    return None


def _is_open(form: TriggerForm, entry_id: str) -> bool:
    return form.entry is not None and form.entry.id == entry_id


def _on_a_kind(workspace: Workspace, form: TriggerForm, verb: str, kind: str) -> Change | None:
    if verb == "add-entry" and _makes_room(workspace, form, kind):
        form.open_entry(form.operations.add(kind))
        workspace.focus = f"{kind}.name"
        return Change(f"adding a {kind}")
    if verb == "show-list" and kind != form.kind and _closes_entry(workspace, form):
        form.kind = kind
        workspace.focus = f"list-{kind}" if form.tabs else "add-entry"
    return None


def _on_the_list(workspace: Workspace, form: TriggerForm, verb: str) -> Change | None:
    match verb:
        case "from-sql" if _makes_room(workspace, form, "tool"):
            form.kind = "tool"
            form.sql = SqlToolForm(_usual_connection(workspace))
            workspace.focus = "sql.query" if form.sql.group.members else "sql.connection"
        case "from-sql":
            pass
        case "make-sql-tool":
            workspace.require(Permission.EDIT)
            if form.make_sql_tool(workspace.project):
                workspace.focus = "tool.description"
                return Change("making a tool from the query")
            workspace.refuse(None, 422)
        case "use-preset":
            if form.use_preset() and form.preset.chosen:
                form.outcome, form.reveal = f"Filled in the fields for {form.preset.chosen.label}.", "trigger.audience"
                return Change(f"filling in the fields for {form.preset.chosen.label}", "trigger.issuer")
            workspace.refuse(None, 422)
        case "discard-sql":
            had_query = form.sql and not form.sql.is_blank
            form.sql, workspace.focus = None, "from-sql"
            return Change("discarding the query") if had_query else None
        case _:
            raise BadRequest("Unknown action.")
    return None


def _on_the_grants(workspace: Workspace, form: TriggerForm, verb: str, row_id: str) -> Change | None:
    if verb == "add-row":
        workspace.focus = form.grants.add("").fields["group"].name
        return Change("adding a group", form.grants.name)
    if (row := form.grants.rows.pop(row_id, None)) is None:
        return None
    named = f"the grant to {row.members['group']}" if "group" in row.members else "a grant"
    form.outcome, workspace.focus = f"Removed {named}. Undo brings it back.", "add-grant"
    return Change(f"removing {named}", form.grants.name)


def _on_an_entry(workspace: Workspace, form: TriggerForm, entry: Entry, verb: str, rest: list[str]) -> Change | None:
    name, row = form.name_of(entry) or f"the new {entry.kind}", f"row-{entry.id}"
    match verb, rest:
        case "open-entry", []:
            if entry is not form.entry and _closes_entry(workspace, form):
                form.open_entry(entry)
        case "delete-entry", []:
            form.delete_entry(entry)
            form.outcome, workspace.focus = f"Deleted {name}. Undo brings it back.", "trigger-undo"
            return Change(f"deleting {name}", row)
        case "keep-entry", []:
            # It opens, because its fields may hold a mistake, and another may have taken its name.
            if _makes_room(workspace, form, entry.kind):
                entry.is_deleted, workspace.focus = False, f"open-{entry.id}"
                form.open_entry(entry)
                return Change(f"keeping {name}", row)
        case "move-entry", ["-1" | "1" as by]:
            if form.operations.move(entry, int(by)):
                if entry is form.operations.of_kind(entry.kind)[0 if by == "-1" else -1]:
                    workspace.focus = f"open-{entry.id}"  # Its arrow is now disabled.
                return Change(f"moving {name}", row)
        case _:
            raise BadRequest("Unknown action.")
    return None


def _on_a_resource(workspace: Workspace, form: TriggerForm, resource: ResourceForm, verb: str) -> Change | None:
    workspace.require(Permission.EDIT)
    workspace.focus = "choose-file"
    if verb == "upload":
        try:
            upload = form.uploads.receive(workspace.posted)
        except EditRefused as refusal:
            workspace.refuse(Notice(str(refusal)), 422)
            return None
        form.opened, form.outcome = resource.with_upload(upload, form.taken_names), f"Uploaded {upload.name}."
        return Change(f"uploading {upload.name}", "resource-content")
    if (file := resource.file) is None:
        return None
    form.opened, form.outcome = resource.without_file(), f"Removed {file.name}. Undo brings it back."
    return Change(f"removing {file.name}", "resource-content")


def _on_a_prompt(workspace: Workspace, form: TriggerForm, prompt: PromptForm, verb: str, row_id: str) -> Change | None:
    if verb == "add-argument":
        workspace.focus = prompt.add_argument().fields["name"].name
        return Change("adding an argument", prompt.arguments.name)
    if verb == "raise-argument" and row_id in list(prompt.arguments.rows)[1:]:
        prompt.arguments.move_up(row_id)
        workspace.focus = prompt.arguments.rows[row_id].fields["name"].name
        return Change("moving an argument", prompt.arguments.name)
    if verb == "remove-argument" and (row := prompt.remove_argument(row_id)):
        named = f"the argument {row.members['name']}" if "name" in row.members else "an argument"
        form.outcome, workspace.focus = f"Removed {named}. Undo brings it back.", "add-argument"
        return Change(f"removing {named}", prompt.arguments.name)
    return None


def _on_a_schema(
    workspace: Workspace, form: TriggerForm, editor: SchemaEditor, verb: str, argument: str
) -> Change | None:
    match verb, argument:
        case "tab", "wizard" | "schema":
            if not editor.show(argument):
                workspace.refuse(None, 422)
        case "example", "open" | "use" | "close":
            had_example = editor.has_unused_example
            workspace.focus = editor.act_on_example(argument)
            if had_example and editor.example is None:
                return Change("adding the example's properties" if argument == "use" else "discarding the example")
        case "add-property", _:
            if parent := editor.find(argument):
                workspace.focus = editor.add_property(parent)
                return Change("adding a property", workspace.focus)
        case "remove-property", _:
            if node := editor.find(argument):
                editor.remove_property(node)
                named = f"the property {node.name}" if node.name else "a property"
                form.outcome, workspace.focus = f"Removed {named}. Undo brings it back.", "trigger-undo"
                form.reveal = f"{editor.name}-notes" if editor.problems.get(editor.name) else ""
                return Change(f"removing {named}", f"{editor.name}.{node.id}.name")
        case _:
            raise BadRequest("Unknown action.")
    return None


def _closes_entry(workspace: Workspace, form: TriggerForm) -> bool:
    if not (is_closed := form.close_entry()):
        workspace.refuse(None, 422)
    return is_closed


def _makes_room(workspace: Workspace, form: TriggerForm, kind: str) -> bool:
    """For one more of the kind, in the list and in the form."""
    if len(form.operations.of_kind(kind)) >= (limit := KINDS[kind].limit):
        workspace.refuse(Notice(f"A pipeline can have at most {limit} {KINDS[kind].member}."), 422)
        return False
    return _closes_entry(workspace, form)


def _usual_connection(workspace: Workspace) -> JsonObject:
    """That of the draft's first SQL step."""
    steps = (step.source for block in blocks_of(workspace.document) for step in block.steps)
    names = (step.get("with", {}).get("connection") for step in steps if step["type"] == "sql")
    return next(({"connection": name} for name in names if isinstance(name, str)), {})
