"""The problems of a document in its project."""

from dataclasses import replace
from urllib.parse import urlsplit

from builder.host.environment import environment
from builder.pipelines.approvers import approver_problems
from builder.pipelines.destinations import reach, with_connections
from builder.pipelines.permissions import pipelines_in
from builder.pipelines.sign_in_checks import grant_problems
from runtime.document.compatibility.findings import as_warnings, findings_in
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import scopes_of
from runtime.document.model import Trigger
from runtime.document.problems import Problem
from runtime.engine.compile import Compiled, compile_document
from runtime.engine.installation import Installation
from runtime.outbound.addresses import is_loopback
from runtime.store.models import DEFAULT_PROJECT, Project

_WHO_MAY_CALL = (
    "No access switch is on, so a call from another machine, or through a proxy, gets 401. "
    "Turn on Sign-in, API Key or a JWT. "
    "Or set allowAnonymous to true to let anyone call, or to false to serve only the machine that Toolrail runs on."
)


def installation(project: Project) -> Installation:
    """What a pipeline of this project can see of the installation."""
    slugs = set(pipelines_in(project).values_list("slug", flat=True))
    secrets, connections = set(project.secret_names()), project.connection_types()
    option = "" if project.name == DEFAULT_PROJECT else f" --project {project}"
    return Installation(project.variable_values(), secrets, slugs, connections, option)


def check(project: Project, document: JsonObject) -> Compiled:
    compiled = compile_document(document, installation(project), reach())
    compiled = with_connections(project, compiled, has_sign_in=bool((document.get("trigger") or {}).get("signIn")))
    problems = [*compiled.problems, *as_warnings(findings_in(document)), *approver_problems(document)]
    if (document.get("trigger") or {}).get("signInGrants"):
        scopes = scopes_of(document)
        problems += (
            each.under("trigger") for each in grant_problems(Trigger.model_validate(document["trigger"]), scopes)
        )
    if must_say_who_may_call(document):
        problems.append(Problem(("trigger", "allowAnonymous"), _WHO_MAY_CALL, "warning"))
    return replace(compiled, problems=problems)


def must_say_who_may_call(document: JsonObject) -> bool:
    """Other machines are meant to reach the gateway, and nobody has said whether they may call this server."""
    trigger = document.get("trigger")
    if is_gateway_local() or trigger is None or "allowAnonymous" in trigger:
        return False
    return Trigger.model_validate(trigger).refuses_other_machines


def is_gateway_local() -> bool:
    gateway = environment().external
    return is_loopback(gateway.host) and is_loopback(urlsplit(gateway.url).hostname or "")
