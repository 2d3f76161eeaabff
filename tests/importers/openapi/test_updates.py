"""A second import: which tools it takes for its own, and what it keeps of the user's edits."""

from copy import deepcopy

import pytest

from builder.differences.contracts.operations import broken_operations
from builder.edits.tools import delete_tool, new_document
from builder.ids.documents import DocumentWithIds
from builder.ids.matching import match_document
from builder.importers.common.documents import Decisions, origin_of, with_origins, with_tools
from builder.importers.common.review import review_of
from builder.importers.openapi.existing import to_fit
from builder.importers.openapi.importing import list_operations, make_tools
from builder.importers.openapi.outcomes import Choices
from tests.support.engine import problems_of
from tests.support.openapi import INTEGER, TEXT, TEXTS, api, content, parameter, record, settings_of, source_of

GUARD = {"type": "assert", "name": "own", "with": {"that": "args.id != '0'"}}


def library(**changes):
    """Each change replaces keys of the operation that it names, or with None removes it."""
    operations = {
        "listBooks": {"at": "get /books", "summary": "List", "parameters": [parameter("tenant"), parameter("q")]},
        "getBook": {"at": "get /books/{id}", "responses": {"200": content(record(title=TEXT))}},
        "deleteBook": {"at": "delete /books/{id}"},
    }
    paths = {}
    for name in operations | changes:
        if changes.get(name, {}) is not None:
            operation = operations.get(name, {}) | changes.get(name, {}) | {"operationId": name}
            method, path = operation.pop("at").split()
            paths.setdefault(path, {})[method] = operation
    return api(paths)


class Draft:
    """Keeps in memory what openapi_drafts keeps in the database."""

    def __init__(self, description=None, **choices):
        self.draft, self.pasts, self.made = match_document(new_document("shop")), {}, {}
        self.take(description or library(), **choices)

    def choices(self, **choices):
        return to_fit(Choices("shop", **choices), self.draft, dict(reversed(self.pasts.items())))

    def take(self, description, decisions=Decisions(), **choices):  # noqa: B008
        imported = make_tools(source_of(description), self.choices(**choices))
        origins = {name: origin_of(self.draft, name) for name in self.tools}
        bases = {name: self.made[digest][key] for name, (digest, key) in origins.items() if digest}
        outcome, digest = with_tools(self.draft.marked, imported, bases, decisions), str(len(self.pasts))
        self.pasts[digest], self.made[digest] = imported.record, deepcopy(outcome.bases)
        self.draft = self.draft.edit(lambda _: with_origins(outcome, digest))
        return review_of(outcome, imported.gone)

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.draft.document.get("tools", [])}

    def edit(self, name, change):
        document = deepcopy(self.draft.marked)
        change(next(tool for tool in document["tools"] if tool["name"] == name))
        self.draft = self.draft.edit(lambda _: document)

    def forget(self):
        self.draft, self.pasts = match_document(self.draft.document), {}


def names(tools):
    return [tool.name for tool in tools]


def test_the_same_description_changes_nothing():
    draft = Draft()
    before = draft.draft.document
    assert draft.take(library()).unchanged == ["listBooks", "getBook", "deleteBook"]
    assert (draft.draft.document, "#" in str(before)) == (before, False)


def test_changes_arrive_in_a_tool_that_was_renamed_rearranged_and_edited():
    def rework(tool):
        request, result = tool["flows"]["onProcess"]
        request["name"], request["with"]["timeoutMs"] = "fetch", 900
        tool["flows"]["onProcess"] = [{"type": "retry", "name": "again", "flows": {"try": [request]}}, result]
        tool |= {"name": "find", "description": "Mine", "scopes": ["read"]}
        tool["inputSchema"]["required"] = ["q"]

    draft = Draft()
    draft.edit("listBooks", rework)
    parameters = [parameter("q"), parameter("limit", schema=INTEGER, required=True)]
    changed = library(
        listBooks={"at": "get /v2/books", "parameters": parameters}, deleteBook=None, add={"at": "post /books"}
    )
    listing = list_operations(source_of(changed), draft.choices())
    assert [(each.tool, each.is_new) for each in listing.operations] == [
        ("find", False),
        ("getBook", False),
        ("", True),
    ]
    review = draft.take(changed)
    assert (review.added, names(review.changed), review.conflicts, review.gone) == (
        ["add"],
        ["find"],
        [],
        ["deleteBook"],
    )
    assert {"Argument tenant: removed", "Argument limit: now required"} < set(review.changed[0].changes)
    tool = draft.tools["find"]
    assert (tool["description"], tool["scopes"], set(tool["inputSchema"]["required"])) == (
        "Mine",
        ["read"],
        {"q", "limit"},
    )
    [request] = tool["flows"]["onProcess"][0]["flows"]["try"]
    assert (request["name"], request["with"]["timeoutMs"]) == ("fetch", 900)
    assert (request["with"]["url"], list(request["with"]["query"])) == ("https://shop.test/v2/books", ["q", "limit"])
    assert "deleteBook" in draft.tools
    draft.take(changed, Decisions(removes=frozenset({"deleteBook", "getBook"})))
    assert list(draft.tools) == ["find", "getBook", "add"]


