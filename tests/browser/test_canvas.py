import re

from playwright.sync_api import expect

from tests.support.clients import call_tool, message_of, text_of
from tests.support.documents import ECHO, pipeline, schema, step, tool, transform
from tests.support.page_requests import intercept


def url_of(toolrail, document):
    return f"{toolrail.external}/mcp/{document['slug']}"


def test_a_flow_drawn_before_the_trigger_is_disconnected_and_can_be_reconnected(edit, toolrail):
    document = pipeline() | {"trigger": None}
    editor = edit(document, deploy=False)
    editor.add_step("Main flow", "Transform")
    editor.inspector.get_by_label("Value").fill("drawn first")
    editor.save()
    expect(editor.toast).to_contain_text("Not deployed")

    editor.open_trigger()
    editor.add_tool("t")
    editor.save()
    assert "no flow yet" in text_of(call_tool(url_of(toolrail, document), "t"))
    editor.press("Reconnect…", editor.block("Disconnected: main_flow"))
    editor.inspector.get_by_label("Connect it to").select_option("t")
    editor.press("Reconnect")
    editor.save()
    expect(editor.cards("t")).to_have_text(["transform"])
    assert text_of(call_tool(url_of(toolrail, document), "t")) == "drawn first"


def test_a_broken_expression_stays_in_the_draft_and_its_problem_leads_to_the_field(edit, toolrail):
    document = pipeline(tool("t", transform("live", "a"), step("log", "b")))
    editor = edit(document)
    editor.select("t", "a")
    editor.inspector.get_by_label("Value").fill("{{ 1 + }}")
    card = editor.card("t", "a")
    expect(card).to_have_accessible_name(re.compile("Has an error"))
    editor.select("t", "b")
    expect(card.get_by_title("ends too soon")).to_be_visible()
    editor.save()
    expect(editor.toast).to_contain_text("Release 1 is still live")
    editor.press("t / a / value", editor.problems, exact=False)
    expect(editor.inspector.get_by_label("Value")).to_be_focused()
    expect(editor.inspector.get_by_label("Value")).to_have_value("{{ 1 + }}")
    expect(editor.inspector.get_by_role("alert")).to_contain_text("ends too soon")
    assert text_of(call_tool(url_of(toolrail, document), "t")) == "live"


def test_a_schemas_problem_opens_it_in_the_trigger_form(edit):
    editor = edit(pipeline(ECHO | {"outputSchema": schema(a="strng")}), deploy=False)
    editor.press("echo / Output Schema", editor.problems, exact=False)
    expect(editor.page.get_by_label("Output Schema as JSON Schema")).to_be_focused()


