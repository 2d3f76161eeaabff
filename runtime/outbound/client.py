"""An HTTP client that connects only where the egress policy allows."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpcore2
import httpx2

from runtime.outbound.addresses import EgressPolicy

Resolver = Callable[[str, int], Awaitable[list[str]]]

_MOST_REDIRECTS = 5


class OutboundError(Exception):
    """The message never holds the URL, which may hold a secret."""


class EgressDenied(OutboundError):
    pass


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


class _GuardedBackend(httpcore2.AsyncNetworkBackend):
    """Connects to the very address that it checked, so DNS cannot change in between. Host and SNI keep the name."""

    def __init__(self, policy: EgressPolicy, resolver: Resolver) -> None:
        self._policy = policy
        self._resolve = resolver
        self._sockets: Any = httpcore2.AnyIOBackend()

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
        except (OSError, UnicodeError) as error:
            raise httpcore2.ConnectError("The host name does not resolve.") from error
        failure: Exception = EgressDenied("The address is not public, and TOOLRAIL_EGRESS_ALLOW does not list it.")
        for address in addresses:
            if self._policy.allows(host, port, address):
                try:
                    stream: httpcore2.AsyncNetworkStream = await self._sockets.connect_tcp(address, port, timeout)
                except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                    failure = error
                else:
                    return stream
        raise failure


class GuardedClient:
    def __init__(self, policy: EgressPolicy, resolver: Resolver = resolve) -> None:
        self._backend = _GuardedBackend(policy, resolver)

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        tls = httpx2.create_ssl_context()
        transport = httpx2.AsyncHTTPTransport(tls)
        # httpx2 has no parameter for the network backend.
        transport._pool = httpcore2.AsyncConnectionPool(
            tls, max_connections=100, keepalive_expiry=5, network_backend=self._backend
        )
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        # trust_env would send requests through a proxy from the environment, past the guard.
        return httpx2.AsyncClient(transport=transport, cookies=no_cookies, trust_env=False)

    async def fetch(self, url: str, max_bytes: int, seconds: float) -> bytes:
        """The body of a GET that ends in 200."""
        try:
            async with asyncio.timeout(seconds):
                # Half, so that a dead first address leaves time for a second.
                return await self._follow(self._http.build_request("GET", url, timeout=seconds / 2), max_bytes)
        except (TimeoutError, httpx2.TimeoutException) as error:
            raise OutboundError("There was no complete answer in time.") from error
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise OutboundError(f"The request failed: {type(error).__name__}: {error}") from error

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _follow(self, request: httpx2.Request, max_bytes: int) -> bytes:
        # Redirects are followed here, because httpx2 would read each one's body whatever its size.
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._http.send(request, stream=True)
            try:
                if response.next_request is None:
                    return await _body_of(response, max_bytes)
            finally:
                await response.aclose()
            if request.url.scheme == "https" and response.next_request.url.scheme != "https":
                raise OutboundError("A redirect leads from https to plain http.")
            request = response.next_request
        raise OutboundError(f"There were more than {_MOST_REDIRECTS} redirects.")


async def _body_of(response: httpx2.Response, max_bytes: int) -> bytes:
    if response.status_code != 200:
        raise OutboundError(f"The answer was HTTP {response.status_code}.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise OutboundError(f"The answer is larger than {max_bytes} bytes, which is the limit.")
    return bytes(body)
