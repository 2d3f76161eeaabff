"""Any run of edits, stored as the editor stores it."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builder.edits import EditRefused, clipboard, contents, steps, tools
from builder.edits.lookup import flows_of
from builder.edits.splices import Splice
from runtime.document import limits
from runtime.document.blocks import blocks_of, find_block, lane_key
from runtime.document.problems import InvalidDocument
from runtime.document.shape import require_shape, rewrite_document, write_document
from runtime.expressions.templates import TemplateCompiler
from tests.support.documents import container, pipeline, prompt, resource, step, tool, transform


def reader(name, number):
    """Reads one step by its name and by its number, so the two must go on agreeing."""
    return transform(f"{{{{ [steps.{name}, workflow.step({number})] }}}}")


BOX = container("block", "box", onProcess=[transform('é\n  ],\n    {"', "inner"), reader("inner", 2), reader("a", 0)])
START = pipeline(tool("t", transform(1, "a"), BOX, reader("box", 1)), tool("u", transform(2, "a"), reader("a", 0)))
START["resources"] = [resource("t", "docs://{id}", transform(3, "a"), reader("a", 0))]
START["prompts"] = [prompt("t", transform(4, "a"), reader("a", 0), transform("Hello"))]
BRACES = st.lists(st.sampled_from(["{", "{{", "}}", "'", " ", "é\n", "{{ '{{' }}", "{{ args.id }}"])).map("".join)


def random_edit(draw, document):
    def one_of(choices):
        return draw(st.sampled_from(list(choices)))

    blocks = list(blocks_of(document))
    target = one_of(blocks)
    lane = one_of([*target.lanes, *(lane_key(each, flow) for each in target.steps for flow in flows_of(each.source))])
    gap = (target.key, lane, draw(st.integers(0, len(target.flow(lane)))))
    placed = [(block.key, each.name) for block in blocks for each in block.steps]
    kind = one_of(
        ["add", "move", "paste", "duplicate", "remove", "disable", "delete", "content"] if placed else ["add"]
    )
    if kind == "add":
        return steps.add_step(document, *gap, one_of(["log", "choice", "retry"]))
    if kind == "delete":
        return tools.delete_operation(document, target.key)
    if kind == "content":
        return contents.set_content(document, "resource:t", draw(BRACES))
    chosen = one_of(placed)
    if kind == "move":
        return clipboard.move_to_block(document, *chosen, *gap)
    if kind == "paste":
        text = json.dumps(clipboard.copy_step(document, *chosen))
        return clipboard.paste_steps(document, *gap, clipboard.read_clipping(text))
    if kind == "disable":
        return steps.set_disabled(document, *chosen, draw(st.booleans()))
    return (clipboard.duplicate_step if kind == "duplicate" else steps.remove_step)(document, *chosen)


@given(st.data())
def test_edits_keep_references_and_undoing_them_all_gives_the_start(data):
    document, texts, splices = START, [write_document(START)], []
    for _ in range(data.draw(st.integers(1, 8))):
        try:
            edited = random_edit(data.draw, document)
        except EditRefused:
            continue
        assert write_document(document) == texts[-1], "The edit changed the document that it was given."
        require_shape(edited)
        texts.append(rewrite_document(edited, document, texts[-1]))
        assert texts[-1] == write_document(edited)
        splices.append(Splice.between(*texts[-2:]).pack())
        document = edited
        for block in blocks_of(document):
            written = json.dumps([block.flow(lane) for lane in block.lanes])
            for name, number in re.findall(r"steps\.(\w+), workflow\.step\((\d+)\)", written):
                assert block.steps[int(number)].name == name

    text = texts[-1]
    for packed in reversed(splices):
        text = Splice.unpack(packed).revert(text)
    assert text == texts[0]
    for packed in splices:
        text = Splice.unpack(packed).apply(text)
    assert text == texts[-1]


@given(BRACES)
def test_a_resources_text_is_read_back_and_rendered_as_it_was_typed(text):
    for content in (text, contents.StoredFile(text or "a", "AAAA")):
        block = find_block(contents.set_content(START, "resource:t", content), "resource:t")
        assert contents.content_of(block) == content
        rendered = TemplateCompiler().value(block.steps[-1].source["with"]["value"], ())({})
        assert rendered == (text if content is text else {"filename": content.name, "data": "AAAA"})


@given(st.text("ab\x00é"), st.text("ab\x00é"))
def test_a_splice_turns_either_text_into_the_other(before, after):
    splice = Splice.unpack(Splice.between(before, after).pack())
    assert (splice.apply(before), splice.revert(after)) == (after, before)


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        (tool("v", aliases=["t"]), "already names the tool t"),
        (START["tools"][0], "already named t"),
        (tool("v", {"type": "log", "wen": ""}), r"tools\[2\].flows.onProcess\[0\].wen"),
        (tool("v", *[step("log")] * (limits.STEPS - 1)), "steps; the limit"),
        (tool("v", description="x" * (limits.DOCUMENT_BYTES - 400)), "larger than 5 MB"),
        (None, r"tools\[2\]"),
    ],
)
def test_rules_that_span_tools_hold_when_only_one_is_checked(added, cause):
    with pytest.raises(InvalidDocument, match=cause):
        rewrite_document(START | {"tools": [*START["tools"], added]}, START, write_document(START))


def test_a_tool_that_only_python_calls_equal_is_written_anew():
    edited = json.loads(json.dumps(START).replace('"value": 1', '"value": true'))
    assert edited == START
    assert '"value": true' in rewrite_document(edited, START, write_document(START))
