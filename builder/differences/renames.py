"""Which of a difference's renamed tools are sure enough to be the same tool that access may be judged by them."""

import re
from collections import Counter
from collections.abc import Iterator

from builder.differences.parts import Version, difference
from runtime.document.jsontext import Json, JsonObject


def sure_renames(before: JsonObject, after: JsonObject) -> dict[str, str]:
    """Former names by new ones. The difference pairs tools on a description alone, which a new tool can inherit."""
    descriptions = Counter(tool.get("description") for tool in before.get("tools", []))
    return {
        new.name: old.name
        for change in difference(before, after)
        if change.kind == "tool" and change.former_name and (old := change.before) and (new := change.after)
        if old.source.get("flows") == new.source.get("flows")
        or (descriptions[old.source.get("description")] == 1 and _is_an_edit(old, new))
    }


def _is_an_edit(old: Version, new: Version) -> bool:
    """It runs no step that it did not, and most of the words in its steps' settings were there before."""
    was, now = _words_by_step(old), _words_by_step(new)
    if now.keys() - was.keys():
        return False
    kept = sum(len(words & was[step]) for step, words in now.items())
    added = sum(len(words - was[step]) for step, words in now.items())
    return not added or kept > added


def _words_by_step(version: Version) -> dict[tuple[str, str], set[str]]:
    return {
        (step.name, step.source["type"]): set(_words_in(step.source.get("with", {})))
        for step in (version.block.steps if version.block else [])
        if not step.source.get("disabled")
    }


def _words_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _words_in(member)
    else:
        yield from re.findall(r"\w+", str(value))
