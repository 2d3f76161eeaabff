"""Edits keep ids exactly, and a file's tools and steps are matched by name."""

import json
import random
from itertools import count

import pytest

from builder.differences.access import loosenings
from builder.differences.contracts.operations import broken_operations
from builder.differences.parts import difference
from builder.edits import EditRefused, clipboard, steps, subflows, tools
from builder.edits.lookup import flows_of
from builder.edits.tools import ListedOperation, definition_of
from builder.ids.documents import ID_KEY, DocumentWithIds
from builder.ids.matching import match_document
from runtime.document.blocks import blocks_of, lane_key
from runtime.document.jsontext import compact_json, load_json
from runtime.document.kinds import KINDS, disconnected_operation, operations_of
from runtime.document.shape import require_shape
from tests.support.documents import container, pipeline, prompt, resource, step, tool, transform
from tests.support.ids import as_files


def listed(document, **renames):
    return [
        ListedOperation(
            each["name"], definition_of(each) | {"name": renames.get(each["name"], each["name"])}, kind=kind.name
        )
        for kind, each in operations_of(document)
    ]


class Editor:
    """Makes random edits. Names repeat and settings are equal, so only its `note` tells one step from another."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()

    def operation(self, plain):
        choose, blocks = self.random.choice, list(blocks_of(plain))
        target, name = choose(blocks), f"n{self.random.randrange(4)}"
        inner = (lane_key(each, flow) for each in target.steps for flow in flows_of(each.source))
        lane = choose([*target.lanes, *inner])
        gap = (target.key, lane, self.random.randint(0, len(target.flow(lane))))
        options = [
            lambda draft: steps.add_step(draft, *gap, choose(["log", "choice", "retry"])),
            subflows.add_subflow,
        ]
        if placed := [(block.key, each) for block in blocks for each in block.steps]:
            key, chosen = choose(placed)
            at, outline = (key, chosen.name), {key: value for key, value in chosen.source.items() if key != "flows"}
            options += 2 * [
                lambda draft: clipboard.move_to_block(draft, *at, *gap),
                lambda draft: steps.update_step(draft, *at, outline | {"name": name}),
            ]
            options += [
                lambda draft: clipboard.paste_steps(draft, *gap, clipboard.copy_step(plain, *at)),
                lambda draft: clipboard.duplicate_step(draft, *at),
                lambda draft: steps.set_disabled(draft, *at, True),
                lambda draft: steps.remove_step(draft, *at),
            ]
        if plain["trigger"] is None:
            return choose([*options, lambda draft: tools.save_trigger(draft, {}, [])])
        names = list(dict.fromkeys(each["name"] for _, each in operations_of(plain)))
        shuffled = dict(zip(names, self.random.sample([*names, f"t{next(self.numbers)}"], len(names)), strict=True))
        kind, own = choose([("tool", {}), ("resource", {"uri": "docs://a"}), ("prompt", {})])
        added = ListedOperation(None, {"name": f"t{next(self.numbers)}"} | own, kind=kind)
        options.append(lambda draft: tools.save_trigger(draft, {}, [added, *listed(plain, **shuffled)]))
        if target.is_operation:
            options += 3 * [lambda draft: tools.delete_operation(draft, target.key)]
        elif target.kind == "subflow":
            options += 3 * [lambda draft: subflows.rename_subflow(draft, target.label, name)]
        elif target.kind == "disconnected":
            owner = disconnected_operation(target.source)
            own = owner[0].key(owner[1]["name"]) if owner else "tool:none"
            options += 6 * [lambda draft: tools.reconnect(draft, target.key, choose([own, own, choose(blocks).key]))]
            options.append(lambda draft: tools.remove_disconnected(draft, target.key))
        return choose(options)

    def label_new_things(self, marked):
        """Gives each step and tool without an id a label of its own, as part of the same edit."""
        marked = json.loads(json.dumps(marked))
        for block in blocks_of(marked):
            if block.is_operation and ID_KEY not in block.source:
                block.source["title"] = f"tool {next(self.numbers)}"
            for each in block.steps:
                if ID_KEY not in each.source:
                    each.source["note"] = f"step {next(self.numbers)}"
        return marked


def step_ids(draft):
    return [
        (each.source["note"], draft.ids[block.key]["steps"][each.name])
        for block in blocks_of(draft.document)
        for each in block.steps
    ]


@pytest.mark.parametrize("seed", range(30))
def test_random_edits_keep_ids_exact_and_unique(seed):
    editor = Editor(seed)
    inner = [step("log", None, {"note": "a"}), step("log", None, {"note": "b"})]
    box = container("block", "box", onProcess=inner) | {"note": "c"}
    start = pipeline(tool("t", box, title="t"), tool("u", step("log", None, {"note": "d"}), title="u"))
    start["resources"] = [resource("t", "docs://t", step("log", None, {"note": "e"})) | {"title": "r"}]
    start["prompts"] = [prompt("t", step("log", None, {"note": "f"})) | {"title": "p"}]
    draft = match_document(start if seed % 3 else {"slug": "s", "trigger": None, "steps": [box]})
    known = dict(step_ids(draft))
    for turn in range(40):
        operation, text = editor.operation(draft.document), json.dumps([draft.document, draft.ids])
        state = editor.random.getstate()
        try:
            plain = operation(draft.document)
        except EditRefused:
            continue
        editor.random.setstate(state)
        assert json.dumps(draft.edit(operation).document) == json.dumps(plain), "Ids changed what the edit does."
        editor.random.setstate(state)
        edited = draft.edit(lambda marked: editor.label_new_things(operation(marked)))  # noqa: B023
        assert json.dumps([draft.document, draft.ids]) == text
        require_shape(edited.document)

        # An edit adds or removes, never both. So one that keeps the number of steps must keep every id.
        before, after = ({step_id for _, step_id in step_ids(side)} for side in (draft, edited))
        assert before <= after or (after < before and len(step_ids(edited)) < len(step_ids(draft)))
        for note, step_id in step_ids(edited):
            assert known.setdefault(note, step_id) == step_id
        assert len(set(known.values())) == len(known)
        every = [each for block in edited.ids.values() for each in (block["id"], *block["steps"].values())]
        assert len(set(every)) == len(every) == len(list(blocks_of(edited.document))) + len(step_ids(edited))
        for kind in (*KINDS, "subflow"):
            before, after = (
                {side.block_id(block.key): block for block in blocks_of(side.document) if block.kind == kind}
                for side in (draft, edited)
            )
            assert before.keys() <= after.keys() or len(before) - 1 == len(after) == len(before.keys() & after.keys())
            for kept in before.keys() & after.keys():
                assert after[kept].source.get("title") == before[kept].source.get("title")
        # Every other turn starts from what is stored, as another process would.
        draft = edited if turn % 2 else DocumentWithIds(*json.loads(json.dumps([edited.document, edited.ids])))


def test_a_deleted_tool_is_the_same_tool_when_it_is_reconnected():
    start = match_document(pipeline(tool("t", transform(1)), tool("u", transform(1))))
    draft = start.edit(lambda draft: tools.delete_tool(tools.delete_tool(draft, "t"), "u"))
    draft = draft.edit(lambda draft: tools.reconnect(draft, "disconnected:0", "tool:t"))
    draft = draft.edit(lambda draft: tools.reconnect(draft, "disconnected:0", "tool:u"))
    assert draft.ids == start.ids


def test_a_tool_that_is_renamed_reworded_and_given_another_flow_is_renamed():
    live = match_document(pipeline(tool("find", transform(1, "a"), description="Finds.", scopes=["read"])))
    reworded = ListedOperation("find", {"name": "search", "description": "Searches the shop."})
    draft = live.edit(lambda draft: tools.save_trigger(draft, {}, [reworded]))
    draft = draft.edit(lambda draft: steps.remove_step(draft, "tool:search", "a"))
    draft = draft.edit(lambda draft: steps.add_step(draft, "tool:search", "onProcess", 0, "log"))
    assert [(each.former_name, each.name, each.how) for each in difference(live, draft)] == [
        ("find", "search", ["renamed", "changed"])
    ]
    [broken] = broken_operations(live, draft)
    assert (broken.new_name, [each.kind for each in broken.breaks]) == ("search", ["tool_renamed"])
    assert loosenings(live, draft) == ["The tool search no longer needs the scope read."]


def test_a_new_tool_that_looks_like_a_deleted_one_is_not_a_rename():
    live = match_document(pipeline(tool("old", transform(1, "a"), description="Finds.")))
    lookalike = ListedOperation(None, {"name": "new", "description": "Finds."}, live.document["tools"][0]["flows"])
    draft = live.edit(lambda draft: tools.save_trigger(draft, {}, [lookalike]))
    assert [each.kind for each in broken_operations(live, draft)[0].breaks] == ["tool_removed"]
    assert loosenings(live, draft) == ["The tool new becomes callable, with no scope."]


def test_a_files_tool_that_only_its_description_identifies_is_renamed_but_not_trusted():
    old, new = (tool(name, step("http", "http", url=name), description="Finds.") for name in ("old", "new"))
    before, after = as_files(pipeline(old), pipeline(new))
    # The doubt outlasts later edits and later files.
    after = after.edit(lambda draft: steps.add_step(draft, "tool:new", "onProcess", 0, "log"))
    after = match_document(after.document, after)
    assert broken_operations(before, after)[0].new_name == "new"
    assert loosenings(before, after) == ["The tool new becomes callable, with no scope."]
    assert after.step_id("tool:new", "http") != before.step_id("tool:old", "http")


def test_a_long_number_in_a_document_survives_an_edit_and_a_comparison():
    digits = "0.12345678901234567890123"
    text = compact_json(pipeline(tool("t", transform("N")), tool("u", transform("N")))).replace('"N"', digits)
    live, same = as_files(load_json(text), load_json(text))
    draft = same.edit(lambda draft: steps.add_step(draft, "tool:t", "onProcess", 0, "log"))
    assert compact_json(draft.document).count(digits) == 2
    assert [(each.name, [step.name for step in each.steps]) for each in difference(live, draft)] == [("t", ["log"])]


def test_a_files_resource_is_known_by_its_uri_and_never_as_another_kind():
    old = pipeline(tool("old", transform(1, "a"))) | {"resources": [resource("old", "docs://a", transform(1, "a"))]}
    new = pipeline() | {"resources": [resource("new", "docs://a", step("log"))]}
    new["prompts"] = [prompt("old", transform(1, "a"))]
    before, after = as_files(old, new)
    assert before.renamed_tools(after, "resource", only_certain=True) == {"old": "new"}
    assert after.block_id("prompt:old") not in (before.block_id("tool:old"), before.block_id("resource:old"))
