from django.contrib.auth.views import LogoutView
from django.urls import include, path

from builder.views import editor, pipelines, releases, setup, trigger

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
    path("api/v1/", include("builder.api.urls")),
]
