"""Which operations become tools."""

from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.description import texts_at
from builder.importers.openapi.operations import Operation
from builder.importers.openapi.outcomes import Choices, Remark
from runtime.document import limits
from runtime.document.problems import shorten


def chosen_operations(
    operations: list[Operation], skipped: list[Remark], choices: Choices, deleted: set[str]
) -> list[Operation]:
    """Returns the operations that the user chose, and removes from `skipped` those that were not asked for."""
    if not choices.operations and not choices.tags:
        return [each for each in operations if each.key not in deleted]
    by_word = {word: each for each in operations for word in (each.name, each.key)}
    keys, skipped_keys = set(), {remark.operation for remark in skipped}
    for written in choices.operations:
        method, _, path = written.strip().partition(" ")
        word = f"{method.upper()} {path.strip()}" if path else method
        if word in by_word:
            keys.add(by_word[word].key)
        elif word in skipped_keys:
            keys.add(word)
        else:
            raise ImportRefused(f"The description has no operation {shorten(word, 120)}.")
    for tag in choices.tags:
        wanted = tag.strip().casefold()
        tagged = {each.key for each in operations if wanted in map(str.casefold, texts_at(each.written, "tags"))}
        if not tagged:
            raise ImportRefused(f"No operation has the tag {shorten(tag, 80)}.")
        keys |= tagged - deleted
    skipped[:] = [remark for remark in skipped if remark.operation in keys]
    return [operation for operation in operations if operation.key in keys]


def require_count(count: int, skipped: list[Remark], free: int) -> None:
    if not count:
        cause = f"{skipped[-1].operation}: {skipped[-1].reason}" if skipped else "Name the deleted tools to bring back."
        raise ImportRefused(f"No operation can be imported. {cause}")
    if count > free:
        room = f", and this one has room for {free} more" if free < limits.TOOLS else ""
        raise ImportRefused(
            f"That is {count:,} operations. The limit is {limits.TOOLS} tools in a pipeline{room}. Choose fewer."
        )
