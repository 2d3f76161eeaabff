import json
import random
import re

import pytest

from builder.editor.forms.form_history import MOST_CHANGES
from tests.support.documents import ECHO, pipeline, schema, tool, transform
from tests.support.installation import plain_client
from tests.support.trigger_form import PostedForm
from tests.support.web import admin_cookies, submit

ABC = ECHO | {"inputSchema": schema(a="string", b="string", c="string")}


@pytest.fixture
def admin(toolrail):
    with plain_client(base_url=toolrail.builder, cookies=admin_cookies(toolrail)) as client:
        yield client


@pytest.fixture
def open_form(admin, toolrail):
    def open_form(*tools, deploy=False):
        document = pipeline(*tools)
        (toolrail.deploy if deploy else toolrail.put)(document)
        form = PostedForm(admin, document["slug"], tools[0]["name"])
        form.slug, form.saved_tools = document["slug"], lambda: toolrail.draft(document["slug"])["tools"]
        return form

    return open_form


def test_a_command_that_waited_never_reaches_what_took_its_targets_place(open_form):
    form = open_form(ABC, ABC | {"name": "twin"})
    remove_c, remove_a = form.actions["Remove property c"], form.actions["Remove property a"]
    form.press("Remove property c", "Add Property")
    form.fill(form.inputs("name")[-1], "d")
    form.send(remove_c)
    assert form.values("name") == ["a", "b", "d"]
    form.press("twin")
    form.send(remove_a)
    assert form.values("name") == ["a", "b", "c"]

    form.press("Add Tool")
    delete_new = form.actions["Delete the new tool"]
    form.press("Delete the new tool", "Add Tool")
    form.fill("tool.name", "third")
    form.send(delete_new)
    assert "Delete third" in form.actions


@pytest.mark.parametrize(
    "action", ["move-entry|x|up|1|2", "tab|x|nope|wizard", "nope", "nope|1", "remove-property", "settle|x"]
)
def test_a_malformed_command_is_no_server_error(open_form, action):
    form = open_form(ECHO)
    assert form.post(action.replace("|x|", f"|{form.actions['echo'].partition('|')[2]}|")).status_code == 400


@pytest.mark.parametrize("filled", ["objects", "type", "required"])
def test_a_property_with_anything_in_it_needs_a_name(open_form, filled):
    form = open_form(ECHO)
    form.press("Add Property")
    [kind] = form.inputs("type")
    form.fill(*((kind.replace("type", "required"), "on") if filled == "required" else (kind, "array")))
    if filled == "objects":
        form.send("refresh")
        form.fill(form.inputs("type")[1], "object")
        form.send("refresh")
        form.press("Add Property")
        form.fill(form.inputs("name")[1], "sku")
    form.press("Save")
    assert "Give the property a name." in form.text
    assert form.saved_tools() == [ECHO]


def test_a_renamed_property_is_renamed_in_a_one_of_and_a_removed_one_is_located(open_form):
    def either(*names):
        return {"oneOf": [{"required": [name]} for name in names]}

    form = open_form(ECHO | {"inputSchema": schema(email="string", phone="string") | either("email", "phone")})
    form.press("Remove property phone")
    assert "oneOf[1].required still names phone" in form.text
    form.press("Undo")
    form.fill(form.inputs("name")[0], "mail")
    form.press("Save")
    assert form.saved_tools()[0]["inputSchema"] == schema(mail="string", phone="string") | either("mail", "phone")


def test_a_rename_that_cannot_follow_is_not_saved_and_the_form_says_where(open_form):
    shared = {"allOf": [{"$ref": "#/$defs/x"}], "$defs": {"x": {"required": ["a"]}}}
    form = open_form(ECHO | {"inputSchema": schema(a="string") | shared})
    form.fill(form.inputs("name")[0], "b")
    for button in ("Save", "Schema"):
        form.press(button)
        assert re.search(r"\$defs.{1,3}x.required still has the old name a", form.text)
    assert json.loads(form.fields["inputSchema.text"][0]) == schema(b="string") | shared


