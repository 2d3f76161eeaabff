"""The forms of Ask, Approval and Wait, and what later steps know of them."""

import pytest

from builder.editor.assist.completion import complete
from builder.editor.assist.replay import Replay
from builder.editor.assist.scope import ArgumentsScope, Scope, StoredValues
from builder.editor.forms.inputs import Input
from builder.editor.forms.step_form import StepForm
from runtime.document.blocks import find_block
from runtime.engine.references import Viewpoint
from tests.support.documents import container, pipeline, schema, step, tool, transform

FORM = schema(
    "reason",
    reason={"type": "string", "enum": ["Late", "Lost"], "default": "Lost"},
    n={"type": "integer", "minimum": 1},
)


def posted(source, typed):
    """The form as a browser would post it after typing."""
    outline = source | {"name": "s"}
    shown = StepForm("tool:t", outline, outline)
    fields = {part.name: part.typed for part in shown.parts() if isinstance(part, Input)}
    fields |= {part.name: list(part.rows) for part in shown.parts() if hasattr(part, "rows")}
    return StepForm("tool:t", outline, outline, fields | {f"with.{name}": texts for name, texts in typed.items()})


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        (900, ("15", "minutes")),
        (90, ("90", "seconds")),
        ("{{ (args.n) * 3600 }}", ("{{ args.n }}", "hours")),
        ("{{ (args.a) + (args.b) * 60 }}", ("{{ (args.a) + (args.b) * 60 }}", "seconds")),
    ],
)
def test_a_duration_is_shown_in_its_largest_whole_unit_and_written_back_unchanged(stored, shown):
    form = posted(step("ask", message="?", expiresInSeconds=stored), {})
    field = form.settings.fields["expiresInSeconds"]
    assert (field.text, field.unit.text) == shown
    assert not form.changed


@pytest.mark.parametrize(
    ("amount", "unit", "outcome"),
    [
        ("1", "days", 86_400_000),
        ("1.1", "hours", 3_960_000),
        ("{{ args.a + 1 }}", "minutes", "{{ (args.a + 1) * 60000 }}"),
        ("31", "days", "Must be at most 30 days."),
        ("2 days", "seconds", "Write only a number, such as 2 or 1.5, and choose its unit beside it."),
    ],
)
def test_a_duration_is_stored_in_the_unit_of_its_key(amount, unit, outcome):
    field = posted(step("wait", ms=1000), {"ms": [amount], "ms-unit": [unit]}).settings.fields["ms"]
    assert (field.problems[0].message if field.problems else field.value) == outcome


def test_rows_change_only_what_they_show_of_a_form():
    source = step("ask", message="?", schema=FORM)
    assert not posted(source, {}).changed
    new = {"schema.2-.label": ["Größe in cm"], "schema.2-.kind": ["Date"], "schema.2-.required": ["on"]}
    typed = {"schema": ["0", "1", "2-"], "schema.0.choices": ["Late", "Broken, or bent"], "schema.1.label": ["Copies"]}
    assert posted(source, typed | new).outline["with"]["schema"] == schema(
        "reason",
        "groe_in_cm",
        reason={"type": "string", "enum": ["Late", "Broken, or bent"]},
        n={"type": "integer", "minimum": 1, "title": "Copies"},
        groe_in_cm={"type": "string", "format": "date", "title": "Größe in cm"},
    )
    assert "schema" not in posted(source, {"schema": []}).outline["with"]
    assert posted(source, {"schema.1.name": ["reason"]}).invalid
    assert posted(source, {"schema.0.choices": []}).invalid


def test_a_form_that_rows_cannot_show_stays_json():
    form = posted(step("ask", message="?", schema=schema(a={"type": "string", "enum": "{{ message }}"})), {})
    assert form.settings.fields["schema"].as_json
    assert not form.changed


def test_a_group_or_a_template_is_one_approver_and_usernames_are_split():
    typed = {"approvers": ["group:Sales, Europe", "ann, bo", "{{ steps.a.boss }}"]}
    written = posted(step("approval", title="a"), typed).outline["with"]["approvers"]
    assert written == ["group:Sales, Europe", "ann", "bo", "{{ steps.a.boss }}"]


def test_answers_and_the_notice_complete_before_any_test():
    notify = [
        step("log", "first", text=""),
        container("block", onProcess=[transform(1, "inner")]),
        transform(2, "later"),
    ]
    approval = container("approval", "boss", notify=notify)
    document = pipeline(tool("t", step("ask", "sure", schema=FORM), approval, transform(3, "last")))
    block = find_block(document, "tool:t")

    def offered(name, typed):
        at = block.step(name)
        scope = Scope(block, Viewpoint(at), Replay(None, block, at), StoredValues({}, [], "external"))
        return [option.label for option in complete("cel", typed, scope).options]

    assert offered("last", "steps.sure.") == offered("boss", "message.") == ["reason", "n"]
    assert (
        offered("first", "message.")
        == offered("inner", "message.")
        == ["url", "title", "details", "approvers", "expiresAt"]
    )
    assert offered("later", "message.") == []
    assert offered("last", "message.") == ["by", "at", "comment"]
    assert [option.label for option in complete("cel", "args.", ArgumentsScope(FORM)).options] == ["reason", "n"]
