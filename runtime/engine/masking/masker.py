"""Replaces hidden texts inside JSON values."""

from collections.abc import Callable, Iterable
from itertools import count

from runtime.document.jsontext import Json, JsonObject, compact_json
from runtime.engine.masking.credentials import names_a_credential, suggests_a_credential
from runtime.engine.masking.hidden_texts import MASK, HiddenTexts, without_word

__all__ = ["MASK", "Masker", "longest_first", "unused_key"]

_SHORTEST_FRAGMENT = 6
_MOST_CUTS = 100
# Masking inside these would corrupt a block without hiding anything readable.
_NOT_TEXT = {"type", "data", "blob", "mimeType", "annotations", "size"}


class Masker:
    """A short secret could be ordinary data, so it is masked only where its place shows what it is."""

    __slots__ = ("_base", "_of_run", "_sets")

    def __init__(self, secrets: Iterable[str] = (), base: "Masker | None" = None, of_run: Iterable[HiddenTexts] = ()):
        """Also hides whatever `base` does, and whatever is in `of_run`, now or later."""
        self._base = base
        self._of_run = list(of_run)
        self._sets: list[HiddenTexts] = self._of_run + (base._sets if base else [])
        if secrets:
            self._sets.append(own := HiddenTexts())
            for secret in secrets:
                own.add_secret(secret)

    @property
    def base(self) -> "Masker":
        """Of the installation's secrets alone, without what a caller can make one run hide."""
        return Masker() if self._base is None else self._base

    def text(self, text: str, key: str | None = None) -> str:
        """`key` is the one that it stands under."""
        if not (sets := [each for each in self._sets if each.longest]):
            return text
        text = self._marked(text) or text
        pieces, done = list[str](), 0
        for start, end in sorted(span for each in sets for span in each.spans_in(text)):
            if start >= done:  # Otherwise it overlaps the last, and one mask hides both.
                pieces += text[done:start], MASK
            done = max(done, end)
        text = "".join([*pieces, text[done:]])
        for each in sets:
            for pattern in each.patterns_for(text):
                text = pattern.sub(MASK, text)
            for secret in longest_first(each.short_secrets):
                is_credential = self._test_of_keys(each)
                text = without_word(text, secret, only_after=None if key and is_credential(key) else is_credential)
        return text

    def message(self, text: str) -> str:
        """For an error or a line of log, which is no data, and may have been shortened in the middle of a secret."""
        text = self.cut_text(text)
        holders = {secret: each for each in self._of_run for secret in list(each.short_secrets)}
        for secret in longest_first(holders):
            text = holders[secret].without_short_secret(text, secret)
        return text

    def cut_text(self, text: str) -> str:
        if "…" not in text:
            return self.text(text)
        # The cut ends go first, because what is left of one secret may hold the whole of another.
        *cut, last = (self._marked(text) or text).split("…", _MOST_CUTS)
        return self.text("…".join([*map(self._without_cut_end, cut), last]))

    def value(self, value: Json, key: str | None = None) -> Json:
        """The very same object if there is nothing to hide in it."""
        if not any(each.longest for each in self._sets):
            return value
        # A lone text is searched as it is, since writing it as JSON would escape its secrets once more.
        if not isinstance(value, str) and not self.finds_any_in(compact_json(value)):
            return value
        masked = self._masked(value, key)
        return value if masked == value else masked

    def finds_any_in(self, json_text: str) -> bool:
        return any(each.longest and each.may_be_in(json_text) for each in self._sets)

    def content(self, block: JsonObject) -> JsonObject:
        return {
            key: member if key in _NOT_TEXT else self.content(member) if key == "resource" else self.value(member)
            for key, member in block.items()
        }

    def _masked(self, value: Json, key: str | None) -> Json:
        if isinstance(value, dict):
            masked: JsonObject = {}
            for name, member in value.items():
                # Headers are often listed as objects of name and value.
                above = value["name"] if name == "value" and isinstance(value.get("name"), str) else name
                masked[unused_key(self.text(name), name, value, masked)] = self._masked(member, above)
            return masked
        if isinstance(value, list):
            return [self._masked(member, key) for member in value]
        if isinstance(value, int | float) and not isinstance(value, bool):
            # Only as a whole: a PIN's digits turn up inside many a timestamp.
            digits = repr(value).removesuffix(".0")
            is_hidden = any(
                each.has(digits)
                or each.has(repr(value))
                or (digits in each.short_secrets and key and self._test_of_keys(each)(key))
                for each in self._sets
            )
            return MASK if is_hidden or self._marked(value) else value
        if not isinstance(value, str):
            return value
        masked_text = self.text(value, key)
        return value if masked_text == value else masked_text  # a copy of a decimal would be plain text

    def _test_of_keys(self, hidden: HiddenTexts) -> Callable[[str], bool]:
        """A secret that the run never read is less likely to be what stands under a key such as `pin`."""
        if hidden not in self._of_run:
            return names_a_credential
        return lambda key: suggests_a_credential(key) or key.lower() in hidden.sent_under

    def _marked(self, value: Json) -> str | None:
        return next((each.marks[id(value)][1] for each in self._of_run if id(value) in each.marks), None)

    def _without_cut_end(self, piece: str) -> str:
        kept, longest = piece.rstrip(" "), max((each.longest for each in self._sets), default=0)
        for place in range(max(0, len(kept) - longest), len(kept) - _SHORTEST_FRAGMENT + 1):
            if any(each.has_start_of(kept[place:]) for each in self._sets):
                return kept[:place] + MASK
        return piece


def unused_key(masked: str, original: str, source: JsonObject, copy: JsonObject) -> str:
    """Numbers a masked key that would otherwise take the place of another."""
    if masked == original or (masked not in source and masked not in copy):
        return masked
    numbered = (f"{masked} ({number})" for number in count(len(copy) + 1))
    return next(key for key in numbered if key not in source and key not in copy)


def longest_first(texts: Iterable[str]) -> list[str]:
    """Always in the same order, since masking one changes the word that another stands in."""
    return sorted(texts, key=lambda text: (-len(text), text))