@pytest.mark.parametrize("is_open", [True, False])
def test_keep_brings_a_tool_back_in_its_place_with_its_edits(open_form, is_open):
    form = open_form(ECHO, tool("other"))
    form.fill("tool.description", "Mine.")
    form.press(*["other"] * (not is_open), "Delete echo", "Keep echo", "Save")
    assert form.saved_tools() == [ECHO | {"description": "Mine."}, tool("other")]


def test_keep_brings_back_a_new_tool_with_its_mistakes(open_form):
    form = open_form(ECHO)
    form.press("Add Tool", "Schema")
    form.fill("tool.name", "half done")
    form.fill("inputSchema.text", '{"type": ')
    form.press("Delete the new tool", "echo", "Keep half done")
    assert (form.fields["tool.name"], form.fields["inputSchema.text"]) == (["half done"], ['{"type": '])


def test_a_kept_tool_whose_name_was_taken_says_so(open_form):
    form = open_form(ECHO)
    form.press("Delete echo", "Add Tool")
    form.fill("tool.name", "echo")
    form.press("Keep echo", "Save")
    assert "Another tool is already named echo." in form.text


def test_a_kept_tool_keeps_what_someone_else_did_while_it_was_deleted(open_form, toolrail):
    form = open_form(ECHO)
    form.fill("tool.description", "Mine.")
    form.press("Delete echo")
    toolrail.put(pipeline(ECHO | {"title": "Theirs"}, slug=form.slug))
    form.press("Save", "Keep echo", "Save", "Save")
    assert form.saved_tools() == [ECHO | {"title": "Theirs", "description": "Mine."}]


def test_an_edit_follows_a_tool_that_someone_else_renames(open_form, admin):
    form = open_form(tool("a", transform("A")), tool("b", transform("B")))
    form.fill("tool.description", "Mine.")
    theirs = PostedForm(admin, form.slug, "a")
    theirs.fill("tool.name", "c")
    theirs.press("b")
    theirs.fill("tool.name", "a")
    theirs.press("Save")
    form.press("Save", "Save")
    assert form.saved_tools() == [tool("c", transform("A"), description="Mine."), tool("a", transform("B"))]


@pytest.mark.parametrize(("answer", "names"), [("Use mine", ["other", "echo"]), ("Keep theirs", ["other"])])
def test_a_stale_save_asks_when_the_open_tool_is_gone(open_form, toolrail, answer, names):
    form = open_form(ECHO, tool("other"))
    form.fill("tool.description", "Mine.")
    toolrail.put(pipeline(tool("other"), slug=form.slug))
    form.press("Save", "Save")
    assert "echo(deleted or replaced)(a new tool, with no steps)" in form.text
    form.press(answer, "Save")
    assert [each["name"] for each in form.saved_tools()] == names


@pytest.mark.parametrize(("answer", "kept"), [("Use mine", "Mine."), ("Keep theirs", "Later.")])
def test_a_conflict_waits_for_a_choice_about_what_was_shown(open_form, toolrail, answer, kept):
    form = open_form(ECHO)
    form.fill("tool.description", "Mine.")
    form.fill("tool.title", "My title")
    for words, buttons in (("Theirs.", ["Save", "Save"]), ("Later.", [answer])):
        theirs = ECHO | {"description": words, "scopes": ["read"]}
        toolrail.put(pipeline(theirs, slug=form.slug))
        form.press(*buttons)
        assert form.saved_tools() == [theirs]
        assert f"echo / Description{words}Mine." in form.text
    form.press(answer, "Save")
    assert form.saved_tools() == [theirs | {"description": kept, "title": "My title"}]


def test_a_conflict_shows_where_two_long_texts_differ(open_form, toolrail):
    form = open_form(ECHO)
    form.fill("tool.description", "Same. " * 200 + "Mine.")
    toolrail.put(pipeline(ECHO | {"description": "Same. " * 200 + "Theirs."}, slug=form.slug))
    form.press("Save")
    assert re.search(r"echo / Description….{100}Theirs\.….{100}Mine\.", form.text)


