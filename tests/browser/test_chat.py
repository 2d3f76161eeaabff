import json
import re

import pytest
from playwright.sync_api import expect

from tests.connections.scripts import run_script
from tests.support.confirmations import declined
from tests.support.documents import pipeline, schema, tool, transform
from tests.support.installation import Installation
from tests.support.models import model_api
from tests.support.page_requests import hold_request, intercept
from tests.support.processes import wait_until
from tests.support.sign_in import orders
from tests.support.upstream import JSON, never_answering

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def toolrail(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("chat"), TOOLRAIL_EGRESS_ALLOW="127.0.0.1")
    site.fork_server = None  # So that one server loads the models' libraries when they are needed, as a user's does.
    with site.serving_with_admin():
        yield site


@pytest.fixture(autouse=True)
def no_models(toolrail):
    """Models belong to the installation, which these tests share."""
    for model in toolrail.api.get("models").json()["results"]:
        toolrail.api.delete(f"models/{model['id']}").raise_for_status()


def test_an_agent_is_given_a_model_and_another_server_and_remembers_the_conversation(edit, page, toolrail):
    stock = tool(
        "stock", transform("7 for {{ caller.claims.sub }}"), inputSchema=schema(item="string"), scopes=["read"]
    )
    weather = pipeline(tool("forecast", transform("Rain")), slug="weather", apiKey=True)
    toolrail.deploy(weather)
    for name, value in {"MODEL_KEY": "sk-model-key-123", "WEATHER_KEY": toolrail.key_for(weather)}.items():
        toolrail.api.put(f"secrets/{name}", json={"value": value}).raise_for_status()
    edit(pipeline(stock, slug="shop", apiKey=True)).press("Chat")
    chat, dialog = page.get_by_role("region", name="Chat"), page.get_by_role("dialog")
    expect(chat.get_by_text("No model is set up yet.")).to_be_visible()

    def say(message):
        chat.get_by_label("Message").fill(message)
        page.keyboard.press("Enter")

    say("Anyone there?")
    expect(page.locator("#toasts")).to_have_text("Choose a model first.")
    expect(chat.get_by_label("Message")).to_have_value("Anyone there?")

    with model_api("openai") as model:
        chat.get_by_role("button", name="Add a model").click()
        dialog.get_by_label("Model name").fill("small")
        dialog.get_by_label("Base URL").fill("localhost")
        page.keyboard.press("Enter")
        expect(dialog.get_by_text("Write a whole URL")).to_be_visible()
        dialog.get_by_label("Base URL").fill(f" {model.base_url} ")
        dialog.get_by_label("Secret").select_option("MODEL_KEY")
        dialog.get_by_role("button", name="Add", exact=True).click()
        chat.get_by_role("button", name="Add a server").click()
        for url, refusal in {"http://ann:sesame@a.test": "password", "http://127.0.0.2:9/": "not public"}.items():
            dialog.get_by_label("Server URL").fill(url)
            page.keyboard.press("Enter")
            expect(dialog.get_by_role("alert")).to_contain_text(refusal)
        dialog.get_by_label("Server URL").fill("/mcp/weather")
        dialog.get_by_label("Secret").select_option("WEATHER_KEY")
        dialog.get_by_role("button", name="Add", exact=True).click()
        expect(chat.get_by_text("/mcp/weather")).to_be_visible()
        chat.get_by_label("Claims").fill('{"sub": "ann"}')

        model.will([("stock", {"item": "umbrella"}), ("forecast", {})], f"**Seven** left. {MARKUP}")
        say("Umbrellas? {{ secrets.MODEL_KEY }}")
        expect(chat.locator(".answered")).to_have_text(f"Seven left. {MARKUP}", timeout=60_000)
        expect(chat.locator(".tool-call code")).to_have_text(["shop.stock", "weather.forecast"])
        assert model.results == ["7 for ann", "Rain"]
        assert model.server.requests[0].headers["authorization"] == "Bearer sk-model-key-123"

        model.will((401, JSON, b'{"error": {"message": "Bad key sk-model-key-123"}}'))
        say("Sure?")
        expect(chat.locator("#chat-turns .error")).to_contain_text("It said: Bad key ***")

        model.will([("forecast", {})], lambda model: never_answering(model.server.requests[-1]))
        say("And tomorrow?")
        wait_until(lambda: len(model.server.requests) == 2)
        chat.get_by_role("button", name="Stop").click()
        expect(chat.locator("#chat-turns .error").last).to_have_text("Stopped.")
        expect(chat.locator(".tool-call")).to_have_count(3)

        # This message never reaches the server.
        intercept(page, "**/chat", lambda route: None if "Never" in route.request.post_data else route.continue_())
        say("Never mind")
        chat.get_by_role("button", name="Stop").click()
        expect(chat.get_by_label("Message")).to_have_value("Never mind")
        expect(chat.get_by_text("Stopping…")).to_have_count(0)

        page.reload()
        model.will("Yes.")
        say("Really?")
        expect(chat.locator(".answered")).to_have_count(2)
        assert [text for _, text in model.said] == [
            "Umbrellas? {{ secrets.MODEL_KEY }}",
            f"**Seven** left. {MARKUP}",
            "Really?",
        ]

    assert "sk-model-key-123" not in toolrail.api.get("pipelines/shop/chat").text
    expect(chat.locator("img")).to_have_count(0)
    with page.expect_popup() as opened:
        chat.get_by_role("link", name="Open its run").first.click()
    expect(opened.value.locator(".run-head h2")).to_have_text("stock")
    remove, start = (chat.get_by_role("button", name=name) for name in ("Remove /mcp/weather", "New conversation"))
    assert declined(page, remove.click) == "Remove /mcp/weather from this conversation?"
    assert "4 messages and 1 added server will be deleted" in declined(page, start.click)
    stored = toolrail.api.get("pipelines/shop/chat").json()
    assert (len(stored["turns"]), len(stored["servers"])) == (4, 1)
    remove.click()
    expect(chat.locator(".chat-servers code")).to_have_count(0)
    start.click()
    expect(chat.locator(".said")).to_have_count(0)


