import pytest

from tests.support.clients import ERAS, official_client
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.engine import run, step_problems, text_of

IMAGE = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
EVERY_KIND = [
    {"type": "text", "text": "Hello", "annotations": {"audience": ["user"], "priority": 0.5}},
    IMAGE,
    {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
    {"type": "resource", "resource": {"uri": "file:///a.txt", "mimeType": "text/plain", "text": "A"}},
    {"type": "resource", "resource": {"uri": "file:///a.bin", "blob": "AAE="}},
    {"type": "resource_link", "uri": "file:///b.txt", "name": "b"},
]


@pytest.mark.parametrize("era", ERAS)
def test_every_kind_of_content_reaches_a_client(toolrail, era):
    url = toolrail.deploy(pipeline(tool("t", step("respond", content=EVERY_KIND), step("throw"))))
    with official_client(url, era) as client:
        result = client.call("t")
    assert not result.is_error
    assert [block.model_dump(by_alias=True, exclude_none=True) for block in result.content] == EVERY_KIND


def test_image_data_may_be_computed_and_wrapped_but_must_be_base64():
    respond = step("respond", content=[IMAGE | {"data": "{{ args.png }}"}])
    assert run(respond, arguments={"png": "iVBORw0K\r\nGgo=\n"}).content == [IMAGE]
    assert "content[0].data: Must be base64" in text_of(run(respond, arguments={"png": "data:image/png"}))
    assert "Must be base64" in step_problems(step("respond", content=[IMAGE | {"data": "?"}]))[0]


def test_without_content_it_sends_the_structured_result_or_else_the_message():
    result = run(step("respond", structured={"n": "{{ 1 }}"}), outputSchema=schema(n="integer"))
    assert (text_of(result), result.structured) == ('{"n":1}', {"n": 1})
    assert text_of(run(transform("so far"), step("respond"))) == "so far"


def test_an_error_is_text_only():
    result = run(step("respond", content=[IMAGE, {"type": "text", "text": "No."}], structured={"a": 1}, isError=True))
    assert (result.is_error, text_of(result), result.structured) == (True, "No.", None)


def test_in_on_exception_it_is_an_error_unless_it_says_otherwise():
    assert run(step("throw"), on_exception=[step("respond")]).is_error
    assert not run(step("throw"), on_exception=[step("respond", isError=False)]).is_error