def test_text_that_is_not_json_holds_the_form_until_it_is_fixed_or_discarded(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"), transform(2, "b"))))
    editor.select("t", "a")
    editor.inspector.get_by_label("Value").fill('{"n": {{ args.n }}}')
    editor.select("t", "b")
    expect(editor.inspector.get_by_role("alert")).to_contain_text("an expression goes in quotes")
    expect(editor.inspector.get_by_label("Value")).to_have_value('{"n": {{ args.n }}}')
    editor.press("Discard changes")
    expect(editor.inspector.get_by_label("Value")).to_have_value("1")


def test_steps_are_inserted_renamed_moved_and_removed_with_their_references(edit, toolrail):
    document = pipeline(tool("t", transform("x", "a"), transform("{{ steps.a + workflow.step(0).value }}", "b")))
    editor = edit(document)
    editor.press("Insert a step before a")
    editor.pick("Wait")
    editor.from_menu("Move later")
    expect(editor.cards("t")).to_have_text(["a", "wait", "b"])
    editor.from_menu("Move earlier")
    editor.add_step("t", "Log", "OnException")
    editor.from_menu("Delete")
    editor.select("t", "a")
    editor.inspector.get_by_label("Name").fill("first")
    editor.page.keyboard.press("Enter")
    expect(editor.cards("t")).to_have_text(["wait", "first", "b"])
    reader = toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"][2]
    assert reader["with"]["value"] == "{{ steps.first + workflow.step(1).value }}"


def test_responds_form_builds_text_and_an_image(edit, toolrail):
    document = pipeline(tool("t"))
    editor = edit(document)
    editor.add_step("t", "Respond")
    editor.press("Add audio")
    editor.press("Add image")
    editor.inspector.get_by_label("Text", exact=True).fill("A picture")
    editor.press("Remove audio 2")
    editor.inspector.get_by_label("Data (base64)").fill("AAAA")
    editor.inspector.get_by_label("Media type").fill("image/png")
    editor.save()
    assert message_of(call_tool(url_of(toolrail, document), "t"))["result"]["content"] == [
        {"type": "text", "text": "A picture"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]


def test_an_edit_on_a_stale_draft_is_refused_and_can_be_made_again(edit, toolrail):
    document = pipeline(tool("t", step("throw", "a", code="old", message="old")))
    editor = edit(document)
    # As when the edit is made before the news of the other one has arrived.
    intercept(editor.page, "**/sync", lambda route: route.fulfill(status=204))
    editor.select("t", "a")
    editor.inspector.get_by_label("Code").fill("mine")
    theirs = pipeline(tool("t", step("throw", "a", code="old", message="theirs")), slug=document["slug"])
    toolrail.put(theirs)
    editor.save()
    expect(editor.page.get_by_role("alert")).to_contain_text("admin changed this draft")
    assert text_of(call_tool(url_of(toolrail, document), "t")) == "old: old"
    editor.save()
    assert text_of(call_tool(url_of(toolrail, document), "t")) == "mine: theirs"

    toolrail.put(document)
    editor.from_menu("Delete")
    expect(editor.page.get_by_role("alert")).to_contain_text("That was not done")
    assert toolrail.draft(document["slug"]) == document


def test_typing_survives_an_expired_login(edit):
    editor = edit(pipeline(tool("t", transform(1, "a"))))
    editor.select("t", "a")
    editor.inspector.get_by_label("Value").fill("precious")
    editor.page.context.clear_cookies(name="toolrail_session")
    editor.save()
    expect(editor.toast).to_contain_text("You are logged out")
    expect(editor.inspector.get_by_label("Value")).to_have_value("precious")


def test_markup_shows_as_text(edit):
    markup = "</textarea>'\"><img/src=x>"
    marked = tool("t", transform(markup, "a", note=markup), description=markup, scopes=["<img/src=x>"])
    editor = edit(
        pipeline(marked | {"inputSchema": schema(**{markup: {"type": "string", "enum": [markup]}})}, serverName=markup)
    )
    editor.select("t", "a")
    expect(editor.page.get_by_role("heading", level=1)).to_have_text(markup)
    expect(editor.inspector.get_by_label("Value")).to_have_value(markup)
    editor.open_trigger("t")
    expect(editor.tool.locator(".ts-control .item")).to_contain_text(["<img/src=x>", markup])
    expect(editor.page.locator("main img")).to_have_count(0)


def test_the_palette_knows_the_words_of_other_tools(edit):
    editor = edit(pipeline(tool("t")), deploy=False)
    editor.press("Add a step to OnProcess", editor.block("t"))
    search = editor.inspector.get_by_label("Search the steps")
    expected = {
        "Choice": ["if", "switch"],
        "Script": ["code"],
        "Agent": ["llm", "AI", "language model"],
        "Transform": ["set", "map", "filter"],
        "SQL": ["postgres"],
        "HTTP Request": ["rest", "request"],
        "Wait": ["sleep", "delay"],
        "Respond": ["return"],
        "For Each": ["foreach", "for ea"],
        "Loop": ["loop"],
    }
    for label, queries in expected.items():
        for query in queries:
            search.fill(query)
            expect(editor.inspector.get_by_role("option", selected=True).locator("strong")).to_have_text(label)
    search.fill("ransform")
    expect(editor.inspector.get_by_role("option")).to_have_count(0)


def test_a_wide_tool_opens_whole_and_a_closed_guide_leaves_its_width_to_the_canvas(edit):
    steps = [transform(1, f"step_{number}") for number in range(7)]
    editor = edit(pipeline(tool("t", *steps), tool("short")), deploy=False)
    page, canvas, last = editor.page, editor.page.locator("#canvas"), editor.card("t", "step_6")
    expect(editor.block("t")).to_be_in_viewport(ratio=1)
    page.locator("#zoom-reset").click()
    canvas.evaluate("canvas => canvas.scrollTo(canvas.scrollWidth, 0)")
    expect(editor.block("short").get_by_text("short")).to_be_in_viewport(ratio=1)

    width, place = canvas.bounding_box()["width"], last.bounding_box()
    editor.press("Close the guide")
    assert canvas.bounding_box()["width"] > width
    assert last.bounding_box() == place
    editor.select("t", "step_6")
    expect(editor.inspector).to_be_visible()
    assert last.bounding_box() == place
    editor.press("Close the inspector")
    page.reload()
    expect(editor.inspector).to_be_hidden()
    editor.press("Show the guide")
    expect(editor.inspector).to_contain_text("Build a server")
