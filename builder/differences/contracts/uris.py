"""Compares the URIs of two resources, either of which may be a template."""

import re

from runtime.document.jsontext import JsonObject
from runtime.document.uri_templates import BadUri, parse_uri, variables_in

_QUERY_VARIABLES = re.compile(r"(\{[?&][^{}]*\})+$")
# A variable after a ; is written out by name, so there the name is part of the URI.
_UNNAMED_VARIABLES = re.compile(r"\{(?![;?&])[^{}]*\}")


def uri_of(resource: JsonObject) -> str:
    return str(resource["uri"]).strip()


def covers(wider: str, narrower: str) -> bool:
    """Whether every URI of `narrower` is certainly one of `wider`. A draft's may be malformed."""
    if wider == narrower or "{" not in wider:
        return wider == narrower
    try:
        outer, inner = parse_uri(wider), parse_uri(narrower)
    except BadUri:
        return False
    if not inner.variables:
        return variables_in(outer, narrower) is not None
    return _outline(wider) == _outline(narrower) and inner.query_variable_names <= outer.query_variable_names


def _outline(template: str) -> str:
    """Without what a client's URI does not show: the names of its variables, and the optional ones at its end."""
    return _UNNAMED_VARIABLES.sub(lambda found: re.sub(r"\w[\w.]*", "_", found[0]), _QUERY_VARIABLES.sub("", template))
