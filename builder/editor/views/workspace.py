"""The editor for the length of one request: the draft, and what the user has open."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from builder.editor.forms.curl_form import CurlForm
from builder.editor.forms.step_form import StepForm
from builder.editor.forms.trigger_form import TriggerForm
from builder.editor.views import view_memory
from builder.editor.views.canvas import Canvas, Mark, lane_title, step_at
from builder.editor.views.targets import end_target, gap_target
from builder.edits.contents import StoredFile, content_of
from builder.edits.subflows import callers_of
from builder.ids.documents import DocumentWithIds
from builder.pipelines import changes, drafts
from builder.pipelines.approvers import approver_names
from builder.pipelines.checks import check
from builder.pipelines.parsed import draft_of
from builder.pipelines.permissions import Permission, may, require
from builder.pipelines.status import SharedStatus
from builder.runs import traffic
from builder.testing.size_warnings import size_warnings
from builder.web.access import user_of
from runtime.document.blocks import ON_PROCESS, Block, find_block, subflow_key
from runtime.document.jsontext import JsonObject
from runtime.document.problems import Problem
from runtime.steps.registry import step_types_in_order
from runtime.store.models import Pipeline, Project


@dataclass(frozen=True)
class Gap:
    """A place where a step can be added."""

    block: Block
    lane: str
    position: int

    @property
    def place(self) -> str:
        container, _, flow = self.lane.partition(".")
        return f"{lane_title(flow)} of {container}" if flow else f"{lane_title(self.lane)} of {self.block.label}"


@dataclass
class SubflowPane:
    id: str
    name: str  # when the pane was drawn
    typed: str
    error: str = ""


@dataclass(frozen=True)
class Offer:
    label: str
    action: str


@dataclass
class Notice:
    text: str
    unsaved: str = ""  # typing that has nowhere to go, for the user to copy
    offer: Offer | None = None


@dataclass(frozen=True)
class Question:
    """What must be answered before Save deploys. Its template extends editor/question.html."""

    template: str
    context: Mapping[str, object]


def version_of(pipeline: Pipeline, etag: str) -> str:
    """Changes whenever anybody changes what the editor shows of the pipeline."""
    return f"{etag} {pipeline.live_id} {pipeline.paused_at is not None}"


class Workspace:
    def __init__(self, request: HttpRequest, pipeline: Pipeline) -> None:
        self.request = request
        self.status = SharedStatus(pipeline)
        self.posted = dict(request.POST.lists())
        self.etag = request.POST.get("etag", "")  # of the draft that the user was looking at
        self.open_keys = set(request.POST.getlist("open"))
        self.focus = ""  # the id of the element that takes the focus
        self.reveal = ""  # the id of one to bring into view, where the focus should stay
        self.news = ""  # of what someone else has just done
        self._was_current = self.etag == pipeline.etag
        self.renamed_flows: dict[tuple[str, str], str] = {}  # by this request, under their step's id and former name
        self.applied_form: StepForm | None = None  # the step's form as it was posted, once it is in the draft
        self.notice: Notice | None = None
        self.question: Question | None = None
        self.http_status = 200
        # The inspector shows one of these.
        self.step_form: StepForm | None = None
        self.curl: CurlForm | None = None  # inside the step's form
        self.gap: Gap | None = None
        self.reconnecting: Block | None = None
        self.subflow: SubflowPane | None = None
        self.trigger_form: TriggerForm | None = None
        # A key made in the trigger's form stays in view for as long as that form is open.
        self.new_key = request.POST.get("new_key", "")
        self.key_name = request.POST.get("key_name", pipeline.slug)
        self.key_errors: list[str] = []

    @property
    def pipeline(self) -> Pipeline:
        return self.status.pipeline

    @property
    def project(self) -> Project:
        return self.pipeline.project

    @property
    def document(self) -> JsonObject:
        return self.status.document

    @property
    def draft(self) -> DocumentWithIds:
        return draft_of(self.pipeline)

    @property
    def pane(self) -> str:
        """The id of what the inspector is about."""
        if self.step_form:
            return self.step_form.step_id
        if self.reconnecting:
            return self.draft.block_id(self.reconnecting.key)
        return self.subflow.id if self.subflow else self.gap_target

    @property
    def gap_target(self) -> str:
        return gap_target(self.draft, self.gap.block, self.gap.lane, self.gap.position) if self.gap else ""

    @property
    def renamed_targets(self) -> str:
        """For the commands that wait in the browser, and name a branch that this request has renamed."""
        renamed = ((step, was, now) for (step, was), now in self.renamed_flows.items() if was != now)
        return json.dumps([(end_target(step, was), end_target(step, now)) for step, was, now in renamed])

    @property
    def continued_state(self) -> str:
        """For a page that keeps the form which it posted, because the user has gone on typing in it."""
        applied = self.applied_form
        return applied.state_once_applied if applied and applied.step_id == self.pane else ""

    @property
    def findings(self) -> dict[str, dict[str, list[str]]]:
        return self.trigger_form.findings(self.pipeline.slug) if self.trigger_form else {}

    @property
    def pickable(self) -> dict[str, object]:
        secrets = self.project.secrets.values_list("name", flat=True)
        return {"secrets": secrets, "subflows": list(self.document.get("subflows", {}))}

    @property
    def approver_names(self) -> list[str]:
        return approver_names(user_of(self.request), self.project)

    @property
    def curl_box(self) -> CurlForm | None:
        """It stays open for as long as its step does."""
        form = self.step_form
        return self.curl if self.curl and form and self.curl.step_id == form.step_id else None

    def may(self, permission: Permission) -> bool:
        return may(user_of(self.request), self.pipeline, permission)

    def require(self, permission: Permission) -> None:
        require(user_of(self.request), self.pipeline, permission)

    def canvas(self) -> Canvas:
        today = traffic.by_tool(self.pipeline.slug, traffic.TODAY)
        on_screen = set(self.request.POST.get("stamps", "").split())
        warnings = size_warnings(self.pipeline, user_of(self.request), self.document)
        problems = [*check(self.project, self.document).problems, *warnings]
        return Canvas(self.document, problems, self.open_keys, self._mark(), today, on_screen, self.draft.ids)

    def _mark(self) -> Mark | None:
        if self.step_form:
            return Mark(self.step_form.block_key, self.step_form.name)
        if self.gap:
            return Mark(self.gap.block.key, lane=self.gap.lane, position=self.gap.position)
        return Mark(subflow_key(self.subflow.name)) if self.subflow else None

    def edit(self, operation: Callable[[JsonObject], JsonObject], label: str = drafts.ANY_CHANGE) -> None:
        self.require(Permission.EDIT)
        try:
            self.adopt(drafts.edit(self.pipeline, self.etag, operation, str(self.request.user), label))
        except drafts.StaleDraft as stale:
            self.status = SharedStatus(stale.pipeline)
            raise

    def adopt(self, pipeline: Pipeline) -> None:
        """Goes on with the draft as the user's own change has left it."""
        if pipeline.live_id == self.pipeline.live_id:
            pipeline.live = self.pipeline.live
        open_ids = set(map(self.draft.block_id, self.open_keys))
        self.status, self.etag = SharedStatus(pipeline), pipeline.etag
        self.open_keys = {key for key, ids in self.draft.ids.items() if ids["id"] in open_ids}

    def select_step(self, block_key: str, name: str) -> None:
        self.open_step_form(block_key, name)
        if self.step_form:
            self.open_keys.add(block_key)

    def open_step_form(self, block_key: str, name: str) -> None:
        """Leaves the step's block collapsed if it is."""
        block = find_block(self.document, block_key)
        step = block.step(name) if block else None
        self.close_inspector()
        if step:
            self.step_form = StepForm.open(block_key, step, self.draft.step_id(block_key, name))

    def reopen_inspector(self) -> None:
        """From the draft as it now is. It closes if what it showed is gone."""
        if self.step_form:
            self.open_step_form(*self.draft.step_addresses.get(self.step_form.step_id, ("", "")))
        elif self.subflow and self.subflow.id not in (ids["id"] for ids in self.draft.ids.values()):
            self.close_inspector()

    def close_inspector(self) -> None:
        self.step_form = self.gap = self.reconnecting = self.subflow = None

    def refuse(self, notice: Notice | None, http_status: int) -> None:
        self.notice, self.http_status = notice, http_status

    def ask(self, question: Question) -> None:
        self.question, self.http_status = question, 409

    def render(self, template: str = "editor/workspace.html", **extra: object) -> HttpResponse:
        canvas = self.canvas()
        context = {"workspace": self, "status": self.status, "canvas": canvas, "step_types": step_types_in_order()}
        context["editable"] = self.may(Permission.EDIT)
        context["etag"] = etag = self.pipeline.etag
        context["version"] = version_of(self.pipeline, etag)
        context["undo"], context["redo"] = changes.to_undo(self.pipeline, etag), changes.to_redo(self.pipeline, etag)
        context["pickable"] = self.pickable
        # Decided before the draft's own problems are attached: those are no typing that could be lost.
        context["unapplied"] = bool(self.step_form and (self.step_form.changed or self.step_form.invalid))
        if self.subflow:
            context["unapplied"] = self.subflow.typed != self.subflow.name
            context["callers"] = callers_of(self.document, self.subflow.name)
        if (form := self.step_form) and (block := find_block(self.document, form.block_key)):
            context["step"] = step = block.step(form.name)
            if step and block.flow(ON_PROCESS)[-1:] == [step.source] and (content := content_of(block)) is not None:
                context["content"] = "file" if isinstance(content, StoredFile) else "text"
            if step and not context["unapplied"]:
                for problem in canvas.flags.problems:
                    if step_at(block, problem.path) is step:
                        form.attach(Problem(problem.path[len(step.path) :], problem.message, problem.severity))
        response = render(self.request, template, context | extra, status=self.http_status)
        if self._was_current:
            # Any change in this reply is then the user's own, so the commands that wait behind it can go on from there.
            response.headers["Toolrail-Was-Current"] = "true"
        selected = (self.step_form.block_key, self.step_form.name) if self.step_form else ("", "")
        view_memory.remember(response, self.pipeline.slug, selected, self.open_keys)
        return response
