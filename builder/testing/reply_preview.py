"""A test's reply as a person reads it: each of its parts, cut to what a page can hold."""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from runtime.document import limits
from runtime.document.jsontext import JsonObject, pretty_json
from runtime.document.kinds import split_name
from runtime.document.media_types import media_type_of
from runtime.document.problems import shorten
from runtime.engine.results import repeats

MOST_CHARACTERS = 20_000
_MOST_PARTS = 50
_LEAST_CHARACTERS = 200  # of a part that comes after the room is used up
_FILES_ROOM = 8 * limits.MEGABYTE  # of base64 in the page
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")


@dataclass(frozen=True)
class Part:
    title: str
    text: str
    media_type: str = ""
    data: str = ""  # a whole file, as base64

    @property
    def is_image(self) -> bool:
        return self.media_type in _IMAGES

    @property
    def filename(self) -> str:
        return "content" + (mimetypes.guess_extension(self.media_type) or "")


@dataclass(frozen=True)
class Preview:
    parts: list[Part]
    is_cut: bool
    exact: str  # the reply's JSON, unless it is too long to draw again


def preview_of(record: JsonObject) -> Preview:
    """`record` is that of a test run. The one that is kept may have been cut anywhere, so no key is certain."""
    reply, kind = record.get("reply") or {}, split_name(record.get("tool", ""))[0]
    whole, parts, room, files_room = list(_parts(reply, kind, record)), [], MOST_CHARACTERS, _FILES_ROOM
    for part in whole[:_MOST_PARTS]:
        files_room -= len(part.data)
        text = shorten(part.text, max(room, _LEAST_CHARACTERS))
        parts.append(replace(part, text=text, data=part.data if files_room >= 0 else ""))
        room -= len(part.text)
    is_cut, sent = parts != whole, reply if kind == "tool" else record.get("response")
    return Preview(parts, is_cut, "" if is_cut or not sent else shorten(pretty_json(sent), 3 * MOST_CHARACTERS))


def _parts(reply: JsonObject, kind: str, record: JsonObject) -> Iterator[Part]:
    if "error" in reply:
        yield Part("", reply["error"].get("message", ""))
    content, structured = reply.get("content", []), reply.get("structuredContent")
    own = [block for block in content if not repeats(block, structured)]
    parts = list(map(_described, own))
    if structured is not None:
        parts.append(Part("Structured content" + (", also sent as text" * (own != content)), pretty_json(structured)))
    if kind == "tool" or reply.get("isError"):
        yield from (replace(part, title="") if part.title == "Text" and len(parts) == 1 else part for part in parts)
    elif kind == "prompt":
        for block, part in zip(own, parts, strict=False):
            role = "Assistant" if "role" in block else "User"
            yield replace(part, title=role if part.title == "Text" else _title(role, part.title))
    elif parts:
        yield replace(parts[0], title=_title(record.get("askedFor"), record.get("mimeType")))
        yield from parts[1:]


def _described(block: JsonObject) -> Part:
    kind, body = str(block.get("type", "")), block.get("resource", block)
    title = _title(kind.replace("_", " ").capitalize(), body.get("uri"), body.get("mimeType"))
    if not (encoded := body.get("data") or body.get("blob")):
        return Part(title, "\n".join(filter(None, (body.get(key) for key in ("text", "name", "description")))))
    if not _BASE64.fullmatch(encoded):
        return Part(title, "The file was not kept whole. Run the draft to see it.")
    size = f"{len(encoded.rstrip('=')) * 3 // 4:,} bytes"
    return Part(title, size, media_type_of(body.get("mimeType", "")), encoded)


def _title(*labels: str | None) -> str:
    return shorten(" · ".join(filter(None, labels)))
