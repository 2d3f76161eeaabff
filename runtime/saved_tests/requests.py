"""What a step asks of another system, in one form however its settings are written, and with no credential."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote

from runtime.document.hints import Hint, has_hint
from runtime.document.jsontext import Json, JsonObject, as_text, compact_json, load_json, sorted_json
from runtime.document.media_types import FORM
from runtime.engine.masking.credentials import names_a_credential, signs_in, suggests_a_credential
from runtime.engine.masking.masker import MASK
from runtime.engine.plan import StepPlan
from runtime.expressions.templates import Unevaluated
from runtime.outbound.idempotency import READING_METHODS
from runtime.outbound.sql.effects import effects_of
from runtime.outbound.sql.statements import DIALECTS, read_statement
from runtime.steps.agent import Agent
from runtime.steps.connect_mcp_server import ConnectMcpServer
from runtime.steps.http import Http
from runtime.steps.http_fields import entries
from runtime.steps.sql import Sql

# They say how long to go on, and the other system never sees them.
_LIMITS = ("timeoutMs", "toolTimeoutMs", "maxTurns")
_DEFAULT_CONTENT_TYPES = {"json": "application/json", "form": FORM, "binary": "application/octet-stream"}
# To MySQL, a comment that starts with /*! or /*+ is code, and so is -- with no space after it. Both are kept.
_QUOTED_OR_GAP = re.compile(
    r"""(?P<quoted>'[^']*'|"[^"]*"|`[^`]*`|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)"""
    r"""|(?P<line>--\S[^\n]*)\s*|(?:\s|--(?!\S)[^\n]*|/\*(?!M?[!+]).*?\*/)+""",
    re.DOTALL,
)


@dataclass(frozen=True)
class Asked:
    """One time that a step which reaches outside was reached."""

    step: StepPlan
    settings: Json  # filled in
    message: Json
    servers: Mapping[str, str]  # the URLs of the MCP servers that are connected, by their steps' names

    @property
    def request(self) -> JsonObject:
        step_type = self.step.type
        settings, written = step_type.as_recorded(_object(self.settings)), compact_json(self.step.written)
        if isinstance(step_type, Http):
            return _http_request(settings, written)
        if isinstance(step_type, Sql):
            return _sql_request(settings)
        if isinstance(step_type, ConnectMcpServer):
            return _connection_request(_object(self.settings), written)
        if isinstance(step_type, Agent) and "prompt" not in self.step.written:
            settings = settings | {"prompt": as_text(self.message)}
        if step_type.waits_for_person:
            settings = {key: value for key, value in settings.items() if key != "expiresInSeconds"}
        return self._apart_from_defaults(settings)

    def _apart_from_defaults(self, settings: JsonObject) -> JsonObject:
        request = {}
        for name, field in self.step.type.settings.model_fields.items():
            key = field.alias or name
            value, default = settings.get(key), field.get_default(call_default_factory=True, validated_data={})
            # A deferred setting is an expression's text, which changes when a step that it reads is renamed.
            if key in settings and key not in _LIMITS and value != default and not isinstance(value, Unevaluated):
                request[key] = self._by_url(value) if has_hint(field, Hint.SERVER) else value
        return request

    def _by_url(self, reference: Json) -> Json:
        """So that renaming a Connect MCP Server step changes no request."""
        if isinstance(reference, list):
            return [self._by_url(each) for each in reference]
        server, _, tool = as_text(reference).partition(".")
        return f"{_address(self.servers.get(server, server), '')['url']} {tool}".strip()


def may_write(request: JsonObject) -> bool:
    """True of an HTTP or SQL write, of a call of a remote tool, of an email, and of a Store action other than get."""
    return as_text(request.get("method", "GET")) not in READING_METHODS or bool(
        request.keys() & {"readOnly", "tool", "to", "action"}
    )


def digest_of(value: Json) -> str:
    return "sha256:" + hashlib.sha256(sorted_json(value).encode(errors="replace")).hexdigest()


