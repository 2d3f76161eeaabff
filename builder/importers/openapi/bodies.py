"""Turns an operation's request body into tool arguments and the HTTP step's body setting."""

from dataclasses import replace

from builder.importers.common.expressions import template
from builder.importers.openapi import media
from builder.importers.openapi.description import is_on, object_at, prose_at, text_at
from builder.importers.openapi.flattening import FlatSchema
from builder.importers.openapi.outcomes import Unusable
from builder.importers.openapi.parameters import if_sent
from builder.importers.openapi.request import Request
from runtime.document.jsontext import JsonObject
from runtime.document.problems import shorten

_MOST_FIELDS = 300  # a body with more fields becomes a single argument
_JSON_PATCH = {
    "type": "array",
    "description": "A JSON Patch: the edits to make, in order.",
    "items": {
        "type": "object",
        "properties": {
            "op": {"type": "string", "enum": ["add", "remove", "replace", "move", "copy", "test"]},
            "path": {"type": "string", "description": "The field, such as /address/city."},
            "value": {"description": "For add, replace and test."},
            "from": {"type": "string", "description": "For move and copy."},
        },
        "required": ["op", "path"],
    },
}


def add_body(request: Request, method: str, body: JsonObject) -> None:
    media_type, content = media.preferred(body)
    if not media_type:
        return
    flat, bare = request.flat(content.get("schema")), media.essence(media_type)
    if method == "PATCH" and bare == media.MERGE_PATCH:
        # A patch holds only what changes, but its schema is often that of the whole resource.
        flat = replace(flat, required=[])
    elif method == "PATCH" and bare == media.JSON_PATCH and flat.kind != "array" and not flat.variants:
        flat = request.flat(_JSON_PATCH)
    if media.is_json(bare) or (media.is_any(bare) and not _is_file(flat)):
        _add_structured(request, "json", flat, body, content)
        if media.is_exact(media_type) and media_type != media.JSON:
            request.headers["Content-Type"] = media_type
    elif bare in (media.FORM, media.MULTIPART):
        if not request.kinds(flat) <= {"object"}:
            raise Unusable("Its body is a form, but the form's schema is not an object.")
        _add_structured(request, "form" if bare == media.FORM else "multipart", flat, body, content)
    elif bare.startswith("multipart/"):
        raise Unusable(f"The HTTP step cannot send a body of type {shorten(bare, 80)}.")
    else:
        _add_raw(request, media_type, body)


def _add_raw(request: Request, media_type: str, body: JsonObject) -> None:
    is_text = media.is_text(media_type)
    if not media.is_exact(media_type):
        media_type = "text/plain" if is_text else media.BYTES
    description = (
        f"The request's body, as {media_type}{'' if is_text else ' in base64'}. {prose_at(body, 'description', 1000)}"
    )
    argument = request.declare(
        "body", "body", {"type": "string", "description": description.strip()}, is_on(body, "required")
    )
    request.rest["text" if is_text else "binary"] = argument.template
    request.headers["Content-Type"] = media_type


def _add_structured(request: Request, setting: str, flat: FlatSchema, body: JsonObject, content: JsonObject) -> None:
    # Separate arguments cannot express "these required fields, or no body at all". Only an explicit false counts,
    # because many authors omit `required` and mean true.
    is_all_or_nothing = setting == "json" and body.get("required") is False and bool(flat.required)
    if is_all_or_nothing or not _has_fixed_fields(request, flat, setting):
        if setting != "json" and not flat.types:
            flat = request.flat({"type": "object", "allOf": [content.get("schema")]})
        request.rest[setting] = request.argument("body", "body", flat, is_on(body, "required"), body).template
        return
    visible = request.schemas.visible(flat).items()
    members = {name: member for name, member in visible if not request.repeats_token(name, member.keywords)}
    request.reserve(list(members))
    fields = request.rest[setting] = {}
    for name, member in members.items():
        is_required, encoding = name in flat.required, object_at(object_at(content, "encoding"), name)
        if setting == "multipart" and (file := _file_schema(request, member, encoding)):
            fields[name] = request.declare(name, "body", file, is_required).template
            continue
        argument = request.argument(name, "body", member, is_required, within=flat)
        fields[name] = argument.template
        has_style = bool(encoding.keys() & {"style", "explode"})
        if setting != "json" and not has_style and media.is_json(text_at(encoding, "contentType")):
            text = f"toJson({argument.value})"
            if setting == "form":
                fields[name] = template(if_sent(argument, text))
            elif member.kind != "object":
                part = f"{{'text': {text}, 'mimeType': 'application/json'}}"
                fields[name] = template(if_sent(argument, part))
        elif setting == "form" or (setting == "multipart" and has_style):
            request.set_style(name, member, encoding)


def _has_fixed_fields(request: Request, flat: FlatSchema, setting: str) -> bool:
    """Whether each field can be an argument of its own, with nothing lost."""
    if not flat.properties or len(flat.properties) > _MOST_FIELDS or flat.types not in ([], ["object"]):
        return False
    if any(request.flat(variant).properties.keys() - flat.properties.keys() for variant in flat.variants):
        return False
    # A form is split even if it allows extra fields, because its styles and files can be set only on known fields.
    return setting != "json" or not object_at(flat.keywords, "additionalProperties")


def _is_file(flat: FlatSchema) -> bool:
    written = flat.keywords
    if "contentMediaType" in written:
        return "contentEncoding" not in written
    return written.get("type") == "file" or written.get("format") == "binary"


def _file_schema(request: Request, flat: FlatSchema, encoding: JsonObject) -> JsonObject | None:
    one = request.flat(flat.keywords.get("items")) if flat.kind == "array" else flat
    if not _is_file(one):
        return None
    media_type = text_at(encoding, "contentType") or text_at(one.keywords, "contentMediaType")
    file = {
        "type": "object",
        "properties": {
            "filename": {"type": "string"},
            "data": {"type": "string", "description": "The file's content, in base64."},
            "mimeType": {"type": "string", "default": media_type if media.is_exact(media_type) else media.BYTES},
        },
        "required": ["filename", "data"],
    }
    description = {"description": prose_at(flat.keywords, "description", 1000) or "A file to upload."}
    return (file if one is flat else {"type": "array", "items": file}) | description
