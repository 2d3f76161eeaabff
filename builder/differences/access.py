"""The ways in which serving one document in place of another lets in callers, or calls, that were kept out."""

from collections.abc import Iterator

from builder.differences.contracts.uris import covers, uri_of
from builder.differences.safeguards import loosened_safeguards
from builder.ids.documents import DocumentWithIds
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.kinds import KINDS, has_only_tools
from runtime.document.model import SWITCHES, Trigger, switches_in_words
from runtime.document.origins import origin_of
from runtime.document.problems import shorten

# From the narrowest to the widest.
_WHO = {
    "machine": "any program on its own machine",
    "internal": "anyone on the internal networks",
    "anyone": "anyone who can reach its URL",
}


def loosenings(before: DocumentWithIds, after: DocumentWithIds) -> list[str]:
    """Reads the trigger and the operations' definitions. Of a flow's own checks, only Ask and Approval are judged."""
    if before.document.get("trigger") is None or after.document.get("trigger") is None:
        return []
    old, new = (Trigger.model_validate(side.document["trigger"]) for side in (before, after))
    if not (new.external_api or new.internal_api):
        return []
    everything = "call every tool" if has_only_tools(after.document) else "use every tool, resource and prompt"
    of_trigger = [*_switches(old, new, everything), *_tokens(old, new), *_grants(old, new), *_limits(old, new)]
    return [*of_trigger, *_operations(before, after), *loosened_safeguards(before, after)]


def _switches(old: Trigger, new: Trigger, everything: str) -> Iterator[str]:
    audiences = ["nobody", *_WHO]
    if audiences.index(new.open_to) > audiences.index(old.open_to):
        yield f"The server becomes open: {_WHO[new.open_to]} can {everything}."
    easier = [way for way in new.ways_in if not any(set(way).issuperset(each) for each in old.ways_in)]
    if easier and len(old.ways_in) == 1:
        yield from (f"{_label(key)} is turned off." for key in SWITCHES if getattr(old, key) and not getattr(new, key))
    if len(old.ways_in) > 1 or len(new.ways_in) > 1:
        yield from (f"Passing {switches_in_words(way)} is now enough to get in." for way in easier if way)
    for key, gateway in (("external_api", "external"), ("internal_api", "internal")):
        if getattr(new, key) and not getattr(old, key):
            yield f"{_label(key)} is turned on, so the {gateway} gateway serves it."


def _grants(old: Trigger, new: Trigger) -> Iterator[str]:
    if not (old.sign_in and new.sign_in):
        return
    if old.sign_in_grants and not new.sign_in_grants:
        yield "With no grants left, the project's editors and admins may sign in, with every scope."
    had = _scopes_by_group(old)
    for group, scopes in _scopes_by_group(new).items():
        if group not in had:
            yield f"The group {_quoted(group)} may sign in, with {_scopes(scopes) if scopes else 'no scope'}."
        elif gained := [scope for scope in scopes if scope not in had[group]]:
            yield f"The group {_quoted(group)} gains {_scopes(gained)}."


def _scopes_by_group(trigger: Trigger) -> dict[str, list[str]]:
    scopes: dict[str, list[str]] = {}
    for grant in trigger.sign_in_grants:
        scopes.setdefault(grant.group, []).extend(grant.scopes)
    return scopes


def _tokens(old: Trigger, new: Trigger) -> Iterator[str]:
    if not (old.external_jwt and new.external_jwt):
        return
    for key in ("issuer", "audience"):
        was, now = getattr(old, key), getattr(new, key)
        if key == "audience" and was and not now:
            yield "Audience is removed, so tokens for this pipeline's URL or slug, or with no audience, are accepted."
        elif key == "audience" and now and not was:
            yield f"Tokens for the audience {_quoted(now)} are accepted."
        elif was and not now:
            yield f"{_label(key)} is no longer checked."
        elif was and was != now:
            yield f"{_label(key)} changes from {_quoted(was)} to {_quoted(now)}."
    if (old.jwks_url or "".join(old.public_key.split())) != (new.jwks_url or "".join(new.public_key.split())):
        sources = {"jwksUrl": f"the JWKS URL {_quoted(new.jwks_url)}", "publicKey": "a different Public Key"}
        yield f"Tokens are verified with {sources.get(new.key_source, 'the keys that the Issuer publishes')}."
    elif old.required_algorithm and not new.required_algorithm:
        yield f"Tokens may be signed with any algorithm that fits their key, and not only {old.required_algorithm}."
    if old.required_algorithm and new.required_algorithm not in (None, old.required_algorithm):
        yield f"Tokens signed with {new.required_algorithm} are accepted, in place of {old.required_algorithm}."
    for claim in new.scope_claims:
        if claim not in old.scope_claims:
            yield f"The values of the claim {_quoted(claim)} count as scopes."


def _limits(old: Trigger, new: Trigger) -> Iterator[str]:
    known = {origin_of(origin) or origin for origin in old.allowed_origins}
    for origin in new.allowed_origins:
        if (origin_of(origin) or origin) not in known:
            yield f"Web pages at {_quoted(origin)} may call."
    was, now = old.rate_limit_per_minute, new.rate_limit_per_minute
    if was and not now:
        yield "The rate limit is lifted."
    elif 0 < was < now:
        yield f"The rate limit rises from {was:,} to {now:,} calls a minute."
    if new.max_request_mb > old.max_request_mb:
        yield f"Requests may be up to {new.max_request_mb:g} MB, in place of {old.max_request_mb:g} MB."


def _operations(before: DocumentWithIds, after: DocumentWithIds) -> Iterator[str]:
    for kind in KINDS.values():
        sources = before.document.get(kind.member, [])
        # By every name that a client can call, since an alias is a way in too.
        by_name = {name: source for source in sources for name in _names_of(source)}
        former_names = {new: old for old, new in before.renamed_tools(after, kind.name, only_certain=True).items()}
        for source in after.document.get(kind.member, []):
            name, scopes, becomes = source["name"], source.get("scopes", []), "callable"
            known = [by_name[each] for each in (*_names_of(source), former_names.get(name)) if each in by_name]
            is_new = not known
            if kind.name == "resource":
                # A client reads a URI, whatever its resource is named. Another template may reach other records.
                uri, becomes = uri_of(source), f"readable at {shorten(uri_of(source))}"
                was_readable = any(covers(uri_of(each), uri) for each in sources)
                is_new = not was_readable and (is_new or "{" in uri)
                known += (each for each in sources if covers(uri, uri_of(each)) or covers(uri_of(each), uri))
            if is_new:
                yield f"The {kind.name} {name} becomes {becomes}, with {_scopes(scopes) if scopes else 'no scope'}."
            if dropped := [scope for each in known for scope in each.get("scopes", []) if scope not in scopes]:
                yield f"The {kind.name} {name} no longer needs {_scopes(dropped)}."
    if _default_flow(after.document) and not _default_flow(before.document):
        yield "The default route runs steps for any name that no tool has, with no scope."


def _names_of(tool: JsonObject) -> list[str]:
    return [tool["name"], *tool.get("aliases", [])]


def _default_flow(document: JsonObject) -> bool:
    return bool(document.get("defaultRoute", {}).get("flows", {}).get("onProcess"))


def _scopes(scopes: list[str]) -> str:
    distinct = dict.fromkeys(scopes)
    return f"the scope{'s' if len(distinct) > 1 else ''} {', '.join(distinct)}"


def _label(key: str) -> str:
    return str(Trigger.model_fields[key].title)


def _quoted(text: str) -> str:
    return compact_json(shorten(text))
