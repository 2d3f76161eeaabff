"""The operations of a description, each in the form of OpenAPI 3."""

from collections.abc import Iterator
from dataclasses import dataclass

from builder.importers.common.documents import ImportRefused
from builder.importers.common.names import claim_name, is_safe, safe_name
from builder.importers.openapi import swagger
from builder.importers.openapi.description import Description, list_at, object_at, text_at
from builder.importers.openapi.names import name_from_path
from builder.importers.openapi.outcomes import MOST_OPERATIONS, Remark, Unusable
from runtime.document.jsontext import Json, JsonObject
from runtime.document.problems import shorten

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
_OTHER_METHODS = ("TRACE", "CONNECT", "QUERY")
_NEEDED_PARTS = ("parameters", "servers", "security")
_OTHER_PARTS = ("responses", "description", "tags")


@dataclass
class Operation:
    method: str
    path: str
    item: JsonObject  # the Path Item, which the path's operations share
    written: JsonObject
    name: str = ""

    @property
    def key(self) -> str:
        return f"{self.method} {self.path}"


def find_operations(description: Description, skipped: list[Remark]) -> list[Operation]:
    operations: list[Operation] = []
    for path, item in object_at(description.root, "paths").items():
        if not path.startswith("x-"):
            try:
                operations += _of_path(path.strip(), description.resolved(item or {}, "The path"), description, skipped)
            except Unusable as unusable:
                skipped.append(Remark(shorten(path), str(unusable)))
        if len(operations) + len(skipped) > MOST_OPERATIONS:
            raise ImportRefused(f"The description has more than {MOST_OPERATIONS:,} operations, which is the limit.")
    for name in [*object_at(description.root, "webhooks"), *object_at(description.root, "x-webhooks")]:
        skipped.append(Remark(f"Webhook {shorten(name)}", "A webhook is sent by the API, so there is nothing to call."))
    _assign_names(operations)
    return operations


def resolved_operation(description: Description, operation: Operation) -> JsonObject:
    """Returns the operation with its path's parameters merged in, and its parameters' and body's `$ref`s resolved."""
    parameters = {}
    for owner in (operation.item, operation.written):
        if not isinstance(owner.get("parameters") or [], list):
            raise Unusable("Its parameters are not a list.")
        for written in list_at(owner, "parameters"):
            parameter = description.resolved(written, "A parameter")
            name, place = text_at(parameter, "name"), text_at(parameter, "in").lower()
            if not place or not (name or place == "body"):
                raise Unusable('A parameter has no "name" or no "in".')
            parameters[place, name.lower() if place == "header" else name] = parameter | {"name": name, "in": place}
    whole = operation.written | {"parameters": list(parameters.values())}
    if description.is_swagger:
        return swagger.upgraded(description, whole)
    if whole.get("requestBody") is not None:
        body = description.inlined(description.resolved(whole["requestBody"], "The request body"), "content")
        content = object_at(body, "content")
        whole["requestBody"] = body | {"content": description.inlined(content, *content)}
    return whole


def _of_path(path: str, item: JsonObject, description: Description, skipped: list[Remark]) -> Iterator[Operation]:
    item = description.inlined_if_possible(description.inlined(item, "parameters", "servers"), "description")
    methods: dict[str, Json] = {key.upper(): written for key, written in item.items()}
    for method, written in methods.items():
        if method in _OTHER_METHODS:
            skipped.append(Remark(f"{method} {path}", f"The HTTP step cannot send {method}."))
        elif method in _METHODS:
            try:
                written = description.inlined(description.resolved(written, "The operation"), *_NEEDED_PARTS)
            except Unusable as unusable:
                skipped.append(Remark(f"{method} {path}", str(unusable)))
            else:
                yield Operation(method, path, item, description.inlined_if_possible(written, *_OTHER_PARTS))


def _assign_names(operations: list[Operation]) -> None:
    """Names all operations at once, so that names do not depend on which are chosen. A valid operationId goes first."""
    taken: set[str] = set()
    for operation in operations:
        if is_safe(wanted := text_at(operation.written, "operationId")) and wanted not in taken:
            operation.name = claim_name(wanted, taken)
    for operation in operations:
        if not operation.name:
            wanted = safe_name(text_at(operation.written, "operationId"))
            operation.name = claim_name(wanted or name_from_path(operation.method, operation.path), taken)
