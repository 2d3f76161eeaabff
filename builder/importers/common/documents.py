"""Puts imported tools into a document, beside its own or over those that an earlier import made."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field

from builder.edits.tools import delete_tool, new_document, save_trigger
from builder.ids.documents import ID_KEY, ORIGIN_KEY, DocumentWithIds, new_id
from builder.importers.common.merging import Merged, merge_tool
from runtime.document.blocks import tool_key
from runtime.document.jsontext import JsonObject


class ImportRefused(Exception):
    """Nothing can be imported. The message is for the user."""


class AddressRefused(ImportRefused):
    def __init__(self, message: str, address: str) -> None:
        super().__init__(message)
        self.address = address


@dataclass(frozen=True)
class Generated:
    trigger: JsonObject  # for a pipeline that has none
    tools: list[JsonObject]
    keys: list[str]  # what each tool is recorded under
    gone: list[str]  # the names of tools that their source no longer has


@dataclass(frozen=True)
class Decisions:
    """What the user has answered. The sets hold the names of tools."""

    protects: bool = False  # turn `switch` on, in a pipeline with no trigger yet
    closes: bool = False  # turn it on in one that has
    takes_new: frozenset[str] = frozenset()
    keeps_own: frozenset[str] = frozenset()  # any other conflict is kept too, but comes up again
    removes: frozenset[str] = frozenset()
    switch: str = "apiKey"


@dataclass
class Outcome:
    document: JsonObject
    added: list[str] = field(default_factory=list)
    merged: dict[str, Merged] = field(default_factory=dict)  # by the tool's name
    bases: dict[str, JsonObject] = field(default_factory=dict)  # to record, by the tool's key
    origins: dict[str, str] = field(default_factory=dict)  # the key of each recorded tool, by its name


def document_of(imported: Generated, slug: str, protects: bool, switch: str = "apiKey") -> JsonObject:
    return with_trigger(new_document(slug), imported, Decisions(protects, switch=switch)) | {"tools": imported.tools}


def with_trigger(document: JsonObject, imported: Generated, decisions: Decisions) -> JsonObject:
    switch = {decisions.switch: True}
    if document.get("trigger") is None:
        document = save_trigger(document, imported.trigger | (switch if decisions.protects else {}), [])
    trigger = dict(document["trigger"])
    if imported.trigger.get("portableSchemas"):
        trigger.setdefault("portableSchemas", True)
    return document | {"trigger": trigger | (switch if decisions.closes else {})}


def taken_names(document: JsonObject) -> frozenset[str]:
    return frozenset(name for tool in document.get("tools", []) for name in (tool["name"], *tool.get("aliases", [])))


def with_tools(
    document: JsonObject, imported: Generated, bases: Mapping[str, JsonObject], decisions: Decisions
) -> Outcome:
    """`document` has its ids written in, as in an edit. `bases` has what an import made, by the tool's name."""
    outcome = Outcome(with_trigger(document, imported, decisions))
    tools = {tool["name"]: tool for tool in document.get("tools", [])}
    for key, new in zip(imported.keys, imported.tools, strict=True):
        if (name := new["name"]) not in tools:
            tools[name] = base = _with_step_ids(new)
            outcome.added.append(name)
        else:
            merged = outcome.merged[name] = merge_tool(bases.get(name), tools[name], new, name in decisions.takes_new)
            tools[name], base = merged.tool, merged.base
            if merged.is_held or (merged.conflicts and name not in decisions.takes_new | decisions.keeps_own):
                continue
        outcome.bases[key], outcome.origins[name] = base, key
    outcome.document["tools"] = list(tools.values())
    for name in imported.gone:
        if name in decisions.removes:
            outcome.document = delete_tool(outcome.document, name)
    return outcome


def with_origins(outcome: Outcome, digest: str) -> JsonObject:
    """The document, in which each recorded tool names its import and its key."""
    marks = {name: {ORIGIN_KEY: f"{digest} {key}"} for name, key in outcome.origins.items()}
    return outcome.document | {"tools": [tool | marks.get(tool["name"], {}) for tool in outcome.document["tools"]]}


def origin_of(draft: DocumentWithIds, name: str) -> tuple[str, str]:
    """The digest of the import that made the tool, and its key there. Both are empty if none did."""
    digest, _, key = draft.block_ids(tool_key(name)).get("origin", "").partition(" ")
    return digest, key


def _with_step_ids(tool: JsonObject) -> JsonObject:
    tool = deepcopy(tool)
    for step in (step for flow in tool["flows"].values() for step in flow):
        step[ID_KEY] = new_id()
    return tool
