"""Works out the base URL of each operation."""

import re
from urllib.parse import quote, urljoin, urlsplit

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi import swagger
from builder.importers.openapi.description import Description, list_at, object_at, text_at, texts_at
from builder.importers.openapi.operations import Operation
from runtime.document.jsontext import Json

_EXAMPLE = "such as https://api.example.com/v1"
_WHOLE = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[^?#{}]*)?", re.IGNORECASE)


def url_text(text: str) -> str:
    """Percent-encodes text, including its braces, so that the result is never a template."""
    return quote(text, safe="/:@!$&'()*+,;=%?[]")


def whole_url(url: str, base: str = "") -> str:
    """Resolves `url` against `base`.

    Returns "" unless that is an HTTP URL without credentials, query or placeholder.
    """
    try:
        url = urljoin(base or "https:", url)
    except ValueError:
        return ""
    if not (match := _WHOLE.fullmatch(url)):
        return ""
    path = match[3] or ""
    return url.removesuffix(path) + url_text(path)


def described_base(description: Description, operations: list[Operation]) -> tuple[str, str]:
    """Returns the description's base URL and "", or else "" and its base path, if it has one."""
    if description.is_swagger:
        written = [swagger.server_of(description)]
    else:
        written = _urls(description.root) or (_own_urls(operations[0]) if operations else []) or ["/"]
    for url in written:
        if whole := whole_url(url, description.url):
            return whole.rstrip("/"), ""
    return "", url_text(written[0]).rstrip("/") if re.fullmatch(r"/(?!/)[^{}?#]*", written[0]) else ""


class BaseUrls:
    def __init__(self, description: Description, operations: list[Operation], given: str) -> None:
        described, path = described_base(description, operations)
        if not (given := given.strip()) and not described:
            raise ImportRefused(f"The description does not say where the API is. Give a base URL, {_EXAMPLE}.")
        self.main = (whole_url(given) if given else described).rstrip("/")
        if not self.main:
            raise ImportRefused(f"A base URL starts with http:// or https:// and has no query or password, {_EXAMPLE}.")
        if not urlsplit(self.main).path:
            self.main += path
        # An overridden base URL replaces operations' own servers too, so that tools aimed at a test system never call
        # the real one.
        self._is_replaced = bool(described) and self.main != described

    def of(self, operation: Operation) -> str:
        return self.main if self._is_replaced else own_base(operation, self.main)


def own_base(operation: Operation, main: str) -> str:
    own = (whole_url(url, main) for url in _own_urls(operation))
    return next(filter(None, own), main).rstrip("/")


def _own_urls(operation: Operation) -> list[str]:
    return _urls(operation.written) or _urls(operation.item)


def _urls(owner: Json) -> list[str]:
    return [url for server in list_at(owner, "servers") if (url := _filled(server))]


def _filled(server: Json) -> str:
    def default(match: re.Match[str]) -> str:
        variable = object_at(object_at(server, "variables"), match[1])
        return text_at(variable, "default") if "default" in variable else [*texts_at(variable, "enum"), match[0]][0]

    return re.sub(r"\{([^{}]*)\}", default, text_at(server, "url"))
