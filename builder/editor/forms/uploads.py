"""Files that are uploaded for resources while the trigger's form is open."""

import base64
import hashlib
import mimetypes
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from builder.editor.forms.inputs import Posted
from builder.editor.forms.state import text_of
from builder.edits import EditRefused
from builder.edits.contents import StoredFile
from runtime.document import limits
from runtime.document.media_types import is_text
from runtime.outbound.client import Answer
from runtime.steps.files import BYTES, MEDIA_TYPE, from_base64, safe_name

MOST_MEGABYTES = 2  # of one resource's text or file
MOST_BYTES = MOST_MEGABYTES * limits.MEGABYTE
TOO_LARGE = f"A text or a file can be {MOST_MEGABYTES} MB at most. Fetch a larger one with an HTTP Request step."
_LONGEST_TEXT_TO_EDIT = 200_000  # characters. A longer text would make typing slow, so it stays a file.
_MOST_WAITING_CHARACTERS = 8 * limits.MEGABYTE  # every command carries them
_PREFIX = "uploaded."
# Python knows these only on some systems.
_MEDIA_TYPES = {
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".webp": "image/webp",
}


class FileLabel(NamedTuple):
    """Stands for a file in the form's state and history, which would otherwise hold many copies of it."""

    name: str
    size: int
    digest: str

    @classmethod
    def of(cls, file: StoredFile) -> Self:
        return cls(file.name, file.size, hashlib.sha256(file.data.encode()).hexdigest()[:24])


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    content: str | FileLabel


class Uploads:
    """Each file's data travels once, in a hidden input, until Save. A replaced one stays for Undo."""

    def __init__(self, posted: Posted) -> None:
        self.inputs = {name: text_of(posted, name) for name in posted if name.startswith(_PREFIX)}

    def file(self, label: FileLabel) -> StoredFile | None:
        return StoredFile(label.name, data) if (data := self.inputs.get(_PREFIX + label.digest)) else None

    def receive(self, posted: Posted) -> Upload:
        """Raises EditRefused."""
        name = safe_name(text_of(posted, "upload.name")) or "file"
        try:
            content = from_base64(text_of(posted, "upload.data"))
        except ValueError:
            raise EditRefused(f"{name} did not arrive whole. Upload it again.") from None
        _require_fitting(name, content)
        media_type = _media_type_of(name, text_of(posted, "upload.type"), content)
        if is_text(media_type) and "\0" not in (text := Answer(200, {"content-type": media_type}, content).text):
            if len(text) <= _LONGEST_TEXT_TO_EDIT:
                _require_fitting(name, text.strip().encode())
                return Upload(name, media_type, text)
            _require_fitting(name, content := text.encode())
        elif is_text(media_type):
            media_type = BYTES
        file = StoredFile(name, base64.b64encode(content).decode())
        waiting = self.inputs | {_PREFIX + (label := FileLabel.of(file)).digest: file.data}
        if sum(map(len, waiting.values())) > _MOST_WAITING_CHARACTERS:
            raise EditRefused(
                f"The form has no room for {name}. Save or cancel, then open it and upload the file again."
            )
        self.inputs = waiting
        return Upload(name, media_type, label)


def _require_fitting(name: str, content: bytes) -> None:
    if not content:
        raise EditRefused(f"{name} is empty. Choose another file.")
    if len(content) > MOST_BYTES:
        raise EditRefused(f"{name} is too large. {TOO_LARGE}")


def _media_type_of(name: str, from_browser: str, content: bytes) -> str:
    """The name comes first, because Windows tells a browser that a CSV file is an Excel workbook."""
    guessed, compression = mimetypes.guess_type(name)
    by_name = _MEDIA_TYPES.get(PurePosixPath(name).suffix.lower()) or (None if compression else guessed)
    if known := by_name or (from_browser if MEDIA_TYPE.fullmatch(from_browser) else None):
        return known
    return BYTES if b"\0" in content else "text/plain"
