"""Finds the credentials in an imported request, and writes its settings with secrets in their place."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import quote, urlsplit

from builder.importers.common.expressions import literal
from builder.importers.curl.paths import credentials_in_path
from builder.importers.curl.words import BadCommand
from runtime.document.blocks import Names
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import Path, shorten

MOST_CREDENTIALS = 20
_MIN_UNIQUE_LENGTH = 8  # a value this long is also replaced wherever else it appears in the request
_ANYWHERE = (
    r"[a-z]*(token|secret|password|passwd|passphrase|(api|access|secret|private|auth)_?keys?)"
    r"|pass|pwd|jwt|credentials?|authorization|client_assertion|[cx]srf"
    r"|^(connect_)?sid|[a-z]*sess_?id|(j|asp_net_)session_?id"
)
_IN_TRANSPORT = rf"{_ANYWHERE}|key|auth|authentication|cookie|sig|signature|session(_?id)?|appid"
_HEADER_NAME = rf"({_IN_TRANSPORT}|sid)(_(header|value))?"
_SCHEME = re.compile(r"(?i)(bearer|basic|token|api-?key|bot|ssws) +(?=\S+$)")
# These are credentials under any name: what follows a scheme, unless it is a plain word, and a JWT.
_BY_SHAPE = re.compile(r"(?i:bearer|basic|token) +(?=\S*[\d=_$<{])\S{8,}|eyJ[\w-]++\.[\w-]++\.[\w-]*+")
_HARMLESS = re.compile(
    r"(^|_)(page|next|continuation|sync|idempotency|sort|cache|partition|public|websocket)(_|token$)"
)
_AFTER_SEMICOLON = re.compile(r"; ?([\w.-]++)=([^&\s;?/]+)")  # a cookie, or a parameter in a URL's path
# A field of a form, of JSON or of XML, inside a text.
_IN_TEXT = [
    re.compile(r"(?:^|[&?])([\w.%\[\]-]++)=((?:(?!; )[^&\s])+)"),
    _AFTER_SEMICOLON,
    re.compile(r'"([\w.-]++)"\s*+:\s*+"((?:[^"\\]|\\.)++)"'),
    re.compile(r"<([\w:.-]++)[^<>]*+>([^<]++)</"),
]
_PLACEHOLDER = re.compile(
    r"<[\w .-]+>|\[[\w -]+\]|\$?\{\{? ?[\w.-]+(:-[^}]*)? ?\}\}?|\$env:\w+|YOUR[_-][\w-]+", re.IGNORECASE
)
# Documentation uses these words as example values, but they also occur for other reasons, as in grant_type=password.
_STOCK_WORD = re.compile(r"password|(api|access|client|refresh)[_-]?(token|secret|key)", re.IGNORECASE)

_Replacement = tuple[int, str, str]  # a position, the text that stands there and the expression for it


@dataclass(frozen=True)
class Credential:
    place: str  # a description such as "Header X-Api-Key", unique within its request
    value: str
    name: str  # for its secret
    is_placeholder: bool  # such as $TOKEN, so that there is nothing to store


@dataclass(frozen=True)
class _Candidate:
    place: str
    path: Path
    label: str
    value: str
    start: int = 0  # within the text at `path`


def credentials_in(settings: JsonObject, unexpanded: Collection[str], taken: Collection[str]) -> list[Credential]:
    """Finds the request's credentials, and suggests a secret name for each. Invented names avoid `taken`."""
    found: dict[str, Credential] = {}
    names, places, site = Names(taken), set(), _site_of(settings["url"])
    for each in _candidates(settings):
        if not (value := each.value).strip() or value in found:
            continue
        if len(found) == MOST_CREDENTIALS:
            raise BadCommand(f"The command has more than {MOST_CREDENTIALS} credentials, which is the limit.")
        variable = re.fullmatch(r"[$%{]+([A-Za-z_]\w*)[%}]?", value, re.ASCII) if value in unexpanded else None
        name = variable[1] if variable else names.new(f"{site}_{_words(each.label).removeprefix('x_')}".upper())
        place = f"{each.place} ({len(found) + 1})" if each.place in places else each.place
        found[value] = Credential(place, value, name, value in unexpanded or bool(_PLACEHOLDER.fullmatch(value)))
        places.add(place)
    return list(found.values())


def is_credential(name: str, pattern: str = _IN_TRANSPORT) -> bool:
    return bool(re.search(rf"(^|_)({pattern})$", words := _words(name))) and not _HARMLESS.search(words)


def as_templates(settings: JsonObject, secrets: Mapping[Credential, str]) -> JsonObject:
    """Turns the settings into templates, in which each credential in `secrets` becomes a reference to its secret."""
    references = {each.value: f"secrets.{name}" for each, name in secrets.items()}
    stand_ins = {each.value for each in secrets if each.is_placeholder}
    found = defaultdict(list)
    for each in _candidates(settings):
        if each.value in references:
            found[each.path].append((each.start, each.value, references[each.value]))
    repeatable = [
        (value, quote(value, safe=""), secret)
        for value, secret in references.items()
        if len(value) >= _MIN_UNIQUE_LENGTH and not _STOCK_WORD.fullmatch(value)
    ]

    def written(value: Json, path: Path) -> Json:
        if isinstance(value, dict):
            return {key: written(member, (*path, key)) for key, member in value.items()}
        if isinstance(value, list):
            return [written(member, (*path, index)) for index, member in enumerate(value)]
        if not isinstance(value, str):
            return value
        repeats = [
            (match.start(), text, expression)
            for plain, encoded, secret in repeatable
            for text, expression in {
                encoded: secret if path == ("url",) else f"urlEncode({secret})",
                plain: secret,
            }.items()
            if text in value
            for match in re.finditer(re.escape(text), value)
        ]
        replacements = [*found.get(path, []), *repeats]
        if path == ("text",):
            replacements = [
                (at, text, _unescaped_if_needed(text, secret, stand_ins)) for at, text, secret in replacements
            ]
        if path == ("url",) and (ends := [at + len(text) for at, text, _ in found[path] if quote(text) != text]):
            replacements.append(_url_start(value, max(ends), replacements, references))
        return _template(value, replacements)

    return dict(written(settings, ()))


