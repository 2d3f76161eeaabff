"""A result reaches each client in a form that it can read."""

import json

import pytest

from builder.testing.reply_preview import preview_of
from tests.support.clients import ERAS, LEGACY, MODERN, call_tool, message_of, official_client, rpc
from tests.support.documents import pipeline, schema, step, tool
from tests.support.history import only_run

PROGRESS = step("progress", progress=1)
WITH_PROGRESS = {"name": "t", "_meta": {"progressToken": 1}}
MEBIBYTE = 1024 * 1024


def after_progress(toolrail, era, arguments, *steps, **keys):
    """The result as the official client gets it, and the run."""
    document, heard = pipeline(tool("t", *(steps or [PROGRESS]), **keys)), []

    async def on_progress(progress, total, message):
        heard.append(progress)

    with official_client(toolrail.deploy(document), era) as client:
        result = client.call("t", arguments, progress_callback=on_progress)
    assert heard == [1]
    return result, only_run(toolrail, document)


@pytest.mark.parametrize("era", ERAS)
def test_a_560_kb_object_arrives_after_a_progress_step(toolrail, era):
    sent = {"text": "x" * 560_000}
    result, run = after_progress(toolrail, era, sent, outputSchema=schema("text", text="string"))
    assert (result.structured_content, run["status"]) == (sent, "ok")
    assert "structuredContent" in result.content[0].text


@pytest.mark.parametrize("era", ERAS)
def test_text_that_would_only_be_too_large_if_escaped_arrives_in_both_forms(toolrail, era):
    sent = {"text": "é" * 250_000}
    result, _ = after_progress(toolrail, era, sent)
    assert result.structured_content == json.loads(result.content[0].text) == sent


@pytest.mark.parametrize("era", ERAS)
def test_a_result_that_no_event_can_hold_is_an_error_for_the_client_and_in_history(toolrail, era):
    result, run = after_progress(toolrail, era, {"text": "x" * 2 * MEBIBYTE})
    assert result.is_error
    assert "The tool ran to its end" in result.content[0].text
    assert (run["status"], run["code"]) == ("error", "output_invalid")


@pytest.mark.parametrize("era", ERAS)
def test_near_the_limit_the_client_always_gets_the_result_or_the_error(toolrail, era):
    respond = step("respond", content=[{"type": "text", "text": "{{ args.text }}"}])
    url = toolrail.deploy(pipeline(tool("t", PROGRESS, respond), description="d" * 1000))

    async def ignore(*_):
        pass

    with official_client(url, era) as client:
        texts = ["x" * (MEBIBYTE - spare) for spare in (4096, 2048, 1024, 512, 64)]
        results = [client.call("t", {"text": text}, progress_callback=ignore) for text in texts]
    assert results[0].content[0].text == texts[0]
    assert results[-1].is_error


@pytest.mark.parametrize("era", ERAS)
def test_a_huge_progress_text_and_error_are_cut(toolrail, era):
    huge = step("progress", progress=1, text="{{ args.text }}")
    failing = step("respond", content=[{"type": "text", "text": "{{ args.text }}"}], isError=True)
    result, _ = after_progress(toolrail, era, {"text": "No. " * MEBIBYTE}, huge, failing)
    assert result.is_error
    assert result.content[0].text.startswith("No. No.")


def test_a_revision_with_no_structured_content_keeps_the_text(toolrail):
    url, sent = toolrail.deploy(pipeline(tool("t", PROGRESS))), {"text": "x" * 560_000}
    result = message_of(rpc(url, "tools/call", WITH_PROGRESS | {"arguments": sent}, "2025-03-26"))["result"]
    assert json.loads(result["content"][0]["text"]) == sent
    assert "structuredContent" not in result


@pytest.mark.parametrize("value", [[1, 2], [], "text", 0, False])
def test_structured_content_that_is_no_object_comes_in_a_form_that_the_revision_has(toolrail, value):
    url = toolrail.deploy(pipeline(tool("t", step("respond", structured="{{ args.value }}"))))
    for era, expected in ((MODERN, value), (LEGACY, {"result": value})):
        with official_client(url, era) as client:
            result = client.call("t", {"value": value})
        assert (result.is_error, result.structured_content) == (False, expected)
        assert result.content[0].text == (value if value == "text" else json.dumps(value, separators=(",", ":")))


def test_a_list_does_not_pass_for_an_output_schemas_object(toolrail):
    url = toolrail.deploy(pipeline(tool("t", step("respond", structured=[1, 2]), outputSchema=schema())))
    assert message_of(call_tool(url, "t"))["result"]["content"][0]["text"].startswith("output_invalid")


@pytest.mark.parametrize(("value", "text"), [([1, 2], "[1,2]"), ("words", "words"), (0, "0")])
def test_the_preview_shows_such_a_result_once(value, text):
    [part] = preview_of({"reply": {"content": [{"type": "text", "text": text}], "structuredContent": value}}).parts
    title, shown = part.title, part.text
    assert (title, json.loads(shown)) == ("Structured content, also sent as text", value)
