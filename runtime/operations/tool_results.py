"""Checks a tool's result, and puts it in a form that its client can read."""

from mcp_types.methods import serialize_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from runtime.document import limits
from runtime.document.faults import describe_faults
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.numbers import ExactNumber, holds
from runtime.document.problems import shorten
from runtime.document.validator import Validator
from runtime.engine.results import Result, repeats, text_block
from runtime.steps.base import StepError

_FIRST_WITH_STRUCTURED = "2025-06-18"
_FIRST_WITH_ANY_STRUCTURED = "2026-07-28"
_MOST_BYTES_PER_CHARACTER = 6  # of one that JSON must escape
_SENT_ONCE = "The result is in structuredContent. It is too large to be repeated here as text."


def validated(result: Result, validator: Validator) -> Result:
    """Raises StepError if the result does not fit the tool's output schema."""
    if not isinstance(structured := result.structured, dict):
        raise StepError("output_invalid", "The tool has an output schema, but its result is not a JSON object.")
    if validator.is_valid(structured):
        return result
    converted = validator.with_decimals_as_numbers(structured)
    if faults := describe_faults(validator, converted, "result"):
        raise StepError("output_invalid", f"The result does not fit the tool's output schema.\n{faults}")
    return Result([text_block(converted) if repeats(each, structured) else each for each in result.content], converted)


def fitted(result: Result, revision: str, room: int | None) -> Result:
    """Raises StepError for a success that is too large in every form."""
    whole = result
    if not isinstance(result.structured, dict | None) and revision < _FIRST_WITH_ANY_STRUCTURED:
        whole = Result(result.content, {"result": result.structured})
    if room is None or _size_of(whole) <= room:
        return whole
    if result.is_error:
        text = result.text or "The tool failed."
        return Result([text_block(shorten(text, room // _MOST_BYTES_PER_CHARACTER))], is_error=True)
    if revision < _FIRST_WITH_STRUCTURED:
        once = Result(result.content)
    else:
        # The structured copy stays, because clients check it against the output schema.
        content = [text_block(_SENT_ONCE) if repeats(each, result.structured) else each for each in result.content]
        once = Result(content, whole.structured)
    if (size := _size_of(once)) > room:
        raise StepError(
            "output_invalid",
            f"The tool ran to its end, and any change that it made stands. Its result of {size:,} bytes was not "
            f"sent: a call that reports progress or takes long is answered in a stream, where about "
            f"{room / limits.MEGABYTE:.0f} MB is the limit. Ask for less at a time.",
        )
    return once


def encoded(result: Result, revision: str) -> JsonObject:
    """Raises pydantic's ValidationError if the revision does not allow a block of its content."""
    answer: JsonObject = {"content": result.content, "isError": result.is_error}
    if revision in MODERN_PROTOCOL_VERSIONS:
        answer["resultType"] = "complete"
    if not all(map(_is_plain_text, result.content)):
        checked = serialize_server_result("tools/call", revision, answer)
        # The SDK's copy lacks the keys that the revision does not know, but its numbers are rounded.
        answer = answer if holds(result.content, ExactNumber) else checked
    if result.structured is not None:
        answer["structuredContent"] = result.structured
    return answer


def _is_plain_text(block: JsonObject) -> bool:
    """Every revision allows such a block."""
    return len(block) == 2 and block.get("type") == "text" and isinstance(block.get("text"), str)


def _size_of(result: Result) -> int:
    return len(compact_json(result.as_json()).encode())
