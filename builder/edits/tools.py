"""Saving the trigger with its tools, resources and prompts, and disconnecting and reconnecting blocks."""

from dataclasses import dataclass
from itertools import count

from builder.edits import EditRefused
from builder.edits.lookup import copy_of, require_block, writable_flows
from builder.ids.documents import ID_KEY, id_entry
from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, Block, Names, find_block, tool_key
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS, OperationKind, disconnected_operation
from runtime.document.model import FORMAT

IN_PLACE_OF = "replace:"  # before an operation's key, as the target of `reconnect`
_LONGEST_STEM = 92  # leaves room for a number within the 100 characters of a resource's or a prompt's name


@dataclass(frozen=True)
class ListedOperation:
    origin: str | None  # its name in the draft; None for a new one
    definition: JsonObject  # every key but `flows`
    flows: JsonObject | None = None  # that a new one starts with
    kind: str = "tool"

    @property
    def key(self) -> str:
        """Of its block, once it is saved."""
        return KINDS[self.kind].key(self.definition["name"])


@dataclass(frozen=True)
class Comeback:
    """How a deleted operation can return, given the names that others of its kind have taken meanwhile."""

    kind: OperationKind
    definition: JsonObject
    name: str  # its own, unless that is taken
    taken_by: str | None  # the one that has its own name, or has it as an alias
    lost_aliases: list[str]


def new_document(slug: str) -> JsonObject:
    return {"format": FORMAT, "slug": slug, "trigger": None}


def definition_of(operation: JsonObject) -> JsonObject:
    return {key: value for key, value in operation.items() if key not in ("flows", ID_KEY)}


def save_trigger(document: JsonObject, trigger: JsonObject, listed: list[ListedOperation]) -> JsonObject:
    """A tool, resource or prompt of the draft that is not listed is deleted."""
    document = copy_of(document)
    first_time = document.get("trigger") is None
    main_flow = document.pop("steps", []) if first_time else []
    document["trigger"] = copy_of(trigger)
    if first_time:
        document.setdefault("tools", [])
        document.setdefault("defaultRoute", {"flows": _empty_flows()})
    if main_flow:
        _disconnect(document, "main_flow", _empty_flows() | {ON_PROCESS: main_flow})
    for kind in KINDS.values():
        former = {each["name"]: each for each in document.get(kind.member, [])}
        kept = [_defined(former.pop(each.origin or "", None), each) for each in listed if each.kind == kind.name]
        document = _with_operations(document, kind, kept)
        for deleted in former.values():
            _disconnect_deleted(document, kind, deleted)
    return document


def delete_operation(document: JsonObject, block_key: str) -> JsonObject:
    document = copy_of(document)
    if not (block := require_block(document, block_key)).is_operation:
        raise EditRefused("Only a tool, a resource or a prompt can be deleted.")
    kind = KINDS[block.kind]
    _disconnect_deleted(document, kind, block.source)
    return _with_operations(document, kind, [each for each in document[kind.member] if each is not block.source])


def delete_tool(document: JsonObject, name: str) -> JsonObject:
    return delete_operation(document, tool_key(name))


def add_aliases(document: JsonObject, aliases: dict[str, str]) -> JsonObject:
    """Each alias goes to the tool whose name it maps to."""
    document = copy_of(document)
    tools = {tool["name"]: tool for tool in document.get("tools", [])}
    for alias, name in aliases.items():
        if name not in tools:
            raise EditRefused(f"The tool {name} is no longer in the draft.")
        tools[name]["aliases"] = list(dict.fromkeys([*tools[name].get("aliases", []), alias]))
    return document


def comeback_of(document: JsonObject, entry: JsonObject) -> Comeback | None:
    """None if the disconnected block does not remember whose it was."""
    if (owner := disconnected_operation(entry)) is None:
        return None
    kind, definition = owner
    others, own, aliases = document.get(kind.member, []), definition["name"], definition.get("aliases", [])
    owners = {name: other["name"] for other in others for name in (other["name"], *other.get("aliases", []))}
    numbered = (f"{own[:_LONGEST_STEM]}_{number}" for number in count(2))
    name = next(each for each in numbered if each not in owners and each not in aliases) if own in owners else own
    return Comeback(kind, definition, name, owners.get(own), [alias for alias in aliases if alias in owners])


