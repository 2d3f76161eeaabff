"""The changes between two documents that can make a client's call fail, or its reading of the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from builder.differences.contracts.findings import MOST_FINDINGS, Finding, Kind
from builder.differences.contracts.inputs import refused_inputs
from builder.differences.contracts.outputs import withdrawn_outputs
from builder.differences.contracts.shapes import TooIntricate
from builder.differences.contracts.uris import covers, uri_of
from builder.ids.documents import DocumentWithIds
from runtime.document.call_tree import types_reached
from runtime.document.described_types import with_types_declared
from runtime.document.jsontext import JsonObject, is_same
from runtime.document.kinds import KINDS, input_schema_of, qualified_name, split_name
from runtime.document.media_types import media_type_of
from runtime.document.model import Trigger, switches_in_words
from runtime.document.problems import shorten
from runtime.document.schema_references import with_pointers
from runtime.document.schemas import NO_ARGUMENTS, check_schema

_GONE: dict[str, tuple[Kind, Kind]] = {
    "tool": ("tool_removed", "tool_renamed"),
    "prompt": ("prompt_removed", "prompt_renamed"),
}


@dataclass(frozen=True)
class Break:
    kind: Kind
    message: str
    path: str = ""  # of the argument or the output field


@dataclass(frozen=True)
class BrokenOperation:
    name: str  # qualified, and as it was before the change
    aliases: list[str]
    breaks: list[Break]
    new_name: str | None = None  # if it is renamed, and no longer answers to `name`

    @property
    def kind(self) -> str:
        return split_name(self.name)[0]


def broken_operations(before: DocumentWithIds, after: DocumentWithIds) -> list[BrokenOperation]:
    of_access = _credentials_added(before.document, after.document)
    found = (
        *_called_by_name("tool", before, after, of_access),
        *_resources(before, after, of_access),
        *_called_by_name("prompt", before, after, of_access),
    )
    return [each for each in found if each.breaks]


def _called_by_name(
    kind: Literal["tool", "prompt"], before: DocumentWithIds, after: DocumentWithIds, of_access: list[Break]
) -> Iterator[BrokenOperation]:
    """A client calls a name, so each is compared with whichever now answers to it."""
    tools, new_tools = (side.document.get(KINDS[kind].member, []) for side in (before, after))
    answering = {name: tool for tool in new_tools for name in (tool["name"], *tool.get("aliases", []))}
    renames = before.renamed_tools(after, kind) if any(tool["name"] not in answering for tool in tools) else {}
    removed, renamed = _GONE[kind]
    for old in tools:
        name, aliases = old["name"], old.get("aliases", [])
        new_name = None if name in answering else renames.get(name)
        new = answering.get(new_name or name)
        breaks = [] if new else [Break(removed, f"The {kind} is removed.")]
        if new_name:
            breaks.append(Break(renamed, f"The {kind} is renamed to {new_name}, so calls by the old name fail."))
        if new:
            breaks += [
                Break("alias_removed", f"The alias {each} is removed.") for each in aliases if each not in answering
            ]
            breaks += [*of_access, *_contract(kind, old, new), *_waits_added(before, old, after, new)]
        for alias in aliases:
            if (owner := answering.get(alias)) and owner is not new:
                moved = f"The alias {alias} now calls {owner['name']}."
                changes = (*_contract(kind, old, owner), *_waits_added(before, old, after, owner))
                breaks += [Break(each.kind, f"{moved} {each.message}", each.path) for each in changes]
        yield BrokenOperation(qualified_name(kind, name), aliases, breaks, new_name and qualified_name(kind, new_name))


def _resources(before: DocumentWithIds, after: DocumentWithIds, of_access: list[Break]) -> Iterator[BrokenOperation]:
    """A client reads a URI, so each is compared with whichever now has it, and a new name breaks nothing."""
    resources, new_resources = (side.document.get("resources", []) for side in (before, after))
    by_uri, by_name = {uri_of(each): each for each in new_resources}, {each["name"]: each for each in new_resources}
    renames = before.renamed_tools(after, "resource") if resources else {}
    for old in resources:
        uri, breaks = uri_of(old), []
        new = by_uri.get(uri) or next((each for other, each in by_uri.items() if covers(other, uri)), None)
        if not new and (new := by_name.get(renames.get(old["name"], old["name"]))):
            moved = f"The URI changes from {shorten(uri)} to {shorten(uri_of(new))}"
            breaks.append(Break("uri_changed", f"{moved}, so reads of the old one can fail."))
        if new:
            breaks += [*of_access, *_scopes_added(old, new), *_media_type(old, new)]
            breaks += _waits_added(before, old, after, new)
        else:
            breaks.append(Break("resource_removed", f"The resource at {shorten(uri)} is removed."))
        yield BrokenOperation(qualified_name("resource", old["name"]), [], breaks)


def _media_type(old: JsonObject, new: JsonObject) -> Iterator[Break]:
    was, now = (media_type_of(each.get("mimeType", "")) for each in (old, new))
    if was and was != now:
        yield Break("media_type_changed", f"The media type changes from {was} to {now or 'that of the content'}.")


def _credentials_added(before: JsonObject, after: JsonObject) -> list[Break]:
    """Where people and bots were to share a server, `all` shuts out both, which is seldom meant.

    Any other change of access is not reported, because nothing may stand in the way of locking a caller out.
    """
    old, new = (Trigger.model_validate(side.get("trigger") or {}) for side in (before, after))
    needed, *other_ways = new.ways_in
    shares = len(old.ways_in) > 1 or (new.sign_in and len(needed) > 1)
    if other_ways or old.is_open or not shares:
        return []
    short = [switches_in_words(way) for way in old.ways_in if set(way) < set(needed)]
    message = f"Callers must now pass {switches_in_words(needed)} together, and not {' or '.join(short)} alone."
    return [Break("credential_added", message)] if short else []


def _waits_added(before: DocumentWithIds, old: JsonObject, after: DocumentWithIds, new: JsonObject) -> Iterator[Break]:
    was, now = (types_reached(each, side.document.get("subflows", {})) for side, each in ((before, old), (after, new)))
    if "ask" in now - was:
        yield Break("starts_asking", "It now asks the user, so a caller that cannot show a question can get an error.")
    if not ("approval" in was or old.get("background")) and ("approval" in now or new.get("background")):
        cause = "runs in the background" if new.get("background") else "waits for an approval"
        yield Break("starts_waiting", f"It now {cause}, so a caller can get a task or a runId in place of the result.")


def _scopes_added(old: JsonObject, new: JsonObject) -> Iterator[Break]:
    for scope in dict.fromkeys(new.get("scopes", [])):
        if scope not in old.get("scopes", []):
            yield Break("scope_added", f"Callers now need the scope {scope}.")


def _contract(kind: str, old: JsonObject, new: JsonObject) -> Iterator[Break]:
    yield from _scopes_added(old, new)
    was, now = (input_schema_of(kind, tool) or NO_ARGUMENTS for tool in (old, new))
    yield from _schema(refused_inputs, was, now, "argument_narrowed", "input", "argument")
    was, now = (tool.get("outputSchema") or {} for tool in (old, new))
    if was and not now:
        yield Break("output_removed", "The output schema is removed, so no field of the result is promised any more.")
    elif was and now:
        yield from _schema(_withdrawn_outputs, was, now, "output_type_changed", "output", "output field")


def _withdrawn_outputs(old: JsonObject, new: JsonObject) -> list[Finding]:
    return withdrawn_outputs(with_types_declared(old), with_types_declared(new))


def _schema(
    compare: Callable[[JsonObject, JsonObject], list[Finding]],
    old: JsonObject,
    new: JsonObject,
    general_kind: Kind,
    side: str,
    noun: str,
) -> Iterator[Break]:
    # A draft's schema may have errors. Then it cannot be deployed, and Problems says why.
    if is_same(old, new) or not (check_schema(old).validator and check_schema(new).validator):
        return
    try:
        findings = compare(with_pointers(old), with_pointers(new))
    except (TooIntricate, ValueError, TypeError):
        # The last two for a keyword that the schema's own draft ignores, which may hold anything.
        yield Break(general_kind, f"The {side} schema has changed, and is too intricate to compare.")
        return
    for finding in findings[:MOST_FINDINGS]:
        subject = f"The {noun} {finding.path}" if finding.steps else f"The {side}"
        yield Break(finding.kind, f"{subject} {finding.words}.", finding.path)
    if len(findings) > MOST_FINDINGS:
        yield Break(general_kind, f"The {side} schema has more breaking changes than these {MOST_FINDINGS}.")
