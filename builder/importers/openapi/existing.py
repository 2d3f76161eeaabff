"""Describes a draft's tools to the import, which runs in another process."""

from collections.abc import Mapping
from dataclasses import replace

from builder.ids.documents import DocumentWithIds
from builder.importers.common.documents import origin_of, taken_names
from builder.importers.openapi.outcomes import Choices, ExistingTool, PastImport
from runtime.document import limits
from runtime.document.blocks import ON_PROCESS, steps_within
from runtime.document.jsontext import JsonObject, as_text, compact_json


def to_fit(choices: Choices, draft: DocumentWithIds, past_imports: Mapping[str, PastImport]) -> Choices:
    """Adds to the choices the tools that the draft has, and the space that it has left."""
    tools = draft.document.get("tools", [])
    origins = [origin_of(draft, tool["name"]) for tool in tools]
    origins = [origin if origin[0] in past_imports else ("", "") for origin in origins]
    return replace(
        choices,
        existing=tuple(map(_existing, tools, origins)),
        past_imports={digest: past for digest, past in past_imports.items() if any(digest == d for d, _ in origins)},
        taken_names=taken_names(draft.document),
        free_tools=limits.TOOLS - len(tools),
        free_bytes=limits.DOCUMENT_BYTES - len(compact_json(draft.document).encode()),
    )


def _existing(tool: JsonObject, origin: tuple[str, str]) -> ExistingTool:
    requests = [step for step in steps_within(tool.get("flows", {}).get(ON_PROCESS, [])) if step["type"] == "http"]
    request = next((step for step in requests if step.get("name") == "request"), requests[0] if requests else {})
    settings = request.get("with", {})
    return ExistingTool(
        tool["name"],
        len(compact_json(tool).encode()),
        *origin,
        method=as_text(settings.get("method", "GET")).upper(),
        url=as_text(settings.get("url", "")),
        connection=as_text(settings.get("connection", "")),
        sends_bearer="_BEARER_TOKEN " in as_text(settings.get("auth", "")),
        looks_imported=request.get("name") == "request" and tool.get("annotations", {}).get("openWorldHint") is True,
    )
