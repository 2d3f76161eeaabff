import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.edits import EditRefused
from builder.edits.lookup import flows_of
from builder.edits.steps import BranchInUse, add_step, move_step, remove_step, update_step
from runtime.document.blocks import find_block, lane_key
from runtime.document.shape import require_shape
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import call, text_of

BLOCK = "tool:t"
CONTAINERS = ["block", "choice", "forEach", "loop", "parallel", "retry"]


def block_of(document):
    return find_block(document, BLOCK)


def lanes_by_step(document):
    return {placed.name: placed.lane for placed in block_of(document).steps}


def choice(*branches, **flows):
    return container("choice", "c", {"cases": [{"when": "true", "flow": flow} for flow in branches]}, **flows)


def with_branches(document, origins, **keys):
    """Renames the branches of the Parallel `p`. `origins` has the former name of each."""
    return update_step(document, BLOCK, "p", container("parallel", "p", **{new: [] for new in origins}) | keys, origins)


TWO_CASES = pipeline(tool("t", choice("x", "y", x=[transform(1, "a")], y=[transform("{{ workflow.step(2) }}", "b")])))


def test_a_container_cannot_be_moved_into_itself():
    document = pipeline(tool("t", container("block", "outer", onProcess=[container("retry", "inner")])))
    for lane in ("outer.onException", "inner.attempt"):
        with pytest.raises(EditRefused, match="inside itself"):
            move_step(document, BLOCK, "outer", lane, 0)


@pytest.mark.parametrize("lane", ["c.z", "a.each", "gone.each"])
def test_a_lane_that_does_not_exist_takes_no_step(lane):
    with pytest.raises(EditRefused):
        add_step(TWO_CASES, BLOCK, lane, 0, "log")


def test_cases_that_swap_names_keep_their_steps():
    swapped = update_step(TWO_CASES, BLOCK, "c", choice("y", "x"), {"y": "x", "x": "y"})
    assert lanes_by_step(swapped) == {"c": "onProcess", "a": "c.y", "b": "c.x"}


def test_reordering_cases_renumbers_the_references_to_their_steps():
    reordered = block_of(update_step(TWO_CASES, BLOCK, "c", choice("y", "x"), {"x": "x", "y": "y"})).step("b")
    assert (reordered.number, reordered.source["with"]["value"]) == (1, "{{ workflow.step(1) }}")


@pytest.mark.parametrize("origins", [{"y": "y"}, {"y": "x"}])
def test_a_branch_with_steps_is_neither_dropped_nor_overwritten(origins):
    with pytest.raises(BranchInUse):
        update_step(TWO_CASES, BLOCK, "c", choice("y"), origins)


def test_an_emptied_branch_can_be_removed():
    document = update_step(remove_step(TWO_CASES, BLOCK, "a"), BLOCK, "c", choice("y"), {"y": "y"})
    assert list(block_of(document).step("c").source["flows"]) == ["y", "otherwise"]


BRANCHES = container("parallel", "p", a=[transform("A")], b=[transform("B")])
READERS = [
    transform("{{ steps.p.a }}"),
    transform("{{ steps.?p.?a.orValue('') }}"),
    transform("""{{ steps['p']["a"] }}"""),
    transform("{{ workflow.step(0).a }}"),
    transform("{{ message.a }}"),
    transform("{{ message[?'a'].orValue('') }}"),
    step("script", code="steps['p']['a']"),
    step("script", code='steps.get("p").get("a")'),
    step("script", code="message['a']"),
]


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("origins", [{"b": "a", "a": "b"}, {'it\'s "in" a.b': "a", "b": "b"}])
def test_a_renamed_branch_of_a_parallel_is_still_the_one_that_is_read(reader, origins):
    assert text_of(call(with_branches(pipeline(tool("t", BRANCHES, reader)), origins))[0]) == "A"


def test_renaming_a_branch_leaves_other_keys_of_that_name_alone():
    bystanders = [
        transform("steps.p.a {{ 'steps.p.a' + args.message.a + steps.p.ab + steps.p.b.a + steps.pp.a }}", "x"),
        transform("{{ message.a + workflow.step(1).a }}", "y"),
    ]
    renamed = with_branches(pipeline(tool("t", BRANCHES, *bystanders)), {"new": "a", "b": "b"})
    assert block_of(renamed).flow("onProcess")[1:] == bystanders


def test_a_renamed_branch_stays_masked():
    renamed = with_branches(pipeline(tool("t", BRANCHES)), {"new": "a", "b": "b"}, sensitive=["a.token", "b.a", "ab"])
    assert block_of(renamed).step("p").source["sensitive"] == ["new.token", "b.a", "ab"]


def reading(placed):
    return f"{{{{ workflow.step({placed.number}) }}}} {{{{ steps.{placed.name} }}}}"


def outline(document):
    """Each lane's steps, by name."""
    block = block_of(document)
    inner = [lane_key(placed, flow) for placed in block.steps for flow in flows_of(placed.source)]
    return {lane: [source["name"] for source in block.flow(lane)] for lane in (*block.lanes, *inner)}


def names_inside(lanes, name):
    return {name}.union(
        *(names_inside(lanes, inner) for lane in lanes if lane.startswith(f"{name}.") for inner in lanes[lane])
    )


@given(st.data())
def test_nested_edits_change_only_what_they_aim_at_and_references_follow(data):
    # Each Transform reads itself, by number and by name.
    readers = [transform(f"{{{{ workflow.step({n}) }}}} {{{{ steps.s{n} }}}}", f"s{n}") for n in (1, 2, 3)]
    document = pipeline(tool("t", container("parallel", "p", a=readers[:1], b=readers[1:2]), readers[2]))
    for serial in range(data.draw(st.integers(1, 12))):
        before, untouched, expected = document, copy.deepcopy(document), outline(document)
        names = list(lanes_by_step(document))
        edit = data.draw(st.sampled_from(["add", "move", "move", "rename", "remove"] if names else ["add"]))
        lane = data.draw(st.sampled_from(list(expected)))
        position = data.draw(st.integers(0, len(expected[lane])))
        target = block_of(document).step(data.draw(st.sampled_from(names))) if names else None

        if edit == "add":
            document = add_step(document, BLOCK, lane, position, data.draw(st.sampled_from(CONTAINERS)))
            [added] = [placed for placed in block_of(document).steps if placed.name not in names]
            expected[lane].insert(position, added.name)
            expected |= {lane_key(added, flow): [] for flow in added.source["flows"]}
        elif edit == "move" and lane.partition(".")[0] in names_inside(expected, target.name):
            with pytest.raises(EditRefused):
                move_step(document, BLOCK, target.name, lane, position)
        elif edit == "move":
            document = move_step(document, BLOCK, target.name, lane, position)
            expected[target.lane].remove(target.name)
            expected[lane].insert(position, target.name)
        elif edit == "rename":
            new = f"renamed{serial}"
            document = update_step(document, BLOCK, target.name, target.source | {"name": new})
            expected[target.lane][target.position] = new
            expected = {
                f"{new}.{key.partition('.')[2]}" if key.startswith(f"{target.name}.") else key: members
                for key, members in expected.items()
            }
        else:
            document, gone = remove_step(document, BLOCK, target.name), names_inside(expected, target.name)
            expected[target.lane].remove(target.name)
            expected = {key: members for key, members in expected.items() if key.partition(".")[0] not in gone}

        require_shape(document)
        assert before == untouched
        assert outline(document) == expected
        for placed in block_of(document).steps:
            assert placed.source["type"] != "transform" or placed.source["with"]["value"] == reading(placed)
