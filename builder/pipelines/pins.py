"""Outputs that stand in for steps in test runs."""

import json

from builder.edits import EditRefused
from builder.edits.lookup import require_block, require_step
from builder.models import Pin
from runtime.document import limits
from runtime.document.blocks import Block, PlacedStep, blocks_of
from runtime.document.jsontext import Json, compact_json
from runtime.store.models import Pipeline

MOST_BYTES = limits.MEGABYTE


def pins_of(pipeline: Pipeline) -> dict[tuple[str, str], Json]:
    """By block and step. The pin of a removed step is kept for an undo, and left out here."""
    pins = list(Pin.objects.filter(pipeline=pipeline))
    blocks = {block.key: block for block in blocks_of(pipeline.document)} if pins else {}
    return {
        (pin.block, pin.step): json.loads(pin.output)
        for pin in pins
        if pin.block in blocks and blocks[pin.block].step(pin.step)
    }


def pin(pipeline: Pipeline, block_key: str, name: str, output: Json) -> None:
    require_step(require_block(pipeline.document, block_key), name)
    if len((text := compact_json(output)).encode()) > MOST_BYTES:
        raise EditRefused("A pinned output can be 1 MB at most.")
    Pin.objects.update_or_create(pipeline=pipeline, block=block_key, step=name, defaults={"output": text})


def unpin(pipeline: Pipeline, block_key: str, name: str) -> None:
    Pin.objects.filter(pipeline=pipeline, block=block_key, step=name).delete()


def follow_edit(pipeline: Pipeline, former_draft: str) -> None:
    """A pin follows its step through a rename or a move. Left behind, it would let a test make the real call."""
    if not (pins := list(Pin.objects.filter(pipeline=pipeline))):
        return
    before, after = (
        {block.key: block for block in blocks_of(json.loads(text))} for text in (former_draft, pipeline.draft)
    )
    for each in pins:
        was = each.block in before and before[each.block].step(each.step)
        if was and not (each.block in after and after[each.block].step(each.step)):
            for block, step in _arrivals(before, after):
                if _is_same(was, step, same_block=block.key == each.block):
                    unpin(pipeline, block.key, step.name)
                    Pin.objects.filter(pk=each.pk).update(block=block.key, step=step.name)
                    break


def _arrivals(before: dict[str, Block], after: dict[str, Block]) -> list[tuple[Block, PlacedStep]]:
    return [
        (block, step)
        for key, block in after.items()
        if key not in before or before[key].source != block.source
        for step in block.steps
        if not (key in before and before[key].step(step.name))
    ]


def _is_same(was: PlacedStep, step: PlacedStep, same_block: bool) -> bool:
    if was.source["type"] != step.source["type"]:
        return False
    if same_block:
        return was.number == step.number
    return was.name == step.name or was.source.get("with") == step.source.get("with")
