"""Opens a connection to MySQL or MariaDB."""

import asyncio
import ssl
from contextlib import suppress
from dataclasses import replace
from typing import Any

import aiomysql
from pymysql.constants import CLIENT, FIELD_TYPE
from pymysql.converters import decoders

from runtime.outbound.sql.connection import CONNECT_SECONDS
from runtime.outbound.sql.queries import JsonCell
from runtime.outbound.sql.url_options import PEM, Options, read_options
from runtime.outbound.sql.urls import DatabaseUrl, Host

# A TIME stays text, because the driver would turn it into a timedelta.
_DECODERS = {kind: decode for kind, decode in decoders.items() if kind != FIELD_TYPE.TIME} | {FIELD_TYPE.JSON: JsonCell}
_OPTIONS = ("user", "password", "unix_socket", "socket", "socketPath")


class _Driver(aiomysql.Connection):  # type: ignore[misc]
    needs_tls = False

    async def _request_authentication(self) -> None:
        # The driver would send the login unencrypted.
        if not self.server_capabilities & CLIENT.SSL:
            if self.needs_tls:
                raise aiomysql.NotSupportedError("The server does not support SSL.")
            self.client_flag &= ~CLIENT.SSL
        await super()._request_authentication()

    async def ensure_closed(self) -> None:
        # The driver only begins to close. With TLS, the socket stays open until the server has answered.
        writer = self._writer
        await super().ensure_closed()
        if writer:
            await writer.wait_closed()


async def connect(url: DatabaseUrl) -> tuple[Any, DatabaseUrl]:
    """Also returns the URL with only the host that answered."""
    options = read_options(url, _OPTIONS)
    if (options.authority or options.certificate) and options.tls in ("", "disable"):
        options.tls = "verify-full"
    # Loading the system's roots takes tens of milliseconds.
    tls = None if options.tls in ("", "disable") else await asyncio.to_thread(_tls, options)
    *others, last = url.hosts
    for host in others:
        with suppress(aiomysql.OperationalError, TimeoutError):
            return await _connect_to(host, url, options, tls), replace(url, hosts=(host,))
    return await _connect_to(last, url, options, tls), replace(url, hosts=(last,))


async def _connect_to(host: Host, url: DatabaseUrl, options: Options, tls: ssl.SSLContext | None) -> Any:
    named = options.named
    connection = _Driver(
        host=host.name or "localhost",
        port=host.port or 3306,
        user=named.get("user", url.user),
        # The driver sends a password as Latin-1, and the server expects UTF-8.
        password=named.get("password", url.password).encode().decode("latin-1"),
        db=url.database or None,
        unix_socket=named.get("unix_socket") or named.get("socket") or named.get("socketPath"),
        ssl=tls,
        charset="utf8mb4",
        conv=_DECODERS,
        autocommit=True,
        client_flag=CLIENT.FOUND_ROWS,  # so that an UPDATE counts the rows that it matched, as elsewhere
    )
    connection.needs_tls = tls is not None and options.tls not in ("allow", "prefer")
    # The driver always enables multiple statements, so turn them off before connecting. `ping` is its only public way
    # to connect after that.
    connection.client_flag &= ~CLIENT.MULTI_STATEMENTS
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await connection.ping(reconnect=True)
    except BaseException:
        connection.close()
        raise
    return connection


def _tls(options: Options) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if options.authority not in ("", "system"):
            is_text = options.authority.lstrip().startswith(PEM)
            context.load_verify_locations(**{"cadata" if is_text else "cafile": options.authority})
            context.check_hostname = options.tls == "verify-full"
        elif options.authority or options.tls.startswith("verify"):
            # Anyone can get a public certificate for a name of their own, so the name is checked for verify-ca too.
            context.load_default_certs()
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if options.certificate:
            context.load_cert_chain(options.certificate, options.key or None)
    except OSError as error:
        raise OSError("A certificate file could not be read.") from error
    return context
