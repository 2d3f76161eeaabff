from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from runtime.access.identity import ANONYMOUS, PERSON_PREFIX, Token, caller_id, subject_in
from runtime.document.jsontext import Json, JsonObject
from runtime.outbound.connections.accounts import Owner

SCOPE_CLAIMS = ("scope", "scp", "scopes", "permissions")
NAME_IDENTITY = "name:"
_NAMING_CLAIMS = ("sub", "email", "preferred_username", "username", "upn", "unique_name", "cognito:username")


@dataclass(frozen=True)
class Caller:
    gateway: str = "external"
    headers: Mapping[str, str] = field(default_factory=dict)  # without credentials
    consumer: str | None = None  # the API key's name
    claims: JsonObject = field(default_factory=dict)
    scopes: frozenset[str] | None = None  # None where nothing limits them
    expires_at: float | None = None  # when the first of its credentials does
    is_test: bool = False  # made up in the editor, so no other system may be told to trust its claims
    known_id: str = ""  # from the credentials; a saved test may leave it to `consumer` and `claims`
    tester: str | None = None  # the subject of the person who runs the test
    outer_person: Owner | None = None  # of the run that made this call, if that is of the same project
    key_id: int | None = None
    outer_identities: Sequence[str] = ()  # those of the run that made this call, in any project
    # With `key_id`, what let it in, so that a run which has waited can tell whether it still would be.
    tokens: tuple[Token, ...] = ()
    consent_id: str | None = None

    @property
    def person(self) -> Owner | None:
        """Whose linked accounts the call may use. A test uses its tester's, whoever it pretends to be."""
        if self.is_test:
            return Owner(self.tester) if self.tester else None
        if self.known_id.startswith(PERSON_PREFIX):
            return Owner(self.known_id.removeprefix(PERSON_PREFIX), self.gateway)
        return self.outer_person

    @property
    def identities(self) -> tuple[str, ...]:
        """What may point to a person behind the call. It grants nothing, and keeps that person from approving it."""
        names = (self.consumer, *map(self.claims.get, _NAMING_CLAIMS))
        found = [f"{NAME_IDENTITY}{name}" for name in names if name and isinstance(name, str | int)]
        if person := self.person:
            found.append(f"{PERSON_PREFIX}{person.subject}")
        return tuple(dict.fromkeys([*found, *self.outer_identities]))

    @property
    def id(self) -> str:
        if self.known_id:
            return self.known_id
        tokens = [Token("jwt", (str(self.claims.get("iss", "")),), self.claims)] if self.claims else []
        return caller_id(tokens, self.consumer)

    @property
    def subject(self) -> str:
        """A name for people to read. Unlike `id`, two callers may share it."""
        if self.known_id.startswith(PERSON_PREFIX) and not self.is_test:
            return str(self.claims.get("preferred_username", self.known_id))
        return "test" if self.is_test else subject_in(self.claims) or self.consumer or ANONYMOUS

    def as_json(self, pipeline_scopes: frozenset[str]) -> JsonObject:
        """`caller`, as expressions read it."""
        # A key with no scopes of its own holds them all, and here that means all that a tool asks for.
        unlimited = pipeline_scopes if self.consumer else frozenset()
        return {
            "id": self.id,
            "consumer": self.consumer,
            "claims": self.claims,
            "scopes": sorted(unlimited if self.scopes is None else self.scopes),
            "gateway": self.gateway,
            "headers": self.headers,
        }

    def holds(self, scopes: Iterable[str]) -> bool:
        return self.scopes is None or self.scopes.issuperset(scopes)


def scopes_in(claims: JsonObject, more_claims: Iterable[str] = ()) -> frozenset[str]:
    found = set()
    for name in (*SCOPE_CLAIMS, *more_claims):
        if isinstance(value := _claim_named(name, claims), str):
            # Any other claim's text is one name: the role "orders admin" must not give the scope "admin".
            found |= set(value.split()) if name in SCOPE_CLAIMS else {value}
        elif isinstance(value, list):
            found |= {scope for scope in value if isinstance(scope, str)}
    return frozenset(found)


def _claim_named(name: str, claims: JsonObject) -> Json:
    """A name with dots is a claim of that name, as Auth0's URLs are, or else a path such as realm_access.roles."""
    if name in claims or "." not in name:
        return claims.get(name)
    outer = next((key for key, value in claims.items() if isinstance(value, dict) and name.startswith(f"{key}.")), None)
    return None if outer is None else _claim_named(name[len(outer) + 1 :], claims[outer])