def _connection_request(settings: JsonObject, written: str) -> JsonObject:
    rows = map(_object, _list(settings.get("headers")))
    # Any of a server's headers may be its credential.
    headers = {
        name: _digest_if_typed(as_text(value), written)
        for name, value in _headers((as_text(row.get("key")), row.get("value")) for row in rows)
    }
    address = _address(settings.get("url", ""), written)
    return _unless_empty(connection=settings.get("connection")) | address | _unless_empty(headers=headers)


def _headers(pairs: Iterable[tuple[str, Json]]) -> list[tuple[str, Json]]:
    sent = ((name.lower(), as_text(value).strip()) for name, value in pairs if value is not None)
    return [(name, MASK if signs_in(name) else text) for name, text in sent]


def _http_request(settings: JsonObject, written: str) -> JsonObject:
    styles = _object(settings.get("styles"))
    request = {"method": as_text(settings.get("method", "GET")).strip().upper()}
    request |= _unless_empty(connection=settings.get("connection"))
    request |= _address(settings.get("url", ""), written, entries(_object(settings.get("query")), styles))
    body = {key: settings[key] for key in ("xml", "multipart", "text", "binary") if settings.get(key) is not None}
    if "json" in settings:
        body["json"] = settings["json"]
    if settings.get("form") is not None:
        body["form"] = _fields(entries(_object(settings["form"]), styles), written)
    headers = _fields(_headers(_object(settings.get("headers")).items()), written)
    if settings.get("auth"):
        headers["authorization"] = MASK
    if any(headers.get("content-type", "") == _DEFAULT_CONTENT_TYPES.get(kind) for kind in body):
        del headers["content-type"]
    if settings.get("paginate") is not None:
        # The recording holds the list that these made, and not the pages.
        body["paginate"] = load_json(compact_json(settings["paginate"]))
    return request | _unless_empty(headers=headers) | body


def _address(url: Json, written: str, query: Iterable[tuple[str, Json]] = ()) -> JsonObject:
    start, _, own_query = as_text(url).strip().partition("#")[0].partition("?")
    # A placeholder percent-encodes a value that a recording has masked.
    start = re.sub(r"(?<=://)[^/]*@", f"{MASK}@", start).replace("%2A" * len(MASK), MASK)
    fields = _fields([*parse_qsl(own_query, keep_blank_values=True), *query], written)
    return {"url": start} | _unless_empty(query=fields)


def _fields(pairs: Iterable[tuple[str, Json]], written: str) -> JsonObject:
    """As the text that is sent. A name that is repeated has a list."""
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(_without_credential(name, as_text(value), written))
    return {name: texts[0] if len(texts) == 1 else texts for name, texts in fields.items()}


def _without_credential(name: str, text: str, written: str) -> str:
    """A `key` or a `token` is as often what is asked for, so a change to one must still be seen."""
    if names_a_credential(name):
        return MASK
    is_doubtful = signs_in(name) or (suggests_a_credential(name) and not re.search(r"(?i)token$|idempoten", name))
    return _digest_if_typed(text, written) if is_doubtful else text


def _digest_if_typed(text: str, written: str) -> str:
    """What the step computes comes from the test's own data, which is masked already."""
    is_typed = (
        text and MASK not in text and any(form in written for form in (compact_json(text)[1:-1], quote(text, "")))
    )
    return digest_of(text) if is_typed else text


def _sql_request(settings: JsonObject) -> JsonObject:
    query = as_text(settings.get("query", ""))
    used = {name for dialect in DIALECTS for name in read_statement(query, dialect).names}
    request = {
        "connection": settings.get("connection"),
        "query": _QUOTED_OR_GAP.sub(_as_compared, query).strip(" ;\n"),
        **_unless_empty(
            params={name: value for name, value in _object(settings.get("params")).items() if name in used},
            maxRows=settings.get("maxRows"),
        ),
    }
    only_reads = all(effects_of(query, dialect).is_plain_read for dialect in DIALECTS)
    return request if only_reads or settings.get("readOnly", True) else request | {"readOnly": False}


def _as_compared(found: re.Match[str]) -> str:
    return found["quoted"] or (f"{found['line']}\n" if found["line"] else " ")


def _unless_empty(**members: Json) -> JsonObject:
    return {key: value for key, value in members.items() if value}


# Settings that read a secret's stand-in are not validated, so they may have any shape.
def _object(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []
