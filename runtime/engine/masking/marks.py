"""Follows a short secret from the expression that reads it to wherever the flow passes it.

`2024` from a secret must be masked, and `2024` from a table must not. So each value that an expression makes of such a
secret is a new object, and is known by its identity.
"""

from collections.abc import Callable, Collection, Iterator

from runtime.document.jsontext import Json, as_text
from runtime.document.numbers import DecimalText, ExactNumber
from runtime.engine.masking.hidden_texts import MASK, HiddenTexts, without_word, words_around
from runtime.engine.masking.masker import Masker, longest_first, unused_key

_FEW_LEAVES = 100
_MOST_SEARCHED = 8  # each is kept in memory, so that no other value gets its id


class Marks:
    def __init__(self, hidden: HiddenTexts) -> None:
        self._hidden, self._marks = hidden, hidden.marks
        self._masker = Masker(of_run=[hidden])
        self._secrets_in: dict[int, list[str]] = {}  # by the id of a marked value
        self._searched: dict[int, tuple[Json, set[str]]] = {}  # by id: a large value, and the secrets in it
        # For copies, which have lost the identity.
        self._secrets_by_text: dict[str, set[str]] = {}
        self._masked_by_text: dict[str, str] = {}

    def marked(
        self, value: Json, secrets: Collection[str], inside_words: bool = False, data: Collection[str] = ()
    ) -> Json:
        """The value, with a marked copy in place of each text or number in it that holds one of the secrets.

        The texts in `data` are known to hold none, whatever they look like.
        """

        def mark(leaf: Json) -> Json:
            if id(leaf) in self._marks or not (held := [secret for secret in secrets if secret in _text_of(leaf)]):
                return leaf
            if (text := _text_of(leaf)) in data:
                return leaf
            # Longer secrets go first, because one of them may hold a shorter one.
            masked = self._masker.text(text)
            for secret in longest_first(held):
                # Inside a word only in a lone text, such as x{{ secrets.PIN }}. Among rows, that is more likely data.
                if isinstance(leaf, str) and (inside_words or (leaf is value and without_word(text, secret) == text)):
                    self._hidden.note_words_around(secret, words_around(secret, masked))
                    masked = masked.replace(secret, MASK)
                else:
                    masked = self._hidden.without_short_secret(masked, secret)
            if masked == text:
                return leaf
            return self.copy_shown_as(leaf, masked, held)

        return _with_leaves(value, mark)

    def secrets_copied_in(self, value: Json) -> set[str]:
        """Those of its texts that equal a marked one count as marked."""
        return {secret for text in texts_in(value) for secret in self._secrets_by_text.get(text, ())}

    def data_in(self, value: Json) -> Iterator[str]:
        """Its texts, less the secrets that they are marked for."""
        return (self._masked_by_text.get(text, text) for text in texts_in(value))

    def copy_shown_as(self, leaf: Json, masked: str, secrets: Collection[str]) -> Json:
        copy = _new_copy(leaf)
        self._marks[id(copy)], self._secrets_in[id(copy)] = (copy, masked), list(secrets)
        self._secrets_by_text.setdefault(text := _text_of(leaf), set()).update(secrets)
        self._masked_by_text[text] = masked
        return copy

    def masked(self, value: Json) -> Json:
        return _with_leaves(value, lambda leaf: self._marks[id(leaf)][1] if id(leaf) in self._marks else leaf)

    def secrets_in(self, value: Json, is_final: bool = False) -> set[str]:
        """`is_final` says that it never changes, so that a loop that reads `steps.rows[index]` has it searched once."""
        if known := self._searched.get(id(value)):
            return known[1]
        leaves = list(_leaves_in(value))
        secrets = {secret for leaf in leaves for secret in self._secrets_in.get(id(leaf), ())}
        if is_final and len(leaves) > _FEW_LEAVES:
            if len(self._searched) >= _MOST_SEARCHED:
                self._searched.clear()
            self._searched[id(value)] = value, secrets
        return secrets


def texts_in(value: Json, with_numbers: bool = True) -> Iterator[str]:
    return (_text_of(leaf) for leaf in _leaves_in(value) if with_numbers or isinstance(leaf, str))


def _leaves_in(value: Json) -> Iterator[Json]:
    """Keys too."""
    if isinstance(value, dict | list):
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _leaves_in(member)
    else:
        yield value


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
