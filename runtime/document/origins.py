"""Web origins."""

from contextlib import suppress
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}


def origin_of(url: str) -> str | None:
    """The URL's origin as a browser would send it, or None if it has none."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme and parts.hostname:
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
            port = "" if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f":{parts.port}"
            return f"{parts.scheme}://{host}{port}"
    return None


def is_web_url(url: str) -> bool:
    return (origin_of(url) or "").startswith(("http://", "https://")) and not any(map(str.isspace, url))
