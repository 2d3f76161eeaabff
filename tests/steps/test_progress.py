import pytest

from tests.support.clients import ERAS, call_tool, official_client, text_of
from tests.support.documents import pipeline, step, tool


@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_asks_is_told_each_time_the_progress_grows(toolrail, era):
    steps = [step("progress", progress=done, total=2, text="{{ args.job }}") for done in (1, 1, 0, 2)]
    url = toolrail.deploy(pipeline(tool("t", *steps, step("wait", ms=50))))
    heard = []

    async def on_progress(*update):
        heard.append(update)

    with official_client(url, era) as client:
        assert client.call("t", {"job": "x"}, progress_callback=on_progress).structured_content == {"job": "x"}
    assert heard == [(1, 2, "x"), (2, 2, "x")]
    assert text_of(call_tool(url, "t", {"job": "x"}, era, {"accept": "application/json"})) == '{"job":"x"}'