def reconnect(document: JsonObject, block_key: str, target_key: str) -> JsonObject:
    """Wires a disconnected block to an operation or the default route, which keeps its own definition.

    The block's deleted operation comes back if the target is what `comeback_of` names, or `IN_PLACE_OF` its namesake.
    """
    if document.get("trigger") is None:
        raise EditRefused("Set up the trigger first.")
    document = copy_of(document)
    entry = _take_disconnected(document, block_key)
    target, own = find_block(document, target_key.removeprefix(IN_PLACE_OF)), comeback_of(document, entry)
    if own and target_key == own.kind.key(own.name):
        return _brought_back(document, entry, len(document.get(own.kind.member, [])))
    if own and target and target_key == IN_PLACE_OF + own.kind.key(own.definition["name"]):
        return _brought_back(delete_operation(document, target.key), entry, int(target.path[1]))
    if not (target and target.key == target_key and (target.is_operation or target.kind == "default")):
        raise EditRefused("Choose a tool, a resource, a prompt or the default route to connect the block to.")
    _displace(document, target, entry.get("flows", _empty_flows()))
    return document


def _brought_back(document: JsonObject, entry: JsonObject, position: int) -> JsonObject:
    comeback = comeback_of(document, entry)
    assert comeback
    own = definition_of(comeback.definition)
    own |= {"name": comeback.name, "flows": entry.get("flows", _empty_flows())} | id_entry(entry)
    if comeback.lost_aliases:
        own["aliases"] = [alias for alias in own["aliases"] if alias not in comeback.lost_aliases]
    others = document.get(comeback.kind.member, [])
    return _with_operations(document, comeback.kind, [*others[:position], own, *others[position:]])


def remove_disconnected(document: JsonObject, block_key: str) -> JsonObject:
    document = copy_of(document)
    _take_disconnected(document, block_key)
    return document


def _with_operations(document: JsonObject, kind: OperationKind, operations: list[JsonObject]) -> JsonObject:
    """The lists stand together, and a server that is back to tools alone keeps no empty list of another kind."""
    if not operations and document.get(kind.member) and kind.name != "tool":
        return {key: value for key, value in document.items() if key != kind.member}
    if kind.member in document:
        return document | {kind.member: operations}
    if not operations:
        return document
    members, keys = [each.member for each in KINDS.values()], list(document)
    place = 1 + max(keys.index(key) for key in ("trigger", *members[: members.index(kind.member)]) if key in document)
    return {key: document[key] for key in keys[:place]} | {kind.member: operations} | document


def _defined(former: JsonObject | None, listed: ListedOperation) -> JsonObject:
    definition = copy_of(listed.definition)
    if former is None:
        return definition | {"flows": copy_of(listed.flows) if listed.flows else _empty_flows()}
    # Keys keep their places, so that an export differs only where the user changed something.
    return {key: value for key, value in former.items() if key in definition or key in ("flows", ID_KEY)} | definition


def _displace(document: JsonObject, target: Block, flows: JsonObject) -> None:
    current = writable_flows(document, target)
    if any(current.values()):
        if target.is_operation:
            _disconnect(document, target.label, dict(current), {target.kind: copy_of(definition_of(target.source))})
        else:
            _disconnect(document, "default_route", dict(current))
    current.clear()
    current.update(flows)


def _disconnect_deleted(document: JsonObject, kind: OperationKind, deleted: JsonObject) -> None:
    # With its id, reconnecting the block brings back this same operation.
    owner = {kind.name: definition_of(deleted)} | id_entry(deleted)
    _disconnect(document, deleted["name"], deleted.get("flows", _empty_flows()), owner)


def _disconnect(document: JsonObject, label: str, flows: JsonObject, owner: JsonObject | None = None) -> None:
    entries = document.setdefault("disconnected", [])
    taken = {entry.get("label") for entry in entries}
    label = Names(taken).new(label) if label in taken else label
    entries.append({"label": label, **(owner or {}), "flows": flows})


def _take_disconnected(document: JsonObject, block_key: str) -> JsonObject:
    block = require_block(document, block_key)
    if block.kind != "disconnected":
        raise EditRefused("Only a disconnected block can be reconnected or removed.")
    del document["disconnected"][block.path[1]]
    return block.source


def _empty_flows() -> JsonObject:
    return {ON_PROCESS: [], ON_EXCEPTION: []}
