"""The Saved tests panel under the canvas, the editor's actions on tests, and the button on a run's page."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlencode
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from builder.editor.views.workspace import Question, Workspace
from builder.edits import EditRefused
from builder.edits.saved_tests import remove_test, require_operation, require_test
from builder.pipelines import drafts
from builder.pipelines.parsed import document_in
from builder.pipelines.permissions import Permission, may, pipeline_for, run_for
from builder.testing import saved
from builder.testing.recording_again import WouldWrite, record_again
from builder.web.access import user_of
from runtime.document import limits
from runtime.document.jsontext import BadJson, JsonObject, parse_json, pretty_json
from runtime.document.kinds import split_name
from runtime.document.problems import InvalidDocument, shorten
from runtime.saved_tests.verdicts import Verdict, failures_in, verify

_PANEL = "saved-tests"  # as the workspace's focus, it opens the panel
_PER_PAGE = 100
_OWN_FIELDS = ("name", "assert")


@dataclass(frozen=True)
class Row:
    tool: str
    test: JsonObject
    verdict: Verdict | None  # None for a viewer, who runs nothing

    @property
    def fails(self) -> bool:
        return self.verdict is not None and not self.verdict.passed

    @property
    def can_be_recorded(self) -> bool:
        if self.verdict is None or self.verdict.needs_arguments or self.verdict.lacks_variables:
            return False
        return self.verdict.needs_recording or bool(self.test.get("recorded"))

    @property
    def has_unnoted_recordings(self) -> bool:
        """As a test that is older than noted requests has."""
        untested = self.verdict.untested if self.verdict else ()
        return any("request" not in each and each["step"] not in untested for each in self.test.get("recorded", []))

    @property
    def typed(self) -> dict[str, str]:
        """What the test's form opens with."""
        assertions = "\n".join(" ".join(source.splitlines()) for source in self.test.get("assert", []))
        rest = {key: value for key, value in self.test.items() if key not in _OWN_FIELDS}
        return {"name": self.test["name"], "assertions": assertions, "rest": pretty_json(rest)}


