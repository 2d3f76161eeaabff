"""Says which MCP server is meant, and asks it for its tools."""

import asyncio
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from builder.importers.common.documents import AddressRefused, ImportRefused
from runtime.document.jsontext import JsonObject
from runtime.engine.masking.credentials import looks_random
from runtime.engine.masking.run_masks import RunMasks
from runtime.engine.run_environment import RunEnvironment
from runtime.outbound import relaying
from runtime.outbound.connections.accounts import Owner
from runtime.outbound.connections.client import FETCHES_TOKENS, ConnectionClient
from runtime.outbound.connections.credentials import InvalidConnection, parse_connection
from runtime.outbound.connections.named import NamedConnection
from runtime.outbound.connections.settings import HttpConnection
from runtime.outbound.connections.urls import OutsideBase, url_under
from runtime.outbound.mcp.addresses import slug_in_path
from runtime.outbound.mcp.failures import McpFailure
from runtime.outbound.mcp.targets import target_of
from runtime.outbound.sdk_transport import status_text
from runtime.outbound.transport import EgressDenied, OutboundError

SECONDS = 20  # for connecting and all the pages of the list
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class NeedsCredentials(ImportRefused):
    """None were sent. The page, the API and the command each add their own way to give some."""


@dataclass(frozen=True)
class Server:
    """As a Connect MCP Server step names it."""

    connection: str = ""
    url: str = ""  # with a connection, what is added to its base

    def __str__(self) -> str:
        return " ".join(filter(None, [self.connection, self.url]))


@dataclass(frozen=True)
class Listed:
    name: str
    tools: list[JsonObject]
    malformed: frozenset[str] = frozenset()  # the names of tools that the list had, and `tools` lacks
    notes: tuple[str, ...] = ()  # on those


def whole_url(typed: str) -> str:
    """Refuses one that holds a password or a key in its query."""
    if not (url := typed.strip()):
        raise ImportRefused("Give the server's URL, or a connection that leads to it.")
    if slug_in_path(url):
        return url
    try:
        settings = parse_connection({"type": "http", "baseUrl": url if "://" in url else f"https://{url}"})
    except InvalidConnection as invalid:
        if "credential" in invalid.problems[0].message:
            raise ImportRefused("Take the credential out of the URL, and give it to a connection.") from None
        raise ImportRefused("Write the server's whole URL, such as https://example.com/mcp.") from None
    assert isinstance(settings, HttpConnection)
    return settings.base_url


def server_at(typed_url: str, connection: NamedConnection[HttpConnection] | None) -> Server:
    """Its URL goes into the document, so one that may hold a key is refused."""
    if connection is None:
        server = Server(url=whole_url(typed_url))
    else:
        base = connection.settings.base_url.partition("?")[0]
        try:
            url = whole_url(url_under(base, typed_url))
        except OutsideBase:
            raise ImportRefused(
                f"The connection {connection.name} leads only to {base} and what is under it."
            ) from None
        server = Server(connection.name, "" if url == base else url.removeprefix(base.rstrip("/")))
    parts = urlsplit(server.url)
    if not slug_in_path(server.url) and any(map(looks_random, _LONG_WORD.findall(f"{parts.path}?{parts.query}"))):
        raise ImportRefused(
            "Part of that URL looks like a key, which anyone who reads the pipeline would see. "
            "Use a connection whose base URL is the whole of it."
        )
    return server


async def list_tools(
    server: Server,
    connection: NamedConnection[HttpConnection] | None,
    environment: RunEnvironment,
    person: Owner | None = None,
    seconds: float = SECONDS,
) -> Listed:
    """`person` is whose linked account to use. A credential that the server repeats is masked."""
    relaying.sending_project.set(environment.project_mark)
    masks, outside, client = RunMasks(), environment.outside, None
    if connection:
        for credential in connection.credentials:
            masks.hide_credential(credential)
        client = ConnectionClient(
            outside, connection, person, masks.hide_credential, ["accept", "mcp-protocol-version"]
        )
    try:
        if client and isinstance(client.settings.auth, FETCHES_TOKENS):
            # First, because inside the MCP client a refused address or a missing account would be only a message.
            await asyncio.wait_for(client.token(), seconds)
        target = await target_of(client.url_for(server.url) if client else server.url, True, {}, outside, seconds)
        remote = target.through(client).connection(outside, person=person)
        try:
            tools = await remote.tools(seconds)
        finally:
            await remote.aclose()
    except TimeoutError:
        raise ImportRefused(f"The connection {server.connection} got no token within {seconds:g} seconds.") from None
    except OutboundError as error:
        raise _refusal(error, masks.errors.message(str(error)), connection) from None
    name, tools, notes = masks.reply.value([remote.server_name, tools, remote.notes])
    return Listed(" ".join(name.split())[:200], tools, frozenset(remote.malformed), tuple(notes))


def _refusal(error: OutboundError, message: str, connection: NamedConnection[HttpConnection] | None) -> ImportRefused:
    if isinstance(error, EgressDenied):
        return AddressRefused(f"{error.address} was not asked. {message}", error.address)
    if not isinstance(error, McpFailure) or (status := error.details.get("status")) not in (401, 403):
        return ImportRefused(f"The server's tools could not be listed. {message}")
    if connection is None or not (connection.settings.auth or connection.credentials):
        return NeedsCredentials(f"The server needs credentials: it answered {status_text(status)}.")
    return ImportRefused(
        f"The server refused the credentials: it answered {status_text(status)}. "
        "Check that they are for this server, have not expired, and may list its tools."
    )
