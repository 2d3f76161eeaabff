"""Path, query, header and cookie parameters."""

import re
from dataclasses import replace

from builder.importers.common.expressions import joined, literal, template
from builder.importers.openapi import media
from builder.importers.openapi.description import is_on, text_at
from builder.importers.openapi.flattening import FlatSchema
from builder.importers.openapi.outcomes import Unusable
from builder.importers.openapi.request import Argument, Request
from builder.importers.openapi.servers import url_text
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten

_TOKEN = re.compile(r"[A-Za-z0-9_!#$%&'*+.^`|~-]+")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_SET_BY_THE_STEP = {"accept", "accept-encoding", "content-type", "content-length", "transfer-encoding", "host"}
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def require_token(name: str, place: str) -> None:
    if not _TOKEN.fullmatch(name):
        raise Unusable(f"{shorten(name, 80) or 'Empty text'} cannot be the name of a {place}.")


def add_path(request: Request, path: str, parameters: list[JsonObject]) -> str:
    """Returns the path as a template."""
    declared = {each["name"]: each for each in parameters if each["in"] == "path"}
    # Some descriptions tell two operations on one path apart by a fragment.
    pieces = _PLACEHOLDER.split("/" + path.partition("#")[0].removeprefix("/"))
    filled = {
        name: _path_value(request, declared.get(name, {"name": name, "in": "path", "schema": {"type": "string"}}))
        for name in dict.fromkeys(pieces[1::2])
    }
    return "".join(filled[piece] if index % 2 else url_text(piece) for index, piece in enumerate(pieces))


def add_parameter(request: Request, parameter: JsonObject) -> None:
    """Adds a parameter as an argument, unless a credential already supplies it."""
    name, place = parameter["name"], parameter["in"]
    if (place, name.lower() if place == "header" else name) in request.supplied:
        return
    if place == "query":
        if not request.repeats_token(name, parameter):
            _add_query(request, parameter)
    elif place == "header":
        if name.lower() not in {*_SET_BY_THE_STEP, "authorization"}:
            _add_header(request, parameter)
    elif place == "cookie":
        _add_cookie(request, parameter)
    elif place != "path":
        raise Unusable(f"The parameter {shorten(name, 80)} is in {shorten(place, 40)}, which is not a place for one.")


def _schema_of(request: Request, parameter: JsonObject) -> FlatSchema:
    return request.flat(parameter.get("schema") or media.preferred(parameter)[1].get("schema") or parameter)


def _declare(request: Request, parameter: JsonObject, flat: FlatSchema) -> Argument:
    is_required = parameter["in"] == "path" or is_on(parameter, "required")
    return request.argument(parameter["name"], parameter["in"], flat, is_required, parameter)


def _is_json(parameter: JsonObject) -> bool:
    return media.is_json(media.preferred(parameter)[0])


def _text(parameter: JsonObject, flat: FlatSchema, argument: Argument, separator: str = ",") -> str:
    if _is_json(parameter):
        return f"toJson({argument.value})"
    if flat.kind not in ("array", "object"):
        return argument.value
    separator = _SEPARATORS.get(text_at(parameter, "style"), separator)
    return joined(argument.value, flat.kind, separator, is_on(parameter, "explode"))


def if_sent(argument: Argument, expression: str, otherwise: str = "null") -> str:
    return f"{argument.optional}.orValue(null) == null ? {otherwise} : {expression}"


def _path_value(request: Request, parameter: JsonObject) -> str:
    flat = replace(_schema_of(request, parameter), nullable=False)
    argument, style = _declare(request, parameter, flat), text_at(parameter, "style")
    is_exploded = is_on(parameter, "explode") and flat.kind in ("array", "object")
    if is_exploded and style == "matrix":
        raise Unusable(f"The path parameter {argument.name} is an exploded matrix, which the HTTP step cannot write.")
    prefix = {"label": ".", "matrix": f";{url_text(parameter['name'])}="}.get(style, "")
    return prefix + template(_text(parameter, flat, argument, "." if is_exploded and style == "label" else ","))


def _add_query(request: Request, parameter: JsonObject) -> None:
    flat = _schema_of(request, parameter)
    argument = _declare(request, parameter, flat)
    if _is_json(parameter):
        request.query[parameter["name"]] = template(if_sent(argument, _text(parameter, flat, argument)))
    else:
        request.query[parameter["name"]] = argument.template
        request.set_style(parameter["name"], flat, parameter)


def _add_header(request: Request, parameter: JsonObject) -> None:
    require_token(parameter["name"], "header")
    flat = _schema_of(request, parameter)
    argument = _declare(request, parameter, flat)
    text = _text(parameter, flat, argument)
    is_plain = text == argument.value
    request.headers[parameter["name"]] = argument.template if is_plain else template(if_sent(argument, text))


def _add_cookie(request: Request, parameter: JsonObject) -> None:
    require_token(name := parameter["name"], "cookie")
    flat = _schema_of(request, parameter)
    argument = _declare(request, parameter, flat)
    text = f"string({_text(parameter, flat, argument)})"
    pair = f"{literal(name + '=')} + urlEncode({text})"
    request.cookies[name] = if_sent(argument, pair, "''")
