"""How each kind of client is asked a question, and which answers count."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.types import ElicitResult, ErrorData

from tests.support.cancelling import cancel, was_cancelled
from tests.support.clients import ERAS, LEGACY, official_client
from tests.support.documents import container, pipeline, prompt, resource, schema, step, tool, transform
from tests.support.durable import ask
from tests.support.waiting_calls import DECLINE, Rounds, accept, respond, streamed_call, text_in

AMOUNT = ask("amount", message="How much?", schema=schema("n", n="integer"))
PAID = step("store", "paid", action="increment", key="{{ args.order }}", scope="pipeline")
ORDER = schema(order={"type": "string", "default": "none"})
EACH = container(
    "forEach",
    "all",
    {"items": "[1, 2]", "concurrency": 2},
    each=[AMOUNT | {"name": "one"}, transform("{{ message.n * item }}")],
)
DOCUMENT = pipeline(
    tool("t", AMOUNT, PAID, transform("{{ steps.amount.n }} x{{ steps.paid.value }}"), inputSchema=ORDER),
    tool("other", AMOUNT, inputSchema=ORDER),
    tool("many", ask("first"), EACH),
    tool("optional", ask("first", schema=schema(reason="string"))),
    tool("late", transform(1), AMOUNT),
    tool("varying", AMOUNT | {"with": AMOUNT["with"] | {"message": "For {{ args.order }}?"}}, inputSchema=ORDER),
    tool("brief", ask(expiresInSeconds=1)),
    apiKey=True,
) | {"prompts": [prompt("p", AMOUNT)], "resources": [resource("r", "test://r", AMOUNT)]}


@pytest.fixture(scope="module")
def url(toolrail):
    return toolrail.deploy(DOCUMENT)


@pytest.fixture(scope="module")
def keys(toolrail, url):
    return [toolrail.key_for(DOCUMENT) for _ in range(2)]


@pytest.fixture
def client(url, keys):
    return Rounds(url, key=keys[0])


@pytest.mark.parametrize("era", ERAS)
def test_the_official_client_answers_questions_in_turn_and_at_once_and_for_every_kind(url, keys, era):
    asked = []

    def on_question(params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"n": 7})

    with official_client(url, era, {"apikey": keys[0]}, on_question=on_question) as client:
        assert client.text("many") == "[7,14]"
        assert asked == ["Go ahead?", "How much?", "How much?"]
        assert client.ask("get_prompt", "p").messages[0].content.text == '{"n":7}'
        assert client.ask("read_resource", "test://r").contents[0].text == '{"n":7}'


def test_a_resource_that_has_asked_adds_no_tool_to_the_next_release(toolrail):
    document = pipeline(tool("t", transform(1))) | {"resources": [resource("r", "test://r", ask())]}
    with official_client(toolrail.deploy(document), on_question=lambda _: ElicitResult(action="accept")) as client:
        client.ask("read_resource", "test://r")
        toolrail.deploy(document | {"tools": [tool("new", transform(1))]})
        assert [each.name for each in client.tools()] == ["new"]


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (None, "cannot_ask: This tool must ask"),
        (ElicitResult(action="cancel"), "declined: "),
        (ElicitResult(action="accept", content={"n": "many"}), "cannot_ask: The answer does not fit the form."),
        (
            ErrorData(code=-32600, message="No screen."),
            "cannot_ask: The client could not show the question: No screen.",
        ),
    ],
)
def test_an_older_client_that_gives_no_usable_answer_fails_the_step(url, keys, response, text):
    with official_client(url, LEGACY, {"apikey": keys[0]}, on_question=response and (lambda _: response)) as client:
        assert client.text("t").startswith(text)


def test_a_client_that_only_opens_links_cannot_be_asked(url, keys):
    assert text_in(Rounds(url, {"elicitation": {"url": {}}}, keys[0]).call()).startswith("cannot_ask")


def test_a_state_opens_only_unaltered_for_its_caller_tool_and_arguments(url, keys, client):
    asked, yes = client.call(order="a"), {"amount": accept(n=1)}
    refused = [
        Rounds(url, key=keys[1]).answer(asked, yes, order="a"),
        client.answer(asked, yes, "other", order="a"),
        client.answer(asked, yes, order="b"),
        client.answer({"requestState": asked["requestState"][:-4]}, yes, order="a"),
    ]
    assert [each["message"] for each in refused] == ["Invalid or expired requestState"] * 4
    assert text_in(client.answer(asked, {"amount": accept(n=5)}, order="a")) == "5 x1"


def test_an_answer_with_no_state_counts_only_for_a_form_that_opens_every_call(client):
    def sent_ahead(name, **responses):
        return client.send("tools/call", name=name, arguments={}, inputResponses=responses)

    assert text_in(sent_ahead("other", amount=accept(n=3), extra=accept(n=4))) == '{"n":3}'
    asked_again = [
        sent_ahead("other", amount=accept(n="many")),
        sent_ahead("late", amount=accept(n=3)),
        sent_ahead("varying", amount=accept(n=3)),
        sent_ahead("many", first=accept()),
        sent_ahead("optional", first=accept()),
    ]
    assert [list(each["inputRequests"]) for each in asked_again] == [["amount"]] * 3 + [["first"]] * 2


def test_an_answer_counts_once_and_its_repeat_leads_to_the_result(client):
    asked = client.call(order="once")
    with ThreadPoolExecutor(4) as pool:
        texts = sorted(
            pool.map(lambda n: text_in(client.answer(asked, {"amount": accept(n=n)}, order="once")), range(4))
        )
    assert texts[0].endswith(" x1")
    assert all(text.startswith("already_answered") for text in texts[1:])
    assert text_in(client.call("get_run_result", runId=texts[1].split('"')[1])) == texts[0]


def test_a_question_stays_until_it_has_an_answer_that_fits(client):
    asked = client.answer(client.call(), {"another": accept(n=1)})
    asked = client.answer(asked, {"amount": accept(n="many")})
    assert asked["inputRequests"]["amount"]["params"]["message"].startswith("How much?\n\nThe answer does not fit")
    assert text_in(client.answer(asked, {"amount": DECLINE})).startswith("declined")


def test_questions_that_are_put_together_may_be_answered_apart(client):
    asked = client.answer(client.call("many"), {"first": accept()}, "many")
    one, two = sorted(asked["inputRequests"])
    asked = client.answer(asked, {two: accept(n=5)}, "many")
    assert list(asked["inputRequests"]) == [one]
    assert text_in(client.answer(asked, {one: accept(n=3)}, "many")) == "[3,10]"


def test_an_answer_reaches_its_run_after_a_deploy_has_taken_the_question_out(toolrail):
    document = pipeline(tool("t", ask("sure"), transform("old")))
    client = Rounds(toolrail.deploy(document))
    asked = client.call()
    toolrail.deploy(document | {"tools": [tool("t", transform("paid unasked"))]})
    assert text_in(client.answer(asked, {"sure": DECLINE})).startswith("declined")


def test_a_response_on_a_stream_counts_once_and_only_from_its_caller(url, keys):
    stream = streamed_call(url, keys[0], "other")
    headers, request = next(stream), next(stream)
    senders = [(headers | {"apikey": keys[1]}, 1), (headers, 2), (headers, 3)]
    assert [respond(url, each, request, accept(n=n)) for each, n in senders] == [400, 202, 400]
    assert [text_in(each["result"]) for each in stream] == ['{"n":2}']


def test_an_older_client_cancels_a_call_that_has_asked_it(url, keys):
    stream = streamed_call(url, keys[0], "t")
    headers, request = next(stream), next(stream)
    cancel(url, headers)
    taken_back, answer = stream
    assert (taken_back["method"], taken_back["params"]) == ("notifications/cancelled", {"requestId": request["id"]})
    assert was_cancelled(answer)


def test_a_question_that_has_expired_is_taken_back_and_a_late_answer_is_told_so(url, keys, client):
    asked = client.call("brief")
    _, _, taken_back, answer = streamed_call(url, keys[0], "brief")
    assert taken_back["method"] == "notifications/cancelled"
    assert text_in(answer["result"]).startswith("expired")
    assert text_in(client.answer(asked, dict.fromkeys(asked["inputRequests"], accept()), "brief")).startswith("expired")
