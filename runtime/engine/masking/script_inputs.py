"""A script works on copies, so what it made of a short secret can be told from data only by its text."""

import re
from functools import cached_property

from runtime.document.jsontext import Json
from runtime.engine.masking.encodings import from_base64
from runtime.engine.masking.hidden_texts import HiddenTexts, without_word, words_around
from runtime.engine.masking.marks import texts_in
from runtime.engine.masking.masker import Masker, longest_first


class ScriptInputs:
    def __init__(self, hidden: HiddenTexts, secrets: set[str], data: set[str]) -> None:
        self._hidden, self._masker = hidden, Masker(of_run=[hidden])
        self.secrets = secrets  # the short ones that it was given, in each of their forms
        self.data = data  # its code, and the other texts that it was given

    def note_words_made(self, value: Json) -> None:
        """With the secret `2024` and the data `INV2024`, `pin2024` is masked from now on, and `xinv2024` is not."""
        texts = {each for each in texts_in(value, with_numbers=False) if each not in self.data} if self.secrets else ()
        for text in (text for each in texts for text in (each, from_base64(each))):
            if held := [each for each in self.secrets if each in text]:
                self._note_words_in(self._masker.text(text), held)

    def _note_words_in(self, text: str, secrets: list[str]) -> None:
        """Each as a masker will meet it, which is after the longer secrets in it have been masked."""
        for secret in longest_first(secrets):
            words = () if secret in self._secrets_among_data else words_around(secret, text)
            made = {word for word in words if self._neighbours_in_data.isdisjoint(_with_a_neighbour(secret, word))}
            self._hidden.note_words_around(secret, made)
            text = self._hidden.without_short_secret(text, secret)

    @cached_property
    def _data_texts(self) -> list[str]:
        return [text for each in self.data for text in (each, from_base64(each)) if text]

    @cached_property
    def _secrets_among_data(self) -> set[str]:
        """Those that are a word of the data, as in 2024-01-05. A longer word may then be made of that alone."""
        return {each for each in self.secrets if any(without_word(text, each) != text for text in self._data_texts)}

    @cached_property
    def _neighbours_in_data(self) -> set[str]:
        return {
            found for text in self._data_texts for secret in self.secrets for found in _with_a_neighbour(secret, text)
        }


def _with_a_neighbour(secret: str, text: str) -> list[str]:
    """Each place of it, with the letter or digit before or after it. In lower case, since a script may change that."""
    part = re.escape(secret.casefold())
    return re.findall(rf"(?=([^\W_]{part}|{part}[^\W_]))", text.casefold())
