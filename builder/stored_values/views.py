from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from builder.pipelines.permissions import Permission, pipeline_for
from builder.pipelines.status import SharedStatus
from builder.stored_values.selection import Selection
from builder.web.access import user_of


@require_safe
def index(request: HttpRequest, slug: str) -> HttpResponse:
    selection = _selection(request, slug)
    page = Paginator(selection.rows, 50).get_page(request.GET.get("page"))
    context = {"selection": selection, "page": page, "rows": selection.shown(page)}
    return render(request, "stored_values/index.html", context | {"status": SharedStatus(selection.pipeline)})


@require_http_methods(["GET", "POST"])
def clear(request: HttpRequest, slug: str) -> HttpResponse:
    selection = _selection(request, slug)
    back = reverse("stored_values", args=[slug], query={"test": "true"} if selection.is_test else None)
    if request.method == "POST":
        count = selection.clear(str(user_of(request)))
        messages.success(request, f"Cleared {count:,} value{'s' * (count != 1)}.")
        return redirect(back)
    if not (count := selection.rows.count()):
        messages.info(request, "There is nothing to clear. It may have expired, or been cleared already.")
        return redirect(back)
    context = {"selection": selection, "count": count, "rows": selection.shown(selection.rows[:5])}
    context |= {"status": SharedStatus(selection.pipeline), "back": back, "tab": "store"}
    return render(request, "stored_values/clear.html", context)


def _selection(request: HttpRequest, slug: str) -> Selection:
    # The page shares the API's filters. No other page needs the API's libraries, which are large.
    from rest_framework.exceptions import ValidationError

    from builder.stored_values.serializers import selection_from

    try:
        return selection_from(pipeline_for(user_of(request), slug, Permission.EDIT), request.GET)
    except ValidationError:
        raise BadRequest from None
