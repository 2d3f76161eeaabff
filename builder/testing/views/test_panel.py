"""The Test panel under the canvas, and its pins."""

import math
import re
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.utils.timesince import timeuntil
from django.views.decorators.http import require_GET, require_POST

from builder.edits import EditRefused
from builder.egress import allow_list
from builder.host.environment import environment
from builder.pipelines import pins
from builder.pipelines.parsed import draft_of
from builder.pipelines.permissions import Permission, pipeline_for, runs_of
from builder.runs.paths import path_of
from builder.runs.waterfall import waterfall
from builder.testing.answers import posted_answer, with_form
from builder.testing.credentials import CREDENTIALS, refusal_of
from builder.testing.draft_call import Reaction
from builder.testing.excerpts import name_of, testable_blocks, trigger_of
from builder.testing.fingerprints import fingerprint_of
from builder.testing.form import TrialForm
from builder.testing.listing import listing_for
from builder.testing.pin_marks import pin_marks
from builder.testing.records import last_trial, waiting_trial
from builder.testing.repeating import form_repeating
from builder.testing.reply_preview import preview_of
from builder.testing.running import NOT_WAITING, continue_trial, run_trial
from builder.web.access import user_of
from runtime.document.blocks import Block
from runtime.document.jsontext import BadJson, JsonObject, compact_json, parse_json, pretty_json
from runtime.document.kinds import KINDS, has_only_tools, qualified_name, split_name
from runtime.document.problems import InvalidDocument
from runtime.engine.masking.masker import MASK
from runtime.store.models import Pipeline

_MOST_ERRORS = 5
_UNLINKED = re.compile(r"Your ([\w.-]+) account is not linked")
_NOT_TYPED = ("action", "block", "block_id", "wanted", "unsent", "ticket", "pins")
_REACTIONS = ("answer", "skip", "wake", "end")


@require_POST
def panel(request: HttpRequest, slug: str) -> HttpResponse:
    """Each reply holds the parts of the panel that its action changes."""
    pipeline, posted = pipeline_for(user_of(request), slug, Permission.EDIT), request.POST.dict()
    parsed_draft, block_id = draft_of(pipeline), str(posted.get("block_id", ""))
    draft, action, key = parsed_draft.document, posted.get("action", "refresh"), str(posted.get("block", ""))
    blocks = testable_blocks(draft)
    # By its id first, since the tool may have been renamed after the form was drawn.
    by_id = {parsed_draft.block_id(each.key): each for each in blocks}
    block = by_id.get(block_id) or next((each for each in blocks if each.key == key), None)
    wanted = next((each for each in blocks if each.key == posted.get("wanted")), None)
    if block is None and key.partition(":")[0] not in KINDS:
        wanted = wanted or blocks[0]
    trigger, pinned = trigger_of(draft), pins.pins_of(pipeline)
    context: dict[str, Any] = {"slug": slug, "is_open": trigger.is_open, "credentials": CREDENTIALS}
    context["blocks"] = [(each.key, name_of(each)) for each in blocks]
    context["has_sign_in"], context["has_only_tools"] = trigger.sign_in, has_only_tools(draft)
    if action == "pins":
        context = {}
    elif action == "repeat":
        context |= _repeat(pipeline, str(posted.get("run")))
    elif wanted and not (block and block.key == wanted.key):
        context |= _open(request, pipeline, wanted)
    elif block is None:
        # What was typed stays in the form, for when the tool is back.
        typed = {name: text for name, text in posted.items() if name not in _NOT_TYPED}
        context["gone"] = {"key": key, "label": qualified_name(*split_name(key)), "typed": list(typed.items())}
    else:
        form = context["form"] = TrialForm.from_post(draft, block, request.POST.dict())
        if action == "switch":
            form.switch_view()
        elif action == "list":
            trial = form.request()
            if form.is_valid:
                refusal = refusal_of(form.credential, trigger, trial.claims)
                context["listing"] = pretty_json(
                    refusal.body if refusal else listing_for(draft, trial.caller(pipeline.project, draft))
                )
        elif action == "run" and block.key == key:
            context["outcome"] = _run(request, pipeline, form, fingerprint_of(draft, block, pinned))
        elif action in _REACTIONS:
            context["outcome"] = _go_on(request, pipeline, block, fingerprint_of(draft, block, pinned))
    if action == "run" and not (block and block.key == key):
        fate = f"has been renamed to {block.label}" if block else "is no longer in the draft"
        context["outcome"] = {"errors": [f"That {split_name(key)[0]} {fate}, so nothing was run."]}
    context["block_id"] = parsed_draft.block_id(context["form"].block.key) if "form" in context else block_id
    # The page compares it with that of the run that it shows.
    shown = context["form"].block if "form" in context else block
    context["fingerprint"] = fingerprint_of(draft, shown, pinned) if shown else "gone"
    return render(request, "dock/test.html", context | {"pin_marks": pin_marks(draft, pinned)})


