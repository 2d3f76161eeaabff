"""Finds what an edit is aimed at."""

import json

from builder.edits import EditRefused
from runtime.document.blocks import Block, PlacedStep, find_block
from runtime.document.jsontext import JsonObject


def copy_of(document: JsonObject) -> JsonObject:
    copy: JsonObject = json.loads(json.dumps(document))
    return copy


def require_block(document: JsonObject, key: str) -> Block:
    if block := find_block(document, key):
        return block
    raise EditRefused("That block is no longer in the draft.")


def require_step(block: Block, name: str) -> PlacedStep:
    if step := block.step(name):
        return step
    raise EditRefused(f"The step {name} is no longer in this block.")


def writable_flows(document: JsonObject, block: Block) -> JsonObject:
    """The `flows` of a tool, the default route or a disconnected block, added if it was left out."""
    owner = document.setdefault("defaultRoute", {}) if block.kind == "default" else block.source
    flows: JsonObject = owner.setdefault("flows", {})
    return flows


def writable_lane(document: JsonObject, block: Block, lane: str) -> list[JsonObject]:
    if lane not in block.lanes:
        raise EditRefused(f"This block has no {lane} lane.")
    owner, key = (document, "steps") if block.kind == "main" else (writable_flows(document, block), lane)
    steps: list[JsonObject] = owner.setdefault(key, [])
    return steps
