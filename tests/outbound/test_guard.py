"""Addresses are judged without connecting. Connections go only to servers that the test started."""

import ast
import asyncio
import gzip
import re
import socket
from contextlib import aclosing
from os.path import normpath

import pytest

from runtime.outbound.addresses import EgressPolicy
from runtime.outbound.client import GuardedClient
from runtime.outbound.transport import EgressDenied, OutboundError
from tests.support.installation import ROOT
from tests.support.upstream import web_server


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1"),
        *("192.0.0.8", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff0e::1", "::10.0.0.1", "2001::1"),
        *("::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::1"),
    ],
)
def test_an_address_that_is_not_public_is_refused_however_it_is_wrapped(address):
    assert not EgressPolicy().allows("example.com", 443, address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_is_allowed(address):
    assert EgressPolicy().allows("example.com", 443, address)


def test_the_allow_list_takes_hosts_ports_and_networks():
    policy = EgressPolicy.parse(" Login.Corp , db.corp:5432,10.1.0.0/16, [::1]:8080, bücher.corp")
    opened = [("login.corp", 1, "10.9.9.9"), ("db.corp", 5432, "10.9.9.9"), ("x", 1, "10.1.2.3"), ("x", 8080, "::1")]
    closed = [("db.corp", 5433, "10.9.9.9"), ("x", 1, "10.2.0.1"), ("x.login.corp", 1, "10.9.9.9"), ("x", 80, "::1")]
    assert all(policy.allows(*case) for case in [*opened, ("xn--bcher-kva.corp", 1, "10.9.9.9")])
    assert not any(policy.allows(*case) for case in closed)
    with pytest.raises(ValueError, match="none of these"):
        EgressPolicy.parse("https://login.corp/")


def fetch(*urls, allow="", lookups=None, proxy=""):
    async def to_loopback(host, port):
        (lookups if lookups is not None else []).append(host)
        if host == "outside.test":
            raise OSError("Only the proxy knows this name.")
        return ["127.0.0.1"]

    async def run():
        async with aclosing(GuardedClient(EgressPolicy.parse(allow), to_loopback, proxy)) as client:
            return [await client.fetch(url, 1000, 30) for url in urls]

    return asyncio.run(run())


@pytest.mark.parametrize("host", ["127.0.0.1", "looks-public.test", "bücher.test"])
def test_a_name_that_leads_to_a_private_address_is_never_connected_to(host):
    with web_server() as server, pytest.raises(EgressDenied):
        fetch(f"http://{host}:{server.port}/")
    assert server.requests == []


def test_a_name_that_leads_to_ipv4_inside_ipv6_is_never_connected_to():
    async def to_mapped_loopback(host, port):
        return ["::ffff:127.0.0.1"]

    async def run(url):
        async with aclosing(GuardedClient(EgressPolicy(), to_mapped_loopback)) as client:
            await client.fetch(url, 1000, 30)

    with web_server() as server, pytest.raises(EgressDenied):
        asyncio.run(run(f"http://mapped.test:{server.port}/"))
    assert server.requests == []


def test_it_connects_to_the_address_that_it_checked_and_keeps_the_name_but_no_cookies():
    lookups = []
    with web_server() as server:
        server.pages["/"] = (200, {"Set-Cookie": "a=b"}, b"ok")
        assert fetch(*[f"http://idp.test:{server.port}/"] * 2, allow="idp.test", lookups=lookups) == [b"ok"] * 2
    assert lookups == ["idp.test"]
    assert [(sent.headers["host"], sent.headers["cookie"]) for sent in server.requests] == [
        (f"idp.test:{server.port}", None)
    ] * 2


def test_each_redirect_is_checked():
    with web_server() as first, web_server() as second:
        first.pages["/"], second.pages["/"] = (302, {"Location": f"{second.url}/"}, b""), 1
        with pytest.raises(EgressDenied):
            fetch(f"{first.url}/", allow=f"127.0.0.1:{first.port}")
        assert second.requests == []
        assert fetch(f"{first.url}/", allow="127.0.0.0/8") == [b"1"]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ((302, {"Location": "/"}, b""), "redirects"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**6))), "larger than"),
    ],
    ids=["loop", "bomb"],
)
def test_an_endless_or_huge_answer_is_refused(page, message):
    with web_server() as server:
        server.pages["/"] = page
        with pytest.raises(OutboundError, match=message):
            fetch(f"{server.url}/", allow="127.0.0.1")


