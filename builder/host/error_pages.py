"""The reply to a request that failed, which names the cause if that is the database or the secret key."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from runtime.store.vault import WrongSecretKey

_NO_DATABASE = (
    "Toolrail cannot use its database. Deployed tools keep answering, and their history is written when it is back. "
    "Try again then."
)
_OLD_KEY = (
    "The database is encrypted with another secret key than this process has, as after a rotation. "
    "Restart Toolrail with the new TOOLRAIL_SECRET_KEY. Nothing is lost, and waiting runs then go on."
)


def no_such_endpoint(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The API's handler404."""
    return JsonResponse({"detail": "The API has no such path. /api/v1/openapi.json lists those it has."}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's handler500. It renders without the request, whose user and messages would need the database."""
    status, template, detail = 500, "500.html", "Something went wrong. The cause is in the server's log."
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        status, template, detail = 503, "503.html", _NO_DATABASE
    elif isinstance(sys.exception(), WrongSecretKey):
        status, template, detail = 503, "503_secret_key.html", _OLD_KEY
    headers = {"Retry-After": "10"} if status == 503 else {}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status, headers=headers)
    return HttpResponse(render_to_string(template, {"cause": detail}), status=status, headers=headers)
