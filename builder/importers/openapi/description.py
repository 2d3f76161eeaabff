"""Reads values from an OpenAPI description, any part of which may have the wrong type."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.files import Files
from builder.importers.openapi.outcomes import Source, Unusable
from builder.importers.openapi.reading import parse_file, read_description, text_of
from builder.importers.openapi.yaml_values import Numeral
from runtime.document.jsontext import Json, JsonObject, as_text
from runtime.document.problems import shorten

_MOST_HOPS = 50
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|/")
_SECTIONS = ("info", "servers", "components", "securityDefinitions", "webhooks")


def object_at(owner: Json, key: str) -> JsonObject:
    return value if isinstance(owner, dict) and isinstance(value := owner.get(key), dict) else {}


def list_at(owner: Json, key: str) -> list[Json]:
    return value if isinstance(owner, dict) and isinstance(value := owner.get(key), list) else []


def text_at(owner: Json, key: str) -> str:
    return scalar_text(owner.get(key)).strip() if isinstance(owner, dict) else ""


def prose_at(owner: Json, key: str, length: int) -> str:
    return shorten(text_at(owner, key).replace("\r\n", "\n").replace("\0", ""), length)


def texts_at(owner: Json, key: str) -> list[str]:
    return [text for member in list_at(owner, key) if (text := scalar_text(member).strip())]


def is_on(owner: JsonObject, key: str) -> bool:
    """Whether a flag is true. The strings "true", "yes" and "on" count too."""
    value = owner.get(key)
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes", "on"))


def scalar_text(value: Json) -> str:
    """Returns a scalar as it was written, or an empty string for any other value."""
    if isinstance(value, Numeral):
        return value.text
    return as_text(value) if isinstance(value, str | int | float) else ""


def is_reference(value: Json) -> bool:
    return isinstance(value, dict) and isinstance(value.get("$ref"), str)


class Description:
    def __init__(self, source: Source) -> None:
        self._files = files = Files(source)
        self.root_name = files.root
        self.url = "" if files.root else source.url
        self._targets: dict[str, Json] = {}
        content = files.read(files.root)
        try:
            self.root = read_description(content)
        except ImportRefused as refusal:
            raise ImportRefused(f"{shorten(files.root, 120)}: {refusal}") if files.root else refusal from None
        self._parsed: dict[str, Json | Unusable] = {files.root: self.root}
        self.is_swagger = "openapi" not in self.root
        try:
            self.root = self.inlined(self.root, "paths", "security")
        except Unusable as unusable:
            raise ImportRefused(str(unusable)) from None
        self.root = self.inlined_if_possible(self.root, *_SECTIONS)
        for section, key in (("info", "description"), ("components", "securitySchemes")):
            self.root[section] = self.inlined_if_possible(object_at(self.root, section), key)

    def target(self, reference: str) -> Json:
        if reference not in self._targets:
            self._targets[reference] = self._find(reference, _MOST_HOPS)
        return self._targets[reference]

    def resolved(self, value: Json, what: str) -> JsonObject:
        """Follows `$ref`, keeping what is written beside it."""
        if not isinstance(found := self._followed(value, what), dict):
            raise Unusable(f"{what} is not an object.")
        return found

    def inlined(self, owner: JsonObject, *keys: str) -> JsonObject:
        """Follows a `$ref` under these keys. OpenAPI allows none there, but the tools that join files do."""
        found = {key: self._followed(owner[key], f'"{key}"') for key in keys if is_reference(owner.get(key))}
        return owner | found if found else owner

    def inlined_if_possible(self, owner: JsonObject, *keys: str) -> JsonObject:
        for key in keys:
            if is_reference(owner.get(key)):
                with suppress(Unusable):
                    owner = self.inlined(owner, key)
        return owner

    def _followed(self, value: Json, what: str) -> Json:
        for _ in range(_MOST_HOPS):
            if not is_reference(value):
                return value
            target = self.target(value["$ref"])
            beside = {key: member for key, member in value.items() if key != "$ref"}
            value = target | beside if beside and isinstance(target, dict) else target
        raise Unusable(f"{what} is a $ref that leads back to itself.")

    def _find(self, reference: str, hops: int) -> Json:
        path, _, pointer = reference.strip().partition("#")
        found = self._file(path, shorten(unquote(reference), 120))
        for position, key in enumerate(_keys_in(pointer)):
            # The way may lead through a section that is in another file.
            if is_reference(found) and key not in found and hops:
                other, _, start = found["$ref"].partition("#")
                rest = pointer.removeprefix("/").split("/")[position:]
                return self._find(f"{other}#{'/'.join([start.rstrip('/'), *rest])}", hops - 1)
            if isinstance(found, list):
                found = {str(index): member for index, member in enumerate(found)}
            found = found.get(key) if isinstance(found, dict) else None
        if found is None:
            raise Unusable(f"The $ref {shorten(unquote(reference), 120)} leads to nothing.")
        return found

    def _file(self, path: str, shown: str) -> Json:
        if not path:
            return self._parsed[self._files.root]
        if _URL.match(path):
            raise Unusable(f"The $ref {shown} is outside the files given, and is never fetched.")
        if not self._files.root:
            raise Unusable(f"The $ref {shown} is in another file. Import the whole folder, or a zip of it.")
        if (name := self._files.find(unquote(path))) is None:
            raise Unusable(f"The $ref {shown} is in a file that is not among those given.")
        if name not in self._parsed:
            self._parsed[name] = self._parse(name, path)
        if isinstance(parsed := self._parsed[name], Unusable):
            raise Unusable(str(parsed))
        return parsed

    def _parse(self, name: str, path: str) -> Json | Unusable:
        content = self._files.read(name)
        try:
            value = text_of(content) if name.lower().endswith(".md") else parse_file(content)
        except ImportRefused as refusal:
            return Unusable(f"{shorten(name, 120)}: {refusal}")
        _rebase(value, path)
        return value


def _keys_in(pointer: str) -> list[str]:
    keys = pointer.removeprefix("/").split("/") if pointer.strip("/") else []
    return [unquote(key).replace("~1", "/").replace("~0", "~") for key in keys]


def _rebase(file: Json, path: str) -> None:
    """Rewrites each `$ref` in the file at `path` as the root file would write it, so that it means one thing."""
    folder, seen, waiting = posixpath.dirname(path.replace("\\", "/")), set[int](), [file]
    while waiting:
        # YAML's aliases put one object in several places.
        if not isinstance(each := waiting.pop(), dict | list) or id(each) in seen:
            continue
        seen.add(id(each))
        waiting += each.values() if isinstance(each, dict) else each
        if isinstance(each, dict) and is_reference(each):
            other, mark, pointer = each["$ref"].strip().replace("\\", "/").partition("#")
            # A part that is written to be pasted into the root file points into that, as in #/components/schemas/Pet.
            is_own = not other and all(key in file for key in _keys_in(pointer)[:1])
            if is_own or (other and not _URL.match(other)):
                each["$ref"] = (path if is_own else posixpath.normpath(posixpath.join(folder, other))) + mark + pointer
