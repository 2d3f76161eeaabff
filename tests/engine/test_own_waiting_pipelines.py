"""A step that calls one of this installation's own tools, which waits for a person."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support.clients import call_tool, text_of
from tests.support.documents import pipeline, step, tool, transform
from tests.support.durable import approval, ask
from tests.support.mcp_servers import connect
from tests.support.processes import wait_until

COUNT = step("store", action="increment", key="paid", scope="pipeline")


def calling(toolrail, *inner_steps, **keys):
    """The inner pipeline's slug, and the URL of one whose tool `t` calls it."""
    toolrail.deploy(inner := pipeline(tool("pay", *inner_steps), internalApi=True))
    flow = connect(f"/mcp/{inner['slug']}"), step("callMcpTool", server="remote", tool="pay")
    return inner["slug"], toolrail.deploy(pipeline(tool("t", *flow, transform("{{ message.text }}"), **keys)))


def approvals(toolrail, slug, status="open"):
    return toolrail.api.get("approvals", params={"pipeline": slug, "status": status}).json()["results"]


def test_a_background_tool_waits_for_another_pipeline_s_approval(toolrail):
    slug, url = calling(toolrail, approval(approvers=["admin"]), COUNT, background=True)
    with ThreadPoolExecutor(1) as thread:
        answer = thread.submit(call_tool, url, "t")
        [asked] = wait_until(lambda: approvals(toolrail, slug))
        toolrail.api.post(f"approvals/{asked['id']}/approve", json={}).raise_for_status()
        assert json.loads(text_of(answer.result())) == {"value": 1, "found": False}


def test_a_plain_tool_that_runs_out_of_time_withdraws_the_approval(toolrail):
    slug, url = calling(toolrail, approval(approvers=["admin"]), COUNT, timeoutMs=2000)
    assert text_of(call_tool(url, "t")).startswith("timeout: The outcome is unknown.")
    wait_until(lambda: approvals(toolrail, slug, "closed"))


def test_another_pipeline_s_question_fails_with_the_cause(toolrail):
    _, url = calling(toolrail, ask(), COUNT)
    assert "must ask the user a question" in text_of(call_tool(url, "t"))
