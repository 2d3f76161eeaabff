"""How an operation's saved tests differ, test by test."""

from collections.abc import Iterator

from builder.differences.settings import WITHIN, SettingChange, setting_changes
from builder.ids.matching import pair_up
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten
from runtime.document.saved_tests import SavedTest

_LABEL = "Saved tests" + WITHIN


def saved_test_changes(before: list[JsonObject], after: list[JsonObject]) -> Iterator[SettingChange]:
    # Tests have no ids, so a renamed one is known by its content or by the time at which it was recorded.
    origins = pair_up(
        before,
        after,
        lambda test: test["name"],
        lambda test: compact_json({key: value for key, value in test.items() if key != "name"}),
        lambda test: test.get("now"),
    )
    for position, new in enumerate(after):
        if position not in origins:
            yield SettingChange(_LABEL + new["name"], None, _outline_of(new))
            continue
        for change in setting_changes(SavedTest, before[origins[position]], new):
            yield SettingChange(_LABEL + new["name"] + WITHIN + change.label, change.before, change.after)
    kept = set(origins.values())
    for position, old in enumerate(before):
        if position not in kept:
            yield SettingChange(_LABEL + old["name"], _outline_of(old), None)


def _outline_of(test: JsonObject) -> str:
    """One line, since a whole test is mostly what other systems once answered."""
    parts = [f"expects {shorten(compact_json(test['expect']), 120)}"] if test.get("expect") is not None else []
    for key, noun in (("assert", "assertion"), ("recorded", "recording")):
        if count := len(test.get(key, [])):
            parts.append(f"{count:,} {noun}{'s' * (count > 1)}")
    return ", ".join(parts) or "expects no error"