def test_a_tool_that_is_renamed_reworded_and_given_another_flow_is_a_rename(open_form, admin, toolrail):
    form = open_form(tool("old", transform(1), description="Finds orders."), deploy=True)
    form.fill("tool.name", "new")
    form.fill("tool.description", "Nothing like it.")
    form.press("Save")
    page = form.response.text
    for action in ("add|tool:new|onProcess|0|log", "remove|tool:new|transform", "save"):
        etag = re.search(r'name="etag" value="(.*?)"', page)[1].replace("&quot;", '"')
        page = submit(admin, f"/pipelines/{form.slug}/edit", action=action, etag=etag).text
    assert [step["type"] for step in form.saved_tools()[0]["flows"]["onProcess"]] == ["log"]
    assert "The tool is renamed to new" in page
    assert "Keep the old name as an alias" in page


def test_the_check_names_each_field_and_changes_nothing(open_form):
    form = open_form(ABC, tool("other"))
    name, default = form.inputs("name")[1], form.inputs("default")[2]
    form.fill("tool.name", "other")
    form.fill("trigger.timeoutMs", "soon")
    form.fill(name, "a")
    form.fill(default, "x")
    form.fill(form.inputs("type")[2], "integer")
    messages = form.post("check").json()["messages"]
    assert {key for key, html in messages.items() if "error" in html} == {
        "tool.name",
        "trigger.timeoutMs",
        name,
        default,
    }
    assert form.saved_tools() == [ABC, tool("other")]


def test_cancel_names_what_would_be_lost_and_asks_only_then(open_form):
    form = open_form(ABC, tool("b"), tool("c"))
    form.press("Schema", "b", "Add Tool", "Cancel")
    assert not form.is_open

    form = open_form(ABC, tool("b"), tool("c"))
    form.press("Remove property a", "Move c up", "Delete b", "Add Tool")
    form.fill("tool.name", "d")
    form.fill("trigger.timeoutMs", "5")
    form.press("Cancel")
    lost = "your changes to echo, the deletion of b, the new tool d, the order of the tools and the change to Maximum"
    assert f"Discard {lost}" in form.text
    form.press("Keep editing", "Cancel", "Discard")
    assert (form.is_open, len(form.saved_tools())) == (False, 3)


@pytest.mark.parametrize("seed", range(3))
def test_undo_and_redo_pass_through_every_state_of_the_form(open_form, seed):
    def shown():
        typed = {name: values for name, values in form.fields.items() if re.match(r"tool\.|trigger\.", name)}
        return typed, form.values("name"), form.values("type"), [key for key in form.actions if "Keep" in key]

    chance, form = random.Random(seed), open_form(ABC, tool("other"))
    states = [shown()]
    for turn in range(12):
        if chance.random() < 0.5:
            form.press(chance.choice([key for key in form.actions if re.match("Remove|Add Prop|Delete other", key)]))
        else:
            form.fill(chance.choice(["trigger.timeoutMs", "tool.description", *form.inputs("name")]), f"typed {turn}")
            form.send("refresh")
        states.append(shown())
    for button, expected in (("Undo", [*states[-2::-1], states[0]]), ("Redo", [*states[1:], states[-1]])):
        for state in expected:
            form.press(button)
            assert shown() == state


def test_a_new_change_ends_redo_and_the_history_is_bounded(open_form):
    form = open_form(ECHO | {"inputSchema": schema(**{f"p{n}": "string" for n in range(MOST_CHANGES + 5)})})
    form.press("Remove property p0", "Undo")
    for name in form.inputs("description"):
        form.fill(name, "Typed.")
    form.press("Redo")
    assert form.values("description") == ["Typed."] * (MOST_CHANGES + 5)
    assert len(form.fields["history.past"]) == MOST_CHANGES


def test_only_the_first_visit_to_a_new_pipeline_opens_the_form(admin):
    editor = submit(admin, "/pipelines", name="First visit").headers["location"]
    assert ['id="dialog"' in admin.get(editor).text for _ in range(2)] == [True, False]
