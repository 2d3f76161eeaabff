"""The portal's error pages. They render without the request, whose person would need the database."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from runtime.store.vault import WrongSecretKey


def problem(status: int, title: str, advice: str) -> HttpResponse:
    return HttpResponse(render_to_string("portal/problem.html", {"title": title, "advice": advice}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(400, "The request could not be read", "Go back and try again.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(403, "You may not open this page", "Ask whoever runs this server for access.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(404, "There is no such page", "Check the address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        status, error, title = 503, "temporarily_unavailable", "The database does not answer"
        advice = "Nobody can sign in until Toolrail's database is back. Try again in a few minutes."
    elif isinstance(sys.exception(), WrongSecretKey):
        status, error, title = 503, "temporarily_unavailable", "Toolrail needs a restart"
        advice = (
            "Whoever runs this server has changed its secret key, and has yet to restart it. "
            "Anything that you have just sent was not recorded. Open this page again in a few minutes."
        )
    else:
        status, error, title = 500, "server_error", "Something went wrong"
        advice = "Try again. The cause is in the server's log."
    if "text/html" in request.headers.get("accept", ""):
        response = problem(status, title, advice)
    else:
        response = JsonResponse({"error": error, "error_description": f"{title}. {advice}"}, status=status)
    if status == 503:
        response["Retry-After"] = "10"
    return response