def test_bad_claims_hold_the_message_a_model_can_be_corrected_and_an_old_error_goes(edit, page, toolrail):
    edit(pipeline(tool("t", transform("{{ caller.claims.sub }}")))).press("Chat")
    chat, dialog = page.get_by_role("region", name="Chat"), page.get_by_role("dialog")
    expect(chat.get_by_text("No model is set up yet.")).to_be_visible()
    chat.get_by_label("Message").fill("Who am I?")
    chat.get_by_role("button", name="Send").click()
    expect(page.locator("#toasts")).to_have_text("Choose a model first.")
    with model_api("openai") as model:
        chat.get_by_role("button", name="Add a model").click()
        dialog.get_by_label("Model name").fill("small")
        dialog.get_by_label("Base URL").fill(f"{model.base_url}/wrong")
        dialog.get_by_role("button", name="Add", exact=True).click()
        expect(dialog).to_be_hidden()
        expect(page.locator("#toasts")).to_be_empty()

        chat.get_by_label("Claims").fill('{"sub": ann}')
        chat.get_by_role("button", name="Send").click()
        expect(chat.get_by_role("alert")).to_contain_text("The message was not sent. Not valid JSON")
        chat.get_by_role("button", name="Edit this model").click()
        dialog.get_by_label("Base URL").fill(model.base_url)
        assert declined(page, lambda: page.keyboard.press("Escape")) == "Discard what you typed?"
        assert declined(page, dialog.get_by_role("button", name="Cancel").click) == "Discard what you typed?"
        dialog.get_by_role("button", name="Change the model").click()
        expect(dialog).to_have_count(0)
        expect(chat.get_by_label("Claims")).to_have_value('{"sub": ann}')
        assert model.server.requests == []

        model.will([("t", {})], "Ann.")
        chat.get_by_label("Claims").fill('{"sub": "ann"}')
        chat.get_by_role("button", name="Send").click()
        expect(chat.locator(".answered")).to_have_text("Ann.", timeout=60_000)
        assert (model.results, len(toolrail.api.get("models").json()["results"])) == (["ann"], 1)
        expect(chat.get_by_text("was not sent")).to_have_count(0)


def test_a_model_chosen_during_an_answer_takes_the_next_message(edit, page, toolrail):
    with model_api("openai") as first, model_api("openai") as second:
        for name, model in {"former": first, "latter": second}.items():
            added = {"provider": "openai", "model": name, "baseUrl": model.base_url}
            toolrail.api.post("models", json=added).raise_for_status()
            model.will(f"From the {name}.")
        edit(pipeline(tool("t", transform(1)))).press("Chat")
        chat = page.get_by_role("region", name="Chat")

        def choose(name):
            option = chat.locator("option", has_text=name).get_attribute("value")
            chat.locator("#chat-model").select_option(option)

        with page.expect_response(lambda reply: "choose-model" in (reply.request.post_data or "")):
            choose("former")
        chat.get_by_label("Message").fill("One")
        held = hold_request(page, "chat", "message=One", lambda: page.keyboard.press("Enter"))
        choose("latter")
        questions = []
        page.on("dialog", lambda dialog: questions.append(dialog.message))
        chat.get_by_role("button", name="Remove this model").click()
        held.continue_()
        expect(chat.locator(".answered")).to_have_text(["From the former."], timeout=60_000)
        chat.get_by_label("Message").fill("Two")
        page.keyboard.press("Enter")
        expect(chat.locator(".answered")).to_have_text(["From the former.", "From the latter."])
        [question] = questions
        assert "former" in question
        expect(chat.locator("#chat-model option")).to_have_text([re.compile("latter")])


