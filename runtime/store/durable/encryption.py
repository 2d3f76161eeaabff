"""What a run stores, as encrypted text. Waiting runs outlive upgrades, so these formats must stay readable.

Each run has a key of its own, which the vault encrypts. So a rotation rewrites one short value for each run, and a
run that is under way meanwhile goes on writing what the new key can read.
"""

import hmac
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Self

from cryptography.fernet import Fernet

from runtime.access.caller import Caller
from runtime.access.identity import Token
from runtime.document.decimal_paths import decimal_paths, with_decimals
from runtime.document.jsontext import Json, JsonObject, compact_json, load_json
from runtime.durable.runs import NewRun
from runtime.engine.questions import OpenQuestion
from runtime.history.entry import Origin
from runtime.outbound.connections.accounts import Owner
from runtime.steps.waiting import Question
from runtime.store.durable.models import DurableRun
from runtime.store.vault import Vault, open_vault


class RunCipher:
    def __init__(self, key: str | None = None) -> None:
        self.key = key or Fernet.generate_key().decode()
        self._fernet = Fernet(self.key)

    @classmethod
    def of(cls, run: DurableRun, vault: Vault | None = None) -> Self:
        """Raises WrongSecretKey."""
        return cls((vault or open_vault()).decrypt(run.ciphertext))

    def digest(self, data: bytes) -> bytes:
        return hmac.digest(self.key.encode(), data, "sha256")

    def encrypt_bytes(self, data: bytes) -> str:
        return self._fernet.encrypt(data).decode()

    def decrypt_bytes(self, ciphertext: str) -> bytes:
        return self._fernet.decrypt(ciphertext)

    def encrypt(self, value: Json) -> str:
        return self.encrypt_bytes(compact_json([value, decimal_paths(value)]).encode(errors="surrogatepass"))

    def decrypt(self, ciphertext: str) -> Json:
        return with_decimals(*load_json(self.decrypt_bytes(ciphertext).decode(errors="surrogatepass")))


@dataclass(frozen=True)
class StoredCall:
    name: str
    arguments: JsonObject
    caller: Caller
    origin: Origin
    can_ask: bool
    signing_key_id: str  # at its start

    @classmethod
    def of(cls, run: NewRun) -> Self:
        caller, key_id = run.environment.caller, run.environment.signer.public_jwk["kid"]
        return cls(run.name, run.arguments, caller, run.origin, run.can_ask, key_id)

    def as_json(self) -> JsonObject:
        return vars(self) | {"caller": caller_json(self.caller), "origin": vars(self.origin)}

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        caller, origin = caller_in(stored["caller"]), Origin(**stored["origin"])
        return cls(stored["name"], stored["arguments"], caller, origin, stored["can_ask"], stored["signing_key_id"])


def caller_json(caller: Caller) -> JsonObject:
    return vars(caller) | {
        "headers": dict(caller.headers),
        "scopes": None if caller.scopes is None else sorted(caller.scopes),
        "outer_person": caller.outer_person and asdict(caller.outer_person),
        "tokens": [[token.kind, list(token.issuer), token.claims] for token in caller.tokens],
    }


def caller_in(stored: JsonObject) -> Caller:
    restored: JsonObject = {
        "scopes": None if stored["scopes"] is None else frozenset(stored["scopes"]),
        "outer_person": stored["outer_person"] and Owner(**stored["outer_person"]),
        "tokens": tuple(Token(kind, tuple(issuer), claims) for kind, issuer, claims in stored["tokens"]),
    }
    # A newer replica may have stored more than this one knows.
    return Caller(**{name: value for name, value in (stored | restored).items() if name in Caller.__annotations__})


def question_json(opened: OpenQuestion) -> JsonObject:
    return vars(opened) | {"question": vars(opened.question) | {"approvers": list(opened.question.approvers)}}


def question_in(stored: JsonObject) -> OpenQuestion:
    question = Question(**stored["question"] | {"approvers": tuple(stored["question"]["approvers"])})
    return replace(OpenQuestion(**stored), question=question)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
