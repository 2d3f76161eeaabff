"""Keeps a draft whose saved tests fail from being deployed."""

from runtime.document.jsontext import JsonObject, sorted_json
from runtime.document.kinds import KINDS
from runtime.document.model import Trigger
from runtime.document.saved_tests import has_tests
from runtime.saved_tests.verdicts import Verdict, failures_in, verify

_ACCESS = {
    *("external_api", "internal_api", "api_key", "external_jwt", "token_jwt", "public_key", "algorithm", "jwks_url"),
    *("issuer", "audience", "rate_limit_per_minute", "max_request_mb", "allowed_origins", "allow_anonymous"),
    *("scope_claims", "scope_prefix", "sign_in", "sign_in_grants", "access_mode"),
}


class FailingTests(Exception):
    def __init__(self, failures: list[Verdict]) -> None:
        count = len(failures)
        super().__init__("A saved test fails." if count == 1 else f"{count:,} saved tests fail.")
        self.failures = failures


def require_passing(document: JsonObject, live: JsonObject | None, verdicts: list[Verdict] | None = None) -> int:
    """Returns how many tests passed. Nothing may stand in the way of locking a caller out, or of letting one in."""
    if not has_tests(document) or (live and _apart_from_access(document) == _apart_from_access(live)):
        return 0
    if failures := failures_in(verdicts := verdicts or verify(document)):
        raise FailingTests(failures)
    return len(verdicts)


def _apart_from_access(document: JsonObject) -> str:
    """As text, because to Python 1 equals true."""
    trigger = Trigger.model_validate(document["trigger"]).model_dump(exclude=_ACCESS)
    operations = {
        kind.member: [source | {"scopes": []} for source in document.get(kind.member, [])] for kind in KINDS.values()
    }
    return sorted_json(document | {"trigger": trigger} | operations)
