"""The one HTTP client. Every request that Toolrail makes goes through it."""

import asyncio
import ssl
from dataclasses import dataclass
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from runtime.document import limits
from runtime.outbound import intake
from runtime.outbound.addresses import EgressPolicy
from runtime.outbound.transport import EgressDenied, GuardedTransport, OutboundError, Resolver, resolve

_MOST_REDIRECTS = 5
_CONNECT_SECONDS = 10
# Any other header may be a credential, whatever its name.
_SENT_TO_OTHER_HOSTS = {"host", "accept", "accept-encoding", "accept-language", "user-agent"} | {
    *("content-type", "content-length", "transfer-encoding")
}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]  # with lower-case names
    content: bytes
    encoding: str

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def text(self) -> str:
        return self.content.decode(self.encoding, "replace").removeprefix("\ufeff")


class GuardedClient:
    def __init__(self, policy: EgressPolicy, resolver: Resolver = resolve, proxy: str = "") -> None:
        self.policy = policy
        self._resolver = resolver
        self._proxy = proxy

    @cached_property
    def _transport(self) -> GuardedTransport:
        return GuardedTransport(self.policy, self._resolver, self._proxy)

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=self._transport,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            headers={"user-agent": "Toolrail"},
            # It would send requests through a proxy from the environment, past the guard.
            trust_env=False,
        )

    async def request(
        self,
        method: str,
        url: str,
        seconds: float | None,
        max_bytes: int = limits.UPSTREAM_BYTES,
        follow_redirects: bool = True,
        **parts: Any,
    ) -> Answer:
        """`parts` are httpx2's headers, content, data and files. `seconds` is for all of the exchange."""
        # Half at most, so that a dead first address leaves time for a second.
        timeout = httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2) if seconds else _CONNECT_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                request = self._http.build_request(method, url, timeout=timeout, **parts)
                return await self._follow(request, max_bytes, follow_redirects)
        except TimeoutError:
            raise OutboundError(f"There was no complete answer within {(seconds or 0) * 1000:.0f} ms.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError, UnicodeError) as error:
            raise OutboundError(cause_of(error)) from None

    async def fetch(self, url: str, max_bytes: int, seconds: float) -> bytes:
        """The body of a GET that ends in 200."""
        answer = await self.request("GET", url, seconds, max_bytes)
        if answer.status != 200:
            raise OutboundError(f"The answer was HTTP {answer.status}.")
        return answer.content

    async def open(self, request: httpx2.Request) -> httpx2.Response:
        """For a request that an SDK has made. The caller reads the answer, within a limit, and closes it."""
        request.extensions["timeout"] = httpx2.Timeout(None, connect=_CONNECT_SECONDS).as_dict()
        return await self._transport.handle_async_request(request)

    async def require_allowed(self, host: str, port: int) -> None:
        """Refuses early what connecting would refuse. A name that does not resolve is left to fail there."""
        try:
            addresses = await self._resolver(host, port)
        except (OSError, UnicodeError):
            return
        if not any(self.policy.allows(host, port, address) for address in addresses):
            raise EgressDenied

    async def aclose(self) -> None:
        if "_transport" in vars(self):
            await self._transport.aclose()

    async def _follow(self, request: httpx2.Request, max_bytes: int, follow_redirects: bool) -> Answer:
        # Redirects are followed here, because httpx2 would read each one's body whatever its size.
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._http.send(request, stream=True)
            try:
                if response.next_request is None or not follow_redirects:
                    content = await _body_of(response, max_bytes)
                    return Answer(response.status_code, dict(response.headers), content, response.encoding or "utf-8")
            finally:
                await response.aclose()
            request = _redirected(request.url, response.next_request)
        raise OutboundError(f"There were more than {_MOST_REDIRECTS} redirects.")


def _redirected(source: httpx2.URL, request: httpx2.Request) -> httpx2.Request:
    if source.scheme == "https" and request.url.scheme != "https":
        raise OutboundError("A redirect leads from https to plain http.")
    # A default port is None, so going from http to https on the same host keeps the credentials.
    if (source.host, source.port) != (request.url.host, request.url.port):
        for name in set(request.headers) - _SENT_TO_OTHER_HOSTS:
            del request.headers[name]
    return request


async def _body_of(response: httpx2.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        intake.count(len(chunk))
        if len(body) > max_bytes:
            raise too_large(max_bytes)
    return bytes(body)


def too_large(max_bytes: int) -> OutboundError:
    return OutboundError(f"The answer is larger than {max_bytes / limits.MEGABYTE:g} MB, which is the limit.")


def cause_of(error: Exception) -> str:
    """In words of our own: the library's may quote the host, a header or a part of the answer."""
    match error:
        case httpx2.InvalidURL() | UnicodeError():
            return "The URL is not valid."
        case httpx2.ConnectError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return "The server's TLS certificate is not trusted, has expired or is for another name."
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return "The server could not be reached."
        case httpx2.ProxyError():
            return "The proxy refused the request."
        case httpx2.LocalProtocolError():
            return "The request is not valid HTTP. Check its headers."
        case httpx2.DecodingError():
            return "The answer could not be decompressed."
    return "The connection broke, or the answer was not valid HTTP."
