"""Follows a short secret from the expression that reads it to wherever the flow passes it.

`2024` from a secret must be masked, and `2024` from a table must not. So each value that an expression makes of such a
secret is a new object, and is known by its identity.
"""

import re
from collections.abc import Callable, Collection, Iterator

from runtime.document.jsontext import Json, as_text
from runtime.document.numbers import DecimalText, ExactNumber
from runtime.engine.masking.hidden_texts import MASK, HiddenTexts, without_word
from runtime.engine.masking.masker import Masker, unused_key


class Marks:
    def __init__(self, hidden: HiddenTexts) -> None:
        self._marks = hidden.marks
        self._masker = Masker(of_run=[hidden])
        self._secrets_in: dict[int, list[str]] = {}  # by the id of a marked value
        # By secret: it with the letter or digit on either side, wherever an expression has put it inside a word.
        self._inside_words: dict[str, set[str]] = {}

    def marked(self, value: Json, secrets: Collection[str], inside_words: bool = False) -> Json:
        """The value, with a marked copy in place of each text or number in it that holds one of the secrets."""

        def mark(leaf: Json) -> Json:
            if id(leaf) in self._marks or not (held := [secret for secret in secrets if secret in _text_of(leaf)]):
                return leaf
            # Long secrets go first, because one of them may hold a short one.
            masked = self._masker.text(text := _text_of(leaf))
            for secret in held:
                # Inside a word only in a lone text, such as x{{ secrets.PIN }}. Among rows, that is more likely data.
                is_lone = leaf is value and isinstance(leaf, str)
                inside_word = inside_words or (is_lone and without_word(text, secret) == text)
                masked = self._without(secret, masked, inside_word)
            if masked == text:
                return leaf
            return self.copy_shown_as(leaf, masked, held)

        return _with_leaves(value, mark)

    def _without(self, secret: str, text: str, inside_word: bool) -> str:
        known = self._inside_words.setdefault(secret, set())
        if inside_word:
            known.update(set(re.findall(rf"[^\W_]?{re.escape(secret)}[^\W_]?", text)) - {secret})
            return text.replace(secret, MASK)
        for part in known:
            text = text.replace(part, part.replace(secret, MASK))
        return without_word(text, secret)

    def copy_shown_as(self, leaf: Json, masked: str, secrets: Collection[str]) -> Json:
        copy = _new_copy(leaf)
        self._marks[id(copy)], self._secrets_in[id(copy)] = (copy, masked), list(secrets)
        return copy

    def masked(self, value: Json) -> Json:
        return _with_leaves(value, lambda leaf: self._marks[id(leaf)][1] if id(leaf) in self._marks else leaf)

    def secrets_in(self, value: Json) -> Iterator[str]:
        if isinstance(value, dict | list):
            for member in [*value, *value.values()] if isinstance(value, dict) else value:
                yield from self.secrets_in(member)
        else:
            yield from self._secrets_in.get(id(value), ())


def _new_copy(leaf: Json) -> Json:
    if isinstance(leaf, ExactNumber):
        return ExactNumber(leaf.exact)
    if isinstance(leaf, DecimalText):
        return DecimalText(leaf)
    return "".join([leaf[:1], leaf[1:]]) if isinstance(leaf, str) else type(leaf)(repr(leaf))


def _text_of(leaf: Json) -> str:
    if isinstance(leaf, bool) or not isinstance(leaf, str | int | float):
        return ""
    return leaf if isinstance(leaf, str) else as_text(leaf).removesuffix(".0")


def _with_leaves(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, list):
        return [_with_leaves(member, change) for member in value]
    if not isinstance(value, dict):
        return change(value)
    changed: dict[str, Json] = {}
    for key, member in value.items():
        changed[unused_key(change(key), key, value, changed)] = _with_leaves(member, change)
    return changed
