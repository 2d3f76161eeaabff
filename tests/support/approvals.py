"""Calls that wait for an approval, on a running installation."""

import uuid

from tests.support.clients import call_tool, message_of, rpc
from tests.support.documents import pipeline, tool, transform
from tests.support.durable import approval
from tests.support.processes import wait_until

_TAKES_TASKS = {
    "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
    "io.modelcontextprotocol/clientInfo": {"name": "Desk Agent", "version": "2"},
}


def refunds(approvers="{{ args.approvers }}", details=None, **trigger):
    """Its tool `refund` answers with the decision."""
    asking = approval("agreed", title="{{ args.title }}", approvers=approvers, details=details)
    return pipeline(tool("refund", transform("found", "find_order"), asking), **trigger)


class Refund:
    """One call of `refund`, which has come to its approval."""

    def __init__(self, site, url, *approvers, headers=None, **arguments):
        self.url, self.headers = url, headers
        arguments = {"title": f"Refund {uuid.uuid4().hex}", "approvers": approvers} | arguments
        self.title = arguments["title"]
        sent = {"name": "refund", "arguments": arguments, "_meta": _TAKES_TASKS}
        assert (answered := rpc(url, "tools/call", sent, headers=headers)).is_success, answered.text

        def listed():
            found = site.api.get("approvals", params={"status": "all"}).json()["results"]
            return next((each for each in found if each["title"] == self.title), None)

        self.approval = wait_until(listed)
        self.id = self.approval["id"]
        self.link = f"/auth/approvals/{self.id}"

    def result(self):
        return result_of(self.url, self.approval["runId"], self.headers)


def result_of(url, run_id, headers=None):
    return message_of(call_tool(url, "get_run_result", {"runId": run_id}, headers=headers))["result"]
