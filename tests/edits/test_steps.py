import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.edits import EditRefused
from builder.edits.steps import add_step, move_step, remove_step, update_step
from runtime.document.blocks import find_block
from runtime.document.shape import require_shape
from tests.support.documents import pipeline, tool, transform
from tests.support.engine import problems_of

BLOCK = "tool:t"


def steps_of(document, key=BLOCK):
    return find_block(document, key).steps


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{{ steps.old.a + steps.?old.orValue(1) }}", "{{ steps.new.a + steps.?new.orValue(1) }}"),
        (
            "{{ steps['old'] }} {{ 'old' in steps }}",
            "{{ steps['new'] }} {{ 'old' in steps }}".replace("'old'", "'new'"),
        ),
        ("steps.old {{ 'steps.old' + args.steps.old + steps.older }}", None),
        ("{{ steps.old }} {{ steps.old", "{{ steps.new }} {{ steps.old"),
    ],
)
def test_a_rename_rewrites_references_and_nothing_else(before, after):
    reader = transform({"k": [before]}, when="has(steps.old)")
    document = pipeline(tool("t", transform(1, "old"), reader), tool("other", transform(1, "old"), reader))
    renamed = update_step(document, BLOCK, "old", transform(1, "new"))
    source = steps_of(renamed)[1].source
    assert (source["with"]["value"], source["when"]) == ({"k": [after or before]}, "has(steps.new)")
    assert renamed["tools"][1] == document["tools"][1]


def test_a_rename_to_a_name_in_use_is_refused():
    with pytest.raises(EditRefused, match="already named b"):
        update_step(pipeline(tool("t", transform(1, "a"), transform(1, "b"))), BLOCK, "a", transform(1, "b"))


def test_a_reference_to_a_removed_step_becomes_an_error_instead_of_reading_its_successor():
    document = pipeline(tool("t", transform(1, "a"), transform(2), transform("{{ workflow.step(0) }}")))
    [problem] = problems_of(remove_step(document, BLOCK, "a"))
    assert "no step named a" in problem.message


def test_a_generated_name_stays_with_its_step():
    document = add_step(pipeline(tool("t", transform("mine"))), BLOCK, "onProcess", 0, "transform")
    assert find_block(document, BLOCK).step("transform").source["with"] == {"value": "mine"}


@pytest.mark.parametrize(("document", "key"), [({"slug": "a"}, "main"), (pipeline(), "default")])
def test_a_lane_that_was_left_out_takes_a_step(document, key):
    assert [step.name for step in steps_of(add_step(document, key, "onProcess", 0, "log"), key)] == ["log"]


lanes, places = st.sampled_from(["onProcess", "onException"]), st.integers(0, 5)


@given(st.lists(st.tuples(st.sampled_from(["add", "move", "rename"]), places, lanes, places), max_size=8))
def test_references_follow_their_steps_through_any_edits(edits):
    def reading(number, name):
        return f"{{{{ workflow.step({number}) }}}} {{{{ steps.{name} }}}}"

    # Each step reads itself, by number and by name.
    document = pipeline(tool("t", *(transform(reading(n, f"s{n}"), f"s{n}", note="mine") for n in range(4))))
    for serial, (edit, which, lane, position) in enumerate(edits):
        before, untouched = document, copy.deepcopy(document)
        target = steps_of(document)[which % 4]
        if edit == "add":
            document = add_step(document, BLOCK, lane, position, "log")
        elif edit == "move":
            document = move_step(document, BLOCK, target.name, lane, position)
        else:
            document = update_step(document, BLOCK, target.name, target.source | {"name": f"renamed{serial}"})
        require_shape(document)
        assert before == untouched
    mine = [step for step in steps_of(document) if step.source.get("note")]
    assert len(mine) == 4
    assert [step.source["with"]["value"] for step in mine] == [reading(step.number, step.name) for step in mine]
