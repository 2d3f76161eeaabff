import copy

import pytest

from builder.edits import EditRefused
from builder.edits.steps import add_step, remove_step
from builder.edits.subflows import add_subflow, callers_of, remove_subflow, rename_subflow
from tests.support.documents import container, pipeline, step, tool, transform
from tests.support.engine import call, text_of


def subflow(*steps):
    return {"flows": {"onProcess": list(steps)}}


@pytest.fixture
def document():
    nested = container("block", onProcess=[step("call", "deep", subflow="inner", input="inner")])
    return pipeline(tool("t", nested, step("call", subflow="outer"))) | {
        "subflows": {
            "inner": subflow(transform("<{{ args }}>")),
            "outer": subflow(step("call", "again", subflow="inner")),
        },
        "disconnected": [{"label": "old", **subflow(step("call", subflow="inner"))}],
    }


def test_new_subflows_get_names_of_their_own_and_take_steps():
    document = add_step(add_subflow(add_subflow(pipeline())), "subflow:subflow_2", "onException", 0, "log")
    sizes = {name: len(entry["flows"]["onException"]) for name, entry in document["subflows"].items()}
    assert sizes == {"subflow": 0, "subflow_2": 1}


def test_a_rename_reaches_every_call_and_keeps_the_subflows_place(document):
    untouched = copy.deepcopy(document)
    renamed = rename_subflow(document, "inner", "wrap")
    assert list(renamed["subflows"]) == ["wrap", "outer"]
    assert text_of(call(renamed)[0]) == "<<inner>>"
    assert renamed["disconnected"][0]["flows"]["onProcess"][0]["with"] == {"subflow": "wrap"}
    assert document == untouched


@pytest.mark.parametrize(("name", "reason"), [("inner", "already named outer"), ("gone", "no longer in the draft")])
def test_a_rename_that_makes_no_sense_is_refused(document, name, reason):
    with pytest.raises(EditRefused, match=reason):
        rename_subflow(document, name, "outer")


def test_a_subflow_is_removed_only_once_nothing_that_runs_calls_it(document):
    assert callers_of(document, "inner") == ["t", "outer"]
    with pytest.raises(EditRefused, match="called by t, outer"):
        remove_subflow(document, "inner")
    document = remove_step(remove_step(document, "tool:t", "deep"), "subflow:outer", "again")
    assert list(remove_subflow(document, "inner")["subflows"]) == ["outer"]


def test_a_subflow_that_calls_only_itself_can_be_removed():
    document = pipeline() | {"subflows": {"a": subflow(step("call", subflow="a"))}}
    assert remove_subflow(document, "a")["subflows"] == {}
