import json

import pytest

from builder.edits import EditRefused
from builder.edits.clipboard import copy_step, duplicate_step, move_to_block, paste_steps, read_clipping
from runtime.document.blocks import find_block
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import problems_of

BOX = container(
    "block",
    "box",
    onProcess=[
        transform("{{ workflow.step(0).value }}", "a"),
        transform("{{ [steps.a, workflow.step(2).value, steps.first] }}", "b"),
        step("script", "c", code="steps['b']"),
    ],
)
DOCUMENT = pipeline(tool("t", transform(1, "first"), BOX, transform("{{ workflow.step(3) }}", "last")), tool("empty"))


def settings(document, key="tool:t"):
    return {each.name: next(iter(each.source["with"].values()), None) for each in find_block(document, key).steps}


def test_a_duplicate_reads_its_own_steps_and_the_same_ones_outside():
    doubled = duplicate_step(DOCUMENT, "tool:t", "box")
    assert settings(doubled) == settings(DOCUMENT) | {
        "box_2": None,
        "a_2": "{{ workflow.step(0).value }}",
        "b_2": "{{ [steps.a_2, workflow.step(6).value, steps.first] }}",
        "c_2": "steps['b_2']",
    }
    assert "box_3" in settings(duplicate_step(doubled, "tool:t", "box_2"))


def test_a_paste_before_the_original_renumbers_both():
    pasted = settings(paste_steps(DOCUMENT, "tool:t", "onProcess", 1, copy_step(DOCUMENT, "tool:t", "box")))
    assert "workflow.step(2)" in pasted["b_2"]
    assert "workflow.step(6)" in pasted["b"]
    assert pasted["last"] == "{{ workflow.step(7) }}"


def test_a_reference_to_a_step_left_behind_becomes_an_error_instead_of_reading_another():
    moved = move_to_block(DOCUMENT, "tool:t", "box", "tool:empty", "onProcess", 0)
    assert settings(moved, "tool:empty")["a"] == "{{ steps.first.value }}"
    assert "workflow.step(1)" in settings(moved, "tool:empty")["b"]
    assert {problem.message.split(" in this")[0] for problem in problems_of(moved)} == {
        "There is no step named first",
        "There is no step named b",
    }


@pytest.mark.parametrize("written", [step("log"), [step("log")], {"steps": [step("log")]}])
def test_a_step_is_pasted_however_it_is_wrapped(written):
    text = "\ufeff \r\n" + json.dumps(written, indent=2).replace("\n", "\r\n")
    assert list(settings(paste_steps(DOCUMENT, "default", "onProcess", 0, read_clipping(text)), "default")) == ["log"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("Dear Sam,", "holds no steps"),
        ('{"type": "log",\n}', "line 2, column 1"),
        ([], "empty"),
        (DOCUMENT, "whole pipeline"),
        ([step("log"), 5], "steps[1]:"),
        (step("log") | {"wen": "true"}, "steps[0].wen:"),
        (step("log", txt="hello"), "steps[0].with.txt:"),
        (container("block", onProcess=[step("htp")]), "steps[0].flows.onProcess[0].type: There is no step type htp"),
        ([step("log", "a"), step("wait", "a")], "steps[1].name:"),
        ({"steps": [step("log")], "numbers": {"x": "a"}}, "numbers.x:"),
    ],
)
def test_a_paste_with_errors_names_the_cause(written, cause):
    with pytest.raises(EditRefused) as refusal:
        read_clipping(written if isinstance(written, str) else json.dumps(written))
    assert cause in str(refusal.value)
