"""Steps that connect to this installation's own pipelines, in a real server."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.clients import ERAS, call_tool, message_of, official_client, text_of
from tests.support.documents import pipeline, schema, step, tool, transform
from tests.support.history import only_run, wait_for_runs
from tests.support.installation import ROOT, Installation
from tests.support.mcp_servers import connect, mcp_server
from tests.support.models import PROVIDERS, model_api
from tests.support.web import visitor

BEARER = {"Authorization": "'Bearer ' + workflow.step(0).jwt"}
WHO = tool("who", transform("{{ caller.gateway }} {{ caller.claims.?sub.orValue('nobody') }}"))


@pytest.fixture(scope="module")
def models():
    with model_api("openai") as openai, model_api("anthropic") as anthropic:
        yield {"openai": openai, "anthropic": anthropic}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # No peer is internal, so only the way inside the process leads to the internal gateway.
    settings = {"TOOLRAIL_EGRESS_ALLOW": "127.0.0.1", "TOOLRAIL_INTERNAL_NETWORKS": "192.0.2.0/24"}
    with Installation(tmp_path_factory.mktemp("own"), **settings).serving_with_admin() as installation:
        yield installation


def use(name):
    return step("callMcpTool", server="remote", tool=name), transform("{{ message.text }}")


def orders():
    read, write = tool("find", transform("Shipped."), scopes=["read"]), tool("cancel", transform(1), scopes=["write"])
    return pipeline(read, write, WHO, tokenJwt=True)


def token_for(document):
    return step("generateJwt", subject="ann", scopes=["read"], audience=[document["slug"]])


def answer_of(installation, *steps, **arguments):
    url = installation.deploy(pipeline(tool("t", *steps, inputSchema=schema(url={"type": "string", "default": ""}))))
    return text_of(call_tool(url, "t", arguments))


@pytest.mark.parametrize(("provider", "era"), list(zip(PROVIDERS, ERAS, strict=True)))
def test_the_journey(site, models, provider, era):
    model, target = models[provider], orders()
    own_url = site.deploy(target)
    with mcp_server(era) as other:
        agent, answer = model.step(), transform("{{ message.text }}")
        flow = token_for(target), connect(own_url, "orders", headers=BEARER), agent, answer
        both = tool("both", *flow[:2], connect(other.url), model.step(tools=["orders.who", "remote.count"]), answer)
        asker = pipeline(tool("ask", *flow), both, tool("alone", agent, answer), timeoutMs=120_000)
        with official_client(site.deploy(asker), era) as client:
            model.will([("find", {})], lambda model: f"It says: {model.results[0]}")
            assert (client.text("ask"), list(model.offered)) == ("It says: Shipped.", ["find", "who"])
            model.will([("who", {}), ("count", {})], lambda model: " and ".join(model.results))
            assert client.text("both") == "external ann and 1"
            model.will("I have no tools.")
            assert (client.text("alone"), model.offered) == ("I have no tools.", {})

    asked, caused = only_run(site, asker, tool="ask"), only_run(site, target, tool="find")
    calls = asked["steps"][2]["calls"]
    assert [(call["kind"], call.get("runId")) for call in calls] == [
        *(("model", None), ("tool", caused["id"]), ("model", None))
    ]
    assert (caused["caller"], caused["address"]) == ("ann", "this installation")
    assert "eyJ" not in json.dumps([asked, caused]) + site.log
    with visitor(site, "admin") as admin:
        page = admin.get(f"/runs/{asked['id']}").text
    assert all(text in page for text in ("orders.find", "10 in, 3 out", f'href="/runs/{caused["id"]}"'))


def test_every_access_check_applies(site):
    target = orders()
    site.deploy(target)
    path, token = f"/mcp/{target['slug']}", token_for(target)
    assert "mcp_connect_failed: The server answered 401" in answer_of(site, connect(path), *use("who"))
    wrong_audience = step("generateJwt", scopes=["read"])
    assert "401" in answer_of(site, wrong_audience, connect(path, headers=BEARER, discover="now"))
    assert "mcp_tool_error: The server answered 403" in answer_of(
        site, token, connect(path, headers=BEARER), *use("cancel")
    )
    refused = wait_for_runs(site, target, 3, status="refused")
    assert [run["code"] for run in refused] == ["unauthorized", "unauthorized", "insufficient_scope"]


def test_only_a_literal_path_reaches_an_internal_pipeline(site):
    target = pipeline(WHO, externalApi=False, internalApi=True)
    external_url, path = site.deploy(target), f"/mcp/{target['slug']}"
    assert answer_of(site, connect(path), *use("who")) == "internal nobody"
    assert "must be written out" in answer_of(site, connect("{{ args.url }}"), *use("who"), url=path)
    assert "There is no MCP server at this address." in answer_of(site, connect(external_url), *use("who"))


def test_its_own_external_url_needs_no_allow_list_and_other_private_addresses_block_a_save(toolrail):
    url = toolrail.deploy(pipeline(WHO))
    assert answer_of(toolrail, connect(url), *use("who")) == "external nobody"
    document = pipeline(tool("t", connect(f"{toolrail.internal}/mcp/any")))
    toolrail.put(document)
    refusal = toolrail.api.post(f"pipelines/{document['slug']}/deploy")
    assert (refusal.status_code, "not public" in refusal.text) == (422, True)
    # It has no database, so it cannot know what an admin has allowed.
    assert re.search("warning: .* is not public", toolrail.run("lint", toolrail.file(document)).stdout)


def post_to(url):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "who"}}
    return step("http", method="POST", url=url, json=message, allowStatus=[401]), transform("{{ message.status }}")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_only_a_literal_url_counts_as_this_machine(site, host):
    target = pipeline(WHO)
    url = site.deploy(target).replace("127.0.0.1", host)
    assert answer_of(site, connect(url), *use("who")) == "external nobody"
    assert answer_of(site, *post_to(url)) == "200"
    assert "401" in answer_of(site, connect("{{ args.url }}"), *use("who"), url=url)
    assert answer_of(site, *post_to("{{ args.url }}"), url=url) == "401"
    site.deploy(target | {"trigger": {"allowAnonymous": True}})
    assert answer_of(site, connect("{{ args.url }}"), *use("who"), url=url) == "external nobody"
    assert answer_of(site, *post_to("{{ args.url }}"), url=url) == "200"


@pytest.mark.parametrize("way", ["path", "url", "another-name", "http-step"])
def test_a_pipeline_that_calls_itself_stops_at_the_depth_limit(site, way):
    path = f"/mcp/loop-{way}"
    url = {"path": path, "another-name": f"http://localhost:{site.ports['external']}{path}"}.get(
        way, site.external + path
    )
    steps = connect(url), *use("t")
    if way == "http-step":
        steps = [
            step(
                "http",
                method="POST",
                url=url,
                json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "t"}},
            )
        ]
    document = pipeline(tool("t", *steps), slug=f"loop-{way}")
    text = text_of(call_tool(site.deploy(document), "t", headers={"Toolrail-Depth": "-5"}))
    assert way == "http-step" or text.endswith("calling itself more than 8 deep, which is the limit.")
    runs = wait_for_runs(site, document, 10)
    assert (len(runs), [run["code"] for run in runs if run["status"] == "refused"]) == (10, ["too_deep"])


def test_an_agent_that_calls_its_own_pipeline_asks_the_model_once_at_each_depth(site, models):
    model = models["openai"]
    model.will([("t", {})])
    url = site.deploy(pipeline(tool("t", connect("/mcp/loop-agent"), model.step()), slug="loop-agent"))
    assert text_of(call_tool(url, "t")).startswith("too_deep: Toolrail is calling itself")
    assert len(model.bodies) == 9


def test_a_timeout_cancels_the_run_that_it_caused(site):
    target = pipeline(tool("slow", step("wait", ms=25_000)))
    site.deploy(target)
    url = site.deploy(pipeline(tool("t", connect(f"/mcp/{target['slug']}"), *use("slow")), timeoutMs=1500))
    assert text_of(call_tool(url, "t")).startswith("timeout")
    assert only_run(site, target)["status"] == "cancelled"


def test_a_client_outside_is_not_told_the_runs_id(site):
    assert "toolrail/runId" not in json.dumps(message_of(call_tool(site.deploy(pipeline(WHO)), "who")))


def test_a_draft_is_tested_against_a_live_pipeline_in_a_process_with_no_gateway(tmp_path):
    installation, target = Installation(tmp_path, TOOLRAIL_SECRET_KEY="k" * 50), orders()
    draft = pipeline(tool("t", token_for(target), connect(f"/mcp/{target['slug']}", headers=BEARER), use("who")[0]))
    with installation.serving_with_admin("--role", "builder"):
        installation.deploy(target)
        installation.put(draft)
        tested = installation.api.post(f"pipelines/{draft['slug']}/test", json={"tool": "t"}).raise_for_status().json()
        called = tested["steps"][-1]
        assert (called["output"]["text"], called["runId"]) == ("external ann", only_run(installation, target)["id"])


AS_STAND_IN = """
import asyncio, dataclasses, json, sys
import builder.asgi
from builder.host.services import get_services
from runtime.access.caller import Caller
from runtime.engine.call import Call
from runtime.engine.compile import compile_document
from runtime.operations.tools import tool_operation

