"""The routes of a request to the API. They include those of the pages, to which its replies link."""

from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from builder.accounts import api as accounts
from builder.approvals import api as approvals
from builder.connections import api as connections
from builder.egress import api as egress
from builder.host import urls as pages
from builder.importers.api import conversions, mcp, openapi
from builder.pipelines import api as pipelines
from builder.releases import api as releases
from builder.runs import api as runs
from builder.stored_values import api as stored_values
from builder.testing.api import chat, saved_tests, test_runs

_ROUTES = [
    path("openapi.json", SpectacularJSONAPIView.as_view(urlconf=__name__), name="description"),
    path("pipelines", pipelines.PipelineList.as_view(), name="pipelines"),
    path("pipelines/<slug:slug>", pipelines.Draft.as_view(), name="draft"),
    path("pipelines/<slug:slug>/problems", pipelines.Problems.as_view(), name="problems"),
    path("pipelines/<slug:slug>/compatibility", pipelines.FindingList.as_view(), name="compatibility"),
    path("pipelines/<slug:slug>/deploy", releases.Deploy.as_view(), name="deploy"),
    path("pipelines/<slug:slug>/discard", releases.Discard.as_view(), name="discard"),
    path("pipelines/<slug:slug>/undo", pipelines.Undo.as_view(), name="undo"),
    path("pipelines/<slug:slug>/redo", pipelines.Redo.as_view(), name="redo"),
    path("pipelines/<slug:slug>/duplicate", pipelines.Duplicate.as_view(), name="duplicate"),
    path("pipelines/<slug:slug>/pause", releases.Pause.as_view(), name="pause"),
    path("pipelines/<slug:slug>/resume", releases.Resume.as_view(), name="resume"),
    path("pipelines/<slug:slug>/difference", releases.Difference.as_view(), name="difference"),
    path("pipelines/<slug:slug>/tools/<str:name>", pipelines.Tool.as_view(), name="tool"),
    path("pipelines/<slug:slug>/replicas", releases.ReplicaList.as_view(), name="replicas"),
    path("pipelines/<slug:slug>/releases", releases.ReleaseList.as_view(), name="releases"),
    path("pipelines/<slug:slug>/releases/<int:number>", releases.ReleaseDocument.as_view(), name="release"),
    path("pipelines/<slug:slug>/releases/<int:number>/restore", releases.Restore.as_view(), name="restore"),
    path("pipelines/<slug:slug>/test", test_runs.Trial.as_view(), name="test"),
    path("pipelines/<slug:slug>/test/tools", test_runs.TrialListing.as_view(), name="test_tools"),
    path("pipelines/<slug:slug>/store", stored_values.StoredValueList.as_view(), name="stored_values"),
    path("pipelines/<slug:slug>/pins", test_runs.PinList.as_view(), name="pins"),
    path("pipelines/<slug:slug>/pins/<str:block>/<str:step>", test_runs.StepPin.as_view(), name="pin"),
    path("pipelines/<slug:slug>/verify", saved_tests.Verify.as_view(), name="verify"),
    path("pipelines/<slug:slug>/tests", saved_tests.SavedTestList.as_view(), name="saved_tests"),
    # A test's name may hold a slash, so it ends the path.
    path(
        "pipelines/<slug:slug>/tools/<str:tool>/tests/<path:name>",
        saved_tests.OneSavedTest.as_view(),
        name="saved_test",
    ),
    path("pipelines/<slug:slug>/tools/<str:tool>/accept/<path:name>", saved_tests.NewResult.as_view(), name="accept"),
    path(
        "pipelines/<slug:slug>/tools/<str:tool>/record/<path:name>", saved_tests.NewRecordings.as_view(), name="record"
    ),
    path("pipelines/<slug:slug>/chat", chat.Chat.as_view(), name="chat"),
    path("pipelines/<slug:slug>/openapi", openapi.Import.as_view(), name="import_openapi"),
    path("openapi/operations", openapi.Operations.as_view(), name="openapi_operations"),
    path("pipelines/<slug:slug>/mcp", mcp.Import.as_view(), name="import_mcp"),
    path("mcp/tools", mcp.Tools.as_view(), name="mcp_tools"),
    path("imports/curl", conversions.CurlStep.as_view(), name="import_curl"),
    path("imports/sql", conversions.SqlQueryTool.as_view(), name="import_sql"),
    path("models", chat.ChatModelList.as_view(), name="models"),
    path("models/<int:model_id>", chat.OneChatModel.as_view(), name="model"),
    path("runs", runs.RunList.as_view(), name="runs"),
    path("runs/<str:run_id>", runs.RunRecord.as_view(), name="run"),
    path("runs/<str:run_id>/cancel", runs.CancelRun.as_view(), name="cancel_run"),
    path("approvals", approvals.ApprovalList.as_view(), name="approvals"),
    path("approvals/<str:approval_id>", approvals.OneApproval.as_view(), name="approval"),
    path("approvals/<str:approval_id>/approve", approvals.Approve.as_view(), name="approve"),
    path("approvals/<str:approval_id>/reject", approvals.Reject.as_view(), name="reject"),
    path("keys", accounts.KeyList.as_view(), name="keys"),
    path("keys/<str:name>", accounts.Key.as_view(), name="key"),
    path("connections", connections.ConnectionList.as_view(), name="connections"),
    path("connections/<str:name>", connections.OneConnection.as_view(), name="connection"),
    path("secrets", connections.SecretList.as_view(), name="secrets"),
    path("secrets/<str:name>", connections.SecretValue.as_view(), name="secret"),
    path("variables", connections.VariableList.as_view(), name="variables"),
    path("variables/<str:name>", connections.VariableValue.as_view(), name="variable"),
    path("people", accounts.PersonList.as_view(), name="people"),
    path("people/<str:username>", accounts.Person.as_view(), name="person"),
    path("groups", accounts.GroupList.as_view(), name="groups"),
    path("projects", accounts.ProjectList.as_view(), name="projects"),
    path("projects/<str:name>", accounts.OneProject.as_view(), name="project"),
    path("projects/<str:name>/members", accounts.MemberList.as_view(), name="members"),
    path("projects/<str:name>/members/<str:username>", accounts.Member.as_view(), name="member"),
    path("tokens", accounts.TokenList.as_view(), name="tokens"),
    path("tokens/<int:token_id>", accounts.Token.as_view(), name="token"),
    path("egress", egress.AllowedAddressList.as_view(), name="egress"),
    path("egress/<str:address>", egress.OneAllowedAddress.as_view(), name="allowed_address"),
    path("audit", accounts.AuditList.as_view(), name="audit"),
]

handler404 = "builder.host.error_pages.no_such_endpoint"
handler500 = pages.handler500
urlpatterns = [path("api/v1/", include((_ROUTES, "api"))), *pages.urlpatterns]
