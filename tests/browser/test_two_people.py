"""Two people in one draft, and double clicks."""

import itertools
import random
import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.documents import pipeline, schema, tool, transform
from tests.support.editor import Editor, log_in
from tests.support.page_requests import reply_held


def releases_of(toolrail, document):
    return len(toolrail.api.get(f"pipelines/{document['slug']}/releases").json()["results"])


def steps_of(toolrail, document):
    return toolrail.draft(document["slug"])["tools"][0]["flows"]["onProcess"]


def slow_double_click(editor, *targets):
    """The reply to the first click is on the screen before the second, and may put a second target there."""
    for count in (1, 2):
        if count <= len(targets):
            targets[count - 1].hover()
        editor.page.mouse.down(click_count=count)
        editor.page.mouse.up(click_count=count)
        editor.settle()


def stop_clock(page, ahead=0):
    """With the page's clock stopped, a slow machine makes no pause in the typing."""
    page.evaluate("ahead => { const now = performance.now() + ahead; performance.now = () => now }", ahead)


def start_clock(page):
    page.evaluate("delete performance.now")


@pytest.mark.parametrize(("answer", "value"), [("Use mine", "mine"), ("Keep theirs", "theirs")])
def test_a_conflict_waits_for_a_choice(edit, toolrail, answer, value):
    document = pipeline(tool("t", transform("before", "a")))
    editor = edit(document)
    editor.select("t", "a")
    editor.fill({"Value": "mine", "Name": "renamed"})
    toolrail.put(document | {"tools": [tool("t", transform("theirs", "a", note="their note"))]})
    save = editor.page.get_by_role("button", name="Save", exact=True)
    slow_double_click(editor, save)
    expect(editor.question.get_by_role("row").last).to_have_text("Valuetheirsmine")
    editor.press("Cancel", editor.question)
    editor.press("Save")
    editor.press(answer, editor.question)
    assert steps_of(toolrail, document) == [transform(value, "renamed", note="their note")]
    assert releases_of(toolrail, document) == 1


def test_neither_typing_nor_a_double_click_on_the_background_answers_a_question(edit, page, toolrail):
    document = pipeline(tool("t", transform("before", "a")))
    editor = edit(document)
    editor.select("t", "a")
    editor.fill({"Value": "mine"})
    toolrail.put(document | {"tools": [tool("t", transform("theirs", "a"))]})
    slow_double_click(editor, editor.block("t").get_by_text("OnException"), page.get_by_role("button", name="Use mine"))
    assert steps_of(toolrail, document) == [transform("theirs", "a")]

    editor.press("Cancel", editor.question)
    stop_clock(page)
    with page.expect_response("**/edit"), reply_held(page):
        editor.inspector.get_by_label("Value", exact=True).press("Control+s")
        page.keyboard.type(",")
    page.keyboard.type(" and the rest of it")
    start_clock(page)
    expect(editor.question.get_by_role("cell").last).to_have_text("mine, and the rest of it")
    editor.press("Use mine", editor.question)
    assert steps_of(toolrail, document) == [transform("mine, and the rest of it", "a")]


def test_typing_that_begins_as_a_question_opens_goes_to_the_field_and_the_question_comes_back(edit, page, toolrail):
    document = pipeline(tool("t", transform("before", "a")), tool("old"))
    editor = edit(document)
    editor.select("t", "a")
    editor.fill({"Value": "mine"})
    toolrail.put(document | {"tools": [tool("t", transform("theirs", "a"))]})

    def save_and_type(text):
        editor.inspector.get_by_label("Value", exact=True).press("Control+End")
        stop_clock(page)
        editor.keys("Control+s")
        expect(editor.question).to_be_visible()
        page.keyboard.type(text)
        start_clock(page)

    save_and_type(" and more")
    expect(editor.question.get_by_role("cell").last).to_have_text("mine and more")
    editor.press("Use mine", editor.question)
    editor.fill({"Value": "second"})
    save_and_type(" try")
    expect(editor.question).to_contain_text("old")
    expect(page.locator("[name='with.value']")).to_have_value("second try")

    # Once it has been there for a while, a sentence does not dismiss it, and a space by itself does.
    stop_clock(page, ahead=1000)
    page.keyboard.type("not looking up")
    expect(editor.question).to_be_visible()
    stop_clock(page, ahead=1000)
    page.keyboard.press("Space")
    expect(page.locator("#question")).to_have_count(0)
    expect(page.locator("[name='with.value']")).to_have_value("second try")
    assert releases_of(toolrail, document) == 1


def test_a_caret_at_the_end_stays_there_when_someone_else_changes_the_text(edit, page, toolrail):
    document = pipeline(tool("t", transform("one", "a")))
    editor = edit(document)
    editor.select("t", "a")
    value = editor.inspector.get_by_label("Value", exact=True)
    value.press("Control+End")
    toolrail.put(document | {"tools": [tool("t", transform("number one", "a"))]})
    expect(value).to_have_value("number one")
    page.keyboard.type(" fan")
    expect(value).to_have_value("number one fan")


def test_a_double_click_on_a_trash_icon_deletes_one(edit):
    keys = {"inputSchema": schema(a="string", b="string", c="string"), "scopes": ["s1", "s2"]}
    tools = [tool(name, **keys) for name in ("one", "two", "three")]
    editor = edit(pipeline(*tools))
    editor.open_trigger("one")
    slow_double_click(editor, editor.tool.get_by_title("Remove", exact=True).first)
    expect(editor.tool.locator(".ts-control .item")).to_have_count(1)
    inputs = editor.schema("Input Schema")
    slow_double_click(editor, inputs.get_by_role("button", name=re.compile("^(Delete|Remove) ")).first)
    expect(inputs.get_by_label("Name", exact=True)).to_have_count(2)
    editor.dialog.get_by_role("button", name="two", exact=True).hover()
    slow_double_click(editor, editor.dialog.get_by_role("button", name="Delete two"))
    expect(editor.dialog.locator(".tool-name")).to_have_text(["one", "three"])