@require_POST
def pin(request: HttpRequest, slug: str) -> HttpResponse:
    pipeline = pipeline_for(user_of(request), slug, Permission.EDIT)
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
                decimals = _decimals_of(_last_turn_of(pipeline, request, block_key, step))
                pins.pin(pipeline, block_key, step, parse_json(text.encode()), decimals)
            except (BadJson, EditRefused) as refusal:
                context["problem"] = str(refusal)
            else:
                return HttpResponse(status=204)
        case _:
            raise BadRequest("Unknown action.")
    is_pinned = (block_key, step) in pins.pins_of(pipeline)
    return render(request, "dock/pin.html", {**context, "is_pinned": is_pinned})


@login_not_required
@require_GET
def link(request: HttpRequest, slug: str) -> HttpResponse:
    """Where the link of a test's Approval leads. A real approver may have been sent it, so it looks nothing up."""
    return render(request, "dock/test_link.html", {"slug": slug, "block_key": request.GET.get("block", "")})


def _open(request: HttpRequest, pipeline: Pipeline, block: Block) -> JsonObject:
    draft, record = pipeline.document, last_trial(pipeline, user_of(request), block.key)
    if "seeks_tool" in request.POST:
        form = TrialForm.carried_over(draft, block, request.POST.dict())
    elif unsent := request.POST.get("unsent"):
        form = TrialForm.from_post(draft, block, QueryDict(unsent).dict())
    else:
        form = TrialForm.repeating(draft, block, record or {})
    return {"form": form, "outcome": _outcome(request, pipeline, record, block)}


def _run(request: HttpRequest, pipeline: Pipeline, form: TrialForm, fingerprint: str) -> JsonObject | None:
    pins_shown = (each.rpartition("|") for each in request.POST.get("pins", "").split())
    trial = form.request(request.POST.get("ticket", "")[:64], frozenset((key, step) for key, _, step in pins_shown))
    if not form.is_valid:
        return None
    form.is_incomplete, form.seeks_tool = form.is_incomplete and form.holds_mask, False
    return _outcome_of(
        request, pipeline, form.block, fingerprint, partial(run_trial, pipeline, user_of(request), trial)
    )


def _go_on(request: HttpRequest, pipeline: Pipeline, block: Block, fingerprint: str) -> JsonObject:
    user, posted, answers = user_of(request), request.POST, {}

    def as_it_stands(note: str) -> JsonObject:
        return _outcome(request, pipeline, last_trial(pipeline, user, block.key), block) | {"note": note}

    waiting = waiting_trial(pipeline, user, block.key)
    if waiting is None or waiting.progress.run_id != posted.get("run"):
        return as_it_stands(NOT_WAITING)
    if posted["action"] == "answer":
        question = next((each for each in waiting.progress.questions if each["id"] == posted.get("question")), None)
        if question is None:
            return as_it_stands("That question is no longer open.")
        if (answer := posted_answer(question, posted, user.username)) is None:
            return as_it_stands("")
        answers[question["id"]] = answer
    reaction = Reaction(answers, skips_wait=posted["action"] == "skip", ends_it=posted["action"] == "end")
    run = partial(continue_trial, pipeline, user, block.key, waiting, reaction, posted.get("ticket", "")[:64])
    return _outcome_of(request, pipeline, block, fingerprint, run)


