"""The one HTTP client. Every request that Toolrail makes goes through it."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, resolve_encoding

from runtime.document import limits, media_types
from runtime.outbound import fetched_bytes, idempotency, redirects
from runtime.outbound.addresses import EgressPolicy
from runtime.outbound.relaying import LITERAL_URL
from runtime.outbound.sockets import ENDED_AFTER_HANDSHAKE
from runtime.outbound.transport import PROXY_UNREACHABLE, GuardedTransport, OutboundError, Resolver, denial, resolve
from runtime.outbound.writes import Write

_MOST_REDIRECTS = 5
_BODY_PARTS = ("content", "data", "files", "json")
_CONNECT_SECONDS = 10
# w3lib weighs its guess by the page's country. With none, it takes the £ of a Windows CSV for a Polish letter.
_WESTERN_SITE = "https://example.uk/"
CREDENTIALS_REFUSED = "toolrail.credentials_refused"  # a trace event: a transport has met a 401, and may try again
_REFUSES_CLIENT = re.compile(
    r"ALERT_(CERTIFICATE_\w+|BAD_CERTIFICATE|UNKNOWN_CA|UNSUPPORTED_CERTIFICATE|ACCESS_DENIED)"
)
_TLS_CAUSES = {
    "certificate has expired|not yet valid": "The server's TLS certificate has expired, or is not valid yet.",
    "(Hostname|IP address) mismatch": "The server's TLS certificate is for another name. Use that name in the URL.",
    "CERTIFICATE_VERIFY_FAILED": (
        "The server's TLS certificate is not trusted. If it comes from a private authority, "
        "use a connection that has that authority's certificate as its CA certificate."
    ),
    _REFUSES_CLIENT.pattern: (
        "The server asks for a client certificate that it trusts. Use a connection that has one, and check its dates."
    ),
    "ALERT_HANDSHAKE_FAILURE": "The server refused the TLS handshake. It may need a connection's client certificate.",
    ENDED_AFTER_HANDSHAKE: (
        "The connection broke before any answer. If that keeps happening, the server may need a client certificate "
        "that it trusts, which a connection can hold."
    ),
    "WRONG_VERSION_NUMBER|does not speak TLS": "The server does not speak TLS on that port. Check the URL's scheme.",
}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]  # with lower-case names; set-cookie has a line for each cookie
    content: bytes
    encoding: str = ""  # a Python codec, which overrides whatever the answer says of itself
    follows_write: bool = False  # it answers the GET for a write's result, and not the write

    @property
    def media_type(self) -> str:
        return media_types.media_type_of(self.headers.get("content-type", ""))

    @property
    def text(self) -> str:
        if self.encoding:
            return self.content.decode(self.encoding, "replace").removeprefix("\ufeff")
        content_type = self.headers.get("content-type", "")
        # Where the header names a charset, that one comes first and wins.
        content_type += "; charset=utf-8" if self._defaults_to_utf8 else ""
        return html_to_unicode(content_type, self.content, url=_WESTERN_SITE)[1]

    @property
    def _defaults_to_utf8(self) -> bool:
        if media_types.is_json(self.media_type) or media_types.is_json_records(self.media_type):
            return True  # RFC 8259
        if html_body_declared_encoding(self.content):
            # A page that a CSV quotes does not speak for the text around it.
            return not (media_types.is_markup(self.media_type) or self.content.lstrip().startswith(b"<"))
        # w3lib gives UTF-8 up at the first bad byte, such as that of a field which was cut short.
        readable = self.content.decode(errors="ignore")
        bad = len(self.content.decode(errors="replace")) - len(readable)
        return 0 < bad <= len(readable) - len(readable.encode("ascii", "ignore"))


class UnusableAnswer(OutboundError):
    def __init__(self, message: str, answer: Answer) -> None:
        super().__init__(message)
        self.answer = answer


class OversizedAnswer(OutboundError):
    def __init__(self, max_bytes: int, answer: Answer) -> None:
        super().__init__(*too_large(max_bytes).args)
        self.answer = answer  # without its body


class GuardedClient:
    def __init__(self, policy: EgressPolicy, resolver: Resolver = resolve, proxy: str = "") -> None:
        self.policy = policy
        self.resolver = resolver
        self._proxy = proxy

    @cached_property
    def transport(self) -> httpx2.AsyncBaseTransport:
        return GuardedTransport(self.policy, self.resolver, self._proxy)

    def transport_with(self, tls: ssl.SSLContext) -> GuardedTransport:
        """Guarded alike, with sockets of its own."""
        return GuardedTransport(self.policy, self.resolver, self._proxy, tls)

    def through(self, transport: httpx2.AsyncBaseTransport) -> "GuardedClient":
        """The same client on another transport, which must end in a guarded one."""
        client = GuardedClient(self.policy, self.resolver, self._proxy)
        client.transport = transport
        return client

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=self.transport,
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
        *,
        final_statuses: Collection[int] = (),
        is_write: bool = True,
        may_hold_secret: Callable[[], Awaitable[bool]] | None = None,
        **parts: Any,
    ) -> Answer:
        """`parts` are httpx2's headers, content, data and files. `seconds` is for all of the exchange.

        A redirect among `final_statuses` is returned. Any method but GET, HEAD and OPTIONS is entered in the run's
        ledger of writes, unless `is_write` is false. A body follows a redirect to another origin only if
        `may_hold_secret` is given and says no.
        """
        # Half at most, so that a dead first address leaves time for a second.
        connect_seconds = min(_CONNECT_SECONDS, seconds / 2) if seconds else _CONNECT_SECONDS
        write: Write | None = None
        try:
            async with asyncio.timeout(seconds):
                request = self._build_request(method, url, connect_seconds, **parts)
                if is_write and request.method not in idempotency.READING_METHODS:
                    body = [parts.get(name) for name in _BODY_PARTS]
                    write = idempotency.begin_write(request.method, _key_of(request), str(request.url), body)
                    request.extensions["trace"] = partial(_note_sending, write)
                final_statuses = final_statuses if follow_redirects else range(400)
                return await self._follow(request, write, max_bytes, final_statuses, may_hold_secret)
        except TimeoutError:
            failure = OutboundError(f"There was no complete answer within {(seconds or 0) * 1000:.0f} ms.")
        except (httpx2.HTTPError, httpx2.InvalidURL, ssl.SSLError, UnicodeError) as error:
            # It was refused here as it was about to be sent, or by the server's TLS before it could be read.
            was_refused = isinstance(error, httpx2.LocalProtocolError) or _REFUSES_CLIENT.search(str(error))
            if write and write.state == "unknown" and was_refused:
                write.state = "none"
            failure = OutboundError(cause_of(error))
        except OutboundError as error:
            failure = error
        # A 301 says plainly that the address is wrong, though Retry does not rely on that.
        has_moved = isinstance(failure, UnusableAnswer) and failure.answer.status == 301
        failure.outcome_unknown = write is not None and write.state != "none" and not has_moved
        raise failure

    async def fetch(self, url: str, max_bytes: int, seconds: float) -> bytes:
        """The body of a GET that ends in 200."""
        answer = await self.request("GET", url, seconds, max_bytes)
        if answer.status != 200:
            raise OutboundError(f"The answer was HTTP {answer.status}.")
        return answer.content

    async def open(self, request: httpx2.Request, literal_url: str = "") -> httpx2.Response:
        """For a request that an SDK has made. The caller reads the answer, within a limit, and closes it."""
        request.extensions[LITERAL_URL] = literal_url
        request.extensions["timeout"] = httpx2.Timeout(None, connect=_CONNECT_SECONDS).as_dict()
        return await self.transport.handle_async_request(request)

    async def require_allowed(self, host: str, port: int) -> None:
        """Refuses early what connecting would refuse. A name that does not resolve is left to fail there."""
        try:
            addresses = await self.resolver(host, port)
        except (OSError, UnicodeError):
            return
        if not any(self.policy.allows(host, port, address) for address in addresses):
            raise denial(host, port)

    async def aclose(self) -> None:
        if "transport" in vars(self):
            await self.transport.aclose()

    def _build_request(
        self, method: str, url: str, connect_seconds: float, headers: Any = None, **parts: Any
    ) -> httpx2.Request:
        """httpx2's `build_request` also merges a base URL, cookies and a query, which this client never has."""
        own = httpx2.Headers(headers).raw if headers else []
        names = {name.lower() for name, _ in own}
        defaults = [header for header in self._http.headers.raw if header[0].lower() not in names]
        request = httpx2.Request(method, url, headers=defaults + own, **parts)
        request.extensions["timeout"] = {"connect": connect_seconds}
        return request

    async def _follow(
        self,
        request: httpx2.Request,
        write: Write | None,
        max_bytes: int,
        final_statuses: Collection[int],
        may_hold_secret: Callable[[], Awaitable[bool]] | None,
    ) -> Answer:
        follows_write, first_url = False, request.url
        first_redirect: Answer | None = None
        # Redirects are followed here, because httpx2 would read each one's body whatever its size.
        for _ in range(_MOST_REDIRECTS + 1):
            response = await self._http.send(request, stream=True)
            try:
                if write and not follows_write:
                    idempotency.note_answer(write, response.status_code)
                is_final = response.status_code in final_statuses
                if not is_final and (objection := redirects.objection_to(response)):
                    raise UnusableAnswer(objection, _answer_of(response, b"", follows_write))
                if is_final or response.next_request is None:
                    answer = await _whole_answer(response, max_bytes, follows_write)
                    is_page = answer.status < 300 and answer.media_type in ("text/html", "application/xhtml+xml")
                    if (
                        write
                        and first_redirect
                        and is_page
                        and redirects.is_login_page(answer.content, request.url, first_url)
                    ):
                        raise UnusableAnswer(redirects.LED_TO_LOGIN, first_redirect)
                    return answer
                redirect = _answer_of(response, b"", follows_write)
                first_redirect = first_redirect or redirect
                if redirects.takes_body_away(request, response.next_request) and (
                    not may_hold_secret or await may_hold_secret()
                ):
                    raise UnusableAnswer(redirects.BODY_KEPT, redirect)
            finally:
                await response.aclose()
            request = redirects.next_request(request, response.next_request)
            if write and request.method == "GET":
                follows_write = True
            elif write:
                # Another host is not sent the key.
                write.is_idempotent = idempotency.is_idempotent(request.method, _key_of(request))
        raise OutboundError(f"There were more than {_MOST_REDIRECTS} redirects.")


