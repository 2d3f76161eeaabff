import pytest

from builder.differences.access import loosenings
from builder.differences.contracts.operations import broken_operations
from tests.support.documents import pipeline, step, tool, transform
from tests.support.ids import as_files

JWT = {"externalJwt": True, "publicKey": "one", "issuer": "https://id.example", "audience": "shop"}
GUARDED = {"apiKey": True, "maxRequestMb": 2, "allowedOrigins": ["https://app.example"], **JWT}
REFUND = tool("refund", transform("paid"), scopes=["read", "write"], aliases=["repay"])


def loosenings_between(before, after):
    return loosenings(*as_files(before, after))


def loosened_by(*tools, **trigger):
    return loosenings_between(pipeline(REFUND, **GUARDED), pipeline(*tools or [REFUND], **GUARDED | trigger))


@pytest.mark.parametrize(
    ("trigger", "said"),
    [
        ({"apiKey": False}, "API Key is turned off."),
        ({"externalJwt": False, "issuer": ""}, "External JWT is turned off."),
        ({"internalApi": True}, "Internal API is turned on, so the internal gateway serves it."),
        ({"issuer": ""}, "Issuer is no longer checked."),
        ({"audience": "other"}, 'Audience changes from "shop" to "other".'),
        (
            {"audience": ""},
            "Audience is removed, so tokens for this pipeline's URL or slug, or with no audience, are accepted.",
        ),
        ({"publicKey": "two"}, "Tokens are verified with a different Public Key."),
        ({"jwksUrl": "https://id.example/keys"}, 'Tokens are verified with the JWKS URL "https://id.example/keys".'),
        ({"algorithm": "RS256"}, "Tokens signed with RS256 are accepted, in place of ES256."),
        ({"allowedOrigins": ["https://new.example"]}, 'Web pages at "https://new.example" may call.'),
        ({"rateLimitPerMinute": 0}, "The rate limit is lifted."),
        ({"rateLimitPerMinute": 7000}, "The rate limit rises from 6,000 to 7,000 calls a minute."),
        ({"maxRequestMb": 5}, "Requests may be up to 5 MB, in place of 2 MB."),
        (
            {"default_route": [transform(1)]},
            "The default route runs steps for any name that no tool has, with no scope.",
        ),
    ],
)
def test_a_looser_trigger_is_named(trigger, said):
    assert loosened_by(**trigger) == [said]


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        (tool("refund", scopes=["read", "other"]), "The tool refund no longer needs the scope write."),
        (tool("repay"), "The tool repay no longer needs the scopes read, write."),
        (tool("wipe", transform(1), scopes=["admin"]), "The tool wipe becomes callable, with the scope admin."),
        (tool("renamed", transform("paid"), scopes=["write"]), "The tool renamed no longer needs the scope read."),
    ],
)
def test_a_tool_that_comes_back_or_needs_less_is_named(changed, said):
    assert loosened_by(changed) == [said]


def test_a_server_that_becomes_open_is_said_to_be_first():
    assert loosened_by(apiKey=False, externalJwt=False)[0].startswith("The server becomes open")


def test_it_is_said_whom_a_server_opens_to():
    def first_said(before, after):
        return next(iter(loosenings_between(pipeline(**before), pipeline(**after))), "")

    anyone = {"allowAnonymous": True}
    assert "any program on its own machine" in first_said({"apiKey": True}, {})
    assert "anyone on the internal networks" in first_said({}, {"internalApi": True})
    assert "anyone who can reach its URL" in first_said({}, anyone)
    assert first_said(anyone, {}) == first_said({"apiKey": True}, anyone | {"apiKey": True}) == ""
    assert first_said(JWT | {"audience": ""}, JWT) == 'Tokens for the audience "shop" are accepted.'


@pytest.mark.parametrize(
    "trigger",
    [
        {"tokenJwt": True, "rateLimitPerMinute": 10, "maxRequestMb": 1, "allowedOrigins": []},
        {"allowedOrigins": ["HTTPS://App.example:443/"], "publicKey": "one\n", "serverName": "Other"},
        {"externalApi": False, "apiKey": False},
    ],
)
def test_what_is_tighter_or_the_same_is_not_reported(trigger):
    assert loosened_by(REFUND | {"scopes": ["write", "read", "more"]}, **trigger) == []