@require_POST
def panel(request: HttpRequest, slug: str) -> HttpResponse:
    user, posted = user_of(request), request.POST
    is_run = posted.get("action") == "run"
    pipeline = pipeline_for(user, slug, Permission.EDIT if is_run else Permission.VIEW)
    draft = document_in(pipeline.draft)
    verdicts = verify(draft, afresh=is_run) if may(user, pipeline, Permission.EDIT) else []
    by_name = {(verdict.tool, verdict.name): verdict for verdict in verdicts}
    rows = [Row(tool, test, by_name.get((tool, test["name"]))) for tool, test in saved.all_tests(draft)]
    rows.sort(key=lambda row: not row.fails)
    # After a Save that they stopped, the first failure is what there is to see.
    asked = (posted.get("tool"), posted.get("test")) if posted.get("action") != "failures" else None
    position = next((at for at, row in enumerate(rows) if (row.tool, row.test["name"]) == asked), 0)
    page = Paginator(rows, _PER_PAGE).get_page(posted.get("page") or position // _PER_PAGE + 1)
    chosen = (page[0] if posted.get("page") else rows[position]) if rows else None
    context: dict[str, object] = {"page": page, "chosen": chosen, "failures": len(failures_in(verdicts))}
    if chosen and chosen.verdict and chosen.verdict.needs_arguments:
        context["fields"], _ = saved.argument_fields(require_operation(draft, chosen.tool), chosen.test)
    return render(request, "dock/saved_tests.html", context)


@require_POST
def make_from_run(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = run_for(user_of(request), run_id, Permission.EDIT)
    pipeline = pipeline_for(user_of(request), run.slug, Permission.EDIT)
    try:
        change = saved.from_run(pipeline, user_of(request), run_id)
        drafts.edit(pipeline, None, change.operation, str(request.user), change.label)
    except (EditRefused, InvalidDocument) as refusal:
        messages.error(request, str(refusal))
        return redirect("run", run_id)
    messages.success(request, _made(change))
    query = urlencode({"tool": change.tool, "test": change.test["name"]})
    return redirect(f"{reverse('editor', args=[pipeline.slug])}?{query}")


def _made(change: saved.Change) -> str:
    pinned = dict.fromkeys(each["step"] for each in change.test.get("recorded", []) if each.get("pinned"))
    untested = f" It does not test what is pinned: {shorten(', '.join(pinned))}." if pinned else ""
    return f"Added a test to {change.tool}. It passes, and runs on every Save.{untested}"


def _named(workspace: Workspace) -> tuple[str, str]:
    workspace.require(Permission.EDIT)
    return workspace.request.POST.get("test_tool", ""), workspace.request.POST.get("test_name", "")


def _make(workspace: Workspace, run_id: str) -> None:
    workspace.require(Permission.EDIT)
    try:
        identity = UUID(run_id)
    except ValueError:
        raise BadRequest("That is not a run's id.") from None
    change = saved.from_run(workspace.pipeline, user_of(workspace.request), identity)
    workspace.edit(change.operation, change.label)
    messages.success(workspace.request, _made(change))


def _show(workspace: Workspace) -> None:
    workspace.focus = _PANEL


def _accept(workspace: Workspace) -> None:
    change = saved.acceptance(workspace.project, workspace.document, *_named(workspace))
    workspace.edit(change.operation, change.label)
    messages.success(workspace.request, "The test now expects this result. Press Save to deploy.")


def _record(workspace: Workspace, tool: str = "", quoted_name: str = "", agreed: str = "") -> None:
    workspace.require(Permission.EDIT)
    request, name = workspace.request, unquote(quoted_name)
    # Before anything runs, because the user has not seen what a newer draft would do.
    if workspace.etag != workspace.pipeline.etag:
        raise drafts.StaleDraft(workspace.pipeline)
    try:
        recorded = record_again(workspace.pipeline, user_of(request), tool, name, agreed)
    except WouldWrite as refusal:
        answer = "|".join(["record-test", tool, quote(name, safe=""), refusal.stamp])
        context = {"test": require_test(workspace.document, tool, name), "writes": refusal.writes, "answer": answer}
        workspace.ask(Question("dock/record_again.html", context | {"kind": split_name(tool)[0]}))
        return
    workspace.adopt(recorded.pipeline)
    if recorded.was_overtaken:
        # This drops any command that waits behind the call, such as a Save of changes that the user has not seen.
        workspace.http_status = 409
    [verdict] = verify(workspace.document, tool, name)
    outcome = "It passes." if verdict.passed else "Its result has changed: see Saved tests."
    level = messages.ERROR if recorded.new_failures else messages.SUCCESS
    messages.add_message(request, level, " ".join(["Recorded the test again.", outcome, *recorded.new_failures[:1]]))
    if not verdict.passed:
        _show(workspace)


def _give_arguments(workspace: Workspace) -> None:
    change = saved.new_arguments(
        workspace.project, workspace.document, *_named(workspace), workspace.request.POST.dict()
    )
    workspace.edit(change.operation, change.label)


def _give_variables(workspace: Workspace) -> None:
    change = saved.new_variables(workspace.project, workspace.document, *_named(workspace))
    workspace.edit(change.operation, change.label)


def _change(workspace: Workspace) -> None:
    (tool, name), posted = _named(workspace), workspace.request.POST
    former = Row(tool, require_test(workspace.document, tool, name), None)
    try:
        rest = parse_json(posted.get("rest", "").strip().encode() or b"{}", limits.DOCUMENT_DEPTH)
    except BadJson as error:
        raise EditRefused(str(error)) from None
    if not isinstance(rest, dict) or rest.keys() & _OWN_FIELDS:
        raise EditRefused("The rest of the test is a JSON object, without name and assert.")
    assertions = [line.strip() for line in posted.get("assertions", "").splitlines() if line.strip()]
    if "\n".join(assertions) == former.typed["assertions"]:
        assertions = former.test.get("assert", [])
    if "compares" not in posted:
        rest.pop("expect", None)
    test = {"name": posted.get("name", "").strip(), **rest, **({"assert": assertions} if assertions else {})}
    test = {key: test[key] for key in former.test if key in test} | test
    change = saved.replacement(workspace.project, tool, name, test)
    if "compares" in posted and test.get("expect") is None:
        accepted = saved.acceptance(workspace.project, change.operation(workspace.document), tool, test["name"])
        change = saved.replacement(workspace.project, tool, name, accepted.test)
    workspace.edit(change.operation, change.label)


def _remove(workspace: Workspace) -> None:
    tool, name = _named(workspace)
    workspace.edit(lambda draft: remove_test(draft, tool, name), f"deleting a test of {tool}")
    messages.success(workspace.request, "Deleted the test. Undo brings it back.")


ACTIONS: dict[str, Callable[..., None]] = {
    "make-test": _make,
    "show-tests": _show,
    "accept-test": _accept,
    "record-test": _record,
    "give-test-arguments": _give_arguments,
    "give-test-variables": _give_variables,
    "change-test": _change,
    "remove-test": _remove,
}
