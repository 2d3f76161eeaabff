"""Writes the lists and objects of a query or a form as fields."""

from collections.abc import Callable, Iterator, Mapping

from runtime.document.jsontext import Json, JsonObject, as_text

_SEPARATORS = {"comma": ",", "space": " ", "pipe": "|", "tab": "\t"}


def encoded(members: JsonObject, styles: Mapping[str, str], quote: Callable[[str, str], str]) -> str:
    def text_of(value: Json) -> str:
        # Only a comma that separates stays bare, so that a server can tell it from one inside a value.
        if isinstance(value, _Joined) and value.separator == ",":
            return ",".join(quote(text, "") for text in value.texts)
        return quote(str(value) if isinstance(value, _Joined) else as_text(value), "")

    return "&".join(f"{quote(name, '')}={text_of(value)}" for name, value in _fields(members, styles))


def entries(members: JsonObject, styles: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    return ((name, str(value) if isinstance(value, _Joined) else value) for name, value in _fields(members, styles))


class _Joined:
    def __init__(self, values: list[Json], separator: str) -> None:
        self.texts = [as_text(value) for value in values if value is not None]
        self.separator = separator

    def __str__(self) -> str:
        return self.separator.join(self.texts)


def _fields(members: JsonObject, styles: Mapping[str, str]) -> Iterator[tuple[str, Json]]:
    for name, value in members.items():
        style = styles.get(name, "")
        if style == "brackets":
            yield from _bracketed(name, value)
        elif style == "spread" and isinstance(value, dict):
            # A caller chooses these keys, and must not set a field that the step has its own value for.
            yield from _fields({key: each for key, each in value.items() if key == name or key not in members}, {})
        elif style in _SEPARATORS and isinstance(value, dict | list):
            if isinstance(value, dict):
                value = [part for pair in value.items() if pair[1] is not None for part in pair]
            if (joined := _Joined(value, _SEPARATORS[style])).texts:
                yield name, joined
        else:
            yield from ((name, each) for each in (value if isinstance(value, list) else [value]) if each is not None)


def _bracketed(name: str, value: Json) -> Iterator[tuple[str, Json]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _bracketed(f"{name}[{key}]", member)
    elif isinstance(value, list):
        is_nested = any(isinstance(member, dict | list) for member in value)
        for index, member in enumerate(value):
            yield from _bracketed(f"{name}[{index if is_nested else ''}]", member)
    elif value is not None:
        yield name, value