async def main(document, slug):
    caller = Caller(claims={"sub": "made-up"}, scopes=frozenset(["read"]), is_test=True)
    snapshot = await get_services().catalog.after_next_poll()
    around = dataclasses.replace(snapshot.environment_of(1), stand_ins={slug: caller})
    for tool in document["tools"]:
        call = Call(tool_operation(compile_document(document).require_plan(), tool["name"]), tool["name"], {}, around)
        await call.task
        print(call.reply.content[0]["text"])

asyncio.run(main(json.loads(sys.argv[1]), sys.argv[2]))
"""


def test_a_made_up_caller_needs_no_credential_and_is_held_to_its_scopes_and_to_the_literal_path(site):
    target = orders()
    url, path = site.deploy(target), f"/mcp/{target['slug']}"
    ways = {"a": (path, "who"), "b": (path, "cancel"), "c": (url, "who")}
    document = pipeline(*(tool(name, connect(way), *use(called)) for name, (way, called) in ways.items()))
    command = [sys.executable, "-c", AS_STAND_IN, json.dumps(document), target["slug"]]
    done = subprocess.run(command, env=site.environment, cwd=ROOT, capture_output=True, text=True, timeout=120)
    let_in, beyond_scopes, by_url = done.stdout.splitlines()
    assert (let_in, "403" in beyond_scopes, "401" in by_url) == ("external made-up", True, True)


def test_the_examples_say_what_is_missing_and_then_answer(site, models):
    def example(name):
        return json.loads((ROOT / f"examples/{name}.json").read_text())

    model = models["openai"]
    with official_client(site.deploy(example("order-assistant"))) as client:
        assert "needs the Order tools example" in client.text("order_status", {"order_id": "A-1042"})
        site.deploy(example("order-tools"))
        assert client.text("order_status", {"order_id": " a-1042"}) == "shipped"
        assert "There is no order A-9." in client.text("order_status", {"order_id": "A-9"})
        assert client.text("ask", {"question": "Where?"}).startswith("No model is set up.")
        for name, value in {"MODEL_URL": model.base_url, "MODEL": "small"}.items():
            site.api.put(f"variables/{name}", json={"value": value}).raise_for_status()
        model.will([("find_order", {"order_id": "A-1043"})], lambda model: json.loads(model.results[0])["status"])
        assert (client.text("ask", {"question": "Where?"}), list(model.offered)) == ("being packed", ["find_order"])
