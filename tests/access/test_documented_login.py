import json
import re

from tests.support.clients import call_tool, message_of, text_of
from tests.support.identity import bearer
from tests.support.installation import ROOT, Installation
from tests.support.upstream import web_server


def test_the_login_tool_in_the_manual_works_as_written(tmp_path):
    manual = (ROOT / "docs/access.md").read_text()
    documents = [json.loads(block) for block in re.findall(r"```json(.*?)```", manual, re.DOTALL)]
    site = Installation(tmp_path, TOOLRAIL_EGRESS_ALLOW="127.0.0.1")
    with web_server() as accounts:
        site.migrated().run("var", "set", "accounts_api", accounts.url)
        assert site.run("apply", *map(site.file, documents)).stderr == ""
        with site.serving():

            def log_in(status, body):
                accounts.pages["/redeem"] = (status, {"Content-Type": "application/json"}, json.dumps(body).encode())
                return message_of(call_tool(f"{site.external}/mcp/login", "log_in", {"code": "123456"}))["result"]

            token = log_in(200, {"id": 42})["structuredContent"]["jwt"]
            orders = f"{site.external}/mcp/orders"
            assert text_of(call_tool(orders, "whose_orders", headers=bearer(token))) == "Orders of 42"
            assert call_tool(orders, "whose_orders").status_code == 401
            for refused in (log_in(403, {"id": 42}), log_in(200, {"id": None})):
                assert refused["content"][0]["text"] == "login_failed: The code was not accepted."
