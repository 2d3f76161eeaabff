from django.contrib.auth.views import LogoutView
from django.urls import include, path

from builder.views import account, audit, connect, editor, keys, people, pipelines, releases, setup, trigger, values

urlpatterns = [
    path("", pipelines.index, name="pipelines"),
    path("login", setup.log_in, name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>", setup.make_first_admin, name="setup"),
    path("pipelines", pipelines.create, name="create_pipeline"),
    path("pipelines/<slug:slug>", editor.page, name="editor"),
    path("pipelines/<slug:slug>/edit", editor.act, name="edit"),
    path("pipelines/<slug:slug>/trigger", trigger.act, name="trigger"),
    path("pipelines/<slug:slug>/export", pipelines.export, name="export_pipeline"),
    path("pipelines/<slug:slug>/delete", pipelines.delete, name="delete_pipeline"),
    path("pipelines/<slug:slug>/releases", releases.index, name="releases"),
    path("pipelines/<slug:slug>/releases/<int:number>/restore", releases.restore, name="restore"),
    path("pipelines/<slug:slug>/connect", connect.page, name="connect"),
    path("keys", keys.index, name="keys"),
    path("keys/revoke", keys.revoke, name="revoke_key"),
    path("secrets", values.index, name="values"),
    path("secrets/set", values.set_secret, name="set_secret"),
    path("secrets/delete", values.delete_secret, name="delete_secret"),
    path("variables/set", values.set_variable, name="set_variable"),
    path("variables/delete", values.delete_variable, name="delete_variable"),
    path("people", people.index, name="people"),
    path("people/<int:person_id>", people.change, name="change_person"),
    path("audit", audit.index, name="audit"),
    path("tokens", account.token_list, name="tokens"),
    path("tokens/<int:token_id>/revoke", account.revoke_token, name="revoke_token"),
    path("password", account.password, name="password"),
    path("api/v1/", include("builder.api.urls")),
]
