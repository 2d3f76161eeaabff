"""MCP content blocks, as the Respond step takes them."""

import base64
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from runtime.document.hints import Hint
from runtime.document.jsontext import Json, JsonObject
from runtime.document.media_types import is_text, media_type_of
from runtime.document.model import matching
from runtime.steps.base import Settings, Text
from runtime.steps.files import file_in

_FILE_KEYS = {"filename", "mimeType", "data"}


def _base64(text: str) -> str:
    # Most encoders wrap their lines, but clients expect base64 without line breaks.
    joined = "".join(text.split())
    try:
        base64.b64decode(joined, validate=True)
    except ValueError:
        raise ValueError("Must be base64, without a data: prefix.") from None
    return joined


Base64 = Annotated[str, AfterValidator(_base64)]
MimeType = Annotated[str, matching(r"[\w.+-]+/[\w.+-]+( *;.*)?", "Must be a media type, such as image/png.")]
Uri = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9+.-]*:\S+", "Must be a URI, such as https://example.com/a.txt.")]


class ContentAnnotations(Settings):
    audience: list[Literal["user", "assistant"]] | None = None
    priority: float | None = Field(None, ge=0, le=1)
    last_modified: str | None = None


class _Content(Settings):
    # Fields with no title stay out of the form.
    annotations: ContentAnnotations | None = None
    meta: JsonObject | None = Field(None, alias="_meta")


class TextContent(_Content):
    model_config = ConfigDict(title="Text")
    type: Literal["text"]
    text: Annotated[Text, Hint.MULTILINE] = Field("", title="Text")


class ImageContent(_Content):
    model_config = ConfigDict(title="Image")
    type: Literal["image"]
    data: Annotated[Base64, Hint.MULTILINE] = Field(title="Data (base64)")
    mime_type: MimeType = Field(title="Media type", examples=["image/png"])


class AudioContent(_Content):
    model_config = ConfigDict(title="Audio")
    type: Literal["audio"]
    data: Annotated[Base64, Hint.MULTILINE] = Field(title="Data (base64)")
    mime_type: MimeType = Field(title="Media type", examples=["audio/wav"])


class Resource(Settings):
    uri: Uri = Field(title="URI")
    mime_type: MimeType | None = Field(None, title="Media type", examples=["text/plain"])
    text: Annotated[Text | None, Hint.MULTILINE] = Field(None, title="Text")
    blob: Annotated[Base64 | None, Hint.MULTILINE] = Field(None, title="Or data (base64)")
    meta: JsonObject | None = Field(None, alias="_meta")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.text is None) == (self.blob is None):
            raise ValueError("A resource needs either text or blob, and not both.")
        return self


class ResourceContent(_Content):
    model_config = ConfigDict(title="Resource")
    type: Literal["resource"]
    resource: Resource = Field(title="Resource")


class ResourceLink(_Content):
    model_config = ConfigDict(title="Resource link")
    type: Literal["resource_link"]
    uri: Uri = Field(title="URI")
    name: Text = Field(title="Name")
    title: Text | None = None
    description: Text | None = Field(None, title="Description")
    mime_type: MimeType | None = Field(None, title="Media type")
    size: int | None = Field(None, ge=0)


def as_resource(value: Json) -> JsonObject:
    file = file_in(value)
    resource = {"uri": f"file:///{quote(file.name)}", "mimeType": file.content_type}
    if is_text(media_type_of(file.content_type)):
        # As text, a model can read it, and secrets in it are masked.
        with suppress(UnicodeDecodeError):
            return resource | {"text": file.content.decode()}
    return resource | {"blob": base64.b64encode(file.content).decode()}


class FileContent(Settings):
    """MCP has no such block, so it is sent as a resource."""

    model_config = ConfigDict(title="File")
    type: Literal["file"]
    file: Annotated[Json, AfterValidator(as_resource)] = Field(
        title="File", description="From Serialize or HTTP Request.", examples=["{{ message }}"]
    )


def with_files_as_blocks(content: Json) -> Json:
    """A file may stand among the blocks by itself."""
    if not isinstance(content, list):
        return content
    return [
        {"type": "file", "file": each} if isinstance(each, dict) and each.keys() == _FILE_KEYS else each
        for each in content
    ]


Content = Annotated[
    TextContent | FileContent | ImageContent | AudioContent | ResourceContent | ResourceLink,
    Field(discriminator="type"),
]
