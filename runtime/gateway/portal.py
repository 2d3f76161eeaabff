"""What a gateway knows of the pages under /auth/. They need the database, so the builder's package supplies them."""

from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import Send

from runtime.access.credentials import key_in
from runtime.access.keys import digest_of
from runtime.gateway.admission import AdmissionPolicy
from runtime.gateway.oauth import GUESSED_PATHS

PORTAL_BODY_BYTES = 64 * 1024
SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server"
_OAUTH_PATHS = ("/auth/authorize", "/auth/register", "/auth/token", "/auth/revoke")

Portal = Callable[[AdmissionPolicy, str, Request, Send], Awaitable[None]]  # the text is the client's address


def is_portal_path(path: str) -> bool:
    return path == "/auth" or path.startswith("/auth/")


def portal_path_for(path: str, headers: Mapping[str, str], gateway: AdmissionPolicy) -> str | None:
    """The portal's own path for this request, or None if the request is not the portal's or nothing needs it."""
    releases = gateway.catalog.portal_releases(gateway.name)
    if is_portal_path(path) and path not in _OAUTH_PATHS:
        snapshot = gateway.catalog.snapshot
        return path if releases or (snapshot and snapshot.may_have_questions) else None
    if not any(release.trigger.sign_in for release in releases.values()):
        return None
    if path in _OAUTH_PATHS:
        return path
    # RFC 8414 puts the path of the issuer's URL after the well-known part.
    if path.rstrip("/") in (SERVER_METADATA_PATH, SERVER_METADATA_PATH + urlsplit(gateway.public_url).path):
        return None if _has_refused_key(headers, gateway) else SERVER_METADATA_PATH
    if path == "/register" and _has_refused_key(headers, gateway):
        return None
    # The login's cookie is sent only under /auth/, so the portal redirects a browser from /authorize.
    return None if path not in GUESSED_PATHS else path if path == "/authorize" else f"/auth{path}"


def _has_refused_key(headers: Mapping[str, str], gateway: AdmissionPolicy) -> bool:
    """A client tries OAuth on any 401. If its key was the cause, it must not find another pipeline's Sign-in.

    TypeScript clients send their key on these requests too. Only one for a pipeline with Sign-in belongs here.
    """
    snapshot = gateway.catalog.snapshot
    if snapshot is None or not (sent := key_in(headers)):
        return False
    releases = [release for release in snapshot.releases.values() if release.is_on(gateway.name)]
    if key := snapshot.keys.get(digest_of(sent.strip())):
        return key.pipeline_ids.isdisjoint(release.pipeline_id for release in releases if release.trigger.sign_in)
    # Where no pipeline takes keys, the header is meant for a proxy in front.
    return any(release.trigger.api_key for release in releases)