def test_a_name_that_changes_its_address_is_judged_again_for_each_connection():
    answers = iter(["127.0.0.1", "127.0.0.2"])

    async def changing(host, port):
        return [next(answers)]

    async def fetch_twice(url):
        async with aclosing(GuardedClient(EgressPolicy.parse("127.0.0.1"), changing)) as client:
            assert await client.fetch(url, 1000, 30) == b"ok"
            await client.fetch(url, 1000, 30)

    with web_server() as server:
        server.pages["/"] = (200, {"Connection": "close"}, b"ok")
        with pytest.raises(EgressDenied):
            asyncio.run(fetch_twice(f"http://rebinding.test:{server.port}/"))


def test_the_proxy_takes_outside_hosts_and_listed_ones_go_directly():
    with web_server() as proxy, web_server() as inside:
        proxy.pages["/a"], inside.pages["/b"] = 1, 2
        urls = "http://outside.test/a", f"http://inside.test:{inside.port}/b"
        assert fetch(*urls, allow="inside.test", proxy=proxy.url) == [b"1", b"2"]
        with pytest.raises(EgressDenied):
            fetch(f"http://private.test:{inside.port}/b", proxy=proxy.url)
    assert [sent.path for sent in proxy.requests] == ["http://outside.test/a"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_is_down_is_not_taken_for_the_server(scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(OutboundError, match="TOOLRAIL_EGRESS_PROXY"):
            fetch(f"{scheme}://outside.test/", proxy=f"http://127.0.0.1:{closed.getsockname()[1]}")


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    with web_server() as proxy, web_server() as server:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        server.pages["/"] = 1
        assert fetch(f"{server.url}/", allow="127.0.0.1") == [b"1"]
    assert proxy.requests == []


HTTP_CLIENTS = (
    *("httpx", "httpx2", "httpcore", "httpcore2", "requests", "aiohttp", "urllib3", "urllib.request", "http.client"),
    *("jwt.PyJWKClient", "jwt.jwks_client", "twisted.web.client", "mcp.client", "mcp.Client"),
    *("asyncio.open_connection", "socket.create_connection", "openai", "anthropic", "pydantic_ai"),
    "authlib.integrations",
)
GUARD = ("client", "transport", "sample_api", "sdk_transport", "redirects", "pool", "sockets")
# They hand an SDK a client from `sdk_transport`. The tests of their steps show that the egress rule holds for them.
BORROWERS = (
    "mcp/wire",
    "mcp/connection",
    "mcp/session",
    "models/exchange",
    "models/openai_api",
    "models/anthropic_api",
)
# They put a transport of their own on top of the guarded one, as tests/connections shows.
WRAPPERS = ("token_requests", "connections/client", "connections/transports")
# They only read or build a URL, a TLS context, a request or a reply.
READERS = (
    *("relaying", "mcp/listing", "mcp/exact_results", "models/wire", "mail"),
    *(
        "connections/settings",
        "connections/certificates",
        "connections/refusals",
        "../steps/http_messages",
        "../steps/http_paging",
    ),
)
# Only the operator chooses its address, in TOOLRAIL_OIDC_ISSUER, so the guard has nobody to hold back there.
SINGLE_SIGN_ON = "builder/accounts/sso/provider.py"


def http_clients_in(source):
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {prefix + alias.name for alias in node.names}
        elif isinstance(node, ast.Attribute):
            names.add(ast.unparse(node))
    return {client for client in HTTP_CLIENTS for name in names if f"{name}.".startswith(f"{client}.")}


def test_no_other_code_opens_an_http_client():
    sources = [file for package in ("runtime", "builder") for file in (ROOT / package).rglob("*.py")]
    users = {str(file.relative_to(ROOT)) for file in sources if http_clients_in(file.read_text())}
    known = {normpath(f"runtime/outbound/{name}.py") for name in (*GUARD, *BORROWERS, *WRAPPERS, *READERS)}
    assert users == known | {SINGLE_SIGN_ON}
    assert not [name for name in READERS if re.search(r"Client\(", (ROOT / f"runtime/outbound/{name}.py").read_text())]
    assert http_clients_in("from urllib import request; import jwt; jwt.PyJWKClient(url)") == {
        "urllib.request",
        "jwt.PyJWKClient",
    }
