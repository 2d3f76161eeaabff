"""A resource's text or file, and a prompt's message, which the trigger's form edits.

The document has no place of their own for them. Each is the value of a Transform step at the end of OnProcess.
"""

from dataclasses import dataclass

from builder.edits import steps
from builder.edits.lookup import require_block
from runtime.document.blocks import ON_PROCESS, Block, Names
from runtime.document.jsontext import Json, JsonObject

_BRACES, _ESCAPED_BRACES = "{{", "{{ '{{' }}"
_STEP_NAMES = {"resource": "content", "prompt": "text"}


@dataclass(frozen=True)
class StoredFile:
    name: str
    data: str  # base64

    @property
    def size(self) -> int:
        return len(self.data.rstrip("=")) * 3 // 4


Content = str | StoredFile  # a prompt's text is a template, and a resource's is not


def content_of(block: Block) -> Content | None:
    """None if the block has no steps, or they work its content out."""
    last: JsonObject = block.flow(ON_PROCESS)[-1] if block.kind in _STEP_NAMES and block.flow(ON_PROCESS) else {}
    if last.get("type") != "transform" or last.get("when") or last.get("disabled"):
        return None
    value = last.get("with", {}).get("value")
    if block.kind == "prompt":
        return value if isinstance(value, str) else None
    return _plain(value) if isinstance(value, str) else stored_file(value)


def stored_file(value: Json) -> StoredFile | None:
    """The file that a setting holds, if no part of it is an expression."""
    if not isinstance(value, dict) or not {"data"} < value.keys() <= {"data", "filename", "mimeType"}:
        return None
    if not all(isinstance(member, str) and _plain(member) is not None for member in value.values()):
        return None
    return StoredFile(_plain(value.get("filename", "")) or "file", value["data"])


def set_content(document: JsonObject, block_key: str, content: Content | None) -> JsonObject:
    """None removes the step that held it, if that is the only one."""
    block = require_block(document, block_key)
    if content == (former := content_of(block)):
        return document
    if former is None:
        document = steps.add_step(document, block_key, ON_PROCESS, len(block.flow(ON_PROCESS)), "transform")
    last = [step for step in require_block(document, block_key).steps if step.lane == ON_PROCESS][-1]
    if content is None and last.position == 0:
        return steps.remove_step(document, block_key, last.name)
    # Without this step, clients would be served the output of the one before it.
    content = content or ""
    name = Names(block.steps_by_name).new(_STEP_NAMES[block.kind]) if former is None else last.name
    step = last.source | {"name": name, "with": {"value": _value_of(content, block.kind)}}
    return steps.update_step(document, block_key, last.name, step)


def _value_of(content: Content, kind: str) -> Json:
    if isinstance(content, StoredFile):
        # With no mimeType of its own, it is served as the resource's, which the form shows.
        return {"filename": _escaped(content.name), "data": content.data}
    return content if kind == "prompt" else _escaped(content)


def _escaped(text: str) -> str:
    return text.replace(_BRACES, _ESCAPED_BRACES)


def _plain(template: str) -> str | None:
    """The text that it stands for, or None if it has an expression."""
    text = template.replace(_ESCAPED_BRACES, _BRACES)
    return text if _escaped(text) == template else None
