"""A difference, or what a document serves, in one line."""

from collections import Counter
from collections.abc import Iterable

from builder.differences.parts import PartChange
from builder.differences.settings import WITHIN
from runtime.document.jsontext import JsonObject
from runtime.document.kinds import KINDS, operations_of
from runtime.document.problems import first_few, shorten

_MOST_NAMED = 3


def summary_of(changes: list[PartChange]) -> str:
    phrases = [_phrase_for(change) for change in changes[:_MOST_NAMED]]
    if more := len(changes) - len(phrases):
        phrases.append(f"and {more:,} more")
    line = "; ".join(phrases) or "no changes"
    return line[0].upper() + line[1:]


def operations_in_words(document: JsonObject) -> str:
    return counted_kinds(kind.name for kind, _ in operations_of(document))


def counted_kinds(kinds: Iterable[str]) -> str:
    """Such as `2 tools, 1 prompt`."""
    counts = Counter(kinds) or {"tool": 0}
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())


def _phrase_for(change: PartChange) -> str:
    how = change.how
    if change.kind == "trigger" and how == ["changed"]:
        switched = [setting for setting in change.settings if {setting.before, setting.after} == {"On", "Off"}]
        phrases = [f"turned {setting.label} {str(setting.after).lower()}" for setting in switched]
        others = [setting.label for setting in change.settings if setting not in switched]
        return ", ".join(phrases + ([f"changed {_listed(others)}"] if others else []))
    subject = _subject_of(change)
    if change.former_name and change.kind != "disconnected":
        noun = f"{change.kind} " if change.kind in ("resource", "prompt") else ""
        return f"renamed {noun}{change.former_name} to {change.name}{' and changed it' if 'changed' in how else ''}"
    if "changed" in how and change.kind != "disconnected":
        # Only the form's own label: what follows it is the user's text, of any length.
        labels = dict.fromkeys(setting.label.split(WITHIN)[0].removesuffix(" (order)") for setting in change.settings)
        steps = [f"step {step.name} {' and '.join(step.how)}" for step in change.steps]
        return f"changed {subject} ({_listed([*labels, *(steps if len(steps) < 3 else [f'{len(steps):,} steps'])])})"
    return f"{'reformatted' if how == ['rewritten'] else how[0]} {subject}"


def _subject_of(change: PartChange) -> str:
    if change.kind in (*KINDS, "subflow"):
        return f"{change.kind} {shorten(change.name, 60)}"
    subjects = {"default": "the default route's steps", "main": "the main flow", "disconnected": "a disconnected block"}
    return subjects.get(change.kind, f"the {change.kind}")


def _listed(words: list[str]) -> str:
    return first_few(words, _MOST_NAMED)
