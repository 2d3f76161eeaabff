"""Finds the values at a step's `sensitive` paths."""

import re
from collections.abc import Iterator

from runtime.document.jsontext import Json

OutputPath = tuple[str, ...]
Keyed = tuple[str | None, Json]  # a value that is no list or object, and the nearest key above it


def parse_path(text: str) -> OutputPath:
    return tuple(part.strip().casefold() for part in re.findall(r"[^.\[\]]+", text))


def values_at(value: Json, path: OutputPath, key: str | None = None) -> Iterator[Keyed]:
    """Letter case does not matter, `*` is any key or item, and a path goes through a list to each of its items."""
    wanted = path[0] if path else "*"
    if isinstance(value, dict):
        for name, member in value.items():
            if wanted in ("*", name.casefold()):
                yield from values_at(member, path[1:], name)
    elif isinstance(value, list):
        for position, member in enumerate(value):
            if wanted in ("*", str(position)):
                yield from values_at(member, path[1:], key)
            elif not wanted.isdecimal():
                yield from values_at(member, path, key)
    elif value is not None and (path in ((), ("*",)) or (path == ("value",) and key is None)):
        yield key, value
