import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.edits import EditRefused
from builder.edits.merge import merge
from builder.edits.tools import (
    ListedOperation,
    comeback_of,
    definition_of,
    delete_operation,
    delete_tool,
    reconnect,
    remove_disconnected,
    save_trigger,
)
from runtime.document.blocks import blocks_of
from runtime.document.kinds import disconnected_operation
from runtime.document.shape import require_shape, write_document
from tests.support.documents import pipeline, prompt, resource, schema, tool, transform

A = tool("a", transform("A"), description="The first.", inputSchema=schema(q="string"))
B = tool("b", transform("B"))
OTHER_KINDS = {"resources": [resource("a", "docs://a", transform("R"))], "prompts": [prompt("a", transform("P"))]}


def test_renaming_and_reordering_keep_each_tools_flows():
    swapped = save_trigger(
        pipeline(A, B), {}, [ListedOperation("b", {"name": "a"}), ListedOperation("a", {"name": "b"})]
    )
    assert swapped["tools"] == [B | {"name": "a"}, {"name": "b", "flows": A["flows"]}]
    assert "disconnected" not in swapped


def test_saving_with_no_change_changes_no_byte():
    document = pipeline({"flows": A["flows"], "name": "a"}, {"name": "bare"}, serverName="S")
    listed = [ListedOperation(each["name"], definition_of(each)) for each in document["tools"]]
    assert write_document(save_trigger(document, document["trigger"], listed)) == write_document(document)


def test_a_deleted_tool_is_disconnected_with_its_definition_and_can_come_back():
    deleted = delete_tool(pipeline(A), "a")
    assert deleted["disconnected"] == [{"label": "a", "tool": definition_of(A), "flows": A["flows"]}]
    assert [block.key for block in blocks_of(deleted)] == ["default", "disconnected:0"]
    restored = reconnect(deleted, "disconnected:0", "tool:a")
    assert (restored["tools"], restored["disconnected"]) == ([A], [])


def test_reconnecting_disconnects_the_flows_that_it_displaces():
    document = reconnect(delete_tool(pipeline(A, B), "a"), "disconnected:0", "tool:b")
    assert document["tools"] == [{"name": "b", "flows": A["flows"]}]
    assert document["disconnected"] == [{"label": "b", "tool": {"name": "b"}, "flows": B["flows"]}]


GUARDED = A | {"scopes": ["refunds"], "aliases": ["old", "older"]}


def with_a_successor(*successors):
    deleted = delete_tool(pipeline(GUARDED), "a")
    return deleted | {"tools": list(successors)}


@pytest.mark.parametrize("successor", [tool("a", transform("new"), aliases=["old"]), B | {"aliases": ["a", "old"]}])
def test_a_deleted_tool_whose_name_is_taken_comes_back_whole_under_another(successor):
    document = with_a_successor(successor)
    assert comeback_of(document, document["disconnected"][0]).name == "a_2"
    restored = reconnect(document, "disconnected:0", "tool:a_2")
    assert restored["tools"] == [successor, GUARDED | {"name": "a_2", "aliases": ["older"]}]
    require_shape(restored)


def test_a_deleted_tool_can_take_the_place_of_its_namesake_which_is_kept_as_a_block():
    successor = tool("a", transform("new"), description="The second.")
    restored = reconnect(with_a_successor(successor, B), "disconnected:0", "replace:tool:a")
    assert restored["tools"] == [GUARDED, B]
    assert restored["disconnected"] == [{"label": "a", "tool": definition_of(successor), "flows": successor["flows"]}]


def test_the_first_save_of_the_trigger_disconnects_the_main_flow():
    saved = save_trigger({"slug": "s", "trigger": None, "steps": [transform(1)]}, {}, [])
    assert "steps" not in saved
    assert saved["disconnected"] == [{"label": "main_flow", "flows": {"onProcess": [transform(1)], "onException": []}}]
    assert "disconnected" not in save_trigger({"slug": "s"}, {}, [])


@pytest.mark.parametrize("key", ["default", "tool:a", "disconnected:0"])
def test_only_a_disconnected_block_can_be_removed(key):
    with pytest.raises(EditRefused):
        remove_disconnected(pipeline(A), key)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9), st.integers(0, 9)), max_size=12))
def test_no_sequence_of_deleting_and_reconnecting_loses_a_step(edits):
    document = pipeline(A, B, default_route=[transform("D")]) | OTHER_KINDS
    for deleting, which, where in edits:
        keys, loose = [each.key for each in blocks_of(document) if each.is_operation], document.get("disconnected", [])
        if deleting and keys:
            document = delete_operation(document, keys[which % len(keys)])
        elif loose:
            own = filter(None, [disconnected_operation(loose[which % len(loose)])])
            targets = ["default", *(kind.key(source["name"]) for kind, source in own), *keys]
            document = reconnect(document, f"disconnected:{which % len(loose)}", targets[where % len(targets)])
        require_shape(document)
    values = [step.source["with"]["value"] for block in blocks_of(document) for step in block.steps]
    assert sorted(values) == ["A", "B", "D", "P", "R"]


@pytest.mark.parametrize("kind", ["resource", "prompt"])
def test_a_deleted_resource_or_prompt_comes_back_as_what_it_was_beside_a_tool_of_its_name(kind):
    document = pipeline(A, default_route=[transform("D")]) | OTHER_KINDS
    deleted = delete_operation(document, f"{kind}:a")
    assert f"{kind}s" not in deleted
    assert deleted["tools"] == [A]
    assert deleted["disconnected"][0][kind] == definition_of(document[f"{kind}s"][0])
    assert reconnect(deleted, "disconnected:0", f"{kind}:a") == document | {"disconnected": []}


def test_the_first_resource_and_prompt_are_written_after_the_tools():
    listed = [
        ListedOperation(None, {"name": "p"}, kind="prompt"),
        ListedOperation(None, {"name": "r"}, kind="resource"),
    ]
    saved = save_trigger({"slug": "s"}, {}, listed)
    assert list(saved) == ["slug", "trigger", "tools", "resources", "prompts", "defaultRoute"]


def test_a_merge_keeps_both_sides_changes_and_reports_a_clash():
    base = {"mine": 0, "theirs": 0, "both": 0, "gone": 0, "with": {"a": 0, "b": 0}}
    mine = base | {"mine": 1, "both": 1, "with": {"a": 1, "b": 0}}
    theirs = {"mine": 0, "theirs": 2, "both": 2, "with": {"a": 0, "b": 2}}
    merged, conflicts = merge(base, mine, theirs)
    assert merged == {"mine": 1, "theirs": 2, "both": 1, "with": {"a": 1, "b": 2}}
    assert conflicts == [("both",)]
