"""Which step of a changed draft is which of the former one. Steps have no ids, so it is told by their likeness."""

import json
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass

from runtime.document.blocks import Block, PlacedStep

Address = tuple[str, str]  # a block's key and a step's name


@dataclass(frozen=True, eq=False)
class _Found:
    block: Block
    step: PlacedStep
    home: str  # its block, by a name that both drafts share

    @property
    def address(self) -> Address:
        return self.block.key, self.step.name


def settings_text(step: PlacedStep) -> str:
    return json.dumps(step.source.get("with", {}), sort_keys=True)


def successors(before: list[Block], after: list[Block], favoured: Collection[Address]) -> dict[Address, Address]:
    """One to one: by name, then by settings, then by position. Among equals, the `favoured` find a successor first."""
    renamed = _renamed_blocks(before, after)
    olds = [_Found(block, step, renamed.get(_home(block), _home(block))) for block in before for step in block.steps]
    news = [_Found(block, step, _home(block)) for block in after for step in block.steps]
    pairs: dict[_Found, _Found] = {}

    def pair_by(likeness: Callable[[_Found], Hashable]) -> None:
        waiting = _grouped((each for each in olds if each not in pairs), likeness)
        taken = set(pairs.values())
        for key, arrived in _grouped((each for each in news if each not in taken), likeness).items():
            left = waiting.get(key, [])
            chosen = set(sorted(left, key=lambda each: each.address not in favoured)[: len(arrived)])
            pairs.update(zip((each for each in left if each in chosen), arrived, strict=False))

    pair_by(lambda each: (each.home, each.step.name))
    pair_by(lambda each: (each.step.name, settings_text(each.step)))
    pair_by(lambda each: (each.home, settings_text(each.step)))
    pair_by(lambda each: settings_text(each.step))
    pair_by(lambda each: each.step.name)
    gaps = _gaps(olds, pairs) | _gaps(news, set(pairs.values()))
    pair_by(lambda each: (each.home, gaps[each]))
    return {old.address: new.address for old, new in pairs.items()}


def _home(block: Block) -> str:
    """The key of a disconnected block changes when an earlier one is removed."""
    return f"disconnected {block.label}" if block.kind == "disconnected" else block.key


def _renamed_blocks(before: list[Block], after: list[Block]) -> dict[str, str]:
    formerly, now = ({_home(block) for block in blocks} for blocks in (before, after))
    arrived = [block for block in after if _home(block) not in formerly]
    gone = [block for block in before if _home(block) not in now]
    renamed = {}
    likenesses: list[Callable[[Block], object]] = [
        lambda block: [step.source for step in block.steps],
        lambda block: block.path,
    ]
    for likeness in likenesses:
        for old in list(gone):
            wanted = likeness(old)
            if new := next((block for block in arrived if likeness(block) == wanted), None):
                renamed[_home(old)] = _home(new)
                gone.remove(old)
                arrived.remove(new)
    return renamed


def _grouped(steps: Iterable[_Found], likeness: Callable[[_Found], Hashable]) -> dict[Hashable, list[_Found]]:
    groups: dict[Hashable, list[_Found]] = {}
    for each in steps:
        groups.setdefault((each.step.source["type"], likeness(each)), []).append(each)
    return groups


def _gaps(steps: list[_Found], paired: Collection[_Found]) -> dict[_Found, int]:
    """How many paired steps of its block come before each step, which an insertion does not change."""
    counts: dict[str, int] = {}
    gaps = {}
    for each in steps:
        gaps[each] = counts.get(each.home, 0)
        counts[each.home] = gaps[each] + (each in paired)
    return gaps