@pytest.mark.parametrize(
    ("answer", "description", "comes_up_again"),
    [("", "Mine", True), ("keeps_own", "Mine", False), ("takes_new", "Theirs", False)],
)
def test_where_both_changed_a_value_the_user_decides(answer, description, comes_up_again):
    draft = Draft()
    draft.edit("listBooks", lambda tool: tool.update(description="Mine"))
    changed = library(listBooks={"summary": "Theirs"})
    [tool] = draft.take(changed, Decisions(**{answer: frozenset({"listBooks"})} if answer else {})).conflicts
    assert [(each.place, each.yours, each.described) for each in tool.conflicts] == [("Description", "Mine", "Theirs")]
    assert (draft.tools["listBooks"]["description"], draft.tools["listBooks"]["title"]) == (description, "Theirs")
    assert bool(draft.take(changed).conflicts) == comes_up_again


def fix_the_tenant(tool):
    del tool["inputSchema"]["properties"]["tenant"]
    settings_of(tool)["query"]["tenant"] = "{{ caller.claims.org }}"


@pytest.mark.parametrize(
    ("name", "edit", "change"),
    [
        ("listBooks", fix_the_tenant, {"parameters": [parameter("tenant_id"), parameter("q")]}),
        ("getBook", lambda tool: tool["flows"]["onProcess"].insert(0, dict(GUARD)), {"at": "get /books/{bookId}"}),
    ],
)
def test_a_renamed_parameter_never_slips_past_the_users_own_rule(name, edit, change):
    draft = Draft()
    draft.edit(name, edit)
    before = draft.tools[name]
    for _ in range(2):
        [tool] = draft.take(library(**{name: change}), Decisions(keeps_own=frozenset({name}))).conflicts
        assert (tool.is_held, draft.tools[name]) == (True, before)


def test_what_the_user_removed_stays_removed():
    draft = Draft()
    draft.edit("listBooks", fix_the_tenant)
    draft.edit("getBook", lambda tool: (tool.pop("outputSchema"), tool["flows"]["onProcess"].pop()))
    draft.draft = draft.draft.edit(lambda document: delete_tool(document, "deleteBook"))
    before = draft.tools
    for _ in range(2):
        review = draft.take(library(getBook={"responses": {"200": content(record(isbn=TEXT))}}))
        assert (draft.tools, review.conflicts) == (before, [])
    reworded = library(listBooks={"parameters": [parameter("tenant", description="Whose"), parameter("page")]})
    assert not draft.take(reworded).conflicts[0].is_held
    assert list(draft.tools["listBooks"]["inputSchema"]["properties"]) == ["page"]
    assert draft.take(library(), operations=("deleteBook",)).added == ["deleteBook"]


def test_an_update_keeps_the_base_url_and_the_other_choices():
    draft = Draft(
        base_url="https://test.test", bearer=True, secret_names={"BEARER_TOKEN": "MINE"}, output_schemas=False
    )
    assert len(draft.take(library() | {"servers": [{"url": "https://moved.test"}]}).unchanged) == 3
    assert len(draft.take(library(), base_url="https://live.test", update=True).changed) == 3
    assert settings_of(draft.tools["listBooks"])["url"] == "https://live.test/books"
    draft.take(library(), bearer=False)
    assert "auth" not in settings_of(draft.tools["listBooks"])


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize(
    ("description", "choices"),
    [
        (library(), {"update": False}),
        (library(), {"base_url": "https://test.test"}),
        (library(getBook=None, deleteBook=None, other={"at": "get /x"}) | {"servers": [{"url": "https://b.test"}]}, {}),
    ],
)
def test_another_api_or_another_copy_of_it_is_added_beside(description, choices, has_record):
    draft = Draft()
    if not has_record:
        draft.forget()
    before = draft.tools
    review = draft.take(description, **choices)
    assert (review.added[0], review.gone, draft.tools | before) == ("listBooks_2", [], draft.tools)


