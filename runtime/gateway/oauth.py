"""Challenges (RFC 6750) and protected-resource metadata (RFC 9728), which tell a client how to get in."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from starlette.responses import JSONResponse, Response

from runtime.document.jsontext import JsonObject
from runtime.gateway.refusals import Refusal

METADATA_PATH = "/.well-known/oauth-protected-resource"
# Where a client looks for an authorization server when it finds no metadata.
GUESSED_PATHS = ("/register", "/authorize", "/token")
# By default nginx has 4 KB for all of an answer's headers. A client that is told no scope reads the metadata's.
_LONGEST_SCOPE = 2000


@dataclass(frozen=True)
class ProtectedResource:
    url: str
    issuer: str = ""  # where clients sign in, if anywhere
    scope_prefix: str = ""  # which the issuer wants in a request for a scope, and leaves out of its tokens
    has_sign_in: bool = False  # then the issuer is Toolrail

    @property
    def has_metadata(self) -> bool:
        return bool(self.issuer)

    def metadata(self, scopes: Iterable[str]) -> JsonObject:
        return {
            "resource": self.url,
            "authorization_servers": [self.issuer],
            "bearer_methods_supported": ["header"],
            # Without the list, the Python client warns and asks for the issuer's scopes. Another issuer may need that.
            **({"scopes_supported": self._to_ask_for(sorted(scopes))} if scopes or self.has_sign_in else {}),
        }

    def token_required(self, was_sent: bool, scopes: Collection[str]) -> Refusal:
        """The same whatever was wrong with the token.

        It names the `scopes` of every tool, because a client never sees, and so never asks for, a tool that it lacks
        the scopes of.
        """
        parameters = {"realm": "toolrail"} | ({"error": "invalid_token"} if was_sent else {})
        if self.has_metadata and 0 < len(scope := " ".join(self._to_ask_for(sorted(scopes)))) <= _LONGEST_SCOPE:
            parameters["scope"] = scope
        return Refusal(401, "A valid token is required.", self._challenge(**parameters))

    def insufficient_scope(self, needed: list[str], kept: Iterable[str] = ()) -> Refusal:
        """`kept` are scopes that the client has, and should ask for again."""
        scope = " ".join(self._to_ask_for(dict.fromkeys([*sorted(kept), *needed])))
        scope = scope if len(scope) <= _LONGEST_SCOPE else " ".join(self._to_ask_for(needed))
        return lacks_scopes(needed, self._challenge(error="insufficient_scope", scope=scope))

    def _to_ask_for(self, scopes: Iterable[str]) -> list[str]:
        return [self.scope_prefix + scope for scope in scopes]

    def _challenge(self, **parameters: str) -> dict[str, str]:
        if self.has_metadata:
            url = urlsplit(self.url)
            parameters["resource_metadata"] = f"{url.scheme}://{url.netloc}{METADATA_PATH}{quote(url.path, safe='/%')}"
        return {"WWW-Authenticate": "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items())}


def lacks_scopes(needed: list[str], challenge: dict[str, str] | None = None) -> Refusal:
    message = f"insufficient_scope: this request needs {' '.join(needed)}."
    return Refusal(403, message, challenge, reason="insufficient_scope")


# A 401 must have a challenge. These two are not Bearer, which would send a client to sign in where that cannot help.
def key_required(was_sent: bool) -> Refusal:
    message = (
        "The API key was refused. It is wrong, expired, revoked or for another server."
        if was_sent
        else "This server needs an API key. Send it in the header x-api-key."
    )
    return Refusal(401, message, {"WWW-Authenticate": 'ApiKey realm="toolrail"'})


def no_sign_in() -> Response:
    """The official clients try OAuth on any 401 if they can, and report this answer in place of the 401's."""
    description = (
        "This server has no OAuth sign-in. Its API key is missing or was refused, "
        "or it needs a token, or it serves only the machine that it runs on."
    )
    return JSONResponse({"error": "invalid_request", "error_description": description}, 404)


def only_this_machine() -> Refusal:
    message = (
        "This server asks for no credential, so it serves only the machine that it runs on. To call it from "
        "elsewhere, turn on Sign-in, API Key or a JWT in its trigger, or Allow anyone (allowAnonymous), and Save."
    )
    return Refusal(401, message, {"WWW-Authenticate": 'Local realm="toolrail"'})
