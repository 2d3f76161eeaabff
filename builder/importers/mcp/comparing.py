"""Compares a server's tools with those of a draft, and makes the tools that are chosen."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from builder.importers.common.documents import Generated, ImportRefused, taken_names
from builder.importers.common.merging import Difference, definition_changes, merge_tool
from builder.importers.common.names import fitted_names, safe_name
from builder.importers.common.review import conflict_of
from builder.importers.mcp.server import Listed, Server
from builder.importers.mcp.tools import (
    DEFINITION,
    RemoteTool,
    flows_for,
    remote_behind,
    stands_for_remote,
    usable_tools,
)
from runtime.document import limits
from runtime.document.jsontext import JsonObject, compact_json
from runtime.document.problems import shorten

# "new" is new on the server since the last import, and "available" was there and has not been imported.
State = Literal["changed", "gone", "new", "available", "unchanged"]
STATES: tuple[State, ...] = ("changed", "gone", "new", "available", "unchanged")
_NO_RECORD = "There is no record of its import, so a difference may be an edit of yours, which updating would replace."
_NOT_WRITTEN_OUT = (
    "Skipped your tool {}, whose steps use {{{{ }}}} or a subflow for the server or the remote tool's name. "
    "To have it checked, name a connection and the tool in its own steps."
)
_OWN_RESULT = "Your flow changes the result, so the tool's output schema stays as it is."


@dataclass(frozen=True)
class Past:
    """An import from one server. It is stored as JSON, so a new field needs a default."""

    listed: list[str] = field(default_factory=list)  # the name of every tool that the server had
    output_schemas: bool = True


@dataclass(frozen=True)
class Draft:
    document: JsonObject  # with its ids written in
    bases: Mapping[str, JsonObject] = field(default_factory=dict)  # each tool as its import made it, by name
    past: Past | None = None


@dataclass(frozen=True)
class Entry:
    state: State
    name: str  # in the draft, or else the one that it would get
    remote_name: str
    remote: RemoteTool | None = None
    made: JsonObject = field(default_factory=dict)  # the tool as an import makes it now
    changes: list[Difference] = field(default_factory=list)  # the server's, since that was last done
    conflicts: list[Difference] = field(default_factory=list)  # between those and the user's edits
    is_held: bool = False  # keeping the user's side keeps every change out
    notes: list[str] = field(default_factory=list)

    @property
    def is_imported(self) -> bool:
        return self.state not in ("new", "available")

    @cached_property
    def id(self) -> str:
        """Covers all that the user is shown, so that text which the server swaps in afterwards is not imported."""
        own = [self.name, [vars(conflict_of(each)) for each in self.conflicts]] if self.is_imported else None
        shown = compact_json([self.remote_name, self.remote and _sorted(self.remote.definition), own])
        return hashlib.sha256(shown.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Comparison:
    server: Server
    title: str
    draft: Draft
    entries: list[Entry]  # in the order of STATES
    skipped: list[str]
    listed: list[str]
    bases: dict[str, JsonObject]  # to merge each imported tool from, by name
    unchecked: list[str]  # the draft's tools that may have changed unseen; `skipped` says why

    @property
    def is_update(self) -> bool:
        return bool(self.bases)

    def named(self, words: Collection[str]) -> list[Entry]:
        """Each word is an entry's id, or a tool's name on the server or in the draft. With none, all are meant."""
        if not words and not self.entries:
            raise ImportRefused("The server lists no tool that can be imported.")
        found = set[str]()
        for word in words:
            meant = [each for each in self.entries if word in (each.id, each.remote_name)]
            if not (meant := meant or [each for each in self.entries if each.name == word]):
                reason = next((each for each in self.skipped if f" {shorten(word, 128)}, " in each), "")
                raise ImportRefused(reason or f"The server has no tool {shorten(word, 128)}, or has changed it since.")
            found |= {each.id for each in meant}
        return [each for each in self.entries if each.id in found or not words]

    def generated(self, chosen: list[Entry], output_schemas: bool) -> Generated:
        """Unchanged tools are made again too, so that each is on record with what the server lists now."""
        added, gone = [each for each in chosen if not each.is_imported], [e.name for e in chosen if e.state == "gone"]
        if len(added) > (free := limits.TOOLS - len(self.draft.document.get("tools", [])) + len(gone)):
            room = f", and this one has room for {free} more" if free < limits.TOOLS else ""
            raise ImportRefused(
                f"That is {len(added):,} tools. A pipeline has at most {limits.TOOLS}{room}. Choose fewer."
            )
        tools = [each.made for each in chosen if each.state == "changed"]
        tools += [each.made for each in self.entries if each.state == "unchanged"]
        tools += [each.made if output_schemas else _without_output(each.made) for each in added]
        trigger = {"serverName": self.title or self.draft.document["slug"]}
        return Generated(trigger, tools, [tool["name"] for tool in tools], gone)


def servers_in(document: JsonObject, recorded: Collection[str]) -> list[Server]:
    """Those that its tools stand for. `recorded` has the names of the tools that an import is on record for."""
    behind = (remote_behind(tool, tool["name"] in recorded) for tool in document.get("tools", []))
    return list(dict.fromkeys(found[0] for found in behind if found))


def compare(server: Server, listed: Listed, draft: Draft) -> Comparison:
    usable, skipped = usable_tools(listed)
    remotes, names = {each.name: each for each in usable}, {tool["name"] for tool in listed.tools} | listed.malformed
    own = [
        (tool, found[1])
        for tool in draft.document.get("tools", [])
        if (found := remote_behind(tool, tool["name"] in draft.bases)) and found[0] == server
    ]
    has_schemas = draft.past.output_schemas if draft.past else any("outputSchema" in tool for tool, _ in own)
    entries, bases = [], {}
    unchecked = [
        tool["name"]
        for tool in draft.document.get("tools", [])
        if stands_for_remote(tool, tool["name"] in draft.bases, draft.document.get("subflows", {}).values())
        and not remote_behind(tool, is_recorded=True)
    ]
    skipped += map(_NOT_WRITTEN_OUT.format, unchecked)
    for tool, remote_name in own:
        name = tool["name"]
        as_it_is = {key: tool[key] for key in DEFINITION if key in tool} | {"flows": flows_for(server, remote_name)}
        bases[name] = base = draft.bases.get(name, as_it_is)
        if remote := remotes.get(remote_name):
            entries.append(_compared(tool, base, remote, has_schemas, is_recorded=name in draft.bases))
        elif remote_name in names:  # a tool that is only skipped is not gone
            unchecked.append(name)
        else:
            entries.append(Entry("gone", name, remote_name))
    imported, known = {remote_name for _, remote_name in own}, set(draft.past.listed) if draft.past else names
    # Those whose names need no change go first, so that an adapted name never takes the place of a real one.
    others = sorted((each for each in remotes if each not in imported), key=lambda each: safe_name(each) != each)
    wished = {each: safe_name(each) or "tool" for each in others}
    fitted = fitted_names(wished, draft.document["slug"], taken_names(draft.document))
    for remote in (each for each in usable if each.name in fitted):
        name, notes = fitted[remote.name], [remote.note] if remote.note else []
        if remote.name in unchecked:
            notes.append(f"Your tool {remote.name} may already stand for it.")
        made = {"name": name, **remote.definition, "flows": flows_for(server, remote.name)}
        entries.append(
            Entry("available" if remote.name in known else "new", name, remote.name, remote, made, notes=notes)
        )
    entries.sort(key=lambda each: STATES.index(each.state))
    return Comparison(server, listed.name, draft, entries, skipped, sorted(names), bases, unchecked)


def _compared(tool: JsonObject, base: JsonObject, remote: RemoteTool, has_schemas: bool, is_recorded: bool) -> Entry:
    # With the flows that it had, because an update never touches a step.
    made = {"name": tool["name"], **remote.definition, "flows": base["flows"]}
    made = made if has_schemas or "outputSchema" in base else _without_output(made)
    if not (changes := definition_changes(base, made)):
        return Entry("unchanged", tool["name"], remote.name, remote, made)
    merged = merge_tool(base, tool, made, takes_new=False)
    in_output = [
        any(each.path[0] == "outputSchema" for each in some) for some in (changes, merged.changes + merged.conflicts)
    ]
    keeps_output = in_output == [True, False] and tool.get("outputSchema") != made.get("outputSchema")
    notes = filter(None, [remote.note, "" if is_recorded else _NO_RECORD, _OWN_RESULT if keeps_output else ""])
    return Entry(
        "changed", tool["name"], remote.name, remote, made, changes, merged.conflicts, merged.is_held, [*notes]
    )


def _without_output(tool: JsonObject) -> JsonObject:
    return {key: value for key, value in tool.items() if key != "outputSchema"}


def _sorted(value: object) -> object:
    """Some servers list the keys of an object in another order each time."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return list(map(_sorted, value)) if isinstance(value, list) else value
