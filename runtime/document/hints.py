"""Marks for `Annotated[...]` fields that say how their text is read and shown."""

from enum import Enum, auto

from pydantic.fields import FieldInfo


class Hint(Enum):
    CEL = auto()  # a bare expression instead of a template
    LITERAL = auto()  # taken as written: `{{` is plain text
    MULTILINE = auto()  # the form shows a text area
    TAGS = auto()  # the form shows a list of single words as tags


def has_hint(field: FieldInfo, hint: Hint) -> bool:
    return any(mark is hint for mark in field.metadata)
