"""The answer that a call is still waiting, and the tool that comes back for its result."""

from collections.abc import Sequence

import mcp_types as types

from runtime.document.jsontext import JsonObject, compact_json, load_json
from runtime.document.schema_references import with_pointers
from runtime.document.subschemas import subschemas
from runtime.engine.operation import Operation
from runtime.engine.plan import BlockPlan, PipelinePlan
from runtime.engine.questions import OpenQuestion
from runtime.engine.results import Result, text_block
from runtime.engine.wait_checks import GET_RUN_RESULT
from runtime.steps.approval import Approval

WAIT_SECONDS = 20  # that a call waits for such a run. Clients commonly give up after 30 or 60.
NEEDS_OTHER_CLIENT = "it waits for the user to answer a question, in a client that can show one"

LISTED = types.Tool(
    name=GET_RUN_RESULT,
    title="Get a run's result",
    description=(
        'Gives the result of a call that answered {"status": "waiting", "runId": ...}, without running anything '
        f"again. It waits up to {WAIT_SECONDS} seconds, and may answer that the call is still waiting."
    ),
    input_schema={
        "type": "object",
        "properties": {"runId": {"type": "string", "description": "The runId of that answer."}},
        "required": ["runId"],
    },
    annotations=types.ToolAnnotations(read_only_hint=True),
)
_WAITING_SCHEMA = {
    "type": "object",
    "description": f"The call has not finished. {GET_RUN_RESULT} gives its result.",
    "properties": {
        "status": {"type": "string", "enum": ["waiting"]},
        "runId": {"type": "string"},
        "next": {"type": "string"},
        "questions": {"type": "array", "items": {"type": "object"}},
    },
    "required": ["status", "runId"],
}
_AT_THE_ROOT = ("$schema", "$defs", "definitions")


class RunResultOperation(Operation):
    """It has no flow: the gateway serves it from the run that it names."""

    is_durable = True

    def __init__(self, pipeline: PipelinePlan) -> None:
        super().__init__(pipeline, "tool", GET_RUN_RESULT, BlockPlan({}, False, (), 0))


def outlasts_its_call(operation: Operation) -> bool:
    """Whether a run may take longer than a client would wait for it."""
    return operation.is_background or Approval.type in operation.waiting_steps or type(operation) is RunResultOperation


def may_answer_waiting(operation: Operation) -> bool:
    """With Sign-in, a client that shows no forms is sent a link to the question, and comes back later."""
    may_send_link = bool(operation.waiting_steps) and operation.pipeline.trigger.sign_in
    return operation.kind == "tool" and (outlasts_its_call(operation) or may_send_link)


def come_back_for(run_id: str) -> str:
    return f'Do not repeat the call. Call {GET_RUN_RESULT} with runId "{run_id}" for its result.'


def waiting_result(run_id: str, links: Sequence[JsonObject], questions: Sequence[OpenQuestion]) -> Result:
    """`links` are to those of the open `questions` that the user must visit, each with `message` and `url`."""
    if links:
        state = "the user must answer. Show them each url in questions"
    elif any(each.question.kind == "approval" for each in questions):
        state = "it is waiting for someone to approve it. Tell the user, since that can take hours"
    elif questions:
        state = NEEDS_OTHER_CLIENT
    else:
        state = "it is still under way"
    answer: JsonObject = {"status": "waiting", "runId": run_id}
    answer["next"] = f"Not done yet: {state}. Do not repeat the call. Call {GET_RUN_RESULT} with this runId."
    answer |= {"questions": list(links)} if links else {}
    return Result([text_block(answer)], answer)


def or_waiting(schema: JsonObject) -> JsonObject:
    """An output schema that also admits `waiting_result`, since clients check every result that is no error."""
    own = load_json(compact_json(with_pointers(schema)))
    for _, part in subschemas(own):
        # Each reference is now a pointer from the root, which an inner $id would move.
        part.pop("$id", None)
        if isinstance(pointer := part.get("$ref"), str) and not pointer.startswith(("#/$defs/", "#/definitions/")):
            part["$ref"] = pointer.replace("#", "#/anyOf/0", 1)
    root = {key: own.pop(key) for key in _AT_THE_ROOT if key in own}
    return {**root, "type": "object", "anyOf": [own, _WAITING_SCHEMA]}
