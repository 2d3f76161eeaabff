"""Challenges (RFC 6750) and protected-resource metadata (RFC 9728), which tell an OAuth client how to sign in."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from runtime.document.jsontext import JsonObject
from runtime.document.model import Trigger
from runtime.gateway.refusals import Refusal

METADATA_PATH = "/.well-known/oauth-protected-resource"


@dataclass(frozen=True)
class ProtectedResource:
    url: str
    trigger: Trigger

    @property
    def has_metadata(self) -> bool:
        return self.trigger.external_jwt and bool(self.trigger.issuer)

    def metadata(self, scopes: Iterable[str]) -> JsonObject:
        return {
            "resource": self.url,
            "authorization_servers": [self.trigger.issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": sorted(scopes)} if scopes else {}),
        }

    def unauthorized(self) -> Refusal:
        """The same whatever was wrong with the credential."""
        return Refusal(401, "A valid credential is required.", self._challenge(realm="toolrail"))

    def insufficient_scope(self, scopes: list[str]) -> Refusal:
        needed = " ".join(scopes)
        challenge = self._challenge(error="insufficient_scope", scope=needed)
        return Refusal(403, f"insufficient_scope: this tool needs {needed}.", challenge, reason="insufficient_scope")

    def _challenge(self, **parameters: str) -> dict[str, str]:
        if self.has_metadata:
            url = urlsplit(self.url)
            parameters["resource_metadata"] = f"{url.scheme}://{url.netloc}{METADATA_PATH}{quote(url.path, safe='/%')}"
        return {"WWW-Authenticate": "Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items())}
