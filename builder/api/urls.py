from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView

from builder.api import administration, chat, pipelines, runs, trials

app_name = "api"
urlpatterns = [
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="description"),
    path("pipelines", pipelines.PipelineList.as_view(), name="pipelines"),
    path("pipelines/<slug:slug>", pipelines.Draft.as_view(), name="draft"),
    path("pipelines/<slug:slug>/problems", pipelines.Problems.as_view(), name="problems"),
    path("pipelines/<slug:slug>/deploy", pipelines.Deploy.as_view(), name="deploy"),
    path("pipelines/<slug:slug>/discard", pipelines.Discard.as_view(), name="discard"),
    path("pipelines/<slug:slug>/undo", pipelines.Undo.as_view(), name="undo"),
    path("pipelines/<slug:slug>/redo", pipelines.Redo.as_view(), name="redo"),
    path("pipelines/<slug:slug>/duplicate", pipelines.Duplicate.as_view(), name="duplicate"),
    path("pipelines/<slug:slug>/pause", pipelines.Pause.as_view(), name="pause"),
    path("pipelines/<slug:slug>/resume", pipelines.Resume.as_view(), name="resume"),
    path("pipelines/<slug:slug>/difference", pipelines.Difference.as_view(), name="difference"),
    path("pipelines/<slug:slug>/tools/<str:name>", pipelines.Tool.as_view(), name="tool"),
    path("pipelines/<slug:slug>/releases", pipelines.ReleaseList.as_view(), name="releases"),
    path("pipelines/<slug:slug>/releases/<int:number>", pipelines.ReleaseDocument.as_view(), name="release"),
    path("pipelines/<slug:slug>/releases/<int:number>/restore", pipelines.Restore.as_view(), name="restore"),
    path("pipelines/<slug:slug>/test", trials.Trial.as_view(), name="test"),
    path("pipelines/<slug:slug>/test/tools", trials.TrialListing.as_view(), name="test_tools"),
    path("pipelines/<slug:slug>/pins", trials.PinList.as_view(), name="pins"),
    path("pipelines/<slug:slug>/pins/<str:block>/<str:step>", trials.StepPin.as_view(), name="pin"),
    path("pipelines/<slug:slug>/chat", chat.Chat.as_view(), name="chat"),
    path("models", chat.ChatModelList.as_view(), name="models"),
    path("models/<int:model_id>", chat.OneChatModel.as_view(), name="model"),
    path("runs", runs.RunList.as_view(), name="runs"),
    path("runs/<str:run_id>", runs.RunRecord.as_view(), name="run"),
    path("keys", administration.KeyList.as_view(), name="keys"),
    path("keys/<str:name>", administration.Key.as_view(), name="key"),
    path("secrets", administration.SecretList.as_view(), name="secrets"),
    path("secrets/<str:name>", administration.SecretValue.as_view(), name="secret"),
    path("variables", administration.VariableList.as_view(), name="variables"),
    path("variables/<str:name>", administration.VariableValue.as_view(), name="variable"),
    path("people", administration.PersonList.as_view(), name="people"),
    path("people/<str:username>", administration.Person.as_view(), name="person"),
    path("tokens", administration.TokenList.as_view(), name="tokens"),
    path("tokens/<int:token_id>", administration.Token.as_view(), name="token"),
    path("audit", administration.AuditList.as_view(), name="audit"),
]
