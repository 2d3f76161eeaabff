"""The ways in which a call can come to go ahead where a person's answer, or an idempotency key, held it back."""

from collections.abc import Hashable, Iterator

from builder.ids.documents import DocumentWithIds
from builder.ids.matching import pair_up
from runtime.document.blocks import OTHERWISE, Block, blocks_of
from runtime.document.call_tree import Node, call_tree, types_reached
from runtime.document.jsontext import Json, as_text
from runtime.document.problems import first_few, shorten

_ASKING = {"ask": "Ask", "approval": "Approval"}


def loosened_safeguards(before: DocumentWithIds, after: DocumentWithIds) -> Iterator[str]:
    olds, news = (list(blocks_of(side.document)) for side in (before, after))
    old_subflows, new_subflows = (
        {each.label: each for each in side if each.kind == "subflow"} for side in (olds, news)
    )
    # By every name that a client can call, since an alias is a way in too.
    answering = {key: block for block in news for key in _keys_of(block)}
    by_id = {after.block_id(block.key): block for block in news}
    for old in (block for block in olds if block.is_operation or block.kind == "default"):
        successors = (by_id.get(before.block_id(old.key)), *map(answering.get, _keys_of(old)))
        for new in {each.key: each for each in successors if each and each.kind == old.kind}.values():
            subject = f"the {new.kind} {new.label}" if new.is_operation else "the default route"
            was, now = (side.source.get("idempotencyKey", "").strip() for side in (old, new))
            if was and not now:
                yield f"The idempotency key of {subject} is removed, so a repeated call runs again."
            elif was and was.split() != now.split():
                yield f"The idempotency key of {subject} changes to {shorten(now)}, so a repeated call may run again."
            if _ASKING.keys() & types_reached(old.source, before.document.get("subflows", {})):
                trees = call_tree(old, old_subflows), call_tree(new, new_subflows)
                yield from dict.fromkeys(f"In {subject}, {words}." for words in _weakened(before, after, *trees))


def _keys_of(block: Block) -> list[tuple[str, str]]:
    aliases = block.source.get("aliases", []) if block.is_operation else []
    return [(block.kind, name) for name in (block.label, *aliases)]


def _weakened(before: DocumentWithIds, after: DocumentWithIds, olds: list[Node], news: list[Node]) -> Iterator[str]:
    ids = {
        node: side.step_id(node.block.key, node.step.name)
        for side, nodes in ((before, olds), (after, news))
        for node in nodes
    }
    origins = pair_up(olds, news, lambda node: (ids[node], node.type), _name_and_type)
    successors = {olds[origin]: news[position] for position, origin in origins.items()}
    for old in (node for node in olds if node.type in _ASKING):
        if (new := successors.get(old)) is None:
            yield f"{_named(old)} is removed or disabled"
            continue
        step = _named(new)
        if added := [each for each in _conditions(new) if each not in _conditions(old)]:
            yield f"{step} now runs only if {shorten(' and '.join(added))}"
        if gained := [each for each in _approvers(new) if each not in _approvers(old)]:
            yield f"{first_few([shorten(each) for each in gained], 5)} may now decide {step}"
        if new.absorber and not old.absorber:
            yield f"the flow now goes on if {step} is refused"
        freed = (now for was, now in successors.items() if now.writes and old.precedes(was) and not new.precedes(now))
        if names := [node.step.name for node in freed]:
            yield f"{step} no longer comes before {first_few(names, 5)}"


def _named(node: Node) -> str:
    return f"the {_ASKING[node.type]} {'step' if node.step.name == node.type else node.step.name}"


def _name_and_type(node: Node) -> Hashable:
    return node.step.name, node.type


def _conditions(node: Node) -> list[str]:
    """What must hold for the step to run: its own condition, its containers', and the cases that lead to it."""
    found = []
    for each in node.lineage:
        if each.parent and each.parent.type == "choice":
            found += _case_conditions(each.parent.settings.get("cases"), each.step.flow)
        found.append(each.step.source.get("when", ""))
    return [text for condition in found if (text := " ".join(condition.split())) not in ("", "true")]


def _case_conditions(written: Json, flow: str) -> list[str]:
    """The first case that is true runs, so those before the flow's own must be false."""
    cases = [case for case in written if isinstance(case, dict)] if isinstance(written, list) else []
    own = [position for position, case in enumerate(cases) if case.get("flow") == flow]
    earlier = cases if flow == OTHERWISE or not own else cases[: own[-1]]
    found = [f"!({as_text(case.get('when', ''))})" for case in earlier if case.get("flow") != flow]
    return found if flow == OTHERWISE else [*found, " || ".join(as_text(cases[each].get("when", "")) for each in own)]


def _approvers(node: Node) -> list[str]:
    written = node.settings.get("approvers", [])
    return [as_text(each).strip() for each in (written if isinstance(written, list) else [written])]
