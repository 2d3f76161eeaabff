"""A file as steps pass it: an object with base64 `data` or with `text`, and perhaps `mimeType` and `filename`."""

import base64
import hashlib
import io
import mimetypes
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator

from runtime.document.jsontext import Json, as_text, encodable
from runtime.document.media_types import codec_for

MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+( *;[ -~]*)?", re.ASCII)
_DATA_URL = re.compile(r"data:([^,]{0,200});base64,")
# These could make a name pass for a path, end a header, or show its letters in another order.
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f-\x9f/\\:*?"<>|\u2028-\u202e\u2066-\u2069]')
_NAME_LENGTH = 200
_ZIP_IN_BASE64, _ZIP_ENTRY, _MOST_ZIP_ENTRIES = "UEsDB", b"PK\x01\x02", 1000
BYTES = "application/octet-stream"


def _a_charset(name: str) -> str:
    if name.strip() and not codec_for(name.strip()):
        raise ValueError("Name a charset, such as utf-8, windows-1252 or Shift_JIS.")
    return name.strip()


Charset = Annotated[str, AfterValidator(_a_charset)]


@dataclass(frozen=True)
class File:
    content: bytes
    content_type: str
    name: str


def file_in(value: Json) -> File:
    """Takes the HTTP step's whole output too. Raises ValueError with a message for the user."""
    value = without_envelope(value)
    if not isinstance(value, dict) or not any(isinstance(value.get(key), str) for key in ("data", "blob", "text")):
        raise ValueError("Give a file: the output of Serialize, or an object with data (base64) and mimeType.")
    name, content_type = safe_name(as_text(value.get("filename") or "")), as_text(value.get("mimeType") or "").strip()
    if isinstance(data := value.get("data", value.get("blob")), str):
        url = _DATA_URL.match(data)
        content, content_type = from_base64(data), content_type or (url[1] if url else "")
        content_type = content_type or mimetypes.guess_type(name)[0] or BYTES
    else:
        content_type = content_type.partition(";")[0] or mimetypes.guess_type(name)[0] or "text/plain"
        content, content_type = as_text(value.get("text")).encode(errors="replace"), f"{content_type}; charset=utf-8"
    if not MEDIA_TYPE.fullmatch(content_type):
        raise ValueError("The file's mimeType is not a media type, such as application/pdf.")
    return File(content, content_type, name or f"file{mimetypes.guess_extension(content_type.partition(';')[0]) or ''}")


def without_envelope(value: Json) -> Json:
    return value["body"] if isinstance(value, dict) and value.keys() >= {"status", "headers", "body"} else value


def from_base64(text: str) -> bytes:
    """With or without line breaks, padding and a data: prefix, and in either alphabet."""
    bare = "".join(text[url.end() if (url := _DATA_URL.match(text)) else 0 :].split()).rstrip("=")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True)
    except ValueError:
        raise ValueError("The file's data is not base64.") from None


def zip_described(text: str) -> str:
    """A digest of what a zip in base64 holds. Any other text stays as it is. It reads only a short zip's directory.

    Builds of zlib pack one workbook into different bytes, and a saved test must pass on every machine.
    """
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError):
        if text.startswith(_ZIP_IN_BASE64) and (content := from_base64(text)).count(_ZIP_ENTRY) <= _MOST_ZIP_ENTRIES:
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            digest = hashlib.sha256(repr([(part.filename, part.CRC) for part in parts]).encode()).hexdigest()
            return f"({sum(part.file_size for part in parts):,} bytes unzipped, digest {digest[:12]})"
    return text


def safe_name(name: str) -> str:
    name = _NOT_IN_A_NAME.sub("_", encodable(name)).strip(". ")
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 10] + name[-10:]
