"""Prompts: how they are listed, matched and turned into messages.

A prompt's Result has one content block for each message, so that history and saved tests treat it as a tool's.
The block of an assistant's message also has `"role": "assistant"`.
"""

from collections.abc import Iterator

import mcp_types as types
from mcp_types.methods import serialize_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from runtime.access.caller import Caller
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.model import Prompt
from runtime.document.problems import shorten
from runtime.document.wording import problem_from
from runtime.engine.operation import Operation
from runtime.engine.plan import OperationPlan, PipelinePlan
from runtime.engine.results import Result
from runtime.operations.contents import embedded_file, fetched_text, is_error, is_file, require_room
from runtime.operations.kind import DefinedOperation, Kind
from runtime.steps.base import Reply, StepError
from runtime.steps.content import Content, FileContent

_BLOCK = TypeAdapter[Content](Content)
_BLOCK_TYPES = ("text", "file", "image", "audio", "resource", "resource_link")
_MESSAGE_BYTES = 32  # of the keys around a message's content
_EXAMPLE = '[{"role": "user", "content": "Hello"}]'


class PromptOperation(DefinedOperation[Prompt]):
    def __init__(self, pipeline: PipelinePlan, plan: OperationPlan[Prompt]) -> None:
        super().__init__(pipeline, Prompts.name, plan)

    def reply_for(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Reply | None:
        if is_error(reply, is_error_by_default):
            return reply
        if reply and reply.content:
            return Reply(reply.content, is_error=False)
        value = message if reply is None or reply.structured is None else reply.structured
        return Reply(list(_blocks_of(value)), is_error=False)

    def result(self, message: Json, reply: Reply | None, is_error_by_default: bool) -> Result:
        if reply and reply.content:
            # JSON is written as text only now, because masking goes by its keys too.
            texts = [each | {"text": as_text(each["text"])} if "text" in each else each for each in reply.content]
            reply = Reply(texts, reply.structured, reply.is_error)
        return super().result(message, reply, is_error_by_default)

    def describe_span(self) -> tuple[str, dict[str, str]]:
        return f"{Prompts.method} {self.name}", {"mcp.method.name": Prompts.method, "gen_ai.prompt.name": self.name}


def _blocks_of(value: Json) -> Iterator[JsonObject]:
    if not isinstance(value, list):
        is_message = isinstance(value, dict) and value.keys() == {"role", "content"}
        value = [value if is_message else {"role": "user", "content": value}]
    if not value:
        raise StepError("output_invalid", f"The prompt's list of messages is empty. Give one such as {_EXAMPLE}.")
    for number, message in enumerate(value, start=1):
        if not isinstance(message, dict) or message.get("content") is None:
            cause = f"Message {number} has no content. End the flow with text, or with a list such as {_EXAMPLE}."
            raise StepError("output_invalid", cause)
        if (role := message.get("role")) not in ("user", "assistant"):
            raise StepError("output_invalid", f"The role of message {number} must be user or assistant.")
        content = message["content"]
        are_parts = isinstance(content, list) and any(_is_block(each) or is_file(each) for each in content)
        for part in content if are_parts else [content]:
            yield _block_of(part, number) | ({} if role == "user" else {"role": role})


def _is_block(value: Json) -> bool:
    return isinstance(value, dict) and value.get("type") in _BLOCK_TYPES


def _block_of(content: Json, number: int) -> JsonObject:
    if is_file(content):
        block = embedded_file(content)
        file = block["resource"]
        if (kind := file["mimeType"].partition("/")[0]) in ("image", "audio") and "blob" in file:
            return {"type": kind, "data": file["blob"], "mimeType": file["mimeType"]}
        return block
    if fetched := fetched_text(content):
        return {"type": "text", "text": fetched["text"]}
    if not _is_block(content):
        return {"type": "text", "text": content}
    try:
        checked = _BLOCK.validate_python(content)
    except ValidationError as invalid:
        problem = problem_from(invalid.errors()[0], content, ())
        raise StepError("output_invalid", f"The content of message {number} is not valid. {problem}") from None
    if isinstance(checked, FileContent):
        return {"type": "resource", "resource": checked.file}
    return checked.model_dump(by_alias=True, exclude_none=True)


class Prompts(Kind[types.Prompt]):
    name = "prompt"
    method = "prompts/get"
    params_type = types.GetPromptRequestParams

    def __init__(self, plan: PipelinePlan) -> None:
        self._by_name = {each.definition.name: PromptOperation(plan, each) for each in plan.prompts}
        super().__init__({each: listed(each.plan.definition) for each in self._by_name.values()})

    def match(self, name: str) -> PromptOperation | None:
        return self._by_name.get(name)

    def not_found(self, name: str, caller: Caller, revision: str) -> types.ErrorData:
        return types.ErrorData(code=types.INVALID_PARAMS, message=f"Unknown prompt: {shorten(name)}")

    def fit(self, result: Result, revision: str, room: int | None) -> Result:
        require_room(result, room, _MESSAGE_BYTES)
        return result

    def encode(self, result: Result, revision: str, operation: Operation, name: str) -> JsonObject:
        """Raises pydantic's ValidationError if the revision does not allow a message's content."""
        messages = [
            {
                "role": "assistant" if "role" in block else "user",
                "content": {key: value for key, value in block.items() if key != "role"},
            }
            for block in result.content
        ]
        complete = {"resultType": "complete"} if revision in MODERN_PROTOCOL_VERSIONS else {}
        return serialize_server_result(self.method, revision, {"messages": messages, **complete})


def listed(prompt: Prompt) -> types.Prompt:
    arguments = [
        types.PromptArgument(name=each.name, description=each.description or None, required=each.required)
        for each in prompt.arguments
    ]
    return types.Prompt(
        name=prompt.name, title=prompt.title or None, description=prompt.description or None, arguments=arguments
    )
