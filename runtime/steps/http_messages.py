"""Turns the HTTP Request step's settings into a request, and an answer into its output."""

import base64
import re
from typing import Any
from urllib.parse import quote, quote_plus

from runtime.document.jsontext import BadJson, Json, JsonObject, as_text, compact_json, parse_json
from runtime.outbound.client import Answer
from runtime.steps.base import StepError
from runtime.steps.http_fields import encoded, entries
from runtime.steps.http_settings import HttpSettings

_JSON = re.compile(r"(application|text)/([\w.+-]+\+)?json")
_TEXT = re.compile(
    r"text/.*|application/((.*\+)?(xml|yaml)|javascript|graphql|x-www-form-urlencoded|x-ndjson|jsonl|x-yaml|csv|jwt)"
)
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+( *;[ -~]*)?", re.ASCII)
_COMPUTED_HEADERS = ("content-length", "transfer-encoding")


def url_of(settings: HttpSettings) -> str:
    url = settings.url.strip().partition("#")[0]
    if not (query := encoded(settings.query, settings.styles, quote)):
        return url
    return url + ("" if url.endswith(("?", "&")) else "&" if "?" in url else "?") + query


def parts_of(settings: HttpSettings) -> dict[str, Any]:
    """The headers and the body, as the client takes them."""
    parts: dict[str, Any] = {}
    headers = {name.lower(): value for name, value in settings.headers.items() if value is not None}
    if "json_body" in settings.model_fields_set:
        parts["content"] = compact_json(settings.json_body).encode()
        headers.setdefault("content-type", "application/json")
    elif settings.form is not None:
        parts["content"] = encoded(settings.form, settings.styles, quote_plus).encode()
        headers.setdefault("content-type", "application/x-www-form-urlencoded")
    elif settings.multipart is not None:
        parts["files"] = [(name, _part(name, value)) for name, value in entries(settings.multipart, settings.styles)]
        # One that the user wrote would lack the boundary.
        headers.pop("content-type", None)
    elif settings.text is not None:
        parts["content"] = settings.text.encode()
        headers.setdefault("content-type", "text/plain; charset=utf-8")
    elif settings.binary is not None:
        parts["content"] = _from_base64(settings.binary, "The binary body")
        headers.setdefault("content-type", "application/octet-stream")
    return parts | {
        "headers": {name: value.encode() for name, value in headers.items() if name not in _COMPUTED_HEADERS}
    }


def output_of(answer: Answer) -> JsonObject:
    output = {"status": answer.status, "headers": answer.headers, "body": None}
    if not answer.content:
        return output
    media_type = answer.media_type or _unstated_type(answer.content)
    if not _TEXT.fullmatch(media_type) and not _JSON.fullmatch(media_type):
        return output | {"body": {"mimeType": media_type, "data": base64.b64encode(answer.content).decode()}}
    try:
        text = answer.text
    except (LookupError, UnicodeError):
        raise StepError(
            "http_error", f"The answer's charset, {answer.encoding}, is not a character set.", output
        ) from None
    if not _JSON.fullmatch(media_type):
        return output | {"body": text}
    try:
        return output | {"body": parse_json(text, repeated_keys=True)}
    except BadJson as error:
        output["body"] = text
        # An error page that is wrongly labelled should not hide its status.
        if answer.status >= 400:
            return output
        raise StepError("http_error", f"The answer says that it is JSON, but is not. {error}", output) from None


def _unstated_type(content: bytes) -> str:
    try:
        content.decode()
    except UnicodeDecodeError:
        return "application/octet-stream"
    return "text/plain"


def _part(name: str, value: Json) -> tuple[str | None, bytes, str | None]:
    if not isinstance(value, dict):
        return None, as_text(value).encode(), None
    if not value.keys() & {"data", "text"} or not value.keys() & {"filename", "mimeType"}:
        return None, compact_json(value).encode(), "application/json"
    media_type = as_text(value.get("mimeType") or "application/octet-stream")
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise StepError("expression_error", f"The mimeType of the part {name} is not a media type.")
    filename = as_text(value.get("filename") or name)
    if "text" in value:
        return filename, as_text(value["text"]).encode(), media_type
    return filename, _from_base64(as_text(value["data"]), f"The data of the part {name}"), media_type


def _from_base64(text: str, subject: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise StepError("expression_error", f"{subject} is not base64.") from None
