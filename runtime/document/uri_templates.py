"""A resource's URI, which may be an RFC 6570 template. The MCP SDK parses and matches them."""

import re
from collections import deque
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from runtime.document import limits

# The SDK is imported where it is used, because that takes longer than all the rest of most commands.
if TYPE_CHECKING:
    from mcp.shared.uri_template import UriTemplate

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:.")
_EXPRESSION = re.compile(r"\{([+#./;?&]?)([^{}]*)\}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NOT_IN_A_URI = re.compile(r"[^A-Za-z0-9._~:/?#\[\]@!$&'()*+,;=%-]|%(?![0-9A-Fa-f]{2})")
# By operator: the text before its first variable, the text before each later one, and the characters that end a value.
_OPERATORS = {
    "": ("", ",", "/?#&,"),
    "+": ("", ",", "?#"),
    "#": ("#", ",", ""),
    ".": (".", ".", "./?#"),
    "/": ("/", "/", "/?#"),
    ";": (";{}=", ";{}=", ";/?#"),
    "?": ("?{}=", "&{}=", "&#"),
    "&": ("&{}=", "&{}=", "&#"),
}


class BadUri(ValueError):
    pass


@lru_cache(maxsize=4 * limits.RESOURCES)
def parse_uri(text: str) -> "UriTemplate":
    """Raises BadUri with a message for the user. A fixed URI is a template with no variables."""
    from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

    most = limits.URI_TEMPLATE_CHARACTERS if "{" in text else limits.URI_CHARACTERS
    if len(text) > most:
        raise BadUri(f"It is longer than {most:,} characters, which is the limit.")
    if "{{" in text:
        raise BadUri("A variable takes single braces here, as in orders://{id}. The flow reads it as args.id.")
    if not _SCHEME.match(text):
        raise BadUri("Write a URI that starts with a scheme, such as docs://refund-policy or orders://{id}.")
    try:
        template = UriTemplate.parse(text)
    except InvalidUriTemplate as invalid:
        raise BadUri(f"This is not a URI template such as orders://{{id}}. {str(invalid).rstrip('.')}.") from None
    if found := _NOT_IN_A_URI.search(_EXPRESSION.sub("~", text)):
        if found[0] == "}":
            raise BadUri("A } has no { before it.")
        raise BadUri(f'A URI cannot hold "{found[0]}". Write {quote(found[0])} in its place.')
    if exploded := next((variable.name for variable in template.variables if variable.explode), None):
        raise BadUri(f"A variable is one value, so it takes no *. For a path with slashes, write {{+{exploded}}}.")
    return template


def variables_in(template: "UriTemplate", uri: str) -> dict[str, str] | None:
    """The decoded value of each variable, or None if the URI does not match."""
    if not uri.startswith(template.template.partition("{")[0]) or len(uri) > limits.URI_CHARACTERS:
        return None
    if (values := template.match(uri)) is None or _CONTROL.search(uri):
        return None
    # An empty id would turn a flow's request for /orders/{id} into one for every order.
    if any(not value and name not in template.query_variable_names for name, value in values.items()):
        return None
    try:
        unquote(uri, errors="strict")
    except UnicodeDecodeError:
        return None  # The SDK would give the flow a replacement character, which is not what was asked for.
    return {name: str(value) for name, value in values.items()}


@dataclass(frozen=True)
class _Place:
    """One position in a template: a certain character, or else any but those in `stops`."""

    character: str = ""
    stops: str = ""
    repeats: bool = False  # any number of times, including none

    def takes(self, character: str) -> bool:
        return character == self.character if self.character else character not in self.stops


@lru_cache(maxsize=limits.RESOURCE_TEMPLATES**2)
def shared_uri(one: str, other: str) -> str | None:
    """A URI that both templates describe, if there is one."""
    found = (_shared(left, right) for left in _patterns_of(one) for right in _patterns_of(other))
    return next(filter(None, found), None)


@lru_cache(maxsize=4 * limits.RESOURCE_TEMPLATES)
def _patterns_of(text: str) -> list[list[_Place]]:
    """The template as a list of places. One that ends in query variables has a second list, with a query."""
    optional, places = parse_uri(text).query_variable_names, list[_Place]()
    parts = _EXPRESSION.split(text)
    for literal, operator, names in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        places += map(_Place, literal)
        first, later, stops = _OPERATORS[operator]
        for index, name in enumerate(name for name in names.split(",") if name not in optional):
            places += map(_Place, (later if index else first).format(name))
            places += (_Place(stops=stops), _Place(stops=stops, repeats=True))
    places += map(_Place, parts[-1])
    return [places, *([*places, _Place(mark), _Place(repeats=True)] for mark in ("?#" if optional else ""))]


def _shared(left: list[_Place], right: list[_Place]) -> str | None:
    """Walks both patterns together, and visits each pair of positions once."""
    reached = {(0, 0): ""}
    waiting = deque(reached)
    while waiting:
        i, j = at = waiting.popleft()
        moves = [(i + 1, j, "")] if i < len(left) and left[i].repeats else []
        moves += [(i, j + 1, "")] if j < len(right) and right[j].repeats else []
        if i < len(left) and j < len(right):
            character = left[i].character or right[j].character or "1"
            if left[i].takes(character) and right[j].takes(character):
                moves.append((i + (not left[i].repeats), j + (not right[j].repeats), character))
        for next_i, next_j, character in moves:
            if (next_i, next_j) not in reached:
                reached[next_i, next_j] = reached[at] + character
                waiting.append((next_i, next_j))
    return reached.get((len(left), len(right)))
