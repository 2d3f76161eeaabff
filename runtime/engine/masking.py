"""Hides secrets by their value. It prevents accidents only: a flow can always encode a secret first."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

from runtime.document.jsontext import Json, JsonObject, compact_json

MASK = "***"
_SHORTEST_FRAGMENT = 6
_MOST_CUTS = 100
# Masking inside these would corrupt a block without hiding anything readable.
_NOT_TEXT = {"type", "data", "blob", "mimeType", "annotations"}


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms = {form for secret in secrets if secret for form in _forms_of(secret)}
        # Longest first, so that a secret which holds another is hidden whole.
        self._forms = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def message(self, text: str) -> str:
        """An error message may have been shortened in the middle of a secret."""
        for form in self._forms:
            pieces = text.replace(form, MASK).split("…", _MOST_CUTS)
            text = "…".join([*(_without_cut_end(piece, form) for piece in pieces[:-1]), pieces[-1]])
        return text

    def value(self, value: Json) -> Json:
        if not self._forms:
            return value
        whole = compact_json(value)
        return self._masked(value) if any(compact_json(form)[1:-1] in whole for form in self._forms) else value

    def content(self, block: JsonObject) -> JsonObject:
        return {
            key: member if key in _NOT_TEXT else self.content(member) if key == "resource" else self.value(member)
            for key, member in block.items()
        }

    def _masked(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.text(key): self._masked(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._masked(member) for member in value]
        return self.text(value) if isinstance(value, str) else value


def _without_cut_end(piece: str, form: str) -> str:
    kept = piece.rstrip(" ")
    for start in re.finditer(f"(?={re.escape(form[:_SHORTEST_FRAGMENT])})", kept[-len(form) :]):
        if form.startswith(fragment := start.string[start.start() :]):
            return kept.removesuffix(fragment) + MASK
    return piece


def _forms_of(secret: str) -> set[str]:
    """As it is, and as it looks inside JSON text or a URL."""
    return {secret, compact_json(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret, safe=""), quote_plus(secret)}
