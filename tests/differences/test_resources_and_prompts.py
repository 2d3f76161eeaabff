import pytest

from builder.differences.access import loosenings
from builder.differences.contracts.operations import broken_operations
from builder.differences.parts import difference
from builder.differences.summary import summary_of
from tests.support.documents import pipeline, prompt, resource, tool, transform
from tests.support.ids import as_files

FLOW = transform("The text of a policy")
TOPIC, TONE = {"name": "topic"}, {"name": "tone"}


def sides(member, before, after):
    """A tool of the same name stays as it is."""
    return as_files(*(pipeline(tool("a"), slug="s", apiKey=True) | {member: each} for each in (before, after)))


def breaks(member, before, after):
    return [
        (each.name, change.kind) for each in broken_operations(*sides(member, before, after)) for change in each.breaks
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_broken"),
    [
        ("d://a", "d://b", True),
        ("d://a", "d://{id}", False),
        ("d://{id}", "d://a", True),
        ("d://{id}", "d://{key}", False),
        ("d://{id}", "d://v2/{id}", True),
        ("d://{+id}", "d://{id}", True),
        ("d://{id}", "d://{id}{?page}", False),
        ("d://{id}{?page}", "d://{id}{?start}", True),
        ("d://x{;id}", "d://x{;key}", True),
        ("d://a", "d://{", True),
    ],
)
def test_a_uri_breaks_clients_unless_the_old_ones_are_still_served(old, new, is_broken):
    found = breaks("resources", [resource("a", old, FLOW)], [resource("a", new, FLOW)])
    assert found == [("resource:a", "uri_changed")] * is_broken


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        ([], ["resource_removed"]),
        ([resource("b", "d://a", mimeType="Text/Markdown; charset=utf-8")], []),
        ([resource("a", "d://a", mimeType="text/html", scopes=["read"])], ["scope_added", "media_type_changed"]),
        ([resource("a", "d://b"), resource("b", "d://a", mimeType="text/markdown", scopes=["read"])], ["scope_added"]),
    ],
)
def test_a_resource_is_compared_with_whichever_has_its_uri(after, kinds):
    found = breaks("resources", [resource("a", "d://a", FLOW, mimeType="text/markdown")], after)
    assert found == [("resource:a", kind) for kind in kinds]


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        ([], ["prompt_removed"]),
        ([prompt("b", FLOW, arguments=[TOPIC])], ["prompt_renamed"]),
        ([prompt("a", arguments=[TOPIC, TONE])], []),
        ([prompt("a", arguments=[TOPIC, TONE | {"required": True}])], ["argument_required"]),
        ([prompt("a", arguments=[TONE], scopes=["read"])], ["scope_added", "argument_removed"]),
    ],
)
def test_what_breaks_a_prompts_clients(after, kinds):
    assert breaks("prompts", [prompt("a", FLOW, arguments=[TOPIC])], after) == [("prompt:a", kind) for kind in kinds]


def test_a_uri_that_is_easier_to_read_loosens_access_whatever_its_resource_is_named():
    def told(*after):
        return loosenings(*sides("resources", [resource("a", "d://a", FLOW, scopes=["hr"])], list(after)))

    assert told(resource("b", "d://a", scopes=["hr"])) == told(resource("a", "d://b", scopes=["hr"])) == []
    assert told(resource("b", "d://a")) == ["The resource b no longer needs the scope hr."]
    assert told(resource("a", "d://{id}", scopes=["hr"])) == [
        "The resource a becomes readable at d://{id}, with the scope hr."
    ]
    assert loosenings(*sides("prompts", [], [prompt("a")])) == ["The prompt a becomes callable, with no scope."]


def test_a_difference_names_the_kind_and_its_settings():
    changes = difference(*sides("resources", [resource("a", "d://a", FLOW)], [resource("a", "d://b", transform(1))]))
    assert summary_of(changes) == "Changed resource a (URI, step transform changed)"
    assert (
        summary_of(difference(*sides("prompts", [prompt("a", FLOW)], [prompt("b", FLOW)]))) == "Renamed prompt a to b"
    )
