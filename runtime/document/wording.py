"""Turns pydantic's validation errors into problems that a user can read."""

import difflib
from collections.abc import Collection, Iterable

from pydantic_core import ErrorDetails

from runtime.document.jsontext import Json
from runtime.document.problems import Path, Problem

TIME_UNITS = {"milliseconds": 1, "seconds": 1_000, "minutes": 60_000, "hours": 3_600_000, "days": 86_400_000}
_MESSAGES = {
    "missing": "This is required.",
    "string_type": "Must be text.",
    "string_too_short": "This is required.",
    "bool_type": "Must be true or false.",
    "bool_parsing": "Must be true or false.",
    "int_type": "Must be a whole number.",
    "int_parsing": "Must be a whole number.",
    "int_from_float": "Must be a whole number.",
    "float_type": "Must be a number.",
    "float_parsing": "Must be a number.",
    "list_type": "Must be a list.",
    "dict_type": "Must be an object.",
    "model_type": "Must be an object.",
    "model_attributes_type": "Must be an object.",
    "literal_error": "Must be {expected}.",
    "less_than_equal": "Must be at most {le:g}.",
    "greater_than_equal": "Must be at least {ge:g}.",
    "union_tag_invalid": "Its {discriminator} must be one of {expected_tags}.",
    "union_tag_not_found": "Needs a {discriminator}.",
    "value_error": "{error}",
}


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    closest = difflib.get_close_matches(word.lower()[:200], by_lower_case, n=1, cutoff=0.75)
    return f" Did you mean {by_lower_case[closest[0]]}?" if closest else ""


def problem_from(error: ErrorDetails, value: Json, known_keys: Collection[str] = ()) -> Problem:
    path = _path_within(value, error)
    if error["type"] == "extra_forbidden":
        key = str(path[-1])
        return Problem(path, "Unknown key." + ("" if key in known_keys else suggestion(key, known_keys)))
    if template := _MESSAGES.get(error["type"]):
        return Problem(path, template.format(**error.get("ctx", {})))
    return Problem(path, error["msg"].rstrip(".") + ".")


def _path_within(value: Json, error: ErrorDetails) -> Path:
    """Leaves out the names of union members, which pydantic mixes in with real keys."""
    path: list[str | int] = []
    tag = None
    for position, part in enumerate(error["loc"], start=1):
        if part == tag:
            tag = None
        elif (isinstance(value, dict) and part in value) or (isinstance(value, list) and isinstance(part, int)):
            path.append(part)
            value = value[part]  # type: ignore[index]
            tag = value.get("type") if isinstance(value, dict) else None
        elif position == len(error["loc"]) and error["type"] == "missing":
            path.append(part)
    return tuple(path)


def duration_in_words(milliseconds: float) -> str:
    """In the largest unit that gives a whole number, such as `90 minutes`."""
    unit = whole_unit_of(milliseconds)
    amount = milliseconds / TIME_UNITS[unit]
    return f"{amount:,.10g} {unit.removesuffix('s') if amount == 1 else unit}"


def whole_unit_of(milliseconds: float) -> str:
    whole = (unit for unit, size in reversed(TIME_UNITS.items()) if milliseconds and milliseconds % size == 0)
    return next(whole, "milliseconds")
