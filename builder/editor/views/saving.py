"""The editor's Save, and its questions: who may call, a private address, a failing test, a risky change."""

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError

from builder.accounts import keys
from builder.editor.views.workspace import Question, Workspace
from builder.edits import EditRefused
from builder.edits.tools import add_aliases
from builder.egress import allow_list
from builder.host.environment import environment
from builder.pipelines.checks import check, must_say_who_may_call
from builder.pipelines.permissions import Permission
from builder.pipelines.status import SharedStatus
from builder.releases import deploying
from builder.releases.deploy_gate import FailingTests
from builder.runs.usage import usage_of
from builder.testing.saved import accepting_new_results
from builder.web.access import NOT_INSTALLATION_ADMIN, user_of
from runtime.document.jsontext import JsonObject
from runtime.document.problems import InvalidDocument, errors_in
from runtime.engine.address_checks import PrivateAddress
from runtime.saved_tests.verdicts import verify

# By the answer to "Who may call?": what it sets in the trigger.
_ACCESS = {
    "key": {"apiKey": True},
    "sign-in": {"signIn": True},
    "anyone": {"allowAnonymous": True},
    "machine": {"allowAnonymous": False},
}


def save(workspace: Workspace, agreed: str = deploying.NO_BREAK) -> None:
    workspace.require(Permission.EDIT)
    # A stale draft is refused without a question. An answer to a later question comes after these two.
    if agreed or workspace.etag != workspace.pipeline.etag or not (question := _first_question(workspace)):
        deploy(workspace, agreed)
    else:
        workspace.ask(question)


def _first_question(workspace: Workspace) -> Question | None:
    pipeline = workspace.pipeline
    compiled = check(pipeline.project, workspace.document)
    if not all(isinstance(error, PrivateAddress) for error in errors_in(compiled.problems)):
        return None
    if compiled.plan and must_say_who_may_call(workspace.document):
        url = f"{environment().external.url}/mcp/{pipeline.slug}"
        return Question("editor/who_may_call.html", {"url": url, "has_key": keys.any_opens(pipeline)})
    if addresses := allow_list.not_allowed((each.host, each.port) for each in compiled.destinations):
        return Question("editor/private_addresses.html", {"addresses": addresses, "can_deploy": bool(compiled.plan)})
    return None


def allow_addresses(workspace: Workspace, *addresses: str) -> None:
    if not (user := user_of(workspace.request)).is_admin:
        raise PermissionDenied(NOT_INSTALLATION_ADMIN)
    try:
        for address in addresses:
            allow_list.allow(address, str(user))
    except ValidationError as refusal:
        raise EditRefused(" ".join(refusal.messages)) from None


def allow_and_save(workspace: Workspace, *addresses: str) -> None:
    allow_addresses(workspace, *addresses)
    save(workspace)


def deploy(workspace: Workspace, agreed: str = deploying.NO_BREAK) -> None:
    request, pipeline = workspace.request, workspace.pipeline
    workspace.require(Permission.EDIT)
    try:
        deployment = deploying.deploy(pipeline, workspace.etag, str(request.user), agreed)
    except InvalidDocument as invalid:
        count = len(invalid.problems)
        live = f" Release {pipeline.live.number} is still live." if pipeline.live else ""
        errors = "an error" if count == 1 else f"{count} errors"
        messages.error(request, f"Not deployed: the draft has {errors}, listed under Problems.{live}")
    except FailingTests as failing:
        # A tool that has begun to fail is hardly ever meant to, so that is accepted only test by test.
        can_accept = all(
            each.can_be_accepted and not (each.faults or each.turns_into_error) for each in failing.failures
        )
        context = {"failing": failing, "failures": failing.failures, "can_accept": can_accept}
        workspace.ask(Question("editor/failing_tests.html", context))
    except deploying.UndoesRestore as undoes:
        usages = usage_of(pipeline.slug, undoes.breaks.broken)
        context = {"undoes": undoes, "usages": usages, "is_asked_again": bool(agreed)}
        workspace.ask(Question("editor/undoes_restore.html", context))
    except deploying.WeakensSafeguards as weakens:
        usages = usage_of(pipeline.slug, weakens.breaks.broken)
        context = {"weakens": weakens, "usages": usages, "is_asked_again": bool(agreed)}
        workspace.ask(Question("editor/safeguards.html", context))
    except deploying.BreaksClients as breaks:
        _ask(workspace, breaks, is_asked_again=bool(agreed))
    else:
        workspace.status = SharedStatus(deployment.release.pipeline)
        messages.success(request, deployment.outcome + _untested(workspace.document, deployment.tests_passed))


def _untested(document: JsonObject, tests_passed: int) -> str:
    count = sum(bool(verdict.untested) for verdict in verify(document)) if tests_passed else 0
    tests = "A test leaves" if count == 1 else f"{count:,} tests leave"
    return f" {tests} a pinned step untested: see Saved tests." if count else ""


def choose_callers(workspace: Workspace, answer: str = "") -> None:
    if answer not in _ACCESS:
        raise BadRequest("Unknown answer.")
    workspace.edit(
        lambda draft: draft | {"trigger": (draft.get("trigger") or {}) | _ACCESS[answer]}, "choosing who may call"
    )
    user, pipeline = user_of(workspace.request), workspace.pipeline
    if answer == "key" and workspace.may(Permission.ADMINISTER) and not keys.any_opens(pipeline):
        workspace.new_key = keys.create(keys.free_name(pipeline.project, pipeline.slug), [pipeline], [], "", str(user))
    save(workspace)
    # Any other question shows the new key too.
    if workspace.new_key and workspace.question is None:
        workspace.question = Question("editor/new_key.html", {})


def accept_results(workspace: Workspace) -> None:
    workspace.require(Permission.EDIT)
    # The edit is refused unless the draft is still the one whose results were shown.
    workspace.edit(accepting_new_results(workspace.project, workspace.document), "accepting the tests' new results")
    deploy(workspace)


def keep_names(workspace: Workspace, *renames: str) -> None:
    """Each rename is written `old>new`."""
    aliases = {old: new for old, _, new in (rename.partition(">") for rename in renames)}
    label = f"keeping {next(iter(aliases))} as an alias" if len(aliases) == 1 else "keeping the old names as aliases"
    workspace.edit(lambda draft: add_aliases(draft, aliases), label)
    deploy(workspace)


def _ask(workspace: Workspace, breaks: deploying.BreaksClients, is_asked_again: bool) -> None:
    renames = [f"{tool.name}>{tool.new_name}" for tool in breaks.broken if tool.new_name and tool.kind == "tool"]
    context = {
        "breaks": breaks,
        "usages": usage_of(breaks.slug, breaks.broken),
        "renames": renames,
        "only_renames": len(renames) == sum(len(tool.breaks) for tool in breaks.broken),
        "is_asked_again": is_asked_again,
    }
    workspace.ask(Question("editor/breaking.html", context))
