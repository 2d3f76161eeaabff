"""Try again on the draft: the Test panel's form for a past run."""

from contextlib import suppress

from builder.runs.search import detail_of
from builder.testing.excerpts import block_called, testable_blocks
from builder.testing.form import TrialForm
from runtime.document.blocks import Block
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import split_name
from runtime.document.uri_templates import BadUri, parse_uri, variables_in
from runtime.store.models import Run


def form_repeating(draft: JsonObject, run: Run) -> tuple[TrialForm, str]:
    """The form, and a note on what it holds."""
    detail, blocks, (kind, name) = detail_of(run), testable_blocks(draft), split_name(run.tool)
    block = block_called(draft, run.tool) or blocks[-1]
    # A client knows a resource by its URI, so the one that has it now comes first, whatever its name.
    if kind == "resource" and (found := _resource_at(detail.get("askedFor", name), blocks)):
        block, detail["arguments"] = found
    note = "The form has that run's arguments and caller. Press Run draft to try them."
    if "arguments" not in detail:
        note = "That run's arguments were not recorded."
    elif block.kind == "default":
        note = f"The draft has no {kind} named {name}. Choose the {kind} that should get these arguments."
    elif detail.get("httpStatus") == 401:
        note = "That caller had no valid credential, and nor has the form's. To get further, change that under Caller."
    elif run.status == "refused" and run.code != "insufficient_scope":
        note = f"The form has that run's arguments. It was refused with {run.code}, which a test of the draft never is."
    elif run.status == "waiting":
        note = "That run is still waiting, and may yet make its changes. Run draft would make them a second time."
    elif block.source.get("idempotencyKey") or any(step["type"] == "approval" for step in detail.get("steps", ())):
        note = "The form has that run's arguments. Run draft makes its changes again, whatever its key or approval."
    form = TrialForm.repeating(draft, block, detail | {"tool": run.tool})
    form.seeks_tool = block.kind == "default"
    return form, note


def _resource_at(uri: str, blocks: list[Block]) -> tuple[Block, dict[str, str]] | None:
    for block in (each for each in blocks if each.kind == "resource"):
        with suppress(BadUri):
            if (variables := variables_in(parse_uri(block.source["uri"].strip()), uri)) is not None:
                return block, variables
    return None
