"""The MCP Server Trigger's form: its parameters, its lists, and the tool, resource or prompt that is open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self, cast

from builder.editor.forms.access_fields import ACCESS_FIELDS, Grants
from builder.editor.forms.conflicts import ConflictRow, merge_part
from builder.editor.forms.fields import Group
from builder.editor.forms.form_history import FormHistory
from builder.editor.forms.inputs import Input, Posted
from builder.editor.forms.operation_form import CONTENT, OperationForm, attach_once
from builder.editor.forms.operation_list import Entry, OperationList
from builder.editor.forms.prompt_form import PromptForm
from builder.editor.forms.provider_presets import PresetForm
from builder.editor.forms.resource_form import ResourceForm
from builder.editor.forms.snapshot import Snapshot
from builder.editor.forms.sql_tool_form import SqlToolForm
from builder.editor.forms.state import pack, unpack
from builder.editor.forms.tool_form import ToolForm
from builder.editor.forms.uploads import Uploads
from builder.edits.contents import content_of
from builder.host.environment import environment
from builder.ids.documents import DocumentWithIds
from builder.pipelines.sign_in_checks import grant_problems, group_names, hosted_clients_can_reach
from runtime.document.blocks import ON_PROCESS
from runtime.document.compatibility.findings import tool_findings
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS, qualified_name
from runtime.document.model import Trigger
from runtime.document.problems import Problem, format_path
from runtime.document.shape import part_problems
from runtime.document.trigger_rules import trigger_problems
from runtime.store.models import Project

_FORMS: dict[str, type[OperationForm]] = {form.kind.name: form for form in (ToolForm, ResourceForm, PromptForm)}


@dataclass
class TriggerForm:
    etag: str  # of the draft that the form was opened on
    base: JsonObject  # the trigger in that draft
    shown: JsonObject  # what the inputs were filled from
    parameters: Group
    operations: OperationList
    kind: str = "tool"  # of the list that is shown
    entry: Entry | None = None
    opened: OperationForm | None = None
    sql: SqlToolForm | None = None  # shown in a tool's place
    history: FormHistory = field(default_factory=FormHistory)
    preset: PresetForm = field(default_factory=lambda: PresetForm({}))
    uploads: Uploads = field(default_factory=lambda: Uploads({}))
    # These are for one drawing only.
    notes: Sequence[str] = ()  # on the tool that was just made from the query
    outcome: str = ""  # of a deletion, an Undo or a Redo
    reveal: str = ""  # the id of an element to bring into view
    to_discard: str = ""  # what Cancel asks about

    @classmethod
    def open(cls, draft: DocumentWithIds, etag: str, suggested_name: str) -> Self:
        base = draft.document.get("trigger")
        shown = {"serverName": suggested_name} if base is None else base
        return cls(etag, base or {}, shown, _parameters(shown), OperationList(draft, [], False))

    @classmethod
    def from_post(cls, draft: DocumentWithIds, posted: Posted) -> Self:
        state = unpack(posted, "trigger_state")
        operations = OperationList.from_state(draft, state["tools"])
        parameters = _parameters(state["shown"], posted)
        form = cls(state["etag"], state["base"], state["shown"], parameters, operations, state.get("kind", "tool"))
        if entry := operations.find(state["open"]):
            form._open(entry, posted)
        elif state["sql"]:
            form.sql = SqlToolForm({}, posted)
        return form

    @property
    def _state(self) -> JsonObject:
        opened = {"kind": self.kind, "open": self.entry and self.entry.id, "sql": self.sql is not None}
        return {"etag": self.etag, "base": self.base, "shown": self.shown, "tools": self.operations.state} | opened

    @property
    def state(self) -> str:
        return pack(self._state)

    @property
    def drawn(self) -> str:
        """The packed snapshot of the form, by which the next request knows what was typed."""
        parts = [Snapshot({"trigger_state": self._state}), Snapshot.of_group(self.parameters)]
        parts += [self.opened.snapshot] if self.opened else [Snapshot.of_group(self.sql.group)] if self.sql else []
        return pack(vars(Snapshot.joined(parts)))

    @property
    def listing(self) -> list[tuple[Entry, str]]:
        """Each row of the list that is shown with its name, which is empty if it has none yet."""
        return [(entry, self.name_of(entry)) for entry in self.operations.rows if entry.kind == self.kind]

    @property
    def listed(self) -> list[Entry]:
        return self.operations.of_kind(self.kind)

    @property
    def disconnects_a_block(self) -> bool:
        return self.operations.disconnects_a_block(self.kind)

    @property
    def tabs(self) -> list[str]:
        """A server that has only tools shows none."""
        kinds = {self.kind, *(entry.kind for entry in self.operations.rows)}
        return [] if kinds == {"tool"} else list(KINDS)

    @property
    def steps_make_content(self) -> bool:
        """Whether the open resource or prompt has a flow that the form cannot show as a text or a file."""
        block = self.opened and self.opened.block
        if not block or (self.opened and CONTENT in self.opened.definition):
            return False
        return bool(block.flow(ON_PROCESS)) and content_of(block) is None

    @property
    def grants(self) -> Grants:
        return cast(Grants, self.parameters.fields["signInGrants"])

    @property
    def group_names(self) -> list[str]:
        return group_names()

    @property
    def scopes_by_operation(self) -> dict[str, list[str]]:
        return {
            qualified_name(entry.kind, self.name_of(entry)): self._definition(entry).get("scopes", [])
            for entry in self.operations.entries
        }

    @property
    def needed_scopes(self) -> list[str]:
        return sorted({scope for scopes in self.scopes_by_operation.values() for scope in scopes})

    @property
    def unreachable_url(self) -> str:
        """The external gateway's, if hosted clients cannot reach it."""
        return "" if hosted_clients_can_reach(url := environment().external.url) else url

    def use_preset(self) -> bool:
        """Returns False, and leaves the preset with its errors, if it cannot."""
        if (typed := self.preset.typed_fields()) is None:
            return False
        filled = {self.parameters.fields[key].name: texts for key, texts in typed.items()}
        self.parameters = _parameters(self.shown, Snapshot.of_group(self.parameters).with_typed(filled).posted)
        return True

    def name_of(self, entry: Entry) -> str:
        if entry.snapshot:
            return "".join(Snapshot(**entry.snapshot).typed[f"{entry.kind}.name"]).strip()
        return str(self._definition(entry).get("name", ""))

    def _definition(self, entry: Entry) -> JsonObject:
        return self.opened.definition if self.opened and entry is self.entry else self.operations.definition(entry)

    def _as_saved(self, entry: Entry) -> JsonObject:
        return self.operations.with_current_name(entry, self._definition(entry))

    @property
    def _others(self) -> list[JsonObject]:
        return [self._as_saved(entry) for entry in self.listed if entry is not self.entry]

    @property
    def taken_names(self) -> set[str]:
        return {name for other in self._others for name in (other.get("name", ""), *other.get("aliases", ()))}

    @property
    def _has_blank_entry(self) -> bool:
        return bool(self.entry and self.opened and self.operations.origin(self.entry) is None and self.opened.is_blank)

    def findings(self, slug: str) -> dict[str, dict[str, list[str]]]:
        """The open tool's compatibility warnings: for each field, the paths that each message applies to."""
        found: dict[str, dict[str, list[str]]] = {"name": {}, "inputSchema": {}, "outputSchema": {}}
        is_portable = bool(self.parameters.members.get("portableSchemas"))
        for finding in (
            tool_findings(self.opened.definition, slug, is_portable) if isinstance(self.opened, ToolForm) else ()
        ):
            places = found[str(finding.path[0])].setdefault(finding.message, [])
            places.append(format_path(finding.path[1:]))
        return found

    def open_entry(self, entry: Entry) -> OperationForm:
        snapshot, entry.snapshot = entry.snapshot, None
        return self._open(entry, Snapshot(**snapshot).posted if snapshot else None)

    def _open(self, entry: Entry, posted: Posted | None) -> OperationForm:
        self.entry, self.kind = entry, entry.kind
        self.opened = _FORMS[entry.kind](self.operations.open(entry), posted, self.operations.block(entry))
        return self.opened

    def make_sql_tool(self, project: Project) -> bool:
        """Adds the query's tool and opens it. Returns False, and leaves the query with its errors, if it cannot."""
        if not self.sql or (made := self.sql.tool(project, self.taken_names)) is None:
            return False
        entry = self.operations.add("tool")
        entry.edited, entry.sql, self.sql, self.notes = made.definition, made.settings, None, made.notes
        self.open_entry(entry)
        return True

    def close_entry(self) -> bool:
        """Returns False, and leaves the entry open with its errors, if it is not valid."""
        if not self._can_close():
            return False
        if self.entry and self._has_blank_entry:
            self.operations.rows.remove(self.entry)
        elif self.entry and self.opened:
            self.operations.close(self.entry, self.opened.definition)
        self.entry = self.opened = self.sql = None
        return True

    def _can_close(self) -> bool:
        if self.sql and not self.sql.is_blank:
            self.sql.group.attach(Problem(("query",), "Make the tool from this query, or discard it."))
            return False
        self._show_entry_problems()
        return self.opened is None or self._has_blank_entry or self.opened.validate()

    def delete_entry(self, entry: Entry) -> None:
        entry.is_deleted = True
        if self.opened and entry is self.entry:
            if self._has_blank_entry:
                self.operations.rows.remove(entry)
            entry.snapshot = vars(self.opened.snapshot)
            self.entry = self.opened = None

    def validate(self) -> bool:
        """If the form is valid, the list then holds the open entry as it was edited."""
        self.show_problems()
        if not self._can_close() or self.parameters.any_invalid:
            return False
        if self.entry and self.opened and not self._has_blank_entry:
            self.entry.edited = self.opened.definition
            if self.kind != "tool":
                # Its rows are numbered by the definition that has just been replaced.
                self.open_entry(self.entry)
        else:
            self.close_entry()
        return True

    def show_problems(self) -> None:
        """What is only not begun, such as a blank tool, is no mistake."""
        members = self.parameters.members
        if not (problems := part_problems(Trigger, members)):
            trigger = Trigger.model_validate(members)
            scopes = self.needed_scopes if trigger.sign_in_grants else []
            problems = [*trigger_problems(trigger), *grant_problems(trigger, scopes)]
        attach_once(self.parameters, problems)
        self._show_entry_problems()
        if self.sql and not self.sql.is_blank:
            self.sql.show_problems()

    def _show_entry_problems(self) -> None:
        if self.entry and self.opened and not self._has_blank_entry:
            self.opened.show_problems(self._as_saved(self.entry), self._others)

    def problems(self) -> dict[str, list[Problem]]:
        """By the name of the input that they are shown under."""
        self.show_problems()
        groups = [self.parameters, *(form.group for form in (self.opened, self.sql) if form)]
        found = {part.name: part.problems for group in groups for part in group.parts()}
        for editor in self.opened.schemas.values() if self.opened else ():
            found |= editor.problems
        return {name: problems for name, problems in found.items() if problems}

    def unsaved(self) -> Iterator[str]:
        """Names what closing the form would lose."""
        for entry in self.operations.rows:
            name, origin = self.name_of(entry), self.operations.origin(entry)
            is_open = entry is self.entry
            if entry.is_deleted:
                yield from [f"the deletion of {origin}"] if origin else []
            elif origin is None:
                yield from [] if is_open and self._has_blank_entry else [f"the new {entry.kind} {name}".strip()]
            elif entry.base and (
                repr(self._definition(entry)) != repr(entry.base)
                or (is_open and self.opened and self.opened.has_bad_schema)
            ):
                yield f"your changes to {origin}"
        yield from (
            f"the order of the {kind.member}" for kind in KINDS.values() if self.operations.is_reordered(kind.name)
        )
        if self.sql and not self.sql.is_blank:
            yield "the SQL query"
        for key, part in self.parameters.fields.items():
            is_suggestion = key == "serverName" and key not in self.base
            is_merged = not is_suggestion and self.shown.get(key) != self.base.get(key)
            if is_merged or (isinstance(part, Input | Grants) and part.edited):
                yield f"the change to {part.label}"

    def conflicts_with(self, draft: DocumentWithIds) -> list[ConflictRow]:
        """What a valid form and the current draft have both changed. It leaves the form as it is."""
        theirs = draft.document.get("trigger") or {}
        _, rows = merge_part(Trigger, "", self.base, self.parameters.members, theirs, mine_wins=True)
        return rows + OperationList.from_state(draft, self.operations.state).rebase(draft, mine_wins=True)

    def rebase(self, draft: DocumentWithIds, etag: str, mine_wins: bool) -> None:
        """Merges the current draft into a valid form."""
        theirs = draft.document.get("trigger") or {}
        self.shown, _ = merge_part(Trigger, "", self.base, self.parameters.members, theirs, mine_wins)
        self.etag, self.base, self.parameters = etag, theirs, _parameters(self.shown)
        self.operations.rebase(draft, mine_wins)
        entry, self.entry, self.opened = self.entry, None, None
        if entry and entry in self.operations.entries:
            self.open_entry(entry)


def _parameters(trigger: JsonObject, posted: Posted | None = None) -> Group:
    return Group("trigger", Trigger, trigger, posted, overrides=ACCESS_FIELDS)
