"""What must work across replicas while nothing is wrong."""

import asyncio
import json
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy

import pytest
from mcp.shared.subscriptions import PromptsListChanged, ResourcesListChanged, ResourceUpdated
from websockets.sync.client import connect

from builder.sample_services.running import SampleServices
from tests.support.clients import ERAS, MODERN, call_tool, official_client, text_of
from tests.support.documents import ECHO, pipeline, prompt, resource, step, tool, transform
from tests.support.examples import everything_shown, example, link_sample_account
from tests.support.history import only_run, wait_for_runs
from tests.support.installation import Installation, plain_client
from tests.support.load import call_bytes, send_all
from tests.support.portal import portal_visitor
from tests.support.processes import wait_until
from tests.support.sign_in import OAuthClient, add_member, bearer, new_address, orders, post_to, status_with
from tests.support.topology import metric
from tests.support.upstream import web_server
from tests.support.web import visitor


def at_each(topology, document):
    return [f"{replica.external}/mcp/{document['slug']}" for replica in topology.replicas]


def test_processes_that_start_together_migrate_once_and_share_one_signing_key(topology):
    applied = topology.rows("SELECT app, name FROM django_migrations")
    assert len(applied) == len(set(applied)) > 0
    with plain_client() as client:
        first, second = (client.get(f"{each.external}/.well-known/jwks.json").json() for each in topology.replicas)
    assert first == second


def test_nginx_spreads_calls_and_keeps_the_gateways_apart(topology):
    document = pipeline(ECHO, allowAnonymous=True)
    url, slug = topology.deploy(document), document["slug"]
    for _ in range(12):
        assert text_of(call_tool(url, "echo", headers={"x-forwarded-for": "203.0.113.9"})) == "{}"
    wait_until(lambda: all(metric(each, "toolrail_calls_total", pipeline=slug) for each in topology.replicas))
    assert {run["address"] for run in wait_for_runs(topology.builder, document, 12)} == {"203.0.113.9"}

    topology.deploy(document | {"trigger": {}})
    assert call_tool(url, "echo").status_code == 401
    topology.deploy(document | {"trigger": {"externalApi": False, "internalApi": True}})
    assert call_tool(url, "echo").status_code == 404
    assert text_of(call_tool(f"{topology.internal}/mcp/{slug}", "echo")) == "{}"
    with plain_client() as client:
        assert client.get(f"{topology.external}/metrics").status_code == 404


@pytest.mark.parametrize("era", ERAS)
def test_a_client_behind_nginx_gets_progress_and_hears_of_a_deploy(topology, era):
    steps = step("progress", progress=1), step("wait", ms=10), transform("done")
    document, heard = pipeline(tool("t", *steps), allowAnonymous=True), []

    async def on_progress(progress, total, message):
        heard.append(progress)

    with official_client(topology.deploy(document), era) as client, client.listening() as wait_until_told:
        assert (client.call("t", progress_callback=on_progress).content[0].text, heard) == ("done", [1])
        document["tools"].append(ECHO)
        topology.deploy(document)
        wait_until_told()
        assert [each.name for each in client.tools()] == ["t", "echo"]


@pytest.mark.parametrize("era", ERAS)
def test_a_deploy_tells_subscribers_on_any_replica_of_just_what_it_changed(topology, era):
    def library(policy, terms, **prompts):
        resources = [
            resource("policy", "docs://policy", transform(policy)),
            resource("terms", "terms://{country}", step("call", subflow="terms")),
            resource("unwatched", "docs://unwatched", transform(policy + terms)),
        ]
        subflows = {"terms": {"flows": {"onProcess": [transform(terms)]}}}
        listed = [prompt(name, transform(text)) for name, text in prompts.items()]
        return empty | {"resources": resources, "subflows": subflows, "prompts": listed}

    async def post_to_the_second_replica(request):
        if request.method == "POST":
            request.url = request.url.copy_with(port=topology.replicas[1].ports["external"])
            request.headers["host"] = request.url.netloc.decode()

    async def note_the_stream(response):
        if response.request.method == "GET":
            is_listening.set()

    empty, is_listening = pipeline(ECHO), threading.Event()
    topology.deploy(library("Old", "Old"))
    hooks = {"request": [post_to_the_second_replica], "response": [note_the_stream]}
    with (
        official_client(at_each(topology, empty)[0], era, hooks=hooks) as client,
        client.subscribed("docs://policy", "terms://uk") as next_change,
    ):
        assert era == MODERN or is_listening.wait(30)
        topology.deploy(library("New", "Old"))
        assert next_change() == ResourceUpdated("docs://policy")
        topology.deploy(library("New", "New"))
        assert next_change() == ResourceUpdated("terms://uk")
        topology.deploy(library("New", "New", first="Hello"))
        assert next_change() == PromptsListChanged()
        if era != MODERN:
            client.unsubscribe("terms://uk")
        topology.deploy(empty)
        assert [next_change() for _ in range(3)] == [
            ResourcesListChanged(),
            PromptsListChanged(),
            ResourceUpdated("docs://policy"),
        ]
    assert not topology.rows("SELECT 1 FROM store_subscription WHERE uri = 'terms://uk'")


