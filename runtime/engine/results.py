"""What the client receives."""

from dataclasses import dataclass

from runtime.document.jsontext import BadJson, Json, JsonObject, as_text, compact_json, encodable, parse_json
from runtime.document.numbers import with_leaves
from runtime.engine.masking.masker import Masker
from runtime.steps.base import Reply, StepError


@dataclass(frozen=True)
class Result:
    content: list[JsonObject]
    structured: Json = None
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.content if block.get("type") == "text")

    def as_json(self) -> JsonObject:
        structured = {} if self.structured is None else {"structuredContent": self.structured}
        return {"content": self.content, **structured, "isError": self.is_error}


def error_result(error: StepError) -> Result:
    return Result([text_block(str(error))], is_error=True)


def flow_result(message: Json, reply: Reply | None, error_by_default: bool) -> Result:
    """`message` is the flow's last one, and `reply` what a step ended the call with, if any did."""
    reply = reply or Reply()
    if reply.content is None and reply.structured is None:
        content, structured = [text_block(message)], message if isinstance(message, dict) else None
    else:
        content, structured = (
            [text_block(reply.structured)] if reply.content is None else reply.content,
            reply.structured,
        )

    if error_by_default if reply.is_error is None else reply.is_error:
        # Clients check structured content against the output schema even in an error, and would hide the real cause.
        kept = [block for block in content if reply.is_passed_on or block["type"] == "text"]
        return Result(kept or [text_block(structured or "The tool failed.")], is_error=True)
    try:
        compact_json([content, structured]).encode()
    except UnicodeEncodeError:
        raise StepError(
            "output_invalid", "The result holds half of a surrogate pair, which is not a character."
        ) from None
    return Result(content, structured)


def masked_error(result: Result, masker: Masker) -> Result:
    """An error must always be sent, so half of a surrogate pair in it is replaced."""
    blocks = [
        block | {"text": masker.message(block["text"])} if block["type"] == "text" else masker.content(block)
        for block in result.content
    ]
    return Result(with_leaves(blocks, lambda leaf: encodable(leaf) if isinstance(leaf, str) else leaf), is_error=True)


def repeats(block: JsonObject, structured: Json) -> bool:
    """Whether a block of content is only the structured result again, as text."""
    if structured is None or block.get("type") != "text":
        return False
    text = block.get("text", "")
    try:
        return text == as_text(structured) or bool(parse_json(text) == structured)
    except BadJson:
        return False


def text_block(value: Json) -> JsonObject:
    return {"type": "text", "text": as_text(value)}
