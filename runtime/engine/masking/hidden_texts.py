"""A set of texts to hide, which finds them inside other text."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from runtime.document.jsontext import Json
from runtime.engine.masking.encodings import any_escaping, base64_forms, escaped_forms, never_escaped_part

MASK = "***"
SHORTEST = 4  # masking anything shorter would garble ordinary text
LONG_SECRET = 12  # a shorter one, such as `admin` or `2024`, could be ordinary data
# Up to here, looking for each form in a text is quicker than looking each place of the text up.
_FEW_FORMS = 100
_LONGEST_WITH_ANY_ESCAPING = 4096
# What stands before a value in JSON, a query, a header or XML.
_NAME_BEFORE = re.compile(
    r"""(?i)(?:([\w.-]+)(?:[\\"']|&quot;)*\s*(?:[:=>]|%3D)\s*\[?(?:[\\"']|&quot;)*"""
    r"""|\b(?:bearer|basic|token)(?: |%20|\+))$"""
)
_NAME_LENGTH = 80
_ESCAPE = re.compile(r"(%[0-9A-F]{2}|\\[nrt])$")


class HiddenTexts:
    """History's thread may read it while a run adds to it, so whatever is looped over is copied first."""

    __slots__ = (
        "_around",
        "_by_start",
        "_forms",
        "_patterns",
        "_words",
        "longest",
        "marks",
        "sent_under",
        "short_secrets",
    )

    def __init__(self) -> None:
        self.longest = 0
        self.short_secrets: set[str] = set()  # in each of their forms
        self.sent_under: set[str] = set()  # in lower case: the names under which a random short secret was sent
        self.marks: dict[int, tuple[Json, str]] = {}  # by id: a value that holds a short secret, and its masked text
        self._forms: list[str] = []
        self._by_start: dict[str, dict[int, set[str]]] = {}  # and then by length
        self._words: set[str] = set()  # the forms that count only as a whole word
        self._patterns: dict[str, str] = {}  # a text, and the part of it that no server escapes
        self._around: dict[str, set[str]] = {}  # by short secret: the longer words that the flow has put it into

    def add(self, text: str, whole_word: bool = False) -> None:
        # A header, or the service that gets it, drops the spaces that were pasted around a value.
        for each in {text, text.strip()}:
            if len(each) >= SHORTEST:
                self._add_forms(escaped_forms(each), whole_word)

    def add_secret(self, secret: str) -> None:
        for text in {secret, secret.strip()}:
            if len(text) >= SHORTEST:
                escaped, in_base64, plain_part = _forms_of_secret(text)
                self._add_forms(in_base64)
                if len(text) < LONG_SECRET:
                    self.short_secrets |= escaped
                    self.longest = max(self.longest, len(text))
                else:
                    self._add_forms(escaped)
                    if plain_part != text and len(text) <= _LONGEST_WITH_ANY_ESCAPING:
                        self._patterns[text] = plain_part

    def add_exactly(self, text: str) -> None:
        self._add_forms({text})

    def note_words_around(self, secret: str, words: set[str]) -> None:
        if words:
            self._around.setdefault(secret, set()).update(words)

    def without_short_secret(self, text: str, secret: str) -> str:
        """Masks it as a word, and in each longer word that is known to be made of it."""
        if (words := self._around.get(secret)) and secret in text:
            text = _words_around(secret).sub(
                lambda found: found[0].replace(secret, MASK) if found[0] in words else found[0], text
            )
        return without_word(text, secret)

    def has(self, text: str) -> bool:
        return text in self._by_start.get(text[:SHORTEST], {}).get(len(text), ())

    def has_start_of(self, fragment: str) -> bool:
        groups = list(self._by_start.get(fragment[:SHORTEST], {}).values())
        return any(form.startswith(fragment) for forms in groups for form in list(forms))

    def may_be_in(self, text: str) -> bool:
        return (
            any(self._places_in(text))
            or any(secret in text for secret in list(self.short_secrets))
            or any(pattern.search(text) for pattern in self.patterns_for(text))
        )

    def spans_in(self, text: str) -> Iterator[tuple[int, int]]:
        for start, form in self._places_in(text):
            if form not in self._words or _is_whole_word(text, start, start + len(form)):
                yield start, start + len(form)

    def patterns_for(self, text: str) -> list[re.Pattern[str]]:
        return [any_escaping(secret) for secret, plain_part in list(self._patterns.items()) if plain_part in text]

    def _add_forms(self, forms: set[str] | frozenset[str], whole_word: bool = False) -> None:
        for form in forms:
            alike = self._by_start.setdefault(form[:SHORTEST], {}).setdefault(len(form), set())
            if not whole_word:
                self._words.discard(form)
            elif form not in alike:
                self._words.add(form)
            if form not in alike:
                alike.add(form)
                self._forms.append(form)
                self.longest = max(self.longest, len(form))

    def _places_in(self, text: str) -> Iterator[tuple[int, str]]:
        if len(self._forms) <= _FEW_FORMS:
            for form in [form for form in self._forms if form in text]:
                place = -1
                while (place := text.find(form, place + 1)) >= 0:
                    yield place, form
            return
        for place in range(len(text)):
            if by_length := self._by_start.get(text[place : place + SHORTEST]):
                for length, forms in list(by_length.items()):
                    if (piece := text[place : place + length]) in forms:
                        yield place, piece


def without_word(text: str, word: str, only_after: Callable[[str], bool] | None = None) -> str:
    """Masks it where no letter or digit runs on into it. `only_after` tests the name that stands before it."""
    if word not in text:
        return text

    def replacement(found: re.Match[str]) -> str:
        if not _is_whole_word(text, *found.span()):
            return word
        if only_after is None:
            return MASK
        before = _NAME_BEFORE.search(text[max(0, found.start() - _NAME_LENGTH) : found.start()])
        return MASK if before and (not before[1] or only_after(before[1])) else word

    return re.sub(re.escape(word), replacement, text)


def words_around(part: str, text: str) -> set[str]:
    """The longer words of the text that hold it."""
    return set(_words_around(part).findall(text)) - {part}


def _words_around(part: str) -> re.Pattern[str]:
    # The lookbehind keeps a long word from being searched again from each of its letters.
    return re.compile(rf"(?<![^\W_])[^\W_]*?{re.escape(part)}[^\W_]*")


def _is_whole_word(text: str, start: int, end: int) -> bool:
    # An escape such as %20 or \n ends in a letter or digit, but stands for what separates words.
    runs_in = (
        text[start].isalnum()
        and text[start - 1 : start].isalnum()
        and not _ESCAPE.search(text, max(0, start - 3), start)
    )
    return not runs_in and not (text[end - 1].isalnum() and text[end : end + 1].isalnum())


@lru_cache(maxsize=1024)
def _forms_of_secret(text: str) -> tuple[frozenset[str], frozenset[str], str]:
    return frozenset(escaped_forms(text)), frozenset(base64_forms(text)), never_escaped_part(text)