def test_a_revoked_key_opens_no_replica(topology):
    document = pipeline(ECHO, apiKey=True)
    topology.deploy(document)
    headers = {"apikey": topology.builder.key_for(document, name="leaked")}

    def statuses():
        return [call_tool(url, "echo", headers=headers).status_code for url in at_each(topology, document)]

    wait_until(lambda: statuses() == [200, 200])
    topology.builder.api.delete("keys/leaked").raise_for_status()
    wait_until(lambda: statuses() == [401, 401])


def test_a_person_signs_in_across_replicas_without_the_builder(topology):
    url = topology.deploy(document := orders({}))
    first, second = (each.external for each in topology.replicas)

    def statuses(tokens):
        return [status_with(tokens, each) for each in at_each(topology, document)]

    topology.builder.process.send_signal(signal.SIGSTOP)
    try:
        with portal_visitor(topology.external, "admin") as person, plain_client() as stranger:
            client = OAuthClient(topology.external)
            assert stranger.get(topology.external + client.authorize_path(url, state="s" * 5000)).status_code == 302
            tokens, code, raced = client.sign_in(person, url), client.code(person, url), client.sign_in(person, url)
        assert statuses(tokens) == [200, 200]
        at_either = [copy(client) for _ in range(6)]
        for each, gateway in zip(at_either, [first, second] * 3, strict=True):
            each.gateway = gateway
        with ThreadPoolExecutor(6) as pool:
            for use in (lambda each: each.exchange(code), lambda each: each.refresh(raced)):
                assert sorted(answer.status_code for answer in pool.map(use, at_either)) == [200] + [400] * 5
        assert at_either[0].post("revoke", token=tokens["refresh_token"]).status_code == 200
        wait_until(lambda: statuses(tokens) == [401, 401])
        address = new_address()
        assert [post_to(each, "register", address).status_code for each in [first, second] * 31][59:] == [400, 429, 429]
    finally:
        topology.builder.process.send_signal(signal.SIGCONT)


def test_two_people_each_get_their_own_tasks_through_expiry_rotation_and_revocation(topology):
    samples, document = SampleServices(), example("my-tasks")
    document["trigger"]["signInGrants"] = [{"group": "staff", "scopes": []}]
    own = {"ada": ["Approve the March budget", "Call the auditor"], "bob": ["Order new chairs"]}
    service, browsers, clients, errors = samples.tasks, {}, {}, []

    def answer(account, replica=0):
        result = clients[account, replica].call("my_tasks")
        errors.extend([result.content[0].text] * result.is_error)
        return result.content[0].text if result.is_error else result.structured_content["open"]

    def link(account):
        link_sample_account(browsers[account], answer(account), account)
        wait_until(lambda: all(has_account(account, replica) for replica in (0, 1)))

    def has_account(account, replica):
        return "account_not_linked" not in answer(account, replica)

    def refreshes_for_calls_at_once():
        calls = list(clients) * 3
        service.refreshes.clear()
        with ThreadPoolExecutor(len(calls)) as threads:
            assert list(threads.map(lambda call: answer(*call), calls)) == [own[account] for account, _ in calls]
        return sorted(service.refreshes)

    with samples.running(), ExitStack() as stack:
        settings = samples.connections()["sample-tasks"]
        topology.builder.api.put("connections/sample-tasks", json=settings).raise_for_status()
        usernames = {account: add_member(topology.builder, "staff") for account in own}
        url = topology.deploy(document)
        for account, username in usernames.items():
            browsers[account] = stack.enter_context(portal_visitor(topology.external, username))
            headers = bearer(OAuthClient(topology.external).sign_in(browsers[account], url))
            for replica, at_replica in enumerate(at_each(topology, document)):
                clients[account, replica] = stack.enter_context(official_client(at_replica, ERAS[replica], headers))

        assert browsers["bob"].get(answer("ada").split()[-1]).status_code == 403
        service.lifetime = 0  # Each token has expired by the time that it could be sent.
        link("ada")
        link("bob")
        service.lifetime = 3600
        assert refreshes_for_calls_at_once() == ["ada", "bob"]
        assert refreshes_for_calls_at_once() == []
        # Before their time, so that only a 401 tells. A refresh token that was used before would end its account.
        service.end_access_tokens()
        assert refreshes_for_calls_at_once() == ["ada", "bob"]

        service.revoke("ada")
        assert [has_account(*call) for call in clients] == [False, False, True, True]
        link("ada")
        assert refreshes_for_calls_at_once() == []

    shown = everything_shown(topology.builder, document, 48) + "".join(
        [*errors, *(each.log for each in topology.replicas)]
    )
    assert "Order new chairs" in shown
    assert [each for each in (service.client_secret, *service.owners) if each in shown] == []


