from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.steps.base import Reply, Settings, StepContext, StepType
from runtime.steps.content import Content, FileContent, with_files_as_blocks


def _server_result(value: Json) -> Json:
    """Held to MCP's rules alone. Those of `content` are stricter, and would fail a call that has already worked."""
    from mcp_types import CallToolResult  # only where it is used, since importing it is slow

    if value is not None:
        try:
            CallToolResult.model_validate({"content": value["content"]}, by_name=False)
        except (ValidationError, LookupError, TypeError):
            raise ValueError("Must be the output of a Call MCP Tool step, with its content and structured.") from None
    return value


class RespondSettings(Settings):
    content: Annotated[list[Content], BeforeValidator(with_files_as_blocks)] = Field(
        [], title="Content", description="With none, the client gets the structured result, or else the message."
    )
    structured: Annotated[Json, Hint.RESULT] = Field(
        None, title="Structured result", description="Any JSON. A tool with an output schema needs an object here."
    )
    is_error: bool | None = Field(
        None, title="Is an error", description="If not set: yes in OnException and the default route, otherwise no."
    )
    pass_on: Annotated[Json, AfterValidator(_server_result)] = Field(
        None,
        title="Pass on a server's result",
        description="The output of Call MCP Tool, sent unchanged. Content is added after it.",
    )


class Respond(StepType):
    type = "respond"
    label = "Respond"
    description = "Ends the call with text, a file, an image or other content."
    keywords = ("return", "reply", "answer", "result", "output", "response", "finish", "send back", "image or file")
    output = "None: it ends the call, and cancels any other branches."
    group = "Reply"
    settings = RespondSettings
    starter = {"content": [{"type": "text", "text": "{{ message }}"}]}
    icon = "reply"
    colour = "blue"
    reaches_outside = False
    instant = True
    ends_flow = True

    async def run(self, settings: RespondSettings, context: StepContext) -> Reply:
        content = [
            {"type": "resource", "resource": block.file}
            if isinstance(block, FileContent)
            else block.model_dump(by_alias=True, exclude_none=True)
            for block in settings.content
        ]
        if settings.pass_on is None:
            return Reply(content or None, settings.structured, settings.is_error)
        structured = settings.pass_on.get("structured") if settings.structured is None else settings.structured
        return Reply([*settings.pass_on["content"], *content], structured, settings.is_error, is_passed_on=True)

    def sends_message(self, settings: JsonObject) -> bool:
        content = settings.get("content", [])
        sent = (
            [isinstance(block, dict) and block.get("text") for block in content]
            if isinstance(content, list)
            else [content]
        )
        sent += [settings["structured"]] if settings.get("structured") is not None else []
        is_message = all(isinstance(text, str) and "".join(text.split()) == "{{message}}" for text in sent)
        return is_message and settings.get("passOn") is None

    def summary(self, settings: JsonObject) -> str:
        if settings.get("passOn") is not None:
            return "the server's result"
        content = settings.get("content")
        if not isinstance(content, list):
            return ""
        return ", ".join(as_text(block.get("type", "")) for block in content if isinstance(block, dict))
