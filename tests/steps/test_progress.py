import json

import pytest

from tests.support.clients import ERAS, call_tool, official_client, rpc, text_of
from tests.support.documents import pipeline, step, tool, transform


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


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("token", [0, "é 1"])
def test_parallel_branches_share_one_stream_which_ends_with_the_answer(toolrail, era, token):
    branches = {name: [step("progress", progress=done, text="a\nb")] for done, name in enumerate("abc")}
    url = toolrail.deploy(pipeline(tool("t", {"type": "parallel", "flows": branches}, transform("done"))))
    response = rpc(url, "tools/call", {"name": "t", "_meta": {"progressToken": token}}, era)
    *told, answer = (json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:"))
    assert told == [
        {
            "jsonrpc": "2.0",
            "method": "notifications/progress",
            "params": {"progressToken": token, "progress": done, "message": "a\nb"},
        }
        for done in range(3)
    ]
    assert answer["result"]["content"][0]["text"] == "done"


@pytest.mark.parametrize("era", ERAS)
def test_a_call_that_reports_nothing_is_answered_as_json_although_progress_was_asked_for(toolrail, era):
    url = toolrail.deploy(pipeline(tool("t", step("wait", ms=1))))
    response = rpc(url, "tools/call", {"name": "t", "_meta": {"progressToken": 1}}, era)
    assert (response.headers["content-type"], text_of(response)) == ("application/json", "{}")
