"""Shows a server's text and its changes in full, because a model obeys whatever a description says."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from builder.importers.common.merging import ABSENT, Difference
from builder.importers.common.review import place_of
from runtime.document.jsontext import Json, as_text

_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)
_MOST_PAIRS = 250_000  # the matcher's time can grow with the product of the two lengths
_VARIATION_SELECTORS = range(0xE0100, 0xE01F0)  # Python calls them printable, and they are drawn as nothing


@dataclass(frozen=True)
class Piece:
    kind: Literal["same", "removed", "added"]
    text: str


@dataclass(frozen=True)
class Change:
    place: str
    before: str | None  # None where that side has nothing
    after: str | None

    @property
    def pieces(self) -> list[Piece]:
        old, new = _WORDS.findall(self.before or ""), _WORDS.findall(self.after or "")
        stretches = [("replace", 0, len(old), 0, len(new))]
        if len(old) * len(new) <= _MOST_PAIRS:
            stretches = list(SequenceMatcher(None, old, new).get_opcodes())
        pieces = []
        for tag, old_start, old_end, new_start, new_end in stretches:
            removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
            pieces += [Piece("same", added)] if tag == "equal" else [Piece("removed", removed), Piece("added", added)]
        return [each for each in pieces if each.text]


def change_of(difference: Difference) -> Change:
    before, after = _text_of(difference.mine), _text_of(difference.new)
    if difference.path[:2] == ("inputSchema", "required"):
        before, after = ("no" if side is None else "yes" for side in (before, after))
    return Change(visible(place_of(difference.path)), before, after)


def visible(text: str) -> str:
    """Spells out the characters that a model reads and a person cannot see."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return "".join(
        each
        if each in "\n\t" or (each.isprintable() and ord(each) not in _VARIATION_SELECTORS)
        else f"<U+{ord(each):04X}>"
        for each in text.replace("\r\n", "\n")
    )


def _text_of(value: Json) -> str | None:
    return None if value is ABSENT else visible(as_text(value))
