"""How an operation signs in, and writing that into an HTTP step or into a connection."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from builder.importers.common.expressions import escaped, literal, member, template
from builder.importers.openapi.outcomes import Credential, with_texts
from builder.importers.openapi.request import Request
from runtime.document.jsontext import JsonObject


@dataclass
class SignIn:
    auth: JsonObject = field(default_factory=dict)  # like the step's, with a Credential in the place of each value
    scopes: list[str] = field(default_factory=list)
    keys: dict[tuple[str, str], Credential] = field(default_factory=dict)  # by place and name
    notes: list[str] = field(default_factory=list)

    @property
    def credentials(self) -> list[Credential]:
        found = [*self.auth.values(), *self.keys.values()]
        return list(dict.fromkeys(each for each in found if isinstance(each, Credential)))

    @property
    def credential_keys(self) -> frozenset[str]:
        return frozenset(credential.key for credential in self.credentials)

    @property
    def fits_a_connection(self) -> bool:
        """A connection has any number of headers, and one other way to sign in."""
        return bool(self.auth) + sum(place != "header" for place, _ in self.keys) <= 1

    def has_header(self, name: str) -> bool:
        return any(place == "header" and each.lower() == name.lower() for place, each in self.keys)

    def reserve_in(self, request: Request) -> None:
        """So that no argument is made for what is sent here."""
        request.supplied = {(place, name.lower() if place == "header" else name) for place, name in self.keys}
        request.sends_token = self.auth.get("type") in ("bearer", "oauth2")

    def write_into(self, request: Request, secret_of: Callable[[str], str]) -> None:
        """`secret_of` names the secret for a credential's key."""

        def read(credential: Credential) -> str:
            return member("secrets", secret_of(credential.key))

        if self.auth:
            scopes = {"scopes": [escaped(scope) for scope in self.scopes]} if self.scopes else {}
            request.rest["auth"] = with_texts(self.auth, lambda credential: template(read(credential))) | scopes
        for (place, name), credential in self.keys.items():
            if place == "cookie":
                request.cookies = {name: f"{literal(name + '=')} + {read(credential)}"} | request.cookies
            elif place == "query":
                request.query = {name: template(read(credential))} | request.query
            else:
                request.headers = {name: template(read(credential))} | request.headers


def commonest_keys(sign_ins: Iterable[SignIn]) -> frozenset[str]:
    """The credentials for one connection: those of the operation whose way to sign in serves the most."""
    counts = Counter(each.credential_keys for each in sign_ins if each.fits_a_connection)
    served = {
        keys: sum(count for other, count in counts.items() if other <= keys) for keys, _ in counts.most_common(20)
    }
    return max(served, key=lambda keys: served[keys], default=frozenset())


def connection_for(sign_ins: list[SignIn], base_url: str) -> JsonObject:
    """With a Credential in the place of each value, for `with_texts`."""
    auth: JsonObject = next((each.auth for each in sign_ins if each.auth), {})
    if scopes := list(dict.fromkeys(scope for each in sign_ins for scope in each.scopes)):
        auth = auth | {"scopes": scopes}
    keys = {(place, name.lower()): (name, key) for each in sign_ins for (place, name), key in each.keys.items()}
    headers = {}
    for (place, _), (name, credential) in sorted(keys.items(), key=lambda pair: pair[0][0] == "header"):
        if not auth:
            auth = {"type": "apiKey", "in": place, "name": name, "value": credential}
        elif place == "header":
            headers[name] = credential
    parts = {"auth": auth, "headers": headers}
    return {"type": "http", "baseUrl": base_url} | {key: value for key, value in parts.items() if value}