def _key_of(request: httpx2.Request) -> str:
    return str(request.headers.get(idempotency.KEY_HEADER, ""))


async def _note_sending(write: Write, event: str, details: dict[str, Any]) -> None:
    """httpcore2 calls this at each stage. Its CONNECT to a proxy, and the GET for a result, are not the write."""
    if event.endswith(".send_request_headers.started") and details["request"].method not in (b"CONNECT", b"GET"):
        write.state = "unknown"
    elif event == CREDENTIALS_REFUSED and details["method"] != "GET":
        write.state = "none"


def _answer_of(response: httpx2.Response, content: bytes, follows_write: bool) -> Answer:
    headers = dict(response.headers.items())
    if "set-cookie" in headers:
        # A comma, which joins any other repeated header, also stands inside a cookie's date.
        headers["set-cookie"] = "\n".join(response.headers.get_list("set-cookie"))
    charset = media_types.charset_in(headers.get("content-type", ""))
    # w3lib knows only the charsets that browsers read, and an API may name another, such as cp850.
    is_unusual = charset and resolve_encoding(charset) in (None, "replacement")
    encoding = media_types.codec_for(charset) if is_unusual else None
    return Answer(response.status_code, headers, content, encoding or "", follows_write)


async def _whole_answer(response: httpx2.Response, max_bytes: int, follows_write: bool) -> Answer:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        fetched_bytes.count(len(chunk))
        if len(body) > max_bytes:
            raise OversizedAnswer(max_bytes, _answer_of(response, b"", follows_write))
    return _answer_of(response, bytes(body), follows_write)


def too_large(max_bytes: int) -> OutboundError:
    return OutboundError(f"The answer is larger than {max_bytes / limits.MEGABYTE:g} MB, which is the limit.")


def cause_of(error: Exception) -> str:
    """In words of our own: the library's may quote the host, a header or a part of the answer."""
    if isinstance(error, httpx2.NetworkError | ssl.SSLError):
        for pattern, cause in _TLS_CAUSES.items():
            if re.search(pattern, str(error)):
                return cause
    match error:
        case httpx2.InvalidURL() | UnicodeError():
            return "The URL is not valid."
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return PROXY_UNREACHABLE if str(error) == PROXY_UNREACHABLE else "The server could not be reached."
        case httpx2.ProxyError():
            return "The proxy refused the request."
        case httpx2.LocalProtocolError():
            return "The request is not valid HTTP. Check its headers."
        case httpx2.DecodingError():
            return "The answer could not be decompressed."
    return "The connection broke, or the answer was not valid HTTP."
