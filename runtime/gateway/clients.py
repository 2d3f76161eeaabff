"""What a client says about itself. None of it is verified."""

import base64
import secrets
from functools import lru_cache

from starlette.datastructures import Headers

from runtime.document.jsontext import Json, JsonObject

_CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
TASKS = "io.modelcontextprotocol/tasks"
_TAKES_FORMS = "forms-"  # at the start of a session id
_REVISION_WITHOUT_HEADER = "2025-03-26"
_NAME_LENGTH = 80


def new_session_id(initialize: JsonObject) -> str:
    """An older client describes itself only once. No session is kept, so its id carries that to later requests."""
    name = _name_in(_member(initialize, "params", "clientInfo"))
    forms = _TAKES_FORMS if _has_forms(_member(initialize, "params", "capabilities")) else ""
    return f"{forms}{secrets.token_hex(16)}.{base64.urlsafe_b64encode(name.encode()).decode()}"


def session_takes_forms(headers: Headers) -> bool:
    return headers.get("mcp-session-id", "").startswith(_TAKES_FORMS)


def takes_forms(message: JsonObject) -> bool:
    return _has_forms(_member(message, "params", "_meta", _CAPABILITIES))


def takes_tasks(message: JsonObject) -> bool:
    return isinstance(_member(message, "params", "_meta", _CAPABILITIES, "extensions", TASKS), dict)


def _has_forms(capabilities: Json) -> bool:
    """Elicitation that names no mode has forms."""
    modes = _member(capabilities, "elicitation")
    return isinstance(modes, dict) and (modes.get("form") is not None or modes.get("url") is None)


def client_of(headers: Headers, message: JsonObject) -> str:
    info = _member(message, "params", "_meta", _CLIENT_INFO) or _member(message, "params", "clientInfo")
    return _name_in(info) or _name_in_session(headers.get("mcp-session-id", "")) or headers.get("user-agent", "")


def protocol_of(headers: Headers, message: JsonObject) -> str:
    if message.get("method") == "initialize" and isinstance(
        asked := _member(message, "params", "protocolVersion"), str
    ):
        return asked
    return headers.get("mcp-protocol-version", _REVISION_WITHOUT_HEADER if message else "")


def _name_in(info: Json) -> str:
    if info is None:
        return ""
    parts = (_member(info, "name"), _member(info, "version"))
    return " ".join(part for part in parts if isinstance(part, str))[:_NAME_LENGTH]


@lru_cache(256)
def _name_in_session(session_id: str) -> str:
    try:
        return base64.urlsafe_b64decode(session_id.partition(".")[2]).decode()
    except ValueError:
        return ""


def _member(value: Json, *keys: str) -> Json:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
