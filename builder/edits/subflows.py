"""Adding, renaming and removing subflows."""

from collections.abc import Iterator

from builder.edits import EditRefused
from builder.edits.lookup import copy_of, require_block
from runtime.document.blocks import ON_EXCEPTION, ON_PROCESS, Block, Names, blocks_of, subflow_key
from runtime.document.hints import Hint, hints_at
from runtime.document.jsontext import JsonObject
from runtime.steps.registry import step_types


def add_subflow(document: JsonObject) -> JsonObject:
    document = copy_of(document)
    subflows = document.setdefault("subflows", {})
    subflows[Names(subflows).new("subflow")] = {"flows": {ON_PROCESS: [], ON_EXCEPTION: []}}
    return document


def rename_subflow(document: JsonObject, name: str, new_name: str) -> JsonObject:
    require_block(document, subflow_key(name))
    if new_name != name and new_name in document["subflows"]:
        raise EditRefused(f"Another subflow is already named {new_name}.")
    document = copy_of(document)
    for _, settings, key in _calls_of(document, name):
        settings[key] = new_name
    document["subflows"] = {new_name if key == name else key: flows for key, flows in document["subflows"].items()}
    return document


def remove_subflow(document: JsonObject, name: str) -> JsonObject:
    require_block(document, subflow_key(name))
    document = copy_of(document)
    del document["subflows"][name]
    if callers := callers_of(document, name):
        raise EditRefused(f"{name} was not removed, because it is called by {', '.join(callers[:10])}.")
    return document


def callers_of(document: JsonObject, name: str) -> list[str]:
    return list(dict.fromkeys(block.label for block, *_ in _calls_of(document, name) if block.kind != "disconnected"))


def _calls_of(document: JsonObject, name: str) -> Iterator[tuple[Block, JsonObject, str]]:
    for block in blocks_of(document):
        for step in block.steps:
            step_type, settings = step_types().get(step.source["type"]), step.source.get("with", {})
            for key, value in settings.items():
                if value == name and step_type and Hint.SUBFLOW in hints_at(step_type.settings, (key,)):
                    yield block, settings, key
