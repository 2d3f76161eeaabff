"""Gives ids to a whole document that arrives from outside, such as a file. Nothing else has to infer a rename.

A block or a step takes the id of the one with its name. One with a new name is compared with those whose names are
gone. A step is only looked for within its own block.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from builder.ids.documents import ONE_OF_A_KIND, BlockIds, DocumentWithIds, Ids, new_id
from runtime.document.blocks import Block, PlacedStep, blocks_of
from runtime.document.jsontext import Json, JsonObject, compact_json

Item = TypeVar("Item")


def match_document(
    document: JsonObject, former: DocumentWithIds | None = None, removed_steps: Mapping[str, str] | None = None
) -> DocumentWithIds:
    """`removed_steps` has, by `fingerprint`, the ids of steps that `former` has lost and that may come back."""
    old_blocks = list(blocks_of(former.document)) if former else []
    former, new_blocks = former or DocumentWithIds({}), list(blocks_of(document))
    origins = _pair_blocks(old_blocks, new_blocks)
    descriptions = Counter(map(_description_of, old_blocks))
    ids: Ids = {}
    for position, new in enumerate(new_blocks):
        old = old_blocks[origins[position]] if position in origins else None
        entry: BlockIds = {"id": new.key if new.kind in ONE_OF_A_KIND else new_id(), "steps": {}}
        if old:
            entry = former.block_ids(old.key).copy()
            if old.is_operation and not _is_certain(old, new, descriptions):
                entry["guess"], old = new_id(), None
        if not (old and old.source == new.source and entry["steps"]):
            entry["steps"] = _step_ids(former, old, new, removed_steps or {})
        ids[new.key] = entry
    return DocumentWithIds(document, ids)


def fingerprint(block_key: str, step: PlacedStep) -> str:
    """Equal only for a step of the same block, name, type and settings. Pins store it, so its form must not change."""
    described = f"{step.name} {step.source['type']} {json.dumps(step.source.get('with', {}), sort_keys=True)}"
    return f"{block_key}#{hashlib.sha256(ascii(described).encode()).hexdigest()}"


def pair_up(before: Sequence[Item], after: Sequence[Item], *keys: Callable[[Item], Hashable]) -> dict[int, int]:
    """Maps positions in `after` to positions in `before`, one to one, by each key in turn. None never pairs."""
    origins: dict[int, int] = {}
    for key in keys:
        if len(origins) in (len(before), len(after)):
            break
        taken = set(origins.values())
        unpaired = defaultdict[Hashable, deque[int]](deque)
        for position, item in enumerate(before):
            if position not in taken and (value := key(item)) is not None:
                unpaired[value].append(position)
        for position, item in enumerate(after):
            if position not in origins and (alike := unpaired.get(key(item))):
                origins[position] = alike.popleft()
    return origins


def _pair_blocks(before: list[Block], after: list[Block]) -> dict[int, int]:
    tools = (block for block in after if block.kind == "tool")
    owners = {alias: tool.label for tool in tools for alias in tool.source.get("aliases", [])}
    return pair_up(
        before,
        after,
        lambda block: (block.kind, block.label),
        lambda block: owners.get(block.label, block.label) if block.kind == "tool" else None,
        lambda block: (block.kind, block.source["uri"]) if block.kind == "resource" else None,
        lambda block: (block.kind, _without(block.source, "name")),
        lambda block: (block.kind, compact_json(block.source.get("flows"))) if block.step_count else None,
        lambda block: (block.kind, text) if (text := block.source.get("description")) else None,
    )


def _description_of(block: Block) -> tuple[str, str]:
    return block.kind, block.source.get("description", "")


def _is_certain(old: Block, new: Block, descriptions: Counter[tuple[str, str]]) -> bool:
    """A different tool can inherit a description, so that alone must not keep pins or silence an access warning."""
    if old.label in (new.label, *new.source.get("aliases", [])) or old.source.get("flows") == new.source.get("flows"):
        return True
    if old.kind == "resource" and old.source["uri"] == new.source["uri"]:
        return True  # Clients know a resource by its URI.
    was, now = _words_by_step(old), _words_by_step(new)
    if descriptions[_description_of(old)] != 1 or now.keys() - was.keys():
        return False
    kept = sum(len(words & was[step]) for step, words in now.items())
    added = sum(len(words - was[step]) for step, words in now.items())
    return not added or kept > added


def _words_by_step(block: Block) -> dict[tuple[str, str], set[str]]:
    return {
        (step.name, step.source["type"]): set(_words_in(step.source.get("with", {})))
        for step in block.steps
        if not step.source.get("disabled")
    }


def _words_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _words_in(member)
    else:
        yield from re.findall(r"\w+", str(value))


def _step_ids(former: DocumentWithIds, old: Block | None, new: Block, removed: Mapping[str, str]) -> dict[str, str]:
    restored = {
        step.name: step_id
        for step in (new.steps if removed else [])
        if (step_id := removed.get(fingerprint(new.key, step))) and not _has_step_like(old, step)
    }
    kept = {}
    if old:
        others = [step for step in new.steps if step.name not in restored]
        origins = _pair_steps(old.steps, others)
        kept = {others[at].name: former.step_id(old.key, old.steps[origin].name) for at, origin in origins.items()}
    return {step.name: restored.get(step.name) or kept.get(step.name) or new_id() for step in new.steps}


def _has_step_like(block: Block | None, step: PlacedStep) -> bool:
    namesake = block.step(step.name) if block else None
    return namesake is not None and namesake.source["type"] == step.source["type"]


def _pair_steps(before: list[PlacedStep], after: list[PlacedStep]) -> dict[int, int]:
    origins = pair_up(
        before,
        after,
        lambda step: (step.name, step.source["type"]) if step.source.get("name") else None,
        # A name that was left out is made from a count, so it says less than the step's settings do.
        lambda step: (step.name, _without(step.source, "name", "flows")),
        lambda step: _without(step.source, "name", "flows"),
        lambda step: (step.name, step.source["type"]),
        lambda step: (step.lane, step.position, step.source["type"]),
    )
    # Last, steps of one type between the same neighbours, which an insertion has only pushed along.
    old, new = _unpaired(before, set(origins.values())), _unpaired(after, set(origins))
    return origins | {new[at][0]: old[origin][0] for at, origin in pair_up(old, new, lambda each: each[1]).items()}


def _unpaired(steps: list[PlacedStep], paired: set[int]) -> list[tuple[int, Hashable]]:
    """Each one's position, and its place: its lane, its type, and how many paired steps come before it there."""
    counts = Counter[str]()
    found: list[tuple[int, Hashable]] = []
    for position, step in enumerate(steps):
        if position in paired:
            counts[step.lane] += 1
        else:
            found.append((position, (step.lane, step.source["type"], counts[step.lane])))
    return found


def _without(source: JsonObject, *keys: str) -> str:
    return compact_json({key: value for key, value in source.items() if key not in keys})
