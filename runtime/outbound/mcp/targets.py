"""A server to connect to, once its URL has passed the rules."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from runtime.outbound.addresses import host_and_port
from runtime.outbound.connections.accounts import Owner
from runtime.outbound.connections.client import ConnectionClient
from runtime.outbound.mcp.addresses import MALFORMED, slug_in_path
from runtime.outbound.mcp.connection import Connection
from runtime.outbound.mcp.own import OwnPipeline
from runtime.outbound.mcp.wire import InProcess
from runtime.outbound.outside import Outside
from runtime.outbound.transport import OutboundError

ONLY_LITERAL = "/mcp/<slug> must be written out, with no {{ }}, because it also reaches internal pipelines."


class MalformedUrl(OutboundError):
    pass


@dataclass(frozen=True)
class Target:
    url: str
    headers: tuple[tuple[str, str], ...] = field(repr=False)
    own: OwnPipeline | None = None
    is_literal: bool = False
    client: ConnectionClient | None = field(default=None, compare=False)
    identity: str = field(default="", repr=False)  # the client's, so that two named connections share no session

    def through(self, client: ConnectionClient | None) -> "Target":
        return replace(self, client=client, identity=client.identity) if client else self

    def connection(
        self,
        outside: Outside,
        added: Mapping[str, str] = {},
        stand_ins: Mapping[str, object] = {},
        person: Owner | None = None,
        can_ask: bool = False,
        identities: tuple[str, ...] = (),
    ) -> Connection:
        headers = {name: value.encode() for name, value in (dict(self.headers) | dict(added)).items()}
        if self.own is None:
            http = self.client.http if self.client else outside.http
            opening = partial(http.open, literal_url=self.url if self.is_literal else "")
            return Connection(self.url, headers, opening, can_ask)
        assert outside.own_gateways
        # Only for the URL that the pipeline's own author wrote out.
        stand_in = stand_ins.get(self.own.slug) if self.own.may_be_internal else None
        own = replace(
            self.own, stand_in=stand_in, person=person if self.own.is_literal else None, identities=identities
        )
        send = InProcess(outside.own_gateways, own, self.client.send if self.client else None)
        url = f"http://localhost{self.url}" if self.own.may_be_internal else self.url
        return Connection(url, headers, send, can_ask)


async def target_of(url: str, is_literal: bool, headers: Mapping[str, str], outside: Outside, seconds: float) -> Target:
    """Raises OutboundError. It sends the server nothing."""
    pairs = tuple(sorted(headers.items()))
    if slug := slug_in_path(url):
        if not is_literal:
            raise OutboundError(ONLY_LITERAL)
        if outside.own_gateways is None:
            raise OutboundError("No pipelines are served here, so /mcp/<slug> leads nowhere.")
        return Target(url, pairs, OwnPipeline(slug, may_be_internal=True, is_literal=True))
    if (address := host_and_port(url)) is None:
        raise MalformedUrl(f"The URL is {'not valid' if url else 'missing'}. {MALFORMED}")
    if outside.own_gateways and (slug := outside.reach.own_slug(url)):
        return Target(url, pairs, OwnPipeline(slug, may_be_internal=False, is_literal=is_literal))
    # A slow lookup refuses nothing: the address is checked again when it is connected to.
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await outside.http.require_allowed(*address)
    return Target(url, pairs, is_literal=is_literal)