def test_typing_in_a_block_that_someone_removes_does_not_land_in_the_next(edit, toolrail):
    first, second = ({"label": name, "flows": {"onProcess": [transform("same", "a")]}} for name in ("first", "second"))
    document = pipeline(tool("t")) | {"disconnected": [first, second]}
    editor = edit(document, deploy=False)
    editor.press("first", editor.block("Disconnected: first"), exact=False)
    editor.select("Disconnected: first", "a")
    editor.fill({"Value": "typed"})
    toolrail.put(document | {"disconnected": [second]})
    editor.press("Apply")
    expect(editor.page.get_by_role("alert")).to_contain_text("That block is gone")
    expect(editor.page.get_by_label("Your version")).to_have_value(re.compile("typed"))
    assert toolrail.draft(document["slug"])["disconnected"] == [second]


class Person:
    """Makes random gestures without waiting for replies, and notes each word that a field took, with its step."""

    def __init__(self, page, name, seed):
        self.editor, self.page, self.name, self.random = Editor(page), page, name, random.Random(seed)
        self.words, self.most_new_steps, self._counter = {}, 0, itertools.count()
        # Requests and replies are each delayed, so another person's change can fall on either side of the server.
        page.evaluate(
            """(delays) => {
              const fetchNow = window.fetch;
              const pause = () => new Promise((resolve) => setTimeout(resolve, delays.pop() ?? 0));
              window.fetch = (...sent) => pause().then(() => fetchNow(...sent)).finally(pause);
            }""",
            [self.random.randrange(251) for _ in range(5000)],
        )

    def act(self):
        gestures = [self._type] * 5 + [self._select] * 3 + [self._apply, self._move, self._duplicate, self._save]
        if self.editor.question.count():
            self._settle_conflict()
        elif self.page.locator(".step-card").count():
            self.random.choice(gestures)()
        else:
            # A notice moved the canvas under a click, which collapsed the block.
            self.editor.settle()
            self._click(self.page.locator("[id='toggle-tool:t'][aria-expanded=false]"))

    def finish(self):
        while True:
            self.editor.settle()
            if self.editor.question.count():
                self._settle_conflict()
            elif self.page.locator("#editor[data-dirty]").count():
                self._apply()
            else:
                return

    def _click(self, locator):
        """Wherever it is now. What is there when the click lands is the editor's business."""
        if locator.count() and (box := locator.evaluate("element => element.getBoundingClientRect().toJSON()")):
            x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
            self.page.mouse.click(x, y, click_count=self.random.choice([1, 2]))

    def _card(self):
        return self.page.locator(".step-card").nth(self.random.randrange(3))

    def _select(self):
        self._click(self._card())

    def _apply(self):
        self._click(self.page.locator("#apply"))

    def _save(self):
        self._click(self.page.locator("#save"))

    def _move(self):
        self._key_on_card(self.random.choice(["Shift+ArrowLeft", "Shift+ArrowRight"]))

    def _duplicate(self):
        if self.most_new_steps < 2:
            self.most_new_steps += 1
            self._key_on_card("Control+d")

    def _key_on_card(self, key):
        if self._card().evaluate_all("cards => cards.map((card) => card.focus())"):
            self.page.keyboard.press(key)

    def _type(self):
        stop_clock(self.page)
        step_name = self.page.evaluate("""() => {
          const field = document.getElementById("with.value");
          field?.focus();
          field?.setSelectionRange(field.value.length, field.value.length);
          return document.activeElement === field && document.getElementById("step.name").value;
        }""")
        if step_name:
            word = f" {self.name}{next(self._counter)}."
            self.page.keyboard.type(word, delay=15)
            self.words[word] = step_name
        start_clock(self.page)

    def _settle_conflict(self):
        """As a careful person would: they keep the other's text, and add their own words to it again."""
        theirs, mine = self.editor.question.locator("td").all_text_contents()
        self.editor.press("Keep theirs", self.editor.question)
        if not self.editor.question.count():
            self.editor.inspector.get_by_label("Value", exact=True).press("Control+End")
            self.page.keyboard.insert_text("".join(word for word in self.words if word in mine and word not in theirs))


def test_random_gestures_from_two_windows_lose_nothing(edit, new_page, toolrail, soak):
    for seed in range(10 if soak else 1):
        document = pipeline(tool("t", *(transform("text", name) for name in "abc")))
        first = edit(document).page
        second = log_in(new_page(), toolrail, toolrail.add_person("editor"))
        second.goto(first.url)
        people = [Person(first, "one", 2 * seed), Person(second, "two", 2 * seed + 1)]
        turns = random.Random(seed)
        for turn in range(900):
            # A waiting inspector takes no typing, so on a slow machine it takes more turns to type enough.
            if turn >= 90 and sum(len(person.words) for person in people) > 5:
                break
            turns.choice(people).act()
            time.sleep(turns.random() / 8)
        for person in people:
            person.finish()
        steps = {step["name"]: step["with"]["value"] for step in steps_of(toolrail, document)}
        words = people[0].words | people[1].words
        assert len(words) > 5
        assert [word for word, name in words.items() if word not in steps[name]] == []
        # A duplicate of a is named a_2, and starts with its words.
        assert [word for word in words for name in steps if word in steps[name] and name[0] != words[word][0]] == []
        assert {"a", "b", "c"} <= set(steps)
        assert len(steps) <= 3 + sum(person.most_new_steps for person in people)
        second.close()
