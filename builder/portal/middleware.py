"""Keeps the portal's login apart from the builder's. Both may be on one host, and cookies ignore ports."""

from collections.abc import Callable
from datetime import timedelta
from http.cookies import SimpleCookie
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.middleware import SessionMiddleware
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.utils import timezone

from builder.portal.problems import problem
from builder.portal.request import PortalRequest
from runtime.store.durable.models import StoredQuestion

_SESSION_SECONDS = 12 * 3600
_OUTCOME_SHOWN = timedelta(hours=1)
# There is no form-action, because browsers apply it to every redirect after a form, and consent leads to the client.
# There is no Cross-Origin-Opener-Policy, which would cut a client off from the window that it opened for signing in.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

Handler = Callable[[PortalRequest], HttpResponse]


def security_headers(get_response: Handler) -> Handler:
    def middleware(request: PortalRequest) -> HttpResponse:
        response = get_response(request)
        for name, value in _HEADERS.items():
            response.headers[name] = value
        return response

    return middleware


def only_while_needed(get_response: Handler) -> Handler:
    """With no live release that needs it, the portal stays for the questions of earlier ones."""

    def middleware(request: PortalRequest) -> HttpResponse:
        if request.releases or _questions_on(request.gateway.name).exists():
            return get_response(request)
        advice = "If you followed a link to an approval, it is over. Otherwise, check the address."
        return HttpResponse(f"There is no such page. {advice}", status=404, content_type="text/plain")

    return middleware


def _questions_on(gateway: str) -> QuerySet[StoredQuestion]:
    """Those that are open, and those whose page should still say what became of them."""
    now = timezone.now()
    rows = StoredQuestion.objects.filter(Q(status="open", expires_at__gt=now) | Q(closed_at__gt=now - _OUTCOME_SHOWN))
    persons_ask = Q(kind="ask") & ~Q(caller_subject="")
    if gateway == "internal":  # An Ask's link names the gateway that its caller used, which may be either.
        return rows.filter(persons_ask | Q(kind="approval", run__gateway=gateway))
    return rows.filter(persons_ask | Q(kind="approval"), run__gateway=gateway)


def own_cookies(get_response: Handler) -> Handler:
    """Django takes its cookies' names from the settings, so they are renamed on the way in and out."""

    def middleware(request: PortalRequest) -> HttpResponse:
        names = {
            settings.SESSION_COOKIE_NAME: f"toolrail_{request.gateway.name}_session",
            settings.CSRF_COOKIE_NAME: f"toolrail_{request.gateway.name}_csrf",
        }
        request.COOKIES = {name: request.COOKIES[own] for name, own in names.items() if own in request.COOKIES}
        response = get_response(request)
        cookies, response.cookies = response.cookies, SimpleCookie()
        where: dict[str, Any] = {
            "path": f"{request.public_url.path}/auth/",
            "secure": request.is_secure(),
            "httponly": True,
        }
        for name, cookie in cookies.items():
            response.cookies[own := names.get(name, name)] = cookie.value
            response.cookies[own].update({**cookie, **where})
        return response

    return middleware


class PortalSession(SessionStore):
    @property
    def key_salt(self) -> str:
        """With a salt of its own, the builder cannot read this session, even if it is given the cookie's value."""
        return "toolrail.portal.session"

    def get_session_cookie_age(self) -> int:
        return _SESSION_SECONDS


class Sessions(SessionMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        request.session = PortalSession(request.COOKIES.get(settings.SESSION_COOKIE_NAME))


class Csrf(CsrfViewMiddleware):
    def _origin_verified(self, request: HttpRequest) -> bool:
        # The second is for a gateway that is opened by another of its names, such as localhost.
        own = f"{request.scheme}://{request.get_host()}", f"{request.scheme}://{request.headers.get('host')}"
        return request.headers["origin"] in own

    def _reject(self, request: HttpRequest, reason: str) -> HttpResponse:
        return problem(403, "The page has expired", "Go back, reload the page and try again. It needs cookies.")
