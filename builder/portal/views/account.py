"""Logging in and out, and a person's own page."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.contrib.auth.views import LoginView, LogoutView
from django.db import connection
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from builder.accounts import people
from builder.accounts.views.sso import SingleSignOn
from builder.approvals import inbox
from builder.connections.linking import accounts_of
from builder.portal.models import Consent
from builder.portal.oauth import consents
from builder.portal.problems import problem
from builder.portal.request import PortalRequest


class _SingleSignOn(SingleSignOn):
    home = "portal_home"
    failure_template = "portal/sso_failed.html"


single_sign_on = _SingleSignOn()


class LogIn(LoginView):
    template_name = "portal/login.html"
    next_page = "portal_home"

    def get(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        connection.ensure_connection()  # In an outage, say so before a password is typed.
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **given: Any) -> dict[str, Any]:
        return super().get_context_data(**given, sso_link=single_sign_on.link(self.request, self.get_redirect_url()))

    def form_invalid(self, form: Any) -> HttpResponse:
        # Set by django-axes, which counts failures here and on the builder's login page together.
        if not getattr(self.request, "axes_locked_out", False):
            return super().form_invalid(form)
        advice = "Wait 5 minutes and try again, or ask an admin to set a new password for you."
        response = problem(429, "Too many attempts", advice)
        response["Retry-After"] = "300"
        return response


log_in = LogIn.as_view()
log_out = LogoutView.as_view(next_page="login")


@require_safe
def home(request: PortalRequest) -> HttpResponse:
    connected = consents.live().filter(user=request.person).select_related("client").order_by("-given_at")
    context: dict[str, Any] = {
        "connected": connected.annotate(slug=F("pipeline__slug")),
        "accounts": accounts_of(request.person),
    }
    releases, named = request.releases.values(), inbox.named_for(request.person, request.gateway.name)
    context["has_sign_in"] = any(release.trigger.sign_in for release in releases)
    if any(release.has_approvals for release in releases) or named.exists():
        context["approvals_waiting"] = inbox.waiting_for(request.person, named).count()
    return render(request, "portal/home.html", context)


@require_POST
def revoke(request: PortalRequest, consent_id: UUID) -> HttpResponse:
    consent = get_object_or_404(request.person.consents, pk=consent_id)
    consents.end(Consent.objects.filter(pk=consent.pk), "They revoked it.")
    messages.success(request, "Revoked. The app has to ask you again before it can use that server.")
    return redirect("portal_home")


@require_http_methods(["GET", "POST"])
def password(request: PortalRequest) -> HttpResponse:
    """A member cannot open the builder's page for this."""
    person = request.person
    if person.uses_single_sign_on:
        return redirect("portal_home")
    form = PasswordChangeForm(person, request.POST or None)
    if form.is_valid():
        people.set_password(person, form.cleaned_data["new_password1"], str(person))
        update_session_auth_hash(request, person)
        messages.success(request, "Changed your password.")
        return redirect("portal_home")
    return render(request, "portal/password.html", {"form": form})
