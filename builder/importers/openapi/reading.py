"""Parses a JSON or YAML file, and checks that it is an OpenAPI description."""

import json
import math
import re

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.yaml_values import TOO_DEEP, parse_yaml
from runtime.document.jsontext import Json, JsonObject, compact_json, encodable

_FENCED = re.compile(r"\s*```\w*[ \t]*\r?\n(.*)```\s*", re.DOTALL)  # as copied from a chat or a README
# With a comment above it, for which the JSON parser gives the better error. One slash begins a YAML file of paths.
_STARTS_AS_JSON = re.compile(r"[{\[]|/[/*]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_READS = "Toolrail reads OpenAPI 3.0 and 3.1 and Swagger 2.0, as JSON or YAML."


def read_description(content: bytes) -> JsonObject:
    return _require_openapi(parse_file(content))


def text_of(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise ImportRefused(f"The text is not UTF-8 (at byte {error.start}). Save it as UTF-8.") from None


def parse_file(content: bytes) -> Json:
    text = text_of(content)
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    if not (first := re.search(r"\S", text)):
        raise ImportRefused("The description is empty.")
    if first[0] == "<":
        raise ImportRefused(
            "This is a web page or XML, not an OpenAPI description. Look on the page for a link to its JSON or YAML."
        )
    return _parse_json(text) if _STARTS_AS_JSON.match(text, first.start()) else parse_yaml(text)


def _parse_json(text: str) -> Json:
    try:
        value = json.loads(text, strict=False, parse_float=_finite, parse_constant=_finite)
        return json.loads(encodable(compact_json(value))) if _SURROGATE.search(text) else value
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ImportRefused(f"Not valid JSON at line {error.lineno}, column {error.colno}: {cause}.") from None
    except RecursionError:
        raise ImportRefused(TOO_DEEP) from None
    except ValueError:
        raise ImportRefused("The JSON holds a number with too many digits.") from None


def _finite(text: str) -> float | None:
    """Some generators write an absent bound as Infinity."""
    return number if math.isfinite(number := float(text)) else None


def _require_openapi(root: Json) -> JsonObject:
    if not isinstance(root, dict) or not root.keys() & {"openapi", "swagger"}:
        raise ImportRefused(f"This is not an OpenAPI description: {_what_instead(root)}. {_READS}")
    key, major = ("openapi", "3") if "openapi" in root else ("swagger", "2")
    version = str(root[key]).strip()[:20] if isinstance(root[key], str | int | float) else "not a version"
    if version.partition(".")[0] != major:
        raise ImportRefused(f'The description\'s "{key}" is {version}. {_READS}')
    return root


def _what_instead(root: Json) -> str:
    keys = root.keys() if isinstance(root, dict) else set()
    if {"info", "item"} <= keys:
        return "it looks like a Postman collection"
    if {"slug", "trigger"} <= keys:
        return "it looks like a pipeline's document"
    if "asyncapi" in keys:
        return "it is AsyncAPI"
    if "swaggerVersion" in keys:
        return "it is Swagger 1"
    return 'it has no "openapi" or "swagger" key at the top'
