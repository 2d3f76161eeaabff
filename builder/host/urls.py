"""The routes of the pages."""

from django.contrib.auth.views import LogoutView
from django.urls import path

from builder.accounts.views import account, audit, keys, people, projects, setup, sso
from builder.approvals import views as approvals
from builder.connections.views import (
    connection_dialog,
    connections,
    database_dialog,
    linked_accounts,
    secrets_and_variables,
)
from builder.editor.views import assist, editor, finder, mapping, trigger
from builder.egress import views as egress
from builder.importers.views import document, mcp, openapi
from builder.pipelines.views import connect, pipelines
from builder.reference import views as reference
from builder.releases import views as releases
from builder.runs import views as runs
from builder.stored_values import views as stored_values
from builder.testing.views import chat, saved_tests, test_panel

handler500 = "builder.host.error_pages.server_error"
urlpatterns = [
    path("", pipelines.index, name="pipelines"),
    path("login", setup.log_in, name="login"),
    *sso.on_builder.routes(""),
    path("logout", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>", setup.make_first_admin, name="setup"),
    path("pipelines", pipelines.create, name="create_pipeline"),
    path("pipelines/<slug:slug>", editor.page, name="editor"),
    path("pipelines/<slug:slug>/edit", editor.act, name="edit"),
    path("pipelines/<slug:slug>/sync", editor.sync, name="sync"),
    path("pipelines/<slug:slug>/copy", editor.copy, name="copy_step"),
    path("pipelines/<slug:slug>/find", finder.find, name="find"),
    path("pipelines/<slug:slug>/assist/check", assist.check, name="check_step"),
    path("pipelines/<slug:slug>/assist/complete", assist.completions, name="complete"),
    path("pipelines/<slug:slug>/assist/tools", assist.tools, name="remote_tools"),
    path("pipelines/<slug:slug>/assist/arguments", assist.arguments, name="remote_arguments"),
    path("pipelines/<slug:slug>/assist/fields", mapping.fields, name="fields"),
    path("pipelines/<slug:slug>/assist/problems", assist.problems, name="problems"),
    path("pipelines/<slug:slug>/trigger", trigger.act, name="trigger"),
    path("pipelines/<slug:slug>/test", test_panel.panel, name="test"),
    path("test-approval/<slug:slug>", test_panel.link, name="test_link"),
    path("pipelines/<slug:slug>/pin", test_panel.pin, name="pin"),
    path("pipelines/<slug:slug>/saved-tests", saved_tests.panel, name="saved_tests"),
    path("runs/<uuid:run_id>/test", saved_tests.make_from_run, name="run_to_test"),
    path("pipeline.schema.json", reference.download, name="document_schema"),
    path("pipelines/<slug:slug>/export", pipelines.export, name="export_pipeline"),
    path("pipelines/<slug:slug>/delete", pipelines.delete, name="delete_pipeline"),
    path("pipelines/<slug:slug>/releases", releases.index, name="releases"),
    path("pipelines/<slug:slug>/releases/<int:number>/restore", releases.restore, name="restore"),
    path("pipelines/<slug:slug>/releases/<int:number>/confirm", releases.confirm_restore, name="confirm_restore"),
    path("pipelines/<slug:slug>/replicas", releases.replicas, name="replicas"),
    path("pipelines/<slug:slug>/difference", releases.difference, name="difference"),
    path("pipelines/<slug:slug>/discard", releases.discard, name="discard"),
    path("pipelines/<slug:slug>/pause", releases.set_paused, {"paused": True}, name="pause"),
    path("pipelines/<slug:slug>/resume", releases.set_paused, {"paused": False}, name="resume"),
    path("pipelines/<slug:slug>/duplicate", pipelines.duplicate, name="duplicate_pipeline"),
    path("import", document.page, name="import_pipeline"),
    path("import/openapi", openapi.page, name="import_openapi"),
    path("import/mcp", mcp.page, name="import_mcp"),
    path("pipelines/<slug:slug>/connect", connect.page, name="connect"),
    path("pipelines/<slug:slug>/store", stored_values.index, name="stored_values"),
    path("pipelines/<slug:slug>/store/clear", stored_values.clear, name="clear_stored_values"),
    path("pipelines/<slug:slug>/runs", runs.index, name="pipeline_runs"),
    path("pipelines/<slug:slug>/charts", runs.charts, name="charts"),
    path("runs", runs.index, name="runs"),
    path("runs/<uuid:run_id>", runs.page, name="run"),
    path("runs/<uuid:run_id>/canvas", runs.on_canvas, name="run_canvas"),
    path("runs/<uuid:run_id>/cancel", runs.cancel, name="cancel_run"),
    path("pipelines/<slug:slug>/chat", chat.panel, name="chat"),
    path("approvals", approvals.index, name="approvals"),
    path("approvals/<str:approval_id>", approvals.page, name="approval"),
    path("keys", keys.index, name="keys"),
    path("keys/revoke", keys.revoke, name="revoke_key"),
    path("connections", connections.index, name="connections"),
    path("connections/form", connection_dialog.form, name="connection_form"),
    path("connections/set", connection_dialog.submit, name="set_connection"),
    path("connections/test", connections.test, name="test_connection"),
    path("connections/delete", connections.delete, name="delete_connection"),
    path("connections/link", linked_accounts.link, name="link_account"),
    path("connections/callback", linked_accounts.callback, name="link_callback"),
    path("connections/unlink", linked_accounts.unlink, name="unlink_account"),
    path("secrets", secrets_and_variables.index, name="values"),
    path("secrets/set", secrets_and_variables.set_secret, name="set_secret"),
    path("secrets/database", database_dialog.database, name="database_secret"),
    path("secrets/delete", secrets_and_variables.delete_secret, name="delete_secret"),
    path("variables/set", secrets_and_variables.set_variable, name="set_variable"),
    path("variables/delete", secrets_and_variables.delete_variable, name="delete_variable"),
    path("people", people.index, name="people"),
    path("people/<int:person_id>", people.page, name="person"),
    path("people/<int:person_id>/tokens", people.revoke_tokens, name="person_tokens"),
    path("projects", projects.index, name="projects"),
    path("projects/<str:name>", projects.page, name="project"),
    path("projects/<str:name>/delete", projects.delete, name="delete_project"),
    path("addresses", egress.index, name="egress"),
    path("addresses/allow", egress.allow, name="allow_address"),
    path("addresses/remove", egress.remove, name="remove_address"),
    path("audit", audit.index, name="audit"),
    path("tokens", account.token_list, name="tokens"),
    path("tokens/<int:token_id>/revoke", account.revoke_token, name="revoke_token"),
    path("password", account.password, name="password"),
]