def test_replicas_count_one_rate_limit_together(topology):
    document = pipeline(ECHO, rateLimitPerMinute=25, allowAnonymous=True)
    topology.deploy(document)

    async def call_both():
        urls = at_each(topology, document)
        return await asyncio.gather(*(send_all(url, [call_bytes(url, "echo", {})] * 20, 5) for url in urls))

    replies = [reply for from_one in asyncio.run(call_both()) for reply in from_one]
    assert Counter(reply.status for reply in replies) == {200: 25, 429: 15}
    assert all(0 < int(reply.headers["retry-after"]) <= 60 for reply in replies if reply.status == 429)


def test_an_open_page_hears_of_a_call_that_a_replica_is_still_running(topology):
    may_answer = threading.Event()
    with visitor(topology.builder, "admin") as page, web_server() as upstream, ThreadPoolExecutor() as pool:
        upstream.pages["/"] = lambda _: may_answer.wait(60) and {}
        document = pipeline(
            tool("t", transform("begun"), step("http", url=f"{upstream.url}/")), timeoutMs=90_000, allowAnonymous=True
        )
        url = topology.deploy(document)
        address = f"{topology.builder_url.replace('http', 'ws')}/live?pipeline={document['slug']}"
        cookie = {"cookie": f"toolrail_session={page.cookies['toolrail_session']}"}
        with connect(address, origin=topology.builder_url, additional_headers=cookie, proxy=None) as socket:
            pool.submit(call_tool, url, "t")
            wait_until(lambda: "runs" in json.loads(socket.recv(30))["changed"])
            run = only_run(topology.builder, document, status="running")
        may_answer.set()
    assert [each["status"] for each in run["steps"]] == ["completed", "running"]


def test_the_builder_shows_which_release_each_replica_serves(topology):
    document = pipeline(ECHO)
    topology.deploy(document)
    topology.deploy(document | {"tools": [ECHO, tool("second")]})
    slug = document["slug"]
    wait_until(lambda: topology.states(slug).count("current") == 2)
    listed = topology.builder.api.get(f"pipelines/{slug}/replicas").json()["results"]
    serving = {each["name"]: each["release"] for each in listed if each["state"] == "current"}
    assert list(serving.values()) == [2, 2]
    with visitor(topology.builder, "admin") as page:
        text = page.get(f"/pipelines/{slug}/releases").text
    for replica in topology.replicas:
        assert f":{replica.ports['external']} (process {replica.process.pid})" in text


def test_every_line_of_the_log_is_json(topology):
    url = topology.deploy(
        pipeline(tool("t", step("log", text='two\nlines "quoted"', level="warning")), allowAnonymous=True)
    )
    call_tool(url, "t")
    lines = [json.loads(line) for each in (topology.builder, *topology.replicas) for line in each.log.splitlines()]
    assert all(line.keys() >= {"time", "level", "logger", "message"} for line in lines)
    assert [line["level"] for line in lines if "quoted" in line["message"]] == ["WARNING"]


def test_a_backup_restores_releases_keys_secrets_and_runs(topology, tmp_path):
    topology.builder.api.put("secrets/WORD", json={"value": "open sesame"}).raise_for_status()
    document = pipeline(tool("t", transform("{{ size(secrets.WORD) }}")), apiKey=True)
    url, headers = topology.deploy(document), {"apikey": topology.builder.key_for(document)}
    wait_until(lambda: call_tool(url, "t", headers=headers).status_code == 200)
    run = only_run(topology.builder, document, status="ok")

    # The commands of docs/operations.md.
    programs, file, empty = topology.postgres.programs, tmp_path / "toolrail.dump", topology.postgres.new_database()
    subprocess.run([programs / "pg_dump", "--format=custom", f"--file={file}", topology.database_url], check=True)
    subprocess.run(
        [programs / "pg_restore", "--no-owner", "--single-transaction", f"--dbname={empty}", file], check=True
    )

    restored = Installation(
        tmp_path, DATABASE_URL=empty, TOOLRAIL_SECRET_KEY=topology.builder.environment["TOOLRAIL_SECRET_KEY"]
    )
    with restored.serving(), plain_client(headers=topology.builder.api.headers) as api:
        assert text_of(call_tool(f"{restored.external}/mcp/{document['slug']}", "t", headers=headers)) == "11"
        assert api.get(f"{restored.builder}/api/v1/pipelines/{document['slug']}").json() == document
        assert api.get(f"{restored.builder}/api/v1/runs/{run['id']}").json() == run


def test_with_no_collector_a_valid_traceparent_is_passed_on_as_it_came(topology):
    valid = f"00-{'d' * 32}-{'e' * 16}-01"
    with web_server() as upstream:
        url = topology.deploy(pipeline(tool("t", step("http", url=upstream.url)), allowAnonymous=True))
        for headers in ({"traceparent": valid}, {"traceparent": "nonsense"}, {}):
            call_tool(url, "t", headers=headers)
    assert [request.headers["traceparent"] for request in upstream.requests] == [valid, None, None]
