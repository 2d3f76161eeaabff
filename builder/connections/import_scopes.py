"""The OAuth scopes that imported tools need, and that their connection does not ask for yet."""

import asyncio
from dataclasses import dataclass

from asgiref.sync import async_to_sync

from builder.connections.stored import set_connection, settings_of
from builder.connections.values import AlreadySet, stamp_of
from builder.host.services import get_services
from builder.importers.common.documents import ImportRefused
from builder.importers.openapi.outcomes import Imported
from runtime.document.jsontext import JsonObject
from runtime.engine.masking.run_masks import RunMasks
from runtime.outbound.connections.client import ConnectionClient
from runtime.outbound.connections.credentials import as_json, parse_connection
from runtime.outbound.connections.named import NamedConnection
from runtime.outbound.connections.settings import HttpConnection
from runtime.outbound.transport import OutboundError
from runtime.store.models import Connection, Project

_SECONDS = 20


@dataclass(frozen=True)
class MissingScopes:
    connection: Connection
    scopes: list[str]

    def __str__(self) -> str:
        return f"The tools need OAuth scopes that the connection {self.connection.name} lacks: {' '.join(self.scopes)}."

    def check(self) -> None:
        """A token URL refuses the whole request for one scope that the client may not have, stopping live tools."""
        masks, named = RunMasks(), NamedConnection(self.connection.pk, self.connection.name, self._settings())
        for credential in named.credentials:
            masks.hide_credential(credential)
        try:
            async_to_sync(_fetch_token)(
                ConnectionClient(get_services().current_outside(), named, None, masks.hide_credential)
            )
        except (OutboundError, TimeoutError) as error:
            cause = masks.errors.message(str(error)) or f"The token URL did not answer within {_SECONDS} seconds."
            raise ImportRefused(
                f"The new scopes were tried, and nothing was changed. {cause} To update without them, untick them."
            ) from None

    def add(self, project: Project, actor: str) -> None:
        try:
            set_connection(project, self.connection.name, as_json(self._settings()), actor, stamp_of(self.connection))
        except AlreadySet:
            raise ImportRefused(f"The connection {self.connection.name} has changed meanwhile. Try again.") from None

    def _settings(self) -> HttpConnection:
        written = as_json(settings_of(self.connection))
        written["auth"]["scopes"] = [*written["auth"]["scopes"], *self.scopes]
        settings = parse_connection(written)
        assert isinstance(settings, HttpConnection)
        return settings


def missing_scopes(project: Project, imported: Imported) -> MissingScopes | None:
    if not (needed := _scopes_in(imported.connection or {})):
        return None
    connection = project.connections.filter(name=imported.record.connection).first()
    # One that names no scope gets the client's default ones, and naming some would take the others away.
    if not connection or not (asked := _scopes_in(as_json(settings_of(connection)))):
        return None
    missing = [scope for scope in needed if scope not in asked]
    return MissingScopes(connection, missing) if missing else None


def _scopes_in(connection: JsonObject) -> list[str]:
    auth = connection.get("auth") or {}
    return list(auth.get("scopes", [])) if auth.get("type") == "oauth2" else []


async def _fetch_token(client: ConnectionClient) -> None:
    async with asyncio.timeout(_SECONDS):
        await client.token()