def test_on_a_server_with_sign_in_the_agent_is_a_made_up_person_with_their_groups_scopes(toolrail):
    toolrail.deploy(document := orders({"support": ["read:orders"], "finance": ["write:orders"]}))
    with model_api("anthropic") as model:
        added = toolrail.api.post("models", json={"provider": "anthropic", "model": "small", "baseUrl": model.base_url})
        for claims in ({}, {"sub": "ann", "groups": ["support"]}):
            model.will([("get_order", {}), ("refund", {})], "Done.")
            sent = {"message": "Go", "model": added.json()["id"], "claims": claims}
            toolrail.api.post(f"pipelines/{document['slug']}/chat", json=sent).raise_for_status()
            seen, refund = model.results[-2:]
            caller = json.loads(seen)
            assert (caller["id"], caller["claims"]["name"]) == (f"person:{claims.get('sub', 'test')}", "Test Person")
            assert caller["claims"]["groups"] == claims.get("groups", ["finance", "support"])
            assert (refund == "refunded") == (not claims)
    toolrail.api.delete(f"pipelines/{document['slug']}").raise_for_status()


def test_the_api_chats_too_and_goes_on_without_a_server_that_fails(toolrail):
    document = pipeline(tool("t", transform(1)))
    path = f"pipelines/{document['slug']}/chat"
    toolrail.put(document)
    with model_api("anthropic") as model:
        added = toolrail.api.post("models", json={"provider": "anthropic", "model": "small", "baseUrl": model.base_url})
        sent = {"message": "Go", "model": added.json()["id"], "servers": [{"url": f"{model.server.url}/mcp"}]}
        assert "Press Save first" in toolrail.api.post(path, json=sent).json()["detail"]
        toolrail.deploy(document)
        model.will([("t", {})], "Done.")
        turn = toolrail.api.post(path, json=sent).json()
    assert (turn["text"], len(turn["toolCalls"]), len(turn["warnings"]), turn["tokens"]) == ("Done.", 1, 1, 26)
    assert toolrail.api.post(path, json=sent | {"servers": [{"url": "/mcp/a", "secret": "NONE"}]}).status_code == 400
    assert toolrail.api.delete(f"models/{sent['model']}").status_code == 204


def test_a_cut_tool_call_does_not_run_and_the_advice_names_no_setting_that_chat_lacks(toolrail):
    document = pipeline(tool("t", transform(1)))
    toolrail.deploy(document)
    with model_api("anthropic") as model:
        settings = {"provider": "anthropic", "model": "small", "baseUrl": f"{model.base_url}?api-version=1"}
        sent = {"message": "Go", "model": toolrail.api.post("models", json=settings).json()["id"]}
        model.will(model.stopping("length", calls=[("t", {})]), "Done.")
        turn = toolrail.api.post(f"pipelines/{document['slug']}/chat", json=sent).json()
    assert (turn["toolCalls"], "The model small failed." in turn["error"]) == ([], True)
    assert turn["error"].endswith("Ask for less at a time.")


def test_a_model_and_a_server_can_be_connections(toolrail):
    weather = pipeline(tool("forecast", transform("Rain")), apiKey=True)
    url, shop = toolrail.deploy(weather), pipeline(tool("stock", transform(7)))
    toolrail.deploy(shop)
    with model_api("openai") as model:
        connections = {
            "llm": {"baseUrl": model.base_url, "auth": {"type": "bearer", "token": "sk-of-the-connection"}},
            "sky": {"baseUrl": url, "headers": {"X-Api-Key": toolrail.key_for(weather)}},
        }
        code = (
            "for name, keys in sources.items(): stored.set_connection(project, name, {'type': 'http'} | keys, 'admin')"
        )
        run_script(toolrail, code, sources=connections)
        added = toolrail.api.post("models", json={"model": "small", "connection": "llm"}).raise_for_status().json()
        model.will([("forecast", {})], "Take an umbrella.")
        sent = {"message": "Dry?", "model": added["id"], "servers": [{"connection": "sky"}]}
        turn = toolrail.api.post(f"pipelines/{shop['slug']}/chat", json=sent).raise_for_status().json()
    assert (turn["text"], model.results) == ("Take an umbrella.", ["Rain"])
    assert model.server.requests[0].headers["authorization"] == "Bearer sk-of-the-connection"
