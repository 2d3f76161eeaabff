"""Connects only where the egress policy allows, directly or through the operator's proxy."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from ipaddress import IPv4Address
from typing import Any

import httpcore2
import httpx2

from runtime.outbound import relaying, sample_api
from runtime.outbound.addresses import EgressPolicy, format_address
from runtime.outbound.pool import IDLE_SECONDS, ConnectionPool
from runtime.outbound.sockets import Sockets, connect
from runtime.telemetry import tracing

Resolver = Callable[[str, int], Awaitable[list[str]]]

# Lookups cannot be cancelled, and a dead name server must not fill the threads that everything else shares.
_lookups = ThreadPoolExecutor(32, "toolrail-dns")
_denied: ContextVar[list[str] | None] = ContextVar("denied_addresses", default=None)
_MOST_DENIED = 10
PROXY_UNREACHABLE = "The proxy could not be reached. Check that it is running, and check TOOLRAIL_EGRESS_PROXY."


class OutboundError(Exception):
    """The message never holds the URL, which may hold a secret."""

    outcome_unknown = False  # the request was a write, and may have taken effect


class EgressDenied(OutboundError):
    """The message can reach a caller, who should not learn a private network's names. `denied_addresses` has them."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__("The address is not public, and no admin has allowed it.")
        self.address = format_address(host, port)


@contextmanager
def denied_addresses() -> Iterator[list[str]]:
    """Collects each `host:port` that the guard refuses within, also in the tasks that are started there."""
    denied: list[str] = []
    token = _denied.set(denied)
    try:
        yield denied
    finally:
        _denied.reset(token)


def denial(host: str, port: int) -> EgressDenied:
    """The error to raise for an address that the policy does not allow."""
    error = EgressDenied(host, port)
    if (denied := _denied.get()) is not None and error.address not in denied and len(denied) < _MOST_DENIED:
        denied.append(error.address)
    return error


async def resolve(host: str, port: int) -> list[str]:
    with suppress(ValueError):
        return [str(IPv4Address(host))]
    lookup = partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    found = await asyncio.get_running_loop().run_in_executor(_lookups, lookup)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class _GuardedSockets(Sockets):
    """Connects to the very address that it checked, so DNS cannot change in between. Host and SNI keep the name."""

    def __init__(self, policy: EgressPolicy, resolver: Resolver) -> None:
        self._policy = policy
        self._resolve = resolver

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        try:
            addresses = await self._resolve(host, port)
        except (OSError, UnicodeError):
            raise OutboundError("The host name does not resolve.") from None
        failure: Exception | None = None
        for address in addresses:
            if self._policy.allows(host, port, address):
                try:
                    return await connect(address, port, timeout, self._while_allowed(host, port, address))
                except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                    failure = error
        raise failure or denial(host, port)

    def _while_allowed(self, host: str, port: int, address: str) -> Callable[[], bool]:
        """A busy connection is never idle for long enough to be closed, so it would outlive an admin's removal."""
        allowed = self._policy.allowed
        return lambda: self._policy.allowed == allowed or self._policy.allows(host, port, address)


class _ProxySockets(Sockets):
    async def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        try:
            return await super().connect_tcp(*arguments, **options)
        except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
            raise type(error)(PROXY_UNREACHABLE) from error


def _pool(tls: ssl.SSLContext, sockets: Sockets, proxy: httpcore2.Proxy | None = None) -> ConnectionPool:
    factory = httpcore2.AsyncConnectionPool(tls, proxy, keepalive_expiry=IDLE_SECONDS, network_backend=sockets)
    return ConnectionPool(factory.create_connection)


def _proxy_at(address: str) -> httpcore2.Proxy:
    proxy = httpx2.Proxy(address)
    # A context of its own, because the proxy must not be shown a connection's client certificate.
    tls = httpx2.create_ssl_context() if proxy.url.scheme == "https" else None
    return httpcore2.Proxy(str(proxy.url), proxy.raw_auth, ssl_context=tls)


class GuardedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, policy: EgressPolicy, resolver: Resolver, proxy: str, tls: ssl.SSLContext | None = None) -> None:
        self._policy = policy
        self._resolve = resolver
        tls = tls or httpx2.create_ssl_context()
        self._direct = _pool(tls, _GuardedSockets(policy, resolver))
        # The operator chose the proxy, so its own address is not checked.
        self._proxied = _pool(tls, _ProxySockets(), _proxy_at(proxy)) if proxy else None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if url.scheme not in ("http", "https") or not (host := url.host):
            raise OutboundError("The URL must start with http:// or https:// and a host.")
        if not 0 < _port_of(url) < 65536:
            raise OutboundError("The URL's port is not valid.")
        if host == sample_api.HOST:
            return await sample_api.answer(request)
        tracing.pass_on(request.headers)
        relaying.mark_if_relayed(request)
        pool = self._proxied if self._proxied and await self._goes_through_proxy(url) else self._direct
        return await pool.send(request)

    async def aclose(self) -> None:
        await self._direct.aclose()
        if self._proxied:
            await self._proxied.aclose()

    async def _goes_through_proxy(self, url: httpx2.URL) -> bool:
        host, port = url.raw_host.decode(), _port_of(url)
        try:
            addresses = await self._resolve(host, port)
        except (OSError, UnicodeError):
            # In many company networks, only the proxy can look outside names up.
            return not self._policy.opens(host, port, "")
        if any(self._policy.opens(host, port, address) for address in addresses):
            return False
        if not all(self._policy.allows(host, port, address) for address in addresses):
            raise denial(host, port)
        return True


def _port_of(url: httpx2.URL) -> int:
    return (443 if url.scheme == "https" else 80) if url.port is None else url.port