SUPPORT = {"group": "support", "scopes": ["read"]}
SHARED = {"apiKey": True, "signIn": True, "accessMode": "any", "signInGrants": [SUPPORT]}
KEY_SET = {"externalJwt": True, "issuer": "https://id.example", "algorithm": "RS256"}


@pytest.mark.parametrize(
    ("before", "changes", "loosened", "broken"),
    [
        ({"apiKey": True}, SHARED, "Passing Sign-in is now enough to get in.", ""),
        ({"apiKey": True}, {"signIn": True}, "", "Sign-in and API Key together, and not API Key alone."),
        ({"apiKey": True}, {"accessMode": "any"}, "", ""),
        ({}, {"signIn": True, "apiKey": True}, "", ""),
        (SHARED, {"accessMode": "all"}, "", "together, and not Sign-in or API Key alone."),
        (SHARED, {"apiKey": False}, "", ""),
        (SHARED, {"tokenJwt": True}, "Passing Token JWT is now enough to get in.", ""),
        (SHARED | {"accessMode": "all"}, {"signIn": False}, "Sign-in is turned off.", ""),
        (SHARED, {"signInGrants": [{"group": "support"}]}, "", ""),
        (SHARED, {"signInGrants": [SUPPORT | {"scopes": ["write"]}]}, '"support" gains the scope write.', ""),
        (SHARED, {"signInGrants": [SUPPORT, {"group": "all"}]}, '"all" may sign in, with no scope.', ""),
        (SHARED, {"signInGrants": []}, "editors and admins may sign in, with every scope.", ""),
        (KEY_SET, {"algorithm": None}, "any algorithm that fits their key, and not only RS256.", ""),
        (KEY_SET, {"scopeClaims": ["roles"], "scopePrefix": "a/"}, 'the claim "roles" count as scopes.', ""),
        (KEY_SET | {"publicKey": "one"}, {"publicKey": ""}, "the keys that the Issuer publishes.", ""),
    ],
)
def test_sign_in_the_mode_and_the_token_fields_are_judged_both_ways(before, changes, loosened, broken):
    sides = as_files(pipeline(REFUND, **before), pipeline(REFUND, **before | changes))
    breaks = [each.message for found in broken_operations(*sides) for each in found.breaks]
    for said, expected in ((loosenings(*sides), loosened), (breaks, broken)):
        assert [text.endswith(expected) for text in said] == [True] * bool(expected), said


QUERY = "SELECT at, outcome FROM audit WHERE order_id = :id"
READ, EDITED = (step("sql", "rows", query=query) for query in (QUERY, f"{QUERY} LIMIT 5"))
CALLABLE = ["The tool history becomes callable, with the scope read."]


def history(name, *steps, scopes=("read",)):
    return tool(name, *steps, description="Lists what happened.", scopes=list(scopes))


@pytest.mark.parametrize(
    ("before", "renamed", "said"),
    [
        ([history("old", READ)], history("history", EDITED), []),
        ([history("old", READ)], history("history", EDITED, scopes=["read", "more"]), []),
        (
            [history("old", READ)],
            history("history", EDITED, scopes=[]),
            ["The tool history no longer needs the scope read."],
        ),
        ([history("old", READ)], history("history", READ, step("http", "pay")), CALLABLE),
        ([history("old", READ)], history("history", step("sql", "rows", query="DELETE FROM orders")), CALLABLE),
        ([history("old", READ | {"disabled": True})], history("history", READ), CALLABLE),
        ([history("old", READ), history("twin", READ, scopes=["admin"])], history("history", EDITED), CALLABLE),
    ],
)
def test_a_tool_that_is_renamed_and_edited_is_the_same_tool_unless_that_is_a_guess(before, renamed, said):
    assert loosenings_between(pipeline(*before), pipeline(renamed)) == said
