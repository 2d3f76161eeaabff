"""Gives each refusal its status."""

from typing import Any

from django.apps import apps
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from builder.edits import EditRefused
from builder.pipelines.drafts import SlugTaken, StaleDraft
from builder.releases.deploy_gate import FailingTests
from builder.releases.deploying import BreaksClients, WeakeningNotAllowed
from builder.releases.serializers import BreakingRefusalSerializer
from builder.testing.api.serializers import VerdictSerializer
from builder.web.api import ProblemSerializer
from runtime.document.jsontext import BadJson
from runtime.document.problems import InvalidDocument
from runtime.document.shape import TOO_LARGE
from runtime.outbound.connections.credentials import InvalidConnection


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    match error:
        case InvalidDocument():
            status = 413 if str(error) == TOO_LARGE else 400 if isinstance(error.__cause__, BadJson) else 422
            problems = ProblemSerializer(error.problems, many=True).data
            return Response({"detail": str(error), "problems": problems}, status)
        case InvalidConnection():
            return Response({"detail": str(error), "problems": ProblemSerializer(error.problems, many=True).data}, 422)
        case SlugTaken(is_in_project=False):
            return Response({"detail": f"{error} Choose another slug."}, 409)
        case StaleDraft() | SlugTaken():
            return Response({"detail": f"{error} GET it again, redo your change and send the new ETag."}, 412)
        case FailingTests():
            failed = VerdictSerializer(error.failures, many=True).data
            return Response({"detail": f"{error} Nothing was deployed.", "failedTests": failed}, 422)
        case BreaksClients():
            return Response(BreakingRefusalSerializer(error).data, 409)
        case WeakeningNotAllowed():
            detail = f"{error} Nothing was deployed. If that is meant, send allowWeakerSafeguards=true."
            return Response({"detail": detail, "weakenedSafeguards": error.weakened}, 409)
        case EditRefused():
            return Response({"detail": str(error)}, 409)
        case ValidationError():
            return Response({"detail": " ".join(error.messages)}, 400)
        case ObjectDoesNotExist():
            return Response({"detail": f"There is no such {_noun_for(error)}."}, 404)
    return exception_handler(error, context)


def _noun_for(error: ObjectDoesNotExist) -> str:
    models: list[Any] = apps.get_models()
    names = (model._meta.verbose_name for model in models if isinstance(error, model.DoesNotExist))
    return " ".join("API" if word == "api" else word for word in str(next(names, "item")).split())
