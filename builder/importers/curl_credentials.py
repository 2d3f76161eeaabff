"""Finds the credentials in an imported request, and writes its settings with secrets in their place."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from runtime.document.blocks import Names
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, shorten

MOST_CREDENTIALS = 20
_LONG_ENOUGH = 8  # that the same text elsewhere in the request is no coincidence
_ANYWHERE = r"token|secret|password|passwd|pwd|jwt|credentials?|(api|access|secret|private|auth)_?key"
_IN_TRANSPORT = rf"{_ANYWHERE}|key|auth|authorization|authentication|cookie|sig|signature|session(_?id)?|appid"
_HARMLESS = re.compile(r"(^|_)(page|next|continuation|sync|idempotency|sort|cache|partition|public|websocket)_")
_IN_TEXT = re.compile(r'(?:^|&)([\w.-]+)=([^&\s]+)|"([\w.-]+)"\s*:\s*"([^"\\]+)"')
_PLACEHOLDER = re.compile(r"<[\w -]+>|YOUR[_-][\w-]+", re.IGNORECASE)


@dataclass(frozen=True)
class Credential:
    place: str  # in words, and unique in its request
    path: Path
    value: str
    name: str  # for its secret
    is_placeholder: bool  # such as $TOKEN, so that there is nothing to store


def credentials_in(settings: JsonObject, unexpanded: Collection[str], taken: Collection[str]) -> list[Credential]:
    """No name that is suggested for a value is among `taken`."""
    found: dict[str, Credential] = {}
    names, places, site = Names(taken), set(), _site_of(settings["url"])
    for place, path, label, value in _candidates(settings):
        if value.strip() and value not in found and len(found) < MOST_CREDENTIALS:
            variable = re.fullmatch(r"[$%{]+([A-Za-z_]\w*)[%}]?", value, re.ASCII) if value in unexpanded else None
            name = variable[1] if variable else names.new(f"{site}_{_words(label).removeprefix('x_')}".upper())
            place = f"{place} ({len(found) + 1})" if place in places else place
            is_placeholder = value in unexpanded or bool(_PLACEHOLDER.fullmatch(value))
            found[value] = Credential(place, path, value, name, is_placeholder)
            places.add(place)
    return list(found.values())


def is_credential(name: str, pattern: str = _IN_TRANSPORT) -> bool:
    return bool(re.search(rf"(^|_)({pattern})$", words := _words(name))) and not _HARMLESS.search(words)


def as_templates(settings: JsonObject, secrets: Mapping[Credential, str]) -> JsonObject:
    """Every text stays text, apart from those credentials, which become references to the secrets so named."""
    candidates = {(path, value) for _, path, _, value in _candidates(settings)}
    spellings = [(each.value, quote(each.value, safe=""), f"secrets.{name}") for each, name in secrets.items()]

    def written(value: Json, path: Path) -> Json:
        if isinstance(value, dict):
            return {key: written(member, (*path, key)) for key, member in value.items()}
        if isinstance(value, list):
            return [written(member, (*path, index)) for index, member in enumerate(value)]
        if not isinstance(value, str) or path in (("method",), ("auth", "type")):
            return value
        expressions: dict[str, str] = {}
        for plain, encoded, secret in spellings:
            if (path, plain) in candidates or len(plain) >= _LONG_ENOUGH:
                expressions |= {encoded: secret if path == ("url",) else f"urlEncode({secret})", plain: secret}
        return _template(value, {text: expression for text, expression in expressions.items() if text in value})

    return dict(written(settings, ()))


def _template(text: str, expressions: Mapping[str, str]) -> str:
    known = "|".join(map(re.escape, sorted(expressions, key=len, reverse=True))) or "(?!)"
    # A brace just before a placeholder would be read as its opener.
    return re.sub(
        rf"{known}|\{{(?={known})|\{{\{{",
        lambda found: f"{{{{ {expressions.get(found[0]) or repr(found[0])} }}}}",
        text,
    )


def _candidates(settings: JsonObject) -> Iterator[tuple[str, Path, str, str]]:
    """Each one's place, path, label and value."""
    auth = settings.get("auth", {})
    if "token" in auth:
        yield "Bearer token", ("auth", "token"), "token", auth["token"]
    elif auth.get("password"):
        yield "Password", ("auth", "password"), "password", auth["password"]
    elif auth:
        # Some APIs take their key as a user name with no password.
        yield "User name", ("auth", "username"), "key", auth["username"]
    for name, value in settings.get("headers", {}).items():
        if is_credential(name):
            secret = re.sub(r"^[A-Za-z]+ +(?=\S)", "", value) if name.lower().endswith("authorization") else value
            yield f"Header {shorten(name, 60)}", ("headers", name), name, secret
    for key, noun in (("query", "Query parameter"), *((body, "Body field") for body in ("json", "form", "multipart"))):
        for path, value in _texts(settings.get(key), ()):
            name = next((part for part in reversed(path) if isinstance(part, str)), "")
            if is_credential(name, _IN_TRANSPORT if key == "query" else _ANYWHERE):
                yield f"{noun} {shorten(name, 60)}", (key, *path), name, value
    for found in _IN_TEXT.finditer(settings.get("text", "")):
        if is_credential(name := found[1] or found[3], _ANYWHERE):
            yield f"Body field {shorten(name, 60)}", ("text",), name, found[2] or found[4]


def _texts(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*path, key))


def _words(name: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name[-100:])).lower()


def _site_of(url: str) -> str:
    """`stripe` for api.stripe.com."""
    host = urlsplit(url).hostname or ""
    try:
        ip_address(host)
    except ValueError:
        labels = [label for label in host.split(".")[:-1] if label not in ("www", "api", "co", "com", "org")]
        return _words("".join(labels[-1:]))[:24] or "api"
    return "api"
