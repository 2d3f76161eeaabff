"""The inbox and an approval's page in the builder. The portal draws the same, in its own frame."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from builder.approvals import inbox
from builder.approvals.readable import Readable, visible
from builder.web.access import user_of
from runtime.document.jsontext import pretty_json

_PAGE_SIZE = 25
_TITLES = {"waiting": "Waiting for you", "others": "Waiting for others", "closed": "Recent"}


class _Decision(forms.Form):
    decision = forms.ChoiceField(choices=[("approve", "Approve"), ("reject", "Reject")])
    comment = forms.CharField(required=False, max_length=inbox.LONGEST_COMMENT)


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/index.html", inbox_context(request, inbox.seen_in_builder(user_of(request))))


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest, approval_id: str) -> HttpResponse:
    return approval_page(request, approval_id, inbox.seen_in_builder(user_of(request)), "approvals/page.html")


def inbox_context(request: HttpRequest, among: inbox.Rows) -> dict[str, Any]:
    user, still_open = user_of(request), inbox.with_status(among, "open")
    lists = {
        "waiting": Paginator(inbox.waiting_for(user, among), _PAGE_SIZE),
        "others": Paginator(still_open.exclude(inbox.is_for(user)), _PAGE_SIZE),
        "closed": Paginator(inbox.with_status(among, "closed"), _PAGE_SIZE),
    }
    if (chosen := request.GET.get("list")) not in lists:
        chosen = "others" if lists["others"].count and not lists["waiting"].count else "waiting"
    page = lists[chosen].get_page(request.GET.get("page"))
    tabs = [(name, _TITLES[name], each.count) for name, each in lists.items() if each.count or name != "others"]
    return {"tabs": tabs, "chosen": chosen, "page": page, "approvals": inbox.shown(user, page)}


def approval_page(request: HttpRequest, approval_id: str, among: inbox.Rows, template: str) -> HttpResponse:
    user, refusal, status = user_of(request), "", 200
    if request.method == "POST":
        form = _Decision({**request.POST.dict(), "comment": request.POST.get("comment", "").replace("\r\n", "\n")})
        if form.is_valid():
            try:
                sent = form.cleaned_data
                inbox.decide(user, approval_id, among, sent["decision"] == "approve", sent["comment"])
            except (PermissionDenied, inbox.AlreadyClosed) as refused:
                refusal, status = str(refused), 403 if isinstance(refused, PermissionDenied) else 409
            else:
                return redirect(request.path)
        else:
            causes = form.errors.get("comment") or ["Press Approve or Reject."]
            refusal, status = f"Nothing was decided. {causes[0]}", 422
    approval = inbox.find(user, approval_id, among)
    question, arguments = approval.opened.question, approval.opened.arguments
    if "whole" in request.GET:
        whole = {"title": question.text, "details": question.details, "arguments": arguments}
        return HttpResponse(visible(pretty_json(whole)), content_type="text/plain; charset=utf-8")
    parts = {"title": Readable(question.text)}
    for name, value in (("details", question.details), ("arguments", arguments)):
        if value not in (None, "", {}):
            parts[name] = Readable(value)
    context = {
        "approval": approval,
        "parts": parts,
        "is_cut": any(part.is_cut for part in parts.values()),
        "refusal": refusal,
        "comment": request.POST.get("comment", ""),
        "longest_comment": inbox.LONGEST_COMMENT,
    }
    return render(request, template, context, status=status)
