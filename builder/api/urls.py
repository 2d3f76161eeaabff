from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView

from builder.api import pipelines

app_name = "api"
urlpatterns = [
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="description"),
    path("pipelines", pipelines.PipelineList.as_view(), name="pipelines"),
    path("pipelines/<slug:slug>", pipelines.Draft.as_view(), name="draft"),
    path("pipelines/<slug:slug>/problems", pipelines.Problems.as_view(), name="problems"),
    path("pipelines/<slug:slug>/deploy", pipelines.Deploy.as_view(), name="deploy"),
    path("pipelines/<slug:slug>/tools/<str:name>", pipelines.Tool.as_view(), name="tool"),
    path("pipelines/<slug:slug>/releases", pipelines.ReleaseList.as_view(), name="releases"),
    path("pipelines/<slug:slug>/releases/<int:number>", pipelines.ReleaseDocument.as_view(), name="release"),
    path("pipelines/<slug:slug>/releases/<int:number>/restore", pipelines.Restore.as_view(), name="restore"),
]
