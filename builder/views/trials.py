"""The Test panel under the canvas, and its pins."""

from typing import Any
from uuid import UUID

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from builder.edits import EditRefused
from builder.models import Role
from builder.pipelines import pins
from builder.runs.paths import path_of
from builder.runs.search import detail_of
from builder.runs.waterfall import waterfall
from builder.trials.excerpts import testable_blocks, trigger_of
from builder.trials.form import TrialForm
from builder.trials.records import last_trial
from builder.trials.running import listing_for, run_trial
from builder.views.access import needs, user_of
from runtime.document.blocks import Block
from runtime.document.jsontext import BadJson, JsonObject, compact_json, parse_json, pretty_json
from runtime.document.problems import InvalidDocument
from runtime.engine.masking import MASK
from runtime.store.models import Pipeline, Run

_MOST_ERRORS = 5


@require_POST
@needs(Role.EDITOR)
def panel(request: HttpRequest, slug: str) -> HttpResponse:
    """Each reply holds the parts of the panel that its action changes."""
    pipeline, posted = get_object_or_404(Pipeline, slug=slug), request.POST.dict()
    draft, action = pipeline.document, posted.get("action", "refresh")
    blocks = testable_blocks(draft)
    block = next((each for each in blocks if each.key == posted.get("block")), None)
    context: dict[str, Any] = {"slug": slug, "blocks": blocks, "is_open": trigger_of(draft).is_open}
    if action == "repeat":
        context |= _repeat(pipeline, blocks, str(posted.get("run")))
    elif action == "open" or block is None:
        block = block or blocks[0]
        record = last_trial(pipeline, user_of(request), block.key)
        context |= {"form": TrialForm.repeating(block, record or {}), "outcome": _outcome(record, block)}
        if action == "run":
            context["outcome"] = {"errors": ["That tool is no longer in the draft, so nothing was run."]}
    else:
        form = context["form"] = TrialForm.from_post(block, posted)
        if action == "switch":
            form.switch_view()
        elif action in ("run", "list"):
            trial = form.request(str(posted.get("ticket", ""))[:64])
            if form.is_valid and action == "list":
                tools = listing_for(draft, trial.caller(draft))
                listing = [tool.model_dump(by_alias=True, mode="json", exclude_none=True) for tool in tools]
                context["listing"] = pretty_json({"tools": listing})
            elif form.is_valid:
                try:
                    context["outcome"] = _outcome(run_trial(pipeline, user_of(request), trial), block)
                except InvalidDocument as invalid:
                    errors = [problem.message for problem in invalid.problems[:_MOST_ERRORS]]
                    context["outcome"] = {"errors": errors, "has_problems": True}
                except EditRefused as refusal:
                    context["outcome"] = {"errors": [str(refusal)]}
    return render(request, "dock/test.html", context | {"pins": [list(key) for key in pins.pins_of(pipeline)]})


@require_POST
@needs(Role.EDITOR)
def pin(request: HttpRequest, slug: str) -> HttpResponse:
    pipeline = get_object_or_404(Pipeline, slug=slug)
    block_key, step, text = (request.POST.get(name, "") for name in ("block", "step", "output"))
    context = {"block_key": block_key, "step": step, "output": text}
    match request.POST.get("action"):
        case "open":
            context |= _suggested_pin(pipeline, request, block_key, step)
        case "unpin":
            pins.unpin(pipeline, block_key, step)
            return HttpResponse(status=204)
        case "pin":
            try:
                pins.pin(pipeline, block_key, step, parse_json(text.encode()))
            except (BadJson, EditRefused) as refusal:
                context["problem"] = str(refusal)
            else:
                return HttpResponse(status=204)
        case _:
            raise BadRequest("Unknown action.")
    is_pinned = (block_key, step) in pins.pins_of(pipeline)
    return render(request, "dock/pin.html", {**context, "is_pinned": is_pinned})


def _outcome(record: JsonObject | None, block: Block) -> JsonObject:
    if record is None:
        return {"is_empty": True}
    steps = record["steps"]
    pinned = {(step["block"], step["name"]) for step in steps if step.get("pinned")}
    return {"record": record, "rows": waterfall(steps), "path": {block.key: {}} | path_of(steps), "pinned": len(pinned)}


def _repeat(pipeline: Pipeline, blocks: list[Block], run_id: str) -> JsonObject:
    try:
        run = get_object_or_404(Run, id=UUID(run_id), slug=pipeline.slug)
    except ValueError:
        raise Http404 from None
    detail = detail_of(run)
    block = next((each for each in blocks if run.tool in (each.label, *each.source.get("aliases", ()))), blocks[-1])
    note = "The form has that run's arguments and caller. Press Run draft to try them."
    if "arguments" not in detail:
        note = "That run's arguments were not recorded."
    elif "arguments" in detail.get("cut", ()) or MASK in compact_json(detail["arguments"]):
        note = (
            f"Some of that run's arguments were cut short or masked as {MASK}. Complete them before you run the draft."
        )
    elif block.kind == "default":
        note = f"The draft has no tool named {run.tool}, so these arguments would go to the default route."
    return {"form": TrialForm.repeating(block, detail | {"tool": run.tool}), "outcome": {"note": note}}


def _suggested_pin(pipeline: Pipeline, request: HttpRequest, block_key: str, name: str) -> dict[str, str]:
    if (block_key, name) in (pinned := pins.pins_of(pipeline)):
        return {"output": pretty_json(pinned[block_key, name])}
    steps = (last_trial(pipeline, user_of(request), block_key) or {}).get("steps", [])
    for step in reversed(steps):
        if (step["block"], step["name"]) == (block_key, name) and "output" in step:
            is_cut = "output" in step.get("cut", ())
            note = (
                "This is only the start of its last output." if is_cut else "This is its output in the last test run."
            )
            return {"output": pretty_json(step["output"]), "note": note}
    return {"note": "It has no output from a test run yet, so type the one that it should give."}
