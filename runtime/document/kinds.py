"""The kinds of operation that a document can hold: tools, resources and prompts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from runtime.document import limits
from runtime.document.jsontext import JsonObject
from runtime.document.model import Prompt, Resource, Tool
from runtime.document.schemas import NO_ARGUMENTS
from runtime.document.uri_templates import BadUri, parse_uri

KindName = Literal["tool", "resource", "prompt"]


@dataclass(frozen=True)
class OperationKind:
    name: KindName  # also the kind of its blocks, and its key in a disconnected block
    member: str  # the document's list of them
    model: type[Tool] | type[Resource] | type[Prompt]
    limit: int

    def key(self, name: str) -> str:
        """The key of the block of the operation with that name."""
        return f"{self.name}:{name}"


KINDS: dict[str, OperationKind] = {
    "tool": OperationKind("tool", "tools", Tool, limits.TOOLS),
    "resource": OperationKind("resource", "resources", Resource, limits.RESOURCES),
    "prompt": OperationKind("prompt", "prompts", Prompt, limits.PROMPTS),
}


def operations_of(document: JsonObject) -> Iterator[tuple[OperationKind, JsonObject]]:
    """In canvas order."""
    return ((kind, source) for kind in KINDS.values() for source in document.get(kind.member, []))


def has_only_tools(document: JsonObject) -> bool:
    return not (document.get("resources") or document.get("prompts"))


def disconnected_operation(entry: JsonObject) -> tuple[OperationKind, JsonObject] | None:
    """What a disconnected block belonged to, if it remembers."""
    return next(((kind, entry[kind.name]) for kind in KINDS.values() if entry.get(kind.name)), None)


def scopes_of(document: JsonObject) -> frozenset[str]:
    return frozenset(scope for _, source in operations_of(document) for scope in source.get("scopes", ()))


def input_schema_of(kind: str, source: JsonObject) -> JsonObject:
    """The schema of `args`. A resource's comes from its URI's variables, and a prompt's from its arguments."""
    if kind == "tool":
        schema: JsonObject | None = source.get("inputSchema")
        return NO_ARGUMENTS if schema is None else schema
    arguments = source.get("arguments", []) if kind == "prompt" else _variables_of(source["uri"].strip())
    properties = {
        each["name"]: {"type": "string"} | ({"description": each["description"]} if each.get("description") else {})
        for each in arguments
    }
    required = list(dict.fromkeys(each["name"] for each in arguments if each.get("required")))
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _variables_of(uri: str) -> list[JsonObject]:
    try:
        template = parse_uri(uri)
    except BadUri:
        return []
    return [{"name": name, "required": name not in template.query_variable_names} for name in template.variable_names]


def qualified_name(kind: str, name: str) -> str:
    """How history and metrics name an operation: `search` for a tool, and otherwise as in `resource:policy`."""
    # A caller can ask the default route for any name, and must not pass it off as another kind's.
    return name if kind == "tool" and split_name(name) == (kind, name) else f"{kind}:{name}"


def split_name(qualified: str) -> tuple[KindName, str]:
    """The reverse of `qualified_name`. It also reads the key of an operation's block."""
    prefix, colon, name = qualified.partition(":")
    return (KINDS[prefix].name, name) if colon and prefix in KINDS else ("tool", qualified)
