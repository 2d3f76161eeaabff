"""Builds JSON values from libyaml's events.

PyYAML's own loaders follow YAML 1.1, where `no` is false and `2024-01-01` a date; OpenAPI asks for 1.2 with text keys.
They also hold a node for every value, and put no limit on aliases.
"""

import math
import re
from dataclasses import dataclass

import yaml

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import MOST_BYTES
from runtime.document.jsontext import Json

MOST_DEPTH = 256
TOO_DEEP = f"The description is nested more than {MOST_DEPTH} levels deep, which is the limit."
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# With a leading zero it stays text: 010 is far more often a code than eight or ten.
_NUMBER = re.compile(r"[-+]?(?:(0|[1-9][0-9]{0,99})|(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_MERGE = object()


class Numeral(float):
    """A float that remembers its text, in case 1.10 or 1e3 was meant as a string."""

    text: str


@dataclass(slots=True)
class _OpenCollection:
    value: Json
    anchor: str | None
    size_before: int
    key: object = None


def parse_yaml(text: str) -> Json:
    try:
        return _build(yaml.CBaseLoader(text))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        hint = " Indent with spaces, not tabs." if mark and text[mark.index : mark.index + 1] == "\t" else ""
        raise ImportRefused(f"Not valid YAML{place}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise ImportRefused("The file holds control characters, so it is neither JSON nor YAML.") from None


def _build(parser: Json) -> Json:
    documents: list[Json] = []
    top, around = _OpenCollection(documents, None, 0), list[_OpenCollection]()
    anchors: dict[str, tuple[Json, int]] = {}
    size = 0  # roughly the size of the text with every alias expanded
    value: Json
    for event in iter(parser.get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = event.value
            size += len(value) + 1
            if top.key is None and type(top.value) is dict and not event.anchor:
                top.key = _MERGE if value == "<<" and not event.style else value
                continue
            if not event.style and event.tag not in _TEXT_TAGS:
                value = _plain(value)
            if event.anchor:
                anchors[event.anchor] = value, len(event.value) + 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            around.append(top)
            top = _OpenCollection({} if kind is yaml.MappingStartEvent else [], event.anchor, size)
            size += 2
            anchors.pop(event.anchor, None)
            if len(around) > MOST_DEPTH:
                raise ImportRefused(TOO_DEEP)
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = top.value
            if top.anchor:
                anchors[top.anchor] = value, size - top.size_before
            top = around.pop()
        elif kind is yaml.AliasEvent:
            value, added = _aliased(event, anchors, [top, *around])
            if (size := size + added) > MOST_BYTES:
                raise ImportRefused("The YAML's aliases expand to more than 30 MB, which is the limit.")
        else:
            continue

        if type(top.value) is list:
            top.value.append(value)
        else:
            _put(top, value)
    filled = [document for document in documents if document is not None]
    if len(filled) > 1:
        raise ImportRefused("The file holds several YAML documents, divided by ---. Import one description at a time.")
    return filled[0] if filled else None


def _plain(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER.fullmatch(text)):
        return text
    if number[1]:
        return int(text)
    numeral = Numeral(text)
    numeral.text = text
    return numeral if math.isfinite(numeral) else text


def _aliased(event: Json, anchors: dict[str, tuple[Json, int]], unfinished: list[_OpenCollection]) -> tuple[Json, int]:
    if event.anchor in anchors:
        return anchors[event.anchor]
    is_inside = any(each.anchor == event.anchor for each in unfinished)
    cause = "is inside its own anchor, so it expands without end" if is_inside else "has no anchor before it"
    raise ImportRefused(f"The YAML alias *{event.anchor[:60]} at line {event.start_mark.line + 1} {cause}.")


def _put(mapping: _OpenCollection, value: Json) -> None:
    if mapping.key is None:
        # An unquoted {{ name }} is a mapping with a mapping as its key. It is usually in an example, and harmless.
        mapping.key = "" if isinstance(value, dict | list) else str(value)
        return
    if mapping.key is _MERGE:
        for merged in value if isinstance(value, list) else [value]:
            for key, member in merged.items() if isinstance(merged, dict) else ():
                mapping.value.setdefault(key, member)
    else:
        mapping.value[mapping.key] = value
    mapping.key = None
