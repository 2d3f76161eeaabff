"""Says where and why a value does not fit its schema."""

from collections.abc import Iterable, Iterator
from itertools import islice

import jsonschema_rs

from runtime.document.jsontext import Json
from runtime.document.problems import Path, format_path, shorten

_MOST_FAULTS = 20


def path_in(value: Json, parts: Iterable[str | int]) -> Path:
    """jsonschema-rs gives a key such as "1" or "01" as an integer, so each part is matched against the value."""
    path: list[str | int] = []
    for part in parts:
        if isinstance(value, dict):
            spellings = [part] if isinstance(part, str) else (str(part).zfill(width) for width in range(24))
            part = next((key for key in spellings if key in value), str(part))
            value = value.get(part)
        else:
            value = value[part] if isinstance(value, list) and isinstance(part, int) and part < len(value) else None
        path.append(part)
    return tuple(path)


def describe_faults(validator: jsonschema_rs.Validator, value: Json, root: str) -> str:
    """One line for each fault. `root` names the value as a whole."""
    faults = (fault for error in validator.iter_errors(value) for fault in _faults(error, value))
    lines = [f"- {shorten(format_path(path)) or root}: {text}" for path, text in islice(faults, _MOST_FAULTS + 1)]
    if len(lines) > _MOST_FAULTS:
        lines[_MOST_FAULTS] = "- and more"
    return "\n".join(lines)


def _faults(error: jsonschema_rs.ValidationError, value: Json) -> Iterator[tuple[Path, str]]:
    path = path_in(value, error.instance_path)
    facts: Json = error.kind.as_dict()
    if error.kind.name == "required":
        yield (*path, facts["property"]), "is required"
    elif error.kind.name in ("additionalProperties", "unevaluatedProperties"):
        yield from (((*path, key), "is not allowed") for key in facts["unexpected"])
    else:
        # A message starts with the value, which may be huge, and ends with the reason.
        message = error.message
        yield path, message if len(message) <= 300 else f"{message[:60]} … {message[-200:]}"
