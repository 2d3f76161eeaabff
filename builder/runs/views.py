"""The list of runs, one run's page, and the charts."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from builder.editor.views.canvas import Canvas
from builder.pipelines.permissions import (
    Permission,
    pipeline_for,
    pipelines_in,
    run_for,
)
from builder.pipelines.status import SharedStatus, Status
from builder.runs import traffic, waits
from builder.runs.charts import Chart
from builder.runs.filters import PageRunFilters
from builder.runs.paths import path_of
from builder.runs.search import detail_of
from builder.runs.waterfall import waterfall
from builder.web.access import in_project, rights_of, user_of
from runtime.document.blocks import find_block
from runtime.document.kinds import KINDS, has_only_tools, operations_of, qualified_name, split_name
from runtime.history.entry import STATUSES
from runtime.history.refusals import KEPT_PER_MINUTE
from runtime.store.durable import control
from runtime.store.models import Pipeline, Project, Release, Run

_RUNS_PER_PAGE = 50
_CHARTS_PER_PAGE = 10


@require_safe
def index(request: HttpRequest, slug: str = "") -> HttpResponse:
    if request.headers.get("Toolrail-Part") == "bar":
        return render(request, "runs/bar.html", {"status": _status_of(request, slug)})
    # The list goes on after its pipeline is deleted, so it needs only the project.
    return _list(request, rights_of(request).project, slug) if slug else in_project(Permission.VIEW)(_list)(request)


def _list(request: HttpRequest, project: Project, slug: str = "") -> HttpResponse:
    filters = PageRunFilters({**request.GET.dict(), **({"pipeline": slug} if slug else {})})
    found = filters.as_search().find(project, _RUNS_PER_PAGE) if filters.is_valid() else None
    is_filtered = any(request.GET.get(name) for name in filters.fields)
    context: dict[str, Any] = {"filters": filters, "found": found, "slug": slug, "is_filtered": is_filtered}
    context["address"] = request.get_full_path() if slug else rights_of(request).url("runs", **request.GET.dict())
    context["is_unfinished"] = found and found.before and len(found.runs) < _RUNS_PER_PAGE
    context["waiting_count"] = waits.waiting_count(project, slug)
    if part := {"list": "runs/list.html", "rows": "runs/rows.html"}.get(request.headers.get("Toolrail-Part", "")):
        return render(request, part, context)
    context["run_statuses"] = STATUSES
    if slug:
        context["status"] = status = _status_of(request, slug)
        context["tools"] = [qualified_name(kind.name, each["name"]) for kind, each in operations_of(status.document)]
        context["has_only_tools"] = has_only_tools(status.document)
    else:
        context["slugs"] = list(pipelines_in(project).values_list("slug", flat=True))
        context["has_only_tools"] = found is None or found.has_only_tools
    return render(request, "runs/index.html", context)


@require_safe
def page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    return render(request, "runs/run.html", _about(*_run_and_pipeline(request, run_id)))


@require_safe
def on_canvas(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, pipeline = _run_and_pipeline(request, run_id)
    if pipeline is None:
        raise Http404
    document, context = get_object_or_404(_release_of(run, pipeline)).document, _about(run, pipeline)
    path = path_of(context["detail"].get("steps", []), bool(context["detail"].get("stepsDropped")))
    kind, name = split_name(run.tool)
    block = find_block(document, KINDS[kind].key(name))
    own = block.key if block else "default" if kind == "tool" else ""
    context |= {"canvas": Canvas(document, [], {own, *path}), "path": {own: {}} | path}
    return render(request, "runs/canvas.html", context)


@require_http_methods(["GET", "POST"])
def cancel(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run, pipeline = _run_and_pipeline(request, run_id, Permission.EDIT)
    state = control.state_of(run.id)
    if request.method == "GET" and pipeline and state and state.is_unfinished:
        return render(request, "questions/cancel_run.html", {"run": run, "state": state, "status": Status(pipeline)})
    if request.method == "POST" and waits.cancel_run(run, str(request.user)):
        messages.success(request, "Cancelled the run.")
    else:
        messages.error(request, waits.NOT_CANCELLED)
    return redirect("run", run.id)


def _run_and_pipeline(
    request: HttpRequest, run_id: UUID, permission: Permission = Permission.VIEW
) -> tuple[Run, Pipeline | None]:
    run = run_for(user_of(request), run_id, permission)
    rights_of(request).enter(run.project)
    return run, pipelines_in(run.project).filter(slug=run.slug).first()


def _release_of(run: Run, pipeline: Pipeline) -> QuerySet[Release]:
    """A later pipeline of the same slug numbers its releases from 1 again."""
    return pipeline.releases.filter(number=run.release, created_at__lte=run.started_at)


def _about(run: Run, pipeline: Pipeline | None) -> dict[str, Any]:
    detail, kind = detail_of(run), split_name(run.tool)[0]
    waits.bring_up_to_now(run, detail)
    state = control.state_of(run.id)
    found = waits.waits_of(run, detail, state)
    rows, failed_name = waterfall(detail.get("steps", [])), detail.get("error", {}).get("step")
    failed = [row for row in rows if row.step["status"] == "failed" and row.step["name"] == failed_name]
    return {
        "has_canvas": pipeline is not None and _release_of(run, pipeline).exists(),
        "failed_row": failed[-1] if failed else None,
        "run": run,
        "kind": kind,
        # History keeps a resource's content and a prompt's messages in the shape of a tool's result.
        "reply_title": "What the client received" if kind == "tool" else "Result",
        "detail": detail,
        "rows": rows,
        "has_long_waits": any(row.is_long_wait for row in rows),
        "state": state,
        "problem": waits.problem_of(state),
        "waits": found[: waits.MOST_SHOWN],
        "has_more_waits": len(found) > waits.MOST_SHOWN,
        "status": pipeline and Status(pipeline),
        "kept_per_minute": KEPT_PER_MINUTE,
    }


@require_safe
def charts(request: HttpRequest, slug: str) -> HttpResponse:
    status = _status_of(request, slug)
    period = traffic.PERIODS.get(request.GET.get("period", ""), traffic.PERIODS["day"])
    tools = list(traffic.by_tool(slug, period))
    shown = Paginator(tools, _CHARTS_PER_PAGE).get_page(request.GET.get("page"))
    whole: list[str | None] = [None] if len(tools) > 1 and shown.number == 1 else []
    drawn = [Chart(tool, period, traffic.over_time(slug, period, tool)) for tool in (*whole, *shown)]
    context = {"status": status, "slug": slug, "period": period, "periods": traffic.PERIODS}
    context["whole"] = "All tools" if all(split_name(tool)[0] == "tool" for tool in tools) else "All operations"
    context["waiting_count"] = waits.waiting_count(status.pipeline.project, slug)
    return render(request, "runs/charts.html", {**context, "page": shown, "charts": drawn})


def _status_of(request: HttpRequest, slug: str) -> Status:
    return SharedStatus(pipeline_for(user_of(request), slug, Permission.VIEW))
