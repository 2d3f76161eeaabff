"""What resources and prompts share in turning a flow's last message into content."""

from runtime.document import limits
from runtime.document.jsontext import Json, JsonObject, as_text, compact_json
from runtime.document.media_types import is_text, media_type_of
from runtime.engine.results import Result
from runtime.steps.base import Reply, StepError
from runtime.steps.content import as_resource
from runtime.steps.files import BYTES, without_envelope

_BODIES = {"data", "blob", "text"}
_LABELS = {"filename", "mimeType"}


def is_error(reply: Reply | None, by_default: bool) -> bool:
    return by_default if reply is None or reply.is_error is None else reply.is_error


def is_file(value: Json, expects_bytes: bool = False) -> bool:
    """JSON such as {"text": "Hello"} is no file. One has a name or a media type, and nothing else beside its body."""
    value = without_envelope(value)
    if not isinstance(value, dict) or len(bodies := value.keys() - _LABELS) != 1 or not bodies <= _BODIES:
        return False
    return isinstance(value[bodies.pop()], str) and (len(value) > 1 or expects_bytes)


def fetched_text(value: Json) -> JsonObject | None:
    """An HTTP Request's output as a file, if its body is text. A client wants that text, and not the headers."""
    if (body := without_envelope(value)) is value or not isinstance(body, str):
        return None
    content_type = value["headers"].get("content-type") if isinstance(value["headers"], dict) else None
    media_type = media_type_of(as_text(content_type))
    return {"mimeType": media_type if is_text(media_type) else "text/plain", "text": body}


def embedded_file(value: Json, media_type: str = "") -> JsonObject:
    """A content block. `media_type` is for a file that does not say what it is."""
    file = without_envelope(value)
    if media_type and file.get("mimeType") in (None, "", BYTES):
        file = file | {"mimeType": media_type}
    try:
        resource = as_resource(file)
    except ValueError as error:
        raise StepError("output_invalid", str(error)) from None
    if "text" in resource:
        resource["mimeType"] = resource["mimeType"].removesuffix("; charset=utf-8")
    return {"type": "resource", "resource": resource}


def require_room(result: Result, room: int | None, bytes_per_block: int) -> None:
    """Raises StepError if the content does not fit. `bytes_per_block` is what encoding adds to each block."""
    if room is None or result.is_error:
        return
    if (size := len(compact_json(result.content).encode()) + bytes_per_block * len(result.content)) > room:
        raise StepError(
            "output_invalid",
            f"The content of {size:,} bytes was not sent: a flow that reports progress or takes long is answered in a "
            f"stream, where about {room / limits.MEGABYTE:.0f} MB is the limit.",
        )