def test_a_tool_with_no_record_is_not_doubled_for_an_unusual_path():
    styled = [parameter("a", "path", style="label"), parameter("b", "path", style="matrix")]
    description = api({"/x/{a}/{b}": {"get": {"parameters": styled}}, "/größe#1": {"get": {}}, "/größe#2": {"get": {}}})
    draft = Draft(description)
    draft.forget()
    assert draft.take(description).unchanged == ["get_x_by_a_by_b", "get_gro_e_1", "get_gro_e_2"]


def as_first_released(tool):
    tool["flows"]["onException"] = []
    del settings_of(tool)["allowUnreadableBody"]
    if "outputSchema" in tool:
        tool["outputSchema"] = {"type": "object", "properties": {"title": {"type": ["string", "null"]}}}
        tool["flows"]["onProcess"][1]["with"]["value"] = "{{ message.body }}"


def test_tools_with_no_record_are_recognised_and_brought_up_to_date():
    draft = Draft(base_url="https://test.test/v1")
    fresh = draft.tools
    for name in fresh:
        draft.edit(name, as_first_released)
    draft.edit("getBook", lambda tool: (tool["flows"]["onProcess"].insert(0, dict(GUARD)), tool.update(name="book")))
    draft.edit("listBooks", fix_the_tenant)
    by_hand = {
        "name": "first",
        "flows": {"onProcess": [{"type": "http", "with": {"url": "https://test.test/v1/books"}}]},
    }
    draft.draft = DocumentWithIds(draft.draft.document | {"tools": [by_hand, *draft.tools.values()]})
    draft.forget()
    before = draft.tools
    review = draft.take(library(deleteBook=None))
    assert (review.added, names(review.changed), review.gone) == ([], ["book"], ["deleteBook"])
    assert (names(review.conflicts), draft.tools["listBooks"], draft.tools["first"]) == (
        ["listBooks"],
        before["listBooks"],
        by_hand,
    )
    assert draft.tools["book"]["flows"]["onProcess"].pop(0) == GUARD
    assert draft.tools["book"] == fresh["getBook"] | {"name": "book"}
    draft.take(library(), Decisions(takes_new=frozenset({"listBooks"})), operations=("listBooks",))
    assert draft.tools["listBooks"] == fresh["listBooks"]
    assert problems_of(draft.draft.document) == []


def test_a_type_that_the_description_changes_is_a_breaking_change_and_the_new_form_of_a_type_is_not():
    draft = Draft()
    draft.edit("getBook", as_first_released)
    draft.forget()
    released = draft.draft
    draft.take(library())
    live = draft.draft
    assert broken_operations(released, live) == []
    draft.take(library(getBook={"responses": {"200": content(record(title=INTEGER))}}))
    [tool] = broken_operations(live, draft.draft)
    assert [(each.kind, each.path) for each in tool.breaks] == [("output_type_changed", "title")]


def test_an_output_schema_that_the_user_wrote_or_corrected_is_kept_in_a_tool_with_no_record():
    own = {"type": "object", "properties": {"title": {"type": "integer", "description": "Mine."}}}
    draft = Draft()
    for name in ("getBook", "listBooks"):
        draft.edit(name, as_first_released)
        draft.edit(name, lambda tool: tool.update(outputSchema=own))
    draft.forget()
    review = draft.take(library(getBook={"responses": {"200": content(record(title=TEXT, isbn=TEXT))}}))
    assert [(each.name, each.is_held) for each in review.conflicts] == [("listBooks", False), ("getBook", False)]
    assert draft.tools["listBooks"]["outputSchema"] == own
    assert draft.tools["getBook"]["outputSchema"]["properties"] == {
        "title": {"description": "(integer) Mine."},
        "isbn": {"description": "(string)"},
    }


def test_a_released_schema_with_variants_is_no_conflict():
    draft = Draft(described := library(getBook={"responses": {"200": content(record(v={"oneOf": [TEXT, TEXTS]}))}}))
    fresh, variants = draft.tools, [TEXT, {"type": "array", "items": TEXT}, {"type": "null"}]
    draft.edit("getBook", as_first_released)
    draft.edit("getBook", lambda tool: tool["outputSchema"].update(properties={"v": {"anyOf": variants}}))
    draft.forget()
    assert (draft.take(described).conflicts, draft.tools) == ([], fresh)
