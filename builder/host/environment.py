"""Reads the settings from the environment. `docs/settings.md` lists them."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from runtime.document.origins import origin_of
from runtime.outbound.addresses import EgressPolicy, HostAndPort, Networks, host_and_port, is_loopback
from runtime.outbound.mcp.addresses import Reach
from runtime.outbound.trusted_roots import with_system_roots

SHORTEST_SECRET_KEY = 32
_STOP_GRACE = "TOOLRAIL_STOP_GRACE_SECONDS"
_STOP_DELAY = "TOOLRAIL_STOP_DELAY_SECONDS"
_METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_ENCODE = "In a password, percent-encode characters such as / (%2F), ? (%3F) and # (%23)."
_PRIVATE_NETWORKS = "127.0.0.0/8, ::1/128, 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, fc00::/7"


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    url: str  # the public base, with no trailing slash


@dataclass(frozen=True)
class OpenId:
    """The provider for single sign-on."""

    issuer: str  # with no trailing slash
    client_id: str
    client_secret: str = field(repr=False)
    groups_claim: str


@dataclass(frozen=True)
class Environment:
    data_dir: Path
    database: dict[str, Any]
    redis_url: str
    given_secret_key: str
    builder: Listener
    external: Listener
    internal: Listener
    internal_networks: Networks
    trusted_proxies: Networks
    egress: EgressPolicy
    egress_proxy: str
    history_days: float
    history_gigabytes: float
    max_calls: int
    takeover_seconds: int
    stop_grace_seconds: int | None
    given_stop_delay: int | None
    log_format: str
    log_level: str
    openid: OpenId | None
    openid_recheck_days: int

    def stop_delay(self, is_replica: bool) -> int:
        """By default only a process that a load balancer may be watching waits for it to notice."""
        return (2 if is_replica else 0) if self.given_stop_delay is None else self.given_stop_delay

    @property
    def reach(self) -> Reach:
        """Without the addresses that admins have allowed, which are in the database."""
        return Reach(replace(self.egress, own=frozenset(self._own_addresses())), self.external.url)

    def _own_addresses(self) -> Iterator[HostAndPort]:
        listeners = self.builder, self.external, self.internal
        yield from (("localhost", listener.port) for listener in listeners)
        services = [host_and_port(listener.url) for listener in listeners]
        hosts, ports = (str(self.database.get(key) or "").split(",") for key in ("HOST", "PORT"))
        services += ((host, int(port or 5432)) for host in hosts for port in ports if host)
        if (redis := urlsplit(self.redis_url)).hostname:
            services.append((redis.hostname, redis.port or 6379))
        for host, port in filter(None, services):
            yield "localhost" if is_loopback(host) else host.lower(), port


@cache
def environment() -> Environment:
    data_dir = Path(_text("TOOLRAIL_DATA_DIR") or platformdirs.user_data_dir("toolrail")).expanduser().resolve()
    _check_metrics_folder()
    return Environment(
        data_dir=data_dir,
        database=_database(data_dir),
        redis_url=_redis_url(),
        given_secret_key=_text("TOOLRAIL_SECRET_KEY"),
        builder=_listener("BUILDER", 8000),
        external=_listener("EXTERNAL", 8001),
        internal=_listener("INTERNAL", 8002),
        internal_networks=_networks("TOOLRAIL_INTERNAL_NETWORKS", _PRIVATE_NETWORKS),
        trusted_proxies=_networks("TOOLRAIL_TRUSTED_PROXIES"),
        egress=_egress(),
        egress_proxy=_proxy(),
        history_days=_amount("TOOLRAIL_HISTORY_DAYS", 30),
        history_gigabytes=_amount("TOOLRAIL_HISTORY_GB", 5),
        max_calls=_whole("TOOLRAIL_MAX_CALLS", 2400, 8, 15_000),
        takeover_seconds=_whole("TOOLRAIL_TAKEOVER_SECONDS", 15, 1, 3600),
        stop_grace_seconds=_whole(_STOP_GRACE, 0, 0, 3600) if _text(_STOP_GRACE) else None,
        given_stop_delay=_whole(_STOP_DELAY, 0, 0, 3600) if _text(_STOP_DELAY) else None,
        log_format=_choice("TOOLRAIL_LOG_FORMAT", "text", "json"),
        log_level=_choice("TOOLRAIL_LOG_LEVEL", "warning", "info", "error"),
        openid=_openid(),
        # Never less than a login lasts, or a person could consent and then get no token.
        openid_recheck_days=_whole("TOOLRAIL_OIDC_RECHECK_DAYS", 1, 1, 30),
    )


def data_folder() -> Path:
    folder = environment().data_dir
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot make {folder}: {error.strerror}. Set TOOLRAIL_DATA_DIR.") from None
    return folder


def secret_key_file() -> Path:
    return data_folder() / "secret-key"


@cache
def secret_key() -> str:
    if given := environment().given_secret_key:
        return given
    file = secret_key_file()
    with FileLock(f"{file}.lock"):
        if file.exists() and (stored := file.read_text("utf-8-sig").strip()):
            return stored
        # The settings import this module, so the models cannot be imported before now.
        from runtime.store.vault import has_keyring

        if has_keyring():
            raise ImproperlyConfigured(
                "The secret key that this database was encrypted with is missing. "
                f"Set TOOLRAIL_SECRET_KEY to it, or restore {file}. Nothing has been changed."
            )
        write_secret_key(file, key := secrets.token_urlsafe(48))
        return key


def write_secret_key(file: Path, key: str) -> None:
    """It is on the disk before anything is encrypted with it."""
    file.touch(mode=0o600)
    file.chmod(0o600)
    with file.open("w", encoding="utf-8") as stream:
        stream.write(f"{key}\n")
        stream.flush()
        os.fsync(stream.fileno())


def _text(name: str) -> str:
    return os.environ.get(name, "").strip()


def _listener(name: str, default_port: int) -> Listener:
    bind = _text(f"TOOLRAIL_{name}_BIND") or f"127.0.0.1:{default_port}"
    host, _, port = bind.rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ImproperlyConfigured(f"TOOLRAIL_{name}_BIND must be host:port, such as 127.0.0.1:{default_port}.")
    reachable_host = "127.0.0.1" if host in ("0.0.0.0", "[::]") else host
    url = _text(f"TOOLRAIL_{name}_URL").rstrip("/") or f"http://{reachable_host}:{port}"
    origin = origin_of(url)
    if origin is None or not origin.startswith(("http://", "https://")):
        raise ImproperlyConfigured(f"TOOLRAIL_{name}_URL must be a URL, such as https://mcp.example.com.")
    if name == "BUILDER" and urlsplit(url).path:
        raise ImproperlyConfigured("TOOLRAIL_BUILDER_URL cannot have a path. Give the builder a host of its own.")
    return Listener(host.strip("[]"), int(port), origin + urlsplit(url).path)


def _networks(name: str, default: str = "") -> Networks:
    try:
        return [ip_network(entry, strict=False) for entry in (_text(name) or default).replace(",", " ").split()]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} must list addresses or CIDRs, separated by commas: {error}.") from None


def _egress() -> EgressPolicy:
    try:
        return EgressPolicy.parse(_text("TOOLRAIL_EGRESS_ALLOW"))
    except ValueError as error:
        raise ImproperlyConfigured(f"TOOLRAIL_EGRESS_ALLOW must list hosts, host:port or CIDRs: {error}.") from None


def _proxy() -> str:
    url = _text("TOOLRAIL_EGRESS_PROXY")
    pattern = r"(?i)https?://([^\s/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?/?"
    if url and not (re.fullmatch(pattern, url) and host_and_port(url)):
        raise ImproperlyConfigured(
            f"TOOLRAIL_EGRESS_PROXY must look like http://user:password@proxy.example.com:3128. {_ENCODE}"
        )
    return url


def _redis_url() -> str:
    url = _text("REDIS_URL")
    if not url or url.startswith("unix://"):
        return url
    with suppress(ValueError):
        parts = urlsplit(url)
        if url.startswith(("redis://", "rediss://")) and parts.port != 0 and "@" not in parts.path + parts.fragment:
            return url
    raise ImproperlyConfigured(f"REDIS_URL must look like redis://:password@host:6379/0. {_ENCODE}")


def _check_metrics_folder() -> None:
    """prometheus_client reads the variable on import, and takes an empty one for the current folder."""
    if not _text(_METRICS_FOLDER):
        os.environ.pop(_METRICS_FOLDER, None)
    elif not Path(os.environ[_METRICS_FOLDER]).is_dir():
        raise ImproperlyConfigured(f"{_METRICS_FOLDER} must be a folder that exists. Make one with `mktemp -d`.")


def _openid() -> OpenId | None:
    needed = {
        name: _text(name) for name in (f"TOOLRAIL_OIDC_{end}" for end in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET"))
    }
    groups_claim = _text("TOOLRAIL_OIDC_GROUPS_CLAIM")
    if not any(needed.values()) and not groups_claim:
        return None
    if missing := [name for name, value in needed.items() if not value]:
        raise ImproperlyConfigured(
            f"Single sign-on also needs {' and '.join(missing)}. To turn it off, unset every TOOLRAIL_OIDC_ setting."
        )
    url, client_id, client_secret = needed.values()
    issuer = url.rstrip("/").removesuffix("/.well-known/openid-configuration").rstrip("/")
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", issuer) or len(issuer) > 500:
        raise ImproperlyConfigured("TOOLRAIL_OIDC_ISSUER must be a URL, such as https://login.example.com.")
    if not is_safe_from_tampering(issuer):
        raise ImproperlyConfigured(
            "TOOLRAIL_OIDC_ISSUER must start with https://, or anyone on the network could log in as anyone. "
            "For a company's own certificate authority, set REQUESTS_CA_BUNDLE."
        )
    return OpenId(issuer, client_id, client_secret, groups_claim or "groups")


def is_safe_from_tampering(url: str) -> bool:
    """Whether a request to it is encrypted or stays on this machine."""
    address = host_and_port(url)
    return address is not None and (url.startswith("https://") or is_loopback(address[0]))


def _amount(name: str, default: float) -> float:
    text = _text(name) or str(default)
    if not re.fullmatch(r"[0-9]{0,6}\.?[0-9]{1,9}", text) or not 0 < float(text) <= 36_500:
        raise ImproperlyConfigured(f"{name} must be a number above 0 and up to 36500, such as {default}.")
    return float(text)


def _whole(name: str, default: int, least: int, most: int) -> int:
    text = _text(name) or str(default)
    if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
        raise ImproperlyConfigured(f"{name} must be a whole number from {least} to {most}.")
    return int(text)


def _choice(name: str, default: str, *others: str) -> str:
    if (text := _text(name).lower() or default) not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of: {', '.join((default, *others))}.")
    return text


def _database(data_dir: Path) -> dict[str, Any]:
    url = _text("DATABASE_URL")
    if not url:
        database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(data_dir / "toolrail.sqlite3")}
    else:
        database = _parse_database_url(url)
    options = database.setdefault("OPTIONS", {})
    if database["ENGINE"].endswith("sqlite3"):
        # SQLite has no row locks, so a transaction takes the write lock as it begins.
        options |= {"transaction_mode": "IMMEDIATE", "timeout": 30}
    else:
        # The pool doubles its wait after each failure to connect. Giving up early lets the next request start afresh.
        options["pool"] = {"min_size": 1, "max_size": 10, "timeout": 5, "reconnect_timeout": 1}
        # Without these, a server that vanishes is waited for until the system gives up, after a quarter of an hour.
        for name, value in {"connect_timeout": 10, "tcp_user_timeout": 15_000, "keepalives_idle": 10}.items():
            options.setdefault(name, value)
        options |= with_system_roots(options)
        database["CONN_HEALTH_CHECKS"] = True
    return database


def _parse_database_url(url: str) -> dict[str, Any]:
    scheme, _, rest = url.partition("://")
    try:
        known = scheme.lower() in ("postgres", "postgresql", "sqlite")
        database: dict[str, Any] = environ.Env.db_url_config(f"{scheme.lower()}://{rest}") if known else {}
    except ValueError:
        database = {}
    if database.get("NAME", "") in ("", ":memory:"):
        raise ImproperlyConfigured(
            f"DATABASE_URL must look like postgres://user:password@host:5432/name or sqlite:////path/to/file. {_ENCODE}"
        )
    return database