def _outcome_of(
    request: HttpRequest, pipeline: Pipeline, block: Block, fingerprint: str, run: Callable[[], JsonObject]
) -> JsonObject:
    try:
        return _outcome(request, pipeline, run() | {"fingerprint": fingerprint}, block)
    except InvalidDocument as invalid:
        return {"errors": [problem.message for problem in invalid.problems[:_MOST_ERRORS]], "has_problems": True}
    except EditRefused as refusal:
        return {"errors": [str(refusal)]}


def _waiting(request: HttpRequest, pipeline: Pipeline, block: Block) -> JsonObject | None:
    if (waiting := waiting_trial(pipeline, user_of(request), block.key)) is None:
        return None
    progress = waiting.progress
    # A Wait that ended while nobody watched needs a press. One that has only just ended does not.
    least = 0.001 if request.POST.get("action") in ("run", *_REACTIONS) and progress.wake_at else 0
    seconds = max(least, (progress.wake_at or 0) - time.time())
    return {
        "run_id": progress.run_id,
        "questions": [with_form(question, request.POST) for question in progress.questions],
        "sleeper": progress.sleeper,
        "wakes_in_ms": math.ceil(seconds * 1000),
        "time_left": _time_left(seconds),
    }


def _time_left(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(seconds)} s"
    # Rounded up, so that a Wait of two days does not start as "1 day, 23 hours".
    return timeuntil((now := timezone.now()) + timedelta(minutes=math.ceil(seconds / 60)), now)


def _outcome(request: HttpRequest, pipeline: Pipeline, record: JsonObject | None, block: Block) -> JsonObject:
    if record is None:
        return {"is_empty": True}
    waiting = _waiting(request, pipeline, block) if record["status"] == "waiting" else None
    if record["status"] == "waiting" and not waiting:
        return {"note": NOT_WAITING}
    steps = record["steps"]
    errors = compact_json([each.get("error") for each in (record, *steps)])
    return {
        "record": record,
        "can_be_saved": block.is_operation and record["status"] not in ("waiting", "cancelled"),
        "waiting": waiting,
        "noun": block.kind if block.is_operation else "flow",
        "private_addresses": allow_list.not_allowed(f"http://{each}" for each in record.get("deniedAddresses", ())),
        "unlinked": sorted(set(_UNLINKED.findall(errors))),
        "builder_url": environment().builder.url,
        "rows": waterfall(steps),
        "path": {block.key: {}} | path_of(steps, bool(record.get("stepsDropped"))),
        "pinned": len({(step["block"], step["name"]) for step in steps if step.get("pinned")}),
        "preview": preview_of(record) if "reply" in record else None,
    }


def _repeat(pipeline: Pipeline, run_id: str) -> JsonObject:
    try:
        run = get_object_or_404(runs_of(pipeline), id=UUID(run_id))
    except ValueError:
        raise Http404 from None
    form, note = form_repeating(pipeline.document, run)
    return {"form": form, "outcome": {"note": note}}


def _suggested_pin(pipeline: Pipeline, request: HttpRequest, block_key: str, name: str) -> dict[str, str]:
    if (block_key, name) in (pinned := pins.pins_of(pipeline)):
        return {"output": pretty_json(pinned[block_key, name])}
    if step := _last_turn_of(pipeline, request, block_key, name):
        output = pretty_json(step["output"])
        suggested = {"output": output, "note": "This is its output in the last test run."}
        if "output" in step.get("cut", ()):
            suggested["warning"] = "This is only the start of that output. Complete it before you pin it."
        elif MASK in output:
            suggested["warning"] = f"Some values were masked as {MASK}. Later steps would get them that way."
        return suggested
    return {"note": "It has no output from a test run yet, so type the one that it should give."}


def _last_turn_of(pipeline: Pipeline, request: HttpRequest, block_key: str, name: str) -> JsonObject:
    steps = reversed((last_trial(pipeline, user_of(request), block_key) or {}).get("steps", []))
    return next((step for step in steps if (step["block"], step["name"]) == (block_key, name) and "output" in step), {})


def _decimals_of(step: JsonObject) -> list[str] | None:
    """The dialog shows a decimal as text, so only the run can tell them apart. One that found no rows cannot."""
    has_numeric_text = re.search(r'"-?[0-9.]+"', compact_json(step.get("output")))
    return step.get("outputDecimals", []) if has_numeric_text else None
