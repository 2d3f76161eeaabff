"""Runs one of the portal's requests through Django, with the portal's own middleware and URLs."""

from functools import cache
from typing import Any

from django.contrib.auth.middleware import AuthenticationMiddleware, LoginRequiredMiddleware
from django.contrib.messages.middleware import MessageMiddleware
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.db import connections
from django.http import HttpResponse, HttpResponseBadRequest
from django.urls import set_script_prefix, set_urlconf
from starlette.types import Scope

from builder.portal import middleware
from builder.portal.request import PortalRequest
from runtime.gateway.admission import AdmissionPolicy

MIDDLEWARE: list[Any] = [
    middleware.security_headers,
    middleware.only_while_needed,
    middleware.own_cookies,
    middleware.Sessions,
    middleware.Csrf,
    AuthenticationMiddleware,
    LoginRequiredMiddleware,
    MessageMiddleware,
]


@cache
class _Handler(BaseHandler):
    def __init__(self) -> None:
        # Django's `load_middleware` reads only settings.MIDDLEWARE, which is the builder's.
        self._view_middleware: list[Any] = []
        self._template_response_middleware: list[Any] = []
        self._exception_middleware: list[Any] = []
        self.respond: Any = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]
        for make in reversed(MIDDLEWARE):
            layer = make(self.respond)
            if hasattr(layer, "process_view"):
                self._view_middleware.insert(0, layer.process_view)
            self.respond = convert_exception_to_response(layer)


def handle(gateway: AdmissionPolicy, scope: Scope, body: bytes) -> HttpResponse:
    try:
        request = PortalRequest(gateway, scope, body)
    except UnicodeDecodeError:
        return HttpResponseBadRequest()
    set_script_prefix(request.public_url.path)
    set_urlconf(request.urlconf)
    try:
        response: HttpResponse = _Handler().respond(request)
        return response
    finally:
        connections.close_all()
