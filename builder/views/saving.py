"""The editor's Save, and the questions that it asks when a saved test fails or a change can break clients."""

from django.contrib import messages

from builder.edits.tools import add_aliases
from builder.models import Role
from builder.pipelines import releases
from builder.pipelines.parsed import SharedStatus
from builder.pipelines.passing import FailingTests
from builder.runs.usage import usage_of
from builder.trials.saved import with_new_results
from builder.views.access import require_role
from builder.views.workspace import Question, Workspace
from runtime.document.problems import InvalidDocument


def save(workspace: Workspace, agreed: str = releases.NO_BREAK) -> None:
    request, pipeline = workspace.request, workspace.pipeline
    require_role(request, Role.EDITOR)
    try:
        deployment = releases.deploy(pipeline.slug, workspace.etag, str(request.user), agreed)
    except InvalidDocument as invalid:
        count = len(invalid.problems)
        live = f" Release {pipeline.live.number} is still live." if pipeline.live else ""
        errors = "an error" if count == 1 else f"{count} errors"
        messages.error(request, f"Not deployed: the draft has {errors}, listed under Problems.{live}")
    except FailingTests as failing:
        can_accept = all(verdict.differences and not verdict.faults for verdict in failing.failures)
        context = {"failing": failing, "failures": failing.failures, "can_accept": can_accept}
        workspace.ask(Question("editor/failing_tests.html", context))
    except releases.BreaksClients as breaks:
        _ask(workspace, breaks, is_asked_again=bool(agreed))
    else:
        workspace.status = SharedStatus(deployment.release.pipeline)
        messages.success(request, deployment.outcome)


def accept_results(workspace: Workspace) -> None:
    require_role(workspace.request, Role.EDITOR)
    # The edit is refused unless the draft is still the one whose results were shown.
    accepted = with_new_results(workspace.document)
    workspace.edit(lambda _: accepted, "accepting the tests' new results")
    save(workspace)


def keep_names(workspace: Workspace, *renames: str) -> None:
    """Each rename is written `old>new`."""
    aliases = {old: new for old, _, new in (rename.partition(">") for rename in renames)}
    label = f"keeping {next(iter(aliases))} as an alias" if len(aliases) == 1 else "keeping the old names as aliases"
    workspace.edit(lambda draft: add_aliases(draft, aliases), label)
    save(workspace)


def _ask(workspace: Workspace, breaks: releases.BreaksClients, is_asked_again: bool) -> None:
    renames = [f"{tool.name}>{tool.new_name}" for tool in breaks.broken if tool.new_name]
    context = {
        "breaks": breaks,
        "usages": usage_of(breaks.slug, breaks.broken),
        "renames": renames,
        "only_renames": len(renames) == sum(len(tool.breaks) for tool in breaks.broken),
        "is_asked_again": is_asked_again,
    }
    workspace.ask(Question("editor/breaking.html", context))
