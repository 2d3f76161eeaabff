"""The OpenAPI page's Import button: reviews an update, and stores the tools with their connection or secrets."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from builder.connections import values
from builder.connections.import_scopes import missing_scopes
from builder.importers import openapi_drafts, storing
from builder.importers.common.documents import Decisions, ImportRefused
from builder.importers.common.review import review_of
from builder.importers.openapi.outcomes import Choices, Imported, Source, with_texts
from builder.importers.views import destination
from builder.pipelines.permissions import Permission, require
from builder.web.access import rights_of, user_of
from runtime.store.models import Pipeline, Project

NEW_CONNECTION = "+"  # no connection can have this name


def import_chosen(
    request: HttpRequest, project: Project, pipeline: Pipeline | None, source: Source, connection_urls: dict[str, str]
) -> HttpResponse:
    sent, author = request.POST, str(request.user)
    choices = _choices(sent, project, pipeline, connection_urls)
    typed = {key: value for key in sent.getlist("credential") if (value := sent.get(f"value-{key}", "").strip())}
    makes_connection = sent.get("connection") == NEW_CONNECTION
    if typed or makes_connection or "add_scopes" in sent:
        require(user_of(request), project, Permission.ADMINISTER)
    imported, decisions = openapi_drafts.prepare(source, choices, pipeline), destination.decisions_in(sent)
    missing = missing_scopes(project, imported)
    if pipeline:
        planned = storing.preview(imported, pipeline, Decisions())
        if planned.added:
            destination.require_access_answered(sent, pipeline)
        # Shown again if the draft has changed since, so that nothing is replaced unseen.
        if (planned.merged or imported.gone or missing) and sent.get("reviewed") != pipeline.etag:
            context = {
                "review": review_of(planned, imported.gone),
                "pipeline": pipeline,
                "missing": missing,
                "is_again": "reviewed" in sent,
            }
            return render(request, "openapi/review.html", context)
    # Scopes are added only if they are exactly the ones that the review showed.
    widening = missing if missing and sent.get("add_scopes") == " ".join(missing.scopes) else None
    if widening:
        widening.check()
    with transaction.atomic():
        if widening:
            widening.add(project, author)
        if makes_connection and imported.connection:
            _make_connection(project, choices.connection or "", imported, typed, author)
        _set_secrets(
            project, {name: typed[each.key] for name, each in imported.secrets.items() if each.key in typed}, author
        )
        record = openapi_drafts.record_of(imported)
        if pipeline:
            storing.store(outcome := storing.preview(imported, pipeline, decisions), record, pipeline, None, author)
        else:
            _, outcome = storing.create(project, imported, record, choices.slug, decisions, author)
    made = choices.connection if makes_connection and imported.connection else None
    done = destination.summary(outcome, len(decisions.removes.intersection(imported.gone)), made)
    if missing and not widening:
        done += f" {missing} An admin adds them under Connections."
    return destination.to_the_editor(request, choices.slug, f"{done} {_next_step(request, project, imported)}")


def _choices(sent: QueryDict, project: Project, pipeline: Pipeline | None, connection_urls: dict[str, str]) -> Choices:
    if not (operations := tuple(sent.getlist("operation"))):
        raise ImportRefused("Tick the operations to import.")
    slug = destination.chosen_slug(sent, project, pipeline)
    if (connection := sent.get("connection", "")) == NEW_CONNECTION:
        connection = destination.new_connection_name(sent, project, slug)
    elif connection and connection not in connection_urls:
        raise ImportRefused(f"The connection {connection[:64]} has been deleted. Choose another.")
    return Choices(
        slug,
        sent.get("base_url", ""),
        operations,
        secret_names={key: name for key in sent.getlist("credential") if (name := sent.get(f"name-{key}", "").strip())},
        bearer="bearer" in sent or (False if "offers_bearer" in sent else None),
        output_schemas="output_schemas" in sent,
        connection=connection,
        connection_url=connection_urls.get(connection, ""),
        update={"update": True, "copies": False}.get(sent.get("earlier", "")),
    )


def _make_connection(project: Project, name: str, imported: Imported, typed: dict[str, str], author: str) -> None:
    for credential in imported.connection_credentials:
        # Some APIs take their key as the user name, with no password.
        if credential.key not in typed and not credential.key.endswith("_PASSWORD"):
            raise ImportRefused(
                f"The connection needs a value for this: {credential.purpose} To set it later, choose No connection."
            )
    source = with_texts(imported.connection, lambda each: typed.get(each.key, ""))
    destination.make_connection(project, name, source, author)


def _set_secrets(project: Project, typed: dict[str, str], author: str) -> None:
    for name, value in typed.items():
        if project.secrets.filter(name=name).exists():
            raise ImportRefused(
                f"The secret {name} is set already. Leave its value empty to use it, or change the name."
            )
        try:
            values.set_secret(project, name, value, author)
        except ValidationError as refusal:
            raise ImportRefused(f"{name}: {' '.join(refusal.messages)}") from None


def _next_step(request: HttpRequest, project: Project, imported: Imported) -> str:
    are_set = set(project.secret_names())
    if not (unset := ", ".join(name for name in imported.secrets if name not in are_set)):
        return "Save deploys the draft."
    if rights_of(request).can_administer:
        return f"Set {unset} under Secrets, then Save."
    return f"Ask an admin to set {unset} under Secrets, then Save."
