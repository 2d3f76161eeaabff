"""Pins stay with their steps, whatever is done to the draft."""

import pytest

from tests.support.documents import pipeline, step, throw, tool, transform
from tests.support.web import submit


def pin(toolrail, slug, *places):
    for place in places:
        toolrail.api.put(f"pipelines/{slug}/pins/tool:{place}", json={"output": place}).raise_for_status()


def pins_in(toolrail, slug):
    """Where each pin is now, by where it was made."""
    listed = toolrail.api.get(f"pipelines/{slug}/pins").json()["results"]
    return {each["output"]: f"{each['block'].removeprefix('tool:')}/{each['step']}" for each in listed}


A, B = transform(1, "a"), transform(1, "b")
CHANGES = {
    "equal steps in a renamed tool": ([tool("t", A, B)], [tool("u", A, B)], {"t/a": "u/a", "t/b": "u/b"}),
    "two tools renamed": ([tool("t", A), tool("u", A)], [tool("v", A), tool("w", A)], {"t/a": "v/a", "u/a": "w/a"}),
    "renamed and shifted": ([tool("t", transform(2, "x"), B)], [tool("t", A)], {"t/b": "t/a"}),
    "among equals": ([tool("t", transform(1, "x"), B)], [tool("t", A)], {"t/b": "t/a"}),
    "renamed and changed": ([tool("t", A)], [tool("t", step("log"), transform(2, "b"))], {"t/a": "t/b"}),
    "moved to another tool": ([tool("t", A), tool("u")], [tool("t"), tool("u", A)], {"t/a": "u/a"}),
    "removed beside its equal": ([tool("t", A, B)], [tool("t", B)], {"t/a": None}),
    "replaced by another type": ([tool("t", A)], [tool("t", step("log", "a"))], {"t/a": None}),
}


@pytest.mark.parametrize(("before", "after", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_pin_follows_its_step_there_and_back(toolrail, before, after, expected):
    document = pipeline(*before)
    toolrail.put(document).raise_for_status()
    pin(toolrail, slug := document["slug"], *expected)
    toolrail.put(document | {"tools": after}).raise_for_status()
    assert pins_in(toolrail, slug) == {made: now for made, now in expected.items() if now}
    toolrail.put(document).raise_for_status()
    assert len(pins_in(toolrail, slug)) == len(expected)


def test_a_new_step_does_not_inherit_a_pin_that_an_undo_brings_back(toolrail, browser_of_admin):
    def act(action):
        etag = toolrail.api.get(f"pipelines/{slug}").headers["etag"].strip('"')
        assert submit(browser_of_admin, f"/pipelines/{slug}/edit", action=action, etag=etag).status_code == 200

    toolrail.put(document := pipeline(tool("t")))
    slug = document["slug"]
    act("add|tool:t|onProcess|0|transform")
    pin(toolrail, slug, "t/transform")
    act("remove|tool:t|transform")
    act("add|tool:t|onProcess|0|transform")
    assert pins_in(toolrail, slug) == {}
    act("undo")
    act("undo")
    assert pins_in(toolrail, slug) == {"t/transform": "t/transform"}


def test_a_duplicate_has_the_pins_and_a_step_that_ends_its_flow_takes_none(toolrail):
    toolrail.put(document := pipeline(tool("t", A, throw(name="fail"), step("respond", "answer"))))
    pin(toolrail, slug := document["slug"], "t/a")
    for name in ("fail", "answer"):
        refusal = toolrail.api.put(f"pipelines/{slug}/pins/tool:t/{name}", json={"output": 1})
        assert "no output to pin" in refusal.json()["detail"]
    toolrail.api.post(f"pipelines/{slug}/duplicate", json={"slug": f"{slug}-2"}).raise_for_status()
    assert pins_in(toolrail, f"{slug}-2") == {"t/a": "t/a"}
