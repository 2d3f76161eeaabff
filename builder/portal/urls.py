from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from django.views.generic import RedirectView

from builder.portal import problems
from builder.portal.views import account, approvals, consent, linking, oauth

handler400 = problems.bad_request
handler403 = problems.forbidden
handler404 = problems.not_found
handler500 = problems.server_error
# The toolkit looks these up by name.
_oauth = [
    path(".well-known/oauth-authorization-server", oauth.metadata, name="oauth-server-metadata"),
    path("auth/authorize", consent.authorize, name="authorize"),
    path("auth/register", oauth.register, name="dcr-register"),
    path("auth/token", oauth.token, name="token"),
    path("auth/revoke", oauth.revoke, name="revoke-token"),
]
_to_authorize = RedirectView.as_view(pattern_name="oauth2_provider:authorize", query_string=True)
urlpatterns = [
    path("", include((_oauth, "oauth2_provider"))),
    path("authorize", login_not_required(_to_authorize)),
    path("auth", login_not_required(RedirectView.as_view(pattern_name="portal_home"))),
    path("auth/", account.home, name="portal_home"),
    path("auth/login", account.log_in, name="login"),
    *account.single_sign_on.routes("auth/"),
    path("auth/password", account.password, name="portal_password"),
    path("auth/logout", login_not_required(account.log_out), name="logout"),
    path("auth/consents/<uuid:consent_id>/revoke", account.revoke, name="end_consent"),
    path("auth/approvals", approvals.index, name="approvals"),
    path("auth/approvals/<str:question_id>", approvals.page, name="approval"),
    path("auth/link/callback", linking.callback, name="link_callback"),
    path("auth/link/<str:token>", linking.link, name="link_own_account"),
    path("auth/accounts/<uuid:account_id>/unlink", linking.unlink, name="unlink_own_account"),
]
