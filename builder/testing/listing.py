"""What a draft would list for a caller, were it live."""

from collections.abc import Iterator, Sequence

import mcp_types as types
from pydantic import BaseModel

from builder.testing.excerpts import trigger_of
from runtime.access.caller import Caller
from runtime.document.jsontext import JsonObject
from runtime.document.model import Prompt, Resource, Tool
from runtime.operations import prompts, resources, tools


def listing_for(draft: JsonObject, caller: Caller) -> JsonObject:
    """It has a list of resources or of prompts only if the draft has that kind."""
    lists: dict[str, Sequence[BaseModel]] = {"tools": offered_tools(draft, caller)}
    if draft.get("resources"):
        entries = [resources.listed(Resource.model_validate(each)) for each in _offered(draft, "resources", caller)]
        lists["resources"] = [each for each in entries if isinstance(each, types.Resource)]
        lists["resourceTemplates"] = [each for each in entries if isinstance(each, types.ResourceTemplate)]
    if draft.get("prompts"):
        lists["prompts"] = [prompts.listed(Prompt.model_validate(each)) for each in _offered(draft, "prompts", caller)]
    return {
        key: [entry.model_dump(by_alias=True, mode="json", exclude_none=True) for entry in listed]
        for key, listed in lists.items()
    }


def offered_tools(draft: JsonObject, caller: Caller) -> list[types.Tool]:
    trigger = trigger_of(draft)
    return [tools.listed(Tool.model_validate(each), trigger) for each in _offered(draft, "tools", caller)]


def _offered(draft: JsonObject, member: str, caller: Caller) -> Iterator[JsonObject]:
    """Without their flows, which a list does not show and which take time to validate."""
    is_open = trigger_of(draft).is_open
    return (each | {"flows": {}} for each in draft.get(member, []) if is_open or caller.holds(each.get("scopes", ())))
