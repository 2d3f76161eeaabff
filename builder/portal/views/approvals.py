"""A person's approvals, and the Ask that their client could not show."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from builder.approvals import inbox
from builder.approvals.ask_form import AskForm
from builder.approvals.views import approval_page, inbox_context
from builder.portal.request import PortalRequest
from runtime.access.identity import person_id
from runtime.durable.runs import Refused
from runtime.steps.waiting import Answer
from runtime.store.durable import questions
from runtime.store.durable.models import StoredQuestion
from runtime.store.values import digest_of

_NOT_YOURS = {
    "title": "There is nothing here for you",
    "advice": (
        "This link is for someone else, or what it led to is over and has been cleared. "
        "If you have another account, log out below and use that one."
    ),
}


@require_safe
def index(request: PortalRequest) -> HttpResponse:
    among = inbox.named_for(request.person, request.gateway.name)
    return render(request, "portal/approvals.html", inbox_context(request, among))


@require_http_methods(["GET", "POST"])
def page(request: PortalRequest, question_id: str) -> HttpResponse:
    own_asks = questions.all_questions("ask").filter(run__caller_digest=digest_of(person_id(request.person.subject)))
    if row := questions.find(question_id, own_asks):
        return _ask_page(request, row)
    among = inbox.named_for(request.person, request.gateway.name)
    try:
        return approval_page(request, question_id, among, "portal/approval.html")
    except inbox.NoSuchApproval:
        # With the request, so that the page says who is logged in and lets them log out.
        return render(request, "portal/problem.html", _NOT_YOURS, status=404)


def _ask_page(request: PortalRequest, row: StoredQuestion) -> HttpResponse:
    asked, is_posted, status = questions.read(row), request.method == "POST", 200
    declines = "decline" in request.POST
    form = AskForm(asked.opened.question.schema, request.POST if is_posted and not declines else None)
    if is_posted and asked.status == "open" and not declines and not form.is_valid():
        status = 422
    elif is_posted:
        fields = form.answer if form.is_valid() else {}
        try:
            questions.decide(row.pk, Answer("declined" if declines else "accepted", fields))
        except Refused:
            asked, status = questions.read(questions.all_questions().get(pk=row.pk)), 409
        else:
            return redirect(request.path)
    live = request.releases.get(slug := row.run.pipeline.slug)
    context = {
        "asked": asked,
        "server_name": live.server.name if live and live.server else slug,  # as on the page that they consented on
        "form": form,
        "answer": form.in_its_words(asked.answer.fields) if asked.answer else None,
        "is_late": status == 409,
    }
    return render(request, "portal/ask.html", context, status=status)
