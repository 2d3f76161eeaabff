"""The files of a description: one alone, a folder or a zip.

They are looked up by name among those that were given, and nothing is unpacked to disk, so a `$ref` cannot reach
anything else.
"""

import io
import json
import posixpath
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import (
    MOST_BYTES,
    MOST_FILES,
    TOO_LARGE,
    TOO_MANY_FILES,
    RootNeeded,
    Source,
    is_part_of_description,
)
from runtime.document.limits import MEGABYTE
from runtime.document.problems import shorten

_MOST_UNPACKED = 200 * MEGABYTE  # a repository's zip often holds several descriptions
_MOST_ENTRIES = 100_000
_ENTRY_MARK = b"PK\x01\x02"
_OTHER_ARCHIVES = (b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a")  # .gz and .tar.gz, .7z, .rar
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_DAMAGED = "The zip is damaged or incomplete. Download or make it again."
_VERSION = re.compile(r"""(?:openapi|swagger)["']?\s*:\s*["']?[23]""")
# Files of shared parts often start like a whole description, with an empty `paths`.
_PATHS = re.compile(r"""paths["']?\s*:(?!\s*\{\s*\})""")


class Files:
    """`root` names the one that a description starts in. It is empty for a file that was given alone."""

    def __init__(self, source: Source) -> None:
        self._readers: dict[str, Callable[[], bytes]] = {"": lambda: source.content}
        self._bytes_read = 0
        self.root = ""
        if source.content.startswith(_OTHER_ARCHIVES):
            raise ImportRefused("That is an archive, but not a zip. Unpack it, and give the file or the folder.")
        if source.files is not None or source.is_zip:
            readers = _zipped(source.content) if source.files is None else _in_folder(source.files)
            self._readers = _without_top_folder(readers)
            self.root = self._named_root(source.root) if source.root.strip() else self._found_root()
        self._by_folded_name = {name.casefold(): name for name in self._readers}

    def find(self, path: str) -> str | None:
        """The name of the file at that path from the root's folder. Case is ignored, as on Windows and macOS."""
        name = _normal(posixpath.join(posixpath.dirname(self.root), path))
        return name if name in self._readers else self._by_folded_name.get(name.casefold())

    def read(self, name: str) -> bytes:
        content = self._readers[name]()
        self._bytes_read += len(content)
        if self._bytes_read > MOST_BYTES:
            raise ImportRefused(TOO_LARGE)
        return content

    def _named_root(self, written: str) -> str:
        """The name may begin with the folder that was left out, or leave out folders of its own."""
        wanted = _normal(written.strip())
        for name in (wanted, wanted.partition("/")[2]):
            if name in self._readers:
                return name
        if len(named := [name for name in self._readers if name.endswith(f"/{wanted}")]) == 1:
            return named[0]
        raise ImportRefused(f"There is no file {shorten(written, 120)} among those given.")

    def _found_root(self) -> str:
        names = sorted(self._readers, key=lambda name: (name.count("/"), name))
        roots = [name for name in names if not name.lower().endswith(".md") and _is_whole(self._readers[name]())]
        if len(roots) > 1:
            raise RootNeeded(roots)
        if roots or len(names) == 1:
            return (roots or names)[0]
        raise ImportRefused(
            'None of the files is an OpenAPI description: one in JSON or YAML that has "paths", and "openapi" or '
            '"swagger", at its top.'
        )


def _is_whole(content: bytes) -> bool:
    """Judged from the text, because parsing every file of a repository would take too long."""
    text = content.decode(json.detect_encoding(content), "replace")
    return bool(_VERSION.search(text) and _PATHS.search(text))


def _normal(path: str) -> str:
    # macOS writes é as two characters, and some Windows tools write backslashes.
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def _without_top_folder(readers: dict[str, Callable[[], bytes]]) -> dict[str, Callable[[], bytes]]:
    """So that a folder and the zip that GitHub or macOS makes of it give the same names."""
    tops = {name.partition("/")[0] if "/" in name else None for name in readers}
    if len(tops) != 1 or None in tops:
        return readers
    return {name.partition("/")[2]: reader for name, reader in readers.items()}


def _in_folder(files: Mapping[str, bytes]) -> dict[str, Callable[[], bytes]]:
    named = {_normal(name): content for name, content in files.items()}
    return {name: partial(bytes, content) for name, content in named.items() if is_part_of_description(name)}


def _zipped(content: bytes) -> dict[str, Callable[[], bytes]]:
    # Counted first, because opening a zip builds an object for each entry.
    if content.count(_ENTRY_MARK) > _MOST_ENTRIES:
        raise ImportRefused(TOO_MANY_FILES)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise ImportRefused(_DAMAGED) from None
    entries = {name: each for each in archive.infolist() if is_part_of_description(name := _name_of(each))}
    if len(entries) > MOST_FILES:
        raise ImportRefused(TOO_MANY_FILES)
    if sum(each.file_size for each in entries.values()) > _MOST_UNPACKED:
        raise ImportRefused("The zip unpacks to more than 200 MB, which is the limit. Zip the description alone.")
    for each in entries.values():
        if each.flag_bits & _IS_ENCRYPTED:
            raise ImportRefused("The zip is locked with a password. Unzip it, and give the folder.")
        # Python cannot bound what the other methods unpack to.
        if each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ImportRefused("The zip is compressed in an unusual way. Unzip it, and give the folder.")
    return {name: partial(_unpacked, archive, each) for name, each in entries.items()}


def _name_of(entry: zipfile.ZipInfo) -> str:
    # macOS writes names as UTF-8 without saying so.
    if not entry.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):
            return _normal(entry.filename.encode("cp437").decode())
    return _normal(entry.filename)


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(entry) as file:
            return file.read(min(entry.file_size, MOST_BYTES) + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError):
        raise ImportRefused(_DAMAGED) from None
