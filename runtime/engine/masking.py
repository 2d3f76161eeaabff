"""Hides secrets by their value. It prevents accidents only: a flow can always encode a secret first."""

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from runtime.document.jsontext import Json, JsonObject, compact_json

MASK = "***"
SHORTEST = 4  # masking anything shorter would garble ordinary text
_SHORTEST_FRAGMENT = 6
_MOST_CUTS = 100
# Up to here, looking for each form in a text is quicker than looking each place of the text up.
_FEW_FORMS = 100
# Masking inside these would corrupt a block without hiding anything readable.
_NOT_TEXT = {"type", "data", "blob", "mimeType", "annotations", "size"}


class Masker:
    def __init__(self, secrets: Iterable[str] = (), base: "Masker | None" = None) -> None:
        """Also hides whatever `base` does."""
        self._base = base
        self._forms: list[str] = []
        self._by_start: dict[str, dict[int, set[str]]] = {}  # and then by length
        self._longest: int = base._longest if base else 0
        for secret in secrets:
            self.add(secret)

    @property
    def base(self) -> "Masker":
        """Of the installation's secrets alone, without what a caller can make one run hide."""
        return Masker() if self._base is None else self._base

    def __bool__(self) -> bool:
        return self._longest > 0

    def add(self, secret: str) -> None:
        # A header, or the service that gets it, drops the spaces that were pasted around a secret.
        texts = [text for text in {secret, secret.strip()} if len(text) >= SHORTEST]
        for form in (form for text in texts for form in _forms_of(text)):
            alike = self._by_start.setdefault(form[:SHORTEST], {}).setdefault(len(form), set())
            if form not in alike:
                alike.add(form)
                self._forms.append(form)
                self._longest = max(self._longest, len(form))

    def text(self, text: str) -> str:
        if not self._longest:
            return text
        # Longest first, so that a secret which holds another is hidden whole.
        for form in sorted(self._found_in(text), key=len, reverse=True):
            text = text.replace(form, MASK)
        return text

    def message(self, text: str) -> str:
        """An error message may have been shortened in the middle of a secret."""
        if not self:
            return text
        # The cut ends go first, because what is left of one secret may hold the whole of another.
        *cut, last = text.split("…", _MOST_CUTS)
        return self.text("…".join([*map(self._without_cut_end, cut), last]))

    def value(self, value: Json) -> Json:
        """The very same object if there is nothing to hide in it."""
        if not self or not self.finds_any_in(compact_json(value)):
            return value
        masked = self._masked(value)
        return value if masked == value else masked

    def finds_any_in(self, json_text: str) -> bool:
        return bool(self and self._found_in(json_text))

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
        if isinstance(value, int | float) and not isinstance(value, bool):
            # Only as a whole: a PIN's digits turn up inside many a timestamp.
            digits = repr(value)
            return MASK if self._has_form(digits) or self._has_form(digits.removesuffix(".0")) else value
        return self.text(value) if isinstance(value, str) else value

    def _has_form(self, text: str) -> bool:
        alike = self._by_start.get(text[:SHORTEST], {}).get(len(text), ())
        return text in alike or bool(self._base and self._base._has_form(text))

    def _found_in(self, text: str) -> list[str]:
        if len(self._forms) <= _FEW_FORMS:
            found = [form for form in self._forms if form in text]
        else:
            found = list(set(self._looked_up(text)))
        return found + self._base._found_in(text) if self._base else found

    def _looked_up(self, text: str) -> Iterator[str]:
        for place in range(len(text)):
            if by_length := self._by_start.get(text[place : place + SHORTEST]):
                for length, forms in list(by_length.items()):
                    if (piece := text[place : place + length]) in forms:
                        yield piece

    def _without_cut_end(self, piece: str) -> str:
        kept = piece.rstrip(" ")
        for place in range(max(0, len(kept) - self._longest), len(kept) - _SHORTEST_FRAGMENT + 1):
            if self._has_form_starting(kept, place):
                return kept[:place] + MASK
        return piece

    def _has_form_starting(self, text: str, place: int) -> bool:
        groups = list(self._by_start.get(text[place : place + SHORTEST], {}).values())
        if any(form.startswith(text[place:]) for forms in groups for form in list(forms)):
            return True
        return bool(self._base and self._base._has_form_starting(text, place))


def _forms_of(secret: str) -> set[str]:
    """As it is, and as it looks inside JSON text, what a script prints, either of those within JSON, or a URL."""
    printed = repr(secret + '"')[1:-2]  # A double quote makes Python escape the single ones.
    escaped = {compact_json(secret)[1:-1], json.dumps(secret)[1:-1], printed, repr(secret)[1:-1]}
    twice = {compact_json(form)[1:-1] for form in escaped}
    return {secret, *escaped, *twice, quote(secret, safe=""), quote(secret), quote_plus(secret)}