def _unescaped_if_needed(replaced: str, expression: str, stand_ins: Collection[str]) -> str:
    """Wraps the expression in raw() if the value came from a text body, where it was already escaped."""
    return expression if replaced in stand_ins or quote(replaced, safe="") == replaced else f"raw({expression})"


def _url_start(url: str, end: int, replacements: list[_Replacement], plain: Collection[str]) -> _Replacement:
    """Joins the URL's start into one leading placeholder.

    Later ones are percent-encoded, which would change a token such as `123:abc`.
    """
    terms, position = [], 0
    for start, replaced, secret in _in_order(replacements):
        if start < end:
            terms += [literal(url[position:start]), secret if replaced in plain else f"urlEncode({secret})"]
            position = start + len(replaced)
    return 0, url[:position], " + ".join(terms)


def _in_order(replacements: list[_Replacement]) -> Iterator[_Replacement]:
    """Sorts the replacements by position. Where they overlap, the first and longest wins."""
    position = 0
    for start, replaced, expression in sorted(replacements, key=lambda each: (each[0], -len(each[1]))):
        if start >= position:
            yield start, replaced, expression
            position = start + len(replaced)


def _template(text: str, replacements: list[_Replacement]) -> str:
    def escaped(piece: str, openers: str) -> str:
        return re.sub(openers, lambda found: f"{{{{ {found[0]!r} }}}}", piece)

    pieces, position = [], 0
    for start, replaced, expression in _in_order(replacements):
        # A brace just before a placeholder would be read as its opener.
        pieces += [escaped(text[position:start], r"\{\{|\{\Z"), f"{{{{ {expression} }}}}"]
        position = start + len(replaced)
    return "".join([*pieces, escaped(text[position:], r"\{\{")])


def _candidates(settings: JsonObject) -> Iterator[_Candidate]:
    yield from _in_auth(settings.get("auth", {}))
    logs_in = "auth" in settings or any(map(is_credential, settings.get("headers", {})))
    for start, value in credentials_in_path(settings["url"], logs_in, _labels_credential, _stands_for_credential):
        yield _Candidate("Token in the URL's path", ("url",), "token", value, start)
    for inner in _AFTER_SEMICOLON.finditer(settings["url"].partition("?")[0]):
        if is_credential(inner[1]):
            yield _Candidate(f"{shorten(inner[1], 60)} in the URL's path", ("url",), inner[1], inner[2], inner.start(2))
    nouns = {"headers": "Header", "query": "Query parameter"}
    for key in (*nouns, "json", "form", "multipart", "text"):
        noun = nouns.get(key, "Body field")
        for path, value in _texts(settings.get(key), (key,)):
            name = next((part for part in reversed(path[1:]) if isinstance(part, str)), "")
            is_named = is_credential(name, {"headers": _HEADER_NAME, "query": _IN_TRANSPORT}.get(key, _ANYWHERE))
            is_bearer = key == "headers" and value.lower().startswith("bearer ")
            if is_named or is_bearer or (_BY_SHAPE.fullmatch(value) and not _HARMLESS.search(_words(name))):
                has_scheme = _SCHEME.match(value) or name.lower().endswith("authorization")
                secret = re.sub(r"^[A-Za-z]+ +(?=\S)", "", value) if has_scheme else value
                yield _Candidate(f"{noun} {shorten(name, 60)}", path, name, secret, len(value) - len(secret))
                continue
            for inner in (match for pattern in _IN_TEXT for match in pattern.finditer(value)):
                if is_credential(inner[1], _ANYWHERE):
                    place = f"{noun} {shorten(', '.join(filter(None, [name, inner[1]])), 60)}"
                    yield _Candidate(place, path, inner[1], inner[2], inner.start(2))


def _labels_credential(segment: str) -> bool:
    """Whether a path segment names a credential. `auth` and `session` do not, as an action or id follows them."""
    return is_credential(segment, f"{_ANYWHERE}|key")


def _stands_for_credential(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text) or re.fullmatch(r"\$\w+|%\w+%", text)) and is_credential(text, _ANYWHERE)


def _in_auth(auth: JsonObject) -> Iterator[_Candidate]:
    if "token" in auth:
        yield _Candidate("Bearer token", ("auth", "token"), "token", auth["token"])
    elif auth:
        username, password = auth["username"], auth["password"]
        # Many APIs take their key as the user name, with no password or a fixed one.
        is_filler = password.lower() in ("", "x", "api_token", "x-oauth-basic")
        if is_filler or re.fullmatch(r"(?=.*\d)[\w+/=-]{16,}", username):
            yield _Candidate("User name", ("auth", "username"), "key", username)
        if not is_filler:
            yield _Candidate("Password", ("auth", "password"), "password", password)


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
