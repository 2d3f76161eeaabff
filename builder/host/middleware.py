import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import is_valid_path, reverse

from builder.web.access import user_of

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

Handler = Callable[[HttpRequest], HttpResponse]


def api_routes(get_response: Handler) -> Handler:
    """The API has routes of its own, so that only a process whose API is used imports its large libraries."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/api/"):
            request.urlconf = "builder.host.api_urls"
        return get_response(request)

    return middleware


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers["Content-Security-Policy"] = POLICY
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def page_for_form_address(get_response: Handler) -> Handler:
    """A browser that opens an address which only takes forms is led to the page above it, and not to a blank 405."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code != 405 or request.method != "GET" or request.path.startswith("/api/"):
            return response
        path = request.path
        while (path := path.rpartition("/")[0]) and not is_valid_path(path):
            pass
        return HttpResponseRedirect(path or "/")

    return middleware


class LoginRequired(LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        needs_role = getattr(view_func, "login_required", True) and request.path != reverse("logout")
        if needs_role and request.user.is_authenticated and not user_of(request).can_open_builder:
            return render(request, "registration/member.html", status=403)
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        # A redirect would put the login page where the editor is, and lose what was typed there.
        if "HX-Request" in request.headers:
            return HttpResponse(status=401)
        if request.method != "POST":
            return super().handle_no_permission(request, view_func)
        # A form cannot be sent again after the login, so that leads back to the form's page, if the browser names it.
        page = re.sub(r"^\w+://[^/]*", "", request.headers.get("Referer", ""))
        unsent = {} if request.path == reverse("logout") else {"unsent": "yes"}
        return HttpResponseRedirect(f"{reverse('login')}?{urlencode({'next': page or request.path} | unsent)}")
